from dataclasses import replace

import numpy as np
import pytest

import pyframe
from pyframe import UsageError
from tests.assessment.recordings import EXAMPLES

RECIPE = """
feature.plugin = "mfcc"
detectors.phones.width = 16
detectors.speech.regularization = 1.0
[scorers.gop]
"""


@pytest.fixture(scope="module")
def sounds(corpora):
    return [replace(utterance, text="sun") for utterance in pyframe.read_corpus(corpora / "sounds" / "test")]


def test_sounds_without_words_get_no_verdicts(shipped, sounds):
    assert np.mean([result.status == "ok" for result in shipped.score_corpus(sounds)]) <= 0.1


def test_words_said_alone_are_scored(shipped, corpora):
    words = pyframe.read_corpus(corpora / "picture-words" / "test.jsonl")[::5]
    assert np.mean([result.status == "no_speech" for result in shipped.score_corpus(words)]) <= 0.02


def test_word_in_a_long_real_background_is_scored(shipped, sounds):
    word, statuses = pyframe.read_audio(EXAMPLES / "sun.wav"), []
    for sound in sounds[::3]:
        background = np.resize(pyframe.read_audio(sound.audio), 5 * 16000)
        mixture = background * (0.1 * word.std() / background.std())  # 20 dB below the word
        mixture[32000 : 32000 + len(word)] += word
        statuses.append(shipped.score(mixture, "sun", 16000).status)
    assert np.mean(np.array(statuses) == "no_speech") <= 0.1


def test_detector_is_trained_only_with_non_speech_sounds(corpora, tmp_path):
    (recipe := tmp_path / "recipe.toml").write_text(RECIPE)
    training_sounds = pyframe.read_corpus(corpora / "sounds" / "train")[::12]
    pyframe.train(EXAMPLES / "corpus", tmp_path / "model", recipe=recipe, non_speech=training_sounds)
    assert pyframe.load(tmp_path / "model").speech_detector.classifier_stream_ == "speech"
    assert "speech" not in pyframe.train(EXAMPLES / "corpus", recipe=recipe).frontend.detectors


def test_non_speech_sounds_without_a_detector_for_them_are_refused():
    with pytest.raises(UsageError, match="no detector of the recipe learns from them"):
        pyframe.train(EXAMPLES / "corpus", recipe="shahin2018", non_speech=EXAMPLES / "corpus")
