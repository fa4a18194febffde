"""The `ctc-gop` scorer: alignment-free goodness of pronunciation (Cao et al., Interspeech 2024).

    GOP(i) = log P(prompt | audio) - log sum over q of P(prompt with phone i replaced by q | audio)

Each P is a CTC likelihood, a sum over all alignments, and q is any phone or none. So the score does not depend on where
the forced aligner put the phone's boundaries. The largest term of the sum names what was said.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pyframe.builtin.scorers.ctc_edits import compute_edit_log_ratios
from pyframe.estimators.gmm import compute_log_sum_exp
from pyframe.plugin import SILENCE, Alternatives, Context, Scorer, Segments, UsageError

#: Log posteriors are floored here, so that a phone that cannot be placed at all has a finite score.
_MIN_LOG_POSTERIOR = -30.0


@dataclass
class CtcGopScorer(Scorer):
    """Alignment-free goodness of pronunciation: the prompt's CTC likelihood against all its one-phone variants.

    Args:
        stream: A CTC detector with a column for each phone, in which silence is the blank.
        temperature: The log likelihoods are divided by this, because a CTC network is overconfident.
        more_streams: Further such detectors. The log likelihoods of all are averaged.
        deletion_cost: Taken off the log likelihood of leaving a phone out, in nats. CTC favours the blank.
        insertion_cost: The same of adding a phone. It decides which insertions are reported, and moves no score.
        second_pass: Whether to correct the prompt's clear errors before scoring the other phones, so that a wrong
            phone does not lower its neighbours' scores.
    """

    stream: str = "sequence"
    temperature: float = 2.0
    more_streams: Sequence[str] = ()
    deletion_cost: float = 0.0
    insertion_cost: float = 2.0
    second_pass: bool = False
    needs_phone = needs_context = detects_omissions = True

    def __post_init__(self) -> None:
        if not self.temperature > 0:
            raise UsageError(f"temperature must be above 0, got {self.temperature}")

    @property
    def input_streams(self) -> Sequence[str]:
        return [self.stream, *self.more_streams]

    def score(self, segments: Segments) -> np.ndarray:
        log_posteriors = segments.map_contexts(self.compute_alternative_log_posteriors)
        return log_posteriors[np.arange(len(segments)), segments.phone]

    def compute_alternative_log_posteriors(self, context: Context) -> np.ndarray:
        """Return shape `(phone_count, phones)`: the log posterior of each phone in each position. Column 0 is none."""
        return self._compute_log_posteriors(context)[0]

    def compute_alternatives(self, context: Context) -> Alternatives:
        return Alternatives(*map(np.exp, self._compute_log_posteriors(context)))

    def _compute_log_posteriors(self, context: Context) -> tuple[np.ndarray, np.ndarray]:
        ratios = compute_edit_log_ratios(context, (self.stream, *self.more_streams), self.second_pass)
        is_blank = np.arange(len(context.phone_set)) == SILENCE
        substitutions = self._normalize(ratios.substitutions - self.deletion_cost * is_blank)
        return substitutions, self._normalize(ratios.insertions - self.insertion_cost * ~is_blank)

    def _normalize(self, log_ratios: np.ndarray) -> np.ndarray:
        logits = log_ratios / self.temperature
        log_normalizer = compute_log_sum_exp(logits)[:, None]
        log_posteriors = logits - log_normalizer
        return np.maximum(log_posteriors, _MIN_LOG_POSTERIOR)
