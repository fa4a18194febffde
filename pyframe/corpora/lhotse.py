"""lhotse manifests: cuts, or recordings with supervisions. Each supervision is one utterance."""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from pyframe._utils.errors import InputError, UsageError
from pyframe.corpora.fields import Row, map_fields
from pyframe.corpora.json_entries import read_json_rows
from pyframe.corpora.layouts import CorpusPart, IdGenerator, RecipePathResolver, parse_split
from pyframe.corpora.metadata import build_metadata
from pyframe.corpora.times import build_interval
from pyframe.corpora.values import format_value, parse_age, parse_number, parse_string
from pyframe.records.utterance import Utterance

type _Object = Mapping[str, Any]

#: Transforms of a recording that leave its times unchanged, and that pyframe's own preprocessing replaces.
_NEUTRAL_TRANSFORMS = ("Resample", "Volume")
#: What accessing a JSON value of the wrong type raises.
_STRUCTURE_ERRORS = (LookupError, TypeError, AttributeError, ValueError)


def find_parts(directory: Path) -> list[CorpusPart]:
    """Return the cut manifests in `directory`, or else its supervision manifests. File names give the splits."""
    for kind in ("cuts", "supervisions"):
        pattern = re.compile(rf"([^.].*[-_.])?{kind}([-_.].*)?\.(jsonl|jsonl\.gz|json\.gz)")
        if paths := [path for path in sorted(directory.glob(f"*{kind}*")) if pattern.fullmatch(path.name)]:
            return [CorpusPart(path, _find_split(path.name), partial(_read_manifest, path)) for path in paths]
    return []


def _find_split(file_name: str) -> str | None:
    return next(filter(None, map(parse_split, re.split("[-_.]", file_name))), None)


def _read_manifest(path: Path) -> Iterator[Utterance]:
    return build_utterances(read_json_rows(path), path)


def is_lhotse_entry(entry: _Object) -> bool:
    """Return whether the JSON object `entry` is a cut, a recording or a supervision."""
    if isinstance(entry.get(map_fields(tuple(entry)).get("audio", "")), str):
        return False
    return _is_cut(entry) or "sources" in entry or "recording_id" in entry


def _is_cut(entry: _Object) -> bool:
    return "supervisions" in entry or entry.get("type") in ("MonoCut", "MultiCut", "MixedCut", "PaddingCut")


def build_utterances(rows: Iterable[Row], path: Path) -> Iterator[Utterance]:
    """Yield the entries in the `rows` of the manifest at `path`, joining recordings and supervisions by file name."""
    resolver, id_generator = RecipePathResolver(path.parent), IdGenerator()
    source_files: tuple[Path, ...] = (path,)
    recordings: dict[str, _Object] | None = None
    for row in rows:
        entry = row.values
        if "sources" in entry and (sibling := _get_sibling(path, "recordings", "supervisions")):
            yield from _read_manifest(sibling)
            return
        if "recording_id" in entry and not _is_cut(entry) and recordings is None:
            if (sibling := _get_sibling(path, "supervisions", "recordings")) is None:
                raise UsageError(f"{path}: lhotse supervisions need the matching 'recordings' file beside them")
            recordings = {
                key: one.values for one in read_json_rows(sibling) if isinstance(key := one.values.get("id"), str)
            }
            source_files = (path, sibling)
        supervisions = entry.get("supervisions") if _is_cut(entry) else None if "sources" in entry else [entry]
        supervisions = supervisions if isinstance(supervisions, list) and supervisions else [{}]
        for supervision in supervisions:
            record: dict[str, Any] = {"id": None, "audio": path.parent}
            try:
                if row.problem:
                    raise InputError(row.problem)
                record["id"] = parse_string((entry if len(supervisions) == 1 else supervision).get("id"), "id")
                record |= _parse_supervision(supervision, entry, _get_recording(entry, recordings), resolver)
            except InputError as error:
                record["problem"] = f"{row.origin}: {error}"
            except _STRUCTURE_ERRORS as error:
                record["problem"] = f"{row.origin}: invalid lhotse entry ({type(error).__name__}: {error!s:.60})"
            record["id"] = id_generator.generate_id(record["id"] or f"{path.name} {row.origin.rpartition(' ')[2]}")
            yield Utterance(**record, origin=row.origin, source_files=source_files)


def _get_sibling(path: Path, kind: str, sibling_kind: str) -> Path | None:
    sibling = path.with_name(path.name.replace(kind, sibling_kind))
    return sibling if sibling != path and sibling.is_file() else None


def _get_recording(entry: _Object, recordings: Mapping[str, _Object] | None) -> Any:
    if _is_cut(entry):
        if "recording" not in entry:
            raise InputError(f"a {format_value(entry.get('type', 'cut'))} without a 'recording' has no audio file")
        return entry["recording"]
    if "sources" in entry:
        return entry
    if entry["recording_id"] not in (recordings or {}):
        raise InputError(f"the recording {format_value(entry['recording_id'])} is not in the recordings manifest")
    return (recordings or {})[entry["recording_id"]]


def _parse_supervision(
    supervision: _Object, entry: _Object, recording: _Object, resolver: RecipePathResolver
) -> dict[str, Any]:
    for transform in recording.get("transforms") or ():
        if transform["name"] not in _NEUTRAL_TRANSFORMS:
            raise InputError(f"the transform {format_value(transform['name'])} is not applied; use the original cuts")
    cut = entry if _is_cut(entry) else {}
    # The start of a supervision is relative to its cut, and may be negative.
    start = parse_number(cut.get("start", 0), "start") + parse_number(supervision.get("start", 0), "start")
    times = {"start": round(start, 9), "duration": supervision.get("duration", cut.get("duration"))}
    record: dict[str, Any] = {name: parse_string(supervision.get(name), name) for name in ("text", "speaker")}
    record["start"], record["end"] = build_interval(times)
    custom = {**(cut.get("custom") or {}), **(supervision.get("custom") or {})}
    record["age"] = parse_age(custom.get("age"))
    record["metadata"] = build_metadata({name: supervision.get(name) for name in ("gender", "language")} | custom)
    source, record["channel"] = _select_source(recording["sources"], supervision.get("channel", cut.get("channel")))
    source_type, location = source.get("type", "file"), parse_string(source["source"], "source")
    if location and source_type == "command":
        return record | {"command": location}
    if location and source_type == "file":
        return record | {"audio": resolver.resolve_path(location)}
    raise InputError(f"the audio source has the type {format_value(source_type)}; expected the path of a 'file'")


def _select_source(sources: list[_Object], channel: Any) -> tuple[_Object, int | None]:
    """Return the source that has `channel` (an id, a list of ids, or None for all), and its index in that source."""
    if channel is None and len(sources) == 1:
        return sources[0], None
    channel_ids = channel if isinstance(channel, list) else [channel]
    for source in sources:
        source_channel_ids = source.get("channels", [0])
        if set(channel_ids) == set(source_channel_ids):
            return source, None
        if len(channel_ids) == 1 and channel_ids[0] in source_channel_ids:
            return source, source_channel_ids.index(channel_ids[0])
    raise InputError(f"the channel {format_value(channel)} is neither one channel nor all channels of one audio source")
