"""The `phone-loop` scorer: the baseline of Shahin, Ahmed, Ji and Ballard (2018), section 2.4."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np

from pyframe.estimators.metrics import compute_auc
from pyframe.plugin import Scorer, Segments

#: Bounds the time of the parameter search.
_MAX_SEARCH_SEGMENT_COUNT = 3000


@dataclass
class PhoneLoopScorer(Scorer):
    """Goodness of pronunciation against the best path through a loop of all phones (Witt and Young, 2000).

        (log P(frames | expected phone) - max over paths of log P(frames | path)) / number of frames

    A frame's likelihood is its posterior over the phone's prior. The search tells each phone's segments from
    others that are given its name, as the one-class scorers' does.

    Args:
        stream: The phone posteriors.
        switch: The values to search among for the cost of a transition to another phone, in nats.
        prior: The values to search among for the exponent of the priors. With 0, posteriors are used as they are.
    """

    stream: str = "phones"
    switch: Sequence[float] = (4.0, 0.0, 1.0, 2.0, 8.0, 16.0)
    prior: Sequence[float] = (1.0, 0.5, 0.0)
    needs_phone = True

    def fit(self, segments: Segments) -> Self:
        rng = np.random.default_rng(self.seed)
        self.log_priors_ = np.log(np.exp(segments.streams[self.stream]).mean(axis=0, dtype=np.float64) + 1e-6)
        sample = segments[rng.permutation(len(segments))[:_MAX_SEARCH_SEGMENT_COUNT]]
        shuffled_phone = rng.permutation(sample.phone)
        is_positive = np.r_[np.ones(len(sample), bool), shuffled_phone == sample.phone]

        def compute_validation_score(settings: tuple[float, float]) -> float:
            scores = [self._compute_gop(sample, phones, *settings) for phones in (sample.phone, shuffled_phone)]
            return 0.0 if is_positive.all() else compute_auc(is_positive, np.concatenate(scores))

        self.switch_, self.prior_ = max(
            list(product(self.switch, self.prior))[: self.budget], key=compute_validation_score
        )
        return self

    def score(self, segments: Segments) -> np.ndarray:
        return self._compute_gop(segments, segments.phone, self.switch_, self.prior_)

    def _compute_gop(self, segments: Segments, phone: np.ndarray, switch: float, prior: float) -> np.ndarray:
        """Run the Viterbi recursion a tick at a time, in all the segments that have not ended."""
        posteriors, length = segments.streams[self.stream], segments.length
        best, expected = np.zeros((len(segments), posteriors.shape[1])), np.zeros(len(segments))
        for tick in range(length.max(initial=0)):
            active = np.flatnonzero(length > tick)
            likelihoods, previous = posteriors[segments.start[active] + tick] - prior * self.log_priors_, best[active]
            best[active] = np.maximum(previous, previous.max(axis=1, keepdims=True) - switch) + likelihoods
            expected[active] += likelihoods[np.arange(len(active)), phone[active]]
        return (expected - best.max(axis=1)) / length
