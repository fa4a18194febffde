"""The scorers that make counter-examples, and train a network to tell them from real segments (Gosztolya et al.)."""

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, ClassVar, Self

import numpy as np

from pyframe.estimators.boundaries import compute_boundary_vectors, fit_boundary_detector, project_spans
from pyframe.estimators.mlp import fit_classifier, predict_ensemble
from pyframe.estimators.scaling import fit_standardization
from pyframe.plugin import OneClassScorer, Scorer, Segments, UsageError

#: The directions in which the start and the end are shifted: each alone either way, both outwards, both inwards.
_SHIFT_DIRECTIONS = ((-1, 0), (1, 0), (0, -1), (0, 1), (-1, 1), (1, -1))
#: The length of the recogniser's longest candidate: one second.
_MAX_NEGATIVE_TICKS = 100
#: Each pair of joined phones gives this many examples. Chosen on held-out training speakers.
_JOINED_COPY_COUNT = 12
#: That of both networks. Segment sampling on boundary vectors has the second over the number of phones, up to the
#: third. Chosen likewise.
_WEIGHT_DECAY, _TOTAL_WEIGHT_DECAY, _MAX_WEIGHT_DECAY = 0.003, 1500.0, 1.2
#: The default `dist` and `curv`, chosen on held-out training speakers. Boundary vectors have two dimensions, in which
#: few points are boundary points, so their counter-examples must be spread further.
_BOUNDARY_GRID, _DEFAULT_GRID = ((12.0, 6.0), (0.1, 0.0)), ((1.5, 3.0), (0.0,))
_VECTOR_KINDS = ("auto", "segments", "boundaries")


