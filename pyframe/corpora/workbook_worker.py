"""The child process of `workbook.read_sheets`: a workbook on stdin, its sheets as JSON on stdout.

It is run by path and imports nothing from pyframe. Its argument is the memory limit in MB.
"""

import datetime
import io
import json
import sys
from contextlib import suppress
from typing import Any

import python_calamine as calamine


def format_cell(value: object) -> str:
    """Return the cell `value` as a CSV export would have it: an integer without `.0`, a time as `0:01:02.5`."""
    match value:
        case float():
            return str(int(value)) if value.is_integer() and abs(value) < 1e15 else repr(value)
        case datetime.timedelta() if value >= datetime.timedelta():
            minutes, seconds = divmod(value.total_seconds(), 60)
            return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:09.6f}"
        case calamine.CellError():
            return value.value
    return str(value).strip()


def read_rows(workbook: calamine.CalamineWorkbook, name: str) -> list[tuple[int, list[str]]]:
    """Return the 1-based number and cells of each non-empty row of the sheet `name` in `workbook`."""
    try:
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=True)
        merged_ranges = sheet.merged_cell_ranges
    except calamine.MergedCellsNotSupported:
        sheet, merged_ranges = workbook.get_sheet_by_name(name, load_merged_cells=False), []
    top, left = sheet.start or (0, 0)
    grid: list[list[Any]] = sheet.to_python(preserve_errors=True)
    rows = {
        index: [format_cell(cell) for cell in cells]
        for index, cells in enumerate(grid, top)
        if cells.count("") < len(cells)
    }
    for (first_row, column), (last_row, _) in merged_ranges:  # a cell that spans rows applies to each of them
        if first_row in rows and 0 <= column - left < sheet.width:
            for index in filter(rows.__contains__, range(first_row + 1, min(last_row + 1, top + sheet.height))):
                rows[index][column - left] = rows[first_row][column - left]
    return [(index + 1, cells) for index, cells in rows.items()]


def main() -> None:
    """Apply the memory limit and convert stdin to stdout."""
    with suppress(ImportError, ValueError, OSError):  # Windows has no such limit, and a lower one may be in force
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_AS, (int(sys.argv[1]) * 10**6,) * 2)
    workbook = calamine.CalamineWorkbook.from_filelike(io.BytesIO(sys.stdin.buffer.read()))
    names = [
        sheet.name
        for sheet in workbook.sheets_metadata
        if sheet.typ == calamine.SheetTypeEnum.WorkSheet and sheet.visible == calamine.SheetVisibleEnum.Visible
    ]
    sys.stdout.write(json.dumps([(name, read_rows(workbook, name)) for name in names]))


if __name__ == "__main__":
    main()
