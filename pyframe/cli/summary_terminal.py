"""Speakers' summaries as text for a terminal."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby

from pyframe.cli.terminal import clip_text, escape_unprintable, format_table
from pyframe.records.feedback import describe_selected_speaker, format_phone
from pyframe.records.messages import Messages
from pyframe.records.observations import OMITTED, POSITIONS
from pyframe.records.summary import RecordingRow, SoundRow, Summaries, Summary

#: As many processes as fit in a row of the speakers' table.
_MAX_PROCESS_COUNT = 3
#: The counts of `RecordingRow` in the table of a class.
_READING_MARKS = ("misread", "skipped", "not_reached", "repeated", "corrected", "added")


class SummaryFormatter:
    """Formats the tables of `summaries`, with the headings of `messages`."""

    def __init__(self, summaries: Summaries, messages: Messages) -> None:
        self._summaries, self._messages = summaries, messages

    def format_tables(self, table: str | None) -> str:
        """Return the table of that name, or for None the speakers' table and then each speaker's own tables."""
        sections: dict[str, Callable[[Summary], str]] = {
            "sounds": self._format_sounds,
            "inventory": self._format_inventory,
            "processes": self._format_processes,
            "history": self._format_history,
        }
        selected = [format_section for name, format_section in sections.items() if table in (None, name)]
        blocks = [self._format_speakers()] if table in (None, "speakers") else []
        blocks += [self._format_readings()] if table == "reading" else []
        for summary in self._summaries.values() if selected else ():
            if summary.scored:
                if list(self._summaries) != [None]:
                    blocks += [f"== {escape_unprintable(_format_name(summary.speaker))} =="]
                blocks += [format_section(summary) for format_section in selected]
        return "\n\n".join(filter(None, [*blocks, "\n".join(self._list_selection_notes())]))

    def _get_label(self, key: str, **values: object) -> str:
        return self._messages.format(f"terminal.{key}", **values)

    def _format_table(self, heading_keys: Iterable[str], rows: Iterable[Sequence[str]]) -> str:
        return format_table([list(map(self._get_label, heading_keys)), *rows])

    def _format_count(self, part: object, total: int) -> str:
        return self._get_label("count_of_total", part=part, total=total)

    def _format_percentages(self, item: Summary | RecordingRow) -> list[str]:
        pairs = (item.consonants_correct, item.consonants), (item.vowels_correct, item.vowels)
        return ["-" if value is None else self._format_count(f"{value:.0f}%", count) for value, count in pairs]

    def _format_speakers(self) -> str:
        rows = [
            (
                _format_name(summary.speaker),
                self._format_count(summary.scored, summary.recordings),
                *self._format_percentages(summary),
                "; ".join(
                    f"{process.name} x{process.times} ({' '.join(process.cases)}) {process.percentage:.0f}%"
                    for process in summary.processes[:_MAX_PROCESS_COUNT]
                ),
            )
            for summary in self._summaries.values()
        ]
        headings = "speaker", "scored", "consonants_correct", "vowels_correct", "recurring_processes"
        return self._format_table(headings, rows)

    def _format_sounds(self, summary: Summary) -> str:
        rows = []
        for (phone, is_imitation), group in groupby(summary.sounds, lambda row: (row.phone, row.is_imitation)):
            by_position = {row.position: row for row in group}
            name = format_phone(phone, summary.ipa[phone]) + f" {self._get_label('imitation')}" * is_imitation
            cells = [_format_sound_cell(by_position.get(position)) for position in POSITIONS]
            errors = [self._format_errors(row, summary) for row in by_position.values() if row.errors]
            rows.append((name, *cells, "; ".join(errors)))
        table = self._format_table(["sound", *(f"position_{name}" for name in POSITIONS), "said_instead"], rows)
        return f"{table}\n{self._get_label('sounds_legend')}"

    def _format_errors(self, row: SoundRow, summary: Summary) -> str:
        labels = {OMITTED: self._get_label("omission"), row.phone: self._get_label("distortion")}
        errors = (f"{labels.get(p) or format_phone(p, summary.ipa.get(p))} x{n}" for p, n in row.errors.items())
        return f"{self._get_label(f'position_{row.position}')}: {', '.join(errors)}"

    def _format_inventory(self, summary: Summary) -> str:
        symbols = " ".join(summary.ipa.get(phone) or phone for phone in summary.inventory)
        return escape_unprintable(self._get_label("inventory", phones=symbols))

    def _format_processes(self, summary: Summary) -> str:
        rows = [
            (p.name, f"{p.percentage:.0f}% ({self._format_count(p.times, p.opportunities)})", " ".join(p.cases))
            for p in summary.processes
        ]
        return self._format_table(("process", "occurrence", "cases"), rows) if rows else self._get_label("no_process")

    def _format_history(self, summary: Summary) -> str:
        rows = [
            (row.date or "-", _format_recording(row), *self._format_percentages(row), *self._format_reading(row)[1:])
            for row in summary.history
        ]
        headings = "date", "recording", "consonants_correct", "vowels_correct", "completeness", "words_per_minute"
        return self._format_table(headings, rows)

    def _format_readings(self) -> str:
        rows = [
            (
                _format_name(row.speaker),
                _format_recording(row),
                *self._format_reading(row),
                *(str(getattr(row, mark)) if row.words else "-" for mark in _READING_MARKS),
            )
            for row in self._summaries.readings
        ]
        headings = "speaker", "recording", "words_correct", "completeness", "words_per_minute"
        return self._format_table([*headings, *(f"mark_{mark}" for mark in _READING_MARKS)], rows)

    def _format_reading(self, row: RecordingRow) -> tuple[str, str, str]:
        return (
            self._format_count(row.words_correct, row.words) if row.words else "-",
            "-" if row.completeness is None else f"{row.completeness:.0%}",
            "-" if row.words_correct_per_minute is None else f"{row.words_correct_per_minute:.0f}",
        )

    def _list_selection_notes(self) -> Iterator[str]:
        for row in (row for summary in self._summaries.values() for row in summary.history):
            if row.selected_speaker is not None:
                note = describe_selected_speaker(row.selected_speaker, row.speaker_selection_confident, self._messages)
                sign = "! " * (row.speaker_selection_confident is False)
                yield escape_unprintable(f"{sign}{clip_text(str(row.id))}: {note}")


def _format_name(speaker: str | None) -> str:
    return clip_text(str(speaker or "-"))


def _format_recording(row: RecordingRow) -> str:
    status = "" if row.status == "ok" else f" ({row.status})"
    return clip_text(str(row.id)) + status + " !" * (row.speaker_selection_confident is False)


def _format_sound_cell(row: SoundRow | None) -> str:
    if row is None:
        return "-"
    return f"{row.correct}/{row.tried}" + (f" {row.unsure}?" if row.unsure else "")
