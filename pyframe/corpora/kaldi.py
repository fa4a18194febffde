"""A Kaldi data directory: `wav.scp`, and the optional files in `_FILE_NAMES`."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from pyframe._utils.errors import InputError, UsageError
from pyframe.corpora.layouts import CorpusPart, RecipePathResolver, find_split_directories, get_split, read_entry_lines
from pyframe.corpora.metadata import build_metadata
from pyframe.corpora.times import build_interval
from pyframe.corpora.values import format_value, parse_age, parse_channel
from pyframe.records.utterance import Utterance

#: The origin and the rest of the line, by the line's first word.
type _Table = dict[str, tuple[str, str]]

#: The metadata key of each file. Its prefix says whether its lines are speakers or utterances.
_METADATA_KEYS = {"spk2gender": "sex", "spk2accent": "accent", "utt2lang": "language"}
#: The files of a Kaldi data directory that are read.
_FILE_NAMES = ("wav.scp", "segments", "text", "utt2spk", "spk2age", "reco2file_and_channel", *_METADATA_KEYS)
#: `reco2file_and_channel` has NIST's channel names, whose numbers count from 1.
_SIDES = {"A": 0, "B": 1, "0": 0, "1": 0, "2": 1}


def find_parts(directory: Path) -> list[CorpusPart]:
    """Return `directory` if it is a data directory, or else the data directory of each split in it."""
    directories = find_split_directories(directory, lambda child: (child / "wav.scp").is_file())
    return [CorpusPart(child, get_split(child), partial(read_data_directory, child)) for child in directories]


def read_data_directory(directory: Path) -> Iterator[Utterance]:
    """Yield the entries of the data `directory`. An id that is only in `text` is reported as having no audio."""
    source_files = tuple(path for name in _FILE_NAMES if (path := directory / name).exists())
    tables: dict[str, _Table] = defaultdict(dict, {path.name: _read_table(path) for path in source_files})
    entry_file = "segments" if "segments" in tables else "wav.scp"
    entries, texts, resolver = tables[entry_file], tables["text"], RecipePathResolver(directory)
    sides = _find_sides(tables["reco2file_and_channel"], tables["wav.scp"])
    for name in entries | texts:
        origin, value = entries.get(name) or texts[name]
        speaker = _get_value(tables["utt2spk"], name)
        record: dict[str, Any] = {"audio": directory, "text": _get_value(texts, name), "channel": None}
        record["age"] = parse_age(_get_value(tables["spk2age"], speaker))
        record["metadata"] = build_metadata(
            {
                key: _get_value(tables[file], speaker if file.startswith("spk") else name)
                for file, key in _METADATA_KEYS.items()
            }
        )
        try:
            if name not in entries:
                raise InputError(f"'{name}' is not in {entry_file}")
            recording = name
            if entry_file == "segments":
                recording, record["start"], record["end"], record["channel"] = _parse_segment(value)
            if record["channel"] is None and (side := sides.get(recording)) is not None:
                if side.upper() not in _SIDES:
                    raise InputError(f"reco2file_and_channel has the channel {format_value(side)}; expected A or B")
                record["channel"] = _SIDES[side.upper()]
            record |= _parse_audio(recording, _get_value(tables["wav.scp"], recording), resolver)
        except InputError as error:
            record["problem"] = f"{origin}: {error}"
        yield Utterance(name, speaker=speaker, origin=origin, source_files=source_files, **record)


def _read_table(path: Path) -> _Table:
    table: _Table = {}
    for origin, line in read_entry_lines(path):
        key, *rest = line.split(None, 1)
        if key in table:
            raise UsageError(f"the id '{key}' is repeated: {table[key][0]} and {origin}")
        table[key] = origin, "".join(rest)
    return table


def _get_value(table: _Table, key: str | None) -> str | None:
    return table[key][1] or None if key in table else None


def _find_sides(file_and_channel: _Table, recordings: _Table) -> dict[str, str]:
    """Return the side of each recording whose `wav.scp` entry has not already extracted it.

    It is extracted if the entry is a command, if the sides have separate files, or if the file is named for the side.
    """
    fields = {recording: value.split() or [""] for recording, (_, value) in file_and_channel.items()}
    audio_by_file = defaultdict(set)
    for recording, (file_name, *_) in fields.items():
        audio_by_file[file_name].add(_get_value(recordings, recording))
    sides = {}
    for recording, (file_name, *side) in fields.items():
        audio = _get_value(recordings, recording) or ""
        is_named_for_side = Path(audio).stem == recording != file_name
        if not (audio.endswith("|") or len(audio_by_file[file_name] - {None}) > 1 or is_named_for_side):
            sides[recording] = " ".join(side)
    return sides


def _parse_segment(value: str) -> tuple[str, float, float | None, int | None]:
    fields = value.split(None, 4)
    if len(fields) not in (3, 4):
        raise InputError("a segment is an id, a recording, a start, an end and an optional channel")
    recording, start, end, *rest = fields
    channel = parse_channel(rest[0]) if rest else None
    if rest and channel is None:
        raise InputError(f"the channel {format_value(rest[0])} is not a 0-based index")
    if not all(re.search("[0-9]", time) for time in (start, end)):
        raise InputError(f"the times {format_value(start)} and {format_value(end)} must both be numbers")
    return (
        recording,
        *build_interval({"start": start, "end": None if re.fullmatch(r"-1(\.0*)?", end) else end}),
        channel,
    )


def _parse_audio(recording: str, value: str | None, resolver: RecipePathResolver) -> dict[str, Any]:
    if value is None:
        raise InputError(f"wav.scp gives no audio for the recording '{recording}'")
    if value.endswith("|"):
        return {"command": value[:-1].strip()}
    if re.search(r"\.ark:[0-9]+$", value):
        raise InputError(f"'{value}' points into an archive; list the audio files themselves")
    return {"audio": resolver.resolve_path(value.strip('"'))}
