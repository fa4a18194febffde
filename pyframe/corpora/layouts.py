"""Utilities for the directory layouts: splits, traversal, the entry limit and path resolution."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

from pyframe._utils.errors import InputError, UsageError
from pyframe._utils.text import enumerate_lines, read_text
from pyframe.records.utterance import Utterance

#: The limit on entries in a corpus. That many `Utterance` records take about 1 GB.
MAX_ENTRY_COUNT = 1_000_000
#: The splits that `PATH:SPLIT` can name.
SPLITS = ("train", "test")
#: The first word of a split's directory name, as in TIMIT, LibriSpeech and Hugging Face datasets.
_SPLIT_NAMES = {"train": "train"} | dict.fromkeys(("test", "dev", "valid", "validation"), "test")
#: The suffixes of the containers that `pyframe.audio.containers` allows.
_AUDIO_SUFFIXES = (
    *(".wav", ".wave", ".w64", ".flac", ".wv", ".aif", ".aiff", ".aifc", ".au", ".caf", ".sph", ".nist", ".mp3"),
    *(".m4a", ".mp4", ".mov", ".aac", ".3gp", ".amr", ".wma", ".ogg", ".oga", ".opus", ".webm", ".weba", ".mka"),
)
#: Enough for the heading of a table.
_PREFIX_BYTES = 2**16


class CorpusPart(NamedTuple):
    """The entries of a corpus that are in one official split, or in none. `read` is called only if it is selected."""

    path: Path
    split: str | None
    read: Callable[[], Iterable[Utterance]]
    #: Whether another part contains these entries, so that this one is read only as its split.
    is_subset: bool = False


class IdGenerator:
    """Generates distinct ids for entries that have none: `sun`, then `sun#2`."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()

    def generate_id(self, name: str) -> str:
        """Return `name`, with a sequence number from its second use on."""
        self._counts[name] += 1
        return name if self._counts[name] == 1 else self.generate_id(f"{name}#{self._counts[name]}")


def parse_split(name: str) -> str | None:
    """Return the split that a directory `name` denotes: `train`, `TEST`, `train-clean-100`, `dev_other`."""
    return _SPLIT_NAMES.get(re.split("[-_]", name.lower())[0])


def get_split(directory: Path) -> str | None:
    """Return the split that the name of `directory` denotes, also where it is given as `.`."""
    return parse_split(Path(os.path.normpath(directory.absolute())).name)


def find_split_directories(directory: Path, is_match: Callable[[Path], bool]) -> list[Path]:
    """Return `directory` if `is_match` accepts it, or else the subdirectories named as splits that it accepts."""
    if is_match(directory):
        return [directory]
    return [child for child in list_subdirectories(directory) if get_split(child) and is_match(child)]


def is_audio(name: str) -> bool:
    """Return whether the file `name` has an audio suffix."""
    return name.lower().endswith(_AUDIO_SUFFIXES)


def list_subdirectories(directory: Path) -> list[Path]:
    """Return the sorted subdirectories of `directory`, without hidden ones."""
    with os.scandir(directory) as entries:
        return sorted(directory / entry.name for entry in entries if _is_visible(entry.name) and entry.is_dir())


def walk_directory(directory: Path) -> Iterator[tuple[Path, list[str]]]:
    """Yield `directory` and each one below it, with its sorted file names. Links are followed, except in cycles."""

    def raise_error(error: OSError) -> None:
        raise error

    visited = set()
    for parent, subdirectories, file_names in os.walk(directory, onerror=raise_error, followlinks=True):
        if (real_path := os.path.realpath(parent)) in visited:
            subdirectories.clear()
            continue
        visited.add(real_path)
        subdirectories[:] = sorted(filter(_is_visible, subdirectories))
        yield Path(parent), sorted(filter(_is_visible, file_names))


def _is_visible(name: str) -> bool:
    return not name.startswith(".") and name != "__MACOSX"


def read_prefix(path: Path) -> bytes:
    """Return the first bytes of `path` for layout detection, or none unless it is a regular file.

    NUL bytes are removed, so that ASCII headings also match in UTF-16.
    """
    if not path.is_file():
        return b""
    with path.open("rb") as stream:
        return stream.read(_PREFIX_BYTES).replace(b"\0", b"")


def check_entry_count(entry_count: int, path: Path) -> None:
    """Raise UsageError if `entry_count`, the number of entries found so far in `path`, is above `MAX_ENTRY_COUNT`."""
    if entry_count > MAX_ENTRY_COUNT:
        raise UsageError(f"{path}: more entries than the limit of {MAX_ENTRY_COUNT:,}; split the corpus")


def count_entries(entries: Iterable[object]) -> int:
    """Return the number of `entries`, without storing them. Counting stops above `MAX_ENTRY_COUNT`."""
    return sum(1 for _ in islice(entries, MAX_ENTRY_COUNT + 1))


def read_entry_lines(path: Path) -> Iterator[tuple[str, str]]:
    """Return the origin and content of each line of `path` that is not blank, a `# comment` or a Markdown fence."""
    text = read_text(path)
    if text.count("\n") >= MAX_ENTRY_COUNT:
        check_entry_count(count_entries(re.finditer(r"\S[^\n]*", text)), path)
    return ((origin, line) for origin, line in enumerate_lines(text, path) if not re.match(r"#(\s|$)|```", line))


def resolve_audio_path(name: str, directory: Path) -> Path:
    """Return the path of `name` in `directory`, allowing for backslashes, `~` and either Unicode normalization."""
    if "\0" in name:
        raise InputError("'audio' is not a path")
    if name.isascii() and "\\" not in name and not name.startswith("~"):
        return directory / name
    posix_name = os.path.expanduser(name.replace("\\", "/"))  # noqa: PTH111 - Path's raises on an unknown user
    names = (name, posix_name, normalize("NFC", posix_name), normalize("NFD", posix_name))
    return next(filter(Path.exists, (directory / name for name in names)), directory / name)


class RecipePathResolver:
    """Resolves the audio paths of Kaldi and lhotse, which are relative to the directory in which a recipe ran."""

    def __init__(self, data_directory: Path) -> None:
        self._base_directories = [data_directory, *list(data_directory.resolve().parents)[:3], Path()]

    def resolve_path(self, name: str) -> Path:
        """Return `name` below the first base directory that has it. That directory is tried first from then on."""
        for index, directory in enumerate(self._base_directories):
            if (path := resolve_audio_path(name, directory)).exists():
                self._base_directories.insert(0, self._base_directories.pop(index))
                return path
        return Path(name)
