"""TIMIT: SPLIT/DIALECT/SPEAKER/SENTENCE.{WAV,TXT,WRD,PHN} in either case, or the sample's DIALECT-SPEAKER/."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from pyframe._utils.errors import InputError, PyframeError
from pyframe.corpora.layouts import CorpusPart, get_split, list_subdirectories, read_entry_lines, walk_directory
from pyframe.corpora.metadata import build_metadata
from pyframe.records.utterance import Interval, Utterance

#: TIMIT's label files count samples at this rate, in Hz.
_SAMPLING_RATE = 16000
#: From TIMIT's PHONCODE.DOC: the utterance's margins, a pause, and epenthetic silence.
_SILENCE_LABELS = ("h#", "pau", "epi")
#: Directories above the splits: the disc's `TIMIT`, and `data` in some copies.
_WRAPPER_NAMES = ("timit", "data")


def find_parts(directory: Path) -> list[CorpusPart]:
    """Return the splits in `directory`, if its first recordings have `.PHN` and `.WRD` sidecars."""
    children = list_subdirectories(directory)
    for child in children:
        is_cycle = directory.resolve().is_relative_to(child.resolve())
        if child.name.lower() in _WRAPPER_NAMES and not is_cycle and (parts := find_parts(child)):
            return parts
    splits = [child for child in children if get_split(child)] or [directory]
    return [CorpusPart(split, get_split(split), partial(_read_split, split)) for split in splits if _is_timit(split)]


def _is_timit(directory: Path) -> bool:
    for _, file_names in walk_directory(directory):
        suffixes = {name.lower().rpartition(".")[2] for name in file_names}
        if "wav" in suffixes:
            return {"phn", "wrd"} <= suffixes
    return False


def _read_split(split_directory: Path) -> Iterator[Utterance]:
    for directory, file_names in walk_directory(split_directory):
        paths = {name.lower(): directory / name for name in file_names}
        speaker = re.sub("^dr[0-9]-", "", directory.resolve().name.lower())
        # A speaker's code starts with its sex. The dialect region is its parent directory, or a prefix.
        dialect = re.search(r"\b(dr[1-8])[-/][^/]*$", directory.resolve().as_posix().lower())
        sex = speaker[0] if re.fullmatch("[fm][a-z]{3}[0-9]", speaker) else None
        for sentence in (name[:-4] for name in paths if re.fullmatch(r"[^.]+\.wav", name)):
            audio = paths[f"{sentence}.wav"]
            label_paths = [paths.get(f"{sentence}.{suffix}") for suffix in ("txt", "wrd", "phn")]
            record: dict[str, Any] = {"origin": str(audio), "source_files": tuple(filter(None, label_paths))}
            record["metadata"] = build_metadata({"sex": sex, "dialect": dialect and dialect[1]})
            try:
                text, record["word_times"], record["phone_times"] = map(_read_intervals, label_paths)
                record["text"] = " ".join(interval.label for interval in text or record["word_times"] or ()) or None
            except PyframeError as error:
                record["problem"] = str(error)
            yield Utterance(f"{speaker}_{sentence}", audio, speaker=speaker, corpus="TIMIT", **record)


def _read_intervals(path: Path | None) -> tuple[Interval, ...] | None:
    if path is None:
        return None
    intervals = []
    for origin, line in read_entry_lines(path):
        fields = re.fullmatch(r"([0-9]{1,12})\s+([0-9]{1,12})\s+(.+)", line)
        if not fields:
            raise InputError(f"{origin}: expected a first sample, a last sample and a label")
        if fields[3] not in _SILENCE_LABELS:
            intervals.append(Interval(fields[3], int(fields[1]) / _SAMPLING_RATE, int(fields[2]) / _SAMPLING_RATE))
    return tuple(intervals)
