"""The `fusion` scorer, which is the shipped model's default: the whole utterance's evidence, and the segment's own.

    raw score = ctc-gop + segment_weight * the segment's log posterior + density_weight * its one-class log density

They make different errors. CTC does not depend on the boundaries, the segment's posterior sees a sound that has no
spike, such as a weak final stop, and the density sees a sound that is no phone of the language, such as a lateral lisp.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pyframe.builtin.scorers.ctc_gop import CtcGopScorer
from pyframe.builtin.scorers.posteriors import ContrastScorer
from pyframe.plugin import SILENCE, Alternatives, Context, Segments


@dataclass
class FusionScorer(CtcGopScorer):
    """`ctc-gop`, fused with the posterior of the aligned segment. The defaults were chosen on held-out speakers.

    Args:
        segment_stream: The phone posteriors of the aligned segment.
        segment_weight: The weight of that segment's score, which is the plugin `default`'s.
        density_stream: A `prototypes` detector, or "" for none. A sound that is far from every phone is a distortion.
        density_weight: The weight of its log density of the expected phone.
    """

    temperature: float = 2.5
    deletion_cost: float = 2.0
    second_pass: bool = True
    segment_stream: str = "phones"
    segment_weight: float = 0.4
    density_stream: str = ""
    density_weight: float = 0.2

    @property
    def input_streams(self) -> Sequence[str]:
        return [*super().input_streams, self.segment_stream, *filter(None, [self.density_stream])]

    def score(self, segments: Segments) -> np.ndarray:
        scores = super().score(segments) + self.segment_weight * ContrastScorer(self.segment_stream).score(segments)
        if self.density_stream:
            log_densities = self._compute_log_densities(segments)
            scores += self.density_weight * log_densities[np.arange(len(segments)), segments.phone]
        return scores

    def compute_alternatives(self, context: Context) -> Alternatives:
        alternatives = super().compute_alternatives(context)
        if self.density_stream:
            substitutions = alternatives.substitutions
            is_far = self._compute_log_densities(Segments.from_context(context)).max(axis=1) < 0
            is_heard = context.alignment.is_realized & (substitutions.argmax(axis=1) != SILENCE)
            distorted = np.flatnonzero(is_far & is_heard)
            # The expected phone gets the majority, and the nearest others stay as candidates.
            substitutions[distorted] /= 2
            distorted_phone = context.phone[distorted]
            substitutions[distorted, distorted_phone] += 0.5
        return alternatives

    def _compute_log_densities(self, segments: Segments) -> np.ndarray:
        """Return shape `(len(segments), phones)`. Below 0, a segment is no example of the phone."""
        pooled = segments.pooled(self.density_stream)
        phone_columns, last_column = pooled[:, :-1], pooled[:, -1:]
        return phone_columns - last_column
