"""The CTC likelihood of every prompt that is one edit away from the expected one, relative to the expected one's."""

import weakref
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pyframe.estimators.ctc import ctc_alternative_log_likelihoods, ctc_forward_backward
from pyframe.plugin import MIN_OTHER_SPEECH_TICKS, SILENCE, Context, PhoneAlignment, find_runs

#: The `sequence` detector has one output for every two ticks.
_TICKS_PER_STEP = 2
#: A long prompt is processed this many phones at a time, so that time and memory grow linearly. Each window is extended
#: by `_OVERLAP_PHONES` on either side, about two words, beyond which the alignment no longer changes a phone's sums.
_WINDOW_PHONES, _OVERLAP_PHONES = 64, 8
#: Log likelihood ratios are clipped to this, which also stands for a sequence that does not fit its frames at all.
_MAX_LOG_RATIO = 100.0
#: The second pass applies a substitution or deletion that gains 3 nats, and an insertion that gains 5, unless a better
#: edit lies within `_EDIT_RADIUS` phones and gaps. Chosen on held-out training speakers.
_MIN_EDIT_GAIN, _INSERTION_COST, _EDIT_RADIUS = 3.0, 2.0, 3
#: Longer runs of skipped phones were never the aligner's error on held-out training speakers.
_MAX_REDUCED_WORD_PHONES = 6
#: The most nats that each phone of such a word may cost. Chosen on the same speakers, with words added to prompts.
_MAX_REDUCED_PHONE_COST = 3.0
#: One context for each thread that scores, on all but the largest machines.
_CACHED_CONTEXT_COUNT = 32


class EditLogRatios(NamedTuple):
    """log P(edited prompt | audio) - log P(prompt | audio), in nats.

    Attributes:
        substitutions: Shape `(phone_count, phones)`: each expected phone replaced by each phone. Column 0 deletes it.
        insertions: Shape `(phone_count + 1, phones)`: each phone inserted before each expected phone, and at the end.
            Column 0, no insertion, is 0.
    """

    substitutions: np.ndarray
    insertions: np.ndarray


def compute_edit_log_ratios(context: Context, streams: tuple[str, ...], second_pass: bool) -> EditLogRatios:
    """Sum over all CTC alignments of every single edit of a prompt.

    Args:
        context: The prompt and the recording.
        streams: CTC detectors with a column for each phone, in which silence is the blank. Their log ratios are
            averaged, and not their frames, because the spikes of different networks need not coincide.
        second_pass: Whether to apply the clear edits to the prompt, and compute the other phones' ratios again. Without
            it, a phone can gain from standing in for a wrong neighbour, and is then scored lower.

    Returns:
        Ratios that the caller must not change: a recording's score and its diagnosis share them.
    """
    return _compute_cached(weakref.ref(context), streams, second_pass)


@lru_cache(_CACHED_CONTEXT_COUNT)
def _compute_cached(reference: weakref.ref[Context], streams: tuple[str, ...], second_pass: bool) -> EditLogRatios:
    """The key is a weak reference, so that the cache does not keep a recording's streams in memory."""
    context = reference()
    assert context is not None
    phone_count, class_count = len(context.phone), len(context.phone_set)
    substitutions, insertions = np.zeros((phone_count, class_count)), np.zeros((phone_count + 1, class_count))
    substitutions[:, SILENCE], insertions[:, SILENCE + 1 :] = _MAX_LOG_RATIO, -_MAX_LOG_RATIO  # for skipped words
    alignment, steps = context.alignment, _select_steps(context.alignment)
    # The detector learned two equal phones in a row, such as the K of "bookcase", as one.
    is_repeat = np.append(False, (np.diff(context.phone) == 0) & (np.diff(alignment.scored_start) == 0))
    is_repeat &= ~alignment.is_word_skipped
    labelled = _select_attempted_phones(context, streams[0], steps, ~is_repeat)
    for first_scored in range(0, len(labelled), _WINDOW_PHONES):
        window = slice(max(first_scored - _OVERLAP_PHONES, 0), first_scored + _WINDOW_PHONES + _OVERLAP_PHONES)
        scored = slice(first_scored - window.start, first_scored - window.start + _WINDOW_PHONES)
        phone_indices, rows = labelled[window], _find_window_rows(alignment, steps, labelled, window)
        log_posteriors, labels = [context.streams[stream][rows] for stream in streams], context.phone[phone_indices]
        ratios = _average_log_ratios(log_posteriors, labels)
        if second_pass:
            _recompute_after_clear_edits(ratios, log_posteriors, labels)
        substitutions[phone_indices[scored]] = ratios.substitutions[scored]
        insertions[phone_indices[scored]] = ratios.insertions[:-1][scored]
        if scored.stop >= len(labels):
            insertions[phone_indices[-1] + 1] = ratios.insertions[-1]
    substitutions[is_repeat] = substitutions[np.flatnonzero(is_repeat) - 1]
    return EditLogRatios(substitutions, insertions)


