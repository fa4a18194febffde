"""The segments that the search considers: one starts every 20 ms, in each of a fixed set of lengths."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from pyframe.language import PhoneSet
from pyframe.plugin.segments import Segments

#: The ticks from one possible boundary to the next: the frame rate of the encoder.
STEP = 2
#: In steps: every length up to 240 ms, then steps of about 20% up to a second, which bound the lattice's size.
LENGTHS = (*range(1, 13), 14, 16, 18, 21, 24, 28, 33, 40, 50)
TICKS = STEP * np.array(LENGTHS)


def build_unlabelled_segments(
    streams: Mapping[str, np.ndarray], phone_set: PhoneSet, start: np.ndarray, end: np.ndarray
) -> Segments:
    """Build segments of one recording that have no expected phone and no context.

    Args:
        streams: Arrays of shape `(tick_count, width)`, by name.
        phone_set: The model's phones.
        start: Shape `(n,)`: the first row of each segment.
        end: Shape `(n,)`: the row after its last.

    Returns:
        Segments whose `phone`, `utterance` and `speaker` are 0.
    """
    zeros = np.zeros(len(start), np.int64)
    return Segments(streams, phone_set, start, end, zeros, zeros, zeros)


@dataclass(frozen=True)
class Candidates:
    """All the candidate segments in a range of rows.

    Attributes:
        segments: The valid candidates, ordered by step and then by length.
        first_row: The stream row at which the range starts.
        is_valid: Shape `(step_count, len(LENGTHS))`: whether each candidate ends within the range.
    """

    segments: Segments
    first_row: int
    is_valid: np.ndarray

    @classmethod
    def from_rows(
        cls, streams: Mapping[str, np.ndarray], phone_set: PhoneSet, first_row: int, end_row: int
    ) -> Candidates:
        """Return the candidates within the rows `first_row:end_row` of `streams`, with the phones `phone_set`."""
        starts = first_row + STEP * np.arange((end_row - first_row) // STEP)
        is_valid = starts[:, None] + TICKS <= end_row
        step, length = np.nonzero(is_valid)
        return cls(
            build_unlabelled_segments(streams, phone_set, starts[step], starts[step] + TICKS[length]),
            first_row,
            is_valid,
        )

    def get_step_rows(self, stream: str) -> np.ndarray:
        """Return the rows of the stream named `stream`, in the shape `(step_count, STEP, width)`."""
        rows = self.segments.streams[stream][self.first_row : self.first_row + STEP * len(self.is_valid)]
        return rows.reshape(len(self.is_valid), STEP, rows.shape[1])

    def arrange_values(self, values: np.ndarray) -> np.ndarray:
        """Arrange `values`, shape `(len(segments), ...)`, as `(step_count, len(LENGTHS), ...)`. Invalid ones are 0."""
        table = np.zeros(self.is_valid.shape + values.shape[1:], np.float32)
        table[self.is_valid] = values
        return table
