"""The components and settings with which a recording is assessed."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pyframe.assessment.calibration import DEFAULT_STRICTNESS, Calibration, calibrate_scores, sigmoid
from pyframe.assessment.rating import RatingCalibration
from pyframe.plugin.context import Context
from pyframe.plugin.interfaces import Rater, ScoredUtterance, Scorer
from pyframe.plugin.scoring import score_segments
from pyframe.plugin.segments import Segments


class CalibratedScorer(NamedTuple):
    """A fitted scorer, under its name in the model, with its calibration."""

    name: str
    scorer: Scorer
    calibration: Calibration

    def compute_log_odds(self, segments: Segments, threads: int | None = 1) -> np.ndarray:
        """Run `score_segments` on `threads` threads, then `calibrate_scores`. Returns shape `(len(segments),)`."""
        return calibrate_scores(self.calibration, score_segments(self.scorer, segments, threads), segments)

    def attach_scores(self, context: Context, speaker: int = 0) -> ScoredUtterance:
        """Return the input of a rater for `context` and the `speaker` of that index. It is scored on first use."""
        return ScoredUtterance(context, lambda: sigmoid(self.compute_log_odds(Segments.from_context(context))), speaker)


class CalibratedRater(NamedTuple):
    """A fitted rater, under its name in the model, with its calibration and the scorer whose scores it learned from."""

    name: str
    rater: Rater
    calibration: RatingCalibration
    input_scorer: CalibratedScorer


@dataclass(frozen=True)
class ScoringConfig:
    """How phones are scored and accepted.

    Attributes:
        scorer: Gives the scores and verdicts.
        rater: Gives the ratings, and says which rejections are sure. None for a model without one.
        strictness: From 0, which rejects least, to 1.
        only: The ids of the phones that get a verdict, or None for all.
    """

    scorer: CalibratedScorer
    rater: CalibratedRater | None = None
    strictness: float = DEFAULT_STRICTNESS
    only: Sequence[int] | None = None

    @property
    def input_streams(self) -> list[str]:
        """The streams that the scorer and the rater declare, with `projections` in place of the rater's sources."""
        sources = {source for source, _ in self.projections.values()}
        rater_streams = [name for name in self.rater.rater.input_streams if name not in sources] if self.rater else []
        return [*self.scorer.scorer.input_streams, *rater_streams, *self.projections]

    @property
    def projections(self) -> dict[str, tuple[str, np.ndarray]]:
        """The rater's `Frontend.projections`, which spare a long recording the memory of a wide feature."""
        return getattr(self.rater.rater, "projections", {}) if self.rater else {}

    def attach_scores(self, context: Context, log_odds: np.ndarray) -> ScoredUtterance:
        """Return the rater's input for `context`. It reuses `log_odds`, of `scorer`, if it learned from those."""
        if self.rater and self.rater.input_scorer is not self.scorer:
            return self.rater.input_scorer.attach_scores(context)
        return ScoredUtterance(context, lambda: sigmoid(log_odds))
