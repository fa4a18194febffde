"""Where each expected phone of a prompt lies in a recording. Times are indices of retained 10 ms ticks."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

#: Speech outside the prompt that lasts over 300 ms is other talk. A shorter span may be one added or wrong phone.
#: Chosen on held-out training speakers.
MIN_OTHER_SPEECH_TICKS = 30


@dataclass(frozen=True)
class PhoneAlignment:
    """The expected phones of one prompt, in order, as parallel arrays.

    Attributes:
        phone: Shape `(phone_count,)`: the phone ids of the best-fitting pronunciations.
        word_index: Shape `(phone_count,)`: the index of each phone's word.
        start: Shape `(phone_count,)`: the first tick. An omitted phone has `start == end`.
        end: Shape `(phone_count,)`: the tick after the last.
        scored_start: Shape `(phone_count,)`: the first tick of the span that a scorer reads, which is never empty.
        scored_end: Shape `(phone_count,)`: the tick after that span.
        insertion_mask: Shape `(tick_count,)`: speech that is not in the prompt.
        pause_mask: Shape `(tick_count,)`: silence.
    """

    phone: np.ndarray
    word_index: np.ndarray
    start: np.ndarray
    end: np.ndarray
    scored_start: np.ndarray
    scored_end: np.ndarray
    insertion_mask: np.ndarray
    pause_mask: np.ndarray

    @property
    def is_realized(self) -> np.ndarray:
        """Shape `(phone_count,)`: whether the phone was given any time."""
        return self.end > self.start

    @property
    def is_word_skipped(self) -> np.ndarray:
        """Shape `(phone_count,)`: whether every phone of the phone's word was omitted."""
        return np.bincount(self.word_index, self.is_realized)[self.word_index] == 0

    @cached_property
    def omission_run_length(self) -> np.ndarray:
        """Shape `(phone_count,)`: the length of the run of omitted phones that contains the phone, or 0."""
        is_realized = self.is_realized
        run_index = np.cumsum(is_realized)
        return np.where(is_realized, 0, np.bincount(run_index, ~is_realized)[run_index])

    @property
    def word_boundaries(self) -> np.ndarray:
        """Shape `(word_count + 1,)`: the index of each word's first phone, then `phone_count`."""
        return np.flatnonzero(np.diff(self.word_index, prepend=-1, append=-1))


def pack_alignments(alignments: Sequence[PhoneAlignment]) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """Concatenate `alignments` field by field, so that thousands of them are stored as a few arrays.

    Returns:
        For each field, the concatenated values and the offset at which each alignment ends.
    """
    packed = {}
    for field in fields(PhoneAlignment) if alignments else ():
        arrays = [getattr(alignment, field.name) for alignment in alignments]
        packed[field.name] = np.concatenate(arrays), np.cumsum([len(array) for array in arrays])
    return packed


def unpack_alignments(packed: dict[str, tuple[np.ndarray, np.ndarray]]) -> list[PhoneAlignment]:
    """Invert `pack_alignments`."""
    columns = [np.split(values, ends[:-1]) for values, ends in packed.values()]
    return [PhoneAlignment(*arrays) for arrays in zip(*columns, strict=True)]
