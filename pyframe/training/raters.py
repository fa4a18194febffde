"""Trains raters on speakers with human scores, through detectors that were not trained on those speakers."""

from collections.abc import Iterable, Iterator
from functools import cached_property, partial
from itertools import compress

import numpy as np

from pyframe._utils.errors import UsageError
from pyframe._utils.progress import log
from pyframe.assessment.config import CalibratedScorer
from pyframe.assessment.prosody import annotate_prosody
from pyframe.assessment.rating import RatingCalibration, predict_ratings
from pyframe.assessment.stress import StressModel
from pyframe.plugin.context import Context
from pyframe.plugin.interfaces import Rater, ScoredUtterance
from pyframe.records.ratings import MAX_PHONE_RATING, Ratings
from pyframe.training.aligned_corpus import AlignedCorpus
from pyframe.training.detectors import DetectorTrainer
from pyframe.training.examples import Example as DetectorExample
from pyframe.training.recordings import Recording
from pyframe.training.speakers import compute_speaker_quantiles
from pyframe.training.substitutions import build_complete_confusion_sets, corrupt_prompt

type Example = tuple[ScoredUtterance, Ratings]

# These constants were chosen on held-out training speakers.
#: To save time, a fold's detectors train on only this many variations, and on the scored speech as it is.
_FOLD_VARIATION_COUNT = 2
#: Unscored speech counts as perfect, and is added up to this fraction of the scored phones.
_UNSCORED_FRACTION = 0.1
#: Errors are simulated in it at this rate, so that one clear error in otherwise perfect speech is rated low.
_SIMULATED_ERROR_RATE = 0.06
#: Without folds, one held-out utterance in this many calibrates the rater, and the others train it.
_CALIBRATION_STRIDE = 4


def cross_fit_detectors(trainer: DetectorTrainer, fold_count: int) -> Iterator[AlignedCorpus]:
    """Split the scored speakers of `trainer` into `fold_count` folds.

    Yields:
        Each fold, through detectors that were trained on all other speakers. A detector trains when it is first read.
    """
    recordings, training = trainer.recordings, trainer.recipe.training
    is_scored = np.array([recording.ratings is not None for recording in recordings])
    quantiles = compute_speaker_quantiles([recording.utterance for recording in recordings], training.seed + 2)
    has_scored_speaker = np.isin(trainer.speaker_indices, trainer.speaker_indices[is_scored])
    keeps_original = is_scored | (training.variations == 0)

    def is_fold_example(is_training: np.ndarray, example: DetectorExample) -> bool:
        is_used = (
            example.variation <= _FOLD_VARIATION_COUNT if example.variation else keeps_original[example.recording_index]
        )
        return bool(is_used and is_training[example.recording_index])

    for fold in range(fold_count):
        in_fold = ((quantiles * fold_count).astype(int) == fold) & has_scored_speaker
        if (in_fold & is_scored).any() and not in_fold.all() and trainer.speaker_indices.any():
            log.info("Training the detectors of fold %d of %d, for the ratings.", fold + 1, fold_count)
            frontend = trainer.build_frontend(partial(is_fold_example, ~in_fold))
            yield AlignedCorpus(list(compress(recordings, in_fold & is_scored)), frontend, trainer.phone_set)


def build_rater_input(
    recording: Recording, context: Context, scorer: CalibratedScorer, stress_model: StressModel | None, speaker: int = 0
) -> ScoredUtterance:
    """Prepare `context`, a prompt aligned to `recording`, for a rater, as the driver of assessment does.

    `scorer` gives its scores, `stress_model` its stress, and `speaker` is the number of its speaker.
    """
    context = annotate_prosody(context, recording.tick_indices, recording.utterance.text, stress_model)
    return scorer.attach_scores(context, speaker)


class RaterTrainer:
    """Gives every rater the same examples.

    Args:
        held_out: Speakers that the detectors were not trained on. Their human scores calibrate the rater.
        folds: From `cross_fit_detectors`. Without any, the rater learns from three quarters of `held_out`.
        scorer: The model's default scorer.
        seed: The seed of the simulated errors.
        stress_model: The model's, if it has one.
    """

    def __init__(
        self,
        held_out: AlignedCorpus,
        folds: Iterable[AlignedCorpus],
        scorer: CalibratedScorer,
        seed: int,
        stress_model: StressModel | None = None,
    ) -> None:
        if not np.isfinite(held_out.human_scores).any():
            raise UsageError("a rater learns from human scores, and no held-out recording has marks")
        self._held_out, self._folds, self._seed = held_out, folds, seed
        self._build_input = partial(build_rater_input, scorer=scorer, stress_model=stress_model)

    def fit(self, rater: Rater) -> RatingCalibration:
        """Fit and prepare `rater`, and return its calibration."""
        training, calibration = self._examples
        rater.fit([utterance for utterance, _ in training], [ratings for _, ratings in training])
        rater.prepare()
        predicted = np.concatenate([predict_ratings(rater, utterance).phones for utterance, _ in calibration])
        return RatingCalibration().fit(predicted, np.concatenate([ratings.phones for _, ratings in calibration]))

    @cached_property
    def _examples(self) -> tuple[list[Example], list[Example]]:
        """The training and the calibration examples."""
        corpora = [self._held_out, *self._folds]
        speaker_offsets = np.cumsum([0, *(corpus.speaker_indices.max() + 1 for corpus in corpora)])
        calibration, *folds = (
            list(self._collect_scored(*pair)) for pair in zip(corpora, speaker_offsets, strict=False)
        )
        training = [example for fold in folds for example in fold]
        if not training:
            split = len(calibration) // _CALIBRATION_STRIDE
            training, calibration = calibration[split:], calibration[: split + 1]
        scored_count = sum(len(ratings.phones) for _, ratings in training)
        return [*training, *self._simulate_examples(_UNSCORED_FRACTION * scored_count)], calibration

    def _collect_scored(self, corpus: AlignedCorpus, speaker_offset: int) -> Iterator[Example]:
        for recording, context, speaker in zip(corpus.recordings, corpus.contexts, corpus.speaker_indices, strict=True):
            if recording.ratings is not None:
                yield self._build_input(recording, context, speaker=int(speaker_offset + speaker)), recording.ratings

    def _simulate_examples(self, phone_count: float) -> Iterator[Example]:
        """Yield about `phone_count` phones of unscored speech as perfect, and simulated errors in it as wrong."""
        corpus, rng = self._held_out, np.random.default_rng(self._seed)
        confusion_sets = build_complete_confusion_sets(corpus.phone_set)
        for index in rng.permutation(len(corpus.recordings)).tolist():
            if corpus.recordings[index].ratings is not None or phone_count <= 0:
                continue
            context = corpus.contexts[index]
            build_input = partial(
                self._build_input, corpus.recordings[index], speaker=int(corpus.speaker_indices[index])
            )
            phone_count -= len(context.phone)
            perfect = Ratings(np.full(len(context.phone), float(MAX_PHONE_RATING)), is_simulated=True)
            yield build_input(context), perfect
            for changed in corrupt_prompt(corpus, index, confusion_sets, rng):
                is_target = (changed.phone != context.phone) & (rng.random(len(context.phone)) < _SIMULATED_ERROR_RATE)
                if is_target.any():
                    wrong = Ratings(np.where(is_target, 0.0, np.nan), is_simulated=True)
                    yield build_input(changed), wrong
