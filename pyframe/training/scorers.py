"""Fits and calibrates scorers on speakers that the detectors were not trained on."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pyframe._utils.errors import UsageError
from pyframe._utils.progress import log
from pyframe.assessment.calibration import DEFAULT_THRESHOLD, Calibration
from pyframe.plugin.interfaces import Scorer
from pyframe.plugin.scoring import score_segments
from pyframe.plugin.segments import Segments
from pyframe.records.ratings import MAX_PHONE_RATING
from pyframe.training.aligned_corpus import AlignedCorpus
from pyframe.training.f1_thresholds import find_f1_thresholds
from pyframe.training.speakers import compute_speaker_quantiles
from pyframe.training.substitutions import build_complete_confusion_sets, simulate_substitutions

#: The fraction that the default strictness rejects, of phones that experts scored 2 or, without scores, of all phones.
#: The first is the goal for false rejections. Unscored speech is mostly native, so it gets a lower rate.
_SCORED_REJECTION_RATE, _UNSCORED_REJECTION_RATE = 0.05, 0.04
#: With fewer phones that were scored 2, that quantile would rest on a dozen examples.
_MIN_SCORED_COUNT = 200
#: Read speech has hardly any skipped words, so more than this fraction means wrong texts or a poor detector.
_MAX_SKIPPED_FRACTION = 0.2


@dataclass(frozen=True)
class CalibrationTrials:
    """Correct phones and simulated errors.

    Attributes:
        segments: The trials, with their contexts.
        source_index: For each, the index in `AlignedCorpus.segments` of the phone that was really said.
        is_correct: Whether it is that phone itself.
    """

    segments: Segments
    source_index: np.ndarray
    is_correct: np.ndarray

    def select(self, mask: np.ndarray) -> CalibrationTrials:
        """Return the trials for which `mask` holds."""
        return CalibrationTrials(self.segments[mask], self.source_index[mask], self.is_correct[mask])


class ScorerTrainer:
    """Gives every scorer the same correct phones, and the same simulated errors.

    A trainable scorer is fitted on half of the speakers and calibrated on the rest, because it overrates its own
    examples. Any other is calibrated on all of them.

    Args:
        corpus: Speakers that the detectors were not trained on.
        seed: The seed of the split and of the simulated errors.
        f1_thresholds: Whether each phone gets the threshold of the highest F1, in place of a set rejection rate.
    """

    def __init__(self, corpus: AlignedCorpus, seed: int, f1_thresholds: bool = False) -> None:
        self.corpus, self._seed, self._f1_thresholds = corpus, seed, f1_thresholds
        if not corpus.is_correct.any():
            raise UsageError("every phone of the held-out speakers is marked wrong: training needs correct speech")
        if corpus.is_word_skipped.mean() > _MAX_SKIPPED_FRACTION:
            log.warning("many held-out words were not found in their recordings: check the texts, or add more speech")

    @cached_property
    def trials(self) -> CalibrationTrials:
        """The calibration trials of all speakers."""
        corpus = self.corpus
        errors = simulate_substitutions(corpus, build_complete_confusion_sets(corpus.phone_set), self._seed)
        correct_index = np.flatnonzero(corpus.is_correct)
        segments = Segments.concatenate([corpus.segments[correct_index], errors.segments])
        source_index = np.concatenate([correct_index, errors.source_index])
        return CalibrationTrials(segments, source_index, np.arange(len(segments)) < len(correct_index))

    @cached_property
    def is_fitting_split(self) -> np.ndarray:
        """Which of `corpus.segments` are by the speakers that trainable scorers are fitted on."""
        corpus = self.corpus
        in_first_half = (compute_speaker_quantiles(corpus.utterances, self._seed + 1) < 0.5)[corpus.segments.utterance]
        if (in_first_half & corpus.is_correct).any() and (~in_first_half & corpus.is_correct).any():
            return in_first_half
        return np.arange(len(in_first_half)) % 2 == 0

    def fit(self, scorer: Scorer) -> Calibration:
        """Fit and prepare `scorer`, and return its calibration."""
        scorer.fit(self.corpus.segments[self.corpus.is_correct & self.is_fitting_split])
        scorer.prepare()
        trials = self.trials
        if scorer.is_trainable:
            trials = trials.select(~self.is_fitting_split[trials.source_index])
        return self.calibrate(score_segments(scorer, trials.segments, threads=None), trials, scorer.detects_omissions)

    def calibrate(
        self, raw_scores: np.ndarray, trials: CalibrationTrials, detects_omissions: bool = False
    ) -> Calibration:
        """Fit a calibration to the `raw_scores`, of shape `(len(trials.segments),)`, of some of `self.trials`.

        `detects_omissions` is that attribute of the scorer.
        """
        segments, is_correct = trials.segments, trials.is_correct
        calibration = Calibration().fit(raw_scores, segments, is_correct)
        calibration.rejects_omitted_ = not detects_omissions
        if self._f1_thresholds:
            log_odds = calibration.transform(raw_scores, segments.phone)
            thresholds = find_f1_thresholds(log_odds, segments.phone, is_correct, len(segments.phone_set))
            calibration.shifts_ += DEFAULT_THRESHOLD - thresholds
            return calibration
        is_perfect = is_correct & (self.corpus.human_scores[trials.source_index] == MAX_PHONE_RATING)
        has_scores = is_perfect.sum() >= _MIN_SCORED_COUNT
        rate, mask = (_SCORED_REJECTION_RATE, is_perfect) if has_scores else (_UNSCORED_REJECTION_RATE, is_correct)
        calibration.set_false_rejection_rate(rate, raw_scores[mask], segments[mask])
        return calibration
