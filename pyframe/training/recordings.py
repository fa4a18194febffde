"""A corpus, read once: each recording's words and human scores in memory, and its features in the cache."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, overload

import numpy as np

from pyframe._utils.cache import ChecksumMemo, digest, find_entry, load_or_compute_array_file
from pyframe._utils.code_hash import hash_code
from pyframe._utils.errors import InputError, UsageError
from pyframe._utils.progress import log, track
from pyframe._utils.serialization import load_or_compute
from pyframe.audio.preprocessing import PreprocessedAudio
from pyframe.audio.reading import read_utterance
from pyframe.execution.cluster import distributed_map
from pyframe.frontend import Frontend, extract_frames
from pyframe.language import SILENCE, Language, Word
from pyframe.plugin.interfaces import Feature
from pyframe.plugin.streams import Streams
from pyframe.records.ratings import Ratings
from pyframe.records.utterance import Utterance

#: A recording's tick indices and chunk boundaries, and for each chunk the cached file of each feature's frames.
type _ExtractedFeatures = tuple[np.ndarray, list[int], list[list[Path]]]

#: Frames whose largest magnitude is in this range keep three digits in float16.
_FLOAT16_RANGE = 1e-2, 6e4


@dataclass(frozen=True)
class CachedFeature:
    """A prepared `feature` whose frames go to the cache under its `key`, as float16 where they fit."""

    feature: Feature
    key: str

    def extract_to_file(self, clips: Sequence[np.ndarray]) -> Path:
        """Return the cached `.npy` file that holds the frames of the samples `clips`, one after another."""

        def compute_frames() -> np.ndarray:
            frames = np.concatenate([extract_frames(self.feature, clip) for clip in clips])
            return frames.astype(np.float16) if _FLOAT16_RANGE[0] < np.abs(frames).max() < _FLOAT16_RANGE[1] else frames

        return load_or_compute_array_file(digest(self.key, self._code_hash, *clips), compute_frames)

    @cached_property
    def _code_hash(self) -> str:
        return hash_code([CachedFeature], imports_only=True)


class CachedFrames(Sequence[np.ndarray]):
    """The `locations`, each a cached file and a slice of its rows, read on access: a corpus need not fit in memory."""

    def __init__(self, locations: Sequence[tuple[Path, slice]]) -> None:
        self._locations = locations

    def __len__(self) -> int:
        return len(self._locations)

    @overload
    def __getitem__(self, index: int) -> np.ndarray: ...
    @overload
    def __getitem__(self, index: slice) -> CachedFrames: ...
    def __getitem__(self, index: int | slice) -> np.ndarray | CachedFrames:
        if isinstance(index, slice):
            return CachedFrames(self._locations[index])
        path, rows = self._locations[index]
        return np.load(path, mmap_mode="r")[rows]


@dataclass(frozen=True)
class Recording:
    """An utterance that can be learned from.

    Attributes:
        utterance: The entry of the corpus.
        words: Its prompt.
        ratings: Its human scores, where the corpus has them for its phones.
        tick_indices: As in `PreprocessedAudio`.
        chunk_boundaries: As in `PreprocessedAudio`.
        feature_files: For each feature, the cached frames of each chunk. Their names are hashes of their inputs.
    """

    utterance: Utterance
    words: list[Word]
    ratings: Ratings | None
    tick_indices: np.ndarray
    chunk_boundaries: list[int]
    feature_files: dict[str, list[Path]]

    @property
    def prompt_key(self) -> list[Any]:
        """What a cache key needs of its prompt."""
        return [(word.text, word.pronunciations, word.stress) for word in self.words]

    def load_frames(self, feature_name: str) -> np.ndarray:
        """Return the cached frames of all its chunks for the feature `feature_name`."""
        return np.concatenate([np.load(file) for file in self.feature_files[feature_name]])

    def compute_streams(self, frontend: Frontend) -> Streams:
        """Run the detectors of `frontend` over the cached frames."""
        files, chunk_count = self.feature_files, len(self.chunk_boundaries) - 1
        return frontend.build_streams(
            lambda name, index: np.load(files[name][index]), chunk_count, len(self.tick_indices)
        )


def load_recordings(
    utterances: Sequence[Utterance], language: Language, features: Mapping[str, CachedFeature], use_marks: bool = True
) -> list[Recording]:
    """Read a corpus and cache its features. A recording that cannot be used is named in a warning, and left out.

    Args:
        utterances: The entries.
        language: Reads their prompts.
        features: The features to extract, by name.
        use_marks: Whether to keep the human scores.
    """
    checksums = ChecksumMemo()

    def load_recording(utterance: Utterance) -> Recording | None:
        try:
            words = _parse_words(utterance, language)
            tick_indices, chunk_boundaries, paths = _load_features(utterance, features, checksums.compute_checksum)
        except InputError as error:
            log.warning("left out %s: %s", utterance.id, error)
            return None
        files = {name: [chunk[index] for chunk in paths] for index, name in enumerate(features)}
        ratings = _collect_ratings(utterance, words) if use_marks else None
        return Recording(utterance, words, ratings, tick_indices, chunk_boundaries, files)

    loaded: Iterator[Recording | None] = distributed_map(load_recording, utterances)
    if recordings := list(filter(None, track(loaded, "Extracting features", len(utterances)))):
        return recordings
    raise UsageError("none of the recordings can be used")


def _extract_features(utterance: Utterance, features: Mapping[str, CachedFeature]) -> _ExtractedFeatures:
    audio = PreprocessedAudio.from_samples(read_utterance(utterance))
    if not audio.chunk_count:
        raise InputError(f"{utterance.audio}: it is silent")
    chunks = map(audio.extract_chunk, range(audio.chunk_count))
    paths = [[feature.extract_to_file([chunk]) for feature in features.values()] for chunk in chunks]
    return audio.tick_indices.astype(np.int32), audio.chunk_boundaries, paths


def _load_features(
    utterance: Utterance, features: Mapping[str, CachedFeature], compute_checksum: Callable[[Path], str]
) -> _ExtractedFeatures:
    """Run `_extract_features`, without decoding audio whose frames an earlier run left in the cache."""

    def extract_keys() -> tuple[np.ndarray, list[int], list[list[str]]]:
        tick_indices, chunk_boundaries, paths = _extract_features(utterance, features)
        return tick_indices, chunk_boundaries, [[path.name for path in chunk] for chunk in paths]

    with suppress(OSError):
        if not utterance.command:
            interval = utterance.start, utterance.end, utterance.channel
            key = digest([feature.key for feature in features.values()], compute_checksum(utterance.audio), interval)
            tick_indices, chunk_boundaries, keys = load_or_compute(key, extract_keys)
            paths = [list(filter(None, map(find_entry, chunk))) for chunk in keys]
            if all(len(chunk) == len(features) for chunk in paths):
                return tick_indices, chunk_boundaries, paths
    return _extract_features(utterance, features)


def _parse_words(utterance: Utterance, language: Language) -> list[Word]:
    """Return the prompt. Where a corpus has phone times and no text, each phone stands for a word."""
    timed = [(label, language.phones.fold(label)) for label, _, _ in utterance.phone_times or ()]
    phones = [Word(label, (ids,)) for label, ids in timed if ids and SILENCE not in ids]
    return phones if phones and utterance.text is None else language.parse_utterance(utterance)


def _collect_ratings(utterance: Utterance, words: list[Word]) -> Ratings | None:
    if utterance.marks is None:
        return None
    lengths = [{len(phones) for phones in word.pronunciations} for word in words]
    if lengths != [{len(marks)} for marks in utterance.marks]:
        origin = utterance.origin or utterance.id
        raise UsageError(f"{origin}: there must be one mark for each phone; give the phones that the marks belong to")
    word_scores = utterance.word_scores if len(utterance.word_scores or ()) == len(words) else None
    aspects = dict.fromkeys(aspect for scores in word_scores or () for aspect in scores)
    by_aspect = {aspect: np.array([scores.get(aspect, np.nan) for scores in word_scores or ()]) for aspect in aspects}
    return Ratings(np.concatenate(utterance.marks, dtype=np.float32), by_aspect, dict(utterance.sentence_scores or {}))
