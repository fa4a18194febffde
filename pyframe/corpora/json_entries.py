"""The entries of a JSON Lines file or JSON array, parsed one at a time so that memory use is bounded."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pyframe._utils.errors import UsageError
from pyframe._utils.text import read_text
from pyframe.corpora.fields import Row
from pyframe.corpora.layouts import MAX_ENTRY_COUNT, check_entry_count, count_entries
from pyframe.corpora.rows import MAX_ENTRY_CHARACTERS
from pyframe.corpora.values import format_value

#: Whitespace, commas, byte-order marks, comments and Markdown fences between entries.
_SEPARATOR = re.compile(r"(?:[\s,\ufeff]++|/\*(?s:.){0,10000}?\*/|[#/`][^\n]*+)*+")
#: Most entries fit in the first window. It grows until one does.
_FIRST_WINDOW_CHARACTERS = 2048
#: A file with this many invalid entries in a row is not a manifest.
_MAX_CONSECUTIVE_ERRORS = 1000
#: A truncated window fails at most this far from its end: the length of an escaped surrogate pair.
_MAX_TOKEN_CHARACTERS = 12


class _DuplicateKeyError(ValueError):
    pass


def _build_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    values = dict(pairs)
    if len(values) < len(pairs):
        for key, value in pairs:
            if value is not values[key] and value != values[key]:
                raise _DuplicateKeyError(f"the key {format_value(key)} occurs twice, with different values")
    return values


_DECODER = json.JSONDecoder(object_pairs_hook=_build_object)
#: Without the hook, which counting entries does not need.
_COUNTING_DECODER = json.JSONDecoder()


def read_json_rows(path: Path) -> Iterator[Row]:
    """Return the objects in `path`: one a line, indented, or in one array. An invalid one is a row with a `problem`."""
    text = read_text(path)
    if max(text.count(character) for character in "{,\n") >= MAX_ENTRY_COUNT:
        check_entry_count(count_entries(_parse_entries(text, path, _COUNTING_DECODER)), path)
    return (Row(f"{path} {location}", *entry) for location, *entry in _parse_entries(text, path, _DECODER))


def _skip_separators(text: str, offset: int) -> int:
    return separator.end() if (separator := _SEPARATOR.match(text, offset)) else offset


def _parse_entries(text: str, path: Path, decoder: json.JSONDecoder) -> Iterator[tuple[str, Any, Any]]:
    """Yield the location, object and problem of each entry."""
    offset = _skip_separators(text, 0)
    in_array = text.startswith("[", offset)
    offset += in_array
    line_number, previous_offset, entry_number, error_count = 1, 0, 0, 0
    while (offset := _skip_separators(text, offset)) < len(text):
        if in_array and text[offset] == "]":
            in_array, offset = False, offset + 1
            continue
        line_number, previous_offset = line_number + text.count("\n", previous_offset, offset), offset
        entry_number += 1
        location = f"entry {entry_number}" if in_array else f"line {line_number}"
        try:
            value, offset = _decode_value(text, offset, decoder)
            problem = None if isinstance(value, dict) else "not a JSON object"
        except OverflowError as error:
            raise UsageError(f"{path} {location}: {error}") from None
        except (ValueError, RecursionError) as error:
            problem = _describe_error(error, line_number)
            if in_array:  # the start of the next entry is unknown
                raise UsageError(f"{path} {location}: {problem}") from None
        if problem is None:
            error_count = 0
            yield location, value, None
            continue
        if (error_count := error_count + 1) == _MAX_CONSECUTIVE_ERRORS:
            raise UsageError(f"{path} {location}: {problem}, and the {error_count - 1} entries before it are invalid")
        if not in_array:  # resume on the next line, or after an indented object at the next unindented one
            terminator = "\n{" if text.startswith("{\n", offset) else "\n"
            offset = text.find(terminator, offset) + 1 or len(text)
        yield location, {}, problem
    if in_array:
        raise UsageError(f"{path}: truncated: the JSON array has no closing ']'")


def _decode_value(text: str, offset: int, decoder: json.JSONDecoder) -> tuple[Any, int]:
    """Return the JSON value at `offset` in `text` and its end offset. Raises OverflowError above the size limit."""
    window = _FIRST_WINDOW_CHARACTERS
    while True:
        try:
            value, length = decoder.raw_decode(text[offset : offset + window])
            return value, offset + length
        except json.JSONDecodeError as error:
            is_at_window_end = error.pos >= window - _MAX_TOKEN_CHARACTERS or error.msg.startswith("Unterminated")
            if offset + window >= len(text) or not is_at_window_end:
                raise
        if window == MAX_ENTRY_CHARACTERS:
            raise OverflowError(f"longer than the limit of {MAX_ENTRY_CHARACTERS:,} characters for an entry")
        window = min(8 * window, MAX_ENTRY_CHARACTERS)


def _describe_error(error: Exception, first_line_number: int) -> str:
    if isinstance(error, json.JSONDecodeError):
        line = f"line {first_line_number + error.lineno - 1}, " if error.lineno > 1 else ""
        return f"not JSON ({error.msg.removesuffix(' at').lower()} at {line}column {error.colno})"
    if isinstance(error, _DuplicateKeyError):
        return str(error)
    return "not readable JSON (too deeply nested, or a number is too long)"
