"""Finds the numbers and letters that label the items of a list, which nobody reads aloud."""

import re
from collections import defaultdict

#: "1.", "1)", "(1)", "a.", "a)", "(a)", or a number and a tab as a spreadsheet's rows are pasted.
_LABEL = r"\(?(?:[0-9]{1,3}|[A-Za-z])\)|(?:[0-9]{1,3}|[A-Za-z])\.(?![0-9])|[0-9]{1,3}(?=\t)"
#: An item follows on the same line, and is no label itself, so "1. 2. 3." and "a.m." stay words.
_MARKER = re.compile(rf"(?<!\S)(?:{_LABEL})(?=(?:[^\S\r\n]++|(?<![A-Za-z]\.))(?!{_LABEL})[^\s\d,.;:!?])")
_VALUE = re.compile(r"\w+")
#: The text before the first marker of a line or of a column.
_COLUMN_START = re.compile(r"(?:\A ?|[\r\n\t] ?|  )\Z")


def find_list_markers(text: str) -> list[re.Match[str]]:
    """Return the list markers of `text`, in order: labels of one style, each one more or less than another.

    They start lines or columns. Only a list that starts a line and is typed on that one line has them elsewhere.
    """
    by_style = defaultdict[str, list[re.Match[str]]](list)
    for match in _MARKER.finditer(text):
        by_style[_VALUE.sub("1" if match[0].strip("(.)").isdecimal() else "a", match[0])].append(match)
    markers = []
    for style, matches in by_style.items():
        candidates = [m for m in matches if _COLUMN_START.search(text, max(m.start() - 2, 0), m.start())]
        if len(candidates) == 1 and style != "a.":  # inside a line, "B." is an initial
            candidates = [match for match in matches if match.start() >= candidates[0].start()]
        ordinals = set(map(_parse_ordinal, candidates))
        markers += [m for m in candidates if {_parse_ordinal(m) - 1, _parse_ordinal(m) + 1} & ordinals]
    return sorted(markers, key=re.Match.start)


def _parse_ordinal(marker: re.Match[str]) -> int:
    value = marker[0].strip("(.)")
    return int(value) if value.isdecimal() else ord(value)
