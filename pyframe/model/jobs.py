"""Opens a recording, from a corpus or from Python, and runs one of the two drivers on it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pyframe._utils.errors import UsageError
from pyframe._utils.output_guard import select_paths
from pyframe.assessment.attempt_selection import Selection
from pyframe.assessment.config import ScoringConfig
from pyframe.assessment.pipeline import Assessor, assess_utterance
from pyframe.audio.reading import Source, read_audio, read_utterance
from pyframe.frontend import Frontend, SpeechDetector
from pyframe.language import Language, Word
from pyframe.recognition.decoding import Decoder
from pyframe.recognition.pipeline import drill_utterance, recognize_utterance
from pyframe.recognition.vocabulary import Vocabulary
from pyframe.records.messages import Messages
from pyframe.records.results import Result
from pyframe.records.utterance import Utterance

#: A path, the bytes of a file, an open file, an array, or an array with its sampling rate.
type Audio = Source | tuple[np.ndarray, int]
#: The path of a corpus, or its entries.
type Corpus = str | Path | Sequence[Utterance]


@dataclass(frozen=True)
class Job(ABC):
    """A driver with its components. Calling it gives the result of one entry of a corpus.

    Attributes:
        compute_key: Returns a cache key of everything but the entry that a result depends on.
        source_files: The files besides the audio that a result depends on, which no output may replace.
    """

    compute_key: Callable[[], str]
    source_files: tuple[Path, ...]

    @property
    def key(self) -> str:
        """The result of `compute_key`."""
        return self.compute_key()

    @property
    def messages(self) -> Messages:
        """The templates of the results' feedback. By default, English."""
        return Messages()

    @property
    def ipa_by_phone(self) -> dict[str, str]:
        """The IPA symbol of each phone that a result may name. By default, none."""
        return {}

    def __call__(self, utterance: Utterance) -> Result:
        samples = read_utterance(utterance)
        header = Result(utterance.id, "ok", speaker=utterance.speaker, text=utterance.text)
        result = self.run_driver(header, samples, self.parse_prompt(utterance))
        if not (utterance.command or select_paths(utterance.audio)):
            result.source_samples = samples
        return result

    def process_recording(
        self, audio: Audio, sampling_rate: int | None, text: str | None = None, words: Sequence[Word] = ()
    ) -> Result:
        """Return the result of a recording that was passed in Python.

        Args:
            audio: The recording.
            sampling_rate: That of a bare array, in Hz.
            text: The prompt as it was given, if there is one.
            words: The parsed prompt.
        """
        name = audio if isinstance(audio, str | Path) else getattr(audio, "name", None)
        samples = read_samples(audio, sampling_rate)
        header = Result(Path(name).stem if isinstance(name, str | Path) else "recording", "ok", text=text)
        result = self.run_driver(header, samples, words)
        result.source_files, result.messages = self.source_files + select_paths(name), self.messages
        result.ipa_by_phone = self.ipa_by_phone
        if paths := select_paths(audio):
            result.source = Utterance(result.id, paths[0])
        else:
            result.source_samples = samples
        return result

    def parse_prompt(self, utterance: Utterance) -> Sequence[Word]:
        """Return the words that the driver expects in `utterance`. By default, none."""
        return ()

    @abstractmethod
    def run_driver(self, header: Result, samples: np.ndarray, words: Sequence[Word]) -> Result:
        """Complete a copy of `header` for the 16 kHz `samples` and the prompt `words`."""


@dataclass(frozen=True)
class AssessmentJob(Job):
    """Scores with `assessor` and `config`, or with no `config` only aligns. `language` reads the prompts."""

    assessor: Assessor
    config: ScoringConfig | None
    language: Language
    selection: Selection

    @property
    def messages(self) -> Messages:
        return self.language.messages

    @property
    def ipa_by_phone(self) -> dict[str, str]:
        return dict(zip(self.language.phones.names[1:], self.language.phones.ipa[1:], strict=True))

    def parse_prompt(self, utterance: Utterance) -> Sequence[Word]:
        return self.language.parse_utterance(utterance)

    def run_driver(self, header: Result, samples: np.ndarray, words: Sequence[Word]) -> Result:
        return assess_utterance(self.assessor, self.config, header, samples, words, self.selection)


@dataclass(frozen=True)
class RecognitionJob(Job):
    """Recognises the words of `decoder` in the streams of `frontend`, where `speech_detector` finds speech."""

    frontend: Frontend
    speech_detector: SpeechDetector
    decoder: Decoder

    def run_driver(self, header: Result, samples: np.ndarray, words: Sequence[Word]) -> Result:
        return recognize_utterance(self.frontend, self.speech_detector, self.decoder, header, samples)


@dataclass(frozen=True)
class DrillJob(RecognitionJob):
    """Decides which of `choices` was said, if any."""

    choices: Mapping[str, Vocabulary]

    def run_driver(self, header: Result, samples: np.ndarray, words: Sequence[Word]) -> Result:
        return drill_utterance(self.frontend, self.speech_detector, self.decoder, self.choices, header, samples)


def read_samples(audio: Audio, sampling_rate: int | None) -> np.ndarray:
    """Return `audio` as mono samples at 16 kHz. `sampling_rate` is that of a bare array, in Hz."""
    if isinstance(audio, tuple) and len(audio) == 2 and isinstance(audio[0], np.ndarray):
        audio, sampling_rate = audio
    return read_audio(audio, sampling_rate)


def load_utterances(corpus: Corpus) -> list[Utterance]:
    """Return the entries of `corpus`, which was passed in Python."""
    from pyframe.corpora import read_corpus

    utterances = read_corpus(corpus) if isinstance(corpus, str | Path) else list(corpus)
    if not all(isinstance(utterance, Utterance) for utterance in utterances):
        raise UsageError("a corpus is a path, or a list of pyframe.Utterance(id, audio, text)")
    return utterances
