"""Reads the TOML files of a language directory, which users edit by hand."""

import re
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pyframe._utils.errors import UsageError, format_unknown_name
from pyframe._utils.text import read_bytes

#: The shipped files are under 20 kB.
MAX_TABLE_MEGABYTES = 1
# tomllib's time and memory are quadratic in the parts of a dotted key. No key of a language file has more than three.
_DEEP_KEY = re.compile(r"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){32}""")
_TYPE_NAMES: dict[type, str] = {str: "a string", list: "an array", dict: "a table"}


@contextmanager
def open_table(
    path: Path, schema: dict[str, Any], *, required: bool = False, ignore_unknown_keys: bool = False
) -> Iterator[dict[str, Any]]:
    """Yield the table in the TOML file at `path`. An error raised inside the block becomes a UsageError naming it.

    Args:
        path: The file.
        schema: The expected type of each key: `str`, `object` for any, `[item]`, `{str: value}` for any keys, or a
            nested schema.
        required: Whether a missing file is an error. Otherwise it yields an empty table.
        ignore_unknown_keys: Whether a key that `schema` lacks is ignored. Otherwise it is an error.
    """
    content = read_bytes(path, MAX_TABLE_MEGABYTES) if required or path.exists() else b""
    try:
        text = content.decode("utf-8-sig")  # TOML is UTF-8 by its specification
        if _DEEP_KEY.search(text):
            raise RecursionError
        table = tomllib.loads(text)
        _check_types(table, schema, "", ignore_unknown_keys)
        yield table
    except RecursionError:
        raise UsageError(f"{path}: its values are nested too deeply") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    except KeyError as error:
        raise UsageError(f"{path}: {error} is missing") from error
    except ValueError as error:
        raise UsageError(f"{path}: {error}") from error


def _check_types(value: Any, schema: Any, key_path: str, ignore_unknown_keys: bool) -> None:
    if schema is object:
        return
    expected_type: type = str if schema is str else type(schema)
    if not isinstance(value, expected_type):
        type_name = _TYPE_NAMES[expected_type]
        raise ValueError(f"{key_path.lstrip('.')!r} has the wrong type; expected {type_name}")
    if isinstance(value, list):
        for item in value:
            _check_types(item, schema[0], key_path, ignore_unknown_keys)
    elif isinstance(value, dict):
        for key, item in value.items():
            if item_schema := schema.get(key, schema.get(str)):
                _check_types(item, item_schema, f"{key_path}.{key}", ignore_unknown_keys)
            elif not ignore_unknown_keys:
                location = f"in [{key_path.lstrip('.')}]: " if key_path else ""
                raise ValueError(location + format_unknown_name("key", repr(key)[1:-1][:40], schema))
