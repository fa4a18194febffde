"""What is kept of a run once its speech is released: the labels of the trials, and each system's output.

These records hold only arrays, so they can be cached, and the folds of a cross-validation can be pooled.
A *recording index* is a position in the whole test corpus.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, is_dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from pyframe._utils.cache import digest


@dataclass(frozen=True)
class TrialLabels:
    """The test trials. The arrays have shape `(trial_count,)` unless stated.

    Attributes:
        recording_index: The recording of each trial.
        phone_name: Its expected phone.
        is_correct: Whether that phone was said.
        is_wrong: Whether it was not. An unclear trial is neither.
        human_score: From 0 to 2, or NaN.
        protocols: For each protocol, a mask of its trials.
        test_columns: The columns of `segments.csv` that describe these trials.
        calibration_columns: The same columns for the calibration trials.
        attribute_counts: For each attribute, a row for each recording: its index, then the numbers of true negative,
            false positive, false negative and true positive ticks.
    """

    recording_index: np.ndarray
    phone_name: np.ndarray
    is_correct: np.ndarray
    is_wrong: np.ndarray
    human_score: np.ndarray
    protocols: Mapping[str, np.ndarray]
    test_columns: Mapping[str, np.ndarray]
    calibration_columns: Mapping[str, np.ndarray]
    attribute_counts: Mapping[str, np.ndarray]

    @cached_property
    def key(self) -> str:
        """A cache key of all that metrics are computed from."""
        arrays = self.recording_index, self.phone_name, self.is_correct, self.is_wrong, self.human_score
        return digest(*arrays, *self.protocols.values())


@dataclass(frozen=True)
class SystemOutput:
    """What one scorer, rater or outside system made of the trials. NaN stands for no output.

    Attributes:
        score: Shape `(trial_count,)`.
        accepted: Shape `(trial_count,)`: 1 or 0.
        raw_score: Shape `(trial_count,)`: its own numbers, before calibration.
        calibration_raw_score: The same for the calibration trials.
        is_calibrated: Whether `score` went through `calibrate_scores`.
        has_unit_scale: Whether `score` is known to run from 0 to 1, so that it can be put on the scale of human scores.
        diagnosis_counts: For each protocol, a row for each recording: its index, then `diagnosis.COUNT_NAMES`.
        aspect_scores: Under keys such as `"words/accuracy"`, a row for each rated item: its recording index, its human
            score, its predicted score, and 1 if that is a rater's own prediction or 0 if it is the mean of the phones.
        fit_seconds: Processor time of fitting and calibrating, over all cores.
        score_seconds: Processor time of scoring the test trials.
    """

    score: np.ndarray
    accepted: np.ndarray
    raw_score: np.ndarray
    calibration_raw_score: np.ndarray
    is_calibrated: bool
    has_unit_scale: bool
    diagnosis_counts: Mapping[str, np.ndarray] = field(default_factory=dict)
    aspect_scores: Mapping[str, np.ndarray] = field(default_factory=dict)
    fit_seconds: float = np.nan
    score_seconds: float = np.nan


@dataclass(frozen=True)
class Outcome:
    """One system with one `seed`: its `output` on the trials that have these `labels`."""

    seed: int
    labels: TrialLabels
    output: SystemOutput

    @cached_property
    def key(self) -> str:
        """A cache key of all that the metrics of its protocols are computed from."""
        output = self.output
        return digest(self.labels.key, output.score, output.accepted, output.raw_score, output.has_unit_scale)

    @cached_property
    def protocols(self) -> list[str]:
        """The protocols in which it scored every trial."""
        is_missing = np.isnan(self.output.score)
        return [name for name, mask in self.labels.protocols.items() if mask.any() and not is_missing[mask].any()]


@dataclass(frozen=True)
class System:
    """One row of the results.

    Attributes:
        name: That of the scorer, rater or outside system, followed by the settings that vary.
        supervision: What it learned from, in words.
        settings: Its value on each axis of the grid that affects it, as text.
        is_floor: Whether it is the scorer that knows nothing.
        outcomes: One for each seed.
    """

    name: str
    supervision: str
    settings: Mapping[str, str] = field(default_factory=dict)
    is_floor: bool = False
    outcomes: Sequence[Outcome] = ()

    @property
    def protocols(self) -> list[str]:
        """The protocols in which it scored every trial with every seed."""
        return [name for name in self.outcomes[0].protocols if all(name in other.protocols for other in self.outcomes)]


def pool_folds(folds: Sequence[Any]) -> Any:
    """Join one record from each of `folds`: arrays are concatenated, times are added, and a flag must hold in all."""
    first = folds[0]
    if len(folds) == 1:
        return first
    if is_dataclass(first) and not isinstance(first, type):
        return replace(first, **{f.name: pool_folds([getattr(fold, f.name) for fold in folds]) for f in fields(first)})
    if isinstance(first, Mapping):
        keys = dict.fromkeys(key for fold in folds for key in fold)
        return {key: pool_folds([fold[key] for fold in folds if key in fold]) for key in keys}
    if isinstance(first, np.ndarray):
        return np.concatenate(folds)
    return all(folds) if isinstance(first, bool) else sum(folds)
