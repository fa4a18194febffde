"""The minimal-pair drill, and the confidence of recognised words."""

import json
import pickle
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

import pyframe
from pyframe import InputError, Result, UsageError
from pyframe.language import Lexicon
from pyframe.language.variants import compute_edit_distance
from pyframe.model.recognizer import CONFIDENCE_COMPONENT
from pyframe.recognition.candidates import LENGTHS
from pyframe.recognition.confidence import DrillCalibration, WordConfidence
from pyframe.recognition.decoding import PHONE_COST, Lattice
from pyframe.recognition.drill import compile_choice, compile_choices, score_choices
from pyframe.recognition.vocabulary import Vocabulary
from pyframe.training.aligned_corpus import align_corpus
from pyframe.training.word_confidence import add_word_confidence
from tests.recognition.inputs import EXAMPLES, RABBIT, SENTENCE

SUN = EXAMPLES / "sun.wav"
PAIRS = [("ball", "call"), ("bat", "cat"), ("bed", "bead"), ("bike", "bite"), ("boat", "goat"), ("cap", "cape")]


@pytest.mark.parametrize("choices", [["sun", "fun"], ["ton", "run", "Sun!"], ["wug/S AH N/", "sing"]])
def test_drill_selects_the_spoken_choice(shipped, choices):
    result = shipped.drill(SUN, choices)
    expected = next(choice for choice in choices if choice[:3] in ("sun", "Sun", "wug"))
    probabilities = {choice.text: choice.probability for choice in result.choices}
    assert (result.text, list(probabilities)) == (expected, choices)
    assert [(word.text, word.confidence) for word in result.words] == [(expected, probabilities[expected])]
    assert sum(probabilities.values()) + result.neither_probability == pytest.approx(1, abs=0.003)
    assert Result.from_dict(result.to_dict()) == result


@pytest.mark.parametrize("audio", [SUN, RABBIT])
def test_other_speech_is_neither(shipped, audio):
    result = shipped.drill(audio, ["black", "block"])
    assert (result.status, result.text, result.words) == ("ok", "", []) and result.neither_probability > 0.5


def test_silence_is_no_speech(run_cli, tmp_path):
    soundfile.write(tmp_path / "quiet.wav", np.zeros(8000), 16000)
    assert run_cli("drill", tmp_path / "quiet.wav", "ring", "wing")[:2] == (0, "quiet: neither (no speech was heard)\n")


def test_repeated_word_is_still_its_choice(shipped):
    result = shipped.drill(np.tile(pyframe.read_audio(SUN), 2), ["sun", "ton"], 16000)
    assert (result.text, len(result.words)) == ("sun", 2)


def test_real_minimal_pairs_are_told_apart_and_other_words_are_neither(shipped, corpora):
    def drill(word, pair):
        return shipped.drill(corpora / "picture-words" / f"{word}.wav", pair).text

    trials = [(word, pair) for pair in PAIRS for word in pair]
    assert sum(drill(word, pair) != word for word, pair in trials) <= 1
    assert sum(drill(word, ["moon", "noon"]) != "" for word, _ in trials) <= 1


def test_corpus_drill_equals_single_drills_and_its_job_can_be_pickled(shipped, run_cli, tmp_path):
    entries = [{"id": path.stem, "audio": str(path), "text": "unread"} for path in (SUN, RABBIT)]
    (manifest := tmp_path / "clips.jsonl").write_text("\n".join(map(json.dumps, entries)))
    assert run_cli("drill", manifest, "sun", "fun", "-o", tmp_path / "out.jsonl")[0] == 0
    written = [json.loads(line) for line in (tmp_path / "out.jsonl").read_text().splitlines()]
    assert written == [shipped.drill(path, ["sun", "fun"]).to_dict() for path in (SUN, RABBIT)]
    choices = compile_choices(["sun", "fun"], shipped.language)
    assert pickle.loads(pickle.dumps(choices))["sun"].key == choices["sun"].key != choices["fun"].key


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ("sun fun", "list of words"),
        (["sun"], "from 2 to 20"),
        (["sun", "son"], "sound the same"),
        (["read", "read"], "sound the same"),
        (["sun", " "], "the choice ' '"),
        (["sun", "a " * 101], "200 characters"),
    ],
)
def test_invalid_choices_are_refused(shipped, choices, message):
    with pytest.raises(UsageError, match=message):
        shipped.drill(SUN, choices)


def test_long_recording_is_refused(shipped):
    with pytest.raises(InputError, match="over 40 s"):
        shipped.drill(np.tile(pyframe.read_audio(RABBIT), 30), ["sun", "fun"], 16000)


def test_shared_pronunciation_is_left_to_the_choice_without_another(shipped):
    assert shipped.drill(SUN, ["a/S AH N|M UW N/", "sun"]).text == "sun"


