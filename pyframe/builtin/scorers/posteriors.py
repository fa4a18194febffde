"""The scorers that read the expected phone's posterior."""

from dataclasses import dataclass

import numpy as np

from pyframe.plugin import Scorer, Segments

#: More ticks than this add no evidence. Chosen on held-out training speakers.
_MAX_WEIGHTED_TICKS = 30


def _gather_canonical_log_posteriors(segments: Segments, stream: str) -> np.ndarray:
    """For each frame of each segment, the log posterior of the phone that the segment should be."""
    return segments.streams[stream][segments.rows(), np.repeat(segments.phone, segments.length)]


@dataclass
class GopScorer(Scorer):
    """Goodness of pronunciation: the expected phone's log likelihood less a free phone loop's, for each frame.

    Args:
        stream: The phone posteriors.
    """

    stream: str = "phones"
    needs_phone = True

    def score(self, segments: Segments) -> np.ndarray:
        best = segments.frames(self.stream).max(axis=1)
        return segments.average(_gather_canonical_log_posteriors(segments, self.stream) - best)


@dataclass
class ContrastScorer(Scorer):
    """The expected phone's log posterior for the segment as a whole, weighed by the segment's length.

    Args:
        stream: The phone posteriors.
        acoustic_scale: The frames' mean log posteriors are multiplied by this and normalised, because a detector is
            overconfident, and a segment that is no clear case of any phone should not score as a clear error does.
        length_weight: The power of the length. A long wrong sound is better evidence than a short one.
    """

    stream: str = "phones"
    acoustic_scale: float = 0.5
    length_weight: float = 0.2
    needs_phone = True

    def score(self, segments: Segments) -> np.ndarray:
        logits = self.acoustic_scale * segments.pooled(self.stream)
        canonical_log_posterior = logits[np.arange(len(segments)), segments.phone] - np.logaddexp.reduce(logits, axis=1)
        return canonical_log_posterior * (np.minimum(segments.length, _MAX_WEIGHTED_TICKS) / 10) ** self.length_weight
