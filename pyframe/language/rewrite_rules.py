"""Context-sensitive rewrite rules over phones and stress, in the notation `target > replacement / left _ right`."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import translate
from typing import NamedTuple

from pyframe._utils.errors import format_unknown_name
from pyframe.language.lexicon import word_key
from pyframe.language.phones import PhoneSet
from pyframe.language.transcription import SILENCE
from pyframe.language.variants import UNKNOWN_STRESS

#: A phone id and its stress.
type Segment = tuple[int, int]

WORD_BOUNDARY: Segment = (SILENCE, UNKNOWN_STRESS)
_STRESS_BY_SUFFIX = {"0": 0, "1": 1, "2": 2, "-": UNKNOWN_STRESS}
_NOTATION = re.compile(r"([^>/]*)>([^>/]*)(?:/([^>/_]*)_([^>/_]*))?")


class Edit(NamedTuple):
    """Replaces the segments `start:end` of a pronunciation. `is_typical` is that of its rule."""

    start: int
    end: int
    replacement: tuple[Segment, ...]
    is_typical: bool


class _ContextElement(NamedTuple):
    segments: frozenset[Segment]
    #: "" for exactly one segment, "?" for at most one, "*" for any number.
    quantifier: str


class SpellingFilter:
    """Matches lower-case words against `patterns`: space-separated words, which may have shell wildcards."""

    def __init__(self, patterns: str) -> None:
        self._words = frozenset(word_key(patterns).split())
        wildcards = [translate(word) for word in self._words if not set(word).isdisjoint("*?[")]
        self._wildcard_pattern = re.compile("|".join(wildcards) or "(?!)")

    def __contains__(self, key: str) -> bool:
        return key in self._words or bool(self._wildcard_pattern.match(key))


@dataclass(frozen=True, slots=True)
class RewriteRule:
    """One optional sound change.

    Attributes:
        target: The segments that each consecutive position may hold. Empty for an insertion.
        replacements: The alternatives. A vowel whose stress is None takes that of the target.
        left: The context before the target, nearest element first.
        right: The context after the target.
        words: The spellings that the rule is limited to, or None for all.
        exceptions: The spellings that it skips.
        is_typical: Whether the accent's speakers usually apply it.
    """

    target: tuple[frozenset[Segment], ...]
    replacements: tuple[tuple[tuple[int, int | None], ...], ...]
    left: tuple[_ContextElement, ...]
    right: tuple[_ContextElement, ...]
    words: SpellingFilter | None
    exceptions: SpellingFilter
    is_typical: bool

    def find_edits(self, key: str, segments: Sequence[Segment], start: int) -> list[Edit]:
        """Return the edits whose target begins at one index.

        Args:
            key: The word's lower-case spelling.
            segments: WORD_BOUNDARY, the pronunciation, WORD_BOUNDARY, and any first segment of the next word.
            start: An index into `segments`. The edits index the pronunciation, so theirs are 1 lower.
        """
        end = start + len(self.target)
        matched = segments[start:end]
        if not (
            len(matched) == len(self.target)
            and all(map(frozenset.__contains__, self.target, matched, strict=True))
            and _match_context(self.right, segments[end:])
            and _match_context(self.left, segments[start - 1 :: -1])
            and (self.words is None or key in self.words)
            and key not in self.exceptions
        ):
            return []
        inherited = max((stress for _, stress in matched), default=UNKNOWN_STRESS)
        return [
            Edit(
                start - 1,
                end - 1,
                tuple((phone, inherited if stress is None else stress) for phone, stress in replacement),
                self.is_typical,
            )
            for replacement in self.replacements
        ]


class RuleParser:
    """Parses rules over the phone set `phones`. `classes` has the space-separated members of each named class."""

    def __init__(self, phones: PhoneSet, classes: Mapping[str, str]) -> None:
        self._phones = phones
        self._symbols: dict[str, frozenset[Segment]] = {
            name: frozenset((phone, stress) for stress in _STRESS_BY_SUFFIX.values())
            for phone, name in enumerate(phones.names)
            if phone != SILENCE
        }
        vowels = [name for name, is_vowel in zip(phones.names, phones.is_vowel, strict=True) if is_vowel]
        consonants = [name for name in self._symbols if name not in vowels]
        self._symbols |= {"vowel": self._parse_symbols(vowels), "consonant": self._parse_symbols(consonants)}
        for name, members in classes.items():
            if name in self._symbols:
                raise ValueError(f"the class '{name}' has the name of a phone or of a built-in class")
            self._symbols[name] = self._parse_symbols(members.split())

    def parse_rule(self, table: Mapping[str, str], is_typical: bool) -> RewriteRule:
        """Return the rule in `table`, which has `change` and may have `words` and `except`. Raises ValueError."""
        change = table["change"]
        try:
            notation = _NOTATION.fullmatch(change)
            if not notation:
                raise ValueError("expected 'target > replacement' or 'target > replacement / left _ right'")
            target, replacements, left, right = notation.groups("")
            if not target.strip() and not (left.strip() or right.strip()):
                raise ValueError("an insertion needs a context")
            return RewriteRule(
                tuple(self._parse_symbols(element.split("|")) for element in target.split()),
                tuple(tuple(map(self._parse_output, names.split())) for names in replacements.split("|")),
                tuple(map(self._parse_context_element, reversed(left.split()))),
                tuple(map(self._parse_context_element, right.split())),
                SpellingFilter(table["words"]) if "words" in table else None,
                SpellingFilter(table.get("except", "")),
                is_typical,
            )
        except ValueError as error:
            raise ValueError(f"in the rule {change[:80]!r}: {error}") from None

    def _parse_context_element(self, element: str) -> _ContextElement:
        quantifier = element[-1] if element[-1] in "?*" else ""
        symbols = element.removesuffix(quantifier).split("|")
        segments = self._parse_symbols(symbol for symbol in symbols if symbol != "#")
        return _ContextElement(segments | {WORD_BOUNDARY} if "#" in symbols else segments, quantifier)

    def _parse_symbols(self, symbols: Iterable[str]) -> frozenset[Segment]:
        segments: set[Segment] = set()
        for name, stress in map(self._split_stress, symbols):
            segments.update(segment for segment in self._symbols[name] if stress in (None, segment[1]))
        return frozenset(segments)

    def _parse_output(self, symbol: str) -> tuple[int, int | None]:
        name, stress = self._split_stress(symbol)
        if name not in self._phones.names:
            raise ValueError(f"a replacement must list phones, but '{name}' is a class")
        phone = self._phones.names.index(name)
        return phone, stress if self._phones.is_vowel[phone] else UNKNOWN_STRESS

    def _split_stress(self, symbol: str) -> tuple[str, int | None]:
        if symbol in self._symbols:
            return symbol, None
        if symbol[:-1] in self._symbols and symbol[-1] in _STRESS_BY_SUFFIX:
            return symbol[:-1], _STRESS_BY_SUFFIX[symbol[-1]]
        raise ValueError(format_unknown_name("phone or class", symbol[:40], self._symbols))


def _match_context(elements: Sequence[_ContextElement], segments: Sequence[Segment]) -> bool:
    """Return whether `elements` match a prefix of `segments`. It tracks every match length, so it never backtracks."""
    lengths = {0}
    for members, quantifier in elements:
        extended = set(lengths) if quantifier else set()
        for length in lengths:
            for index in range(length, len(segments)):
                if segments[index] not in members:
                    break
                extended.add(index + 1)
                if quantifier != "*":
                    break
        if not extended:
            return False
        lengths = extended
    return True
