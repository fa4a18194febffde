"""LibriSpeech (Panayotov et al., 2015): SUBSET/SPEAKER/CHAPTER/, with one transcript file for each chapter."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from pyframe._utils.errors import UsageError
from pyframe.corpora.layouts import CorpusPart, get_split, list_subdirectories, read_entry_lines, walk_directory
from pyframe.records.utterance import Utterance


def find_parts(directory: Path) -> list[CorpusPart]:
    """Return the subsets in `directory`: the root, its parent, or one subset, speaker or chapter."""
    is_parent = [child.name for child in list_subdirectories(directory)] == ["LibriSpeech"]
    root = directory / "LibriSpeech" if is_parent else directory
    subsets = [child for child in list_subdirectories(root) if _has_transcript(child, "*/*/")]
    if not subsets and any(_has_transcript(directory, prefix) for prefix in ("", "*/", "*/*/")):
        subsets = [directory]
    return [CorpusPart(subset, get_split(subset), partial(_read_subset, subset)) for subset in subsets]


def _has_transcript(directory: Path, glob_prefix: str) -> bool:
    return any(directory.glob(f"{glob_prefix}[!.]*-*.trans.txt"))


def _read_subset(subset: Path) -> Iterator[Utterance]:
    for directory, file_names in walk_directory(subset):
        recordings = {name[:-4]: name for name in file_names if name.endswith(".wav")}  # converted copies are common
        recordings |= {name[:-5]: name for name in file_names if name.endswith(".flac")}
        transcripts = tuple(directory / name for name in file_names if name.endswith(".trans.txt"))
        build_utterance = partial(Utterance, corpus="LibriSpeech", source_files=transcripts)
        problem = None
        for transcript in transcripts:
            try:
                lines = read_entry_lines(transcript)
            except UsageError as error:  # it affects only this chapter
                if not recordings:
                    raise
                problem = str(error)
                continue
            for origin, line in lines:
                name, *text = line.split(None, 1)
                audio = directory / recordings.pop(name, f"{name}.flac")
                yield build_utterance(name, audio, "".join(text) or None, speaker=name.partition("-")[0], origin=origin)
        for name, file_name in recordings.items():
            audio = directory / file_name
            yield build_utterance(name, audio, speaker=name.partition("-")[0], origin=str(audio), problem=problem)
