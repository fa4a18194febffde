"""Finds and parses recipe files, and merges a recipe into the one that it extends."""

import tomllib
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pyframe._utils.errors import UsageError, format_unknown_name
from pyframe._utils.text import read_bytes
from pyframe.plugin.settings import MAX_DEPTH

RECIPE_DIRECTORY = Path(__file__).parent.parent / "recipes"
#: The built-in recipes have about 1 kB.
MAX_RECIPE_MEGABYTES = 1
#: The tables that hold one table for each plugin.
_PLUGIN_GROUPS = ("features", "detectors", "scorers", "raters", "anti_phonemes")


def select_default_recipe(has_language: bool) -> str:
    """Return the built-in recipe that applies where none is named. `has_language` says that a language is selected."""
    return "new-language" if has_language else "default"


def find_recipe_file(name: str | Path, directory: Path = Path()) -> Path:
    """Return the file of `name`: a built-in recipe, or a path relative to `directory`."""
    built_in = {path.stem: path for path in RECIPE_DIRECTORY.glob("[!_]*.toml")}
    path = built_in.get(str(name), directory / name)
    if not path.exists():
        raise UsageError(f"{path}: no such file" if path.suffix else format_unknown_name("recipe", str(name), built_in))
    if not path.is_file():
        raise UsageError(f"{path}: a recipe must be a regular file, not a directory, pipe or device")
    return path


def read_recipe_tables(path: Path, has_base: bool = False, descendants: tuple[Path, ...] = ()) -> dict[str, Any]:
    """Parse a recipe file, and merge it into the recipe that its key `extends` names.

    Args:
        path: The file.
        has_base: Whether a model supplies the missing tables. Otherwise a recipe that names no feature and no
            detector extends the result of `select_default_recipe`.
        descendants: The files that extend this one.

    Returns:
        The merged tables. `language` and `training.teacher` are relative to the working directory.
    """
    data = read_bytes(path, MAX_RECIPE_MEGABYTES)
    with translate_recipe_errors(path):
        # TOML is UTF-8. PowerShell's redirection writes UTF-16, with a byte-order mark.
        tables = tomllib.loads(data.decode("utf-16" if data.startswith((BOM_UTF16_LE, BOM_UTF16_BE)) else "utf-8-sig"))
        if isinstance(tables.get("language"), str):
            tables["language"] = str(path.parent / tables["language"])
        training = tables.get("training")
        if (
            isinstance(training, dict)
            and isinstance(teacher := training.get("teacher"), str)
            and teacher not in ("", "default")
        ):
            training["teacher"] = str(path.parent / teacher)
        default_name = select_default_recipe("language" in tables)
        is_complete = has_base or not tables or not tables.keys().isdisjoint(("feature", "features", "detectors"))
        if (parent_name := tables.pop("extends", None if is_complete else default_name)) is None:
            return tables
        if not isinstance(parent_name, str):
            raise ValueError(f'extends must name a recipe, such as "default", and cannot be {parent_name!r:.80}')
        parent = find_recipe_file(parent_name, path.parent)
        if any(map(parent.samefile, (path, *descendants))) or len(descendants) >= MAX_DEPTH:
            raise ValueError(f"extends = {parent_name!r:.80} makes a cycle, or a chain of over {MAX_DEPTH} recipes")
        return _merge_recipes(read_recipe_tables(parent, has_base, (path, *descendants)), tables)


@contextmanager
def translate_recipe_errors(path: Path) -> Iterator[None]:
    """Turn a failure to parse or validate the recipe at `path` into a UsageError that names it."""
    try:
        yield
    except RecursionError:
        raise UsageError(f"{path}: nested deeper than the limit of {MAX_DEPTH} levels") from None
    except UnicodeError as error:
        raise UsageError(f"{path}: not valid UTF-8 ({error}); save it as UTF-8 text") from None
    except ValueError as error:
        raise UsageError(f"{path}: {error}") from None


def _merge_recipes(parent: Mapping[str, Any], child: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(parent)
    for key, value in child.items():
        if key not in _PLUGIN_GROUPS or not isinstance(value, dict) or not isinstance(parent.get(key, {}), dict):
            merged[key] = _merge_settings(key, parent.get(key), value)
            continue
        merged[key] = group = dict(parent.get(key, {}))
        for name, table in value.items():
            if table is not False:
                group[name] = _merge_settings(name, group.get(name), table)
            elif group.pop(name, None) is None:
                raise ValueError(f"in [{key}]: {format_unknown_name('table to remove', name[:80], group)}")
    return merged


def _merge_settings(name: str, parent: Any, child: Any) -> Any:
    """Override the settings of the table `name`. One that selects another plugin inherits none."""
    if not (isinstance(parent, dict) and isinstance(child, dict)):
        return child
    plugin = parent.get("plugin", name)
    return parent | child if child.get("plugin", plugin) == plugin else child
