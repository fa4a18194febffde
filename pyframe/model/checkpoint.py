"""All that a model has learned, in memory, and the loading of its components."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self

import msgspec
from safetensors import SafetensorError

from pyframe._utils.cache import digest
from pyframe._utils.errors import ModelError, PyframeError, UsageError
from pyframe._utils.lazy_mapping import LazyMapping
from pyframe._utils.serialization import dump_state, prepare_plugin, restore_state
from pyframe.assessment.calibration import Calibration
from pyframe.assessment.config import CalibratedRater, CalibratedScorer
from pyframe.assessment.rating import RatingCalibration
from pyframe.assessment.stress import StressModel
from pyframe.frontend import Frontend
from pyframe.language import Language
from pyframe.model.directory import (
    MANIFEST_NAME,
    Manifest,
    TrainingInfo,
    find_model_directory,
    read_manifest,
    read_states,
    write_model,
)
from pyframe.model.migrations import upgrade_model
from pyframe.plugin.components import PLUGIN_KINDS, ComponentId, Role
from pyframe.plugin.recipe import Recipe
from pyframe.plugin.recipe_schema import convert_table
from pyframe.plugin.registry import Registry, describe_installation
from pyframe.plugin.settings import get_settings

#: The format that is written. `migrations` upgrades the earlier ones.
FORMAT = 3


@dataclass(frozen=True)
class ModelCheckpoint:
    """The contents of a model directory. The mappings are keyed by `ComponentId.path`.

    Attributes:
        recipe: Its plugins.
        language: Its phones and lexicon.
        trained_on: The hours of speech, the speakers of the detectors, and those that were held out for the scorers.
        component_states: What each component has learned. It stays bytes until the component is loaded.
        packages: The distribution and version that each plugin came from.
        settings: Every setting that was in force in each plugin when it was trained, including defaults.
        name: What to call the model in a message.
    """

    recipe: Recipe
    language: Language
    trained_on: Mapping[str, Any]
    component_states: Mapping[str, bytes] = field(default_factory=dict)
    packages: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    settings: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    name: str = "MODEL"

    @classmethod
    def read(cls, model: str | Path | None) -> Self:
        """Open the directory `model`, or with None or "default" the shipped model, and verify its checksums."""
        directory = find_model_directory(model)
        try:
            manifest = read_manifest(directory)
            if (version := msgspec.convert(manifest["format"], int)) <= FORMAT:
                return cls._parse(directory, manifest, str(model or "default"))
        except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError, SafetensorError) as error:
            cause = f"{MANIFEST_NAME} lacks {error}" if isinstance(error, KeyError) else error
            raise ModelError(f"the model {directory} is damaged ({cause}): restore a copy, or train it again") from None
        raise ModelError(
            f"the model {directory} has format {version}, and this pyframe reads up to {FORMAT}: upgrade pyframe"
        )

    def write(self, directory: str | Path) -> None:
        """Write the model to `directory`, whole or not at all. An earlier model there is replaced."""
        manifest = {
            "format": FORMAT,
            "recipe": self.recipe.to_dict(),
            "settings": self.settings,
            "phones": self.language.phones.names,
            "plugins": self.packages,
            "trained_on": self.trained_on,
        }
        write_model(Path(directory), manifest, self.component_states, self.language)

    @cached_property
    def key(self) -> str:
        """A cache key of all that the model has learned."""
        paths = sorted(self.component_states)
        return digest(self.recipe.to_dict(), self.settings, paths, *(self.component_states[path] for path in paths))

    def __contains__(self, component: ComponentId) -> bool:
        return component.path in self.component_states

    def add_components(self, components: Mapping[ComponentId, object], registry: Registry) -> ModelCheckpoint:
        """Return a copy that also holds the fitted `components`. Those that are plugins are looked up in `registry`."""
        states, packages, settings = dict(self.component_states), dict(self.packages), dict(self.settings)
        for component, fitted in components.items():
            states[component.path] = dump_state(fitted)
            if component.role in PLUGIN_KINDS:
                entry = self.recipe.get_entry(component, registry)
                packages[component.path] = {"package": entry.package, "version": entry.version}
                settings[component.path] = get_settings(fitted)
        return replace(self, component_states=states, packages=packages, settings=settings)

    def restore[Component](self, component: ComponentId, instance: Component) -> Component:
        """Give the unfitted `instance` what `component` learned, and return it."""
        try:
            restore_state(instance, self.component_states[component.path])
        except (ModelError, KeyError) as error:
            raise ModelError(
                f"the model's {component.path} is damaged ({error}): restore a copy, or train it again"
            ) from None
        return instance

    def load_plugin(self, component: ComponentId, registry: Registry, device: str = "cpu") -> Any:
        """Return the plugin of `component` from `registry`, fitted and prepared for `device`."""
        path, name = component.path, self.recipe.plugin_configs[component].plugin
        try:
            self.recipe.get_entry(component, registry)
        except UsageError:
            remedy, kind = describe_installation(name, **self.packages.get(path, {})), PLUGIN_KINDS[component.role]
            raise ModelError(f"the model needs the {kind} '{name}', which is missing: {remedy}") from None
        try:
            plugin = self.recipe.create_plugin(component, registry, device, self.settings.get(path))
            return prepare_plugin(self.restore(component, plugin))
        except PyframeError:
            raise
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            raise ModelError(f"the model's {path} cannot use its saved settings and state: {error!r:.200}") from error

    def load_frontend(self, registry: Registry, device: str = "cpu") -> Frontend:
        """Return the features, which run on `device`, and the detectors. Each is loaded when it is first used."""

        def load_lazily(role: Role, names: Iterable[str], device: str) -> LazyMapping[Any]:
            loaders: dict[str, Callable[[], Any]] = {
                name: partial(self.load_plugin, ComponentId(role, name), registry, device) for name in names
            }
            return LazyMapping(PLUGIN_KINDS[role], loaders)

        features = load_lazily(Role.FEATURE, self.recipe.features, device)
        return Frontend(features, load_lazily(Role.DETECTOR, self.recipe.detectors, "cpu"))

    def load_scorer(self, name: str, registry: Registry) -> CalibratedScorer:
        """Return the scorer `name`, whose plugin is in `registry`, with its calibration."""
        scorer = self.load_plugin(ComponentId(Role.SCORER, name), registry)
        return CalibratedScorer(name, scorer, self.restore(ComponentId(Role.SCORE_CALIBRATION, name), Calibration()))

    def load_rater(self, name: str, registry: Registry, default_scorer: CalibratedScorer) -> CalibratedRater:
        """Return the rater `name`, whose plugin is in `registry`, and which reads the scores of `default_scorer`."""
        rater = self.load_plugin(ComponentId(Role.RATER, name), registry)
        calibration = self.restore(ComponentId(Role.RATING_CALIBRATION, name), RatingCalibration())
        return CalibratedRater(name, rater, calibration, default_scorer)

    def load_stress_model(self) -> StressModel | None:
        """Return the stress model, or None for a model that judges no stress."""
        component = ComponentId(Role.STRESS_MODEL)
        return self.restore(component, StressModel()) if component in self else None

    @classmethod
    def _parse(cls, directory: Path, data: dict[str, Any], name: str) -> Self:
        states = read_states(directory, convert_table(data, Manifest, f"key of {MANIFEST_NAME}").files)
        upgrade_model(data, states)
        manifest = convert_table(data, Manifest, f"key of {MANIFEST_NAME}")
        msgspec.convert(manifest.trained_on, TrainingInfo)
        recipe = Recipe.from_dict(manifest.recipe)
        if recipe.language:
            raise ValueError("its recipe names a language directory, but a model holds its own")
        language = Language.load(directory / "language")
        if list(language.phones.names) != manifest.phones:
            raise ValueError("its language has other phones than it was trained on")
        packages: Mapping[str, Any] = manifest.plugins
        return cls(recipe, language, manifest.trained_on, states, packages, manifest.settings, name)
