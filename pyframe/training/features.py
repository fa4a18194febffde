"""Creates the features of a recipe, and trains those that learn. Each finished one is cached."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial

import numpy as np

from pyframe._utils.cache import cached_bytes, digest
from pyframe._utils.clock import SAMPLES_PER_TICK
from pyframe._utils.serialization import dump_state, load_or_compute, prepare_plugin, restore_state
from pyframe.frontend import extract_frames
from pyframe.language import PhoneSet
from pyframe.model.checkpoint import ModelCheckpoint
from pyframe.plugin.components import ComponentId, Role
from pyframe.plugin.interfaces import Feature
from pyframe.plugin.recipe import Recipe
from pyframe.plugin.registry import Registry
from pyframe.plugin.trainable_feature import AlignedAudio, TrainableFeature
from pyframe.training.examples import ExampleBuilder
from pyframe.training.labels import bootstrap_alignments
from pyframe.training.recordings import CachedFeature, Recording

#: The key in `Recording.feature_files` of the samples. No stream can have this name.
_WAVEFORM_FEATURE = "(waveform)"

#: Returns the training split, with the frames of the given features and those of the flat start.
type SplitLoader = Callable[[Mapping[str, CachedFeature]], Sequence[Recording]]


class _Waveform(Feature):
    """The samples themselves, so that they are cached and varied as frames are."""

    def extract(self, audio: np.ndarray) -> np.ndarray:
        return audio.reshape(-1, SAMPLES_PER_TICK)


def prepare_features(
    recipe: Recipe, phone_set: PhoneSet, load_split: SplitLoader, registry: Registry, device: str
) -> dict[str, CachedFeature]:
    """Return every feature of `recipe`, ready to extract.

    Args:
        recipe: The features, and the number of variations and the teacher of those that learn.
        phone_set: The phones of the labels.
        load_split: Called only if a feature learns.
        registry: Where the plugins are looked up.
        device: Where they train and run.
    """
    build_data, features = cache(partial(_build_training_data, recipe, phone_set, load_split, registry)), {}
    for name in recipe.features:
        component = ComponentId(Role.FEATURE, name)
        feature = recipe.create_plugin(component, registry, device)
        if isinstance(feature, TrainableFeature):
            learner, data = recipe.create_plugin(component, registry, device), build_data()
            key = digest(recipe.compute_plugin_key(component, learner, registry), data.key, learner.seed, device)
            restore_state(feature, cached_bytes(key, partial(_fit_feature, learner, data)))
        features[name] = cache_feature(name, prepare_plugin(feature), recipe, registry)
    return features


def cache_feature(name: str, feature: Feature, recipe: Recipe, registry: Registry) -> CachedFeature:
    """Give the prepared `feature`, which is `name` in `recipe` and `registry`, a key that covers what it learned."""
    key = recipe.compute_plugin_key(ComponentId(Role.FEATURE, name), feature, registry)
    return CachedFeature(feature, digest(key, dump_state(feature)) if isinstance(feature, TrainableFeature) else key)


def _fit_feature(feature: TrainableFeature, data: AlignedAudio) -> bytes:
    return dump_state(feature.fit(data))


def _build_training_data(
    recipe: Recipe, phone_set: PhoneSet, load_split: SplitLoader, registry: Registry
) -> AlignedAudio:
    training, waveform = recipe.training, CachedFeature(_Waveform(), _WAVEFORM_FEATURE)
    teacher = ModelCheckpoint.read(training.teacher) if training.teacher else None
    recordings = load_split({_WAVEFORM_FEATURE: waveform})
    alignments = bootstrap_alignments(recordings, phone_set)
    builder = ExampleBuilder(recordings, alignments, _WAVEFORM_FEATURE, waveform, phone_set)
    data, key = builder.build_training_data(builder.build_examples(training.variations, training.seed))
    if teacher is None:
        return AlignedAudio(data.frames, data.labels, phone_set, key)

    frontend, key = teacher.load_frontend(registry), digest(key, teacher.key)

    def compute_posteriors(index: int) -> dict[str, np.ndarray]:
        samples = data.frames[index].astype(np.float32).ravel()
        get_frames = cache(lambda name, _: extract_frames(frontend.features[name], samples))
        streams = frontend.build_streams(get_frames, 1, len(data.labels[index]))
        return {name: streams[name].astype(np.float16) for name in frontend.detectors}

    def predict_teacher(index: int) -> Mapping[str, np.ndarray]:
        return dict(load_or_compute(digest(key, index), partial(compute_posteriors, index)))

    return AlignedAudio(data.frames, data.labels, phone_set, key, predict_teacher)
