"""The stage `apply_omissions`: makes the times agree with the diagnoses, so that exactly the omissions have none."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from pyframe.assessment.diagnosis import Diagnosis
from pyframe.plugin.context import Context

#: One CTC step: what a phone is given that the scorer heard and the aligner did not.
_RESTORED_TICKS = 2


def apply_omissions(context: Context, diagnoses: Mapping[int, Diagnosis]) -> Context:
    """Return `context` with `start == end` for the omissions among `diagnoses`, and for no other phone."""
    alignment = context.alignment
    is_present = np.ones(len(context.phone), bool)
    is_present[[index for index, diagnosis in diagnoses.items() if diagnosis.error == "omission"]] = False
    if np.array_equal(is_present, alignment.is_realized):
        return context
    start, end = alignment.start.copy(), alignment.end.copy()
    _release_ticks(start, end, context.word_index, is_present)
    if (is_present & ~alignment.is_realized).any():
        start, end = _reserve_ticks(start, end, _RESTORED_TICKS * is_present, len(alignment.pause_mask))
    return replace(context, alignment=replace(alignment, start=start, end=end))


def _release_ticks(start: np.ndarray, end: np.ndarray, word_index: np.ndarray, is_present: np.ndarray) -> None:
    """Give the ticks of each absent phone to an adjacent phone of its word, in place."""

    def can_absorb(neighbour: int, index: int) -> bool:
        if not (0 <= neighbour < len(start) and is_present[neighbour] and word_index[neighbour] == word_index[index]):
            return False
        return bool(end[min(neighbour, index)] == start[max(neighbour, index)])

    for index in np.flatnonzero(~is_present & (end > start)).tolist():
        if can_absorb(index - 1, index):
            end[index - 1] = start[index] = end[index]
        elif can_absorb(index + 1, index):
            start[index + 1] = end[index] = start[index]
        else:
            end[index] = start[index]


def _reserve_ticks(
    start: np.ndarray, end: np.ndarray, min_length: np.ndarray, tick_count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Move boundaries later, or at the end of the recording earlier, until each phone has `min_length` ticks."""
    # Less the ticks that are reserved before it, each boundary only has to be no earlier than the one before.
    reserved = np.cumsum(np.column_stack([np.zeros_like(min_length), min_length]).ravel())
    slack = np.maximum.accumulate(np.column_stack([start, end]).ravel() - reserved)
    boundaries = (np.minimum(slack, tick_count - reserved[-1]) + reserved).clip(0).reshape(-1, 2)
    return boundaries[:, 0], np.where(min_length > 0, boundaries[:, 1], boundaries[:, 0])
