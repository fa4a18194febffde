"""Batches of segments over named streams: the input of every scorer."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from pyframe._core import span_means
from pyframe._utils.errors import UsageError
from pyframe._utils.spans import expand_spans, find_covered_indices, group_indices
from pyframe.language import PhoneSet
from pyframe.plugin.context import Context
from pyframe.plugin.streams import MAIN_FEATURE_STREAM, MAX_LOG_POSTERIOR, StreamKind, Streams

_SPAN_FIELDS = ("start", "end", "phone", "utterance", "speaker")
_ARRAY_FIELDS = (*_SPAN_FIELDS, "context_index", "phone_index")


@dataclass(frozen=True)
class Segments:
    """Spans of speech, as parallel integer arrays. Segment i is the rows `start[i]:end[i]` of every stream.

    A segment is never empty. Segments may overlap and come in any order.

    Attributes:
        streams: Float32 arrays of shape `(tick_count, width)`: `"features"`, any further feature, and the log
            posteriors of each detector under its name. The recordings of a batch lie end to end.
        phone_set: The phones that `phone` indexes, with their attributes.
        start: The first row of each segment.
        end: The row after its last.
        phone: The phone that each segment should be.
        utterance: Numbers that are equal for the segments of one recording.
        speaker: Numbers that are equal for the segments of one speaker.
        contexts: The table that `context_index` refers to. It is empty where there is no prompt.
        context_index: For each segment, the index in `contexts` of its recording and prompt.
        phone_index: For each segment, the index of its phone in that prompt.
    """

    streams: Mapping[str, np.ndarray]
    phone_set: PhoneSet
    start: np.ndarray
    end: np.ndarray
    phone: np.ndarray
    utterance: np.ndarray
    speaker: np.ndarray
    contexts: Sequence[Context] = ()
    context_index: np.ndarray | None = None
    phone_index: np.ndarray | None = None

    @classmethod
    def from_context(cls, context: Context) -> Self:
        """Return one segment for each expected phone of `context`, in order."""
        alignment, zeros = context.alignment, np.zeros(len(context.phone), np.int64)
        spans = alignment.scored_start, alignment.scored_end
        indices = np.arange(len(zeros))
        return cls(context.streams, context.phone_set, *spans, context.phone, zeros, zeros, [context], zeros, indices)

    @classmethod
    def concatenate(cls, batches: Sequence[Segments]) -> Segments:
        """Join `batches`, which share their streams, into one. It has contexts if all of them have."""
        if any(batch.context_index is None for batch in batches):
            arrays = {name: np.concatenate([getattr(batch, name) for batch in batches]) for name in _SPAN_FIELDS}
            return cls(batches[0].streams, batches[0].phone_set, contexts=(), **arrays)
        offsets = np.cumsum([0, *(len(batch.contexts) for batch in batches)])
        arrays = {name: np.concatenate([getattr(batch, name) for batch in batches]) for name in _ARRAY_FIELDS}
        arrays["context_index"] += np.repeat(offsets[:-1], [len(batch) for batch in batches])
        contexts = [context for batch in batches for context in batch.contexts]
        return cls(batches[0].streams, batches[0].phone_set, contexts=contexts, **arrays)

    def __len__(self) -> int:
        return len(self.start)

    def __getitem__(self, selection: np.ndarray | slice) -> Segments:
        """Select segments by a mask, indices or a slice. The streams and the table of contexts are kept."""
        arrays = {name: getattr(self, name) for name in _ARRAY_FIELDS}
        return replace(self, **{name: array[selection] for name, array in arrays.items() if array is not None})

    @property
    def length(self) -> np.ndarray:
        """The number of ticks in each segment."""
        return self.end - self.start

    def get_stream_kind(self, stream: str) -> StreamKind:
        """Return `"features"` or `"log_posteriors"` for the name `stream`."""
        if isinstance(self.streams, Streams) and stream in self.streams:
            return self.streams.kinds[stream]
        # A plain mapping declares no kinds. Log posteriors are never positive, and most features are somewhere.
        is_feature = stream == MAIN_FEATURE_STREAM or self.streams[stream].max(initial=0) > MAX_LOG_POSTERIOR
        return "features" if is_feature else "log_posteriors"

    def group_by_context(self) -> Iterator[tuple[Context, np.ndarray, np.ndarray]]:
        """Iterate over the contexts that have a segment in this batch.

        Yields:
            A context, the indices of its segments in this batch, and their `phone_index`.
        """
        if self.context_index is None or self.phone_index is None:
            raise UsageError(
                "these segments have no prompt: a scorer that reads contexts must set needs_context = True"
            )
        for indices in group_indices(self.context_index):
            first_index = indices[0]
            context_index = self.context_index[first_index]
            yield self.contexts[context_index], indices, self.phone_index[indices]

    def map_contexts(self, compute: Callable[[Context], np.ndarray]) -> np.ndarray:
        """Call `compute` once for each context of this batch, and select each segment's value.

        Args:
            compute: Returns shape `(phone_count, ...)`: a value or a row for each expected phone of a context.

        Returns:
            Shape `(len(self), ...)`.
        """
        groups = [(indices, compute(context)[phone_index]) for context, indices, phone_index in self.group_by_context()]
        if not groups:
            return np.empty(0)
        indices, values = (np.concatenate(arrays) for arrays in zip(*groups, strict=True))
        return values[np.argsort(indices)]

    def remove_prompt(self) -> Segments:
        """Return the segments as an anti-phoneme model gets them: every `phone` is 0, and there is no context."""
        return replace(self, phone=np.zeros(len(self), np.int64), contexts=(), context_index=None, phone_index=None)

    def join_neighbours(self) -> Segments:
        """Extend each segment to the end of the next one of its recording. One without a next is left out."""
        ordered = self[np.lexsort((self.start, self.utterance))]
        first, second = ordered[:-1], ordered[1:]
        return replace(first, end=second.end)[(first.utterance == second.utterance) & (first.end <= second.start)]

    def rows(self) -> np.ndarray:
        """Return the stream rows of all the segments, one segment after another: shape `(length.sum(),)`."""
        return expand_spans(self.start, self.end)

    def frames(self, stream: str) -> np.ndarray:
        """Return the rows of `stream` of all the segments, one after another: shape `(length.sum(), width)`."""
        return self.streams[stream][self.rows()]

    def average(self, per_frame: np.ndarray) -> np.ndarray:
        """Average `per_frame`, which is ordered as `frames` is, over each segment: shape `(len(self), ...)`."""
        sums = np.add.reduceat(per_frame, np.cumsum(self.length) - self.length, dtype=np.float64)
        return (sums.T / self.length).T.astype(np.float32)

    def parts(self, count: int) -> list[Segments]:
        """Split every segment into `count` equal parts. The parts of a short segment share ticks.

        Returns:
            The first part of every segment, then the second, and so on.
        """
        boundaries = [self.start + (2 * part * self.length + count) // (2 * count) for part in range(count + 1)]
        last_row = self.end - 1
        starts = [np.minimum(boundary, last_row) for boundary in boundaries[:-1]]
        return [
            replace(self, start=start, end=np.maximum(end, start + 1))
            for start, end in zip(starts, boundaries[1:], strict=True)
        ]

    def pooled(self, stream: str, parts: int = 1) -> np.ndarray:
        """Average `stream` over each of `parts` equal parts of every segment. The cost is independent of the length.

        Returns:
            Shape `(len(self), parts * width)`.
        """
        compact = self.compact_stream(stream)
        rows, split = np.ascontiguousarray(compact.streams[stream], np.float32), compact.parts(parts)
        start = np.column_stack([part.start for part in split]).ravel()
        end = np.column_stack([part.end for part in split]).ravel()
        return span_means(rows, start, end).reshape(len(self), parts * rows.shape[1])

    def vectors(self, stream: str, parts: int = 3) -> np.ndarray:
        """Return `pooled(stream, parts)` followed by the log length: shape `(len(self), parts * width + 1)`."""
        return np.column_stack([self.pooled(stream, parts), np.log(self.length, dtype=np.float32)])

    def compact_stream(self, stream: str, transform: Callable[[np.ndarray], np.ndarray] = np.asarray) -> Segments:
        """Return the same segments over only the rows of `stream` that they cover, after `transform` of those rows.

        A recogniser's candidates overlap many times, so this is the way to compute something once for each frame.
        """
        rows = find_covered_indices(self.start, self.end)
        start = np.searchsorted(rows, self.start)
        return replace(
            self, streams={stream: transform(self.streams[stream][rows])}, start=start, end=start + self.length
        )
