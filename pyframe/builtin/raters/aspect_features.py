"""The inputs from which the `aspects` rater predicts the human scores of words and sentences."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from pyframe.plugin import MAX_PHONE_RATING, PITCH_STREAM, Context

# These constants were chosen on training speakers.
#: Counts saturate at the length of the longest scored sentences, so that a longer one is rated by its rates.
_MAX_WORD_COUNT, _MAX_PHONE_COUNT = 10, 33
#: Added to a rating's deficit before its logarithm.
_DEFICIT_FLOOR = 0.05
#: The ticks per phone of brisk native speech. Faster speech is no more fluent.
_MIN_TICKS_PER_PHONE = 9
#: A gap counts as a hesitation from this many ticks, and no longer than the second.
_HESITATION_TICKS, _MAX_GAP_TICKS = 25, 500
#: Other speech this many ticks from a word belongs to it.
_ADJACENT_TICKS = 10
#: In semitones: 98% of the scored sentences have a wider interquartile range of pitch, and few have over the second.
MONOTONE_PITCH_RANGE, _MAX_PITCH_RANGE = 0.9, 6.0
#: The column of the word features that holds the evidence of wrong stress.
STRESS_COLUMN = 0
#: How many of a sentence's measures, counted from the first, are of wrong phones, are faults, and there are.
SENTENCE_PHONE_FAULT_COUNT, SENTENCE_FAULT_COUNT, SENTENCE_MEASURE_COUNT = 5, 15, 18


class Sentence(NamedTuple):
    """One sentence of two or more spoken words.

    Attributes:
        words: Its words in the prompt.
        phones: Its phones in the prompt.
        measures: Shape `(SENTENCE_MEASURE_COUNT,)`. The first `SENTENCE_FAULT_COUNT` can only lower a rating: they
            are of wrong phones and stress, pauses, slow speech and flat pitch.
        pitch_range: The interquartile range of its pitch in semitones, or NaN if it is not voiced.
    """

    words: slice
    phones: slice
    measures: np.ndarray
    pitch_range: float


def extract_word_features(context: Context, phone_ratings: np.ndarray) -> np.ndarray:
    """Describe each word of `context`, whose phones have `phone_ratings` from 0 to 2, and the sentence around it.

    Returns:
        Float32, shape `(word_count, width)`.
    """
    alignment, deficits = context.alignment, MAX_PHONE_RATING - phone_ratings
    boundaries, is_vowel = alignment.word_boundaries, context.phone_set.is_vowel[context.phone]
    first, phone_count = boundaries[:-1], np.diff(boundaries)
    sentence_index, gaps = _get_phrasing(context)
    length, deficit_sum = alignment.scored_end - alignment.scored_start, np.add.reduceat(deficits, first)
    word_ticks, mean, peak = (
        np.add.reduceat(length, first),
        deficit_sum / phone_count,
        np.maximum.reduceat(deficits, first),
    )
    vowel_count = np.bincount(context.word_index, is_vowel)
    inserted = np.cumulative_sum(alignment.insertion_mask, include_initial=True)
    window_start = (alignment.start[first] - _ADJACENT_TICKS).clip(0)
    window_end = (alignment.end[boundaries[1:] - 1] + _ADJACENT_TICKS).clip(None, len(inserted) - 1)
    inserted_ticks = inserted[window_end] - inserted[window_start]

    def compute_sentence_mean(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
        return (np.bincount(sentence_index, values) / np.bincount(sentence_index, counts))[sentence_index]

    is_start = np.diff(sentence_index, prepend=-1) > 0
    neighbour_sum = np.where(is_start, mean, np.roll(mean, 1)) + np.where(
        np.roll(is_start, -1), mean, np.roll(mean, -1)
    )
    columns = [
        compute_stress_evidence(_get_stress_scores(context)),
        vowel_count > 1,
        vowel_count.clip(0, 4),
        np.log(phone_count),
        mean,
        peak,
        np.log1p(deficit_sum),
        np.log(mean + _DEFICIT_FLOOR),
        np.log(peak + _DEFICIT_FLOOR),
        np.maximum.reduceat(deficits * is_vowel, first),
        np.bincount(context.word_index, ~alignment.is_realized) / phone_count,
        np.log(word_ticks / phone_count),
        np.log(np.maximum.reduceat(length, first)),
        np.log1p(gaps / _HESITATION_TICKS),
        np.log1p(np.roll(gaps, -1) / _HESITATION_TICKS),
        np.log1p(inserted_ticks.clip(0, _MAX_GAP_TICKS)),
        np.log(neighbour_sum / 2 + _DEFICIT_FLOOR),
        np.log(compute_sentence_mean(deficit_sum, phone_count) + _DEFICIT_FLOOR),
        np.log(compute_sentence_mean(word_ticks + gaps, phone_count)),
        np.log1p(compute_sentence_mean(gaps, phone_count)),
        np.log1p(compute_sentence_mean(inserted_ticks, phone_count)),
    ]
    return np.column_stack(columns).astype(np.float32)


def compute_stress_evidence(word_scores: np.ndarray) -> np.ndarray:
    """Convert a `StressEstimate`'s `word_scores` to the evidence of wrong stress, in nats. NaN gives 0."""
    return -np.log(np.nan_to_num(word_scores, nan=1).clip(0.005, 1))


