"""Measures the duration, loudness, pitch and vowel quality of each syllable: the input of the stress model."""

from typing import NamedTuple

import numpy as np

from pyframe._utils.spans import expand_spans
from pyframe.assessment.alignment import MIN_PHONE_TICKS
from pyframe.plugin.context import Context
from pyframe.plugin.streams import PHONE_STREAM
from pyframe.records.prosody import PITCH_STREAM

# These constants were chosen on held-out training speakers.
#: Pitch and loudness are relative to their mean over this many syllables on either side.
_REFERENCE_RADIUS = 8
#: The weight of an unvoiced tick, against 1 for a voiced one. It keeps the sums of a whispered syllable finite.
_UNVOICED_WEIGHT = 0.02
#: In semitones. A larger difference is an octave error or creak.
_MAX_PITCH_DIFFERENCE = 12
#: Added to the variance of time, in squared ticks, so that a short syllable has a small pitch slope.
_TIME_VARIANCE_FLOOR = 2
#: The measures whose distance from the word's maximum tells primary from secondary stress.
PROMINENCE_COLUMN_COUNT = 7


class SyllableAcoustics(NamedTuple):
    """One row for each syllable of a prompt.

    Attributes:
        measures: Logarithms of durations and energies, loudness and pitch.
        vowel_quality: The square roots of the vowels' posteriors in its nucleus, which show vowel reduction.
        nucleus: The index of its vowel among the prompt's phones, or of its first phone if it has none.
    """

    measures: np.ndarray
    vowel_quality: np.ndarray
    nucleus: np.ndarray


def measure_syllables(context: Context) -> SyllableAcoustics:
    """Measure every syllable of `context`. Sums over the syllable complement the vowel's less reliable boundaries."""
    alignment, is_vowel = context.alignment, context.phone_set.is_vowel
    first_phone, last_phone = context.syllable_boundaries[:-1], context.syllable_boundaries[1:] - 1
    nucleus, vowel_indices = first_phone.copy(), np.flatnonzero(is_vowel[context.phone])
    nucleus[context.syllable_index[vowel_indices]] = vowel_indices
    vowel_start, vowel_end = alignment.scored_start[nucleus], alignment.scored_end[nucleus]
    aligned_start, aligned_end = alignment.start[first_phone], alignment.end[last_phone]
    start, end = np.minimum(aligned_start, vowel_start), np.maximum(aligned_end, vowel_end)
    rows, length = expand_spans(start, end), end - start
    first_row = np.cumsum(length) - length
    pitch, is_voiced, loudness, high_loudness = context.streams[PITCH_STREAM][rows, :4].astype(np.float64).T

    def compute_sums(values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, first_row)

    peak_loudness = np.maximum.reduceat(loudness, first_row)
    reference_loudness = _compute_local_mean(peak_loudness)
    tick_reference, voicing = np.repeat(reference_loudness, length), is_voiced + _UNVOICED_WEIGHT
    amplitude = 10 ** ((loudness - tick_reference) / 20)
    high_amplitude = 10 ** ((high_loudness - tick_reference) / 20)
    amplitude_sum = compute_sums(amplitude * voicing)
    weights = amplitude * voicing / np.repeat(amplitude_sum, length)

    mean_pitch = compute_sums(weights * pitch)
    pitch_offset = (pitch - np.repeat(mean_pitch, length)).clip(-_MAX_PITCH_DIFFERENCE, _MAX_PITCH_DIFFERENCE)
    time_offset = rows - np.repeat(compute_sums(weights * rows), length)
    time_variance = compute_sums(weights * time_offset**2) + _TIME_VARIANCE_FLOOR

    vowel_posteriors = np.exp(context.streams[PHONE_STREAM][rows][:, is_vowel])
    in_nucleus = (rows >= np.repeat(vowel_start, length)) & (rows < np.repeat(vowel_end, length))
    vowel_length = vowel_end - vowel_start
    relative_pitch = mean_pitch - _compute_local_mean(mean_pitch)
    part_lengths = np.column_stack([length, vowel_start - start, end - vowel_end, end - vowel_start])
    measures = [
        np.log(amplitude_sum + 0.05),
        np.log(compute_sums(amplitude**2 * voicing) + 0.02),
        np.log(compute_sums(high_amplitude * voicing) + 0.05),
        np.log1p(compute_sums(vowel_posteriors.sum(axis=1))),
        np.log(vowel_length),
        peak_loudness - reference_loudness,
        relative_pitch.clip(-_MAX_PITCH_DIFFERENCE, _MAX_PITCH_DIFFERENCE),
        np.log1p(compute_sums(np.sqrt(amplitude) * is_voiced)),
        np.log(compute_sums(is_voiced) + 2),
        np.log(part_lengths + MIN_PHONE_TICKS),
        np.tanh(compute_sums(weights * time_offset * pitch_offset) / time_variance),
        np.sqrt(compute_sums(weights * pitch_offset**2)),
        np.sqrt(time_variance) / 10,
    ]
    vowel_quality = compute_sums(np.sqrt(vowel_posteriors) * in_nucleus[:, None]) / vowel_length[:, None]
    return SyllableAcoustics(np.column_stack(measures), vowel_quality, nucleus)


def _compute_local_mean(values: np.ndarray) -> np.ndarray:
    index = np.arange(len(values))
    start, end = (index - _REFERENCE_RADIUS).clip(0), (index + _REFERENCE_RADIUS + 1).clip(None, len(values))
    prefix_sums = np.cumulative_sum(values, include_initial=True)
    return (prefix_sums[end] - prefix_sums[start]) / (end - start)
