"""Syllables and their stress, on real speech."""

from dataclasses import replace

import numpy as np
import pytest

import pyframe
from pyframe.comparison.suites.prompt_edits import ScoringSystem
from pyframe.comparison.suites.prosody_protocol import measure_prosody
from pyframe.records.prosody_feedback import describe_stress_error
from pyframe.records.results import Result
from tests.assessment.recordings import RABBIT, RATE, TEXT, read_native_corpus, slice_seconds


def score_rabbit(model, notation):
    return model.score(RABBIT, TEXT.replace("rabbit", notation), RATE).words[2]


def list_stress(word):
    return [(syllable.expected_stress, syllable.predicted_stress) for syllable in word.syllables]


def test_syllables_cover_their_word_and_survive_json(shipped):
    result = shipped.score(RABBIT, TEXT, RATE)
    red, rabbit = result.words[1:3]
    assert [syllable.text for syllable in rabbit.syllables] == ["rab", "bit"]
    assert list_stress(rabbit) == [(1, 1), (0, 0)] and rabbit.stress_accepted and not describe_stress_error(rabbit)
    assert list_stress(red) == [(1, None)] and red.stress_accepted is None
    first, second = rabbit.syllables
    assert (first.start, first.end, second.end) == (rabbit.start, second.start, rabbit.end)
    assert first.end == rabbit.phones[2].start
    assert Result.from_dict(result.to_dict()) == result


def test_alignment_has_syllables_and_predicts_no_stress(shipped):
    assert list_stress(shipped.align(RABBIT, TEXT, RATE).words[2]) == [(1, None), (0, None)]


def test_wrong_stress_is_flagged_and_lowers_the_stress_rating(shipped):
    correct, moved = (score_rabbit(shipped, f"rabbit/{phones}/") for phones in ("R AE1 B IH0 T", "R AE0 B IH1 T"))
    assert list_stress(moved) == [(0, 1), (1, 0)] and moved.stress_accepted is False
    assert describe_stress_error(moved) == "stress the second syllable: rab-BIT"
    assert moved.aspect_scores["stress"] < correct.aspect_scores["stress"] - 0.5
    assert moved.phones == correct.phones


@pytest.mark.parametrize("phones", ["R AE0 B IH1 T | R AE1 B IH0 T", "R AE1 B IH0 T | R AE0 B IH1 T"])
def test_either_accepted_pattern_passes(shipped, phones):
    word = score_rabbit(shipped, f"rabbit/{phones}/")
    assert list_stress(word) == [(1, 1), (0, 0)] and word.stress_accepted


def test_unknown_stress_is_predicted_and_not_judged(shipped):
    word = score_rabbit(shipped, "zabbit/R AE B IH T/")
    assert list_stress(word) == [(None, 1), (None, 0)] and word.stress_accepted is None


def test_unspoken_word_has_no_predicted_stress(shipped):
    word = shipped.score(RABBIT, "the red rabbit runs fast tomorrow", RATE).words[-1]
    assert word.start == word.end and word.stress_accepted is None
    assert all(syllable.predicted_stress is None for syllable in word.syllables or ())


def test_stress_follows_duration_and_loudness(shipped):
    """The same phones, with the first vowel cut short and attenuated, and the second lengthened and amplified."""
    word = score_rabbit(shipped, "rabbit")
    first, second = (slice_seconds(RABBIT, phone.start, phone.end) for phone in word.phones[1:4:2])
    edited = np.concatenate(
        [
            slice_seconds(RABBIT, 0, word.phones[0].start),
            0.4 * slice_seconds(RABBIT, word.phones[0].start, word.phones[1].start),
            0.4 * first[: len(first) // 3],
            slice_seconds(RABBIT, word.phones[1].end, word.phones[3].start),
            2 * np.concatenate([second[: len(second) * 2 // 3]] * 2 + [second]),
            RABBIT[round(word.phones[3].end * RATE) :],
        ]
    )
    assert list_stress(shipped.score(edited, TEXT, RATE).words[2]) == [(1, 0), (0, 1)]


def test_natives_stress_is_named_and_they_rate_high(shipped, corpora):
    figures = measure_prosody(ScoringSystem(shipped), read_native_corpus(corpora), edit_step=0)
    values = {figure.metric: figure.value for figure in figures}
    assert values["correct words: the stressed syllable is named"] > 0.88
    assert values["correct words: flagged for stress"] < 0.05
    assert min(values[f"mean sentence {aspect}"] for aspect in ("accuracy", "fluency", "prosody", "total")) > 8.5


def test_extension_fits_stress_and_aspects(shipped, corpora, tmp_path):
    states = {path: state for path, state in shipped.checkpoint.component_states.items() if path != "stress_model"}
    replace(shipped.checkpoint, component_states=states).write(tmp_path / "base")
    assert list_stress(score_rabbit(pyframe.load(tmp_path / "base"), "rabbit")) == [(1, None), (0, None)]
    learners = [entry for entry in pyframe.read_corpus(corpora / "speechocean762:test") if entry.sentence_scores][::5]
    natives = pyframe.read_corpus(corpora / "LibriSpeech")
    held_out = [
        entry for entry in natives if entry.speaker in shipped.checkpoint.trained_on["scorer_speakers"]["LibriSpeech"]
    ]
    pyframe.train([*learners, *held_out[::9]], tmp_path / "model", model=tmp_path / "base", raters=["aspects"])
    result = pyframe.load(tmp_path / "model").score(RABBIT, TEXT, RATE, rater="aspects")
    assert list_stress(result.words[2]) == [(1, 1), (0, 0)]
    assert list(result.aspect_scores) == ["accuracy", "fluency", "prosody", "total"]
    assert result.words[2].aspect_scores is None  # these recordings have no human scores of words