@pytest.mark.parametrize("seed", range(5))
def test_ratios_equal_exhaustive_search(seed):
    rng, step_count, lm_weight = np.random.default_rng(seed), 7, 2
    scores = rng.normal(-4, 4, (step_count, len(LENGTHS), 4)).astype(np.float32)
    pauses = rng.normal(-2, 1, step_count).astype(np.float32)

    def list_paths(step):
        """Every labelling from `step` on, as a string with "_" for a pause, and its score in nats."""
        if step == step_count:
            yield "", 0
            return
        yield from (("_" + text, score + pauses[step] / lm_weight) for text, score in list_paths(step + 1))
        for length, phone in product(range(1, step_count - step + 1), (1, 2, 3)):
            own = scores[step, length - 1, phone] / lm_weight - PHONE_COST
            yield from ((f"{phone}{text}", score + own) for text, score in list_paths(step + length))

    paths = list(list_paths(0))
    expected = [
        max(
            score - (text.count(word) - 1) * np.log(100)
            for text, score in paths
            if word in text and not text.replace(word, "").strip("_")
        )
        for word in ("12", "321")
    ]
    choices = [compile_choice(((1, 2),)), compile_choice(((3, 2, 1),))]
    ratios = score_choices(Lattice(None, scores, pauses, None), lm_weight, choices).ratios
    assert ratios == pytest.approx(np.subtract(expected, max(score for _, score in paths)), abs=1e-3)


@given(st.lists(st.lists(st.integers(1, 3), min_size=1, max_size=3).map(tuple), min_size=1, max_size=8))
def test_neighbours_are_counted_exactly_where_a_word_is_within_one_edit(pronunciations):
    vocabulary = Vocabulary(Lexicon((f"w{index}", (phones,)) for index, phones in enumerate(pronunciations)))
    own, *others = pronunciations
    counts = vocabulary.count_neighbours(0, own, 4)
    assert counts[-1, 0] == others.count(own)
    assert counts.any() == any(compute_edit_distance(own, other) <= 1 for other in others)


def split_confidences(model, corpora, **settings):
    """Recognises lone words with a list that lacks half of them. Returns the right words' and the wrong ones'."""
    utterances = pyframe.read_corpus(corpora / "speech-commands/train.jsonl")[::75]
    vocabulary = model.vocabulary(sorted({utterance.text for utterance in utterances})[::2])
    pairs = [(u.text, word) for u in utterances for word in model.recognize(u.audio, vocabulary, **settings).words]
    return ([word.confidence for text, word in pairs if (word.text == text) == is_right] for is_right in (True, False))


@pytest.mark.parametrize("anti_phoneme", [None, "none"])
def test_confidence_is_high_for_right_words_and_low_for_unlisted_ones(shipped, corpora, anti_phoneme):
    right, wrong = split_confidences(shipped, corpora, anti_phoneme=anti_phoneme)
    assert np.mean(right) > 0.9 and np.mean(wrong) < 0.6


def test_homophones_share_their_confidence(shipped):
    alone, shared = (shipped.recognize(SUN, words).words[0].confidence for words in (["sun", "moon"], ["sun", "son"]))
    assert alone > 0.9 and shared == 0.5


def test_model_without_calibration_drills_and_omits_confidence():
    model = pyframe.load(EXAMPLES.parent / "tests/models/format-2")
    words = model.recognize(RABBIT, SENTENCE.split()).words
    assert words and all(word.confidence is None for word in words)
    assert len(model.drill(RABBIT, ["red", "fast"]).choices) == 2


def test_training_fits_confidence_and_drill(shipped, corpora, monkeypatch):
    monkeypatch.setattr("pyframe.training.word_confidence._MIN_CLIP_COUNT", 30)
    states = {path: state for path, state in shipped.checkpoint.component_states.items() if "confidence" not in path}
    checkpoint, registry = replace(shipped.checkpoint, component_states=states), shipped.registry
    speakers = checkpoint.trained_on["scorer_speakers"]["LibriSpeech"]
    utterances = [u for u in pyframe.read_corpus(corpora / "LibriSpeech") if u.speaker in speakers][::25][:10]
    assert add_word_confidence(checkpoint, align_corpus(checkpoint, utterances[:1], registry), registry) is checkpoint
    checkpoint = add_word_confidence(checkpoint, align_corpus(checkpoint, utterances, registry), registry)
    model = pyframe.Model(checkpoint, registry)
    right, wrong = split_confidences(model, corpora)
    assert np.mean(right) > np.mean(wrong) + 0.2
    assert DrillCalibration(**checkpoint.restore(CONFIDENCE_COMPONENT, WordConfidence()).drill_) != DrillCalibration()
    assert [model.drill(SUN, pair).text for pair in (["sun", "fun"], ["black", "block"])] == ["sun", ""]
