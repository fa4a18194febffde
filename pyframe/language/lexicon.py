"""Pronouncing dictionaries as CMUdict, Sphinx, Kaldi, the Montreal Forced Aligner and spreadsheets write them."""

import csv
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from pyframe._utils.errors import InputError, UsageError
from pyframe._utils.text import read_text
from pyframe.language.mojibake import check_encoding
from pyframe.language.phones import PhoneSet
from pyframe.language.transcription import TranscriptionParser
from pyframe.language.variants import Pronunciations, Variants, create_unstressed_variants, merge_variants

#: CMUdict has 4 MB and 135,000 lines.
MAX_LEXICON_MEGABYTES, MAX_LINE_COUNT = 100, 2_000_000
PLAIN_PUNCTUATION = dict.fromkeys("’‘ʼ`´′", "'") | dict.fromkeys("‐‑−", "-")
TO_PLAIN_PUNCTUATION = str.maketrans(PLAIN_PUNCTUATION)

Entry = tuple[str, Pronunciations]
#: Returns a word's variants, which are empty if it has none.
VariantLookup = Callable[[str], Variants]

_COMMENT = re.compile(r"^\s*+(?:;;;|;;?\s(?!.*;)|;;\s|//|#|sep=)|\s#|[,;]\"?#\s")
# CMUdict 0.7b names punctuation with words such as #HASH-MARK, ;SEMI-COLON and "QUOTE.
_PUNCTUATION_ENTRY = re.compile(r'(#[a-z]+-(?:mark|sign)|[,;"][a-z-]+)(?:\(\d\))? ++([a-z012 ]+)$', re.IGNORECASE)
_WORD_FIELD = re.compile(r'[\s,;"]*+((?:[^\s,;"]|(?<=\d),(?=\d{3}))++)')  # "1,000" is one word
_VARIANT_SUFFIX = re.compile(r"(?<=.)(?:\(\d+\)|:)$")
# Probabilities, also with a decimal comma, and variant numbers.
_NUMERIC_FIELDS = re.compile(r"(?:[\s,;]*+(?:[-+]?(?:\d++(?:\.\d*+)?|\.\d++)(?:[eE][-+]?\d+)?|\(\d+\))(?![^\s,;]))*+")
_CELL_SEPARATOR = re.compile(r"[,;\t]")
_FILLER_WORD = re.compile(r"<.*>|\[.*\]|\{.*\}|\+\+.*\+\+|!?sil", re.IGNORECASE)
_FILLER_PHONE = re.compile(r"SIL|SPN|NSN|spn|nsn|\+.+\+")
_HEADING = re.compile(r"(?:phone(?:me)?s?|pron(?:unciations?)?|transcription|ipa|arpabet)[ _]?\d?", re.IGNORECASE)
_WORD_HEADING = re.compile(r"words?|spelling|orthography|headword|text", re.IGNORECASE)
_FINAL_PHONE_NAME = re.compile(r"\s[A-Z]{1,2}[012]?$")
#: A spreadsheet's title takes a few rows at most.
_MAX_TITLE_LINE_COUNT = 10
# An ambiguous symbol has one meaning in the whole file if this fraction of at least this many occurrences agree.
_MIN_CONVENTION_FRACTION, _MIN_CONVENTION_COUNT = 0.9, 20


def word_key(word: str) -> str:
    """Return the lookup key of `word`: lower case, with ASCII apostrophes and hyphens."""
    if word.isascii():
        return word.lower().replace("`", "'")
    return unicodedata.normalize("NFKC", word.translate(TO_PLAIN_PUNCTUATION)).lower()


class Lexicon:
    """Words and their pronunciations. Lookups ignore case; iteration gives each word's first spelling.

    Args:
        entries: Words with their pronunciations or, to keep stress, their variants. A repeated word's are merged.
    """

    def __init__(self, entries: Iterable[tuple[str, Pronunciations | Variants]] = ()) -> None:
        groups: dict[str, tuple[str, list[Variants]]] = {}
        for word, source in entries:
            variants = source if isinstance(source, dict) else create_unstressed_variants(source)
            groups.setdefault(word_key(word), (word, []))[1].append(variants)
        self._entries = {key: (word, merge_variants(sources)) for key, (word, sources) in groups.items()}

    @classmethod
    def read(cls, path: str | Path, phones: PhoneSet, find_reference: VariantLookup | None = None) -> Lexicon:
        """Read the file at `path`, with a word and its phones on each line. See `parse_lexicon` for the arguments."""
        return parse_lexicon(read_lexicon_lines(path), path, phones, find_reference)

    def get(self, word: str) -> Pronunciations:
        """Return the pronunciations of `word` in the file's order; none if it is absent."""
        return tuple(self.get_variants(word))

    def get_variants(self, word: str) -> Variants:
        """Return the pronunciations of `word` with their stress patterns; none if it is absent."""
        return self._entries.get(word_key(word), (word, {}))[1]

    def list_variants(self) -> list[tuple[str, Variants]]:
        """Return every word with its variants."""
        return list(self._entries.values())

    def __contains__(self, word: str) -> bool:
        return word_key(word) in self._entries

    def __iter__(self) -> Iterator[Entry]:
        return ((word, tuple(variants)) for word, variants in self._entries.values())

    def __len__(self) -> int:
        return len(self._entries)


