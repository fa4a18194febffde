"""The interval of a recording that an entry selects. Every reader builds it with `build_interval`."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from pyframe._utils.errors import InputError
from pyframe.corpora.values import NUMBER_PATTERN, format_value, is_missing, parse_number

#: 115 days: longer than any recording, and less than any Unix timestamp since 1970-04-27.
MAX_SECONDS = 10**7
#: Redundant columns, such as an end and a duration, may differ by this much: two values rounded to 0.1 s.
_AGREEMENT_SECONDS = 0.101

#: The role of a time column, by a word of its name.
_ROLES = {
    **dict.fromkeys(("start", "starts", "starting", "begin", "beginning", "beg", "xmin", "tmin"), "start"),
    **dict.fromkeys(("end", "ends", "ending", "xmax", "tmax"), "end"),
    **dict.fromkeys(("duration", "dur"), "duration"),
    "offset": "offset",
}
#: Words that also name other things, such as a syllable's onset. They count only where the value is a time.
_WEAK_ROLES = {
    **dict.fromkeys(("onset", "from", "t0"), "start"),
    **dict.fromkeys(("stop", "finish", "to", "until"), "end"),
    **dict.fromkeys(("length", "len"), "duration"),
}
#: The spellings of time units in column names and values.
_SECONDS_PER_UNIT = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1.0),
    **dict.fromkeys(("ms", "msec", "msecs", "millis", "millisecond", "milliseconds"), 1e-3),
    **dict.fromkeys(("us", "μs", "usec", "microsecond", "microseconds"), 1e-6),
    **dict.fromkeys(("cs", "centiseconds"), 1e-2),
    **dict.fromkeys(("min", "mins", "minute", "minutes"), 60.0),
    **dict.fromkeys(("h", "hour", "hours"), 3600.0),
}
_SAMPLE_UNITS = ("sample", "samples")
#: Words that name a position in the recording, but not which end of the interval it is.
_POSITION_WORDS = {"time", "times", "timestamp", "timestamps", "timecode", "interval", "span", "seek"}
#: Words of a column name that change neither its role nor its unit.
_FILLER_WORDS = {"t", "ts", "at", "in", "of", "segment", "seg", "utterance", "utt", "audio", "clip", "cut", "range"}
#: Words that show a column to be no position in a recording.
_CALENDAR_WORDS = {"date", "day", "week", "month", "year", "age", "char", "character", "utc", "timezone"}
#: A regex alternation, longest first.
_KNOWN_WORDS = "|".join(sorted({*_ROLES, *_WEAK_ROLES, "time", *_SECONDS_PER_UNIT, *_SAMPLE_UNITS}, key=len)[::-1])
#: A name without separators, such as `starttime` or `endms`.
_COMPOUND = re.compile(rf"t?(start|begin|end|stop|onset|offset|duration)(time)?({_KNOWN_WORDS}|frames?)?")
#: A format in a heading, as in ELAN's "Begin Time - hh:mm:ss.ms" and "End Time - ss.msec".
_CLOCK_FORMAT = re.compile(r"\b(?:h+:)?(?:m+|min):(?:s+|sec)(?:\.[a-z]+)?\b")
_DECIMAL_FORMAT = re.compile(r"\bss\.[a-z]+\b")
#: `[h:]m:ss[.fraction]`.
_CLOCK = re.compile(r"(?:([0-9]{1,3}):)?([0-9]{1,4}):([0-5][0-9](?:[.,][0-9]+)?)")
#: A number with a unit: `1500 ms`.
_QUANTITY = re.compile(rf"({NUMBER_PATTERN})\s*([a-zμ]+)")
#: `2024-05-31`, `31/05/24` or `20240531`.
_DATE = re.compile(r"[0-9]{1,4}([-/.])[0-9]{1,2}\1[0-9]{2,4}|[0-9]{8}")


class TimeColumn(NamedTuple):
    """What the name of a column or field says about its times."""

    #: "start", "end", "duration", "offset", or "position" where the name does not say.
    role: str
    #: A key of `_SECONDS_PER_UNIT`, "samples", "clock", or None where the name has none.
    unit: str | None
    #: Whether every word of the name was recognized.
    is_understood: bool
    #: Whether the column is a time even where its value does not resemble one.
    is_certain: bool


@lru_cache(maxsize=4096)
def parse_time_column(name: str) -> TimeColumn | None:
    """Return the meaning of the column `name`, such as `Start (ms)`, or None if it does not resemble a time."""
    text = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name[:200]).casefold()
    text = _DECIMAL_FORMAT.sub(" s ", _CLOCK_FORMAT.sub(" clock ", text))
    words: set[str] = set()
    for word in re.findall(r"t0|[^\W\d_]+|\d+", text):
        words.update(filter(None, compound.groups()) if (compound := _COMPOUND.fullmatch(word)) else [word])
    if words & _CALENDAR_WORDS:
        return None
    units = words & {*_SECONDS_PER_UNIT, *_SAMPLE_UNITS, "clock"}
    unknown_words = words - units - {*_ROLES, *_WEAK_ROLES} - _POSITION_WORDS - _FILLER_WORDS
    if unknown_words - {"frame", "frames"}:
        words -= {"from", "to"}  # "years_from_arrival"
    roles = {role for word in words if (role := _ROLES.get(word) or _WEAK_ROLES.get(word))}
    if len(roles) > 1:
        roles.discard("offset")  # "start_offset", "end_offset"
    if not roles and (unknown_words or not words & _POSITION_WORDS):
        return None
    is_understood = len(roles) == 1 and len(units) <= 1 and not unknown_words
    is_certain = is_understood and not words.isdisjoint(_ROLES)
    return TimeColumn(min(roles, default="position"), min(units, default=None), is_understood, is_certain)


def build_interval(
    values: Mapping[str, Any], sampling_rate: Any = None, *, is_duration_from_zero: bool = False
) -> tuple[float, float | None]:
    """Build the interval that an entry's time columns select.

    Args:
        values: The entry's values by column name. Columns that are not times are ignored.
        sampling_rate: In Hz, for columns that count samples.
        is_duration_from_zero: Whether a duration without a start selects the beginning of the file, as in NeMo.
            Otherwise it only describes the file.

    Returns:
        The start and end in seconds. An end of None is the end of the recording.

    Raises:
        InputError: A column resembles a time and is not understood, or the times are invalid or inconsistent.
    """
    by_role: dict[str, list[tuple[str, TimeColumn, Any]]] = {}
    for name, value in values.items():
        column = parse_time_column(name)
        if column and not is_missing(value) and (column.is_certain or _resembles_time(value)):
            by_role.setdefault(column.role, []).append((name, column, value))
    if not by_role:
        return 0.0, None
    if offsets := by_role.pop("offset", None):
        # NeMo's offset is a start. Beside an onset, as in psycholinguistics, it is an end.
        has_onset = any("onset" in name.casefold() for name in values if parse_time_column(name))
        by_role.setdefault("end" if has_onset else "start", []).extend(offsets)
    if "end" in by_role:  # then a "length" or "speech_duration" describes something else
        by_role["duration"] = [entry for entry in by_role.get("duration", []) if entry[1].is_certain]
    if "start" not in by_role and ("end" in by_role or not is_duration_from_zero):
        by_role.pop("duration", None)
    if "start" in by_role and ("end" in by_role or "duration" in by_role):
        by_role.pop("position", None)
    seconds = {role: _merge_columns(columns, sampling_rate) for role, columns in by_role.items() if columns}
    start, end = seconds.get("start", 0.0), seconds.get("end")
    if start < 0:
        raise InputError(f"the start, {start:g} s, is negative")
    if (duration := seconds.get("duration")) is not None:
        if end is None:
            end = round(start + duration, 9)
        elif abs(end - start - duration) > _AGREEMENT_SECONDS:
            raise InputError(f"the duration, {duration:g} s, contradicts the interval from {start:g} to {end:g} s")
    if end is not None and end <= start:
        raise InputError(f"the end, {end:g} s, is not after the start, {start:g} s")
    return start, end


def _resembles_time(value: Any) -> bool:
    """Return whether `value` starts as a number does, and is neither a date nor a Unix timestamp."""
    while isinstance(value, list) and value:
        value = value[0]
    if isinstance(value, dict):
        return any(isinstance(item, int | float) for item in value.values())
    text = str(value).strip()
    return bool(re.match(r"[\[(]*[-+]?[.,]?[0-9]", text)) and not _DATE.match(text)


def _merge_columns(columns: list[tuple[str, TimeColumn, Any]], sampling_rate: Any) -> float:
    """Return the time in seconds on which all understood `columns` of one role agree."""
    times = {
        name.strip(): _parse_seconds(value, name.strip(), column.unit, sampling_rate)
        for name, column, value in columns
        if column.is_understood and (column.unit not in _SAMPLE_UNITS or not is_missing(sampling_rate))
    }
    if not times:
        raise InputError(
            f"{format_value(columns[0][0].strip())} looks like a time, but its meaning or unit is not understood; name "
            "it 'start', 'end' or 'duration' with a unit such as '(s)' or '(ms)' (samples need a 'sampling_rate'), "
            "or rename it if it is not a position in the recording"
        )
    if max(times.values()) - min(times.values()) > _AGREEMENT_SECONDS:
        raise InputError(f"the times in {format_value(list(times))} contradict each other")
    return next(iter(times.values()))


def _parse_seconds(value: Any, name: str, unit: str | None, sampling_rate: Any) -> float:
    text = value.strip().casefold() if isinstance(value, str) else ""
    if clock := _CLOCK.fullmatch(text):
        return int(clock[1] or 0) * 3600 + int(clock[2]) * 60 + float(clock[3].replace(",", "."))
    if (quantity := _QUANTITY.fullmatch(text)) and quantity[2] in _SECONDS_PER_UNIT:
        value, unit = quantity.groups()
    number = parse_number(value, name)
    if unit in ("ms", "msec", *_SAMPLE_UNITS) and re.fullmatch(r"[1-9][0-9]{0,2}\.[0-9]{3}", text):
        raise InputError(f"the point in the {name} '{text}' may mark thousands or decimals; write a whole number")
    if unit == "clock" and number:
        raise InputError(f"the {name} {format_value(value)} is not in the format of its heading, such as 1:02.5")
    if unit in _SAMPLE_UNITS:
        if (rate := parse_number(sampling_rate, "sampling rate")) < 1000:
            raise InputError(f"the sampling rate must be in Hz and at least 1000, not {rate:g}")
        seconds = number / rate
    else:
        seconds = number * _SECONDS_PER_UNIT.get(unit or "s", 1.0)
    if abs(seconds) > MAX_SECONDS:
        raise InputError(f"the {name} {format_value(value)} is above the limit of {MAX_SECONDS:,} s")
    return seconds if unit is None else round(seconds, 9)
