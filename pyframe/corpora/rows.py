"""The rows below the heading of a CSV file, TSV file or workbook, as people and spreadsheets save them."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from pyframe._utils.errors import UsageError
from pyframe._utils.text import read_text
from pyframe.corpora.layouts import MAX_ENTRY_COUNT, check_entry_count, count_entries, is_audio
from pyframe.corpora.workbook import read_sheets

#: The workbooks of Excel, LibreOffice and Numbers.
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".numbers")
#: Those that spreadsheets export, and LJSpeech's bar.
_DELIMITERS = ",\t;|"
#: The heading may be below this many non-blank rows of titles and notes.
_MAX_TITLE_ROWS = 50
#: Bounds the work for each candidate heading: room for thousands of column names.
_MAX_HEADING_CHARACTERS = 100_000
#: The transcript of a 4-hour recording has about 250,000 characters.
MAX_ENTRY_CHARACTERS = 10**7
#: A character that makes a line more than an empty row.
_CONTENT = re.compile(r"[^\s\ufeff,;|]")

#: Returns the number of recognized columns in a row, or 0 if the row is not a heading.
type HeadingScorer = Callable[[tuple[str, ...]], int]


class Record(NamedTuple):
    """One row of a table."""

    #: Its location, for messages: "prompts.csv line 7".
    origin: str
    cells: list[str]
    #: The text that it was parsed from. Empty in a workbook.
    line: str = ""


class Table(NamedTuple):
    """A heading and the non-empty rows below it."""

    heading: Record
    #: Empty in a workbook.
    delimiter: str
    records: Iterable[Record]


def read_tables(path: Path, score_heading: HeadingScorer, *, is_limited: bool = True) -> list[Table]:
    """Read a delimited text file or a workbook.

    Args:
        path: The file. Its suffix says whether it is a workbook.
        score_heading: Identifies the heading: the first row with the highest positive score.
        is_limited: Whether the entry limit of a corpus applies to a text file.

    Returns:
        One table for a text file or for each visible sheet, if it has a heading. Repeated headings are skipped.
    """
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        tables = list(_read_workbook(path, score_heading))
    else:
        tables = list(_read_delimited(path, score_heading, is_limited))
    return [table._replace(records=_filter_records(table.records, table.heading)) for table in tables]


def _filter_records(records: Iterable[Record], heading: Record) -> Iterator[Record]:
    width = max(index for index, name in enumerate(heading.cells) if name) + 1
    for record in records:
        if any(record.cells) and record.line.strip() != "```" and record.cells[:width] != heading.cells[:width]:
            yield record


def _read_workbook(path: Path, score_heading: HeadingScorer) -> Iterator[Table]:
    row_count = 0
    for name, rows in read_sheets(path):
        scores = [score_heading(tuple(cells)) for _, cells in rows[:_MAX_TITLE_ROWS]]
        if any(scores):
            rows = rows[scores.index(max(scores)) :]
            check_entry_count(row_count := row_count + len(rows) - 1, path)
            heading, *records = (Record(f"{path} sheet {name!r} row {number}", cells) for number, cells in rows)
            yield Table(heading, "", records)


def _read_delimited(path: Path, score_heading: HeadingScorer, is_limited: bool) -> Iterator[Table]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ENTRY_CHARACTERS))
    text = read_text(path)
    best_score, best = 0, None
    for start in islice(_find_line_starts(text), _MAX_TITLE_ROWS):
        head = text[start : start + _MAX_HEADING_CHARACTERS].lstrip("\ufeff")
        for delimiter in _DELIMITERS:
            reader = csv.reader(re.split("(?<=\n)", head, maxsplit=5)[:5], delimiter=delimiter, skipinitialspace=True)
            if (score := score_heading(tuple(map(str.strip, next(reader, []))))) > best_score:
                best_score, best = score, (start, delimiter)
    if best is None:
        return
    if is_limited and text.count("\n") > MAX_ENTRY_COUNT:
        check_entry_count(count_entries(islice(_parse_records(text, path, *best), 1, None)), path)
    records = _parse_records(text, path, *best)
    heading = next(records)
    if score_heading(tuple(heading.cells)):
        yield Table(heading, best[1], records)


def _find_line_starts(text: str, offset: int = 0) -> Iterator[int]:
    """Yield the offset of each line of `text` that has content, from the line that starts at `offset` on."""
    while content := _CONTENT.search(text, offset):
        yield max(offset, text.rfind("\n", offset, content.start()) + 1)
        offset = _find_line_end(text, content.start())


def _find_line_end(text: str, offset: int) -> int:
    return text.find("\n", offset) + 1 or len(text)


def _parse_records(text: str, path: Path, offset: int, delimiter: str) -> Iterator[Record]:
    """Yield each record from `offset` on. A stray quote stays text, and never absorbs the rows below it."""
    line_number, previous_start, end = 1, 0, offset
    lookahead_characters = 0

    def iterate_lines(start: int) -> Iterator[str]:
        nonlocal end
        end = start
        while end < min(len(text), start + MAX_ENTRY_CHARACTERS):
            line_start, end = end, _find_line_end(text, end)
            yield text[line_start : min(end, start + MAX_ENTRY_CHARACTERS)].lstrip("\ufeff")

    for start in _find_line_starts(text, offset):
        if start < end:  # inside a multi-line cell
            continue
        line_number, previous_start = line_number + text.count("\n", previous_start, start), start
        origin = f"{path} line {line_number}"
        end = line_end = _find_line_end(text, start)
        if end - start > MAX_ENTRY_CHARACTERS:
            raise UsageError(f"{origin}: longer than the limit of {MAX_ENTRY_CHARACTERS:,} characters for an entry")
        line = text[start:end].lstrip("\ufeff")
        if '"' not in line:
            cells = line.split(delimiter)
        else:
            reader = csv.reader(iterate_lines(start), delimiter=delimiter, skipinitialspace=True, strict=True)
            try:
                cells = next(reader)
                if reader.line_num > 1 and any(_contains_row(cell, delimiter) for cell in cells):
                    raise csv.Error("the quote was closed only by the quote of a later row")
            except csv.Error:
                lookahead_characters += end - line_end
                # TSV files often have literal quotes. The bound on lookahead keeps the time linear.
                if reader.line_num > 1 and (delimiter != "\t" or lookahead_characters > 10 * len(text)):
                    raise UsageError(f'{origin}: a quote is never closed; write one in text as ""') from None
                quoting: Any = csv.QUOTE_NONE if delimiter == "\t" else csv.QUOTE_MINIMAL
                cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True, quoting=quoting))
                end = line_end
        yield Record(origin, [cell.strip() for cell in cells], line)


def _contains_row(cell: str, delimiter: str) -> bool:
    return any(map(is_audio, cell.partition("\n")[2].replace("\n", delimiter).split(delimiter)))
