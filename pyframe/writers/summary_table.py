"""One table of speakers' summaries as a CSV file."""

import re
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from pyframe._utils.errors import UsageError
from pyframe._utils.filesystem import lock_output
from pyframe._utils.output_guard import OutputGuard
from pyframe.records.summary import Summaries
from pyframe.records.summary_tables import TABLE_COLUMNS, build_table
from pyframe.writers.provenance import is_user_file
from pyframe.writers.table import format_row, write_rows

#: The heading of any of the tables, after a byte-order mark.
_SIGNATURE = re.compile(f"\ufeff({'|'.join(map(','.join, TABLE_COLUMNS.values()))})\r\n".encode())


def write_summaries(
    summaries: Summaries, out: str | Path, table: str = "speakers", *, source_files: Iterable[Path] = ()
) -> None:
    """Write one table of all speakers.

    Args:
        summaries: What `summarise` returned.
        out: A .csv file.
        table: "speakers", "sounds", "inventory", "processes", "history" or "reading".
        source_files: The files that the results were read from, which `out` must not replace.

    Raises:
        UsageError: `table` is unknown, or `out` cannot be written, or exists and is not pyframe's unedited output.
    """
    out, (columns, rows) = Path(out), build_table(summaries.values(), table)
    if out.suffix.lower() != ".csv" or out.is_dir():
        raise UsageError(f"cannot write {out}: a summary is written to a .csv file")
    with lock_output(out):
        guard = OutputGuard(out)
        guard.add_inputs(source_files)
        guard.add_output(out, partial(is_user_file, signature=_SIGNATURE))
        write_rows(out, columns, map(format_row, rows))
