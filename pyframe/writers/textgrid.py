"""Results as Praat TextGrids."""

import hashlib
import re
from itertools import chain, count, islice
from pathlib import Path
from typing import Any
from zlib import crc32

from pyframe._utils.filesystem import open_atomic_directory, open_atomic_file
from pyframe.records.feedback import describe_speaker_selection
from pyframe.records.reading import find_assessed_attempt
from pyframe.records.results import Attempt, PhoneResult, Result, Syllable, WordResult
from pyframe.writers.escaping import CONTROL_CHARACTERS
from pyframe.writers.serialization import ResultMapper

type _Span = tuple[float, float, str]

#: As Praat spells it.
_SUFFIX = ".TextGrid"
#: File systems allow 255 bytes. The rest is for the checksum, the sequence number and the suffix.
_MAX_NAME_BYTES = 200
#: What a file name cannot contain or begin with on Windows or POSIX, or would make it look like an option.
_UNSAFE_CHARACTERS = re.compile(
    rf'[{CONTROL_CHARACTERS}/\\:*?"<>|]|^[. -]|^(?=(con|prn|aux|nul|com\d|lpt\d)(\.|$))', re.I
)
#: A Praat comment, on the line "item []:", with a checksum of the rest of the file. Saving in Praat drops it.
_CHECKSUM_COMMENT = re.compile(r"(?<=\nitem \[\]: )! pyframe_sha256_([a-f0-9]+)")


def write_textgrid(map_results: ResultMapper, output: Path) -> None:
    """Write one result of `map_results` to the file `output`, or several to the directory `output`, named by id."""
    textgrids = map_results(lambda result: (result.id, _format_textgrid(result)))
    first_textgrids = list(islice(textgrids, 2))
    if len(first_textgrids) == 1 and not output.is_dir():
        with open_atomic_file(output) as file:
            file.write(first_textgrids[0][1])
        return
    owned: set[str] = set()
    with open_atomic_directory(output, owned=owned) as directory:
        for identifier, text in chain(first_textgrids, textgrids):
            paths = (directory / get_file_name(identifier, number) for number in count(1))
            next(path for path in paths if not path.exists()).write_bytes(text.encode())
        for path in directory.iterdir():
            earlier = output / path.name
            if earlier.is_file() and not (earlier.stat().st_size and is_user_textgrid(earlier)):
                owned.add(path.name)


def is_user_textgrid(path: Path) -> bool:
    """Return whether the file `path` is anything but pyframe's unedited output. Line ends make no difference."""
    text = path.read_text("utf-8", "replace")
    comment = _CHECKSUM_COMMENT.search(text)
    return comment is None or comment[1] != _compute_checksum(text.replace(comment[0], "", 1))


def get_file_name(identifier: str, number: int = 1) -> str:
    """Return the name of the `number`th TextGrid for `identifier`. An unsafe id is sanitized, and gets its CRC."""
    identifier = str(identifier)
    stem = _UNSAFE_CHARACTERS.sub("_", identifier).encode()[:_MAX_NAME_BYTES].decode(errors="ignore")
    if stem != identifier or not identifier:
        stem += f"-{crc32(identifier.encode(errors='backslashreplace')):08x}"
    return f"{stem}{f'-{number}' if number > 1 else ''}{_SUFFIX}"


