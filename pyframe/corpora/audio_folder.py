"""Hugging Face's AudioFolder: a `metadata.csv` or `.jsonl` with `file_name`, at the root or in each split."""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

from pyframe.corpora.directory import add_sidecars
from pyframe.corpora.layouts import (
    CorpusPart,
    find_split_directories,
    get_split,
    list_subdirectories,
    parse_split,
    read_prefix,
)
from pyframe.corpora.manifest import read_manifest
from pyframe.corpora.table import read_table
from pyframe.records.utterance import Utterance


def find_parts(directory: Path) -> list[CorpusPart]:
    """Return the metadata files of `directory`, of its split directories, or of those in its `data` directory."""
    roots = [directory, directory / "data"] if (directory / "data").is_dir() else [directory]
    if path := _find_metadata_file(directory):
        read_all = cache(partial(_read_metadata_file, path, ""))
        splits = {split for root in roots for child in list_subdirectories(root) if (split := get_split(child))}
        subsets = [
            CorpusPart(path, split, partial(_filter_split, read_all, directory, split), True) for split in splits
        ]
        return [CorpusPart(directory, None if splits else get_split(directory), read_all), *subsets]
    return [
        CorpusPart(
            child, get_split(child), partial(_read_metadata_file, path, f"{child.name}/" if get_split(child) else "")
        )
        for root in roots
        for child in find_split_directories(root, lambda child: _find_metadata_file(child) is not None)
        if (path := _find_metadata_file(child))
    ]


def _find_metadata_file(directory: Path) -> Path | None:
    paths = (directory / "metadata.csv", directory / "metadata.jsonl")
    return next((path for path in paths if b"file_name" in read_prefix(path).lower()), None)


def _read_metadata_file(path: Path, id_prefix: str) -> list[Utterance]:
    """Read the file at `path`. A whole recording for which it has no text takes that of its sidecar files."""
    utterances = read_table(path, id_prefix) if path.suffix == ".csv" else read_manifest(path, id_prefix)
    return [
        entry if entry.text or entry.problem or entry.start or entry.end else add_sidecars(entry)
        for entry in utterances
    ]


def _filter_split(read_all: Callable[[], list[Utterance]], directory: Path, split: str) -> list[Utterance]:
    def get_audio_split(audio: Path) -> str | None:
        return next(filter(None, map(parse_split, audio.parts[len(directory.parts) : -1])), None)

    return [utterance for utterance in read_all() if get_audio_split(utterance.audio) == split]
