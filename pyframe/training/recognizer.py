"""Fits the recogniser: the segment classifier, the duration model, the anti-phoneme models, and their weights."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from functools import cached_property

import numpy as np

from pyframe._utils.progress import log
from pyframe.estimators.gmm import fit_mixture
from pyframe.estimators.mlp import fit_classifier
from pyframe.estimators.scaling import fit_standardization
from pyframe.language import SILENCE
from pyframe.model.checkpoint import ModelCheckpoint
from pyframe.model.recognizer import CONFIDENCE_COMPONENT
from pyframe.plugin.components import ComponentId, Role
from pyframe.plugin.interfaces import Scorer
from pyframe.plugin.recipe import NO_ANTI_PHONEME, Recipe
from pyframe.plugin.recipe_schema import PluginConfig, RecognizerConfig
from pyframe.plugin.registry import Registry
from pyframe.plugin.streams import PHONE_STREAM
from pyframe.recognition.acoustics import AcousticModel
from pyframe.recognition.anti_phoneme import CalibratedAntiPhoneme
from pyframe.recognition.vocabulary import Vocabulary
from pyframe.records.utterance import Utterance
from pyframe.training.aligned_corpus import AlignedCorpus
from pyframe.training.recognizer_anti_phonemes import PhoneExamples, fit_anti_phoneme_scorer
from pyframe.training.recognizer_tuning import Prompt, RecognitionTask, build_closed_vocabulary, list_initial_weights
from pyframe.training.speakers import compute_speaker_quantiles
from pyframe.training.word_confidence import add_word_confidence

# These constants are heuristics: no tuning of them is recorded.
#: The most segments that the classifier is trained on.
_MAX_SEGMENT_COUNT = 60_000
#: The ticks of speech that the weights are tuned on, and the most in any one of those recordings.
_TUNING_TICKS, _MAX_RECORDING_TICKS = 50_000, 6000
#: The fraction of the held-out speakers that a recogniser is trained on, if it cannot use the train split.
_TRAINING_FRACTION = 0.6
#: The weight, in segments, of all phones' durations in the estimate of one phone's.
_PRIOR_SEGMENT_COUNT = 5
#: The mixtures of the generative formula: the components of a phone's and of the anti-phoneme's, and their floor.
_COMPONENT_COUNT, _ANTI_COMPONENT_COUNT, _VARIANCE_FLOOR = 8, 32, 0.1


def fit_acoustic_model(config: RecognizerConfig, examples: PhoneExamples, seed: int) -> AcousticModel:
    """Fit the segment classifier, or Glass's densities, and the duration model.

    Args:
        config: The formula, its stream and its sizes.
        examples: The training phones.
        seed: The seed of every random choice.

    Returns:
        The model, without its weights.
    """
    rng = np.random.default_rng(seed)
    model, phones, phone_count = AcousticModel(config), examples.phones, len(examples.phones.phone_set)
    segment_counts, log_lengths = np.bincount(phones.phone, minlength=phone_count), np.log(phones.length)

    def estimate_shrunk_means(values: np.ndarray) -> np.ndarray:
        return (np.bincount(phones.phone, values, phone_count) + _PRIOR_SEGMENT_COUNT * values.mean()) / (
            segment_counts + _PRIOR_SEGMENT_COUNT
        )

    model.duration_mean_ = estimate_shrunk_means(log_lengths)
    model.duration_std_ = np.sqrt(estimate_shrunk_means((log_lengths - model.duration_mean_[phones.phone]) ** 2) + 0.01)
    model.log_prior_ = np.log((segment_counts + segment_counts.mean() / 10) / (1.1 * segment_counts.sum()))

    sample = rng.permutation(len(phones))[:_MAX_SEGMENT_COUNT]
    negatives = examples.sample_negatives(len(sample) + 100, rng)
    if config.formula == "discriminative":  # pauses are its only negative examples
        negatives = negatives[negatives.pooled(PHONE_STREAM)[:, SILENCE] > np.log(0.8)]
    parts = [
        phones[sample],
        examples.jitter_boundaries(1, rng)[sample],
        replace(negatives, phone=np.full(len(negatives), SILENCE)),
    ]
    vectors = np.vstack([part.vectors(config.stream, config.parts) for part in parts])
    labels = np.concatenate([part.phone for part in parts])
    if config.formula == "discriminative":
        model.classes_ = np.unique(labels)
        model.network_ = fit_classifier(vectors, labels, config.hidden, config.epochs, seed)
        return model
    model.mean_, model.std_ = fit_standardization(vectors[:, :-1], 1e-6)
    scaled = (vectors[:, :-1] - model.mean_) / model.std_
    phone_vectors = (
        scaled[labels == phone] if np.count_nonzero(labels == phone) > 5 else scaled for phone in range(phone_count)
    )
    sizes = [_ANTI_COMPONENT_COUNT] + [_COMPONENT_COUNT] * (phone_count - 1)
    model.mixtures_ = [
        fit_mixture(x, size, _VARIANCE_FLOOR, seed) for x, size in zip(phone_vectors, sizes, strict=True)
    ]
    return model


class RecognizerTrainer:
    """Gives the recogniser and every anti-phoneme model the same training speakers and the same tuning speakers.

    Args:
        config: The recipe's `[recognizer]` table.
        held_out: Speakers that the detectors were not trained on.
        train_split: Those that they were. A recogniser that reads a feature is trained on these. One that reads a
            detector, which is overconfident on them, is trained on a part of `held_out`.
        seed: The seed of every random choice.
        texts: The training texts of the tuning language model, by default those of both corpora. Those of the tuning
            recordings are excluded.
        vocabulary: For tuning, in place of that language model.
    """

    def __init__(
        self,
        config: RecognizerConfig,
        held_out: AlignedCorpus,
        train_split: AlignedCorpus | None,
        seed: int,
        texts: Mapping[Utterance, Prompt] | None = None,
        vocabulary: Vocabulary | None = None,
    ) -> None:
        self.config, self.seed, self._corpus, self._vocabulary = config, seed, held_out, vocabulary
        all_indices, train_recordings = (
            np.arange(len(held_out.recordings)),
            train_split.recordings if train_split else (),
        )
        self._texts = texts or {
            recording.utterance: recording.words for recording in (*train_recordings, *held_out.recordings)
        }
        held_out_utterances = set(held_out.utterances)
        train_indices = [
            index for index, recording in enumerate(train_recordings) if recording.utterance not in held_out_utterances
        ]
        if train_split and train_indices and config.stream in held_out.frontend.features:
            self.training, self._tuning_indices = PhoneExamples.from_corpus(train_split, train_indices), all_indices
        else:
            is_training = compute_speaker_quantiles(held_out.utterances, seed + 1) < _TRAINING_FRACTION
            is_training = is_training if 0 < is_training.sum() < len(is_training) else all_indices % 2 == 0
            self._tuning_indices = all_indices if is_training.all() else all_indices[~is_training]
            self.training = PhoneExamples.from_corpus(held_out, all_indices[is_training].tolist())
        self.held_out = PhoneExamples.from_corpus(held_out, self._tuning_indices.tolist())

    @cached_property
    def acoustic_model(self) -> AcousticModel:
        """The fitted segment model, without its weights. A saved one may be assigned instead."""
        return fit_acoustic_model(self.config, self.training, self.seed)

    @cached_property
    def task(self) -> RecognitionTask:
        """Held-out recordings, under a trigram of the other recordings' texts."""
        indices = np.random.default_rng(0).permutation(self._tuning_indices)
        ticks = np.diff(self._corpus.offsets)[indices]
        is_usable = ticks <= _MAX_RECORDING_TICKS
        selected = indices[is_usable][np.cumsum(ticks[is_usable]) <= _TUNING_TICKS].tolist()
        recordings = [self._corpus.recordings[index] for index in selected]
        tuned_on = {(recording.utterance.id, recording.utterance.audio) for recording in recordings}
        texts = [words for utterance, words in self._texts.items() if (utterance.id, utterance.audio) not in tuned_on]
        vocabulary = self._vocabulary or build_closed_vocabulary(texts, [recording.words for recording in recordings])
        return RecognitionTask(self._corpus, selected, self.acoustic_model, vocabulary)

    def fit_anti_phoneme(self, scorer: Scorer) -> CalibratedAntiPhoneme:
        """Fit `scorer` in place, and return it with its calibration."""
        return fit_anti_phoneme_scorer(scorer, self.training, self.held_out, self.seed)

    def tune_weights(self, anti_phoneme: CalibratedAntiPhoneme | None) -> dict[str, float]:
        """Return the tuned `Weights` for `anti_phoneme`, which may be None, as a dict."""
        initial_weights = list_initial_weights(self.config, anti_phoneme is not None)
        return asdict(self.task.build_system(anti_phoneme).tune_weights(initial_weights, self.config.trials))


