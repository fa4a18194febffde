"""Splits the IPA transcriptions of a lexicon into phones, and so finds a language's phone inventory."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import pairwise
from pathlib import Path

from pyframe._utils.errors import InputError, UsageError
from pyframe.language import ipa
from pyframe.language.lexicon import is_heading_or_filler, read_lexicon_lines, split_entry
from pyframe.language.mojibake import check_encoding
from pyframe.language.transcription import ALTERNATIVE_SEPARATOR

#: A lexicon with more unusable lines than this is not in IPA. espeak-ng 1.51 leaves "??" in 1% of German words.
MAX_SKIPPED_FRACTION = 0.1
#: Enough for a compound of 100 letters, with spaces and marks.
MAX_TRANSCRIPTION_LENGTH = 500
#: Two unmarked vowels are a diphthong if this fraction of the transcriptions has them. A heuristic.
_MIN_DIPHTHONG_FRACTION = 0.005
_AFFRICATES = frozenset(["pf", "ts", "dz", "tʃ", "dʒ", "tɕ", "dʑ", "tʂ", "dʐ", "ʈʂ", "ɖʐ", "tɬ", "dɮ", "cç", "ɟʝ"])
_GLIDES = "jwɥ"
# espeak-ng marks a word that it reads by another language's rules: "(en)ˈeəpɔːt(de)".
_LANGUAGE_SWITCH = re.compile(f"\\((?:{ipa.TIE}?[a-z-]){{2,12}}\\)")
_OPTIONAL_PART = re.compile(r"\(([^()]*)\)")
_BREAKS = ".‿-"
#: The stress and length marks, and the IPA letters without a capital, which alphabets with case therefore lack.
_IPA_ONLY_CHARACTERS = frozenset("ˈˌː").union(c for c in map(chr, range(0x250, 0x2B0)) if c.upper() == c)
#: The columns are swapped if this fraction of the words has such a character, and fewer transcriptions do. A heuristic.
_MIN_SWAPPED_FRACTION = 0.25
#: A shorter first cell with diacritics may be IPA, as "kãw" is for "cão". A heuristic.
_MIN_ACCENTED_HEADING_LENGTH = 8
_STRESS_DIGITS = {"0": "", "1": "ˈ", "2": "ˌ"}
_SPELLING_VARIANTS = str.maketrans({"g": "ɡ", "'": "ˈ", "_": " "})


@dataclass(frozen=True)
class Transcription:
    """One pronunciation in a lexicon.

    Attributes:
        word: Its spelling.
        groups: The clusters of each run between spaces. A stress mark or a break is a cluster too.
        is_foreign: Whether it is marked as another language's.
    """

    word: str
    groups: list[list[str]]
    is_foreign: bool


@dataclass(frozen=True)
class SegmentedLexicon:
    """A lexicon whose transcriptions are split into phones.

    Attributes:
        entries: Each word with its symbols: normalized phones, and stress marks.
        phone_counts: The occurrences of each phone, outside the words that are marked as another language's.
        skipped: Why each unusable line was left out, by line number.
    """

    entries: list[tuple[str, list[str]]]
    phone_counts: Counter[str]
    skipped: dict[int, str]


def is_vowel_symbol(symbol: str) -> bool:
    """Return whether the normalized phone `symbol` is a syllable nucleus."""
    clusters = ipa.split_clusters(symbol)
    return any(ipa.SYLLABIC in c or (c[0] in ipa.VOWEL_CHART and ipa.NON_SYLLABIC not in c) for c in clusters)


def segment_lexicon(path: Path, is_letter: Callable[[str], bool], ignored_marks: str = "") -> SegmentedLexicon:
    """Read an IPA lexicon, with or without spaces between its phones.

    Args:
        path: The file, in any format of `read_lexicon_lines`.
        is_letter: Whether a character is a base letter of the IPA.
        ignored_marks: Normalized marks to drop.

    Raises:
        UsageError: More than MAX_SKIPPED_FRACTION of the lines are unusable, or the IPA comes before the words.
    """
    transcriptions: list[Transcription] = []
    skipped: dict[int, str] = {}
    lines = read_lexicon_lines(path)
    if _has_swapped_columns(lines.values()):
        raise UsageError(f"{path}: the first column has the IPA; put the words first, or add the headings ipa and word")
    for line_number, line in lines.items():
        if " " in line.partition("\t")[0].strip() and "\t" in line:
            continue  # a phrase, whose words a prompt looks up one by one
        word, cells = split_entry(line)
        try:
            if len(word) > 1:
                check_encoding(word)
            if not (cells and is_heading_or_filler(word, cells[0])):
                if cells and not (transcriptions or skipped) and _is_title(word, cells[0]):
                    raise InputError("this may be a title; if it is an entry, put its IPA between slashes")
                transcriptions += list(_parse_cells(word, cells, is_letter, ignored_marks))
        except InputError as error:
            skipped[line_number] = f"'{word[:40]}': {error}"
    if len(skipped) > max(MAX_SKIPPED_FRACTION * len(lines), 1) or (skipped and not transcriptions):
        line_number, cause = next(iter(skipped.items()))
        raise UsageError(
            f"{path}, line {line_number}, {cause}; {len(skipped):,} of {len(lines):,} lines are unusable, "
            "so this is not a lexicon of words and their IPA"
        )
    if not transcriptions:
        raise UsageError(f"{path}: the lexicon has no words")

    segmenter = _Segmenter(transcriptions)
    entries = [(item.word, segmenter.split_phones(item)) for item in transcriptions]
    has_native = not all(item.is_foreign for item in transcriptions)
    native = (
        entry for entry, item in zip(entries, transcriptions, strict=True) if not (item.is_foreign and has_native)
    )
    counts = Counter(symbol for _, symbols in native for symbol in symbols if symbol not in ipa.STRESS_MARKS)
    return SegmentedLexicon(entries, counts, skipped)


def _has_swapped_columns(lines: Collection[str]) -> bool:
    """Return whether the first column of `lines` has IPA more often than the others do."""
    columns = [(line.partition("\t")[0] if "\t" in line else split_entry(line)[0], line) for line in lines]
    first_count = sum(not _IPA_ONLY_CHARACTERS.isdisjoint(first) for first, _ in columns)
    other_count = sum(not _IPA_ONLY_CHARACTERS.isdisjoint(line.replace(first, "", 1)) for first, line in columns)
    return first_count > max(other_count, _MIN_SWAPPED_FRACTION * len(lines))


def _is_ascii_text(cell: str) -> bool:
    return cell.isascii() and all(word.isalpha() and len(word) > 2 for word in cell.split())


def _is_title(word: str, cell: str) -> bool:
    """Return whether a first line is like "Word list" or "palabra pronunciación": two unlike words in Latin letters."""
    if len(cell) >= _MIN_ACCENTED_HEADING_LENGTH:
        word, cell = (re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", text)) for text in (word, cell))
    return word.isascii() and _is_ascii_text(cell) and SequenceMatcher(a=word.lower(), b=cell).ratio() < 0.4


def _parse_cells(
    word: str, cells: list[str], is_letter: Callable[[str], bool], ignored_marks: str
) -> Iterator[Transcription]:
    if not cells:
        raise InputError("no phones")
    has_phone_per_cell = len(cells) > 2 and all(len(cell.lstrip("ˈˌ")) <= 2 for cell in cells)
    for cell in () if has_phone_per_cell else filter(_is_ascii_text, cells[1:]):  # such as a part of speech
        raise InputError(f"'{cell[:40]}' may not be a pronunciation; remove it, or put | between alternatives")
    for written in ALTERNATIVE_SEPARATOR.split((" " if has_phone_per_cell else "|").join(cells)):
        if len(written) > MAX_TRANSCRIPTION_LENGTH:
            raise InputError(f"a transcription is over the limit of {MAX_TRANSCRIPTION_LENGTH} characters")
        text = ipa.normalize_ipa(written.strip(" /[]"))
        if is_foreign := len(_LANGUAGE_SWITCH.findall(text)) > 1 and text.startswith("("):
            text = _LANGUAGE_SWITCH.sub("", text)
        text = text.translate(_SPELLING_VARIANTS | dict.fromkeys(map(ord, ignored_marks)))
        for form in dict.fromkeys([_OPTIONAL_PART.sub(r"\1", text), _OPTIONAL_PART.sub("", text)]):
            groups = [_split_group(group, is_letter) for group in ipa.attach_tones(form).split()]
            if not any(cluster[0].isalpha() and not ipa.is_mark(cluster[0]) for group in groups for cluster in group):
                raise InputError("no phones")
            yield Transcription(word, groups, is_foreign)


def _split_group(group: str, is_letter: Callable[[str], bool]) -> list[str]:
    clusters = ipa.split_clusters(group)
    for index, cluster in enumerate(clusters):
        if cluster[0] in (*ipa.STRESS_MARKS, *_BREAKS) and len(cluster) > 1:
            head, tail = "".join(clusters[:index]), "".join([cluster[1:], *clusters[index + 1 :]])
            return [*_split_group(head, is_letter), cluster[0], *_split_group(tail, is_letter)]
    if len(clusters) > 1 and ipa.is_mark(clusters[0][0]):  # a mark before its letter, as in "ⁿd"
        clusters[:2] = [clusters[0] + clusters[1]]
    for cluster in clusters:
        letter = ipa.get_base_letter(cluster)
        if not (letter and (letter in (*ipa.STRESS_MARKS, *_BREAKS) or is_letter(letter))):
            raise InputError(f"'{unicodedata.normalize('NFC', cluster)[:8]}' is not an IPA symbol")
    return clusters


class _Segmenter:
    """Joins clusters into affricates and diphthongs, by the conventions that `transcriptions` show."""

    def __init__(self, transcriptions: list[Transcription]) -> None:
        spaced_count = sum(len(item.groups) > 1 for item in transcriptions)
        self._is_spaced = 2 * spaced_count > len(transcriptions)
        groups = [group for item in transcriptions for group in item.groups]
        digits = {mark for group in groups for cluster in group for mark in cluster if mark in "0123456789"}
        self._has_stress_digits = digits <= _STRESS_DIGITS.keys()
        pair_counts = Counter(pair for group in groups for pair in pairwise(group))
        tied = [first for first, _ in pair_counts if ipa.TIE in first]
        self._marks_affricates = any(first[0] not in ipa.VOWEL_CHART for first in tied)
        self._marks_diphthongs = any(first[0] in ipa.VOWEL_CHART for first in tied) or any(
            first[0] in ipa.VOWEL_CHART and ipa.NON_SYLLABIC in second for first, second in pair_counts
        )
        letter_pair_counts: defaultdict[str, int] = defaultdict(int)
        for (first, second), count in pair_counts.items():
            if ipa.LONG not in first + second:
                letter_pair_counts[first[0] + second[0]] += count
        min_count = _MIN_DIPHTHONG_FRACTION * len(transcriptions)
        self._frequent_pairs = {pair for pair, count in letter_pair_counts.items() if count >= min_count}

    def split_phones(self, transcription: Transcription) -> list[str]:
        """Return the phones and stress marks of `transcription`."""
        symbols: list[str] = []
        for group in transcription.groups:
            is_delimited = self._is_spaced and len(transcription.groups) > 1
            previous = ""
            for cluster in group:
                if previous and self._is_one_phone(previous, cluster, is_delimited, symbols[-1] != previous):
                    symbols[-1] += cluster
                else:
                    symbols.append(cluster)
                previous = cluster
        symbols = [symbol.removesuffix(ipa.TIE) for symbol in symbols if symbol not in _BREAKS]
        symbols = [symbol if len(ipa.split_clusters(symbol)) > 1 else symbol.replace(ipa.TIE, "") for symbol in symbols]
        if not self._has_stress_digits:
            return symbols
        split = ((_STRESS_DIGITS[s[-1]], s[:-1]) if s[-1] in _STRESS_DIGITS else (s,) for s in symbols)
        return [symbol for parts in split for symbol in parts if symbol]

    def _is_one_phone(self, first: str, second: str, is_delimited: bool, is_joined: bool) -> bool:
        """Decide on two adjacent clusters. `is_joined` says that `first` ends a phone of several letters."""
        letters = ipa.get_base_letter(first) + ipa.get_base_letter(second)
        if not set(letters).isdisjoint((*ipa.STRESS_MARKS, *_BREAKS)):
            return False
        start, end = map(ipa.VOWEL_CHART.get, letters)
        if is_delimited or ipa.TIE in first:  # the lexicon has said so, but a vowel and a consonant are two phones
            return bool(start) == bool(end) or bool(start and letters[1] in _GLIDES)
        if is_joined or (self._is_spaced and not (start or end) and letters not in _AFFRICATES):
            return False
        if not (start and end):
            is_plain_stop = set(first[1:]) <= set("\u032a\u0320\u033a\u033b")  # only marks of place
            return letters in _AFFRICATES and is_plain_stop and not self._marks_affricates
        if letters not in self._frequent_pairs or ipa.LONG in first + second:
            return False
        if self._marks_diphthongs:
            return ipa.NON_SYLLABIC in second and ipa.NON_SYLLABIC not in first and end.backness != 1
        return end.height > start.height and end.height >= ipa.VOWEL_CHART["e"].height and end.backness != 1
