"""A recipe names the plugins of a model with their settings, and says how to train them."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Self

from pyframe._utils.cache import digest
from pyframe._utils.code_hash import hash_code
from pyframe._utils.errors import UsageError, format_unknown_name
from pyframe.plugin.components import PLUGIN_KINDS, ComponentId, Role
from pyframe.plugin.interfaces import Scorer
from pyframe.plugin.one_class import OneClassScorer
from pyframe.plugin.recipe_files import RECIPE_DIRECTORY, find_recipe_file, read_recipe_tables, translate_recipe_errors
from pyframe.plugin.recipe_schema import PluginConfig, RecipeTables, RecognizerConfig, TrainingConfig, convert_table
from pyframe.plugin.registry import Registry, RegistryEntry
from pyframe.plugin.settings import MAX_DEPTH, create_plugin, get_settings, is_serializable, record_settings
from pyframe.plugin.streams import MAIN_FEATURE_STREAM, PHONE_STREAM

#: The name that selects recognition without an anti-phoneme model.
NO_ANTI_PHONEME = "none"


@dataclass(frozen=True)
class Recipe:
    """What a model is made of. The first scorer, rater and anti-phoneme model are its defaults.

    Attributes:
        features: By stream name. `"features"` is the table `[feature]`.
        detectors: By stream name.
        scorers: By name.
        raters: By name.
        anti_phonemes: By name.
        training: The `[training]` table.
        recognizer: The `[recognizer]` table.
        language: A language directory, or None for US English.
    """

    features: Mapping[str, PluginConfig]
    detectors: Mapping[str, PluginConfig]
    scorers: Mapping[str, PluginConfig]
    raters: Mapping[str, PluginConfig]
    anti_phonemes: Mapping[str, PluginConfig]
    training: TrainingConfig
    recognizer: RecognizerConfig
    language: Path | None = None

    @classmethod
    def read(cls, name: str | Path, registry: Registry, base: Recipe | None = None) -> Self:
        """Read a recipe, and check every plugin and setting in it.

        Args:
            name: The name of a built-in recipe, or the path of a TOML file.
            registry: Where plugins are looked up.
            base: The recipe of a model that this one is used with. It supplies the tables that this one lacks.

        Returns:
            The validated recipe.
        """
        path = find_recipe_file(name)
        tables = read_recipe_tables(path, has_base=base is not None)
        with translate_recipe_errors(path):
            recipe = cls.from_dict((base.to_dict() if base else {}) | tables)
            for component, config in recipe.plugin_configs.items():
                if not base or base.plugin_configs.get(component) != config:
                    recipe.get_entry(component, registry).validate_settings(config.settings)
        return recipe

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        """Read the tables `data` of a recipe."""
        if not is_serializable(data):
            raise UsageError(f"it holds a date or a time, or is nested deeper than the limit of {MAX_DEPTH} levels")
        tables = convert_table(data, RecipeTables, "table")
        implicit = tomllib.loads((RECIPE_DIRECTORY / "_implicit.toml").read_text("utf-8"))
        training = convert_table(implicit["training"] | tables.training, TrainingConfig, "training setting")
        if "plugin" not in tables.feature:
            raise UsageError(
                'it needs a [feature] table with a line such as plugin = "mfcc", or the line extends = "default"'
            )
        features, detectors, scorers, raters, anti_phonemes = (
            {name: PluginConfig.from_table(name, table) for name, table in group.items()}
            for group in (
                {MAIN_FEATURE_STREAM: tables.feature} | tables.features,
                tables.detectors,
                tables.scorers,
                implicit["raters"] if tables.raters is None else tables.raters,
                implicit["anti_phonemes"] if tables.anti_phonemes is None else tables.anti_phonemes,
            )
        )
        if PHONE_STREAM not in detectors:
            raise UsageError(f"it needs a [detectors.{PHONE_STREAM}] table: that detector aligns the text")
        for name in sorted((features.keys() & detectors.keys()) | (tables.features.keys() & {MAIN_FEATURE_STREAM})):
            raise UsageError(f"'{name}' is the name of a feature's stream already: give this table another name")
        if not scorers:
            raise UsageError("it needs a scorer, such as a line [scorers.gop]")
        if NO_ANTI_PHONEME in anti_phonemes:
            raise UsageError(f"'{NO_ANTI_PHONEME}' stands for no anti-phoneme model, and needs no table")
        recognizer = RecognizerConfig.from_table(tables.recognizer, [*features, *detectors])
        language = None if tables.language is None else Path(tables.language)
        return cls(features, detectors, scorers, raters, anti_phonemes, training, recognizer, language)

    def to_dict(self) -> dict[str, Any]:
        """Return the tables that `from_dict` reads. The language is left out, because a model carries its own."""
        groups = {
            str(role): {name: config.to_table() for name, config in getattr(self, role).items()}
            for role in PLUGIN_KINDS
        }
        main_feature = groups[Role.FEATURE].pop(MAIN_FEATURE_STREAM)
        return {
            "feature": main_feature,
            **groups,
            "training": asdict(self.training),
            "recognizer": asdict(self.recognizer),
        }

    @property
    def stream_names(self) -> list[str]:
        """The names of its features and detectors."""
        return [*self.features, *self.detectors]

    @property
    def plugin_configs(self) -> dict[ComponentId, PluginConfig]:
        """The configuration of every component that is a plugin."""
        return {
            ComponentId(role, name): config for role in PLUGIN_KINDS for name, config in getattr(self, role).items()
        }

    def get_entry(self, component: ComponentId, registry: Registry) -> RegistryEntry:
        """Look up the plugin of `component` in `registry`."""
        return registry.get_entry(PLUGIN_KINDS[component.role], self.plugin_configs[component].plugin)

    def create_plugin(
        self, component: ComponentId, registry: Registry, device: str = "cpu", recorded: Mapping[str, Any] | None = None
    ) -> Any:
        """Return a new, unfitted plugin. `get_settings` gives the settings that are in force in it.

        Args:
            component: One of `plugin_configs`.
            registry: Where the plugin is looked up.
            device: "cpu" or "cuda".
            recorded: The settings that a saved model was trained with. They replace the plugin's defaults.
        """
        config = self.plugin_configs[component]
        plugin, settings = create_plugin(self.get_entry(component, registry), config.settings, recorded or {})
        plugin.seed, plugin.budget, plugin.device = self.training.seed, self.training.budget, device
        if component.role == Role.ANTI_PHONEME:
            explicit = PluginConfig(config.plugin, {**(recorded or {}), **config.settings})
            settings |= configure_anti_phoneme(plugin, explicit, self.recognizer, self.stream_names)
        record_settings(plugin, settings)
        return plugin

    def resolve_streams(self, components: Sequence[ComponentId], registry: Registry) -> Recipe:
        """Create each of `components`, so that a wrong name, setting or stream fails before any work.

        Args:
            components: Some of `plugin_configs`.
            registry: Where the plugins are looked up.

        Returns:
            The recipe, with a feature at its defaults for each stream that is read, is not in the recipe, and has the
            name of a feature in `registry`.
        """
        features = dict(self.features)
        registered = {entry.name for entry in registry if entry.kind == "feature"}
        for component in components:
            readable = [*features] if component.role == Role.DETECTOR else [*features, *self.detectors]
            for stream in self.create_plugin(component, registry).input_streams:
                if stream in registered and stream not in self.detectors:
                    features.setdefault(stream, PluginConfig(stream))
                elif stream not in readable:
                    raise UsageError(f"{component.path} reads an {format_unknown_name('stream', stream, readable)}")
        return replace(self, features=features)

    def compute_plugin_key(self, component: ComponentId, plugin: Any, registry: Registry) -> str:
        """Return a cache key for the `plugin` of `component`: its settings, version, code, and the files that it reads.

        It covers all of pyframe. For a feature, whose frames are expensive, it covers the modules that it imports.

        Args:
            component: One of `plugin_configs`.
            plugin: What `create_plugin` returned for it.
            registry: The source of its version.
        """
        entry, estimator = self.get_entry(component, registry), getattr(plugin, "estimator", None)
        code = hash_code([type(plugin), type(estimator)], imports_only=component.role == Role.FEATURE)
        return digest(entry.name, repr(get_settings(plugin)), entry.version, plugin.source, code)


def configure_anti_phoneme(
    scorer: Scorer, config: PluginConfig, recognizer: RecognizerConfig, streams: list[str]
) -> dict[str, Any]:
    """Make a new scorer answer "is this a phone at all?". One that takes vectors gets the recogniser's stream.

    The vectors of a detector's stream are the recogniser's too. Those of the main feature are boundary vectors, because
    the mean features of two joined phones are more typical than those of one.

    Args:
        scorer: The unfitted scorer, which is changed in place.
        config: Its explicit settings, which are kept.
        recognizer: The source of `stream` and `parts`.
        streams: The streams that exist.

    Returns:
        The settings that were changed.
    """
    if scorer.needs_prompt:
        requirement = "the expected phone" if scorer.needs_phone else "the context of a prompt"
        raise UsageError(f"the scorer '{config.plugin}' needs {requirement}, so it is no anti-phoneme model")
    scorer.per_phone = False
    shared = {"stream": recognizer.stream, "vectors": "segments", "parts": recognizer.parts}
    if not isinstance(scorer, OneClassScorer):
        shared = {} if getattr(scorer, "stream", MAIN_FEATURE_STREAM) in streams else {"stream": recognizer.stream}
    elif config.settings.get("stream", recognizer.stream) == MAIN_FEATURE_STREAM and not scorer.has_segment_settings:
        shared["vectors"] = "boundaries"
    implicit = {name: value for name, value in shared.items() if name not in config.settings}
    for name, value in implicit.items():
        setattr(scorer, name, value)
    return implicit
