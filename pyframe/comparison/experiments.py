"""Expands `features`, `detectors` and `grid` into experiments, so that what several settings share is done once."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from math import prod
from typing import Any, NamedTuple

from pyframe._utils.errors import UsageError, format_unknown_name
from pyframe.comparison.request import ComparisonRequest
from pyframe.plugin.components import MAIN_FEATURE, ComponentId, Role
from pyframe.plugin.recipe import Recipe
from pyframe.plugin.recipe_schema import PluginConfig, RecognizerConfig, TrainingConfig, convert_table
from pyframe.plugin.registry import Registry
from pyframe.plugin.settings import is_serializable
from pyframe.plugin.streams import MAIN_FEATURE_STREAM, PHONE_STREAM
from pyframe.training.model_settings import check_model_settings

#: Far more rows than a table can show. The differences grow with its square.
MAX_GRID_SIZE = 200
#: The `[training]` settings that a grid cannot vary, with the reason.
_FIXED_SETTINGS = {"seed": "use --seeds", "cross_fit": "compare does not cross-fit, so it would have no effect"}
#: These roles are fitted on the detectors' output, so their variants share one experiment.
_FITTED_ROLES = (Role.SCORER, Role.RATER)


class _Choice(NamedTuple):
    """One value on one axis. It changes `component`, or `[training]` for None. `setting` None replaces the plugin."""

    axis: str
    text: str
    component: ComponentId | None
    setting: str | None
    value: Any


@dataclass(frozen=True)
class Experiment:
    """One set of features, detectors and `[training]` settings, with every variant of the scorers and raters.

    Attributes:
        recipe: Its scorers and raters are the variants.
        settings: Its value on each axis that affects all of them, as text.
        variants: For each scorer and rater, its name in the base recipe, and its value on each of its own axes.
    """

    recipe: Recipe
    settings: Mapping[str, str]
    variants: Mapping[ComponentId, tuple[str, Mapping[str, str]]]


def plan_experiments(request: ComparisonRequest, recipe: Recipe) -> list[Experiment]:
    """Combine the axes of `request` over the base `recipe`, and check every combination before any work."""
    axes = _build_axes(request, recipe)
    if (size := prod(map(len, axes))) > MAX_GRID_SIZE:
        raise UsageError(f"the grid has {size:,} combinations, and the limit is {MAX_GRID_SIZE}")
    shared_axes = [axis for axis in axes if not axis[0].component or axis[0].component.role not in _FITTED_ROLES]
    configs: dict[Role, dict[str, PluginConfig]] = {role: {} for role in _FITTED_ROLES}
    variants = {}
    for component in _list_fitted_components(recipe):
        for choices in product(*(axis for axis in axes if axis[0].component == component)):
            settings = {choice.axis: choice.text for choice in choices}
            name = format_system_name(component.name, settings)
            configs[component.role][name] = _apply_choices(recipe, choices).plugin_configs[component]
            variants[ComponentId(component.role, name)] = component.name, settings
    recipe = replace(recipe, scorers=configs[Role.SCORER], raters=configs[Role.RATER])

    experiments = []
    for choices in product(*shared_axes):
        varied = _apply_choices(recipe, choices)
        if request.pretrained_model:
            check_model_settings(varied, request.pretrained_model)
        varied = varied.resolve_streams(_list_fitted_components(varied), request.registry)
        if not request.pretrained_model:
            varied = _remove_recognizer(varied, request.registry)
            varied = varied.resolve_streams(list(varied.plugin_configs), request.registry)
        for choice in choices:
            if choice.component and choice.component not in varied.plugin_configs:
                raise UsageError(f"the grid's {choice.axis} would have no effect: no scorer reads that detector")
        experiments.append(Experiment(varied, {choice.axis: choice.text for choice in choices}, variants))
    return experiments


def format_system_name(name: str, settings: Mapping[str, str]) -> str:
    """Append to `name` the `settings` that vary, without the path of the system's own table.

    >>> format_system_name("gmm", {"scorers.gmm.parts": "3", "feature": "mfcc"})
    'gmm (parts=3, feature=mfcc)'
    """
    labels = [
        f"{axis.removeprefix(f'{Role.SCORER}.{name}.').removeprefix(f'{Role.RATER}.{name}.')}={text}"
        for axis, text in settings.items()
    ]
    return f"{name} ({', '.join(labels)})" if labels else name


def _list_fitted_components(recipe: Recipe) -> list[ComponentId]:
    return [component for component in recipe.plugin_configs if component.role in _FITTED_ROLES]


def _build_axes(request: ComparisonRequest, recipe: Recipe) -> list[list[_Choice]]:
    axes = []
    for axis, names, component, configs in (
        ("feature", request.feature_names, MAIN_FEATURE, recipe.features),
        ("detector", request.detector_names, ComponentId(Role.DETECTOR, PHONE_STREAM), recipe.detectors),
    ):
        current = recipe.plugin_configs[component]
        choices = []
        for name in names:
            # A name is a plugin, with the recipe's settings where it has any, or else a table of the recipe.
            table = configs.get(name) if name not in (MAIN_FEATURE_STREAM, PHONE_STREAM) else None
            config = current if current.plugin == name else table or PluginConfig(name)
            choices.append(_Choice(axis, name, component, None, config))
        axes += [choices] if choices else []
    components = {component.path.replace("/", "."): component for component in recipe.plugin_configs}
    tables = {name: component for name, component in components.items() if component.role != Role.ANTI_PHONEME}
    for axis, values in request.grid.items():
        table_name, _, setting = axis.rpartition(".")
        if table_name != "training" and table_name not in tables:
            cause = format_unknown_name("table", table_name or axis, [*tables, "training"])
            raise UsageError(f"the grid's {axis} must be TABLE.SETTING of something that is compared: {cause}")
        if table_name == "training" and setting in _FIXED_SETTINGS:
            raise UsageError(f"a grid cannot vary {axis}: {_FIXED_SETTINGS[setting]}")
        if not isinstance(values, list | tuple) or not values or not is_serializable(values):
            raise UsageError(f"the grid's {axis} needs a list of values that a recipe can hold, not {values!r:.80}")
        values_by_text = {value if isinstance(value, str) else json.dumps(value): value for value in values}
        axes.append([_Choice(axis, text, tables.get(table_name), setting, v) for text, v in values_by_text.items()])
    return axes


def _apply_choices(recipe: Recipe, choices: Sequence[_Choice]) -> Recipe:
    for _, _, component, setting, value in choices:
        if component is None:
            table = recipe.to_dict()["training"] | {setting: value}
            recipe = replace(recipe, training=convert_table(table, TrainingConfig, "training setting"))
            continue
        table = recipe.plugin_configs[component].to_table() | {setting: value}
        config = value if setting is None else PluginConfig.from_table(component.name, table)
        configs: Any = {**getattr(recipe, component.role), component.name: config}
        recipe = replace(recipe, **{str(component.role): configs})
    return recipe


def _remove_recognizer(recipe: Recipe, registry: Registry) -> Recipe:
    """Drop the recogniser's sequence detector, which is slow to train, unless a scorer or a rater reads it."""
    readers = (recipe.create_plugin(component, registry) for component in _list_fitted_components(recipe))
    input_streams = {PHONE_STREAM}.union(*(reader.input_streams for reader in readers))
    unused = {recipe.recognizer.sequence} - input_streams
    detectors = {name: config for name, config in recipe.detectors.items() if name not in unused}
    return replace(recipe, detectors=detectors, recognizer=RecognizerConfig(), anti_phonemes={})
