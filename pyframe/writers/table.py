"""Results as a CSV table or a DataFrame, with a row for each phone."""

import csv
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from operator import attrgetter, itemgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pyframe.records.observations import list_positions
from pyframe.records.reading import find_assessed_attempt, list_added_speech, list_word_marks
from pyframe.records.results import PhoneResult, Result, WordResult
from pyframe.writers.escaping import escape_controls
from pyframe.writers.provenance import open_recorded_file
from pyframe.writers.serialization import ResultMapper

if TYPE_CHECKING:  # pandas is optional
    import pandas as pd

#: The aspects of speechocean762. A plugin's others are only in JSON.
_WORD_ASPECTS, _RECORDING_ASPECTS = ("accuracy", "stress", "total"), ("accuracy", "fluency", "prosody", "total")
_ASPECT_COLUMNS = (*(f"word_{name}" for name in _WORD_ASPECTS), *(f"recording_{name}" for name in _RECORDING_ASPECTS))
#: The columns that are attributes of a `Result` under the same name.
_RESULT_COLUMNS = (
    *("id", "speaker", "status", "message", "date", "completeness", "words_correct_per_minute"),
    *("selected_speaker", "speaker_selection_confident"),
)
#: The columns of every release.
_FIRST_COLUMNS = (
    *("id", "speaker", "status", "word_number", "word", "phone", "ipa", "start", "end"),
    *("score", "rating", "accepted", "sure", "error", "heard", "heard_ipa", "differences"),
    *("word_score", "word_rating", "guessed", "recording_score", "recording_rating", "message"),
)
#: The columns of the CSV output. New ones go last, so that the others keep their indices.
_COLUMNS = (
    *_FIRST_COLUMNS,
    *("is_heteronym", "selected_speaker", "speaker_selection_confident", "speaker_label", "date"),
    *("vowel", "position", "process", "judged", "is_reviewed", "is_imitation"),
    *("syllable_number", "syllable", "expected_stress", "predicted_stress", "stress_accepted", *_ASPECT_COLUMNS),
    *("completeness", "words_correct_per_minute", "reading_marks", "disfluencies", "word_confidence"),
)
#: A column keeps its type even where all its values are missing.
_COLUMN_TYPES = {
    **dict.fromkeys(("word_number", "syllable_number", "expected_stress", "predicted_stress"), "Int64"),
    **dict.fromkeys(("accepted", "sure", "guessed", "vowel", "judged", "stress_accepted"), "boolean"),
    **dict.fromkeys(("is_heteronym", "is_reviewed", "is_imitation", "speaker_selection_confident"), "boolean"),
    **dict.fromkeys(("completeness", "words_correct_per_minute", "word_confidence", *_ASPECT_COLUMNS), "float64"),
    **{column: "float64" for column in _COLUMNS if column.endswith(("start", "end", "score", "rating"))},
}
#: The heading after a byte-order mark. Earlier releases ended it sooner.
CSV_SIGNATURE = re.compile(
    f"\ufeff{','.join(_FIRST_COLUMNS)}(,({'|'.join(_COLUMNS[len(_FIRST_COLUMNS) :])}))*\r\n".encode()
)
#: From OWASP's page "CSV Injection", with the full-width forms.
_FORMULA_PREFIXES = ("=", "+", "-", "@", "＝", "＋", "－", "＠")


def write_csv(map_results: ResultMapper, output: Path) -> None:
    """Write a row to `output` for each phone of `map_results`, and for each recording or word without phones."""
    write_rows(output, _COLUMNS, chain.from_iterable(map_results(_format_rows)))