@dataclass(kw_only=True)
class SegmentSamplingScorer(Scorer):
    """A network that tells real segments from ones whose ends were moved (Tóth's incorrect segment sampling).

    Args:
        stream, parts: A segment's vector is the stream's mean over each of its parts, and its log duration.
        vectors: "segments" is that vector alone, as in the paper. "boundaries" whitens the stream, adds the two values
            that `OneClassScorer` has under that name, and learns from joined phones and from phones shifted as a whole.
            "auto" is "boundaries" for an anti-phoneme model of a feature.
        shift: For "segments", how many ticks an end is moved, but at most a third of the segment.
        boundary_jitter: How many ticks a real segment's ends may be off, which is less than they are moved. The
            paper has 0.
        random_negative_count: Further counter-examples for each segment, cut anywhere near it. The paper has none.
        hidden, epochs: The network's size, and its passes over the examples.
        most_segments: The most real segments that it learns from.
    """

    stream: str = "phones"
    parts: int = 3
    shift: int = 3
    boundary_jitter: int = 1
    random_negative_count: int = 4
    hidden: int = 100
    epochs: int = 10
    most_segments: int = 20_000
    vectors: str = "auto"

    def __post_init__(self) -> None:
        if self.vectors not in _VECTOR_KINDS:
            raise UsageError(f"vectors must be one of {', '.join(_VECTOR_KINDS)}, got {self.vectors!r}")

    def fit(self, segments: Segments) -> Self:
        rng = np.random.default_rng(self.seed)
        positives = segments[rng.permutation(len(segments))[: self.most_segments]]
        reads_feature = segments.get_stream_kind(self.stream) == "features"
        if self.vectors == "boundaries" or (self.vectors == "auto" and reads_feature and not self.per_phone):
            frames = segments.streams[self.stream]
            self.boundary_detector_ = fit_boundary_detector(frames, segments.start, segments.end, self.seed)
            negatives = list(self._generate_boundary_negatives(positives, segments.join_neighbours(), rng))
            weight_decay = min(_TOTAL_WEIGHT_DECAY / len(positives), _MAX_WEIGHT_DECAY)
        else:
            negatives = [*self._move_ends(positives), *self._sample_nearby_spans(positives, rng)]
            weight_decay = _WEIGHT_DECAY
        for _ in range(3 * self.per_phone):  # a whole segment of another phone is a negative too
            negatives.append(replace(positives, phone=rng.permutation(positives.phone)))
        copy_count = max(1, len(negatives) // 3)
        batches = [*(self._jitter_boundaries(positives, rng) for _ in range(copy_count)), *negatives]
        vectors = self._extract_vectors(Segments.concatenate(batches))
        labels = np.arange(len(vectors)) < copy_count * len(positives)
        self.network_ = fit_classifier(vectors, labels, self.hidden, self.epochs, self.seed, weight_decay)
        return self

    def score(self, segments: Segments) -> np.ndarray:
        return predict_ensemble(self.network_, self._extract_vectors(segments))[:, 0]

    def _jitter_boundaries(self, positives: Segments, rng: np.random.Generator) -> Segments:
        max_jitter = (positives.length // 3 - 1).clip(0, self.boundary_jitter)
        start, end = (
            boundary + rng.integers(-max_jitter, max_jitter + 1) for boundary in (positives.start, positives.end)
        )
        return replace(positives, start=np.maximum(start, 0), end=np.minimum(end, len(positives.streams[self.stream])))

    def _replace_spans(self, segments: Segments, start: np.ndarray, end: np.ndarray) -> Segments:
        row_count = len(segments.streams[self.stream])
        start = start.clip(0, row_count - 1)
        return replace(segments, start=start, end=end.clip(start + 1, row_count))

    def _move_ends(self, positives: Segments) -> Iterator[Segments]:
        shift = (positives.length // 3).clip(1, self.shift)
        for start, end in _SHIFT_DIRECTIONS:
            yield self._replace_spans(positives, positives.start + start * shift, positives.end + end * shift)

    def _sample_nearby_spans(self, positives: Segments, rng: np.random.Generator) -> Iterator[Segments]:
        for _ in range(self.random_negative_count):
            length = np.exp(rng.uniform(np.log(2), np.log(_MAX_NEGATIVE_TICKS), len(positives))).astype(np.int64)
            start = rng.integers(positives.start - length - 10, positives.end + 10)
            yield self._replace_spans(positives, start, start + length)

    def _generate_boundary_negatives(
        self, positives: Segments, pairs: Segments, rng: np.random.Generator
    ) -> Iterator[Segments]:
        """Yield no kind of span that is shorter than real phones: short phones would then rank below joined ones."""
        pairs = pairs[rng.permutation(len(pairs))[: self.most_segments]]
        yield from (self._jitter_boundaries(pairs, rng) for _ in range(_JOINED_COPY_COUNT))
        min_shift = self.boundary_jitter + 1
        for direction in (-1, 1):
            shift = direction * rng.integers(min_shift, np.maximum(positives.length, min_shift + 1))
            yield self._replace_spans(positives, positives.start + shift, positives.end + shift)
        median_length = np.median(positives.length)
        yield from (spans[spans.length >= median_length] for spans in self._sample_nearby_spans(positives, rng))

    def _extract_vectors(self, segments: Segments) -> np.ndarray:
        if detector := getattr(self, "boundary_detector_", None):
            spans = project_spans(detector, segments.streams[self.stream], segments.start, segments.end)
            projected = replace(segments, streams={self.stream: spans.frames}, start=spans.start, end=spans.end)
            vectors = np.hstack([projected.vectors(self.stream, self.parts), compute_boundary_vectors(detector, spans)])
        else:
            vectors = segments.vectors(self.stream, self.parts)
        if not self.per_phone:
            return vectors
        return np.hstack([vectors, np.eye(len(segments.phone_set), dtype=np.float32)[segments.phone]])


@dataclass(kw_only=True)
class CounterExampleScorer(OneClassScorer):
    """A network that tells real vectors from counter-examples generated just outside them (Bánhalmi et al.).

    In many dimensions every point is a boundary point. So the vectors are projected on their principal components,
    and scaled so that the median distance to a nearest neighbour is 1.

    Args:
        dist, curv: The values to search among. See `CounterExampleGenerator`. Empty selects values that suit the kind
            of vectors.
        k: The neighbours of the boundary test.
        dimensions: The principal components that are kept.
        hidden, epochs: The network's size, and its passes over the examples.
    """

    dist: Sequence[float] = ()
    curv: Sequence[float] = ()
    k: int = 30
    dimensions: int = 10
    hidden: int = 100
    epochs: int = 10
    #: Makes `compare` sweep these settings by `fit_grid`, over the paper's values unless the recipe lists others.
    swept_settings: ClassVar[dict[str, list[float]]] = {
        "dist": [1.0, 1.5, 2.0, 2.5, 3.0, 3.5, 4.0],
        "curv": [0.0, 0.1, 0.2, 0.3, 0.4],
    }

    def grid(self) -> list[dict[str, Any]]:
        dists, curvs = _BOUNDARY_GRID if self.vector_kind == "boundaries" else _DEFAULT_GRID
        pairs = product(self.dist if len(self.dist) else dists, self.curv if len(self.curv) else curvs)
        return [{"dist": float(dist), "curv": float(curv)} for dist, curv in pairs]

    def score_grid(self, training: np.ndarray, validation: np.ndarray, grid: Sequence[dict]) -> Iterator[np.ndarray]:
        return (self.score_model(model, validation) for model in self.fit_models(training, grid))

    def fit_model(self, vectors: np.ndarray, **settings: Any) -> dict[str, Any]:
        return next(self.fit_models(vectors, [settings]))

    def fit_grid(self, segments: Segments) -> Iterator[tuple[dict[str, Any], Self]]:
        """Yield each entry of `grid`, with a copy of the scorer that has one model of all `segments` under it."""
        self.fit_vectors(segments)
        vectors = np.random.default_rng(self.seed).permutation(self.extract_vectors(segments)[0])[: self.most_vectors]
        mean, std = fit_standardization(vectors)
        for settings, model in zip(self.grid(), self.fit_models((vectors - mean) / std, self.grid()), strict=True):
            fitted = copy(self)
            fitted.models_ = {0: {"mean": mean, "std": std, "settings": settings, "model": model}}
            yield settings, fitted

    def fit_models(self, vectors: np.ndarray, grid: Sequence[dict]) -> Iterator[dict[str, Any]]:
        """Yield a model of `vectors`, shape `(n, width)`, for each of `grid`. They share the boundary search."""
        from pyframe.estimators import CounterExampleGenerator

        # A little noise gives a boundary to a set that is a single point, or very few.
        vectors = np.resize(vectors, (max(len(vectors), 2 * self.k), vectors.shape[1]))
        vectors = vectors + np.random.default_rng(self.seed).normal(0, 1e-3, vectors.shape)
        directions = np.linalg.eigh(vectors.T @ vectors)[1][:, ::-1][:, : self.dimensions]
        points = (vectors @ directions).astype(np.float32)
        generator = CounterExampleGenerator(self.k).fit(points)
        spacing = float(np.median(np.linalg.norm(points - points[generator.nearest_boundary_[:, 0]], axis=1)))
        labels = np.repeat([True, False], len(points))
        for settings in grid:
            counter_examples = generator.generate(settings["dist"] * spacing, settings["curv"] / spacing)
            network = fit_classifier(
                np.vstack([points, counter_examples]), labels, self.hidden, self.epochs, self.seed, _WEIGHT_DECAY
            )
            yield {"directions": directions.astype(np.float32), "network": network}

    def score_model(self, model: dict[str, Any], vectors: np.ndarray) -> np.ndarray:
        return predict_ensemble(model["network"], vectors @ model["directions"])[:, 0]
