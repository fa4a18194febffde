"""The `distance` scorer: how near a segment's features are to correct examples of its phone.

    z        = the segment's mean features, whitened within the phones, projected, and scaled to unit length
    score(p) = temperature * log of the sum over the prototypes c of phone p of exp((z . c - 1) / temperature)

A posterior must assign every sound to some phone. This score need not: a sound that the language lacks can be far from
all of them. It reads no detector, so it can be fitted on any correct speech.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pyframe.estimators.prototypes import compute_soft_similarities, fit_projection, fit_prototypes, project_to_sphere
from pyframe.plugin import SILENCE, Scorer, Segments, UsageError

# These constants and the defaults were chosen on held-out training speakers.
#: The covariance of 1,024 features is estimated from a few thousand segments, and needs this much regularization.
_SHRINKAGE = 4.0
#: In units of cosine similarity.
_TEMPERATURE = 0.1
#: A phone with fewer examples also gets those of the phones with the nearest attributes.
_MIN_EXAMPLE_COUNT = 12
#: Pooling copies the frames that it reads, so `fit` pools this many segments at a time.
_POOLING_BATCH_SIZE = 2048


@dataclass(kw_only=True)
class DistanceScorer(Scorer):
    """Cosine similarity to the nearest correct examples of the phone, on whitened features.

    Args:
        stream: The feature that it reads.
        dimensions: The maximum number of directions that the projection keeps.
        prototypes: The maximum number of cluster centres that represent a phone's examples.

    Attributes:
        origin_: Shape `(width,)`: subtracted before the projection.
        projection_: Float16, shape `(dimensions, width)`.
        prototypes_: Float16, shape `(prototype_counts_.sum(), dimensions)`, in the order of the phones.
        prototype_counts_: The number of prototypes of each phone after silence.
    """

    stream: str = "features"
    dimensions: int = 64
    prototypes: int = 48
    needs_phone = True

    def __post_init__(self) -> None:
        for name in ("dimensions", "prototypes"):
            if getattr(self, name) < 1:
                raise UsageError(f"{name} must be at least 1, got {getattr(self, name)}")

    def fit(self, segments: Segments) -> Self:
        starts = range(0, len(segments), _POOLING_BATCH_SIZE)
        vectors = np.vstack([segments[start : start + _POOLING_BATCH_SIZE].pooled(self.stream) for start in starts])
        self.origin_, projection = fit_projection(vectors, segments.phone, self.dimensions, _SHRINKAGE)
        directions = project_to_sphere(vectors, self.origin_, projection)
        attributes = np.column_stack([segments.phone_set.attributes, segments.phone_set.is_vowel])
        rng, prototypes = np.random.default_rng(self.seed), []
        for phone in range(SILENCE + 1, len(segments.phone_set)):
            attribute_distance = 1 + (attributes != attributes[phone]).sum(axis=1)
            attribute_distance[phone] = 0
            example_distance = attribute_distance[segments.phone]
            radius = np.sort(example_distance)[:_MIN_EXAMPLE_COUNT][-1]
            prototypes.append(fit_prototypes(directions[example_distance <= radius], self.prototypes, rng))
        self.projection_, self.prototypes_ = projection.astype(np.float16), np.vstack(prototypes).astype(np.float16)
        self.prototype_counts_ = np.array([len(centres) for centres in prototypes])
        self.prepare()
        return self

    def prepare(self) -> None:
        self._projection, self._prototypes = self.projection_.astype(np.float32), self.prototypes_.astype(np.float32)

    def score(self, segments: Segments) -> np.ndarray:
        return self.score_all_phones(segments)[np.arange(len(segments)), segments.phone]

    def score_all_phones(self, segments: Segments) -> np.ndarray:
        """Score `segments` as each phone in turn. Their own `phone` is not read.

        Returns:
            Shape `(len(segments), phones)`. Higher is nearer. The column of silence is minus infinity, so the maximum
            of a row says how near the segment is to any phone.
        """
        directions = project_to_sphere(segments.pooled(self.stream), self.origin_, self._projection)
        similarities = compute_soft_similarities(directions, self._prototypes, self.prototype_counts_, _TEMPERATURE)
        return np.insert(similarities - 1, SILENCE, -np.inf, axis=1)
