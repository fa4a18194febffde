"""Segmentation and clustering by speaker, on embeddings that are drawn from the model."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from pyframe.assessment import speaker_clustering
from pyframe.assessment.diarization import Diarizer, find_segments
from pyframe.assessment.speaker_clustering import MAX_SPEAKER_COUNT, Boundary, SpeakerSegments, cluster_speakers
from pyframe.records.attempts import Attempts

DIMENSION, BETWEEN_VARIANCE, PRECISION = 48, 4.0, 0.25


def make_segments(speakers, seed, *, spread=BETWEEN_VARIANCE, word_index=None, phone_count=3):
    rng, count = np.random.default_rng(seed), len(speakers)
    means = rng.normal(0, np.sqrt(spread), (max(speakers) + 1, DIMENSION))
    word_index = np.arange(count) if word_index is None else word_index
    return SpeakerSegments(
        means[speakers] + rng.normal(0, PRECISION**-0.5, (count, DIMENSION)),
        np.full(count, PRECISION),
        np.where(np.diff(word_index, prepend=-1) == 0, Boundary.REPETITION, Boundary.PAUSE),
        word_index,
        np.broadcast_to(phone_count, count),
        np.full(DIMENSION, BETWEEN_VARIANCE),
    )


@pytest.mark.parametrize("segment_count", [2, 3, 10, 100, 2000])
def test_one_speaker_is_not_split_at_any_length(segment_count):
    for seed in range(20 if segment_count < 100 else 2):
        assert not cluster_speakers(make_segments([0] * segment_count, seed)).any()


def test_two_styles_of_one_speaker_are_not_split_however_significant():
    assert not cluster_speakers(make_segments([0] * 500 + [1] * 500, 0, spread=0.9)).any()


@pytest.mark.parametrize("speaker_count", [2, 3, 5])
def test_speakers_are_numbered_in_order_of_first_speech(speaker_count):
    turns = [*range(speaker_count), *np.random.default_rng(0).integers(speaker_count, size=12 * speaker_count)]
    speakers = np.repeat(turns, 3)
    assert cluster_speakers(make_segments(speakers, speaker_count)).tolist() == speakers.tolist()


def test_speaker_count_is_bounded():
    speakers = cluster_speakers(make_segments(np.repeat(np.arange(12), 40), 0, spread=4 * BETWEEN_VARIANCE))
    assert speakers.max() + 1 == MAX_SPEAKER_COUNT


def test_repeated_words_split_voices_that_a_reading_does_not():
    speakers, options = [0, 1] * 12, {"seed": 0, "spread": 1.2}
    assert not cluster_speakers(make_segments(speakers, **options)).any()
    assert cluster_speakers(make_segments(speakers, **options, word_index=np.arange(24) // 2)).tolist() == speakers


def test_sound_without_clear_phones_is_no_speaker():
    sources = np.repeat([0, 1], 30)
    assert cluster_speakers(make_segments(sources, 0)).any()
    assert not cluster_speakers(make_segments(sources, 0, phone_count=3 * sources)).any()


def test_unclear_sound_goes_to_the_nearest_speaker():
    speakers, is_clear = np.repeat([0, 1] * 10, 3), np.arange(60) % 7 != 6
    segments = make_segments(speakers, 0, phone_count=3 * is_clear)
    segments = replace(segments, word_id=np.where(is_clear, segments.word_id, -1))
    assert cluster_speakers(segments).tolist() == speakers.tolist()
    assert not cluster_speakers(replace(segments, word_id=np.full(60, -1), phone_count=np.zeros(60))).any()


@pytest.mark.parametrize("seed", range(5))
def test_forward_backward_equals_enumeration_of_paths(seed):
    rng = np.random.default_rng(seed)
    log_ratio, change_probability = rng.normal(0, 3, 6), rng.uniform(0.01, 0.99, 6)
    paths = np.array(list(product([False, True], repeat=6)))
    transitions = np.where(np.diff(paths), change_probability[1:], 1 - change_probability[1:])
    weights = np.exp(paths @ log_ratio) * transitions.prod(axis=1)
    expected = np.log(weights @ paths / (weights @ ~paths))
    np.testing.assert_allclose(speaker_clustering._smooth_log_odds(log_ratio, change_probability), expected)


@pytest.mark.parametrize("seed", range(30))
def test_segments_cover_and_never_cut_an_attempt(seed):
    rng = np.random.default_rng(seed)
    is_speech = np.repeat(rng.random(200) < rng.random(), 10)
    tick_indices = np.cumsum(1 + 100 * (rng.random(2000) < 0.003))
    edges = np.sort(rng.choice(2000, rng.integers(0, 40), replace=False))
    is_attempt = rng.random(max(len(edges) - 1, 0)) < 0.6
    start, end, count = edges[:-1][is_attempt], edges[1:][is_attempt], is_attempt.sum()
    passage_index = np.cumsum(rng.random(count) < 0.4)
    attempts = Attempts(rng.integers(5, size=count), start, end, np.zeros(count, bool), passage_index, np.ones(count))
    ticks, starts, boundary = find_segments(is_speech, tick_indices, attempts)
    assert len(boundary) == len(starts) and starts[:1].tolist() == [0][: len(ticks)]
    segment_index = np.full(2000, -1)
    segment_index[ticks] = np.searchsorted(starts, np.arange(len(ticks)), "right") - 1
    owners = [set(segment_index[a:b].tolist()) for a, b in zip(start, end, strict=True)]
    assert all(len(owner) == 1 and owner != {-1} for owner in owners)
    assert all(owners[index] != owners[index + 1] for index in np.flatnonzero(np.diff(passage_index)))


def test_diarizer_recovers_the_ratio_of_variances():
    rng, precision = np.random.default_rng(0), np.tile([0.25, 1.0], 50)
    noise = rng.normal(0, 0.1, (400, 100, 4)) / np.sqrt(precision)[:, None]
    diarizer = Diarizer().fit([(rng.normal(5, 0.3, 4) + rows, precision) for rows in noise])
    np.testing.assert_allclose(diarizer.between_variance_, 9, rtol=0.2)
    np.testing.assert_allclose(diarizer.mean_, 5, atol=0.05)


def test_drill_of_two_words_is_not_split_by_their_sounds():
    word_id = np.tile([0, 1], 70)
    segments = make_segments(word_id, 0, spread=1 / PRECISION)  # the words differ as much as any two segments do
    assert cluster_speakers(segments).any()
    assert not cluster_speakers(replace(segments, word_id=word_id)).any()