def _average_log_ratios(log_posteriors: Sequence[np.ndarray], labels: np.ndarray) -> EditLogRatios:
    """Return the mean ratios of one window. Where `labels` do not fit its frames, each counts as deleted."""
    substitutions, insertions = [], []
    for frames in log_posteriors:
        alternatives = ctc_alternative_log_likelihoods(frames, labels, SILENCE)
        if np.isfinite(unedited := alternatives.insertions[0, SILENCE]):
            substitutions.append(alternatives.substitutions - unedited)
            insertions.append(alternatives.insertions - unedited)
        else:
            is_blank = np.arange(frames.shape[1]) == SILENCE
            substitutions.append(np.tile(np.where(is_blank, np.inf, 0), (len(labels), 1)))
            insertions.append(np.tile(np.where(is_blank, 0, -np.inf), (len(labels) + 1, 1)))
    limits = -_MAX_LOG_RATIO, _MAX_LOG_RATIO
    return EditLogRatios(np.clip(substitutions, *limits).mean(axis=0), np.clip(insertions, *limits).mean(axis=0))


def _recompute_after_clear_edits(
    ratios: EditLogRatios, log_posteriors: Sequence[np.ndarray], labels: np.ndarray
) -> None:
    """Update `ratios` in place. Slot 2i is the gap before phone i, slot 2i + 1 is phone i, and 0 is an empty slot."""
    slots, gain = np.zeros(2 * len(labels) + 1, np.int64), np.empty(2 * len(labels) + 1)
    gain[::2] = ratios.insertions[:, 1:].max(axis=1) - _INSERTION_COST
    gain[1::2] = ratios.substitutions.max(axis=1)
    if gain.max() <= _MIN_EDIT_GAIN:
        return
    windows = sliding_window_view(np.pad(gain, _EDIT_RADIUS, constant_values=-np.inf), 2 * _EDIT_RADIUS + 1)
    is_edited = (windows.argmax(axis=1) == _EDIT_RADIUS) & (gain > _MIN_EDIT_GAIN)
    slots[::2] = np.where(is_edited[::2], 1 + ratios.insertions[:, 1:].argmax(axis=1), SILENCE)
    slots[1::2] = np.where(is_edited[1::2], ratios.substitutions.argmax(axis=1), labels)
    is_filled = slots != SILENCE
    edited, position = _average_log_ratios(log_posteriors, slots[is_filled]), np.cumsum(is_filled) - is_filled
    unedited_gaps, unedited_phones = np.flatnonzero(~is_edited[::2]), np.flatnonzero(~is_edited[1::2])
    gap_rows, phone_rows = position[2 * unedited_gaps], position[2 * unedited_phones + 1]
    ratios.insertions[unedited_gaps] = edited.insertions[gap_rows]
    ratios.substitutions[unedited_phones] = edited.substitutions[phone_rows]


def _select_steps(alignment: PhoneAlignment) -> np.ndarray:
    """Return the row of each CTC step. Other talk is left out, because nothing in the prompt accounts for it."""
    is_retained = np.ones(len(alignment.insertion_mask), bool)
    for start, end in zip(*find_runs(alignment.insertion_mask), strict=True):
        is_retained[start:end] = end - start <= MIN_OTHER_SPEECH_TICKS
    return _TICKS_PER_STEP * np.flatnonzero(is_retained[::_TICKS_PER_STEP])


def _find_window_rows(alignment: PhoneAlignment, steps: np.ndarray, labelled: np.ndarray, window: slice) -> np.ndarray:
    """Return the `steps` of the phones `labelled[window]`. At an end of the prompt, they run to the recording's."""
    start = alignment.scored_start[labelled[window.start]] if window.start else 0
    end = alignment.scored_end[labelled[window.stop - 1]] if window.stop < len(labelled) else np.inf
    return steps[slice(*np.searchsorted(steps, [start, end]))]


def _select_attempted_phones(context: Context, stream: str, steps: np.ndarray, is_label: np.ndarray) -> np.ndarray:
    """Return the indices for which `is_label`, without skipped words.

    The forced aligner often skips a short, reduced word. It is kept unless it makes the prompt much less likely.
    """
    alignment = context.alignment
    is_skipped = alignment.is_word_skipped
    is_attempted = is_label & ~is_skipped
    for first, last in zip(*find_runs(is_skipped), strict=True):
        if last - first > _MAX_REDUCED_WORD_PHONES:
            continue
        nearby = np.arange(max(first - _OVERLAP_PHONES - 1, 0), min(last + _OVERLAP_PHONES + 1, len(is_skipped)))
        window = slice(int(nearby[0] > 0), len(nearby) - int(nearby[-1] + 1 < len(is_skipped)))
        frames, nearby = context.streams[stream][_find_window_rows(alignment, steps, nearby, window)], nearby[window]
        without, with_word = (
            ctc_forward_backward(frames, context.phone[nearby[mask]], SILENCE).log_likelihood
            for mask in (is_attempted[nearby], is_attempted[nearby] | ((first <= nearby) & (nearby < last)))
        )
        is_attempted[first:last] = is_label[first:last] & (
            without - with_word < _MAX_REDUCED_PHONE_COST * (last - first)
        )
    return np.flatnonzero(is_attempted)
