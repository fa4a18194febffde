"""A table of results, as text, CSV, Markdown, LaTeX and records."""

import csv
import math
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from pyframe._utils.errors import UsageError, format_unknown_name
from pyframe.comparison.intervals import Estimate
from pyframe.writers.table import format_cell

#: The suffix of the column that holds a metric's standard deviation between seeds.
SD_SUFFIX = "_sd"
#: Files hold estimates to this many decimals, far below the width of any interval.
_ESTIMATE_DIGITS = 6
#: What CommonMark and GitHub's extensions (tables, strikethrough, mathematics) interpret inside a line.
_MARKDOWN_SPECIALS = re.compile(r"[\\`*_\[\]<>|&~$]")
#: LaTeX's ten special characters, three that its default font lacks, and two that `\\` would take for its arguments.
_LATEX_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "\\": r"\textbackslash{}"}
    | {"|": r"\textbar{}", "<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "*": "{*}", "±": r"$\pm$"}
)


class Cell(NamedTuple):
    """A formatted value: its `text`, and its `interval` or ""."""

    text: str
    interval: str


@dataclass(frozen=True)
class Table:
    """Named columns of text, numbers or `Estimate`s. None and NaN are empty cells.

    Attributes:
        title: Its heading.
        columns: The values, by column name.
        note: How to read it.
        formats: How to show the numbers of a column, such as ".1%". CSV files hold them as they are.
        shown: In the "terminal" and everywhere else; on the "page" and in files; there, but "folded"; or as a "file".
        hidden: Columns that are only in the CSV file and the records, unless they are asked for.
    """

    title: str
    columns: Mapping[str, Sequence[Any] | np.ndarray]
    note: str = ""
    formats: Mapping[str, str] = field(default_factory=dict)
    shown: Literal["terminal", "page", "folded", "file"] = "page"
    hidden: Collection[str] = ()

    @classmethod
    def from_rows(cls, title: str, rows: Iterable[Mapping[str, Any]], **settings: Any) -> Table:
        """Build the table `title` from `rows`. A key that a row lacks is an empty cell. `settings` are attributes."""
        rows = list(rows)
        names = dict.fromkeys(name for row in rows for name in row)
        return cls(title, {name: [row.get(name) for row in rows] for name in names}, **settings)

    def __len__(self) -> int:
        return len(next(iter(self.columns.values()), ()))

    def to_columns(self) -> dict[str, list[Any]]:
        """Return plain values, with None for an empty cell. The interval of a column X gives `X_low` and `X_high`."""
        columns: dict[str, Any] = {}
        for name, column in self.columns.items():
            if len(column) and isinstance(column[0], Estimate):
                estimates = np.round(column, _ESTIMATE_DIGITS).T
                columns |= dict(zip((name, f"{name}_low", f"{name}_high"), estimates, strict=True))
            else:
                columns[name] = column
        lists = {
            name: values.tolist() if isinstance(values, np.ndarray) else values for name, values in columns.items()
        }
        return {name: [value if value == value else None for value in values] for name, values in lists.items()}

    def to_records(self) -> list[dict[str, Any]]:
        """Return the rows of `to_columns`."""
        columns = self.to_columns()
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]

    def write_csv(self, path: Path) -> None:
        """Write every column to `path`, as spreadsheets read it."""
        columns = self.to_columns()
        for name, values in columns.items():
            if isinstance(next((value for value in values if value is not None), None), str | bool):
                escaped = {value: format_cell(value) for value in set(values)}
                columns[name] = [escaped[value] for value in values]
        with path.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="") as file:
            csv.writer(file).writerows([list(columns), *zip(*columns.values(), strict=True)])

    def format_cells(self, columns: Sequence[str] | None = None, intervals: bool = True) -> dict[str, list[Cell]]:
        """Format the table for people. A standard deviation between seeds joins the cell of its metric.

        Args:
            columns: The columns to show, in order. By default, those that are neither hidden nor empty.
            intervals: Whether to show intervals.

        Returns:
            The cells of each column.
        """
        for name in set(columns or ()) - self.columns.keys():
            raise UsageError(format_unknown_name("column", name, self.columns))
        hidden = {*self.hidden, *(name + SD_SUFFIX for name in self.columns)}
        names = columns or [name for name in self.columns if name not in hidden]
        cells = {name: [self._format_cell(name, row, intervals) for row in range(len(self))] for name in names}
        return {name: column for name, column in cells.items() if columns or any(cell.text for cell in column)}

    def to_markdown(self, columns: Sequence[str] | None = None, intervals: bool = True) -> str:
        """Return a GitHub Markdown table. `columns` and `intervals` are as for `format_cells`."""
        cells = self.format_cells(columns, intervals)

        def escape_text(text: str) -> str:
            return _MARKDOWN_SPECIALS.sub(r"\\\g<0>", " ".join(text.split()))

        rows = [list(map(escape_text, cells)), ["---:" if name in self.formats else "---" for name in cells]]
        for row in zip(*cells.values(), strict=True):
            rows.append([f"{escape_text(cell.text)} {cell.interval}".strip() for cell in row])
        return "".join(f"| {' | '.join(row)} |\n" for row in rows)

    def to_latex(self, columns: Sequence[str] | None = None, intervals: bool = True) -> str:
        """Return a `tabular` for the package booktabs. `columns` and `intervals` are as for `format_cells`."""
        cells = self.format_cells(columns, intervals)

        def escape_text(text: str) -> str:
            return re.sub("-(?=-)", "-{}", " ".join(text.split()).translate(_LATEX_ESCAPES))

        def format_cell(name: str, cell: Cell) -> str:
            text, interval = (escape_text(part) for part in cell)
            if name in self.formats:
                text, interval = text.replace("-", "$-$"), interval.replace("-", "$-$")
            return (
                rf"\begin{{tabular}}[t]{{@{{}}r@{{}}}}{text}\\{{\scriptsize {interval}}}\end{{tabular}}"
                if interval
                else text
            )

        rows = [list(map(escape_text, cells))]
        rows += [list(map(format_cell, cells, row, strict=True)) for row in zip(*cells.values(), strict=True)]
        header, *body = (" & ".join(row) + r" \\" for row in rows)
        alignment = "".join("r" if name in self.formats else "l" for name in cells)
        lines = [rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", header, r"\midrule", *body, r"\bottomrule"]
        return "\n".join([*lines, r"\end{tabular}", ""])

    def __str__(self) -> str:
        """Return columns of text, with each interval below its metric."""
        columns = []
        for name, cells in self.format_cells().items():
            lines = [name, *(line for cell in cells for line in cell)]
            pad, width = str.rjust if name in self.formats else str.ljust, max(map(len, lines))
            columns.append([pad(line, width) for line in lines])
        rows = ("  ".join(row).rstrip() for row in zip(*columns, strict=True))
        return "\n".join([self.title, *filter(None, rows)])

    def _format_cell(self, name: str, row: int, with_interval: bool) -> Cell:
        def format_value(value: Any) -> str:
            is_empty = value is None or (isinstance(value, float) and math.isnan(value))
            return "" if is_empty else format(value, self.formats.get(name, ""))

        value = self.columns[name][row]
        if not isinstance(value, Estimate):
            return Cell(format_value(value), "")
        text = format_value(value.value)
        if name + SD_SUFFIX in self.columns and (sd := format_value(self.columns[name + SD_SUFFIX][row])):
            text += f" ± {sd.removeprefix('+').removesuffix('%')}"
        low, high = (format_value(end).removesuffix("%") for end in value[1:])
        return Cell(text, f"[{low}, {high}]" if low and with_interval else "")
