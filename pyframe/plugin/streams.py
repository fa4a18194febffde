"""Named arrays with one row for each 10 ms tick: the outputs of features and detectors."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, Literal

import numpy as np

from pyframe._utils.lazy_mapping import LazyMapping

type StreamKind = Literal["features", "log_posteriors"]

#: The stream of a recipe's `[feature]` table.
MAIN_FEATURE_STREAM = "features"
#: The stream that aligns the prompt. Every recipe has a detector of this name.
PHONE_STREAM = "phones"
#: A log softmax in float32 may exceed 0 by rounding.
MAX_LOG_POSTERIOR = 1e-4


class Streams(LazyMapping[np.ndarray]):
    """Float32 arrays of shape `(tick_count, width)` by name. Each is computed when it is first read.

    Args:
        kinds: The kind of each stream: `"features"` for a feature's frames, `"log_posteriors"` for a detector's.
        compute: Returns the stream of a name.
    """

    def __init__(self, kinds: Mapping[str, StreamKind], compute: Callable[[str], np.ndarray]) -> None:
        super().__init__("stream", {name: partial(compute, name) for name in kinds})
        self.kinds, self._compute = kinds, compute

    def __reduce__(self) -> tuple[Any, ...]:
        return Streams, (self.kinds, self._compute)

    def slice_rows(self, start: int, end: int) -> Streams:
        """Return views of the rows `start:end` of every stream."""
        return Streams(self.kinds, lambda name: self[name][start:end])
