"""A corpus with its streams and aligned prompts: what scorers and raters are fitted, calibrated and tested on."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from pyframe._utils.cache import digest, load_or_compute_array_file
from pyframe._utils.parallel import parallel_map
from pyframe._utils.progress import track
from pyframe._utils.serialization import load_or_compute
from pyframe._utils.spans import expand_spans
from pyframe.assessment.alignment import EmissionScores, ForcedAligner, align_prompt
from pyframe.frontend import Frontend
from pyframe.language import PhoneSet
from pyframe.model.checkpoint import ModelCheckpoint
from pyframe.plugin.components import ComponentId, Role
from pyframe.plugin.context import Context
from pyframe.plugin.registry import Registry
from pyframe.plugin.segments import Segments
from pyframe.plugin.streams import Streams
from pyframe.records.alignment import pack_alignments, unpack_alignments
from pyframe.records.ratings import MIN_CORRECT_RATING
from pyframe.records.utterance import Utterance
from pyframe.training.features import cache_feature
from pyframe.training.recordings import Recording, load_recordings
from pyframe.training.speakers import index_speakers


class AlignedCorpus:
    """Recordings end to end, with every expected phone aligned.

    Args:
        recordings: With the cached frames of every feature of `frontend`.
        frontend: The features and the trained detectors.
        phone_set: The phones of the detectors.
        frontend_key: A cache key of `frontend` and of pyframe's code. With one, the work done here is cached.

    Attributes:
        streams: Those of all the recordings. Each is computed when it is first read.
        offsets: The row at which each recording begins, then the number of rows.
        speaker_indices: The speaker of each recording, numbered from 0.
        key: A cache key of all that is computed here, or "".
    """

    def __init__(
        self, recordings: Sequence[Recording], frontend: Frontend, phone_set: PhoneSet, frontend_key: str = ""
    ) -> None:
        self.recordings, self.frontend, self.phone_set = recordings, frontend, phone_set
        self.utterances = [recording.utterance for recording in recordings]
        self.offsets = np.cumsum([0, *(len(recording.tick_indices) for recording in recordings)])
        self.streams = Streams(frontend.stream_kinds, self._load_stream)
        self.aligner = ForcedAligner(phone_set)
        self.speaker_indices = index_speakers(self.utterances)
        self._streams_key = self.key = ""
        if frontend_key:
            files = [
                {name: [file.name for file in files] for name, files in r.feature_files.items()} for r in recordings
            ]
            prompts = [recording.prompt_key for recording in recordings]
            human_scores = [
                r.ratings and repr((r.utterance.marks, r.ratings.words, r.ratings.utterance)) for r in recordings
            ]
            self._streams_key = digest(frontend_key, files)
            self.key = digest(self._streams_key, prompts, human_scores, self.speaker_indices)

    def load_or_compute(self, name: Any, compute: Callable[[], Any]) -> Any:
        """Return the result of `compute`, which depends only on this corpus and `name`, through the cache."""
        return load_or_compute(digest(self.key, name), compute) if self.key else compute()

    def get_streams(self, index: int) -> Streams:
        """Return the streams of the recording `index`."""
        return self.streams.slice_rows(*self.offsets[index : index + 2].tolist())

    def compute_emissions(self, index: int) -> EmissionScores:
        """Prepare the recording `index` for `align_prompt`."""
        return self.aligner.compute_emissions(self.get_streams(index))

    @cached_property
    def contexts(self) -> list[Context]:
        """Each recording with its own prompt."""

        def align_prompts() -> dict[str, Any]:
            pairs = enumerate(self.recordings)
            return pack_alignments([align_prompt(self.compute_emissions(i), r.words).alignment for i, r in pairs])

        alignments = unpack_alignments(self.load_or_compute("alignments", align_prompts))
        return [
            Context(self.get_streams(index), self.phone_set, alignment, recording.words)
            for index, (recording, alignment) in enumerate(zip(self.recordings, alignments, strict=True))
        ]

    @cached_property
    def segments(self) -> Segments:
        """Every expected phone, in order."""
        return self.build_segments(self.contexts, np.arange(len(self.recordings)))

    @cached_property
    def segment_offsets(self) -> np.ndarray:
        """The index in `segments` of each recording's first phone, then the number of segments."""
        return np.cumsum([0, *(len(context.phone) for context in self.contexts)])

    @cached_property
    def is_realized(self) -> np.ndarray:
        """Whether each of `segments` was given any time."""
        return np.concatenate([context.alignment.is_realized for context in self.contexts])

    @cached_property
    def is_word_skipped(self) -> np.ndarray:
        """Whether each of `segments` is in a word of which nothing was said."""
        return np.concatenate([context.alignment.is_word_skipped for context in self.contexts])

    @cached_property
    def human_scores(self) -> np.ndarray:
        """The human score of each of `segments`, or NaN."""
        pairs = zip(self.recordings, self.contexts, strict=True)
        return np.concatenate([r.ratings.phones if r.ratings else np.full(len(c.phone), np.nan) for r, c in pairs])

    @cached_property
    def is_correct(self) -> np.ndarray:
        """Which of `segments` count as correct speech: those that nobody marked wrong, in words that were said.

        Where most words seem skipped, the detector is at fault, and they count as well.
        """
        is_skipped = self.is_word_skipped & (self.is_word_skipped.mean() < 0.5)
        return ~(self.human_scores < MIN_CORRECT_RATING) & ~is_skipped

    def build_segments(self, contexts: Sequence[Context], recording_index: np.ndarray) -> Segments:
        """Return every expected phone of `contexts`, whose recordings are `recording_index`, over `self.streams`."""
        counts = np.array([len(context.phone) for context in contexts], np.int64)
        context_index = np.repeat(np.arange(len(contexts)), counts)
        start, end, phone = (
            np.concatenate([np.empty(0, np.int64), *(getattr(context.alignment, name) for context in contexts)])
            for name in ("scored_start", "scored_end", "phone")
        )
        utterance = recording_index[context_index]
        offset = self.offsets[utterance]
        return Segments(
            self.streams,
            self.phone_set,
            offset + start,
            offset + end,
            phone,
            utterance,
            self.speaker_indices[utterance],
            contexts,
            context_index,
            expand_spans(np.zeros_like(counts), counts),
        )

    def _load_stream(self, name: str) -> np.ndarray:
        if not self.key or name in self.frontend.features:  # the recordings have those in the cache
            return self._compute_stream(name)
        file = load_or_compute_array_file(digest(self._streams_key, name), lambda: self._compute_stream(name))
        return np.asarray(np.load(file, mmap_mode="c"))

    def _compute_stream(self, name: str) -> np.ndarray:
        self.frontend.detectors.get(name)  # one that trains on first use does so here, outside the worker threads
        blocks = parallel_map(lambda recording: recording.compute_streams(self.frontend)[name], self.recordings)
        for index, block in enumerate(track(blocks, f"Computing the {name}", len(self.recordings))):
            if not index:
                stream = np.empty((self.offsets[-1], block.shape[1]), np.float32)
            stream[self.offsets[index] : self.offsets[index + 1]] = block
        return stream


def align_corpus(
    checkpoint: ModelCheckpoint, utterances: Sequence[Utterance], registry: Registry, device: str = "cpu"
) -> AlignedCorpus:
    """Run a model's features and detectors over a corpus, through the cache.

    Args:
        checkpoint: The model. Its recipe's `use_marks` decides whether human scores are kept.
        utterances: The entries. One that cannot be used is named in a warning, and left out.
        registry: Where the model's plugins are looked up.
        device: Where the features run.
    """
    recipe, frontend = checkpoint.recipe, checkpoint.load_frontend(registry, device)
    features = {name: cache_feature(name, feature, recipe, registry) for name, feature in frontend.features.items()}
    recordings = load_recordings(utterances, checkpoint.language, features, recipe.training.use_marks)
    detectors = {ComponentId(Role.DETECTOR, name): detector for name, detector in frontend.detectors.items()}
    plugin_keys = [
        recipe.compute_plugin_key(component, detector, registry) for component, detector in detectors.items()
    ]
    states = (checkpoint.component_states[component.path] for component in detectors)
    key = digest(plugin_keys, list(frontend.detectors), *states, checkpoint.language.key)
    return AlignedCorpus(recordings, frontend, checkpoint.language.phones, key)
