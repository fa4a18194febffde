"""Recordings with their text in a sidecar: a `.TextGrid`, `.lab` or `.txt` file of the same name."""

import glob
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from unicodedata import normalize

from pyframe._utils.errors import PyframeError
from pyframe._utils.text import read_text
from pyframe.corpora.layouts import SPLITS, CorpusPart, is_audio, list_subdirectories, walk_directory
from pyframe.corpora.textgrid import annotate_utterance
from pyframe.records.utterance import Utterance

#: The sidecars that the Montreal Forced Aligner reads, in lower case.
_SIDECAR_SUFFIXES = (".lab", ".txt", ".textgrid")


def find_parts(directory: Path) -> list[CorpusPart]:
    """Return any `directory`. If its only subdirectories are `train` and `test`, they are its splits."""
    children = list_subdirectories(directory)
    has_splits = children and all(child.name.lower() in SPLITS for child in children)
    if has_splits and not any(map(is_audio, next(walk_directory(directory))[1])):
        return [CorpusPart(child, child.name.lower(), partial(_read_directory, child, directory)) for child in children]
    return [CorpusPart(directory, None, partial(_read_directory, directory, directory))]


def read_recording(path: str | Path, text: str | None = None) -> Utterance:
    """Return the utterance of the single recording at `path`. Without `text`, a sidecar supplies it, if one exists."""
    path = Path(path)
    utterance = Utterance(path.stem, path, text, origin=str(path))
    if text is not None:
        return utterance
    file_names = [file.name for file in path.parent.glob(glob.escape(path.stem) + ".*")]
    return add_sidecars(utterance, _index_sidecars(path.parent, file_names))


def _read_directory(split_directory: Path, root: Path) -> Iterator[Utterance]:
    """The id is the path below `root` without its suffix. The speaker is the first directory in `split_directory`."""
    for directory, file_names in walk_directory(split_directory):
        sidecars = _index_sidecars(directory, file_names)
        recordings = [directory / name for name in file_names if is_audio(name)]
        stem_counts = Counter(path.stem for path in recordings)
        speaker = next(iter(directory.relative_to(split_directory).parts), None)
        for path in recordings:
            is_stem_unique = stem_counts[path.stem] == 1 and not is_audio(path.stem)  # "a.wav.wav" beside "a.wav"
            name = (directory.relative_to(root) / (path.stem if is_stem_unique else path.name)).as_posix()
            yield add_sidecars(Utterance(name, path, speaker=speaker, origin=str(path)), sidecars)


def _index_sidecars(directory: Path, file_names: list[str]) -> dict[str, Path]:
    return {_make_key(name): directory / name for name in file_names if name.lower().endswith(_SIDECAR_SUFFIXES)}


def _make_key(file_name: str) -> str:
    stem, _, suffix = normalize("NFC", file_name).rpartition(".")
    return f"{stem}.{suffix.lower()}"


def add_sidecars(utterance: Utterance, sidecars: dict[str, Path] | None = None) -> Utterance:
    """Return `utterance` with the text of its `.lab` or `.txt` file, and the text and times of its TextGrid.

    `sidecars` indexes the directory's sidecars. Without it, the usual three file names are tried.
    """
    audio = utterance.audio
    if sidecars is None:
        names = [audio.stem + suffix for suffix in (".lab", ".txt", ".TextGrid")]
        sidecars = _index_sidecars(audio.parent, [name for name in names if (audio.parent / name).is_file()])
    for stem in (audio.stem, audio.name):  # clip.txt, or clip.wav.txt
        lab_path, txt_path, textgrid_path = (sidecars.get(_make_key(stem + suffix)) for suffix in _SIDECAR_SUFFIXES)
        if not (paths := tuple(filter(None, (lab_path, txt_path, textgrid_path)))):
            continue
        source_files = (*utterance.source_files, *paths)
        try:
            if text_path := lab_path or txt_path:
                utterance = replace(utterance, text=_read_transcript(text_path))
            if textgrid_path:
                utterance = annotate_utterance(utterance, textgrid_path)
        except PyframeError as error:
            utterance = replace(utterance, problem=str(error))
        return replace(utterance, source_files=source_files)
    return utterance


def _read_transcript(path: Path) -> str | None:
    words = read_text(path, max_megabytes=10).replace("\ufeff", "").split()
    is_timit = any(path.with_suffix(suffix).exists() for suffix in (".phn", ".PHN"))
    if is_timit and "".join(words[:2]).isdigit():  # "0 46797 She had"
        words = words[2:]
    return " ".join(words) or None
