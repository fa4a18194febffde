"""The training examples of detectors: the labelled frames of each recording, and of variations of it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import batched, pairwise
from pathlib import Path

import numpy as np

from pyframe._utils.cache import digest
from pyframe._utils.parallel import parallel_map
from pyframe._utils.progress import track
from pyframe._utils.spans import group_indices
from pyframe.audio.preprocessing import CHUNK_STEP_TICKS, PreprocessedAudio
from pyframe.audio.reading import read_utterance
from pyframe.execution.cluster import distributed_map
from pyframe.language import PhoneSet
from pyframe.plugin.interfaces import UNLABELLED, AlignedFrames
from pyframe.training.augmentation import Clip, generate_variations
from pyframe.training.labels import Alignment, label_ticks
from pyframe.training.non_speech import SPEECH_CLIP_COUNT, draw_speech_clip, generate_sound_clips
from pyframe.training.recordings import CachedFeature, CachedFrames, Recording
from pyframe.training.speakers import index_speakers

#: About two minutes of one speaker are varied together, which is one task for a worker.
_POOL_TICKS = 12_000
#: The clips of a variation are about a second long, so they share files.
_CLIPS_PER_FILE = 100


@dataclass(frozen=True)
class Example:
    """Rows of a cached file of frames, with a label for each of their ticks.

    Attributes:
        file: The cached frames.
        rows: The rows of `file`.
        labels: Shape `(frame_count * hop,)`.
        recording_index: The recording that it was made from, or one of the same speaker's.
        variation: 0 for the recording as it is.
    """

    file: Path
    rows: slice
    labels: np.ndarray
    recording_index: int
    variation: int = 0


@dataclass(frozen=True)
class ExampleBuilder:
    """Makes the examples of `recordings`, labelled by `alignments`, for the `feature` that is called `feature_name`."""

    recordings: Sequence[Recording]
    alignments: Sequence[Alignment]
    feature_name: str
    feature: CachedFeature
    phone_set: PhoneSet

    def build_examples(self, variation_count: int, seed: int) -> list[Example]:
        """Return each chunk of each recording, and up to `variation_count` variations that are drawn with `seed`."""
        examples = [
            Example(file, slice(0, None), labels, index)
            for index, recording in enumerate(self.recordings)
            for file, labels in zip(recording.feature_files[self.feature_name], self._label_chunks(index), strict=True)
        ]
        pools = list(self._group_into_pools()) if variation_count else []
        varied = distributed_map(lambda pool: self._vary_pool(*pool, variation_count, seed), pools)
        return examples + [example for pool in track(varied, "Varying the speech", len(pools)) for example in pool]

    def build_non_speech_examples(self, sounds: Sequence[np.ndarray], seed: int) -> list[Example]:
        """Return short clips of `sounds`, from `load_sounds`, and of every speaker alike, drawn with `seed`."""
        by_speaker = group_indices(index_speakers([recording.utterance for recording in self.recordings]))

        def build_speaker_examples(indices: np.ndarray) -> list[Example]:
            rng = np.random.default_rng([seed, indices[0]])
            drawn = rng.choice(indices, min(SPEECH_CLIP_COUNT // len(by_speaker) + 1, 10 * len(indices))).tolist()
            clips = (draw_speech_clip(*self._concatenate_pool([index]), sounds, rng) for index in drawn)
            return list(self._extract_clips(filter(None, clips), int(indices[0]), 1))

        speech = track(parallel_map(build_speaker_examples, by_speaker), "Mixing speech and sounds", len(by_speaker))
        examples = [example for speaker_examples in speech for example in speaker_examples]
        return [*examples, *self._extract_clips(generate_sound_clips(sounds, np.random.default_rng(seed)), 0, 1)]

    def build_training_data(self, examples: Sequence[Example]) -> tuple[AlignedFrames, str]:
        """Return `examples` as a detector takes them, and a cache key of their content."""
        labels, phone_set = [example.labels for example in examples], self.phone_set
        speakers = index_speakers([self.recordings[example.recording_index].utterance for example in examples])
        frames = CachedFrames([(example.file, example.rows) for example in examples])
        file_names = [example.file.name for example in examples]
        key = digest(file_names, *labels, speakers, phone_set.names, phone_set.attribute_names, phone_set.attributes)
        return AlignedFrames(frames, labels, speakers, self.feature.feature.hop, phone_set), key

    def _label_chunks(self, index: int) -> list[np.ndarray]:
        recording = self.recordings[index]
        labels = label_ticks(recording, self.alignments[index], self.phone_set)
        chunks = (labels[start:end] for start, end in pairwise(recording.chunk_boundaries))
        return [np.pad(chunk, (0, -len(chunk) % CHUNK_STEP_TICKS), constant_values=UNLABELLED) for chunk in chunks]

    def _group_into_pools(self) -> Iterator[tuple[list[int], float]]:
        """Yield each speaker's recordings, a few minutes at a time, with the fraction of the variations that they get.

        More voices teach more than more of one voice, so whoever speaks much longer than most is varied less often.
        """
        speakers = index_speakers([recording.utterance for recording in self.recordings])
        tick_counts = np.array([len(recording.tick_indices) for recording in self.recordings])
        speaker_ticks = np.bincount(speakers, tick_counts)
        fractions = np.minimum(1, 2 * np.median(speaker_ticks) / speaker_ticks)
        for indices, fraction in zip(group_indices(speakers), fractions.tolist(), strict=True):
            for pool in group_indices(np.cumsum(tick_counts[indices]) // _POOL_TICKS):
                yield indices[pool].tolist(), fraction

    def _concatenate_pool(self, pool: list[int]) -> tuple[Clip, np.ndarray]:
        """Return the recordings end to end, and the tick between each word and the next."""
        samples, labels, word_boundaries, offset = [], [], [], 0
        for index in pool:
            alignment = self.alignments[index]
            audio = PreprocessedAudio.from_samples(read_utterance(self.recordings[index].utterance))
            samples += [audio.extract_chunk(chunk) for chunk in range(audio.chunk_count)]
            labels += self._label_chunks(index)
            word_final = np.flatnonzero(np.diff(alignment.word_index))
            word_initial = word_final + 1
            gap_start, gap_end = alignment.end[word_final], alignment.start[word_initial]
            midpoints = (gap_start + gap_end) // 2
            word_boundaries += [offset, *(offset + midpoints)]
            offset = sum(map(len, labels))
        return Clip(np.concatenate(samples), np.concatenate(labels)), np.array(word_boundaries[1:], np.int64)

    def _vary_pool(self, pool: list[int], fraction: float, variation_count: int, seed: int) -> list[Example]:
        speech, word_boundaries = self._concatenate_pool(pool)
        is_word_list = len(word_boundaries) + 1 == len(pool)
        content_seed = int(digest(speech.samples), 16)
        examples: list[Example] = []
        for variation in range(1, variation_count + 1):
            rng = np.random.default_rng([seed, variation, content_seed])
            if rng.random() >= fraction:
                continue
            clips = generate_variations(speech, word_boundaries, rng, is_word_list)
            examples += self._extract_clips(clips, pool[0], variation)
        return examples

    def _extract_clips(self, clips: Iterable[Clip], recording_index: int, variation: int) -> Iterator[Example]:
        for batch in batched(clips, _CLIPS_PER_FILE, strict=False):
            file = self.feature.extract_to_file([clip.samples for clip in batch])
            ends = np.cumsum([0, *(len(clip.labels) // self.feature.feature.hop for clip in batch)]).tolist()
            for clip, rows in zip(batch, pairwise(ends), strict=True):
                yield Example(file, slice(*rows), clip.labels, recording_index, variation)
