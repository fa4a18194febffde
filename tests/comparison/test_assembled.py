"""Assembled recordings of real speech: the generator, its protocol, and diarization through `align`."""

from dataclasses import replace

import numpy as np
import pytest
import scipy

import pyframe
from pyframe import UsageError
from pyframe.comparison.suites import assembled_protocol
from pyframe.comparison.suites.assembled_protocol import list_outcomes, measure_assembled_recordings
from pyframe.comparison.suites.assembly import KINDS, AssembledRecording, assemble_recordings
from pyframe.comparison.suites.prompt_edits import ScoringSystem
from pyframe.comparison.suites.voices import Clip, load_voices, mix_clips, shift_pitch
from pyframe.records.results import Result, WordResult
from pyframe.records.utterance import Interval

RATE = 16000
#: Held-out training speakers of speechocean762: a child of 12 and two adults, who have several words in common.
SPEAKERS = "5408", "9600", "9614"


@pytest.fixture(scope="module")
def voices(shipped, corpora):
    corpus = pyframe.read_corpus(f"{corpora}/speechocean762:train")
    return load_voices(shipped, [utterance for utterance in corpus if utterance.speaker in SPEAKERS])


def align_recording(model, recording, **options):
    return model.align(recording.samples, " ".join(recording.words), RATE, **options)


def get_true_speaker(recording, attempt):
    return min(recording.turns, key=lambda turn: max(turn.start - attempt.end, attempt.start - turn.end)).label


@pytest.mark.parametrize("kind", KINDS)
def test_generator_is_seeded_and_its_words_lie_in_the_speakers_turns(voices, kind):
    first, again, other = (next(assemble_recordings(voices, kind, 1, seed)) for seed in (0, 0, 1))
    assert np.array_equal(first.samples, again.samples) and first.said_at == again.said_at != other.said_at
    turns = [turn for turn in first.turns if first.speaker in (turn.label, "all")]
    for start, end in (span for spans in first.said_at for span in spans):
        assert any(turn.start - 0.002 <= start < end <= turn.end + 0.002 for turn in turns)


def test_mixture_gives_two_channels_one_level_and_spectrum(voices):
    muffled = [
        Clip(scipy.signal.lfilter([0.02], [1, -0.7], clip.samples), "muffled", clip.words)
        for clip in voices[0].sentences
    ]
    pair = [voices[0], replace(voices[0], name="muffled", sentences=muffled)]
    clips = [(20.0 * index, voice.sentences[0]) for index, voice in enumerate(pair)]
    mixture = mix_clips(clips, pair, np.random.default_rng(0))
    parts = (mixture[round(start * RATE) :][: len(clip.samples)] for start, clip in clips)
    clear, filtered = (scipy.signal.welch(part, nperseg=32)[1][1:12] for part in parts)
    assert np.abs(10 * np.log10(clear / filtered)).max() < 5  # the filter alone takes off 24 to 38 dB


def test_pitch_shift_keeps_the_formant():
    pulses = (np.arange(RATE) % 160 == 0).astype(float)
    vowel = scipy.signal.lfilter(*scipy.signal.iirpeak(2000, 4, RATE), pulses)
    shifted = shift_pitch(Clip(vowel, "a"), 1.25).samples
    frequencies, power = scipy.signal.periodogram(shifted, RATE)
    peak = frequencies[power.argmax()]
    assert peak % 125 == pytest.approx(0, abs=2) and abs(peak - 2000) <= 125


def test_outcomes_tell_the_speakers_words_from_other_speech():
    said_at = [[(2.0, 2.5)], [(4.0, 4.5)], [(6.0, 6.5)], [], []]
    recording = AssembledRecording("r", np.zeros(1), list("abcde"), said_at, [Interval("child", 0, 9)], "child")
    words = [WordResult("w", *times) for times in [(2.0, 2.4), (3.0, 3.5), (6.2, 6.2), (7.0, 7.0), (8.0, 8.5)]]

    def collect_outcomes(status, metric):
        outcomes = list_outcomes("word-list", recording, Result("r", status, words=words))
        return [bool(outcome) for name, outcome in outcomes if metric in name]

    assert collect_outcomes("ok", "found") == [True, False, False]
    assert collect_outcomes("ok", "other speech") == [False, True, False, False, True]
    assert collect_outcomes("ok", "never said") == [True, False]
    assert not any(collect_outcomes("mismatch", "found") + collect_outcomes("mismatch", "never said"))


def test_protocol_finds_the_answers_and_splits_no_single_speaker(shipped, voices, monkeypatch):
    monkeypatch.setattr(assembled_protocol, "load_voices", lambda *_: voices)
    rounds = {"word-list": 2, "word-list-adults": 1, "solo-list": 1, "music": 0.3, "second-start": 0.3}
    figures = measure_assembled_recordings(ScoringSystem(shipped), [], rounds=rounds)
    values = {figure.metric: figure.value for figure in figures}
    for kind in "word-list", "word-list-adults":
        assert values[f"{kind}: speakers told apart"] == 1
        assert values[f"{kind}: words found on the speaker"] >= 0.85
        assert values[f"{kind}: words judged on other speech"] <= 0.05
    assert values["single speakers that are split"] == values["confident selections of the wrong speaker"] == 0


def test_labels_follow_first_speech_and_select_either_speaker(shipped, voices):
    recording = next(assemble_recordings(voices, "imitation", 1))
    result = align_recording(shipped, recording)
    assert (result.selected_speaker, result.speaker_selection_confident) == ("B", True)
    for attempt in (attempt for word in result.words for attempt in word.attempts or ()):
        assert (attempt.speaker_label == "B") == (get_true_speaker(recording, attempt) == recording.speaker)
    said = [word for word in align_recording(shipped, recording, select_speaker="A").words if word.end > word.start]
    assert {get_true_speaker(recording, word) for word in said} == {recording.turns[0].label}


@pytest.mark.parametrize(
    ("rounds", "message"), [({"word-lists": 1}, "unknown kind 'word-lists'"), ({"aside": 0}, "rounds.aside must be")]
)
def test_invalid_rounds_are_refused_before_any_work(shipped, rounds, message):
    with pytest.raises(UsageError, match=message):
        list(measure_assembled_recordings(ScoringSystem(shipped), [], rounds=rounds))


def test_corpus_without_children_is_refused_for_their_kind(voices):
    with pytest.raises(UsageError, match="no speaker suits the kind 'word-list'"):
        list(assemble_recordings([voice for voice in voices if not voice.is_child], "word-list", 1))
