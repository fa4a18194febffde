"""The LJSpeech layout: `metadata.csv` beside `wavs/`, with lines `id|text` or `id|text|normalized text`.

It is not CSV: it has no heading, and quotes are literal.
"""

import csv
from collections.abc import Iterator
from functools import partial
from itertools import dropwhile
from pathlib import Path

from pyframe.corpora.fields import map_fields
from pyframe.corpora.layouts import (
    CorpusPart,
    find_split_directories,
    get_split,
    is_audio,
    read_entry_lines,
    read_prefix,
    resolve_audio_path,
)
from pyframe.records.utterance import Utterance


def find_parts(directory: Path) -> list[CorpusPart]:
    """Return `directory` if it has this layout, or else the split directories in it that do."""
    directories = find_split_directories(directory, lambda child: is_metadata_file(child / "metadata.csv"))
    return [
        CorpusPart(child, get_split(child), partial(read_metadata_file, child / "metadata.csv"))
        for child in directories
    ]


def is_metadata_file(path: Path) -> bool:
    """Return whether `path` is beside a `wavs` directory and lists its recordings, with no `audio` heading."""
    return path.suffix.lower() in (".csv", ".txt") and _find_delimiter(path) is not None


def _find_delimiter(path: Path) -> str | None:
    """Return `|`, or the delimiter with which a spreadsheet saved `path` again. None if it is not this layout."""
    if not (path.parent / "wavs").is_dir():
        return None
    lines = [line for line in read_prefix(path).decode("ascii", "ignore").splitlines() if line.strip()][:50]
    if any("audio" in map_fields(tuple(line.split(delimiter))) for line in lines[:5] for delimiter in "|\t;,"):
        return None
    if 2 * sum("|" in line for line in lines) > len(lines):
        return "|"
    for delimiter in "|\t;,":
        rows = [_split_line(line, delimiter) for line in lines]
        if any(1 < len(cells) < 4 and (path.parent / "wavs" / f"{cells[0]}.wav").is_file() for cells in rows):
            return delimiter
    return None


def _split_line(line: str, delimiter: str) -> list[str]:
    # An id never has quotes, so a line that starts with one was saved as CSV.
    is_csv = (delimiter != "|" or line.startswith('"')) and len(line) < csv.field_size_limit()
    cells = next(csv.reader([line], delimiter=delimiter)) if is_csv else line.split(delimiter, 3)
    return [cell.strip() for cell in cells]


def read_metadata_file(path: Path) -> Iterator[Utterance]:
    """Yield the entries of the file at `path`. The text is the last non-empty field, which has numbers spelled out."""
    delimiter = _find_delimiter(path) or "|"
    rows = ((origin, _split_line(line, delimiter)) for origin, line in read_entry_lines(path))
    # A title has no text, and names no recording.
    lines = list(
        dropwhile(lambda row: not any(row[1][1:]) and not (path.parent / "wavs" / f"{row[1][0]}.wav").is_file(), rows)
    )
    # Where few lines have a third field, it is more likely the rest of a text that contains the delimiter.
    field_count = 3 if 3 * sum(len(cells) > 2 for _, cells in lines) >= len(lines) else 2
    for origin, cells in lines:
        if not any(cells) or map_fields(tuple(cells[:2])).keys() == {"id", "text"}:
            continue
        name, *texts = cells
        file_name = name if is_audio(name) else f"{name}.wav"
        problem = None
        if not name or not texts or any(cells[field_count:]):
            problem = f"{origin}: expected {field_count} fields separated by {delimiter!r}, starting with an id"
        yield Utterance(
            Path(file_name).stem if name else origin,
            resolve_audio_path(file_name, path.parent if name.startswith("wavs/") else path.parent / "wavs"),
            next(filter(None, reversed(texts)), None),
            origin=origin,
            problem=problem,
            source_files=(path,),
        )
