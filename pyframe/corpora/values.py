"""Parsers of single values in a manifest, table or label file. Each raises InputError for an invalid value."""

import math
import re
import reprlib
from typing import Any
from unicodedata import normalize

from pyframe._utils.errors import InputError

#: A decimal number with a point or a comma. Possessive quantifiers keep matching linear.
NUMBER_PATTERN = r"[-+−]?(?:[0-9]++[.,]?[0-9]*+|[.,][0-9]++)(?:[eE][-+]?[0-9]++)?"
_NUMBER = re.compile(NUMBER_PATTERN)
#: Thousands separators that cannot be decimal marks: `1,200.5`, `1.200,5`, `1 200`, `1,200,500`.
_GROUPED_NUMBER = re.compile(r"[-+−]?[0-9]{1,3}([,. '’])[0-9]{3}(?:\1[0-9]{3})*(?:(?!\1)[.,][0-9]+)?")
#: How R, pandas, databases and people write an empty cell.
_MISSING_VALUES = frozenset(("", "na", "n/a", "nan", "null", "none", "<na>", "\\n", "-", "–", "—"))
#: What Excel exports for a formula that failed.
_SPREADSHEET_ERRORS = frozenset(("#N/A", "#REF!", "#NAME?", "#VALUE!", "#DIV/0!", "#NUM!", "#NULL!", "#SPILL!"))
#: Stereo names, and the letters of Kaldi's `reco2file_and_channel`.
_CHANNEL_NAMES = {"left": 0, "l": 0, "right": 1, "r": 1} | {letter: index for index, letter in enumerate("abcdefgh")}
#: JSON can encode an unpaired surrogate, and UTF-8 cannot.
_SURROGATE = re.compile("[\ud800-\udfff]")
_REPR = reprlib.Repr(maxstring=60, maxlevel=3)


def normalize_name(name: str) -> str:
    """Return the column `name` in lower case, without spaces, punctuation or a parenthesized remark."""
    return re.sub(r"\([^()]*\)|[\W_]", "", name.casefold())


def format_value(value: Any) -> str:
    """Return the `repr` of `value` for an error message, in at most 60 characters."""
    return text if len(text := _REPR.repr(value)) <= 60 else text[:57] + "..."


def is_missing(value: Any) -> bool:
    """Return whether `value` is None, blank or a placeholder such as `NA`. Not for prompts, where `none` is a word."""
    return value is None or (isinstance(value, str) and value.strip().lower() in _MISSING_VALUES)


def parse_string(value: Any, field: str) -> str | None:
    """Return `value` as stripped text, or None if it is blank. `field` names it in an error."""
    if isinstance(value, bool) or not isinstance(value, str | int | float | None):
        raise InputError(f"'{field}' must be text, not {format_value(value)}")
    if value is None or (isinstance(value, float) and math.isnan(value)):  # pandas writes NaN for an empty cell
        return None
    text = str(value).strip()
    if text in _SPREADSHEET_ERRORS:
        raise InputError(f"'{field}' is the spreadsheet error {text}")
    if not text.isascii() and _SURROGATE.search(text):
        raise InputError(f"'{field}' has an unpaired surrogate: {format_value(text)}")
    # One speaker must not become two by Unicode normalization. Ids and paths are kept as they are.
    return (normalize("NFC", text) if field == "speaker" else text) or None


def parse_number(value: Any, field: str) -> float:
    """Return `value` as a finite number, with a decimal point or comma. `field` names it in an error."""
    text = normalize("NFKC", str(value)).strip() if isinstance(value, str | int | float) else ""
    if not _NUMBER.fullmatch(text) and (grouped := _GROUPED_NUMBER.fullmatch(text)):
        text = text.replace(grouped[1], "")
    if "," in text and re.fullmatch("[-+−]?[1-9][0-9]{0,2},[0-9]{3}", text):
        raise InputError(
            f"the {field} '{text}' is ambiguous, as the comma may mark thousands or decimals; "
            f"write {text.replace(',', '')} or {text.replace(',', '.')}"
        )
    if _NUMBER.fullmatch(text) and math.isfinite(number := float(text.replace(",", ".").replace("−", "-"))):
        return number
    raise InputError(f"the {field} {format_value(value)} is not a number")


def parse_age(value: Any) -> float | None:
    """Return years, from a number or the clinical form `4;6`. Any other `value`, such as `adult`, gives None."""
    if not isinstance(value, str | int | float):
        return None
    if clinical := re.fullmatch(r"([0-9]{1,3});([0-9]{1,2})", str(value).strip()):
        return int(clinical[1]) + int(clinical[2]) / 12
    try:
        return age if (age := parse_number(value, "age")) >= 0 else None
    except InputError:
        return None


def parse_channel(value: Any) -> int | None:
    """Return the 0-based channel index of `value`: a number, `left`, `right`, or a letter from `A` on.

    A description that selects no channel, such as `both` or `telephone`, gives None.
    """
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    if is_missing(value):
        return None
    text = str(value).strip().lower() if isinstance(value, str | int | float) else ""
    if text in _CHANNEL_NAMES:
        return _CHANNEL_NAMES[text]
    if index := re.fullmatch(r"([0-9]{1,3})(?:[.,]0+)?", text):
        return int(index[1])
    if len(text) > 1 and isinstance(value, str) and not re.search(r"\d|\b(left|right|[ablr])\b", text):
        return None
    raise InputError(f"the channel {format_value(value)} is not a 0-based index, 'left', 'right', 'A' or 'B'")
