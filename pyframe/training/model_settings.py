"""Refuses recipe settings that an existing model has already fixed, and that would otherwise be ignored."""

import json
from collections.abc import Collection, Iterator
from dataclasses import asdict, replace
from pathlib import Path

from pyframe._utils.errors import UsageError
from pyframe.language import Language
from pyframe.model.checkpoint import ModelCheckpoint
from pyframe.plugin.components import Role
from pyframe.plugin.recipe import Recipe
from pyframe.plugin.recipe_files import find_recipe_file, read_recipe_tables
from pyframe.plugin.registry import Registry

#: The `[training]` settings that are read when scorers and raters are fitted. The others affect only the detectors.
FITTING_SETTINGS = ("seed", "use_marks", "budget", "f1_thresholds")


def read_recipe_for_model(
    name: str | Path | None,
    checkpoint: ModelCheckpoint,
    registry: Registry,
    applied_settings: Collection[str] = FITTING_SETTINGS,
) -> Recipe:
    """Read a recipe that is used beside a model, and run `check_model_settings` on what it states.

    Args:
        name: A built-in recipe or a TOML file. None selects the model's own recipe.
        checkpoint: The model.
        registry: Where plugins are looked up.
        applied_settings: The `[training]` settings that the caller applies.

    Returns:
        The recipe, with the model's features, detectors and remaining `[training]` settings.
    """
    if not name:
        return checkpoint.recipe
    recipe = Recipe.read(name, registry, checkpoint.recipe)
    stated_settings = read_recipe_tables(find_recipe_file(name), has_base=True).get("training", {})
    inherited_settings = {
        setting: value
        for setting, value in asdict(checkpoint.recipe.training).items()
        if setting not in applied_settings and setting not in stated_settings
    }
    recipe = replace(recipe, training=replace(recipe.training, **inherited_settings))
    check_model_settings(recipe, checkpoint, applied_settings)
    features = {**recipe.features, **checkpoint.recipe.features}
    return replace(recipe, features=features, detectors=checkpoint.recipe.detectors)


def check_model_settings(
    recipe: Recipe, checkpoint: ModelCheckpoint, applied_settings: Collection[str] = FITTING_SETTINGS
) -> None:
    """Raise `UsageError` for the first setting of a recipe that differs from a model's and would have no effect.

    Args:
        recipe: What was requested. A plugin setting that it omits is not compared.
        checkpoint: The model, whose features, detectors and language are used as they are.
        applied_settings: The `[training]` settings that the caller applies.
    """
    for conflict in _find_conflicts(recipe, checkpoint, applied_settings):
        raise UsageError(
            f"{conflict}, so it would have no effect: remove that setting, or omit --model to train with it"
        )


def _find_conflicts(recipe: Recipe, checkpoint: ModelCheckpoint, applied_settings: Collection[str]) -> Iterator[str]:
    model_configs = checkpoint.recipe.plugin_configs
    tables = {"training": (asdict(recipe.training), asdict(checkpoint.recipe.training))}
    for component, config in recipe.plugin_configs.items():
        table_name = component.path.replace("/", ".")
        if component.role in (Role.FEATURE, Role.DETECTOR) and component in model_configs:
            model_table = {**checkpoint.settings.get(component.path, {}), **model_configs[component].to_table()}
            tables[table_name] = config.to_table(), model_table
        elif component.role == Role.DETECTOR:
            yield f"the recipe reads the detector '{component.name}', which the model {checkpoint.name} lacks"
    for table_name in sorted(tables, key=lambda name: name == "training"):
        table, model_table = tables[table_name]
        # Through JSON, a tuple equals the list that the model recorded.
        for setting, value in json.loads(json.dumps(table)).items():
            model_value = model_table.get(setting)
            if value != model_value and not (table_name == "training" and setting in applied_settings):
                yield f"[{table_name}] {setting} = {value!r} differs from the model's {model_value!r}"
    if recipe.language and Language.load(recipe.language).key != checkpoint.language.key:
        yield f"language = '{recipe.language}' differs from the model's"
