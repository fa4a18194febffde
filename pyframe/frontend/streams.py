"""The stage `compute_streams`: features, then detectors, a chunk at a time."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache

import numpy as np

from pyframe._utils.clock import SAMPLES_PER_TICK
from pyframe._utils.errors import UsageError
from pyframe._utils.parallel import multiply_serially, parallel_map
from pyframe.audio.preprocessing import PreprocessedAudio
from pyframe.plugin.interfaces import Detector, Feature
from pyframe.plugin.streams import MAX_LOG_POSTERIOR, StreamKind, Streams

#: The frames of two minutes are kept for further detectors. Those of a long recording would fill the memory.
_CACHED_CHUNK_COUNT = 6
#: Log posteriors are floored here, so that a sum over ticks stays finite in float32.
_MIN_LOG_POSTERIOR = np.float32(-50)


@dataclass(frozen=True)
class Frontend:
    """Features, and the detectors that were trained on them, each under the name of its stream."""

    features: Mapping[str, Feature]
    detectors: Mapping[str, Detector]
    #: Further streams: a feature's name, and a matrix `(feature_width, width)` that its frames are multiplied by.
    projections: Mapping[str, tuple[str, np.ndarray]] = field(default_factory=dict)

    @property
    def stream_kinds(self) -> dict[str, StreamKind]:
        """The kind of each stream, by name."""
        kinds: dict[str, StreamKind] = dict.fromkeys([*self.features, *self.projections], "features")
        return kinds | dict.fromkeys(self.detectors, "log_posteriors")

    def build_streams(
        self,
        get_frames: Callable[[str, int], np.ndarray],
        chunk_count: int,
        tick_count: int,
        required: Collection[str] = (),
    ) -> Streams:
        """Run the detectors over frames from any source, such as the cache.

        Args:
            get_frames: Returns the frames of a feature's name and a chunk's index.
            chunk_count: The number of chunks in the recording.
            tick_count: The number of rows in each stream.
            required: Streams that will all be read. They are computed in one pass over the chunks.
        """

        def compute_chunk(name: str, index: int) -> np.ndarray:
            detector = self.detectors.get(name)
            feature_name, matrix = self.projections.get(name, (name if detector is None else detector.stream, None))
            frames = get_frames(feature_name, index).astype(np.float32, copy=False)
            chunk_ticks = len(frames) * self.features[feature_name].hop
            rows = frames if detector is None else _predict_posteriors(detector, frames, chunk_ticks)
            rows = rows if matrix is None else multiply_serially(rows, matrix)
            return np.repeat(rows, chunk_ticks // len(rows), axis=0)

        def compute_together(names: Sequence[str]) -> dict[str, np.ndarray]:
            streams, offset = dict[str, np.ndarray](), 0
            for chunks in parallel_map(
                lambda index: [compute_chunk(name, index) for name in names], range(chunk_count)
            ):
                end = min(offset + len(chunks[0]), tick_count)
                for name, rows in zip(names, chunks, strict=True):
                    if not offset:
                        streams[name] = np.empty((tick_count, rows.shape[1]), np.float32)
                    streams[name][offset:end] = rows[: end - offset]
                offset = end
            return streams

        compute_required = cache(lambda: compute_together(list(dict.fromkeys(required))))
        return Streams(
            self.stream_kinds, lambda name: (compute_required() if name in required else compute_together([name]))[name]
        )


def compute_streams(frontend: Frontend, audio: PreprocessedAudio, required: Collection[str] = ()) -> Streams:
    """Return the streams of `audio`, with one row for each retained tick. Each is computed when it is first read.

    Args:
        frontend: The features and detectors to run.
        audio: The recording.
        required: The streams that the caller will read. A long recording's features are then extracted only once.
    """

    @lru_cache(_CACHED_CHUNK_COUNT * len(frontend.features))
    def get_frames(name: str, index: int) -> np.ndarray:
        return extract_frames(frontend.features[name], audio.extract_chunk(index))

    return frontend.build_streams(
        get_frames, audio.chunk_count, audio.tick_count, required if audio.chunk_count > 1 else ()
    )


def extract_frames(feature: Feature, chunk: np.ndarray) -> np.ndarray:
    """Run `feature` on the samples `chunk`, and check its output against its contract.

    Returns:
        Float32, shape `(len(chunk) // (160 * feature.hop), width)`.
    """
    frames = np.asarray(feature.extract(chunk), np.float32)
    frame_count = len(chunk) // (SAMPLES_PER_TICK * feature.hop)
    if frames.ndim != 2 or len(frames) != frame_count or not np.isfinite(frames).all():
        raise UsageError(
            f"{type(feature).__name__}.extract must return {frame_count} rows of finite numbers for {len(chunk)} "
            f"samples, got shape {frames.shape}"
        )
    return frames


def _predict_posteriors(detector: Detector, frames: np.ndarray, tick_count: int) -> np.ndarray:
    log_posteriors = np.asarray(detector.predict(frames), np.float32)
    valid_shapes = {(row_count, len(detector.names_)) for row_count in (len(frames), tick_count)}
    if log_posteriors.shape not in valid_shapes or not log_posteriors.max() <= MAX_LOG_POSTERIOR:
        raise UsageError(
            f"{type(detector).__name__}.predict must return log posteriors, none above 0 or NaN, with a row for each "
            f"frame or tick and a column for each of its names_, got shape {log_posteriors.shape}"
        )
    return np.maximum(log_posteriors, _MIN_LOG_POSTERIOR)
