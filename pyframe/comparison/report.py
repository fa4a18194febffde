"""The result of a comparison, whatever its task."""

import html
import io
import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import tomli_w

from pyframe._utils.errors import UsageError, format_unknown_name
from pyframe.comparison.output_directory import PAGE_NAME, RECIPE_NAME, stage_output_directory
from pyframe.comparison.table import Table
from pyframe.writers.pages import render_page

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame

#: Text stays text, and equal data give equal files. Publishers refuse the Type 3 fonts that are the default in PDF.
_PLOT_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "pyframe",
    "pdf.fonttype": 42,
    "text.parse_math": False,
    "font.size": 9,
}
#: For each file format, the metadata that would differ between two runs.
_PLOT_METADATA = {"svg": {"Date": None, "Creator": None}, "pdf": {"CreationDate": None, "Creator": None}}


@dataclass(frozen=True)
class Plot:
    """A figure that is drawn only when it is rendered.

    Attributes:
        title: Its description.
        draw: Fills an empty figure.
        size: Its width and height in inches.
    """

    title: str
    draw: Callable[[Figure], None]
    size: tuple[float, float] = (4.8, 4.4)

    def render(self, *file_formats: str) -> dict[str, bytes]:
        """Return its file in each of `file_formats`, which are "svg" and "pdf"."""
        from matplotlib import rc_context
        from matplotlib.figure import Figure

        files = {file_format: io.BytesIO() for file_format in file_formats}
        with rc_context(_PLOT_STYLE):
            figure = Figure(self.size)
            self.draw(figure)
            for file_format, file in files.items():
                figure.savefig(file, format=file_format, metadata=_PLOT_METADATA[file_format])
        return {file_format: file.getvalue() for file_format, file in files.items()}


@dataclass(frozen=True, repr=False)
class Comparison:
    """Tables and plots by name. Printing it shows the main tables, and a notebook shows its page.

    Attributes:
        task: "verify" or "recognize".
        run: What repeats the run: the command, the version, the recipe, the seed and the speakers.
        summary: A sentence on what was tested.
        tables: By the stem of their files.
        plots: By the stem of their files.
        warnings: What makes the metrics less trustworthy.
        left_out: The ids of the test recordings that could not be used.
        source_files: The files that the run read, which `write` never replaces.
    """

    task: str
    run: Mapping[str, Any]
    summary: str
    tables: Mapping[str, Table]
    plots: Mapping[str, Plot] = field(default_factory=dict)
    warnings: Sequence[str] = ()
    left_out: Sequence[str] = ()
    source_files: Sequence[Path] = field(default=(), compare=False)

    def to_dataframe(self, table: str = "results") -> DataFrame:
        """Return the entry `table` of `tables`, with the columns of its CSV file."""
        import pandas

        if table not in self.tables:
            raise UsageError(format_unknown_name("table", table, self.tables))
        return pandas.DataFrame(self.tables[table].to_columns())

    def write(self, directory: str | Path) -> None:
        """Write all files to `directory`, whole or not at all. Only an earlier comparison's files are replaced."""
        output_options = ["--recipe", str(Path(directory, RECIPE_NAME)), "-o", str(directory)]
        run = {**self.run, "command": f"{self.run['command']} {shlex.join(output_options)}"}
        record = {"task": self.task, **run, "warnings": list(self.warnings), "left_out": list(self.left_out)}
        record |= {name: table.to_records() for name, table in self.tables.items() if table.shown != "file"}
        plot_files = {name: plot.render(*_PLOT_METADATA) for name, plot in self.plots.items()}
        with stage_output_directory(Path(directory), record, self.source_files) as staging_directory:
            for name, table in self.tables.items():
                if len(table):
                    table.write_csv(staging_directory / f"{name}.csv")
                if len(table) and table.shown != "file":
                    (staging_directory / f"{name}.md").write_text(table.to_markdown(), "utf-8", "backslashreplace")
                    (staging_directory / f"{name}.tex").write_text(table.to_latex(), "utf-8", "replace")
            for name, files in plot_files.items():
                for file_format, data in files.items():
                    (staging_directory / f"{name}.{file_format}").write_bytes(data)
            (staging_directory / RECIPE_NAME).write_text(tomli_w.dumps(run["recipe"]), "utf-8")
            (staging_directory / PAGE_NAME).write_text(self._render_page(run, plot_files), "utf-8", "backslashreplace")

    def __repr__(self) -> str:
        tables = [str(table) for table in self.tables.values() if table.shown == "terminal" and len(table)]
        return "\n\n".join([self.summary, *tables, *(f"Warning: {warning}." for warning in self.warnings)])

    def _repr_html_(self) -> str:
        page = html.escape(self._render_page(self.run, {name: plot.render("svg") for name, plot in self.plots.items()}))
        return f'<iframe sandbox title="Comparison" style="width:100%;height:40rem;border:0" srcdoc="{page}"></iframe>'

    def _render_page(self, run: Mapping[str, Any], plot_files: Mapping[str, Mapping[str, bytes]]) -> str:
        recipe = tomli_w.dumps(run["recipe"])
        return "".join(render_page("comparison.html", comparison=self, run=run, recipe=recipe, plot_files=plot_files))
