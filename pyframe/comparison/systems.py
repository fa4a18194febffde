"""Fits each scorer and rater, and runs it over the trials. Its output is kept in the cache."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from pyframe._utils.cache import digest
from pyframe._utils.progress import log
from pyframe._utils.serialization import load_or_compute
from pyframe.assessment.calibration import calibrate_scores, sigmoid
from pyframe.assessment.config import CalibratedScorer, ScoringConfig
from pyframe.assessment.rating import predict_ratings
from pyframe.assessment.verdicts import apply_thresholds
from pyframe.comparison.aspects import pair_aspect_scores
from pyframe.comparison.diagnosis import count_diagnoses
from pyframe.comparison.outcomes import SystemOutput, TrialLabels
from pyframe.comparison.outside import OutsideScores
from pyframe.comparison.trials import Trials
from pyframe.model.checkpoint import ModelCheckpoint
from pyframe.plugin.components import ComponentId, Role
from pyframe.plugin.interfaces import Rater, Scorer
from pyframe.plugin.recipe import Recipe
from pyframe.plugin.registry import FROM_PYTHON, Registry
from pyframe.plugin.scoring import score_segments
from pyframe.plugin.segments import Segments
from pyframe.records.ratings import MAX_PHONE_RATING
from pyframe.training.raters import RaterTrainer, build_rater_input
from pyframe.training.scorers import ScorerTrainer

#: Scores are rounded before they are measured, so that the exported ones give the same metrics.
_SCORE_DIGITS = 7


class ConstantScorer(Scorer):
    """The floor: it gives every segment 0, so its calibrated score is what calibration and omissions give alone."""

    def score(self, segments: Segments) -> np.ndarray:
        """Return a zero for each of `segments`."""
        return np.zeros(len(segments))


@dataclass
class SystemEvaluator:
    """Gives every system the same speech to learn from, the same budget, the same calibration and the same trials.

    Attributes:
        recipe: Names the scorers and raters.
        checkpoint: The model whose detectors are used.
        registry: Where the plugins are looked up.
        device: Where they train.
        trainer: Holds speakers that the detectors were not trained on.
        trials: The test trials.
    """

    recipe: Recipe
    checkpoint: ModelCheckpoint
    registry: Registry
    device: str
    trainer: ScorerTrainer
    trials: Trials

    def describe_supervision(self, component: ComponentId) -> str:
        """Return what the scorer or rater `component` learns from, in words."""
        if component.role == Role.RATER:
            return "trained on marks"
        uses_marks = self.checkpoint.trained_on["marks"] or np.isfinite(self.trainer.corpus.human_scores).any()
        learning = "one-class" if self._create_plugin(component).is_trainable else "detector only"
        return f"{learning}, {'marks filter its training' if uses_marks else 'no marks'}"

    def evaluate_scorer(self, name: str) -> SystemOutput:
        """Fit and run the scorer `name`, unless an earlier run has."""
        component = ComponentId(Role.SCORER, name)
        scorer = self._create_plugin(component)
        key = self._compute_key(self.recipe, component, scorer)
        return self._run_cached([key], lambda: self._run_scorer(name, scorer))

    def evaluate_floor(self) -> SystemOutput:
        """Run `ConstantScorer` as any other scorer is run."""
        return self._run_cached(["floor"], lambda: self._run_scorer("floor", ConstantScorer()))

    def evaluate_rater(self, name: str) -> SystemOutput:
        """Run the rater `name` on the phones with human scores. One that the model holds is not fitted again."""
        component = ComponentId(Role.RATER, name)
        is_fitted = component in self.checkpoint and self.checkpoint.recipe.raters[name] == self.recipe.raters[name]
        rater = self.checkpoint.load_plugin(component, self.registry) if is_fitted else self._create_plugin(component)
        scorer_recipe = self.checkpoint.recipe if self.checkpoint.recipe.scorers else self.recipe
        input_scorer = ComponentId(Role.SCORER, next(iter(scorer_recipe.scorers)))
        keys = [
            self._compute_key(self.recipe, component, rater),
            self._compute_key(scorer_recipe, input_scorer, scorer_recipe.create_plugin(input_scorer, self.registry)),
            f"{self.checkpoint.key} {is_fitted}",
        ]
        return self._run_cached(keys, lambda: self._run_rater(name, rater, is_fitted))

    def evaluate_outside(self, outside: OutsideScores, labels: TrialLabels) -> SystemOutput:
        """Treat the scores of `outside` as a scorer's raw scores, if they cover the calibration trials of `labels`.

        Like a trainable scorer, it may leave out the speakers that it was fitted on. Its own verdicts are kept.
        """
        raw_scores, verdicts = outside.look_up(labels.test_columns["id"])
        outside.check_coverage(self.trials, raw_scores)
        calibration_scores, _ = outside.look_up(labels.calibration_columns["id"])
        is_fitting_speaker = labels.calibration_columns["fitting_speaker"] > 0
        is_used = ~is_fitting_speaker | ~np.isnan(calibration_scores).any()
        if np.isnan(calibration_scores[is_used]).any():
            output = SystemOutput(raw_scores, verdicts, raw_scores, calibration_scores, False, False)
        else:
            calibration = self.trainer.calibrate(calibration_scores[is_used], self.trainer.trials.select(is_used))
            scorer = CalibratedScorer(outside.name, ConstantScorer(), calibration)
            output = self._calibrate_trials(scorer, raw_scores, calibration_scores)
            output = output if np.isnan(verdicts).all() else replace(output, accepted=verdicts)
        return self._add_derived_outputs(ConstantScorer(), output)

    def _create_plugin(self, component: ComponentId) -> Any:
        return self.recipe.create_plugin(component, self.registry, self.device)

    def _compute_key(self, recipe: Recipe, component: ComponentId, plugin: Any) -> str | None:
        """The code that an object from a notebook calls cannot be read, so such an object has no cache key."""
        is_object = recipe.get_entry(component, self.registry).package == FROM_PYTHON
        return None if is_object else recipe.compute_plugin_key(component, plugin, self.registry)

    def _run_cached(self, keys: Sequence[str | None], run: Callable[[], SystemOutput]) -> SystemOutput:
        if None in keys:
            return run()
        key = digest(keys, self.recipe.to_dict()["training"], self.trainer.corpus.key, self.trials.key)
        return SystemOutput(**load_or_compute(key, lambda: vars(run())))

    @cached_property
    def _input_scorer(self) -> CalibratedScorer:
        """The scorer whose scores raters read: the model's default, or else the first of this comparison."""
        if self.checkpoint.recipe.scorers:
            return self.checkpoint.load_scorer(next(iter(self.checkpoint.recipe.scorers)), self.registry)
        name = next(iter(self.recipe.scorers))
        scorer = self._create_plugin(ComponentId(Role.SCORER, name))
        return CalibratedScorer(name, scorer, self.trainer.fit(scorer))

    def _run_scorer(self, name: str, scorer: Scorer) -> SystemOutput:
        trainer, segments = self.trainer, self.trials.table.segments
        # The work that scorers share is done first, so that it is not timed as this one's.
        import sklearn.linear_model  # noqa: F401

        for stream in scorer.input_streams:
            _ = trainer.trials.segments.streams[stream], segments.streams[stream]
        log.info("Fitting and testing the scorer %s.", name)
        start_time = time.process_time()
        calibration = trainer.fit(scorer)
        fit_seconds = round(time.process_time() - start_time, 3)
        calibration_scores = self._score_calibration_trials(scorer)
        start_time = time.process_time()
        raw_scores = score_segments(scorer, segments, threads=None)
        output = self._calibrate_trials(CalibratedScorer(name, scorer, calibration), raw_scores, calibration_scores)
        score_seconds = round(time.process_time() - start_time, 3)
        return self._add_derived_outputs(scorer, replace(output, fit_seconds=fit_seconds, score_seconds=score_seconds))

    def _score_calibration_trials(self, scorer: Scorer) -> np.ndarray:
        """Return the raw score of each calibration trial, or NaN for those by speakers that `scorer` was fitted on."""
        trials = self.trainer.trials
        is_used = ~(self.trainer.is_fitting_split[trials.source_index] & scorer.is_trainable)
        raw_scores = np.full(len(is_used), np.nan)
        raw_scores[is_used] = score_segments(scorer, trials.segments[is_used], threads=None)
        return raw_scores

    def _calibrate_trials(
        self, scorer: CalibratedScorer, raw_scores: np.ndarray, calibration_scores: np.ndarray
    ) -> SystemOutput:
        segments = self.trials.table.segments
        log_odds = calibrate_scores(scorer.calibration, raw_scores, segments)
        verdicts = apply_thresholds(ScoringConfig(scorer), segments.phone, log_odds)
        accepted = np.where(np.isnan(raw_scores), np.nan, ~verdicts.is_rejected)
        return SystemOutput(
            sigmoid(log_odds).round(_SCORE_DIGITS), accepted, raw_scores, calibration_scores, True, True
        )

    def _add_derived_outputs(self, scorer: Scorer, output: SystemOutput) -> SystemOutput:
        diagnosis_counts = count_diagnoses(scorer, self.trials, output.accepted)
        aspect_scores = pair_aspect_scores(self.trials, output.score)
        return replace(output, diagnosis_counts=diagnosis_counts, aspect_scores=aspect_scores)

    def _run_rater(self, name: str, rater: Rater, is_fitted: bool) -> SystemOutput:
        scorer, stress_model, corpus = self._input_scorer, self.checkpoint.load_stress_model(), self.trials.corpus
        if not is_fitted:
            log.info("Fitting and testing the rater %s.", name)
            RaterTrainer(self.trainer.corpus, (), scorer, self.recipe.training.seed, stress_model).fit(rater)
        pairs = zip(corpus.recordings, corpus.contexts, strict=True)
        predictions = [predict_ratings(rater, build_rater_input(*pair, scorer, stress_model)) for pair in pairs]
        phone_scores = np.concatenate([ratings.phones for ratings in predictions]) / MAX_PHONE_RATING
        missing = np.full(len(self.trials.table.id), np.nan)
        scores, indices = missing.copy(), self.trials.protocols.get("marks", np.empty(0, int))
        scores[indices] = phone_scores[indices].round(_SCORE_DIGITS)
        calibration_scores = np.full(len(self.trainer.trials.segments), np.nan)
        aspect_scores = pair_aspect_scores(self.trials, phone_scores, predictions)
        return SystemOutput(scores, missing, scores, calibration_scores, False, True, {}, aspect_scores)
