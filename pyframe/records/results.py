"""What scoring and alignment return. Times are in seconds from the start of the recording."""

import json
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from pyframe.records.messages import Messages

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

    from pyframe.records.utterance import Utterance

Status = Literal["ok", "mismatch", "no_speech", "error"]
ErrorKind = Literal["substitution", "distortion", "omission"]
InsertionKind = Literal["attempt", "aside", "other_speaker"]
#: The attributes of a `Result` that are no part of its JSON form.
_SOURCE_ATTRIBUTES = ("source", "source_files", "source_samples", "messages", "ipa_by_phone")


class _Record:
    def to_dict(self) -> dict[str, Any]:
        """Return the JSON form. Fields that are None are left out."""
        items = vars(self).items()
        return {
            name: _to_json_value(value) for name, value in items if value is not None and name not in _SOURCE_ATTRIBUTES
        }


def _to_json_value(value: Any) -> Any:
    if isinstance(value, list):
        return [_to_json_value(item) for item in value]
    return value.to_dict() if isinstance(value, _Record) else value


@dataclass
class Candidate(_Record):
    """A phone that may have been said in place of the expected one, with its `probability` from 0 to 1."""

    phone: str
    probability: float


@dataclass
class PhoneResult(_Record):
    """One expected phone. One that was left out has `start == end`. Alignment alone sets no scores.

    Attributes:
        phone: Its name, such as "R".
        ipa: Its IPA symbol.
        start: In seconds.
        end: In seconds.
        score: From 0 to 1: how normal it is, by a scorer that learned from correct speech.
        rating: From 0 to 2: the predicted human score.
        accepted: Whether `score` reaches the threshold.
        judged: False for a phone that was not among those to judge. It counts as accepted.
        sure: Of a rejection, whether it is reliable.
        error: "substitution", "distortion" or "omission".
        heard: The phone that was said instead. For a distortion, the expected one.
        heard_ipa: Its IPA symbol.
        candidates: The likeliest phones, in descending order.
        differences: What to change, in plain words.
        process: The phonological process that the error is a case of, such as "gliding".
        vowel: Whether the expected phone is a vowel.
        is_reviewed: True where a person set the verdict, which then need not agree with `score`.
    """

    phone: str
    ipa: str
    start: float
    end: float
    score: float | None = None
    rating: float | None = None
    accepted: bool | None = None
    judged: bool | None = None
    sure: bool | None = None
    error: ErrorKind | None = None
    heard: str | None = None
    heard_ipa: str | None = None
    candidates: list[Candidate] | None = None
    differences: list[str] | None = None
    process: str | None = None
    vowel: bool | None = None
    is_reviewed: bool | None = None


@dataclass
class Syllable(_Record):
    """One syllable of a word. Stress is 1 for primary, 2 for secondary and 0 for none.

    Attributes:
        start: In seconds.
        end: In seconds.
        expected_stress: That of the accepted stress pattern that is nearest to what was said.
        predicted_stress: What was heard. Only a spoken word of two or more syllables has it.
        text: The letters of the word that spell it, such as "tel".
    """

    start: float
    end: float
    expected_stress: int | None = None
    predicted_stress: int | None = None
    text: str | None = None


@dataclass
class Attempt(_Record):
    """One time that a word was said, by anyone.

    Attributes:
        start: In seconds. The assessed attempt has the `start` and `end` of its word.
        end: In seconds.
        speaker_label: Who said it, such as "A", where the recording has several speakers.
        is_imitation: True where it follows another speaker's attempt at the word.
        is_partial: True where it breaks off before the end of the word.
        score: The mean of its phones' scores. Only the selected speaker's complete attempts have it.
        phones: Its verdicts, where it has a `score` and is not the assessed attempt, whose phones are the word's.
    """

    start: float
    end: float
    speaker_label: str | None = None
    is_imitation: bool | None = None
    is_partial: bool | None = None
    score: float | None = None
    phones: list[PhoneResult] | None = None


