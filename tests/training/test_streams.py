"""A recipe with two features, and a detector on each, trained on real speech."""

import numpy as np
import pytest

import pyframe
from pyframe.audio.preprocessing import PreprocessedAudio
from pyframe.builtin.features.spectra import Fbank
from pyframe.frontend import compute_streams

RECIPE = """
feature.plugin = "mfcc"
features.energies = {plugin = "fbank", bands = 20, deltas = 1}
detectors.phones = {width = 32, depth = 1}
detectors.second = {plugin = "phones", stream = "energies", width = 32, depth = 1, epochs = 8}
scorers.gop = {}
scorers.second = {plugin = "gop", stream = "second"}
anti_phonemes = {}
training.variations = 0
recognizer = {hidden = 8, epochs = 1, trials = 2}
"""


@pytest.fixture(scope="module")
def model_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("streams") / "model"


@pytest.fixture(scope="module")
def trained(corpora, model_directory):
    (recipe := model_directory.with_name("recipe.toml")).write_text(RECIPE)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYFRAME_CACHE", str(model_directory.with_name("cache")))
        return pyframe.train(pyframe.read_corpus(corpora / "an4", training=True)[::10], model_directory, recipe=recipe)


@pytest.fixture(scope="module")
def utterances(corpora):
    return pyframe.read_corpus(corpora / "an4:test")[::20]


def test_detector_on_the_second_feature_agrees_with_the_first_on_new_speakers(trained, utterances):
    is_equal = []
    for utterance in utterances:
        streams = compute_streams(trained.frontend, PreprocessedAudio.from_samples(pyframe.read_audio(utterance.audio)))
        assert (streams["features"].shape[1], streams["energies"].shape[1]) == (39, 40)
        first, second = (streams[name].argmax(axis=1) for name in ("phones", "second"))
        is_equal += (first == second)[first > 0].tolist()
    assert np.mean(is_equal) > 0.3, "chance among the phones is under 0.1"


def test_second_stream_scores_are_unchanged_by_saving_and_loading(trained, model_directory, utterances):
    expected = list(trained.score_corpus(utterances, scorer="second"))
    assert list(pyframe.load(model_directory).score_corpus(utterances, scorer="second")) == expected
    assert expected != list(trained.score_corpus(utterances)) and all(result.words for result in expected)


def test_unread_stream_is_not_computed(trained, utterances, monkeypatch):
    calls, extract = [], Fbank.extract
    monkeypatch.setattr(Fbank, "extract", lambda self, audio: calls.append(len(audio)) or extract(self, audio))
    assert trained.score(utterances[0].audio, utterances[0].text).words and not calls
    assert trained.score(utterances[0].audio, utterances[0].text, scorer="second").words and len(calls) == 1
