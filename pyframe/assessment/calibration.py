"""The stage `calibrate_scores`, and the formula of the score.

    log odds = slope * raw score + shift[phone]                       for a realized phone
    log odds = min(that, just below the lowest threshold) + log(omission factor)     for an omitted one
    score    = sigmoid(log odds)

`apply_thresholds` only lowers the scores of a mismatch, so that all of them are rejected.

The slope and the shifts come from a logistic regression between correct phones and errors that were simulated by
changing the prompt, on held-out speakers. A phone's shift stays near 0 unless its examples ask for more. The shifts are
then moved together, until the default strictness rejects a set fraction of correct phones.
"""

from typing import Self

import numpy as np

from pyframe._utils.errors import UsageError
from pyframe._utils.progress import log
from pyframe.plugin.segments import Segments

DEFAULT_STRICTNESS = 0.5
#: The default strictness accepts scores from 0.8 up. That is a convention: the shifts are fitted to it.
DEFAULT_THRESHOLD = float(np.log(0.8 / 0.2))

# The remaining constants were chosen on held-out training speakers.
#: How far strictness 0 and 1 move the threshold, in log odds.
_STRICTNESS_RANGE = 1.2
#: Simulated errors are categorical and real ones are gradual, so the regression's log odds are scaled down.
_LOGIT_SCALE = 0.5
#: The prior variance of a phone's shift.
_SHIFT_VARIANCE = 0.01
#: omission factor = _OMISSION_DECAY ** (run length - 1). One omission may be the aligner's error, but a run is not.
_OMISSION_DECAY, _MAX_OMISSION_EXPONENT = 0.55, 20
#: The highest weight that balancing gives to the rarer class of a phone.
_MAX_CLASS_WEIGHT = 5


def sigmoid(log_odds: np.ndarray | float) -> np.ndarray:
    """Convert `log_odds` to probabilities, without overflow."""
    half_log_odds = np.divide(log_odds, 2)
    return 0.5 + 0.5 * np.tanh(half_log_odds)


def check_strictness(strictness: float) -> None:
    """Raise `UsageError` unless `strictness` is a number from 0 to 1."""
    if not isinstance(strictness, int | float) or not 0 <= strictness <= 1:
        raise UsageError(f"strictness must be a number from 0 to 1, not {strictness!r}")


def compute_threshold(strictness: float) -> float:
    """Return the lowest log odds that are accepted at `strictness`, which is from 0 to 1."""
    return DEFAULT_THRESHOLD + 2 * _STRICTNESS_RANGE * (strictness - DEFAULT_STRICTNESS)


def compute_omission_factor(omission_run_length: np.ndarray) -> np.ndarray:
    """Return a factor that falls from 1 towards 0 with `PhoneAlignment.omission_run_length`."""
    return _OMISSION_DECAY ** np.clip(omission_run_length - 1, 0, _MAX_OMISSION_EXPONENT)


class Calibration:
    """The map from one scorer's raw scores to log odds.

    Attributes:
        slope_: Log odds per unit of raw score.
        shifts_: Shape `(phones,)`: the log odds of each phone at a raw score of 0.
        rejects_omitted_: Whether a phone that the aligner gave no time is rejected whatever its raw score. False
            for a scorer with `detects_omissions`.
    """

    slope_: float
    shifts_: np.ndarray
    rejects_omitted_: bool = True

    def fit(self, raw_scores: np.ndarray, segments: Segments, is_correct: np.ndarray) -> Self:
        """Fit the regression. Every speaker has the same weight, and so have both classes of each phone.

        Args:
            raw_scores: Shape `(len(segments),)`.
            segments: Correct phones and simulated errors.
            is_correct: Shape `(len(segments),)`.
        """
        from scipy import sparse
        from sklearn.linear_model import LogisticRegression

        phone, phone_count = segments.phone, len(segments.phone_set)
        low, median, high = np.quantile(raw_scores, [0.01, 0.5, 0.99])
        unit = (high - low) / 100 or 1.0  # so small that the slope is hardly regularised
        self.slope_, self.shifts_ = 0.1 / unit, np.full(phone_count, -0.1 * median / unit)
        if is_correct.any() and not is_correct.all():
            counts = np.bincount(2 * phone + is_correct, minlength=2 * phone_count).reshape(phone_count, 2)
            mean_count, class_count = counts.mean(axis=1)[phone], counts[phone, is_correct.astype(int)]
            weights = np.minimum(mean_count / class_count, _MAX_CLASS_WEIGHT)
            speaker_weights = 1 / np.bincount(segments.speaker)[segments.speaker]
            weights *= speaker_weights / speaker_weights.mean()
            scaled = (raw_scores.clip(low, high)[:, None] - median) / unit
            design_matrix = sparse.hstack([scaled, sparse.eye(phone_count).tocsr()[phone]])
            regression = LogisticRegression(alpha=1 / _SHIFT_VARIANCE, solver="newton-cholesky")
            coefficients = regression.fit(design_matrix, is_correct, weights).coef_[0]
            if coefficients[0] <= 0 and high > low:
                log.warning("this scorer does not put correct phones above wrong ones: higher must mean more normal")
            self.slope_ = _LOGIT_SCALE * max(float(coefficients[0]), 1e-3) / unit
            self.shifts_ = _LOGIT_SCALE * coefficients[1:] - self.slope_ * median
        return self

    def set_false_rejection_rate(self, rate: float, raw_scores: np.ndarray, segments: Segments) -> None:
        """Move all shifts so that the default strictness rejects the fraction `rate` of `segments`.

        Args:
            rate: From 0 to 1. Omitted phones that are rejected in any case count towards it.
            raw_scores: Shape `(len(segments),)`.
            segments: Correct phones.
        """
        is_realized = segments.map_contexts(lambda context: context.alignment.is_realized) | (not self.rejects_omitted_)
        log_odds = self.transform(raw_scores, segments.phone)
        quantile = max(rate - np.mean(~is_realized), rate / 2) / max(np.mean(is_realized), 0.5)
        lowest_accepted = np.quantile(log_odds[is_realized] if is_realized.any() else log_odds, quantile)
        self.shifts_ = self.shifts_ + DEFAULT_THRESHOLD + 1e-3 - lowest_accepted

    def transform(self, raw_scores: np.ndarray, phone: np.ndarray) -> np.ndarray:
        """Return the log odds of realized segments with these `raw_scores` and expected `phone` ids."""
        return self.slope_ * raw_scores + self.shifts_[phone]


def calibrate_scores(calibration: Calibration, raw_scores: np.ndarray, segments: Segments) -> np.ndarray:
    """Convert a scorer's output to the log odds of the score.

    Unless the scorer detects omissions itself, a phone that the aligner gave no time is rejected at any strictness.

    Args:
        calibration: That of the scorer.
        raw_scores: Shape `(len(segments),)`.
        segments: The scored segments, with their contexts.

    Returns:
        Shape `(len(segments),)`.
    """
    log_odds = calibration.transform(raw_scores, segments.phone)
    if not calibration.rejects_omitted_:
        return log_odds
    run_length = segments.map_contexts(lambda context: context.alignment.omission_run_length)
    log_odds = np.where(run_length > 0, np.minimum(log_odds, compute_threshold(0) - 0.01), log_odds)
    return log_odds + np.log(compute_omission_factor(run_length))