@dataclass
class WordResult(_Record):
    """One word of the prompt, with the pronunciation that fitted best.

    Attributes:
        text: Its spelling.
        start: In seconds. A word that was left out has `start == end`.
        end: In seconds.
        score: The mean of its phones' scores.
        rating: The mean of its phones' ratings.
        guessed: True where the lexicon lacks it.
        phones: Its expected phones.
        is_heteronym: True where its spelling stands for several words, as "live" does, and any of them was accepted.
        character_span: Its start and end offsets in the text as it was given.
        aspect_scores: Predicted human scores from 0 to 10, where the rater gives any.
        syllables: Its syllables, with their stress.
        stress_accepted: False where its primary stress was clearly heard on a wrong syllable. Only a spoken word of
            two or more syllables, whose stress is known, has it.
        attempts: Every time that it was said, by anyone, in order.
        confidence: Of a recognised word, the calibrated probability that it is right.
    """

    text: str
    start: float
    end: float
    score: float | None = None
    rating: float | None = None
    guessed: bool | None = None
    phones: list[PhoneResult] = field(default_factory=list)
    is_heteronym: bool | None = None
    character_span: list[int] | None = None
    aspect_scores: dict[str, float] | None = None
    syllables: list[Syllable] | None = None
    attempts: list[Attempt] | None = None
    stress_accepted: bool | None = None
    confidence: float | None = None


@dataclass
class Insertion(_Record):
    """Speech that is no part of an assessed word.

    Attributes:
        start: In seconds.
        end: In seconds.
        heard: Its phones.
        kind: "attempt" for the selected speaker's other attempts, "aside" for their other talk, and "other_speaker"
            for anyone else's speech. None for a sound or a few words that were added to the reading.
    """

    start: float
    end: float
    heard: list[str]
    kind: InsertionKind | None = None


@dataclass
class Pause(_Record):
    """A silence between the first and the last word, from `start` to `end` seconds."""

    start: float
    end: float


@dataclass
class Disfluency(_Record):
    """A pause, a repetition or slow speech, from `start` to `end` seconds, that lowered the fluency rating."""

    kind: Literal["pause", "repetition", "slow_speech"]
    start: float
    end: float


@dataclass
class Choice(_Record):
    """One of a drill's words, `text`, with the `probability` from 0 to 1 that it was said."""

    text: str
    probability: float


