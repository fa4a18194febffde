"""The summaries of several speakers as flat tables, for CSV files and DataFrames."""

from collections.abc import Callable, Collection, Iterable, Iterator
from typing import NamedTuple

from pyframe._utils.errors import UsageError, format_unknown_name
from pyframe.records.speaker_summary import RecordingRow, SoundRow, Summary

#: A percentage is rounded to this many decimals, which is more than its estimate is accurate to.
_PERCENTAGE_DIGITS = 1
#: The columns of a recording that count its phones and words.
COUNT_COLUMNS = tuple(name for name, default in RecordingRow._field_defaults.items() if default == 0)


class SummaryTable(NamedTuple):
    """The names of a table's `columns`, and its `rows`, in which None is an empty cell."""

    columns: tuple[str, ...]
    rows: list[tuple[object, ...]]


def rank_readings(summaries: Iterable[Summary]) -> list[RecordingRow]:
    """Return every recording of `summaries`, in descending order of words correct, words attempted and then rate."""

    def compute_sort_key(row: RecordingRow) -> tuple[float, ...]:
        return -row.words_correct, -(row.words - row.skipped - row.not_reached), -(row.words_correct_per_minute or 0)

    return sorted((row for summary in summaries for row in summary.history), key=compute_sort_key)


def _build_speaker_rows(summary: Summary) -> Iterator[tuple[object, ...]]:
    processes = [f"{process.name} {process.percentage:.0f}%" for process in summary.processes]
    counts = summary.consonants, summary.consonants_correct, summary.vowels, summary.vowels_correct
    yield summary.recordings, summary.scored, *counts, "; ".join(processes) or None


def _build_sound_rows(summary: Summary) -> Iterator[tuple[object, ...]]:
    for row in summary.sounds:
        labels = {"": "omission", row.phone: "distortion"}
        yield *row[:-1], "; ".join(f"{labels.get(heard, heard)} {n}" for heard, n in row.errors.items()) or None


def _build_inventory_rows(summary: Summary) -> Iterator[tuple[object, ...]]:
    return ((phone, summary.ipa.get(phone), count) for phone, count in summary.inventory.items())


def _build_process_rows(summary: Summary) -> Iterator[tuple[object, ...]]:
    return ((p.name, p.times, p.opportunities, p.percentage, " ".join(p.cases)) for p in summary.processes)


#: The tables that aggregate a speaker's recordings: their own columns, and the function that builds their rows.
_AGGREGATE_TABLES: dict[str, tuple[tuple[str, ...], Callable[[Summary], Iterator[tuple[object, ...]]]]] = {
    "speakers": (
        ("recordings", "scored", "consonants", "consonants_correct", "vowels", "vowels_correct", "processes"),
        _build_speaker_rows,
    ),
    "sounds": (SoundRow._fields, _build_sound_rows),
    "inventory": (("phone", "ipa", "times"), _build_inventory_rows),
    "processes": (("process", "times", "opportunities", "percentage", "cases"), _build_process_rows),
}
#: The columns of each table, by its name.
TABLE_COLUMNS = {
    **{name: ("speaker", *own, "speaker_selection_confident") for name, (own, _) in _AGGREGATE_TABLES.items()},
    **dict.fromkeys(("history", "reading"), RecordingRow._fields),
}


def check_table_name(name: str) -> None:
    """Raise `UsageError` unless `name` is among `TABLE_COLUMNS`."""
    if name not in TABLE_COLUMNS:
        raise UsageError(format_unknown_name("table", name, TABLE_COLUMNS))


def build_table(summaries: Collection[Summary], name: str) -> SummaryTable:
    """Return the table `name`, a key of `TABLE_COLUMNS`, with the rows of all `summaries`."""
    check_table_name(name)
    rows: Iterable[tuple[object, ...]]
    if name == "reading":
        rows = map(_clear_unscored_counts, rank_readings(summaries))
    elif name == "history":
        rows = (_clear_unscored_counts(row) for summary in summaries for row in summary.history)
    else:
        build_rows = _AGGREGATE_TABLES[name][1]
        rows = ((s.speaker, *row, s.speaker_selection_confident) for s in summaries for row in build_rows(s))
    columns = TABLE_COLUMNS[name]
    return SummaryTable(columns, [tuple(map(_round_percentage, r, columns, strict=True)) for r in rows])


def _clear_unscored_counts(row: RecordingRow) -> tuple[object, ...]:
    """Return `row` with empty counts unless its status is `ok`, since a 0 would enter a spreadsheet's mean."""
    return row if row.status == "ok" else tuple((row._asdict() | dict.fromkeys(COUNT_COLUMNS)).values())


def _round_percentage(value: object, column: str) -> object:
    is_percentage = column.endswith(("_correct", "percentage"))
    return round(value, _PERCENTAGE_DIGITS) if is_percentage and isinstance(value, float) else value