def write_rows(output: Path, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write the heading `columns` and then `rows`, each from `format_row`, to the CSV file `output`."""
    with open_recorded_file(output) as file:
        file.write("\ufeff")  # without it, Excel does not read IPA as UTF-8
        csv.writer(file).writerows(chain([columns], rows))


def to_dataframe(results: Iterable[Result]) -> pd.DataFrame:
    """Convert results to a table. It requires pandas.

    Args:
        results: Results of scoring, alignment or recognition.

    Returns:
        The rows and columns of the CSV output, with missing values where it has empty cells.
    """
    import pandas as pd

    return pd.DataFrame([row for result in results for row in _build_rows(result)], columns=_COLUMNS).astype(
        _COLUMN_TYPES
    )


def format_cell(value: object) -> object:
    """Return `value` as a spreadsheet cell. Text that would be evaluated as a formula gets a leading apostrophe."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, list):
        value = "; ".join(value)
    if isinstance(value, str) and value.lstrip().startswith(_FORMULA_PREFIXES):
        return "'" + value
    return value


def format_row(values: Iterable[object]) -> list[object]:
    """Return `values` as the cells of `format_cell`, with their control characters escaped."""
    return [escape_controls(cell) if isinstance(cell, str) else cell for cell in map(format_cell, values)]


def _format_rows(result: Result) -> list[list[object]]:
    return [format_row(map(row.get, _COLUMNS)) for row in _build_rows(result)]


def _build_rows(result: Result) -> Iterator[dict[str, Any]]:
    row = {name: getattr(result, name) for name in _RESULT_COLUMNS}
    row |= {"recording_score": result.score, "recording_rating": result.rating}
    row |= {f"recording_{aspect}": (result.aspect_scores or {}).get(aspect) for aspect in _RECORDING_ASPECTS}
    if not result.words:
        yield row
    for number, (word, events) in enumerate(zip(result.words, _list_word_events(result), strict=True), 1):
        word_row = row | {"word_number": number} | _describe_word(word) | events
        phone_rows = [
            word_row | vars(phone) | {"position": position} | _describe_syllable(word, phone)
            for phone, position in zip(word.phones, list_positions(word.phones), strict=True)
        ]
        yield from phone_rows or [word_row]


def _describe_word(word: WordResult) -> dict[str, Any]:
    assessed = find_assessed_attempt(word)
    row = {name: getattr(word, name) for name in ("start", "end", "guessed", "is_heteronym", "stress_accepted")}
    row |= {"word": word.text, "word_score": word.score, "word_rating": word.rating, "word_confidence": word.confidence}
    row |= {f"word_{aspect}": (word.aspect_scores or {}).get(aspect) for aspect in _WORD_ASPECTS}
    return row | {
        "is_imitation": assessed and assessed.is_imitation,
        "speaker_label": assessed and assessed.speaker_label,
    }


def _describe_syllable(word: WordResult, phone: PhoneResult) -> dict[str, Any]:
    """Return the columns of the syllable that the middle of `phone` is in, or else is nearest after."""
    if not word.syllables or word.end == word.start:
        return {}
    index = max(bisect_right(word.syllables, (phone.start + phone.end) / 2, key=attrgetter("start")) - 1, 0)
    syllable = word.syllables[index]
    stress = {"expected_stress": syllable.expected_stress, "predicted_stress": syllable.predicted_stress}
    return {"syllable_number": index + 1, "syllable": syllable.text} | stress


def _list_word_events(result: Result) -> list[dict[str, str | None]]:
    """Return the columns `reading_marks` and `disfluencies` of each word. A disfluency is that of the next word."""
    marks, disfluencies = defaultdict[int, list[str]](list), defaultdict[int, list[str]](list)
    if result.status == "ok" and result.score is not None:
        marks.update(enumerate(map(list, list_word_marks(result))))
        for word_index, _ in list_added_speech(result):
            marks[word_index or 0].append("added")
    said = sorted((word.end, index) for index, word in enumerate(result.words) if word.end > word.start)
    for disfluency in result.disfluencies or () if said else ():
        _, index = said[min(bisect_right(said, disfluency.start, key=itemgetter(0)), len(said) - 1)]
        disfluencies[index].append(f"{disfluency.kind} {disfluency.start:.2f}-{disfluency.end:.2f}")
    return [
        {"reading_marks": "; ".join(marks[index]) or None, "disfluencies": "; ".join(disfluencies[index]) or None}
        for index in range(len(result.words))
    ]