def read_lexicon_lines(path: str | Path) -> dict[int, str]:
    """Return the lines of the lexicon or word list at `path` by line number, without comments and empty rows."""
    return split_lexicon_lines(read_text(Path(path), max_megabytes=MAX_LEXICON_MEGABYTES), path)


def split_lexicon_lines(text: str, path: str | Path) -> dict[int, str]:
    """Return what `read_lexicon_lines` does for a file that holds `text`. `path` only names it in messages."""
    if text.count("\n") > MAX_LINE_COUNT:
        raise UsageError(f"{path}: over the limit of {MAX_LINE_COUNT:,} lines for a lexicon")
    lines = {}
    # Concatenated files keep their byte-order marks, and DOS tools append Ctrl-Z.
    for line_number, line in _select_columns(re.sub("[\ufeff\u200b\x1a]", "", text).split("\n"), path):
        line = line.strip()
        if not _PUNCTUATION_ENTRY.match(line):
            line = _COMMENT.split(line, maxsplit=1)[0].strip()
        if line.strip(' \t,;"'):
            lines[line_number] = line
    return lines


def parse_lexicon(
    lines: dict[int, str],
    path: str | Path,
    phones: PhoneSet,
    find_reference: VariantLookup | None = None,
    pronounce: VariantLookup | None = None,
    is_phrase: Callable[[str], bool] | None = None,
) -> Lexicon:
    """Parse a pronouncing dictionary, leaving out silence and noise entries. Raises UsageError that names the line.

    Args:
        lines: The result of `read_lexicon_lines`.
        path: The file, for error messages.
        phones: The phone set.
        find_reference: Looks a word up in the built-in lexicon, to resolve ambiguous symbols.
        pronounce: Supplies the variants of a word that has no phones. Without it, such a word is an error.
        is_phrase: Whether a whole line is text for `pronounce`.
    """
    parser = phones.parser
    entries: dict[int, tuple[str, Variants]] = {}
    line_number, word = 0, ""
    try:
        for line_number, line in lines.items():
            word, cells = (line, []) if is_phrase and is_phrase(line) else split_entry(line)
            if cells and is_heading_or_filler(word, cells[0]):
                continue
            if len(word) > 1:
                check_encoding(word)
            if cells:
                variants = parser.parse_variants(_join_cells(cells, line, parser))
            elif pronounce and line.strip(' \t,;"') == word:
                variants = pronounce(word)
            else:
                raise InputError("no phones")
            # "Word list" would parse as IPA, and give "word" a wrong pronunciation.
            if not entries and cells and _is_plain_word(cells[0], parser):
                raise InputError("this may be a title; start the line with #, or put its IPA between slashes")
            entries[line_number] = word, variants

        references = {
            line_number: find_reference(word) if find_reference else {}
            for line_number, (word, variants) in entries.items()
            if any(map(parser.is_ambiguous, variants))
        }
        counts: Counter[tuple[int, int]] = Counter()
        for line_number, reference in references.items():
            counts.update(parser.count_meanings(entries[line_number][1], reference))
        defaults, conventions = _infer_meanings(counts)
        for line_number, reference in references.items():
            word, variants = entries[line_number]
            replaced = [{tuple(conventions.get(p, p) for p in key): value} for key, value in variants.items()]
            entries[line_number] = word, parser.resolve_variants(merge_variants(replaced), reference, defaults)
    except InputError as error:
        raise UsageError(f"{path}, line {line_number}, '{word[:40]}': {error}") from None
    if not entries:
        raise UsageError(f"{path}: the lexicon has no words")
    return Lexicon(entries.values())


