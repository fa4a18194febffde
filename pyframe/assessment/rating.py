"""The stage `predict_ratings`, and the rating below which a rejection is sure."""

from typing import Self

import numpy as np

from pyframe._utils.errors import UsageError
from pyframe.assessment.calibration import compute_omission_factor
from pyframe.plugin.interfaces import Rater, ScoredUtterance
from pyframe.records.ratings import (
    MAX_ASPECT_SCORE,
    MAX_PHONE_RATING,
    MAX_WRONG_RATING,
    MIN_FAULTLESS_RATING,
    Ratings,
)

#: The fraction of sure rejections that experts find fault with: the goal of 80%, and a margin for new speakers.
_SURE_PRECISION = 0.81


class RatingCalibration:
    """The rating of one rater below which a rejection is sure."""

    sure_threshold_: float

    def fit(self, ratings: np.ndarray, human_scores: np.ndarray) -> Self:
        """Find the highest of the held-out `ratings` below which `human_scores`, of the same shape, are mostly low."""
        order = np.argsort(ratings, kind="stable")
        precision = np.cumsum(human_scores[order] < MIN_FAULTLESS_RATING) / np.arange(1, len(order) + 1)
        highest = ratings[order][precision >= _SURE_PRECISION].max(initial=MAX_WRONG_RATING)
        self.sure_threshold_ = float(min(highest, MIN_FAULTLESS_RATING))
        return self


def predict_ratings(rater: Rater, utterance: ScoredUtterance) -> Ratings:
    """Run `rater` on `utterance`, check its output against its contract, and clip it to the scales.

    Returns:
        Ratings in which an omitted phone has at most 2 times its omission factor.
    """
    ratings, context = rater.predict(utterance), utterance.context
    if not isinstance(ratings, Ratings):
        raise UsageError(f"{type(rater).__name__}.predict must return Ratings, got {type(ratings).__name__}")

    def clip_values(name: str, values: object, shape: tuple[int, ...], maximum: np.ndarray | int) -> np.ndarray:
        array = np.asarray(values, np.float64)
        if array.shape != shape or not np.isfinite(array).all():
            raise UsageError(
                f"{type(rater).__name__}.predict must return finite {name} of shape {shape}, got shape {array.shape}"
            )
        return array.clip(0, maximum)

    max_ratings = MAX_PHONE_RATING * compute_omission_factor(context.alignment.omission_run_length)
    return Ratings(
        clip_values("phones", ratings.phones, context.phone.shape, max_ratings),
        {
            aspect: clip_values(f"words['{aspect}']", values, (len(context.words),), MAX_ASPECT_SCORE)
            for aspect, values in ratings.words.items()
        },
        {
            aspect: float(clip_values(f"utterance['{aspect}']", value, (), MAX_ASPECT_SCORE))
            for aspect, value in ratings.utterance.items()
        },
    )
