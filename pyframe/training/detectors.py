"""Trains a recipe's detectors from audio and text. Each finished one is cached, so a run that was stopped resumes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np

from pyframe._utils.cache import cached_bytes, digest
from pyframe._utils.errors import ModelError
from pyframe._utils.lazy_mapping import LazyMapping
from pyframe._utils.progress import log
from pyframe._utils.serialization import dump_state, restore_state
from pyframe.frontend import Frontend
from pyframe.language import PhoneSet
from pyframe.model.checkpoint import ModelCheckpoint
from pyframe.plugin.components import MAIN_FEATURE, ComponentId, Role
from pyframe.plugin.interfaces import Detector
from pyframe.plugin.recipe import Recipe
from pyframe.plugin.registry import Registry
from pyframe.plugin.settings import get_settings
from pyframe.plugin.streams import MAIN_FEATURE_STREAM
from pyframe.records.utterance import Utterance
from pyframe.training.aligned_corpus import AlignedCorpus
from pyframe.training.examples import Example, ExampleBuilder
from pyframe.training.labels import Alignment, bootstrap_alignments
from pyframe.training.non_speech import load_sounds
from pyframe.training.recordings import CachedFeature, Recording
from pyframe.training.speakers import index_speakers

#: Under 20 minutes of speech, a flat start is unreliable.
_MIN_FLAT_START_TICKS = 120_000


@dataclass
class DetectorTrainer:
    """Trains the detectors of `recipe` from `registry` on `device`, on `recordings` with the frames of `features`."""

    recordings: Sequence[Recording]
    features: Mapping[str, CachedFeature]
    phone_set: PhoneSet
    recipe: Recipe
    registry: Registry
    device: str = "cpu"
    #: Recordings without speech, for detectors with `needs_non_speech`.
    non_speech: Sequence[Utterance] = ()
    _examples: dict[tuple[str, bool], list[Example]] = field(default_factory=dict, init=False)

    @cached_property
    def speaker_indices(self) -> np.ndarray:
        """The speaker of each recording, numbered from 0."""
        return index_speakers([recording.utterance for recording in self.recordings])

    def build_frontend(self, is_selected: Callable[[Example], bool] = lambda _: True) -> Frontend:
        """Return the features and detectors. Each detector trains on first use, on the examples that `is_selected`."""
        trainers = {name: partial(self._train_detector, name, is_selected) for name in self.recipe.detectors}
        features = {name: cached.feature for name, cached in self.features.items()}
        return Frontend(features, LazyMapping("detector", trainers))

    def _train_detector(self, name: str, is_selected: Callable[[Example], bool]) -> Detector:
        component, training = ComponentId(Role.DETECTOR, name), self.recipe.training
        detector = self.recipe.create_plugin(component, self.registry, self.device)
        stream = detector.stream
        builder = ExampleBuilder(self.recordings, self._alignments, stream, self.features[stream], self.phone_set)
        if (kind := (stream, detector.needs_non_speech)) not in self._examples:
            if detector.needs_non_speech:
                self._examples[kind] = builder.build_non_speech_examples(load_sounds(self.non_speech), training.seed)
            else:
                self._examples[kind] = builder.build_examples(training.variations, training.seed)
        data, data_key = builder.build_training_data(list(filter(is_selected, self._examples[kind])))
        key = digest(
            self.recipe.compute_plugin_key(component, detector, self.registry), data_key, detector.seed, self.device
        )
        state = cached_bytes(key, lambda: dump_state(detector.fit(data)))
        restored = self.recipe.create_plugin(component, self.registry)
        restore_state(restored, state)
        restored.prepare()
        return restored

    @cached_property
    def _alignments(self) -> Sequence[Alignment]:
        if sum(len(recording.tick_indices) for recording in self.recordings) < _MIN_FLAT_START_TICKS:
            shipped = ModelCheckpoint.read(None)
            if shipped.language.phones.names == self.phone_set.names and self._has_feature_of(shipped):
                log.info("There is too little speech to learn its alignment from, so the shipped model aligns it.")
                feature = self.features[MAIN_FEATURE_STREAM].feature
                frontend = Frontend({MAIN_FEATURE_STREAM: feature}, shipped.load_frontend(self.registry).detectors)
                return [c.alignment for c in AlignedCorpus(self.recordings, frontend, self.phone_set).contexts]
        return bootstrap_alignments(self.recordings, self.phone_set)

    def _has_feature_of(self, model: ModelCheckpoint) -> bool:
        """Whether `model` has the same main feature: the plugin, its settings and its encoder's weights."""
        feature = self.features[MAIN_FEATURE_STREAM].feature
        if model.recipe.features[MAIN_FEATURE_STREAM].plugin != self.recipe.features[MAIN_FEATURE_STREAM].plugin:
            return False
        if model.settings[MAIN_FEATURE.path] != get_settings(feature):
            return False
        try:
            return bool(model.load_plugin(MAIN_FEATURE, self.registry, self.device).source == feature.source)
        except ModelError:  # its encoder is not the one on this machine
            return False
