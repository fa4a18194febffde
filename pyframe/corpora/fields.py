"""Conversion of the entries of a manifest or table to `Utterance` records."""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from pyframe._utils.errors import InputError, UsageError
from pyframe.corpora import annotations
from pyframe.corpora.layouts import IdGenerator, resolve_audio_path
from pyframe.corpora.metadata import build_metadata
from pyframe.corpora.times import build_interval, parse_time_column
from pyframe.corpora.values import normalize_name, parse_age, parse_channel, parse_string
from pyframe.records.utterance import Utterance

#: Fields whose table cells may hold JSON.
_ANNOTATION_FIELDS = (
    *("phones", "marks", "transcribed_phones", "inserted_phones", "word_scores", "sentence_scores"),
    *(f"word_{name}" for name in annotations.WORD_SCORE_NAMES),
    *(f"sentence_{name}" for name in annotations.SENTENCE_SCORE_NAMES),
)
#: The normalized column names of each field, in order of precedence. Time columns are in `times.py`.
_ALIASES = {
    "id": ("id", "uttid", "utteranceid"),
    "audio": ("audio", "audiofilepath", "audiopath", "audiofile", "wav", "path", "file", "filename", "recording"),
    "text": ("text", "prompt", "transcript", "transcription", "sentence"),
    "speaker": ("speaker", "speakerid"),
    "channel": ("channelindex", "channelselector", "channel", "channelid", "channelnumber", "audiochannel", "chan"),
    "sampling_rate": ("samplingrate", "samplerate", "sr"),
    **{name: (normalize_name(name),) for name in ("age", *_ANNOTATION_FIELDS)},
}
#: `_ALIASES` inverted: the field and the precedence of each column name.
_FIELD_RANKS = {alias: (field, rank) for field, aliases in _ALIASES.items() for rank, alias in enumerate(aliases)}


class Row(NamedTuple):
    """One entry of a manifest or table."""

    #: Its location, for messages: "prompts.csv line 7".
    origin: str
    #: Its values, by the column names of the file.
    values: Mapping[str, Any]
    #: Why it could not be parsed.
    problem: str | None = None


@lru_cache(maxsize=64)
def map_fields(names: tuple[str, ...]) -> Mapping[str, str]:
    """Return, for each field that one of the column `names` holds, the name of that column."""
    matches = [(*_FIELD_RANKS[alias], name) for name in names if (alias := normalize_name(name)) in _FIELD_RANKS]
    return {field: name for field, _, name in sorted(matches, reverse=True)}


def build_utterances(rows: Iterable[Row], path: Path, id_prefix: str = "") -> list[Utterance]:
    """Convert rows to utterances. An invalid row gives an utterance with a `problem`.

    Args:
        rows: The entries of a manifest or table.
        path: That file. Audio paths are relative to its directory.
        id_prefix: Prepended to each generated id. An entry without an id takes the stem of its audio file.

    Returns:
        An utterance for each row.
    """
    directory, source_files, id_generator = path.parent, (path,), IdGenerator()
    utterances, channel_numbers = [], set()
    for row in rows:
        names = map_fields(tuple(row.values))
        record: dict[str, Any] = {"id": None, "audio": directory, "origin": row.origin, "source_files": source_files}
        try:
            _parse_row(row, names, directory, record)
        except InputError as error:
            record["problem"] = f"{row.origin}: {error}"
        if record["id"] is None:
            name = "line " + row.origin.rpartition(" ")[2] if record["audio"] is directory else record["audio"].stem
            record["id"] = id_generator.generate_id(id_prefix + (name or "entry"))
        if record.get("channel") is not None and normalize_name(names["channel"]) not in _ALIASES["channel"][:2]:
            channel_numbers.add(None if str(row.values[names["channel"]]).strip().isalpha() else record["channel"])
        utterances.append(Utterance(**record))
    if channel_numbers == {1, 2}:
        raise UsageError(
            f"{path}: the channels are 1 and 2, which may count from 0 or from 1; write 'left' and 'right', "
            "or name the column 'channel_index' and count from 0"
        )
    return utterances


def _parse_row(row: Row, names: Mapping[str, str], directory: Path, record: dict[str, Any]) -> None:
    """Add the fields of `row` to `record` one by one, so that an invalid entry keeps those that identify it."""
    values = {field: row.values[name] for field, name in names.items()}
    record["id"] = parse_string(values.get("id"), "id")
    if (audio := parse_string(values.get("audio"), "audio")) is not None:
        record["audio"] = resolve_audio_path(audio, directory)
    record["speaker"] = parse_string(values.get("speaker"), "speaker")
    record["text"] = parse_string(values.get("text"), "text")
    if row.problem or audio is None:
        raise InputError(row.problem or "it has no 'audio'")
    record["age"] = parse_age(values.get("age"))
    record["channel"] = parse_channel(values.get("channel"))
    record["start"], record["end"] = build_interval(
        row.values, values.get("sampling_rate"), is_duration_from_zero=names["audio"] == "audio_filepath"
    )
    cells = {field: annotations.decode_cell(value) for field, value in values.items() if field in _ANNOTATION_FIELDS}
    if cells:
        record |= _parse_annotations(cells, record["text"])
    # A column whose value gave no field, such as the age "twenties", is kept as metadata.
    used_names = {name for field, name in names.items() if field in cells or record.get(field) is not None}
    has_interval = record["start"] or record["end"]
    other_values = {
        name: value
        for name, value in row.values.items()
        if name not in used_names and not (has_interval and (column := parse_time_column(name)) and column.is_certain)
    }
    if isinstance(other_values.get("metadata"), dict):
        other_values |= other_values.pop("metadata")
    record["metadata"] = build_metadata(other_values)


def _parse_annotations(cells: Mapping[str, Any], text: str | None) -> dict[str, Any]:
    phones = annotations.parse_phones(cells.get("phones"), text)
    word_columns = {name: cells.get(f"word_{name}") for name in annotations.WORD_SCORE_NAMES}
    sentence_names = annotations.SENTENCE_SCORE_NAMES
    sentence_scores = annotations.parse_scores(cells.get("sentence_scores"), sentence_names) or {}
    sentence_columns = {name: cells.get(f"sentence_{name}") for name in sentence_names}
    sentence_scores |= annotations.parse_scores(sentence_columns, sentence_names) or {}
    return {
        "phones": phones,
        "marks": annotations.parse_marks(cells.get("marks"), phones),
        "transcribed_phones": annotations.parse_transcribed_phones(cells.get("transcribed_phones"), phones),
        "inserted_phones": annotations.parse_inserted_phones(cells.get("inserted_phones"), phones),
        "word_scores": annotations.parse_word_scores(cells.get("word_scores"), word_columns, text),
        "sentence_scores": sentence_scores or None,
    }
