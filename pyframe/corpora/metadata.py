"""`Utterance.metadata`: the attributes of an entry that results can be grouped by."""

import json
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

from pyframe.corpora.values import normalize_name

#: Normalized column names that are synonyms of the two standard keys.
_KEYS = dict.fromkeys(("sex", "gender"), "sex") | dict.fromkeys(
    ("firstlanguage", "l1", "nativelanguage", "mothertongue"), "first_language"
)
#: Kaldi's and TIMIT's letters, and Common Voice's labels.
_SEXES = dict.fromkeys(("f", "female", "female_feminine"), "female") | dict.fromkeys(
    ("m", "male", "male_masculine"), "male"
)


def build_metadata(values: Mapping[str, Any]) -> dict[str, str]:
    """Return the non-empty `values` as text, with one spelling of the keys `sex` and `first_language`."""
    metadata: dict[str, str] = {}
    for name, value in values.items():
        if (key := _get_key(name)) in metadata:  # both "sex" and "gender"
            key = name
        if text := _format_text(value):
            metadata[key] = _SEXES.get(text.lower(), text) if key == "sex" else text
    return metadata


@lru_cache(maxsize=1024)
def _get_key(name: str) -> str:
    return _KEYS.get(normalize_name(name), _format_text(name))


def _format_text(value: Any) -> str:
    if isinstance(value, str):
        return value.strip().encode(errors="replace").decode()  # JSON allows unpaired surrogates
    with suppress(RecursionError):
        return "" if value is None or value != value else _format_text(json.dumps(value, ensure_ascii=False))
    return ""