def select_anti_phonemes(recipe: Recipe, scorers: Sequence[str], registry: Registry) -> dict[str, PluginConfig]:
    """Select the scorers that can also be anti-phoneme models.

    Args:
        recipe: Holds their tables.
        scorers: The names to select among.
        registry: Where their plugins are looked up.

    Returns:
        The configuration of each, as an anti-phoneme model.
    """
    eligible = [
        name for name in scorers if not recipe.create_plugin(ComponentId(Role.SCORER, name), registry).needs_prompt
    ]
    return {name: recipe.anti_phonemes.get(name, recipe.scorers[name]) for name in eligible if name != NO_ANTI_PHONEME}


def add_recognizer(
    checkpoint: ModelCheckpoint,
    anti_phonemes: Mapping[str, PluginConfig],
    held_out: AlignedCorpus,
    train_split: AlignedCorpus | None,
    registry: Registry,
) -> ModelCheckpoint:
    """Fit anti-phoneme models, and the recogniser itself and its word confidence if the model lacks them.

    Args:
        checkpoint: The model.
        anti_phonemes: The models to add, by name.
        held_out: As for `RecognizerTrainer`.
        train_split: As for `RecognizerTrainer`.
        registry: Where plugins are looked up.

    Returns:
        A copy of `checkpoint` with the new components.
    """
    recipe = replace(checkpoint.recipe, anti_phonemes={**checkpoint.recipe.anti_phonemes, **anti_phonemes})
    trainer = RecognizerTrainer(recipe.recognizer, held_out, train_split, recipe.training.seed)
    components: dict[ComponentId, object] = {}
    if ComponentId(Role.RECOGNIZER) in checkpoint:
        trainer.acoustic_model = checkpoint.restore(ComponentId(Role.RECOGNIZER), AcousticModel(recipe.recognizer))
    else:
        log.info("Fitting the recogniser.")
        trainer.acoustic_model.weights_ = trainer.tune_weights(None)
        components[ComponentId(Role.RECOGNIZER)] = trainer.acoustic_model
    for name in anti_phonemes:
        log.info("Fitting the anti-phoneme model %s.", name)
        model = trainer.fit_anti_phoneme(recipe.create_plugin(ComponentId(Role.ANTI_PHONEME, name), registry))
        if (auc := model.calibrator.auc_) is not None and auc <= 0.5:
            log.warning(
                "the anti-phoneme model %s is no better than chance at telling a phone from two joined phones "
                "(held-out AUC %.2f): do not recognise with it",
                name,
                auc,
            )
        model.calibrator.weights_ = trainer.tune_weights(model)
        components |= {
            ComponentId(Role.ANTI_PHONEME, name): model.scorer,
            ComponentId(Role.ANTI_PHONEME_CALIBRATION, name): model.calibrator,
        }
    checkpoint = replace(checkpoint, recipe=recipe).add_components(components, registry)
    return checkpoint if CONFIDENCE_COMPONENT in checkpoint else add_word_confidence(checkpoint, held_out, registry)
