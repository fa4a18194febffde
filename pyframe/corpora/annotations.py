"""Parsers of an entry's expected phones and human annotations. Each raises InputError for an invalid value."""

import json
from collections.abc import Mapping
from contextlib import suppress
from itertools import islice
from typing import Any

from pyframe._utils.errors import InputError
from pyframe.corpora.values import format_value, is_missing, parse_number, parse_string

#: speechocean762's scores, each from 0 to 10.
WORD_SCORE_NAMES = ("accuracy", "stress", "total")
#: speechocean762's aspects of a sentence.
SENTENCE_SCORE_NAMES = ("accuracy", "fluency", "prosody", "total", "completeness")
#: Placeholders for a deletion and for an unknown phone: pyframe's, speechocean762's and L2-ARCTIC's.
_SPECIAL_LABELS = dict.fromkeys(("", "-", "<del>", "sil"), "") | dict.fromkeys(("?", "<unk>", "err"))


def decode_cell(value: Any) -> Any:
    """Return the list or object in the cell `value`, as JSON or pandas writes it, None for `NA`, or else `value`."""
    if not isinstance(value, str):
        return value
    if (text := value.strip()).startswith(("[", "{")):
        with suppress(ValueError, RecursionError):
            return json.loads(text.replace("'", '"').replace("None", "null"))
    return None if text in ("", "NA", "N/A", "n/a", "NaN", "NULL", "null", "None") else text


def parse_phones(value: Any, text: str | None) -> tuple[str, ...] | None:
    """Return a string of phones for each word of `text`. `value` is a list, or like `R EH D | S AH N`."""
    is_single_word = text is not None and len(text.split(None, 1)) == 1
    if is_single_word and isinstance(value, str) and value.strip():
        value = [value]  # within a word, "|" separates alternative pronunciations
    words = _split_words(value)
    if words is None:
        return None
    if not all(word and all(isinstance(phone, str) for phone in word) for word in words):
        raise InputError(f"'phones' must be one string of phones for each word, not {format_value(value)}")
    if is_single_word and all(len(word) == 1 for word in words):
        words = [[word[0] for word in words]]  # the phones of a single word, as a flat list
    return tuple(parse_string(" ".join(word), "phones") or "" for word in words)


def parse_marks(value: Any, phones: tuple[str, ...] | None) -> tuple[tuple[float, ...], ...] | None:
    """Return a mark from 0 to 2 for each of `phones`. `value` groups them by word, or is one flat list."""
    if is_missing(value) or (words := _group_by_word(value, phones, "marks")) is None:
        return None
    return tuple(tuple(_parse_score(mark, "mark", 2) for mark in word) for word in words)


def parse_transcribed_phones(value: Any, phones: tuple[str, ...] | None) -> tuple[tuple[str | None, ...], ...] | None:
    """Return the transcribed label of each of `phones`. In `value`, `-` is a deletion and `?` is unknown."""
    if (words := _group_by_word(value, phones, "transcribed_phones")) is None:
        return None
    return tuple(tuple(map(parse_transcribed_label, word)) for word in words)


def parse_transcribed_label(label: Any) -> str | None:
    """Return the phone `label`, "" if it denotes a deletion, or None if it denotes an unknown phone."""
    if label is None:
        return None
    if not isinstance(label, str):
        raise InputError(f"a transcribed phone must be text, not {format_value(label)}")
    text = parse_string(label, "transcribed_phones") or ""
    return _SPECIAL_LABELS.get(text.lower(), text)


def parse_inserted_phones(value: Any, phones: tuple[str, ...] | None) -> tuple[tuple[int, str], ...] | None:
    """Return the flat index into `phones` and the label of each insertion in `value`: `[[3, "AH"]]` or `3 AH`."""
    if value == []:
        return ()
    if (pairs := _split_words(value)) is None:
        return None
    if phones is None:
        raise InputError("'inserted_phones' needs 'phones', which its indices refer to")
    phone_count = sum(len(word.split()) for word in phones)
    insertions = []
    for pair in pairs:
        index = parse_number(pair[0], "index of an insertion") if len(pair) == 2 else -1.0
        if not (index.is_integer() and 0 <= index <= phone_count):
            raise InputError(f"an insertion is an index from 0 to {phone_count} and a phone, not {format_value(pair)}")
        insertions.append((int(index), parse_transcribed_label(pair[1]) or "?"))
    return tuple(insertions)


def parse_scores(value: Any, names: tuple[str, ...]) -> dict[str, float] | None:
    """Return the scores, 0 to 10, in the mapping `value`, whose keys are among `names`. None if there are none."""
    if value is None:
        return None
    if not isinstance(value, dict):
        raise InputError(f"scores must be an object with keys among {', '.join(names)}, not {format_value(value)}")
    scores = {}
    for key, score in value.items():
        if (name := "prosody" if key == "prosodic" else key) not in names:
            raise InputError(f"unknown score {format_value(key)}; expected one of: {', '.join(names)}")
        if not is_missing(score):
            scores[name] = _parse_score(score, f"{name} score", 10)
    return scores or None


def parse_word_scores(value: Any, columns: Mapping[str, Any], text: str | None) -> tuple[dict[str, float], ...] | None:
    """Return the scores of each word of `text`.

    Args:
        value: A list with a mapping of scores for each word, or None.
        columns: For each score name, its values word by word, as a list or as `10 8 9`.
        text: The prompt, whose words are separated by whitespace.
    """
    sequences = {
        name: [item for word in words for item in word]
        for name, cell in columns.items()
        if (words := _split_words(cell))
    }
    if value in (None, []) and not sequences:
        return None
    word_count = len((text or "").split())
    mappings = [{}] * word_count if value in (None, []) else value
    if not isinstance(mappings, list) or any(len(items) != word_count for items in (mappings, *sequences.values())):
        raise InputError(f"word scores need one value for each of the {word_count} words of the text")
    scores = tuple(
        (parse_scores(mapping, WORD_SCORE_NAMES) or {})
        | (parse_scores({name: items[index] for name, items in sequences.items()}, WORD_SCORE_NAMES) or {})
        for index, mapping in enumerate(mappings)
    )
    return scores if any(scores) else None


def _parse_score(value: Any, field: str, maximum: int) -> float:
    if not 0 <= (score := parse_number(value, field)) <= maximum:
        raise InputError(f"the {field} {score:g} is not from 0 to {maximum}")
    return score


def _group_by_word(value: Any, phones: tuple[str, ...] | None, field: str) -> list[list[Any]] | None:
    """Return the items of `value`, one for each of `phones`, in a list for each word."""
    words = _split_words(value)
    if words is None:
        return None
    if phones is None:
        raise InputError(f"'{field}' needs 'phones', to say which phone each value belongs to")
    counts, expected_counts = [len(word) for word in words], [len(word.split()) for word in phones]
    if counts not in (expected_counts, [sum(expected_counts)], [1] * sum(expected_counts)):
        raise InputError(f"the words have {format_value(expected_counts)} phones, but {format_value(counts)} {field}")
    items = (item for word in words for item in word)
    return [list(islice(items, count)) for count in expected_counts]


def _split_words(value: Any) -> list[list[Any]] | None:
    if isinstance(value, str):
        value = value.split("|") if value.strip() else None
    if value is None or value == []:
        return None
    if not isinstance(value, list):
        value = [value]
    return [word.split() if isinstance(word, str) else word if isinstance(word, list) else [word] for word in value]
