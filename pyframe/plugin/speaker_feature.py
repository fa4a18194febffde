"""A feature that learns to tell voices apart."""

from abc import abstractmethod
from collections.abc import Iterable
from typing import Self

import numpy as np

from pyframe.plugin.interfaces import Feature

#: The stream that diarization reads: the mean of its rows over a span is that span's speaker embedding.
SPEAKER_STREAM = "speaker"


class SpeakerFeature(Feature):
    """A feature for the table `[features.speaker]` that is trained. One that needs no training is a plain `Feature`."""

    @abstractmethod
    def fit(self, recordings: Iterable[tuple[np.ndarray, int]]) -> Self:
        """Learn from speech, and return `self`.

        Args:
            recordings: Samples as `extract` takes them, each with a number that is equal for one speaker's. They are
                read from disk in one pass.
        """
