"""Mozilla Common Voice: `validated.tsv`, `train.tsv` and `test.tsv` beside `clips/`."""

import re
from functools import partial
from pathlib import Path

from pyframe.corpora.fields import Row, build_utterances
from pyframe.corpora.layouts import SPLITS, CorpusPart, list_subdirectories, read_prefix
from pyframe.corpora.table import read_rows
from pyframe.records.utterance import Utterance


def find_parts(directory: Path) -> list[CorpusPart]:
    """Return the tables of a locale's `directory`, or of a release that contains one locale."""
    children = list_subdirectories(directory)
    if len(children) == 1 and (children[0] / "clips").is_dir():
        directory = children[0]
    validated = directory / "validated.tsv"
    parts = [CorpusPart(validated, None, partial(read_clip_table, validated))] if is_clip_table(validated) else []
    return parts + [
        CorpusPart(path, split, partial(read_clip_table, path), is_subset=bool(parts))
        for split in SPLITS
        if is_clip_table(path := directory / f"{split}.tsv")
    ]


def is_clip_table(path: Path) -> bool:
    """Return whether `path` is a table with a `client_id` column beside a `clips` directory."""
    return (path.parent / "clips").is_dir() and re.search(rb"(?i)client[ _-]?id", read_prefix(path)) is not None


def read_clip_table(path: Path) -> list[Utterance]:
    """Return the entries of the table at `path`. Its `client_id` is the speaker, and a bare file name is in `clips`."""
    return build_utterances((_convert_row(row, path.parent) for row in read_rows(path)), path)


def _convert_row(row: Row, directory: Path) -> Row:
    values = {
        "speaker_id" if re.fullmatch("(?i)client[ _-]?id", name) else name: value for name, value in row.values.items()
    }
    for name, value in values.items():
        if name.lower() == "path" and value and Path(value).name == value and not (directory / value).is_file():
            values[name] = f"clips/{value}" if "." in value else f"clips/{value}.mp3"  # release 1 omits the suffix
    return row._replace(values=values)
