"""The cells of an Excel or OpenDocument workbook, as text.

calamine allocates the full rectangle between a sheet's first and last cell, up to 100,000,000 cells, and aborts the
process if that fails. A 5 KB file can ask for gigabytes, so it runs in a child process with a memory limit.
"""

import json
import subprocess
import sys
from pathlib import Path

from pyframe._utils.errors import UsageError
from pyframe._utils.text import read_bytes

#: Chosen to admit Excel's longest sheet, 1,048,576 rows, with a few columns.
_MAX_FILE_MEGABYTES = 100
#: The limits of the parsing process, which stop a small file that decompresses without bound.
_MAX_MEMORY_MEGABYTES = 2000
_TIMEOUT_SECONDS = 120

#: The name of a sheet, and the 1-based number and cells of each non-empty row.
type Sheet = tuple[str, list[tuple[int, list[str]]]]


def read_sheets(path: Path) -> list[Sheet]:
    """Return the visible worksheets of the workbook at `path`. Raises UsageError if it is unreadable or too large."""
    if path.suffix.lower() == ".numbers":
        raise UsageError(f"{path}: Apple Numbers files cannot be read; export it as .xlsx or CSV")
    command = [sys.executable, "-P", str(Path(__file__).with_name("workbook_worker.py")), str(_MAX_MEMORY_MEGABYTES)]
    data = read_bytes(path, _MAX_FILE_MEGABYTES)
    try:
        process = subprocess.run(command, input=data, capture_output=True, timeout=_TIMEOUT_SECONDS, check=False)
    except subprocess.TimeoutExpired:
        raise UsageError(f"{path}: the workbook was not read within the timeout of {_TIMEOUT_SECONDS} s") from None
    if process.returncode == 0:
        return list(json.loads(process.stdout))
    stderr = process.stderr.decode(errors="replace").strip()
    if "memory" in stderr.lower() or "Cell limit" in stderr:
        raise UsageError(
            f"{path}: the workbook needs more than the limit of {_MAX_MEMORY_MEGABYTES} MB of memory; "
            "delete stray cells far from the table, or save the sheet as CSV"
        )
    cause = stderr.rpartition("\n")[2].partition(": ")[2][:200] or f"exit status {process.returncode}"
    raise UsageError(f"{path}: not a readable workbook ({cause}); save it again, or save the sheet as CSV")
