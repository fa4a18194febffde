"""The stage `apply_thresholds`: from log odds and ratings to the verdict of each phone."""

from dataclasses import dataclass

import numpy as np

from pyframe.assessment.calibration import compute_threshold, sigmoid
from pyframe.assessment.config import ScoringConfig
from pyframe.assessment.verification import MIN_MATCH_PROBABILITY
from pyframe.records.ratings import Ratings

#: Scores are rounded before they are compared, so that a result's verdicts agree with the numbers that it shows.
SCORE_DIGITS = 4
#: Without a rater, a rejection is sure below these log odds, a score of 0.38. Chosen on held-out training speakers.
_SURE_LOG_ODDS = -0.5


@dataclass(frozen=True)
class Verdicts:
    """What is reported of each phone. The arrays have shape `(phone_count,)`.

    Attributes:
        scores: From 0 to 1.
        threshold: The lowest score that is accepted.
        is_judged: Whether the phone is among those that get a verdict.
        is_rejected: Whether it is judged, and its score is below the threshold.
        is_sure: Whether a rejection of it is reliable.
        ratings: None without a rater.
    """

    scores: np.ndarray
    threshold: float
    is_judged: np.ndarray
    is_rejected: np.ndarray
    is_sure: np.ndarray
    ratings: Ratings | None


def apply_thresholds(
    config: ScoringConfig,
    phone: np.ndarray,
    log_odds: np.ndarray,
    ratings: Ratings | None = None,
    match_probability: float = 1.0,
) -> Verdicts:
    """Accept or reject each phone.

    Args:
        config: The strictness, the phones to judge, and the rater's calibration.
        phone: Shape `(phone_count,)`: the expected phones.
        log_odds: Shape `(phone_count,)`, from `calibrate_scores`.
        ratings: From `predict_ratings`.
        match_probability: From `verify_prompt`.
    """
    scores, threshold = sigmoid(log_odds), round(float(sigmoid(compute_threshold(config.strictness))), SCORE_DIGITS)
    is_judged = np.ones(len(phone), bool) if config.only is None else np.isin(phone, config.only)
    if match_probability < MIN_MATCH_PROBABILITY:
        # Some phones fit by chance, and nothing is known of the others: all are rejected, and none surely.
        scores = scores * match_probability * threshold
        is_judged, is_sure = np.ones_like(is_judged), np.zeros_like(is_judged)
        ratings = ratings and Ratings(ratings.phones * match_probability / MIN_MATCH_PROBABILITY)
    elif ratings and config.rater:
        is_sure = ratings.phones < config.rater.calibration.sure_threshold_
    else:
        is_sure = log_odds < _SURE_LOG_ODDS
    scores = scores.round(SCORE_DIGITS)
    return Verdicts(scores, threshold, is_judged, is_judged & (scores < threshold), is_sure, ratings)
