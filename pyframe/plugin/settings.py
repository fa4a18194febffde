"""The settings in force in a plugin, defaults included, which a model records and applies again when it is loaded."""

import json
from collections.abc import Mapping
from typing import Any

from pyframe._utils.errors import ModelError
from pyframe.plugin.registry import RegistryEntry

#: The deepest nesting of a recipe or `model.json`. The built-in recipes have 4 levels.
MAX_DEPTH = 20
#: The attribute in which a plugin that a recipe created keeps its settings.
_SETTINGS = "_settings_in_force"
#: These are set by pyframe or by the plugin's code, and never by a model.
_RESERVED = {"seed", "budget", "device", "source", "trusted_types", "per_phone"}


def is_serializable(value: Any, max_depth: int = MAX_DEPTH) -> bool:
    """Return whether JSON can hold `value` in at most `max_depth` levels."""
    if type(value) is dict:
        return all(type(key) is str for key in value) and is_serializable(list(value.values()), max_depth)
    if type(value) in (list, tuple):
        return max_depth > 0 and all(is_serializable(item, max_depth - 1) for item in value)
    return value is None or type(value) in (bool, int, float, str)


def create_plugin(
    entry: RegistryEntry, explicit: Mapping[str, Any], recorded: Mapping[str, Any]
) -> tuple[Any, dict[str, Any]]:
    """Create an unfitted plugin.

    A setting is a parameter of the constructor, or a public attribute that it sets. The attributes cover an object
    that was passed from Python, and a constructor that forwards `**kwargs`. Only values that JSON can hold count.

    Args:
        entry: The plugin in the registry.
        explicit: The settings of the recipe.
        recorded: The settings of a saved model, which replace the defaults. Empty for a new model.

    Returns:
        The plugin, and every setting in force.
    """
    parameters = entry.parameters
    if reserved := sorted(recorded.keys() & _RESERVED):
        raise ModelError(f"a model cannot set {reserved[0]} of the {entry.kind} '{entry.name}'")
    recorded = {name: value for name, value in recorded.items() if name not in explicit}
    defaults = {name: _restore_value(name, parameters[name], recorded[name]) for name in recorded.keys() & parameters}
    plugin = entry.create_plugin(explicit, defaults)
    for name in sorted(recorded.keys() - parameters.keys()):
        current = getattr(plugin, name, None)
        # `configure_anti_phoneme` sets `stream` even on a scorer that has none.
        if not (_is_setting(name, current) and (hasattr(plugin, name) or name == "stream")):
            raise ModelError(
                f"the model was trained with the setting {name!r:.80}, which the {entry.kind} '{entry.name}' no longer "
                "has: use the version that it was trained with, or train it again"
            )
        defaults[name] = _restore_value(name, current, recorded[name])
        setattr(plugin, name, defaults[name])
    settings: dict[str, Any] = {}
    for source in (vars(plugin), parameters, defaults):
        settings |= {name: value for name, value in source.items() if _is_setting(name, value)}
    return plugin, settings | {name: value for name, value in explicit.items() if name not in _RESERVED}


def record_settings(plugin: Any, settings: Mapping[str, Any]) -> None:
    """Keep a copy of `settings` on `plugin`, as JSON holds them."""
    setattr(plugin, _SETTINGS, json.loads(json.dumps(settings, sort_keys=True)))


def get_settings(plugin: Any) -> dict[str, Any]:
    """Return what `record_settings` kept on `plugin`."""
    return dict(getattr(plugin, _SETTINGS))


def _is_setting(name: str, value: Any) -> bool:
    is_public = not name.startswith("_") and name not in _RESERVED
    return is_public and not name.endswith("_") and is_serializable(value, MAX_DEPTH // 2)


def _restore_value(name: str, default: Any, recorded: Any) -> Any:
    """Return the recorded value in the type of today's `default`, since JSON has no tuples."""
    if is_serializable(default) and json.dumps(default) == json.dumps(recorded):
        return default
    if type(default) in (int, float) and isinstance(recorded, list | dict):
        raise ModelError(f"the model's setting {name} must be a number, not {recorded!r:.80}")
    return tuple(recorded) if isinstance(default, tuple) and isinstance(recorded, list) else recorded
