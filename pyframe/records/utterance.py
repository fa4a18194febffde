"""One entry of a corpus."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple


class Interval(NamedTuple):
    """A labelled interval of a recording, in seconds from the start of the utterance."""

    label: str
    start: float
    end: float


@dataclass(frozen=True)
class Utterance:
    """A recording, or an interval of one, with its prompt and annotations."""

    #: Unique within its corpus.
    id: str
    #: The path of the recording.
    audio: Path
    #: The prompt.
    text: str | None = None
    #: One string of phones for each word of `text`. They override the lexicon.
    phones: tuple[str, ...] | None = None
    #: Human scores from 0 to 2: a tuple for each word, with a score for each of its `phones`.
    marks: tuple[tuple[float, ...], ...] | None = None
    speaker: str | None = None
    #: The name of the public corpus that it is from, which distinguishes speakers of the same name in two corpora.
    corpus: str | None = None
    #: The speaker's age in years.
    age: float | None = None
    #: The interval of `audio`, in seconds. An `end` of None is the end of the recording.
    start: float = 0.0
    end: float | None = None
    #: The corpus's own alignment, without silences.
    word_times: tuple[Interval, ...] | None = None
    phone_times: tuple[Interval, ...] | None = None
    #: The location of the entry, for messages: "prompts.csv line 7".
    origin: str | None = None
    #: Why this entry cannot be used. It gets an `error` result, and the rest of the corpus continues.
    problem: str | None = None
    #: A shell command that prints the recording, from a Kaldi `wav.scp`. It is run in place of reading `audio`.
    command: str | None = None
    #: The 0-based index of the channel of `audio` to read. None mixes all channels.
    channel: int | None = None
    #: Every file other than `audio` that the entry was read from: a manifest, a sidecar, Kaldi's files.
    source_files: tuple[Path, ...] = field(default=(), compare=False, repr=False)
    #: Human scores from 0 to 10 for each word of `text`, by name: `accuracy`, `stress`, `total`.
    word_scores: tuple[Mapping[str, float], ...] | None = field(default=None, hash=False)
    #: Human scores from 0 to 10, by name: `accuracy`, `fluency`, `prosody`, `total`, `completeness`.
    sentence_scores: Mapping[str, float] | None = field(default=None, hash=False)
    #: What annotators transcribed for each of `phones`, in the shape of `marks`: the same label if it was correct, ""
    #: for a deletion, None if unknown. A trailing `*` marks an accented or approximate realization of that label.
    transcribed_phones: tuple[tuple[str | None, ...], ...] | None = None
    #: For each insertion, the flat index of the expected phone that it precedes (the phone count, after the last one)
    #: and its label ("?" if unknown). None where insertions were not annotated.
    inserted_phones: tuple[tuple[int, str], ...] | None = None
    #: Attributes to group results by: `sex` ("female", "male"), `first_language`, and any other column of a table.
    metadata: Mapping[str, str] = field(default_factory=dict, hash=False)
