"""Serializes a plugin's learned state as one safetensors file, which loads without running any code from it."""

import annotationlib
import copy
import json
import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from types import SimpleNamespace
from typing import Any

import numpy as np
from safetensors.numpy import load, save

from pyframe._utils.cache import cached_bytes
from pyframe._utils.errors import ModelError, UsageError

#: The array that holds the structure of a state, as JSON.
LAYOUT = "layout.json"
#: Submodules that hold no estimators. Importing them can run a program.
_UNTRUSTED_SUBMODULES = {"__main__", "_build_utils", "_testing", "conftest", "externals", "setup", "tests"}
#: The attribute in which a prepared plugin keeps its unprepared copy.
UNPREPARED = "_unprepared"


def prepare_plugin(plugin: Any) -> Any:
    """Call `plugin.prepare` and return `plugin`. It keeps an unprepared copy, which can be pickled for a worker."""
    unprepared = copy.copy(plugin)
    plugin.prepare()
    if hasattr(plugin, "extract"):  # a feature records its encoder's checksums here, and the copy must enforce them
        vars(unprepared).update({name: value for name, value in vars(plugin).items() if _is_learned(name)})
    setattr(plugin, UNPREPARED, unprepared)
    return plugin


def dump_state(plugin: object) -> bytes:
    """Return the attributes of `plugin` whose names end in an underscore, in the safetensors format."""
    arrays: dict[str, np.ndarray] = {}

    def store_array(path: str, array: np.ndarray) -> str:
        key = f"{path}#{len(arrays)}" if path in arrays else path
        arrays[key] = np.array(array, order="C")
        return key

    def encode_value(value: Any, path: str) -> Any:
        if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
            return {"array": store_array(path, value), "shape": list(value.shape)}
        if (torch := sys.modules.get("torch")) and isinstance(value, torch.Tensor):
            tensor = value.detach().cpu()  # NumPy has no bfloat16, and float32 holds it exactly
            array = (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).numpy()
            return {"tensor": encode_value(array, path), "dtype": str(tensor.dtype).removeprefix("torch.")}
        if isinstance(value, np.generic):
            return value.item()
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, list | tuple):
            items = [encode_value(item, f"{path}/{index}") for index, item in enumerate(value)]
            return items if isinstance(value, list) else {"tuple": items}
        if isinstance(value, dict):
            return {
                "dict": [[encode_value(key, path), encode_value(item, f"{path}/{key}")] for key, item in value.items()]
            }
        if not hasattr(value, "get_params"):
            raise UsageError(
                f"{type(plugin).__name__}.{path} is a {type(value).__name__}, which cannot be saved: keep what is "
                "learned in arrays, numbers, strings, lists, dicts, scikit-learn estimators and a torch "
                "module's state_dict()"
            )
        import skops.io

        return {"skops": store_array(path, np.frombuffer(skops.io.dumps(value), np.uint8))}

    learned = {name: value for name, value in vars(plugin).items() if _is_learned(name)}
    layout = {name: encode_value(value, name) for name, value in learned.items()}
    return save(arrays | {LAYOUT: np.frombuffer(json.dumps(layout).encode(), np.uint8)})


def restore_state(plugin: object, data: bytes) -> None:
    """Set the attributes of `plugin` to what `dump_state` saved in `data`. Raises ModelError for an invalid state."""
    try:
        attributes = _parse_state(data, getattr(plugin, "trusted_types", ()))
    except UsageError:
        raise
    except Exception as error:  # safetensors, json, zipfile and every estimator's __setstate__ raise their own types
        raise ModelError(f"invalid saved state: {error!r:.200}") from error
    for name, value in attributes.items():
        if not _is_learned(name) or not _is_declared(type(plugin), name):
            raise ModelError(f"{name!r} is not a learned attribute of {type(plugin).__name__}")
        setattr(plugin, name, value)


