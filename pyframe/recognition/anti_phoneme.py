"""Any scorer as P(not anti | A): the stages `score_segments` and `calibrate_scores` of recognition."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Self

import numpy as np

from pyframe._utils.errors import UsageError, format_unknown_name
from pyframe.plugin.interfaces import Scorer
from pyframe.plugin.recipe_schema import PluginConfig
from pyframe.plugin.registry import Registry
from pyframe.plugin.scoring import score_segments
from pyframe.plugin.segments import Segments

#: Heuristics, of which no tuning is recorded: the most bins, and the examples of the rarer class that one needs.
_MAX_BIN_COUNT, _EXAMPLES_PER_BIN = 24, 20


class IsotonicCalibrator:
    """An increasing map from raw scores to the log odds of a phone, at equal class priors."""

    #: The `Weights` that were tuned for the search with this scorer.
    weights_: dict[str, float]
    #: The scorer's AUC on held-out speakers, of real phones against two joined ones. Older models lack it.
    auc_: float | None = None

    def fit(self, positives: np.ndarray, negatives: np.ndarray) -> Self:
        """Fit an isotonic regression over bins, and return `self`.

        Args:
            positives: Shape `(n,)`: the raw scores of real phones.
            negatives: Shape `(m,)`: those of other candidates.
        """
        from sklearn.isotonic import isotonic_regression

        raw_scores = np.concatenate([positives, negatives])
        bin_count = int(np.clip(min(len(positives), len(negatives)) // _EXAMPLES_PER_BIN, 2, _MAX_BIN_COUNT))
        # The bins are narrower where only one class is left, because the log odds keep changing there.
        angles = np.linspace(0, np.pi, bin_count // 2 + 2)[1:-1]
        quantiles = 0.5 - 0.5 * np.cos(angles)
        boundaries = np.unique([np.quantile(class_scores, quantiles) for class_scores in (positives, negatives)])
        bin_index = np.unique(np.searchsorted(boundaries, raw_scores), return_inverse=True)[1]
        weight = np.repeat([1, len(positives) / len(negatives)], [len(positives), len(negatives)])
        total_weight, positive_count = (
            np.bincount(bin_index, weight),
            np.bincount(bin_index[: len(positives)], minlength=bin_index.max() + 1),
        )
        positive_fraction = isotonic_regression(
            (positive_count + 0.25) / (total_weight + 0.5), sample_weight=total_weight
        )
        levels, level_index = np.unique(positive_fraction, return_inverse=True)
        self.raw_scores_ = np.bincount(level_index[bin_index], raw_scores * weight) / np.bincount(
            level_index[bin_index], weight
        )
        self.log_odds_ = np.log(levels / (1 - levels))
        self.scale_ = float(np.subtract(*np.quantile(raw_scores, [0.75, 0.25])) + 1e-9)
        return self

    def transform(self, raw_scores: np.ndarray) -> np.ndarray:
        """Return the log odds of `raw_scores`. Outside the fitted range they grow as arcsinh, so that none tie."""
        min_score, max_score = self.raw_scores_[0], self.raw_scores_[-1]
        clipped = raw_scores.clip(min_score, max_score)
        excess = (raw_scores - clipped) / self.scale_
        return np.interp(raw_scores, self.raw_scores_, self.log_odds_) + np.arcsinh(excess)


@dataclass(frozen=True)
class CalibratedAntiPhoneme:
    """A fitted scorer and its calibration."""

    scorer: Scorer
    calibrator: IsotonicCalibrator

    def compute_log_probability(self, segments: Segments, prior: float = 0.5) -> np.ndarray:
        """Score `segments`, of which the fraction `prior` are phones. Returns shape `(len(segments),)`."""
        return calibrate_scores(self.calibrator, score_segments(self.scorer, segments), prior)


def calibrate_scores(calibrator: IsotonicCalibrator, raw_scores: np.ndarray, prior: float) -> np.ndarray:
    """Convert a scorer's output to the log probability that each segment is one whole phone.

    Args:
        calibrator: That of the scorer.
        raw_scores: Shape `(n,)`.
        prior: The fraction of the candidates that are phones.

    Returns:
        Shape `(n,)`.
    """
    return convert_log_odds(calibrator.transform(raw_scores), prior)


def convert_log_odds(log_odds: np.ndarray, prior: float) -> np.ndarray:
    """Convert `log_odds` at equal class priors to log probabilities at the prior probability `prior`."""
    if not (isinstance(prior, float | np.floating) and 0 < prior < 1):
        raise UsageError(f"prior must be a number between 0 and 1, not {prior!r}")
    log_odds_against = np.log((1 - prior) / prior) - log_odds
    return -np.logaddexp(0, log_odds_against)


def validate_anti_phoneme_config(config: PluginConfig, registry: Registry) -> None:
    """Raise `UsageError` unless `config` names a scorer of `registry` that needs no prompt. It lists those."""
    entries = {entry.name: entry for entry in registry if entry.kind == "scorer"}
    scorer = entries[config.plugin].create_plugin(config.settings) if config.plugin in entries else None
    if scorer is not None and not scorer.needs_prompt:
        return
    usable_names = []
    for name, entry in entries.items():
        with suppress(Exception):  # a plugin that cannot be created from its name alone would not work either
            usable_names += [] if entry.create_plugin({}).needs_prompt else [name]
    if scorer is None:
        raise UsageError(format_unknown_name("anti-phoneme model", config.plugin, usable_names))
    requirement = "the expected phone" if scorer.needs_phone else "the context of a prompt"
    raise UsageError(f"the scorer '{config.plugin}' needs {requirement}. Use one of: {', '.join(usable_names)}")


def validate_spans(
    start: object, end: object, limit: float, unit: str, tolerance: float = 0
) -> tuple[np.ndarray, np.ndarray]:
    """Convert a caller's spans to arrays. Raise `UsageError` for one that is empty or out of range.

    Args:
        start: Shape `(n,)`.
        end: Shape `(n,)`.
        limit: The length of the recording.
        unit: The name of the unit of all the other arguments, for messages.
        tolerance: How far `end` may exceed `limit`.

    Returns:
        `start` and `end` as float64.
    """
    try:
        start_array, end_array = np.asarray(start, np.float64), np.asarray(end, np.float64)
    except TypeError, ValueError:
        raise UsageError(f"start and end must be arrays of {unit}") from None
    if start_array.ndim != 1 or start_array.shape != end_array.shape:
        raise UsageError(
            f"start and end must be flat and equally long, not of shapes {start_array.shape} and {end_array.shape}"
        )
    for index in np.flatnonzero(~((start_array >= 0) & (start_array < end_array) & (end_array <= limit + tolerance)))[
        :1
    ]:
        span = f"from {start_array[index]:g} to {end_array[index]:g}"
        raise UsageError(f"segment {index}, {span}, is empty or not within {limit:g} {unit}")
    return start_array, end_array
