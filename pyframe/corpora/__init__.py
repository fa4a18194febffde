"""Corpus readers. A directory layout is a module with a function `find_parts`, listed in `_LAYOUTS`."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from pyframe._utils.errors import UsageError
from pyframe._utils.exception_messages import describe_os_error
from pyframe.corpora import (
    audio_folder,
    common_voice,
    directory,
    kaldi,
    l2arctic,
    lhotse,
    librispeech,
    ljspeech,
    manifest,
    speechocean,
    sphinx,
    table,
    timit,
)
from pyframe.corpora.directory import read_recording
from pyframe.corpora.layouts import MAX_ENTRY_COUNT, SPLITS, CorpusPart, check_entry_count
from pyframe.corpora.rows import WORKBOOK_SUFFIXES
from pyframe.records.utterance import Utterance

__all__ = ["MAX_ENTRY_COUNT", "is_corpus", "read_corpus", "read_recording"]

#: The suffixes under which spreadsheets export tables.
_TABLE_SUFFIXES = (".csv", ".tsv", ".txt", *WORKBOOK_SUFFIXES)
#: A directory is read by the first layout that finds a part in it.
_LAYOUTS = (
    *(speechocean, kaldi, manifest, sphinx, common_voice, ljspeech, audio_folder),
    *(lhotse, l2arctic, librispeech, timit, directory),
)


def is_corpus(spec: str | Path) -> bool:
    """Return whether `spec` names a corpus, not a single recording."""
    path, split = _parse_spec(spec)
    return split is not None or _get_suffix(path) in (*manifest.SUFFIXES, *_TABLE_SUFFIXES) or path.is_dir()


def read_corpus(spec: str | Path, *, training: bool = False, allow_commands: bool = False) -> list[Utterance]:
    """Read the entries of a corpus. No audio is opened.

    Args:
        spec: `PATH`, or an official split as `PATH:train` or `PATH:test`.
        training: Whether a bare `PATH` selects only the training split.
        allow_commands: Whether a Kaldi `wav.scp` or a lhotse recording may give its audio as a shell command.

    Returns:
        The entries in order. One that cannot be used has the cause in its `problem`.

    Raises:
        UsageError: The corpus is unreadable, ambiguous, empty or above a limit, or repeats an id.
    """
    path, split = _parse_spec(spec)
    utterances: dict[str, Utterance] = {}
    try:
        for part in _select_parts(_find_parts(path), path, split, training):
            for utterance in part.read():
                if earlier := utterances.get(utterance.id):
                    raise UsageError(f"the id '{utterance.id}' is repeated: {earlier.origin} and {utterance.origin}")
                utterances[utterance.id] = utterance if allow_commands else _reject_command(utterance)
                check_entry_count(len(utterances), path)
    except OSError as error:
        raise UsageError(f"{error.filename or path}: {describe_os_error(error)}") from None
    if not utterances:
        raise UsageError(f"{spec}: the corpus holds no recordings")
    return list(utterances.values())


def _parse_spec(spec: str | Path) -> tuple[Path, str | None]:
    path, _, split = str(spec).rpartition(":")
    if path and not Path(spec).exists() and (split in SPLITS or (split.isalpha() and Path(path).is_dir())):
        return Path(path), split
    return Path(spec), None


def _get_suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _find_parts(path: Path) -> list[CorpusPart]:
    if not path.exists():
        raise UsageError(f"{path}: no such file or directory")
    if path.is_dir():
        return next(filter(None, (layout.find_parts(path) for layout in _LAYOUTS)), [])
    return [CorpusPart(path, None, lambda: _read_file(path))]


def _read_file(path: Path) -> Iterable[Utterance]:
    if _get_suffix(path) in manifest.SUFFIXES:
        return manifest.read_manifest(path)
    if _get_suffix(path) not in _TABLE_SUFFIXES:
        raise UsageError(f"{path}: not a corpus; expected a directory, or a .jsonl, .csv, .tsv or .xlsx file")
    if common_voice.is_clip_table(path):
        return common_voice.read_clip_table(path)
    if ljspeech.is_metadata_file(path):
        return ljspeech.read_metadata_file(path)
    return table.read_table(path)


def _select_parts(parts: list[CorpusPart], path: Path, split: str | None, training: bool) -> list[CorpusPart]:
    # A `path` that is itself the directory of a split selects that split.
    if split is None and training and any(part.split and part.path != path for part in parts):
        split = "train"
    if split is None:
        return [part for part in parts if not part.is_subset]
    if selected := [part for part in parts if part.split == split]:
        return selected
    available = " or ".join(sorted({f"{path}:{part.split}" for part in parts if part.split})) or str(path)
    raise UsageError(f"{path} has no '{split}' split; use {available}")


def _reject_command(utterance: Utterance) -> Utterance:
    if utterance.command is None:
        return utterance
    problem = (
        f"{utterance.origin}: the audio is a command, '{utterance.command}', which runs only with --allow-commands"
    )
    return replace(utterance, command=None, problem=problem)
