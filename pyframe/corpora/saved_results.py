"""Results that were saved as JSON, and the review files that a report saves: as results, and as a marked corpus."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import date
from itertools import chain
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from pyframe._utils.errors import InputError, UsageError
from pyframe._utils.progress import log
from pyframe.corpora.fields import Row
from pyframe.corpora.json_entries import read_json_rows
from pyframe.corpora.layouts import IdGenerator, resolve_audio_path
from pyframe.records.ratings import MAX_PHONE_RATING
from pyframe.records.results import PhoneResult, Result, WordResult
from pyframe.records.review import AudioSource, WordReview, apply_review
from pyframe.records.utterance import Utterance

#: Checked words are one entry unless this much time lies between them, which may hold a word of other speech.
_MAX_GAP_SECONDS = 0.3
#: Silence that an entry includes at either end, where no other speech is: word boundaries err by about 25 ms.
_PADDING_SECONDS = 0.1


@dataclass
class _ReviewEntry:
    """One line of a review file. `page` is the address of the report that saved it."""

    result: Result
    review: list[WordReview] = field(default_factory=list)
    is_checked: bool = False
    source: AudioSource | None = None
    page: str | None = None


def is_review_entry(values: Mapping[str, Any]) -> bool:
    """Return whether `values`, an object of a JSON file, is a line of a review file."""
    return isinstance(values.get("result"), dict) and "review" in values


def read_results(*paths: str | Path) -> list[Result]:
    """Read results that were saved as JSON, and apply the reviews among them.

    Args:
        *paths: Files from `-o NAME.jsonl`, `--json` or `write_results`, and review files from a report.

    Returns:
        The results in order. A recording that is in several files is returned once: as its last review, if it has one.

    Raises:
        UsageError: A file is unreadable or empty, or holds anything else.
    """
    results: dict[tuple[object, ...], tuple[Result, bool]] = {}
    for path in map(Path, paths):
        if not (rows := list(read_json_rows(path))):
            raise UsageError(f"{path}: it holds no results")
        id_generator = IdGenerator()
        for row in rows:
            result, is_review = _read_entry(row, path)[0], is_review_entry(row.values)
            key = id_generator.generate_id(result.id), result.speaker, result.text, result.date, result.duration
            if is_review or not results.get(key, (None, False))[1]:
                results[key] = result, is_review
    return [result for result, _ in results.values()]


def _read_entry(row: Row, path: Path) -> tuple[Result, _ReviewEntry]:
    """Return the reviewed result of `row`, a line of the file `path`, and the line itself."""
    import msgspec

    if row.problem:
        raise UsageError(f"{row.origin}: {row.problem}; expected results saved with -o NAME.jsonl, or a review")
    try:
        if is_review_entry(row.values):
            entry = msgspec.convert(row.values, _ReviewEntry)
            result = apply_review(entry.result, entry.review, entry.is_checked)
        else:
            entry = _ReviewEntry(result := msgspec.convert(row.values, Result))
        msgspec.convert(result.date, date | None)  # the history sorts dates as text
    except msgspec.ValidationError as error:
        raise UsageError(f"{row.origin}: not a result of `pyframe score` or a review ({error})") from None
    except InputError as error:
        raise UsageError(f"{row.origin}: {error}") from None
    result.source_files = (path,)
    if entry.source:
        fields: dict[str, Any] = {**entry.source, "audio": _locate_audio(entry.source["audio"], entry.page, path)}
        result.source = Utterance(result.id, speaker=result.speaker, origin=row.origin, source_files=(path,), **fields)
    return result, entry


def _locate_audio(name: str, page: str | None, path: Path) -> Path:
    """Resolve `name` against the directory of the report at the address `page`, or else of the review file `path`."""
    directories = [path.parent]
    try:
        if page and urlsplit(page).scheme == "file":
            directories.insert(0, Path.from_uri(page).parent)
        candidates = [resolve_audio_path(name, directory) for directory in directories]
    except ValueError:  # a report on another host, or no path at all
        candidates = [path.parent / name.replace("\0", "")]
    return next(filter(Path.is_file, candidates), candidates[-1])


def build_utterances(rows: Iterable[Row], path: Path) -> list[Utterance]:
    """Convert the lines of a review file to a corpus with marks.

    Args:
        rows: The lines.
        path: The file.

    Returns:
        An entry for each run of words that a person checked, with the interval of their assessed attempts. So neither
        another speaker's speech nor a verdict that nobody listened to is trained on.
    """
    utterances, id_generator = list[Utterance](), IdGenerator()
    for row in rows:
        result, entry = _read_entry(row, path)
        checked = range(len(result.words)) if entry.is_checked else {change["word_index"] for change in entry.review}
        words = [result.words[index] for index in checked if _is_markable(result.words[index])]
        if result.status != "ok" or not words:
            continue
        if result.source is None:
            log.warning("%s: the audio of %r was not in a file, so its marks are not used", row.origin, result.id)
            continue
        speech = _SpeechIndex(result)
        for run in _split_runs(words, speech):
            utterance = _build_utterance(result, result.source, run, speech)
            utterances.append(replace(utterance, id=id_generator.generate_id(result.id)))
    if not utterances:
        raise UsageError(f"{path}: no word of a recording in a file was checked, so the review gives no marks")
    return utterances


def _is_markable(word: WordResult) -> bool:
    return word.end > word.start and all(p.accepted is not None and p.judged is not False for p in word.phones)


class _SpeechIndex:
    """The times of every word, attempt and insertion of `result`, to find the speech beside a word."""

    def __init__(self, result: Result) -> None:
        attempts = (attempt for word in result.words for attempt in word.attempts or ())
        items: Iterable[Any] = chain(result.words, attempts, result.insertions or ())
        spans = [(item.start, item.end) for item in items if item.end > item.start]
        self._starts, self._ends = sorted(start for start, _ in spans), sorted(end for _, end in spans)
        self._duration = result.duration or self._ends[-1]

    def find_previous_end(self, word: WordResult) -> float:
        """Return the end of the last speech before `word`, in seconds, or 0."""
        index = bisect_right(self._ends, word.start)
        return self._ends[index - 1] if index else 0.0

    def find_next_start(self, word: WordResult) -> float:
        """Return the start of the first speech after `word`, in seconds, or the end of the recording."""
        index = bisect_left(self._starts, word.end)
        return self._starts[index] if index < len(self._starts) else self._duration


def _split_runs(words: list[WordResult], speech: _SpeechIndex) -> list[list[WordResult]]:
    runs: list[list[WordResult]] = []
    for word in sorted(words, key=lambda word: word.start):
        previous = runs[-1][-1] if runs else None
        if previous and word.start <= min(previous.end + _MAX_GAP_SECONDS, speech.find_next_start(previous)):
            runs[-1].append(word)
        else:
            runs.append([word])
    return runs


def _build_utterance(result: Result, source: Utterance, words: list[WordResult], speech: _SpeechIndex) -> Utterance:
    start = max(words[0].start - _PADDING_SECONDS, speech.find_previous_end(words[0]))
    end = min(words[-1].end + _PADDING_SECONDS, speech.find_next_start(words[-1]))
    return replace(
        source,
        text=" ".join("-".join(word.text.split()) for word in words),
        phones=tuple(" ".join(phone.phone for phone in word.phones) for word in words),
        marks=tuple(tuple(float(MAX_PHONE_RATING * bool(p.accepted)) for p in word.phones) for word in words),
        transcribed_phones=tuple(tuple(map(_transcribe_phone, word.phones)) for word in words),
        start=round(source.start + start, 3),
        end=round(source.start + end, 3),
        metadata={"date": result.date} if result.date else {},
    )


def _transcribe_phone(phone: PhoneResult) -> str | None:
    """Return the entry of `Utterance.transcribed_phones` for `phone`."""
    if phone.accepted:
        return phone.phone
    if phone.error == "omission":
        return ""
    return f"{phone.phone}*" if phone.error == "distortion" else phone.heard
