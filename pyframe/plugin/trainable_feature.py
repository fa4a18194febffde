"""A feature that learns from audio with phone labels."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from pyframe.language import PhoneSet
from pyframe.plugin.interfaces import Feature


@dataclass(frozen=True)
class AlignedAudio:
    """The training data of a feature: the clips that the detectors train on, with their variations.

    Attributes:
        samples: For each clip, shape `(tick_count, 160)`, as `extract` takes them once flattened. They may be float16,
            and are read from disk on access.
        labels: For each clip, the phone of each tick, as in `AlignedFrames`.
        phone_set: The phones that the labels index.
        key: A cache key of all this. A long `fit` resumes by storing its progress with `cached_bytes` under it.
        predict_teacher: Where the recipe names a `teacher`, returns for a clip's index that model's log posteriors by
            stream, each of shape `(tick_count, width)`. They cover the ticks without a label too.
    """

    samples: Sequence[np.ndarray]
    labels: Sequence[np.ndarray]
    phone_set: PhoneSet
    key: str
    predict_teacher: Callable[[int], Mapping[str, np.ndarray]] | None = None


class TrainableFeature(Feature):
    """A feature that is fitted before the detectors, on their speakers. `prepare` is called after `fit`."""

    @abstractmethod
    def fit(self, data: AlignedAudio) -> Self:
        """Learn from `data`, and return `self`."""