def extract_sentences(context: Context, phone_ratings: np.ndarray) -> list[Sentence]:
    """Describe the sentences of `context` that have two or more spoken words. `phone_ratings` are from 0 to 2."""
    alignment, frames = context.alignment, context.streams[PITCH_STREAM]
    boundaries, is_realized = alignment.word_boundaries, alignment.is_realized
    sentence_index, all_gaps = _get_phrasing(context)
    deficits, length = MAX_PHONE_RATING - phone_ratings, alignment.end - alignment.start
    is_spoken = np.logical_or.reduceat(is_realized, boundaries[:-1])
    word_deficits = np.add.reduceat(deficits, boundaries[:-1]) / np.diff(boundaries)
    stress_errors, sentences = np.nan_to_num(1 - _get_stress_scores(context)), []
    for first, last in pairwise(np.flatnonzero(np.diff(sentence_index, prepend=-1, append=-1)).tolist()):
        words, phones = slice(first, last), slice(boundaries[first], boundaries[last])
        if (spoken_count := int(is_spoken[words].sum())) < 2:
            continue
        realized, gaps, deficit = is_realized[phones], all_gaps[words], deficits[phones].mean()
        first_row, end_row = alignment.start[phones][realized][0], alignment.end[phones][realized][-1]
        rows = slice(first_row, end_row)
        lengths, word_count = length[phones][realized], min(spoken_count, _MAX_WORD_COUNT)
        phone_count = min(len(realized), _MAX_PHONE_COUNT)
        is_speech = ~alignment.pause_mask[rows]
        speech = frames[rows][is_speech]
        pitch = speech[speech[:, 1] > 0, 0]
        pitch_range, pitch_change = _measure_pitch_variation(pitch)
        faults = [
            deficit,
            np.log(deficit + _DEFICIT_FLOOR),
            np.log1p(deficit * phone_count),
            word_deficits[words].max(),
            1 - realized.mean(),
            stress_errors[words].mean(),
            np.log(max((lengths.sum() + gaps.sum()) / len(lengths), _MIN_TICKS_PER_PHONE)),
            np.log(max(lengths.mean(), _MIN_TICKS_PER_PHONE)),
            np.log1p(gaps.sum() / spoken_count * word_count / (2 * _HESITATION_TICKS)),
            np.log1p(np.count_nonzero(gaps > _HESITATION_TICKS) / spoken_count * word_count),
            np.count_nonzero(gaps > _HESITATION_TICKS) / spoken_count,
            gaps.clip(0, 4 * _HESITATION_TICKS).sum() / spoken_count / _HESITATION_TICKS,
            np.log1p(alignment.insertion_mask[rows].sum() / spoken_count),
            -np.log(min(np.nan_to_num(pitch_range, nan=2), _MAX_PITCH_RANGE) + 0.3),
            -pitch_change,
        ]
        covariates = [np.log(phone_count), len(pitch) / max(len(speech), 1), np.log(lengths).std()]
        sentences.append(Sentence(words, phones, np.array(faults + covariates), pitch_range))
    return sentences


def compute_embedding(context: Context, stream: str, phones: slice) -> np.ndarray:
    """Average the frames of `stream` over each of the `phones` of `context`, then over those phones."""
    start, end = context.alignment.scored_start[phones], context.alignment.scored_end[phones]
    first, last = start.min(), end.max()
    steps = np.bincount(np.concatenate([start, end]) - first, np.concatenate([1 / (end - start), -1 / (end - start)]))
    weights = (np.cumsum(steps)[:-1] / len(start)).astype(np.float32)
    return np.einsum("t,tw->w", weights, context.streams[stream][first:last])


def _measure_pitch_variation(semitones: np.ndarray) -> tuple[float, float]:
    """Return the interquartile range, and the mean change per tick up to 1 semitone. A whisper has typical speech's."""
    if len(semitones) < _HESITATION_TICKS:
        return np.nan, 0.2
    ordered = np.sort(semitones)
    change = np.abs(np.diff(semitones)).clip(0, 1).mean()
    return float(ordered[3 * len(ordered) // 4] - ordered[len(ordered) // 4]), float(change)


def _get_phrasing(context: Context) -> tuple[np.ndarray, np.ndarray]:
    if (phrasing := context.phrasing) is None:
        return np.zeros(len(context.words), int), np.zeros(len(context.words), int)
    return phrasing.sentence_index, phrasing.gap_ticks.clip(0, _MAX_GAP_TICKS)


def _get_stress_scores(context: Context) -> np.ndarray:
    return context.stress_estimate.word_score if context.stress_estimate else np.full(len(context.words), np.nan)
