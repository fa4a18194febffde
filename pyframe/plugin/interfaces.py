"""The four kinds of plugin.

A plugin's constructor only stores its settings, which a recipe gives as keyword arguments. `fit` puts what it learns in
attributes whose names end in an underscore, and the framework saves those: arrays, numbers, strings, lists and dicts of
these, scikit-learn estimators, and a torch `state_dict`. After `prepare`, several threads call a plugin at once.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from pyframe.language import PhoneSet
from pyframe.plugin.context import Context
from pyframe.plugin.segments import Segments
from pyframe.plugin.streams import MAIN_FEATURE_STREAM
from pyframe.records.ratings import Ratings

#: The label of a tick that nothing should be learned from, such as one of a mispronounced phone.
UNLABELLED = -1


class Plugin:
    """What features, detectors, scorers and raters have in common.

    Attributes:
        seed: Set by the framework: the seed of every random choice.
        budget: Set by the framework: the most settings that a parameter search may try.
        device: Set by the framework: `"cpu"` or `"cuda"`, where networks train and the encoder runs.
        source: Set by the plugin: a string that changes with any file that it reads, which invalidates the cache.
        trusted_types: Set by the plugin: prefixes of the full names of the estimator classes, other than
            scikit-learn's, that its saved state may hold.
    """

    seed: int = 0
    budget: int = 24
    device: str = "cpu"
    source: str = ""
    trusted_types: tuple[str, ...] = ()

    @property
    def input_streams(self) -> Sequence[str]:
        """The streams that it reads, which are checked before any work. By default, its `stream` setting if any."""
        stream = getattr(self, "stream", None)
        return [stream] if isinstance(stream, str) else []

    def prepare(self) -> None:
        """Download, load or compile whatever is not saved. Called once before use, after `fit` or loading."""


class Feature(Plugin, ABC):
    """Turns audio into frames.

    Attributes:
        hop: The number of 10 ms ticks from one frame to the next: 1, 2 or 4.
    """

    hop: int = 1

    @abstractmethod
    def extract(self, audio: np.ndarray) -> np.ndarray:
        """Compute the frames of one chunk of a recording.

        Args:
            audio: Float32 samples at 16 kHz and a standard loudness, from 40 ms to 20 s in whole 40 ms steps.

        Returns:
            Shape `(len(audio) // (160 * hop), width)`.
        """


@dataclass(frozen=True)
class AlignedFrames:
    """The training data of a detector.

    Attributes:
        frames: For each utterance, features of shape `(frame_count, width)`. They may be float16, and are read from
            disk on access.
        labels: For each utterance, the phone of each tick, shape `(frame_count * hop,)`. 0 is silence, and
            `UNLABELLED` is to be left out of the loss.
        speakers: For each utterance, a number that is equal for one speaker's.
        hop: The number of ticks in a frame.
        phone_set: The phones that the labels index, with their attributes.
    """

    frames: Sequence[np.ndarray]
    labels: Sequence[np.ndarray]
    speakers: np.ndarray
    hop: int
    phone_set: PhoneSet


class Detector(Plugin, ABC):
    """Turns frames into named posteriors.

    Attributes:
        stream: The feature that it reads. A recipe may set it for any detector.
        needs_non_speech: Whether it trains on short clips of speech and of other sounds, in place of the usual
            examples. Its first column is then the probability of speech, which decides `no_speech`. It is left out
            of a model that is trained without recordings of such sounds.
        needs_attributes: Whether it reads the language's attribute table. Training checks that before any work.
        names_: The name of each column of `predict`. `fit` sets it.
    """

    stream: str = MAIN_FEATURE_STREAM
    needs_non_speech: bool = False
    needs_attributes: bool = False
    names_: list[str]

    @abstractmethod
    def fit(self, data: AlignedFrames) -> Self:
        """Learn from the aligned frames `data`, and return `self`."""

    @abstractmethod
    def predict(self, frames: np.ndarray) -> np.ndarray:
        """Compute the posteriors of one chunk of a recording.

        Args:
            frames: Float32, shape `(frame_count, width)`.

        Returns:
            Natural log posteriors, with a row for each frame or for each tick, and a column for each of `names_`.
        """


@dataclass(frozen=True)
class Alternatives:
    """What a scorer believes was said in one context. Each row holds probabilities, with a column for each phone id.

    Attributes:
        substitutions: Shape `(phone_count, phones)`: what was said for each expected phone. Column 0 is nothing, an
            omission. A rejected phone whose own column is the highest is a distortion.
        insertions: Shape `(phone_count + 1, phones)`: what was added before each expected phone, and after the last.
            Column 0 is nothing.
    """

    substitutions: np.ndarray
    insertions: np.ndarray


class Scorer(Plugin, ABC):
    """Says how normal each segment is, having seen only correct ones. Thresholds are the framework's job.

    Attributes:
        needs_phone: Whether it reads `segments.phone`. One that does not also serves as an anti-phoneme model.
        needs_context: Whether it reads `segments.contexts`. It is then given each context's segments in one batch,
            and is refused as an anti-phoneme model.
        detects_omissions: Whether its score and `compute_alternatives` decide on a phone that the aligner gave no
            time. Otherwise such a phone is always rejected.
        per_phone: Set to False by the framework for an anti-phoneme model. Every `segments.phone` is then 0.
    """

    needs_phone: bool = False
    needs_context: bool = False
    detects_omissions: bool = False
    per_phone: bool = True

    @property
    def needs_prompt(self) -> bool:
        """Whether it cannot serve as an anti-phoneme model."""
        return self.needs_phone or self.needs_context

    @property
    def is_trainable(self) -> bool:
        """Whether `fit` learns anything. By default, whether the class overrides it."""
        return type(self).fit is not Scorer.fit

    def fit(self, segments: Segments) -> Self:
        """Learn from correctly said `segments`, and return `self`."""
        return self

    def fit_anti_phoneme(self, segments: Segments, negatives: Segments) -> Self:
        """Learn to tell any phone from other spans, and return `self`. By default this is `fit(segments)`.

        Args:
            segments: Real phones.
            negatives: Candidates that are no phones. They may guide a parameter search, and are not to be trained on.
        """
        return self.fit(segments)

    @abstractmethod
    def score(self, segments: Segments) -> np.ndarray:
        """Score `segments`, each independently of the other segments and contexts in the batch.

        Returns:
            Shape `(len(segments),)`: finite numbers on any scale. Higher is more normal.
        """

    def compute_alternatives(self, context: Context) -> Alternatives | None:
        """Say what was said in `context`. With None, the default, errors are named from the phone posteriors."""
        return None


@dataclass(frozen=True, eq=False)
class ScoredUtterance:
    """The input of a rater: an aligned prompt, and the scores of its phones.

    Attributes:
        context: The streams, the expected phones and their alignment.
        compute_scores: Computes `scores`, when they are first read.
        speaker: In training, a number that is equal for one speaker's utterances.
    """

    context: Context
    compute_scores: Callable[[], np.ndarray]
    speaker: int = 0

    @cached_property
    def segments(self) -> Segments:
        """One segment for each expected phone, in order."""
        return Segments.from_context(self.context)

    @cached_property
    def scores(self) -> np.ndarray:
        """Shape `(phone_count,)`: the calibrated score of the model's default scorer, from 0 to 1."""
        return self.compute_scores()


class Rater(Plugin, ABC):
    """Predicts the scores that people would give to an utterance's phones, words and whole. It learns from theirs."""

    @abstractmethod
    def fit(self, utterances: Sequence[ScoredUtterance], ratings: Sequence[Ratings]) -> Self:
        """Learn from human scores, and return `self`.

        Args:
            utterances: Speech that the detectors were not trained on.
            ratings: The targets of each utterance. NaN values are to be left out of the loss.
        """

    @abstractmethod
    def predict(self, utterance: ScoredUtterance) -> Ratings:
        """Rate `utterance`, which has from one phone to hours of speech.

        Returns:
            A finite rating of every phone and, optionally, of aspects of the words and the utterance. Values outside
            their scale are clipped.
        """
