"""The drivers of training: a whole model from a recipe, and further components for an existing model."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from importlib.util import find_spec
from itertools import compress
from typing import NamedTuple

import numpy as np

from pyframe._utils.clock import TICKS_PER_SECOND
from pyframe._utils.errors import UsageError
from pyframe._utils.progress import log
from pyframe._utils.serialization import prepare_plugin
from pyframe.language import Language
from pyframe.model.checkpoint import ModelCheckpoint
from pyframe.plugin.components import ComponentId, Role
from pyframe.plugin.recipe import Recipe
from pyframe.plugin.recipe_schema import PluginConfig
from pyframe.plugin.registry import OWN_PACKAGE, Registry
from pyframe.plugin.speaker_feature import SPEAKER_STREAM
from pyframe.plugin.trainable_feature import TrainableFeature
from pyframe.records.utterance import Utterance
from pyframe.training.aligned_corpus import AlignedCorpus, align_corpus
from pyframe.training.detectors import DetectorTrainer
from pyframe.training.diarizer import add_diarizer, remove_speaker_feature
from pyframe.training.features import cache_feature, prepare_features
from pyframe.training.labels import BOOTSTRAP_FEATURE
from pyframe.training.raters import RaterTrainer, cross_fit_detectors
from pyframe.training.recognizer import add_recognizer, select_anti_phonemes
from pyframe.training.recordings import CachedFeature, Recording, load_recordings
from pyframe.training.scorers import ScorerTrainer
from pyframe.training.speakers import hold_out_speakers, list_speakers, match_speakers, merge_speakers
from pyframe.training.stress import add_stress_model
from pyframe.training.verifier import fit_speech_detector, fit_verifier


class _Splits(NamedTuple):
    train: list[Recording]
    held_out: list[Recording]
    #: `train`, then the synthetic speech.
    detectors: list[Recording]


def train_model(
    recipe: Recipe,
    language: Language,
    utterances: Sequence[Utterance],
    registry: Registry,
    device: str = "cpu",
    non_speech: Sequence[Utterance] = (),
    synthetic: Sequence[Utterance] = (),
) -> ModelCheckpoint:
    """Train every component of a recipe. One without scorers, as `compare` passes, gives the frontend alone.

    Args:
        recipe: What to train.
        language: The phones and the lexicon.
        utterances: Mostly correct speech, with its texts.
        registry: Where the plugins are looked up.
        device: Where the networks train.
        non_speech: Recordings of other sounds. Without any, the detectors that need them are left out.
        synthetic: Synthetic speech. The detectors learn from it, and no threshold is set on it.
    """
    speaker_config = recipe.features.get(SPEAKER_STREAM)
    recipe = _select_detectors(remove_speaker_feature(recipe), registry, bool(non_speech))
    recipe = recipe.resolve_streams(list(recipe.plugin_configs), registry)
    packages = {recipe.get_entry(ComponentId(Role.DETECTOR, name), registry).package for name in recipe.detectors}
    if OWN_PACKAGE in packages and not find_spec("torch"):
        raise UsageError('training detectors needs torch: in a copy of the source, run pip install ".[train]"')
    config, phone_set = recipe.training, language.phones

    bootstrap_recipe = replace(recipe, features={BOOTSTRAP_FEATURE: PluginConfig(config.bootstrap_feature)})
    bootstrap_feature = prepare_plugin(
        bootstrap_recipe.create_plugin(ComponentId(Role.FEATURE, BOOTSTRAP_FEATURE), registry)
    )
    bootstrap = {BOOTSTRAP_FEATURE: cache_feature(BOOTSTRAP_FEATURE, bootstrap_feature, bootstrap_recipe, registry)}
    if (hop := bootstrap_feature.hop) != 1:
        raise UsageError(
            f"bootstrap_feature must have a frame for every tick, and '{config.bootstrap_feature}' has hop={hop}"
        )

    def load_splits(features: Mapping[str, CachedFeature]) -> _Splits:
        extracted = {**features, **bootstrap}
        recordings = load_recordings(utterances, language, extracted, config.use_marks)
        is_held_out = hold_out_speakers([recording.utterance for recording in recordings], config.held_out, config.seed)
        train_split, held_out_split = list(compress(recordings, ~is_held_out)), list(compress(recordings, is_held_out))
        synthetic_split = load_recordings(synthetic, language, extracted) if synthetic else []
        return _Splits(train_split, held_out_split, train_split + synthetic_split)

    features = prepare_features(recipe, phone_set, lambda needed: load_splits(needed).detectors, registry, device)
    train_split, held_out_split, detector_split = load_splits(features)
    recordings = train_split + held_out_split
    log.info(
        "Training the detectors on %d recordings, with %d held out for the scorers.",
        len(train_split),
        len(held_out_split),
    )
    trainer = DetectorTrainer(detector_split, features, phone_set, recipe, registry, device, non_speech)
    frontend = trainer.build_frontend()
    components: dict[ComponentId, object] = {ComponentId(Role.FEATURE, n): f for n, f in frontend.features.items()}
    components |= {ComponentId(Role.DETECTOR, name): detector for name, detector in frontend.detectors.items()}
    held_out = AlignedCorpus(held_out_split, frontend, phone_set)
    components[ComponentId(Role.SPEECH_DETECTOR)] = fit_speech_detector(held_out)
    components[ComponentId(Role.VERIFIER)] = fit_verifier(held_out, config.seed)
    trained_on = {
        "hours": round(sum(len(recording.tick_indices) for recording in recordings) / TICKS_PER_SECOND / 3600, 2),
        "marks": any(recording.ratings for recording in recordings),
        "detector_speakers": list_speakers(recording.utterance for recording in train_split),
        "scorer_speakers": list_speakers(held_out.utterances),
    }
    if not (recipe.scorers and np.isfinite(held_out.human_scores).any()):
        recipe = replace(recipe, raters={})
    checkpoint = ModelCheckpoint(recipe, language, trained_on).add_components(components, registry)
    if not recipe.scorers:
        return checkpoint

    checkpoint = _fit_scorers(checkpoint, recipe.scorers, held_out, registry, device)
    train_corpus = AlignedCorpus(train_split, frontend, phone_set)
    checkpoint = add_stress_model(checkpoint, [held_out, train_corpus], registry)
    # A trained feature has heard the speakers of every fold, so the raters then learn from the held-out ones alone.
    has_trained_feature = any(isinstance(feature, TrainableFeature) for feature in frontend.features.values())
    folds = cross_fit_detectors(trainer, 0 if has_trained_feature else config.cross_fit)
    checkpoint = _fit_raters(checkpoint, recipe.raters, held_out, folds, registry, device)
    checkpoint = add_recognizer(checkpoint, recipe.anti_phonemes, held_out, train_corpus, registry)
    return add_diarizer(checkpoint, speaker_config, utterances, registry, device) if speaker_config else checkpoint


def extend_model(
    checkpoint: ModelCheckpoint, additions: Recipe, utterances: Sequence[Utterance], registry: Registry, device: str
) -> ModelCheckpoint:
    """Fit further scorers and raters, and keep a model's other components.

    Args:
        checkpoint: The model.
        additions: Its `scorers` and `raters` are fitted, and its further `features` are added.
        utterances: Of these, only the speakers that the model's detectors were not trained on are used.
        registry: Where the plugins are looked up.
        device: Where the networks train.
    """
    checkpoint = add_features(checkpoint, additions, registry, device)
    scorers, raters = additions.scorers, additions.raters
    recipe = checkpoint.recipe
    recipe = replace(recipe, scorers={**recipe.scorers, **scorers}, raters={**recipe.raters, **raters})
    held_out = align_corpus(checkpoint, select_held_out(checkpoint, utterances), registry, device)
    speakers = merge_speakers(checkpoint.trained_on["scorer_speakers"], list_speakers(held_out.utterances))
    checkpoint = replace(checkpoint, recipe=recipe, trained_on={**checkpoint.trained_on, "scorer_speakers": speakers})
    checkpoint = _fit_scorers(checkpoint, scorers, held_out, registry, device)
    checkpoint = add_stress_model(checkpoint, [held_out], registry)
    checkpoint = _fit_raters(checkpoint, raters, held_out, (), registry, device)
    if anti_phonemes := select_anti_phonemes(recipe, list(scorers), registry):
        train_corpus = align_train_split(checkpoint, utterances, registry, device)
        checkpoint = add_recognizer(checkpoint, anti_phonemes, held_out, train_corpus, registry)
    return checkpoint


def add_features(checkpoint: ModelCheckpoint, additions: Recipe, registry: Registry, device: str) -> ModelCheckpoint:
    """Give `checkpoint` the features that `additions` names, or that its scorers and raters read, and that it lacks.

    These features learn nothing, so this needs no speech. `registry` has the plugins, and `device` runs them.
    """
    recipe, additions = checkpoint.recipe, remove_speaker_feature(additions)
    combined = replace(additions, features={**additions.features, **recipe.features}, detectors=recipe.detectors)
    readers = [component for component in combined.plugin_configs if component.role in (Role.SCORER, Role.RATER)]
    recipe = replace(recipe, features=combined.resolve_streams(readers, registry).features)
    added: dict[ComponentId, object] = {}
    for name in recipe.features.keys() - checkpoint.recipe.features.keys():
        component = ComponentId(Role.FEATURE, name)
        if isinstance(feature := recipe.create_plugin(component, registry, device), TrainableFeature):
            raise UsageError(f"the feature '{name}' must be trained, so it cannot be added to a model: train a new one")
        added[component] = prepare_plugin(feature)
    return replace(checkpoint, recipe=recipe).add_components(added, registry)


def select_held_out(checkpoint: ModelCheckpoint, utterances: Sequence[Utterance]) -> list[Utterance]:
    """Return those of `utterances` that the detectors of `checkpoint` were not trained on."""
    config, trained_on = checkpoint.recipe.training, checkpoint.trained_on
    is_held_out = ~match_speakers(utterances, trained_on["detector_speakers"])
    if not is_held_out.any() and match_speakers(utterances, trained_on["scorer_speakers"]).any():  # a single speaker
        is_held_out = hold_out_speakers(utterances, config.held_out, config.seed)
    if not is_held_out.any():
        raise UsageError(
            "the model's detectors were trained on every speaker of this corpus, and a scorer fitted on their outputs "
            "would be too strict: give recordings of other speakers"
        )
    return list(compress(utterances, is_held_out))


def align_train_split(
    checkpoint: ModelCheckpoint, utterances: Sequence[Utterance], registry: Registry, device: str
) -> AlignedCorpus | None:
    """Run `align_corpus` on those of `utterances` that the detectors were trained on.

    Returns:
        None if there are none, or if the recogniser of `checkpoint` reads a detector and so cannot learn from them.
    """
    selected = list(compress(utterances, match_speakers(utterances, checkpoint.trained_on["detector_speakers"])))
    reads_feature = checkpoint.recipe.recognizer.stream in checkpoint.recipe.features
    return align_corpus(checkpoint, selected, registry, device) if selected and reads_feature else None


def _select_detectors(recipe: Recipe, registry: Registry, has_non_speech: bool) -> Recipe:
    needing = [
        n for n in recipe.detectors if recipe.create_plugin(ComponentId(Role.DETECTOR, n), registry).needs_non_speech
    ]
    if has_non_speech and not needing:
        raise UsageError("non-speech sounds were given, but no detector of the recipe learns from them")
    if has_non_speech or not needing:
        return recipe
    log.info("No non-speech sounds were given, so the model has no detector %s.", " or ".join(needing))
    return replace(recipe, detectors={name: config for name, config in recipe.detectors.items() if name not in needing})


def _fit_scorers(
    checkpoint: ModelCheckpoint, names: Mapping[str, object], held_out: AlignedCorpus, registry: Registry, device: str
) -> ModelCheckpoint:
    recipe, components = checkpoint.recipe, dict[ComponentId, object]()
    trainer = ScorerTrainer(held_out, recipe.training.seed, recipe.training.f1_thresholds)
    for name in names:
        log.info("Fitting the scorer %s.", name)
        component = ComponentId(Role.SCORER, name)
        components[component] = scorer = recipe.create_plugin(component, registry, device)
        components[ComponentId(Role.SCORE_CALIBRATION, name)] = trainer.fit(scorer)
    return checkpoint.add_components(components, registry)


def _fit_raters(
    checkpoint: ModelCheckpoint,
    names: Mapping[str, object],
    held_out: AlignedCorpus,
    folds: Iterable[AlignedCorpus],
    registry: Registry,
    device: str,
) -> ModelCheckpoint:
    if not names:
        return checkpoint
    recipe, components = checkpoint.recipe, dict[ComponentId, object]()
    default_scorer = checkpoint.load_scorer(next(iter(recipe.scorers)), registry)
    trainer = RaterTrainer(held_out, folds, default_scorer, recipe.training.seed, checkpoint.load_stress_model())
    for name in names:
        log.info("Fitting the rater %s.", name)
        component = ComponentId(Role.RATER, name)
        components[component] = rater = recipe.create_plugin(component, registry, device)
        components[ComponentId(Role.RATING_CALIBRATION, name)] = trainer.fit(rater)
    return checkpoint.add_components(components, registry)
