"""The figures of a suite beside their targets and the published ones, as tables."""

import math
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pyframe.comparison.output_directory import stage_output_directory
from pyframe.comparison.report import Comparison
from pyframe.comparison.suites.figures import Figure
from pyframe.comparison.suites.schema import Experiment
from pyframe.comparison.table import Table
from pyframe.plugin.registry import OWN_PACKAGE

if TYPE_CHECKING:
    from pandas import DataFrame

#: Notes are wrapped to the width of the command's help.
_LINE_WIDTH = 110


@dataclass(frozen=True)
class ExperimentResult:
    """The `figures` of an `experiment` on `recording_count` recordings, and the `comparison` that gave them, if any."""

    experiment: Experiment
    figures: Sequence[Figure]
    recording_count: int
    comparison: Comparison | None = None

    def build_table(self, name: str) -> Table:
        """Return the table of the experiment `name`: its `metrics`, or else all, and every published figure."""
        experiment = self.experiment
        references = [*experiment.targets, *(published.metric for published in experiment.published)]
        metrics = dict.fromkeys([*(experiment.metrics or (figure.metric for figure in self.figures)), *references])
        rows = []
        for metric in metrics:
            figures = [figure for figure in self.figures if figure.metric == metric]
            systems = [figure.system for figure in figures]
            published = [item for item in experiment.published if item.metric == metric]
            # A published figure stands beside its system, or else beside the first row of its metric.
            row_indices = [systems.index(item.system) if item.system in systems else 0 for item in published]
            for index, figure in enumerate(figures or [Figure(metric, math.nan)]):
                beside = [item for item, row in zip(published, row_indices, strict=True) if row == index]
                rows.append(
                    {
                        "metric": metric,
                        "system": figure.system,
                        "pyframe": _format_figure(figure),
                        "samples": figure.sample_count,
                        "target": experiment.targets.get(metric, ""),
                        "published": "; ".join(f"{item.value} ({item.source})" for item in beside),
                    }
                )
        note = experiment.caveat and f"Not like for like: {experiment.caveat}"
        return Table.from_rows(
            f"{name}: {self.recording_count:,} recordings", rows, note=note, formats={"samples": ","}
        )


@dataclass(frozen=True, repr=False)
class Benchmark:
    """The outcome of `pyframe.benchmark`. Printing it shows a table for each experiment.

    Attributes:
        suite: The suite's name.
        description: What the suite measures.
        results: Those of each experiment, by name.
        notes: The options that make this run differ from the suite as written.
        source_files: The files that `write` never replaces.
    """

    suite: str
    description: str
    results: Mapping[str, ExperimentResult]
    notes: Sequence[str] = ()
    source_files: Sequence[Path] = ()

    @property
    def tables(self) -> dict[str, Table]:
        """A table for each experiment, by its name. Each one's note includes `notes`."""
        tables = {name: result.build_table(name) for name, result in self.results.items()}
        notes = [f"{note}." for note in self.notes]
        return {name: replace(table, note=" ".join([table.note, *notes]).strip()) for name, table in tables.items()}

    def list_figures(self) -> list[dict[str, Any]]:
        """Return every figure as a number: `experiment`, `system`, `metric`, `value`, `low`, `high` and `samples`."""
        return self._build_figure_table().to_records()

    def to_dataframe(self) -> DataFrame:
        """Return `list_figures` for pandas."""
        import pandas

        return pandas.DataFrame(self.list_figures())

    def write(self, directory: str | Path) -> None:
        """Write `directory` atomically: `figures.csv`, and each table as CSV, Markdown and LaTeX."""
        tables = {f"{name}.table": table for name, table in self.tables.items()}
        for name, result in self.results.items():
            if result.comparison:
                tables[f"{name}.results"] = result.comparison.tables["results"]
        record = {"pyframe": version(OWN_PACKAGE), "suite": self.suite, "notes": list(self.notes)}
        with stage_output_directory(Path(directory), record, self.source_files) as staging_directory:
            self._build_figure_table().write_csv(staging_directory / "figures.csv")
            for name, table in tables.items():
                table.write_csv(staging_directory / f"{name}.csv")
                note = " ".join(table.note.split())
                markdown = f"{table.to_markdown()}\n{textwrap.indent(textwrap.fill(note, _LINE_WIDTH), '    ')}"
                (staging_directory / f"{name}.md").write_text(markdown.rstrip() + "\n", "utf-8", "backslashreplace")
                latex = f"% {note}\n" * bool(note) + table.to_latex()
                (staging_directory / f"{name}.tex").write_text(latex, "utf-8", "replace")

    def __repr__(self) -> str:
        blocks = [textwrap.fill(f"{self.suite}: {self.description}".removesuffix(": "), _LINE_WIDTH)]
        for name, result in self.results.items():
            table = result.build_table(name)
            blocks.append(f"{table}\n{textwrap.fill(table.note, _LINE_WIDTH)}".rstrip())
        return "\n\n".join([*blocks, *(f"{note}." for note in self.notes)])

    def _build_figure_table(self) -> Table:
        rows = (
            {"experiment": name, "system": figure.system, "metric": figure.metric, "value": figure.value}
            | {"low": figure.low, "high": figure.high, "samples": figure.sample_count, "detail": figure.detail}
            for name, result in self.results.items()
            for figure in result.figures
        )
        return Table.from_rows("Figures", rows)


def _format_figure(figure: Figure) -> str:
    if math.isnan(figure.value):
        return "n/a"
    value, low, high = (format(number, figure.number_format) for number in (figure.value, figure.low, figure.high))
    interval = "" if math.isnan(figure.low) else f" [{low}, {high}]"
    return value + interval + (f" ({figure.detail})" if figure.detail else "")