def _compute_checksum(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def _format_textgrid(result: Result) -> str:
    text = _render_tiers(result).replace("\r", " ").encode(errors="backslashreplace").decode()
    return text.replace("\nitem []: ", f"\nitem []: ! pyframe_sha256_{_compute_checksum(text)}", 1)


def _render_tiers(result: Result) -> str:
    from praatio.utilities.textgrid_io import getTextgridAsStr

    phones = result.phones
    spans = {
        "words": [(word.start, word.end, word.text) for word in result.words],
        "phones": [(phone.start, phone.end, phone.phone) for phone in phones],
        "verdicts": [(phone.start, phone.end, _format_verdict(phone)) for phone in phones]
        + [
            (insertion.start, insertion.end, " ".join(["insertion", *insertion.heard]))
            for insertion in result.insertions or ()
            if insertion.kind != "other_speaker"
        ],
    }
    entries = {name: _build_intervals(tier) for name, tier in spans.items()}
    ends = [end for tier in spans.values() for _, end, _ in tier]
    end = _round_time(max([result.duration or 0.0, *ends])) or 1.0
    if result.status != "ok":
        entries["status"] = [(0.0, end, ": ".join(filter(None, (result.status, result.message))))]
    tiers: list[dict[str, Any]] = [
        {"class": "IntervalTier", "name": name, "entries": tier} for name, tier in entries.items()
    ]
    if omissions := _build_omission_points(phones):
        tiers.append({"class": "TextTier", "name": "omissions", "entries": omissions})
    for name, tier in _collect_optional_tiers(result, end).items():
        if intervals := _build_intervals(tier):
            tiers.append({"class": "IntervalTier", "name": name, "entries": intervals})
    extent = {"xmin": 0.0, "xmax": end}
    grid = {**extent, "tiers": [tier | extent for tier in tiers]}
    return getTextgridAsStr(grid, "long_textgrid", includeBlankSpaces=True).replace("\0", "")


def _collect_optional_tiers(result: Result, end: float) -> dict[str, list[_Span]]:
    """Return the spans of the tiers that are written only if they have any. The TextGrid ends at `end` seconds."""
    words, selection = result.words, describe_speaker_selection(result)
    attempts = [(a.start, a.end, _format_attempt(word, a)) for word in words for a in word.attempts or ()]
    has_other_attempts = any(a is not find_assessed_attempt(word) for word in words for a in word.attempts or ())
    return {
        "syllables": [(s.start, s.end, _format_syllable(word, s)) for word in words for s in word.syllables or ()],
        "attempts": attempts if has_other_attempts or selection else [],
        "disfluencies": [(item.start, item.end, item.kind) for item in result.disfluencies or ()],
        "speaker": [(0.0, end, selection)] if selection else [],
    }


def _format_syllable(word: WordResult, syllable: Syllable) -> str:
    """Return a label such as "tel 1". Where the stress of `word` is rejected, it is "tel 1>0": expected, then heard."""
    expected, predicted = syllable.expected_stress, syllable.predicted_stress
    stress = "" if expected is None else str(expected)
    if word.stress_accepted is False and predicted not in (None, expected):
        stress += f">{predicted}"
    return " ".join(filter(None, (syllable.text, stress))) or "-"


def _format_attempt(word: WordResult, attempt: Attempt) -> str:
    flags = {
        "assessed": attempt is find_assessed_attempt(word),
        "imitation": attempt.is_imitation,
        "partial": attempt.is_partial,
    }
    names = ", ".join(name for name, is_set in flags.items() if is_set)
    return (
        (f"{attempt.speaker_label}: " if attempt.speaker_label else "") + word.text + (f" ({names})" if names else "")
    )


def _format_verdict(phone: PhoneResult) -> str:
    if phone.accepted is None:
        return ""
    if phone.accepted:
        return "ok"
    return " ".join(filter(None, (phone.error or "rejected", phone.heard))) + ("?" if phone.sure is False else "")


def _round_time(seconds: float) -> float:
    """Round `seconds` so that it never prints with an exponent, which some TextGrid readers reject."""
    return round(float(seconds), 4)


def _build_intervals(spans: list[_Span]) -> list[_Span]:
    """Remove overlaps and empty intervals from `spans`, since Praat allows neither."""
    intervals: list[_Span] = []
    for start, end, label in sorted(spans):
        start = max(_round_time(start), intervals[-1][1] if intervals else 0.0)
        if _round_time(end) > start:
            intervals.append((start, _round_time(end), label))
    return intervals


def _build_omission_points(phones: list[PhoneResult]) -> list[tuple[float, str]]:
    """Return the omitted `phones` as points. Praat keeps one point for each time, so adjacent omissions are joined."""
    points: dict[float, list[str]] = {}
    for phone in sorted(phones, key=lambda phone: phone.start):
        if _round_time(phone.start) == _round_time(phone.end):
            points.setdefault(_round_time(phone.start), []).append(phone.phone)
    return [(time, " ".join(labels)) for time, labels in points.items()]
