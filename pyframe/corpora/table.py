"""A corpus as a table: a CSV file, TSV file or workbook with an `audio` column."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from pyframe._utils.errors import UsageError
from pyframe.corpora.fields import Row, build_utterances, map_fields
from pyframe.corpora.rows import Record, Table, read_tables
from pyframe.corpora.times import parse_time_column
from pyframe.corpora.values import format_value, normalize_name
from pyframe.records.utterance import Utterance


def read_table(path: Path, id_prefix: str = "") -> list[Utterance]:
    """Return the entries of the table at `path`. `id_prefix` is prepended to each generated id."""
    return build_utterances(read_rows(path), path, id_prefix)


def read_rows(path: Path) -> Iterator[Row]:
    """Yield the rows of the table at `path`: those of every visible sheet that has an `audio` heading."""
    if not (tables := read_tables(path, _score_heading)):
        raise UsageError(f"{path}: no 'audio' column; the table needs a heading such as 'audio,text'")
    for table in tables:
        names = table.heading.cells
        fields = map_fields(tuple(names))
        _check_duplicates(table.heading, set(fields.values()))
        text_index = names.index(fields["text"]) if "text" in fields else None
        for record in table.records:
            values = {name: cell for name, cell in zip(names, record.cells, strict=False) if name}
            yield Row(record.origin, values, _find_overflow(record, table, text_index))


def _score_heading(names: tuple[str, ...]) -> int:
    fields = map_fields(names)
    return len(fields) + sum(parse_time_column(name) is not None for name in names) if "audio" in fields else 0


def _check_duplicates(heading: Record, field_columns: set[str]) -> None:
    counts, normalized_counts = Counter(heading.cells), Counter(map(normalize_name, heading.cells))
    for name in heading.cells:
        is_repeated_field = name in field_columns and normalized_counts[normalize_name(name)] > 1
        if is_repeated_field or (counts[name] > 1 and parse_time_column(name)):
            raise UsageError(f"{heading.origin}: the column {format_value(name)} occurs twice")


def _find_overflow(record: Record, table: Table, text_index: int | None) -> str | None:
    """Return a message if an unquoted delimiter may have moved part of a cell into the next column."""
    names, cells, delimiter = table.heading.cells, record.cells, table.delimiter
    advice = f"put quotes around text that contains {delimiter!r}" if delimiter else "move it into the text cell"
    for index, cell in enumerate(cells):
        if not cell or (index < len(names) and names[index]):
            continue
        # Other unnamed columns, such as pandas's index or a workbook's margin notes, displace nothing.
        if index - 1 == text_index or (delimiter and not any(names[index:])):
            return f"the cell {format_value(cell)} has no heading; {advice}, or give its column a heading"
    if delimiter == "," and text_index is not None and text_index + 1 < len(cells) and ", " not in table.heading.line:
        # In `a.wav,the red rabbit, runs fast`, only the space tells prose from the next column.
        text, next_cell = cells[text_index : text_index + 2]
        before, separator, _ = record.line.partition(f"{text}, {next_cell}")
        if separator and text and next_cell[:1].isalpha() and before[-1:] in ("", ",") and ", " not in before:
            return (
                f"{format_value(next_cell)} may be the rest of the text or the next column; "
                f"{advice}, or remove the space after the comma"
            )
    return None