def _select_columns(lines: list[str], path: str | Path) -> Iterator[tuple[int, str]]:
    """Yield the numbered `lines`. Of a table with a heading, yield only each row's word and then its phones."""
    for heading_index, line in enumerate(lines[: _MAX_TITLE_LINE_COUNT + 1]):
        headings = [cell.strip(' "') for cell in _CELL_SEPARATOR.split(line)]
        word_column = next((index for index, cell in enumerate(headings) if _WORD_HEADING.fullmatch(cell)), None)
        if word_column is not None and any(map(_HEADING.fullmatch, headings)):
            ignored_columns = {index for index, cell in enumerate(headings) if cell and not _HEADING.fullmatch(cell)}
            delimiter = _CELL_SEPARATOR.findall(line)[0]
            reader = csv.reader(lines[heading_index + 1 :], delimiter=delimiter, skipinitialspace=True)
            try:
                for row in reader:
                    if row and not _COMMENT.match(row[0]):
                        cells = [cell for index, cell in enumerate(row) if index not in ignored_columns]
                        row_text = delimiter.join([*row[word_column : word_column + 1], *cells])
                        if not "".join(row[word_column : word_column + 1]).strip() and "".join(cells).strip():
                            raise csv.Error("the row has phones but no word")
                        yield heading_index + 1 + reader.line_num, row_text
            except csv.Error as error:
                raise UsageError(f"{path}, line {heading_index + 1 + reader.line_num}: {error}") from None
            return
        is_entry = sum(map(bool, headings)) > 1 or _FINAL_PHONE_NAME.search(line)
        if is_entry and not _COMMENT.match(line):
            break
    yield from enumerate(lines, start=1)


def _infer_meanings(counts: Counter[tuple[int, int]]) -> tuple[dict[int, int], dict[int, int]]:
    """Return each ambiguous symbol's majority phone, and the subset that is consistent enough to apply everywhere."""
    defaults, conventions = {}, {}
    for (symbol, phone), count in counts.items():
        total = sum(other_count for (other, _), other_count in counts.items() if other == symbol)
        if 2 * count > total:
            defaults[symbol] = phone
        if total >= _MIN_CONVENTION_COUNT and count >= _MIN_CONVENTION_FRACTION * total:
            conventions[symbol] = phone
    return defaults, conventions


def split_entry(line: str) -> tuple[str, list[str]]:
    """Return the word of a lexicon's `line`, and its non-empty cells after any numeric ones."""
    if entry := _PUNCTUATION_ENTRY.match(line):
        return entry[1], [entry[2]]
    field = _WORD_FIELD.match(line)
    if not field:
        return line, []
    remainder = _NUMERIC_FIELDS.sub("", line[field.end() :].replace('"', " "), count=1)
    return _VARIANT_SUFFIX.sub("", field[1]), [c for cell in _CELL_SEPARATOR.split(remainder) if (c := cell.strip())]


def _join_cells(cells: list[str], line: str, parser: TranscriptionParser) -> str:
    """Join `cells` as alternatives, or as one transcription if each holds a single phone."""
    if len(cells) == 1:
        return cells[0]
    if not any(len(cell.split()) > 1 or cell[0] in "/[" or "|" in cell for cell in cells):
        parsed = [parser.parse_transcription(cell)[0] for cell in cells]
        is_symbol = [len(phones) <= 1 or parser.find_name(cell) for cell, phones in zip(cells, parsed, strict=True)]
        if all(is_symbol):
            if not all(phones and parser.is_vowel(phones[0]) for phones in parsed) or not re.search("[,;]", line):
                return " ".join(cells)
            if not re.match(r"[^\s,;]+\s", line):
                raise InputError("these vowels may be one pronunciation or several; separate them by spaces or by |")
    for cell in cells:
        # A further column, such as a part of speech, would parse as IPA.
        is_consonant = (phones := parser.find_name(cell)) and not parser.is_vowel(phones[0])
        if is_consonant or (_is_plain_word(cell, parser) and any(" " in other for other in cells)):
            raise InputError(f"'{cell[:40]}' may not be a pronunciation; remove it, or put | between alternatives")
    return "|".join(cells)


def _is_plain_word(cell: str, parser: TranscriptionParser) -> bool:
    return cell.isascii() and cell.isalpha() and not parser.find_name(cell)


def is_heading_or_filler(word: str, cell: str) -> bool:
    """Return whether `word` and its first `cell` are a table's heading, or an entry for silence or noise."""
    is_filler_word = " " not in cell and _FILLER_WORD.fullmatch(word)
    return bool(is_filler_word or _FILLER_PHONE.fullmatch(cell) or _HEADING.fullmatch(cell))
