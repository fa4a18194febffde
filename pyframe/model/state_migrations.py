"""Upgrades the saved state of one component from format 2 to format 3, without loading any estimator in it."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
from safetensors.numpy import load, save

from pyframe._utils.serialization import LAYOUT

#: The attributes and dict keys of pyframe's own components that format 3 renamed.
_RENAMED_KEYS = {
    "committee_": "ensemble_",
    "deviation": "std",
    "deviation_": "std_",
    "duration_deviation_": "duration_std_",
    "numbers_": "raw_scores_",
}
#: What `OneClassScorer` kept for each phone in format 2.
_ONE_CLASS_KEYS = {"mean", "deviation", "settings", "model"}
#: A network of one hidden layer in format 2. Its standardization was folded into `first`.
_NETWORK_KEYS = {"mean", "first", "first_bias", "last", "last_bias"}


def is_one_class_state(state: bytes) -> bool:
    """Return whether the format 2 `state` is that of a `OneClassScorer`, of any package."""
    match _read_layout(load(state)).get("models_"):
        case {"dict": [[_, {"dict": pairs}], *_]}:
            return all(isinstance(key, str) for key, _ in pairs) and dict(pairs).keys() >= _ONE_CLASS_KEYS
    return False


def upgrade_own_state(state: bytes) -> bytes:
    """Upgrade the `state` of one of pyframe's own components."""

    def upgrade_node(node: Any) -> Any:
        match node:
            case list():
                return list(map(upgrade_node, node))
            case {"tuple": items}:
                return {"tuple": upgrade_node(items)}
            case {"dict": pairs} if (items := dict(pairs)).keys() == _NETWORK_KEYS:
                layers = [{"tuple": [items[name], items[f"{name}_bias"]]} for name in ("first", "last")]
                return {"dict": [["mean", items["mean"]], ["std", 1.0], ["networks", [layers]]]}
            case {"dict": pairs}:
                return {"dict": [[_RENAMED_KEYS.get(key, key), upgrade_node(value)] for key, value in pairs]}
        return node

    arrays = load(state)
    layout = {_RENAMED_KEYS.get(name, name): upgrade_node(node) for name, node in _read_layout(arrays).items()}
    return _write_state(arrays, layout)


def upgrade_one_class_state(state: bytes) -> bytes:
    """Upgrade the `state` of another package's `OneClassScorer`. The plugin's own models stay as they are."""
    arrays = load(state)
    layout = _read_layout(arrays)
    for _, fitted in layout["models_"]["dict"]:
        fitted["dict"] = [[_RENAMED_KEYS.get(key, key), value] for key, value in fitted["dict"]]
    return _write_state(arrays, layout)


def split_state(state: bytes, moved: Mapping[str, str], defaults: Mapping[str, Any]) -> tuple[bytes, bytes]:
    """Move scalar attributes out of a state.

    Args:
        state: The state to split.
        moved: The new name of each attribute to move.
        defaults: Attributes that the remaining state gets where it lacks them.

    Returns:
        The remaining state, and one that holds the moved attributes.
    """
    arrays = load(state)
    layout = {**defaults, **_read_layout(arrays)}
    moved_layout = {new_name: layout.pop(name) for name, new_name in moved.items()}
    return _write_state(arrays, layout), _write_state({}, moved_layout)


def _read_layout(arrays: Mapping[str, np.ndarray]) -> dict[str, Any]:
    return json.loads(arrays[LAYOUT].tobytes())


def _write_state(arrays: dict[str, np.ndarray], layout: Mapping[str, Any]) -> bytes:
    return save(arrays | {LAYOUT: np.frombuffer(json.dumps(layout).encode(), np.uint8)})
