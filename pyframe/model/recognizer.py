"""Loads the components of a model's recogniser when they are first needed, and applies a call's settings to them."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property, partial
from numbers import Real

from pyframe._utils.cache import digest
from pyframe._utils.errors import ModelError, UsageError, format_unknown_name
from pyframe._utils.lazy_mapping import LazyMapping
from pyframe.model.checkpoint import ModelCheckpoint
from pyframe.plugin.components import ComponentId, Role
from pyframe.plugin.recipe import NO_ANTI_PHONEME
from pyframe.plugin.registry import Registry
from pyframe.recognition.acoustics import AcousticModel, Weights
from pyframe.recognition.anti_phoneme import CalibratedAntiPhoneme, IsotonicCalibrator
from pyframe.recognition.confidence import WordConfidence
from pyframe.recognition.decoding import DEFAULT_BEAM, Decoder, build_search_config
from pyframe.recognition.vocabulary import Vocabulary

#: The calibration of recognised words and of drills. Older models, and ones trained on very little, lack it.
CONFIDENCE_COMPONENT = ComponentId(Role.RECOGNIZER, "confidence")
#: Far beyond any useful value: tuned weights are below 20, and a beam of 200 keeps 40,000 hypotheses.
_SETTING_RANGES = {"lm_weight": (0, 1000), "insertion_penalty": (-1000, 1000), "beam": (1, 200)}


class Recognizer:
    """The recogniser of `checkpoint`, whose plugins are in `registry`. Threads may share one.

    Attributes:
        names: Its anti-phoneme models, of which the first is the default, and then "none".
    """

    def __init__(self, checkpoint: ModelCheckpoint, registry: Registry) -> None:
        self._checkpoint, self._registry = checkpoint, registry
        names = [name for name in checkpoint.recipe.anti_phonemes if ComponentId(Role.ANTI_PHONEME, name) in checkpoint]
        self._anti_phonemes = LazyMapping(
            "anti-phoneme model", {name: partial(self._load_anti_phoneme, name) for name in names}
        )
        self.names = [*names, NO_ANTI_PHONEME]

    def build_decoder(
        self, vocabulary: Vocabulary, anti_phoneme: str | None, settings: Mapping[str, float | None]
    ) -> Decoder:
        """Check the settings of one call, and load what they need.

        Args:
            vocabulary: The words that may be said.
            anti_phoneme: One of `names`, or None for the first.
            settings: `lm_weight`, `insertion_penalty` and `beam`. None is the tuned value.

        Returns:
            The input of `recognize_utterance`.
        """
        overrides = {name: value for name, value in settings.items() if value is not None}
        for name, value in overrides.items():
            if name not in _SETTING_RANGES:
                raise UsageError(format_unknown_name("setting", name, _SETTING_RANGES))
            low, high = _SETTING_RANGES[name]
            if not (isinstance(value, Real) and low <= value <= high):
                raise UsageError(f"{name} must be a number from {low} to {high}, not {value!r}")
        acoustic_model, name = self._acoustic_model, anti_phoneme or self.names[0]
        model = None if name == NO_ANTI_PHONEME else self._select_anti_phoneme(name, self.names)
        weights = Weights(**(model.calibrator.weights_ if model else acoustic_model.weights_))
        penalty = weights.insertion_penalty + weights.lm_weight * vocabulary.word_penalty
        weights = replace(weights, insertion_penalty=penalty)
        # The beam is measured in the language model's nats, so it widens with a higher `lm_weight`.
        beam_weights = replace(weights, lm_weight=max(weights.lm_weight, overrides.get("lm_weight", 0)))
        search_config = build_search_config(beam_weights, overrides.pop("beam", DEFAULT_BEAM))
        search_config = replace(search_config, **{"lm_weight": weights.lm_weight, **overrides})  # type: ignore[arg-type]
        phone_set = self._checkpoint.language.phones
        return Decoder(phone_set, acoustic_model, model, weights, vocabulary, search_config, self._confidence)

    def get_anti_phoneme(self, name: str | None) -> CalibratedAntiPhoneme:
        """Return the anti-phoneme model `name`, or with None the default."""
        return self._select_anti_phoneme(name or self.names[0], list(self._anti_phonemes))

    def _select_anti_phoneme(self, name: str, usable_names: list[str]) -> CalibratedAntiPhoneme:
        """An error lists `usable_names`, which has "none" only where the caller accepts it."""
        usable = ", ".join(usable_names) or "(the model has no anti-phoneme model)"
        if name in self._anti_phonemes:
            return self._anti_phonemes[name]
        if name == NO_ANTI_PHONEME:
            raise UsageError(
                f"phone_log_probability requires an anti-phoneme model, got anti_phoneme='none'; "
                f"expected one of: {usable}"
            )
        config = self._checkpoint.recipe.scorers.get(name)
        if config is None and not any(entry.kind == "scorer" and entry.name == name for entry in self._registry):
            raise UsageError(format_unknown_name("anti-phoneme model", name, usable_names))
        if self._registry.get_entry("scorer", config.plugin if config else name).create_plugin({}).needs_prompt:
            raise UsageError(f"the scorer '{name}' needs the expected phone. Use one of: {usable}")
        raise UsageError(
            f"the model has no anti-phoneme model '{name}', only {usable}. Add it with: "
            f"pyframe train CORPUS --model {self._checkpoint.name} --scorer {name} -o NEW_MODEL"
        )

    def compute_key(self, decoder: Decoder, anti_phoneme: str | None) -> str:
        """Return a cache key of a `decoder` that `build_decoder` made for `anti_phoneme`."""
        name, model = anti_phoneme or self.names[0], decoder.anti_phoneme
        component = ComponentId(Role.ANTI_PHONEME, name)
        plugin_key = model and self._checkpoint.recipe.compute_plugin_key(component, model.scorer, self._registry)
        return digest(name, plugin_key, decoder.vocabulary.key, repr(decoder.search_config))

    @cached_property
    def _acoustic_model(self) -> AcousticModel:
        if ComponentId(Role.RECOGNIZER) not in self._checkpoint:
            raise ModelError(f"the model {self._checkpoint.name} has no recogniser: train it again")
        return self._checkpoint.restore(ComponentId(Role.RECOGNIZER), AcousticModel(self._checkpoint.recipe.recognizer))

    @cached_property
    def _confidence(self) -> WordConfidence | None:
        is_saved = CONFIDENCE_COMPONENT in self._checkpoint
        return self._checkpoint.restore(CONFIDENCE_COMPONENT, WordConfidence()) if is_saved else None

    def _load_anti_phoneme(self, name: str) -> CalibratedAntiPhoneme:
        scorer = self._checkpoint.load_plugin(ComponentId(Role.ANTI_PHONEME, name), self._registry)
        calibrator = self._checkpoint.restore(ComponentId(Role.ANTI_PHONEME_CALIBRATION, name), IsotonicCalibrator())
        return CalibratedAntiPhoneme(scorer, calibrator)
