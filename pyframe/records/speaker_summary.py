"""The statistics of one speaker: sounds by position, the phonetic inventory, processes, and recordings over time."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from pyframe.records.observations import (
    OMITTED,
    POSITIONS,
    Observation,
    Position,
    list_counted_attempts,
    list_observations,
)
from pyframe.records.processes import Process, ProcessCounter
from pyframe.records.reading import is_word_correct, list_added_speech, list_word_marks
from pyframe.records.results import Result, Status


class SoundRow(NamedTuple):
    """One sound in one position of the word.

    Attributes:
        phone: Its name.
        ipa: Its IPA symbol.
        position: "initial", "medial", "final" or "cluster".
        is_imitation: Whether the row counts attempts that copy another speaker, or the speaker's own.
        tried: The number of attempts.
        correct: The number of those that were accepted.
        unsure: The number of the others whose rejection is not sure.
        errors: How often each phone was said instead, most frequent first. "" is an omission, and `phone` a distortion.
    """

    phone: str
    ipa: str
    position: Position
    is_imitation: bool
    tried: int
    correct: int
    unsure: int
    errors: dict[str, int]


class RecordingRow(NamedTuple):
    """The figures of one recording. Unless its `status` is `ok`, the counts are 0 and the others None.

    Attributes:
        speaker: As in its result, like the next five.
        consonants: The number of assessed consonants.
        consonants_correct: The estimated percentage of them that are correct.
        vowels: The number of assessed vowels.
        vowels_correct: The estimated percentage of them that are correct.
        words: The number of words in the prompt.
        words_correct: The number of those that were said without a sure rejection.
        completeness: As in its result, like `words_correct_per_minute`.
        misread: The number of words with that mark in `mark_text`, like the next five.
    """

    speaker: str | None
    id: str
    date: str | None
    status: Status
    selected_speaker: str | None
    speaker_selection_confident: bool | None
    consonants: int = 0
    consonants_correct: float | None = None
    vowels: int = 0
    vowels_correct: float | None = None
    words: int = 0
    words_correct: int = 0
    completeness: float | None = None
    words_correct_per_minute: float | None = None
    misread: int = 0
    skipped: int = 0
    not_reached: int = 0
    repeated: int = 0
    corrected: int = 0
    added: int = 0


@dataclass
class Summary:
    """The counts of one speaker. Phones are counted only in the attempted words of results with the status `ok`.

    Attributes:
        speaker: The speaker's name, or None for recordings without one.
        recordings: The number of results, of any status.
        scored: The number of results with the status `ok`.
        consonants: The number of assessed consonants.
        consonants_accepted: The number of those that were accepted.
        vowels: The number of assessed vowels.
        ipa: The IPA symbol of each phone name that occurs in the summary, where it is known.
    """

    speaker: str | None
    recordings: int = 0
    scored: int = 0
    consonants: int = 0
    consonants_accepted: int = 0
    vowels: int = 0
    ipa: dict[str, str] = field(default_factory=dict, repr=False)
    _rows: list[RecordingRow] = field(default_factory=list, repr=False)
    _is_selection_confident: bool | None = field(default=None, repr=False)
    _vowel_names: set[str] = field(default_factory=set, repr=False)
    #: Keyed by phone, position and is_imitation, then by heard and sure.
    _outcomes: dict[tuple[str, Position, bool], Counter[tuple[str | None, bool]]] = field(
        default_factory=dict, repr=False
    )
    _inventory: Counter[str] = field(default_factory=Counter, repr=False)
    _process_counter: ProcessCounter = field(default_factory=ProcessCounter, repr=False, compare=False)

    @property
    def consonants_correct(self) -> float | None:
        """An estimate of the percentage of consonants correct (Shriberg and Kwiatkowski, 1982); None without any."""
        return _compute_weighted_mean((row.consonants_correct, row.consonants) for row in self._rows)

    @property
    def vowels_correct(self) -> float | None:
        """An estimate of the percentage of vowels correct; None without any."""
        return _compute_weighted_mean((row.vowels_correct, row.vowels) for row in self._rows)

    @property
    def sounds(self) -> list[SoundRow]:
        """Each sound by position, with imitations in rows of their own. Consonants come first, each kind by name."""
        rows = []
        for (phone, position, is_imitation), outcomes in self._outcomes.items():
            errors, unsure_count = Counter[str](), 0
            for (heard, sure), count in outcomes.items():
                if heard is not None:
                    errors[heard] += count
                    unsure_count += 0 if sure else count
            counts = outcomes.total(), outcomes.total() - errors.total(), unsure_count
            rows.append(SoundRow(phone, self.ipa[phone], position, is_imitation, *counts, dict(errors.most_common())))
        return sorted(
            rows, key=lambda r: (r.phone in self._vowel_names, r.phone, r.is_imitation, POSITIONS.index(r.position))
        )

    @property
    def inventory(self) -> dict[str, int]:
        """How often the speaker made each sound, by name: correctly, or surely in place of another one."""
        return dict(sorted(self._inventory.items()))

    @property
    def processes(self) -> list[Process]:
        """The processes that recur too often for the model's own errors, most frequent first."""
        return self._process_counter.list_processes()

    @property
    def history(self) -> list[RecordingRow]:
        """A row for each recording: by date if all have one, and otherwise in the order in which they were added."""
        is_dated = all(row.date for row in self._rows)
        return sorted(self._rows, key=lambda row: row.date or "") if is_dated else list(self._rows)

    @property
    def speaker_selection_confident(self) -> bool | None:
        """False if another person may have been assessed in any recording. None if none has several speakers."""
        return self._is_selection_confident

    def add(self, result: Result) -> None:
        """Add the counts of `result`."""
        self.recordings += 1
        if result.speaker_selection_confident is not None and self._is_selection_confident is not False:
            self._is_selection_confident = result.speaker_selection_confident
        selection = result.selected_speaker, result.speaker_selection_confident
        row = RecordingRow(result.speaker, result.id, result.date, result.status, *selection)
        if result.status == "ok":
            self.scored += 1
            row = _count_words(self._count_phones(row, result), result)
        self._rows.append(row)

    def _count_phones(self, row: RecordingRow, result: Result) -> RecordingRow:
        assessed: list[Observation] = []
        for word in result.words:
            for phones, is_imitation, is_assessed in list_counted_attempts(word):
                for observation in list_observations(result, phones):
                    if observation.is_judged:
                        self._count_outcome(observation, is_imitation)
                        assessed += [observation] * is_assessed
        for observation in assessed:
            self._process_counter.add(observation)
        consonants = [observation for observation in assessed if not observation.is_vowel]
        vowels = [observation for observation in assessed if observation.is_vowel]
        self.consonants += len(consonants)
        self.consonants_accepted += sum(observation.accepted for observation in consonants)
        self.vowels += len(vowels)
        return row._replace(
            consonants=len(consonants),
            consonants_correct=_estimate_percentage_correct(consonants),
            vowels=len(vowels),
            vowels_correct=_estimate_percentage_correct(vowels),
        )

    def _count_outcome(self, observation: Observation, is_imitation: bool) -> None:
        self.ipa[observation.phone] = observation.ipa
        if observation.heard and observation.heard_ipa:
            self.ipa[observation.heard] = observation.heard_ipa
        if observation.is_vowel:
            self._vowel_names.add(observation.phone)
        if observation.accepted or (observation.sure and observation.heard not in (OMITTED, observation.phone)):
            self._inventory[observation.heard or observation.phone] += 1
        key = observation.phone, observation.position, is_imitation
        self._outcomes.setdefault(key, Counter())[observation.heard, observation.sure] += 1


def _estimate_percentage_correct(observations: list[Observation]) -> float | None:
    return _compute_weighted_mean((100 * (1 - observation.error_probability), 1) for observation in observations)


def _compute_weighted_mean(pairs: Iterable[tuple[float | None, int]]) -> float | None:
    weighted = [(value * weight, weight) for value, weight in pairs if value is not None]
    return sum(value for value, _ in weighted) / sum(weight for _, weight in weighted) if weighted else None


def _count_words(row: RecordingRow, result: Result) -> RecordingRow:
    marks = Counter(mark for word_marks in list_word_marks(result) for mark in word_marks)
    return row._replace(
        words=len(result.words),
        words_correct=sum(is_word_correct(word.phones) for word in result.words),
        completeness=result.completeness,
        words_correct_per_minute=result.words_correct_per_minute,
        misread=marks["misread"],
        skipped=marks["skipped"],
        not_reached=marks["not_reached"],
        repeated=marks["repeated"],
        corrected=marks["corrected"],
        added=len(list_added_speech(result)),
    )