def load_or_compute(key: str, compute: Callable[[], Any]) -> Any:
    """Return the result of `compute`, from the cache if it is stored under `key`. It may hold what a state may."""
    return _parse_state(cached_bytes(key, lambda: dump_state(SimpleNamespace(value_=compute()))), ())["value_"]


def _is_learned(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_")


def _is_declared(cls: type, name: str) -> bool:
    """Return whether a saved state may set the attribute `name`.

    It never replaces a method. pyframe's own classes must assign or annotate it. Those of other packages may set
    attributes from helper functions, which cannot be detected.
    """
    if callable(getattr(cls, name, None)):
        return False
    if isinstance(descriptor := getattr(cls, name, None), property) and descriptor.fset is None:
        return False
    if not cls.__module__.startswith("pyframe."):
        return True
    return any(name in getattr(base, "__static_attributes__", ()) for base in cls.__mro__) or any(
        name in annotationlib.get_annotations(base, format=annotationlib.Format.FORWARDREF) for base in cls.__mro__
    )


def _parse_state(data: bytes, trusted_types: Sequence[str]) -> dict[str, Any]:
    arrays = load(data)

    def decode_node(node: Any) -> Any:
        match node:
            case list():
                return [decode_node(item) for item in node]
            case {"tuple": items}:
                return tuple(decode_node(items))
            case {"dict": pairs}:
                return dict(decode_node(pairs))
            case {"array": key, "shape": shape}:
                if list(arrays[key].shape) != shape:
                    raise ModelError(
                        f"the array {key} has the shape {list(arrays[key].shape)}, and should have {shape}"
                    )
                return arrays[key]
            case {"tensor": array, "dtype": str(dtype)}:
                return _create_tensor(decode_node(array), dtype)
            case {"skops": key}:
                return _load_estimator(arrays[key].tobytes(), trusted_types)
            case dict():
                raise ModelError(f"unknown node with the keys {list(node)!r:.80}")
        return node

    return {name: decode_node(node) for name, node in json.loads(arrays[LAYOUT].tobytes()).items()}


def _create_tensor(array: np.ndarray, dtype: str) -> Any:
    try:
        import torch
    except ImportError:
        raise UsageError("this model holds torch tensors: install torch, which is pyframe's extra 'train'") from None
    tensor = torch.from_numpy(array.copy())
    return tensor.bfloat16() if dtype == "bfloat16" else tensor


def _load_estimator(data: bytes, trusted_types: Sequence[str]) -> Any:
    """Load only what skops trusts, and classes that are defined in scikit-learn or under `trusted_types`."""
    import skops.io

    prefixes = ("sklearn.", *([trusted_types] if isinstance(trusted_types, str) else trusted_types))
    untrusted_types = skops.io.get_untrusted_types(data=data)
    if refused_types := [name for name in untrusted_types if not name.startswith(prefixes)]:
        raise ModelError(
            f"it holds objects of {', '.join(refused_types)}, which its plugin's `trusted_types` does not list"
        )
    if refused_types := [name for name in untrusted_types if not _is_defined_class(name, prefixes)]:
        raise ModelError(
            f"it names {', '.join(refused_types)}: only classes that are defined in a trusted package load"
        )
    return skops.io.loads(data, trusted=untrusted_types)


def _is_defined_class(name: str, prefixes: tuple[str, ...]) -> bool:
    """Return whether `name` is a class under its own module's name, rather than a function, a method or a re-export."""
    module_name, _, class_name = name.rpartition(".")
    prefix = max((prefix for prefix in prefixes if name.startswith(prefix)), key=len)
    if not _UNTRUSTED_SUBMODULES.isdisjoint(name.split(".")[prefix.count(".") :]):
        return False
    try:
        module = sys.modules.get(module_name) or import_module(module_name)
    except ImportError:
        return False
    definition = vars(module).get(class_name)
    return isinstance(definition, type) and (definition.__module__, definition.__name__) == (module_name, class_name)