@dataclass
class Result(_Record):
    """One recording. `words` is empty unless `status` is `ok` or `mismatch`.

    Attributes:
        id: That of the corpus's entry, or the file's name without its suffix.
        status: "ok", "mismatch", "no_speech" or "error".
        message: Why the status is not "ok".
        speaker: As the corpus names them.
        text: The prompt, or what was recognised.
        duration: Of the recording, in seconds.
        score: The mean of the phones' scores.
        rating: The mean of the phones' ratings.
        threshold: The lowest score that is accepted.
        speaking_rate: In syllables per second.
        words: The words, in order.
        insertions: Speech that is not in the prompt.
        pauses: Silences of 150 ms or more.
        aspect_scores: Predicted human scores from 0 to 10, where the rater gives any.
        completeness: The fraction of the prompt's words that were attempted.
        words_correct_per_minute: The words that were read correctly, over the time that the reading took.
        selected_speaker: The `speaker_label` of whoever was assessed, or "all", where there are several speakers.
        speaker_selection_confident: Whether the choice of `selected_speaker` was clear.
        disfluencies: What lowered the fluency rating, in order of time.
        date: When it was recorded, in ISO 8601, from the corpus's `date` column.
        possible_processes: For each expected phone, the processes that can affect it, each with the space-separated
            phones that it substitutes. Summaries count a process's opportunities from it.
        choices: The words of a drill, in the order given.
        neither_probability: In a drill, the probability that none of `choices` was said.
    """

    id: str
    status: Status
    message: str | None = None
    speaker: str | None = None
    text: str | None = None
    duration: float | None = None
    score: float | None = None
    rating: float | None = None
    threshold: float | None = None
    speaking_rate: float | None = None
    words: list[WordResult] = field(default_factory=list)
    insertions: list[Insertion] | None = None
    pauses: list[Pause] | None = None
    aspect_scores: dict[str, float] | None = None
    completeness: float | None = None
    words_correct_per_minute: float | None = None
    selected_speaker: str | None = None
    speaker_selection_confident: bool | None = None
    disfluencies: list[Disfluency] | None = None
    date: str | None = None
    possible_processes: dict[str, dict[str, str]] | None = None
    choices: list[Choice] | None = None
    neither_probability: float | None = None

    def __post_init__(self) -> None:
        #: The entry that it was computed for. A report reads its audio again.
        self.source: Utterance | None = None
        #: The model's files, the lexicon and the other files that it was computed from. No output replaces them.
        self.source_files: tuple[Path, ...] = ()
        #: The 16 kHz samples, for a report, of audio that cannot be read again: bytes, an array or a pipe.
        self.source_samples: np.ndarray | None = None
        #: The templates of its feedback and its report, from the model's language directory.
        self.messages = Messages()
        #: The IPA symbol of every phone of that language, which a report offers to a reviewer. Empty if unknown.
        self.ipa_by_phone: dict[str, str] = {}

    @property
    def phones(self) -> list[PhoneResult]:
        """Every expected phone, in order."""
        return [phone for word in self.words for phone in word.phones]

    def mark_no_speech(self) -> Result:
        """Return a copy with the status `no_speech`."""
        return replace(self, status="no_speech", message="no speech was heard")

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Result:
        """Rebuild a result from its JSON form."""
        return _from_json_value(cls, data)

    def iterate_json(self, ensure_ascii: bool = True) -> Iterator[str]:
        """Yield `json.dumps(self.to_dict(), ensure_ascii=ensure_ascii)` a word at a time, to save memory."""
        encode = json.JSONEncoder(ensure_ascii=ensure_ascii).encode
        for index, (name, value) in enumerate(replace(self, words=[]).to_dict().items()):
            yield f'{", " if index else "{"}"{name}": '
            if name == "words" and self.words:
                yield from (("[", ", ")[i > 0] + encode(word.to_dict()) for i, word in enumerate(self.words))
                yield "]"
            else:
                yield encode(value)
        yield "}"

    def to_dataframe(self) -> pd.DataFrame:
        """A row for each phone, with the columns of the CSV output. It needs pandas."""
        from pyframe.writers import to_dataframe

        return to_dataframe([self])

    def _repr_html_(self) -> str:
        from pyframe.writers.report import render_framed_report

        return render_framed_report(self)


class ResultStream(Iterator[Result]):
    """Results that are computed on demand, whose inputs are known before any of them is.

    Attributes:
        utterances: The entries that the results are for.
        source_files: The other files that they are computed from.
    """

    utterances: Sequence[Utterance]
    source_files: tuple[Path, ...]

    @abstractmethod
    def resume(self, output: Path) -> AbstractContextManager[None]:
        """A block that reuses the results of an interrupted run for `output`. The caller holds its lock."""

    @abstractmethod
    def close(self) -> None:
        """Stop the work in progress."""


_LISTS = {
    "words": WordResult,
    "phones": PhoneResult,
    "candidates": Candidate,
    "insertions": Insertion,
    "pauses": Pause,
    "syllables": Syllable,
    "attempts": Attempt,
    "disfluencies": Disfluency,
    "choices": Choice,
}


def _from_json_value(kind: type, data: dict[str, Any]) -> Any:
    lists = {
        name: [_from_json_value(_LISTS[name], item) for item in data[name]] for name in data.keys() & _LISTS.keys()
    }
    return kind(**data | lists)
