"""The Sphinx layout, as AN4 has it: `etc/NAME_SPLIT.fileids` and `.transcription`, `etc/NAME.dic`, audio in `wav/`."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from pyframe._utils.errors import InputError, UsageError
from pyframe.corpora.layouts import SPLITS, CorpusPart, read_entry_lines
from pyframe.corpora.times import build_interval
from pyframe.records.utterance import Utterance

#: A control file names its recordings without a suffix, so these are tried in order.
_AUDIO_SUFFIXES = (".wav", ".sph", ".flac", ".WAV", ".SPH")
#: CMU Sphinx's non-words: `<sil>`, `++NOISE++` and `[NOISE]`.
_FILLER = re.compile(r"<.*>|\+\+.*\+\+|\[.*\]")
#: The number of an alternative pronunciation: `READ(2)`.
_VARIANT_NUMBER = re.compile(r"\([0-9]+\)$")


def find_parts(directory: Path) -> list[CorpusPart]:
    """Return each split that has a control file in the `etc` of `directory`."""
    return [
        CorpusPart(path, split, partial(_read_split, path, directory / "wav"))
        for split in SPLITS
        for path in sorted(directory.glob(f"etc/[!.]*_{split}.fileids"))
    ]


def _read_split(control_path: Path, audio_directory: Path) -> Iterator[Utterance]:
    transcription_path = control_path.with_suffix(".transcription")
    dictionary_path = control_path.with_name(control_path.name.rpartition("_")[0] + ".dic")
    source_files = tuple(filter(Path.exists, (control_path, transcription_path, dictionary_path)))
    entries, lines = list(read_entry_lines(control_path)), list(read_entry_lines(transcription_path))
    if len(entries) != len(lines):
        raise UsageError(f"{control_path} has {len(entries)} lines, but {transcription_path.name} has {len(lines)}")
    dictionary = _read_dictionary(dictionary_path) if dictionary_path.is_file() else {}
    for (_, entry), (origin, line) in zip(entries, lines, strict=True):
        file_id, name, times = _parse_control_line(entry.replace("\\", "/"))
        words = line.split()
        labelled_id = words.pop()[1:-1] if re.fullmatch(r"\(.*\)", words[-1]) else name
        words = [word for word in words if not _FILLER.fullmatch(word)]
        record: dict[str, Any] = {}
        try:
            if Path(labelled_id).name.lower() != name.lower():
                raise InputError(f"the text is for '{labelled_id}', but that line of {control_path.name} has '{name}'")
            record["start"], record["end"] = build_interval(times)
        except InputError as error:
            record["problem"] = f"{origin}: {error}"
        paths = [audio_directory / (file_id + suffix) for suffix in _AUDIO_SUFFIXES]
        yield Utterance(
            name,
            next(filter(Path.exists, paths), paths[0]),
            " ".join(_VARIANT_NUMBER.sub("", word) for word in words) or None,
            phones=tuple(dictionary[word] for word in words) if words and dictionary.keys() >= set(words) else None,
            speaker=Path(file_id).parent.name or None,
            corpus=control_path.name.partition("_")[0].upper(),
            origin=origin,
            source_files=source_files,
            **record,
        )


def _parse_control_line(line: str) -> tuple[str, str, dict[str, str | None]]:
    """Return the file, id and times of `FILE` or `FILE START END [ID]`, whose times are in frames of 10 ms."""
    match line.split(None, 4):
        case [file_id, start, end, *rest] if start.isdigit() and end.removeprefix("-").isdigit():
            name = rest[0] if rest else f"{Path(file_id).name}_{start}_{end}"
            return file_id, name, {"start (cs)": start, "end (cs)": None if end == "-1" else end}
    return line, Path(line).name or line, {}


def _read_dictionary(path: Path) -> dict[str, str]:
    """Return the phones of each word. `A` stands for any of its pronunciations, and `A(2)` for that one alone."""
    pronunciations: dict[str, list[str]] = {}
    for _, line in read_entry_lines(path):
        word, *phones = line.partition(" #")[0].split()
        for name in {word, _VARIANT_NUMBER.sub("", word)} if phones else ():
            pronunciations.setdefault(name, []).append(" ".join(phones))
    return {word: " | ".join(variants) for word, variants in pronunciations.items()}
