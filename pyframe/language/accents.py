"""An accent: the pronunciations that are accepted after the lexicon's own."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import chain, combinations, islice
from pathlib import Path
from typing import Any

from pyframe._utils.cache import digest
from pyframe._utils.errors import format_unknown_name
from pyframe.language.lexicon import word_key
from pyframe.language.phones import PhoneSet
from pyframe.language.rewrite_rules import WORD_BOUNDARY, Edit, RewriteRule, RuleParser, Segment
from pyframe.language.tables import open_table
from pyframe.language.transcription import MAX_PRONUNCIATION_COUNT, MAX_WORD_PHONE_COUNT
from pyframe.language.variants import UNKNOWN_STRESS, Variants, merge_variants
from pyframe.language.words import Word

#: Alignment time is linear in the pronunciations. This admits every combination of four independent changes.
MAX_ADDED_COUNT = 15
#: Bounds the time for one word whose candidates are mostly duplicates or conflicts.
_MAX_CANDIDATE_COUNT = 256
#: A corpus repeats a few thousand words, each before a few different phones.
_CACHE_SIZE = 32_768

_RULES_SCHEMA = [dict.fromkeys(("change", "words", "except"), str)]
ACCENT_SCHEMA = {
    "extends": str,
    **dict.fromkeys(("typical", "optional"), _RULES_SCHEMA),
    **{key: {str: str} for key in ("classes", "words", "weak_forms")},
}

type _Form = tuple[Segment, ...]


class Accent:
    """The rules and word lists of one accent file, and of those that it extends. Threads can share one.

    Args:
        path: The file.
        phones: The phone set.
        available: The files that `extends` may name, by accent name.

    Attributes:
        name: The file's name without its suffix.
        path: The file.
        key: A cache key of its content, and of the content that it extends.
    """

    def __init__(self, path: Path, phones: PhoneSet, available: Mapping[str, Path]) -> None:
        self.name, self.path = path.stem, path
        with open_table(path, ACCENT_SCHEMA, required=True) as table:
            self.key = digest(repr(table))
            self._classes: dict[str, str] = table.get("classes", {})
            self._listed_variants = _parse_word_table(table.get("words", {}), phones)
            self._weak_variants = _parse_word_table(table.get("weak_forms", {}), phones)
            self._rules: list[RewriteRule] = []
            if "extends" in table:
                # Without this file among them, a cycle ends at an unknown name.
                others = {name: other for name, other in available.items() if not other.samefile(path)}
                if table["extends"] not in others:
                    raise ValueError(format_unknown_name("accent to extend", table["extends"][:40], others))
                self._inherit_accent(Accent(others[table["extends"]], phones, others))
            self._rules[:0] = self._parse_rules(table, phones)
        self._insertion_rules = [rule for rule in self._rules if not rule.target]
        self._rules_by_segment: dict[Segment, list[RewriteRule]] = {}
        for rule in self._rules:
            for segment in rule.target[0] if rule.target else ():
                self._rules_by_segment.setdefault(segment, []).append(rule)

    def expand_word(self, word: Word, next_word: Word | None) -> Word:
        """Return `word` with at most MAX_ADDED_COUNT more pronunciations, after its own.

        Args:
            word: A word as the lexicon or the guesser pronounces it.
            next_word: The word that follows with no punctuation between them, if any.
        """
        next_segment = None
        if next_word:
            next_segment = (
                next_word.pronunciations[0][0],
                next_word.stress[0][0] if next_word.stress else UNKNOWN_STRESS,
            )
        expanded = _expand_cached(self, word.copy_with_span(None), next_segment)
        return expanded.copy_with_span(word.character_span)

    def generate_forms(self, key: str, variants: Variants, next_segment: Segment | None) -> Iterator[_Form]:
        """Yield the accepted forms of a word, with duplicates. Those with the fewest optional changes come first.

        Args:
            key: The word's lower-case spelling.
            variants: Its own pronunciations.
            next_segment: The first segment of the next word, or None before a pause.
        """
        weak_variants = self._weak_variants.get(key, {}) if next_segment else {}
        forms = [
            tuple(zip(phones, pattern, strict=True))
            for phones, patterns in merge_variants(
                [variants, self._listed_variants.get(key, {}), weak_variants]
            ).items()
            for pattern in patterns
        ]
        edit_lists = [self._find_edits(key, form, next_segment) for form in forms]
        for change_count in range(max(map(len, edit_lists)) + 1):
            for form, edits in zip(forms, edit_lists, strict=True):
                typical_edits = [edit for edit in edits if edit.is_typical]
                for changes in combinations(edits, change_count):
                    if typical_edits:  # each change adds an edit to the typical form, or undoes one
                        added_edits = [edit for edit in changes if not edit.is_typical]
                        yield _apply_edits(form, added_edits + [edit for edit in typical_edits if edit not in changes])
                    yield _apply_edits(form, changes)

    def _find_edits(self, key: str, form: _Form, next_segment: Segment | None) -> list[Edit]:
        segments = (WORD_BOUNDARY, *form, WORD_BOUNDARY, *([next_segment] if next_segment else []))
        edits = (
            edit
            for start in range(1, len(form) + 2)
            for rule in chain(self._rules_by_segment.get(segments[start], ()), self._insertion_rules)
            for edit in rule.find_edits(key, segments, start)
        )
        return list(dict.fromkeys(edits))

    def _parse_rules(self, table: Mapping[str, Any], phones: PhoneSet) -> list[RewriteRule]:
        parser = RuleParser(phones, self._classes)
        return [
            parser.parse_rule(rule, is_typical=kind == "typical")
            for kind in ("typical", "optional")
            for rule in table.get(kind, [])
        ]

    def _inherit_accent(self, parent: Accent) -> None:
        self.key = digest(self.key, parent.key)
        self._classes = parent._classes | self._classes
        self._rules = list(parent._rules)
        for own, inherited in (
            (self._listed_variants, parent._listed_variants),
            (self._weak_variants, parent._weak_variants),
        ):
            own.update({key: merge_variants([own.get(key, {}), variants]) for key, variants in inherited.items()})


@lru_cache(maxsize=_CACHE_SIZE)
def _expand_cached(accent: Accent, word: Word, next_segment: Segment | None) -> Word:
    variants = dict(word.get_variants())
    max_count = min(len(variants) + MAX_ADDED_COUNT, MAX_PRONUNCIATION_COUNT)
    phone_count = sum(map(len, variants))
    forms = accent.generate_forms(word_key(word.text), word.get_variants(), next_segment)
    for form in filter(None, islice(forms, _MAX_CANDIDATE_COUNT)):
        phones, pattern = zip(*form, strict=True)
        if phones not in variants:
            phone_count += len(phones)
            if len(variants) == max_count or phone_count > MAX_WORD_PHONE_COUNT:
                break
            variants[phones] = (pattern,)
        elif phones not in word.pronunciations:
            variants |= merge_variants([{phones: variants[phones]}, {phones: (pattern,)}])
    expanded = Word.from_variants(word.text, variants, word.guessed, word.is_heteronym)
    return replace(expanded, guessed_forms=word.guessed_forms)


def _apply_edits(form: _Form, edits: Sequence[Edit]) -> _Form:
    """Apply `edits` to `form` simultaneously. Of two that overlap, the earlier one in `edits` is applied."""
    selected: list[Edit] = []
    for edit in edits:
        if not any(edit[:2] == other[:2] or (edit.start < other.end and other.start < edit.end) for other in selected):
            selected.append(edit)
    segments = list(form)
    for edit in sorted(selected, reverse=True):
        segments[edit.start : edit.end] = edit.replacement
    return tuple(segments)


def _parse_word_table(table: Mapping[str, str], phones: PhoneSet) -> dict[str, Variants]:
    variants_by_word = {}
    for word, transcriptions in table.items():
        try:
            variants_by_word[word_key(word)] = phones.parse_variants(transcriptions)
        except ValueError as error:
            raise ValueError(f"in the word {word[:40]!r}: {error}") from None
    return variants_by_word
