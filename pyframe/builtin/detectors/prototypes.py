"""The `prototypes` detector: how near each frame is to correct examples of each phone, or to none of them.

    z          = the features over 60 ms, whitened within the phones, projected, and scaled to unit length
    density(p) = the mean over the prototypes c of phone p of exp(z . c / temperature)

A network's posterior must assign every sound to some phone. This one has a last column, `other`, of constant density,
which wins where a sound is far from all phones. A phone's column less that one is a one-class score: no other phone
enters it.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pyframe.estimators.gmm import compute_log_sum_exp
from pyframe.estimators.prototypes import compute_soft_similarities, fit_projection, fit_prototypes, project_to_sphere
from pyframe.plugin import UNLABELLED, AlignedFrames, Detector, UsageError

#: As in the `distance` scorer. Neither these nor the defaults were tuned for frames.
_SHRINKAGE, _TEMPERATURE = 4.0, 0.1
#: The number of frames of each phone that are learned from, which bounds the time and the memory.
_MAX_FRAME_COUNT = 1500


@dataclass
class PrototypeDetector(Detector):
    """An open-set posterior of the phones, from cosine similarity to their prototypes.

    Args:
        dimensions: The maximum number of directions that the projection keeps.
        prototypes: The maximum number of cluster centres of a phone.
        outlier_fraction: The fraction of correct frames for which `other` is the likeliest column.
    """

    dimensions: int = 64
    prototypes: int = 24
    outlier_fraction: float = 0.02

    def __post_init__(self) -> None:
        if min(self.dimensions, self.prototypes) < 1 or not 0 <= self.outlier_fraction < 1:
            raise UsageError("dimensions and prototypes must be at least 1, and outlier_fraction from 0 to below 1")

    def fit(self, data: AlignedFrames) -> Self:
        rng = np.random.default_rng(self.seed)
        vectors, phones = _sample_frames(data, rng)
        self.origin_, projection = fit_projection(vectors, phones, self.dimensions, _SHRINKAGE)
        directions = project_to_sphere(vectors, self.origin_, projection)
        # A phone without examples is as near as the average sound is.
        examples = [directions[phones == phone] for phone in range(len(data.phone_set))]
        prototypes = [fit_prototypes(rows if len(rows) else directions, self.prototypes, rng) for rows in examples]
        self.names_ = [*data.phone_set.names, "other"]
        self.projection_, self.prototypes_ = projection.astype(np.float16), np.vstack(prototypes).astype(np.float16)
        self.prototype_counts_ = np.array([len(centres) for centres in prototypes])
        self.prepare()
        nearest = self._compute_log_densities(directions).max(axis=1)
        self.other_log_density_ = float(np.quantile(nearest, self.outlier_fraction))
        return self

    def prepare(self) -> None:
        self._projection, self._prototypes = self.projection_.astype(np.float32), self.prototypes_.astype(np.float32)

    def predict(self, frames: np.ndarray) -> np.ndarray:
        directions = project_to_sphere(_smooth_frames(frames), self.origin_, self._projection)
        log_densities = self._compute_log_densities(directions)
        log_densities = np.pad(log_densities, ((0, 0), (0, 1)), constant_values=self.other_log_density_)
        log_normalizer = compute_log_sum_exp(log_densities)[:, None]
        return log_densities - log_normalizer

    def _compute_log_densities(self, directions: np.ndarray) -> np.ndarray:
        similarities = compute_soft_similarities(directions, self._prototypes, self.prototype_counts_, _TEMPERATURE)
        return similarities / _TEMPERATURE - np.log(self.prototype_counts_, dtype=np.float32)


def _smooth_frames(frames: np.ndarray) -> np.ndarray:
    """Return the mean of each frame and its two neighbours."""
    padded = np.pad(frames.astype(np.float32, copy=False), ((1, 1), (0, 0)), "edge")
    return (padded[:-2] + padded[1:-1] + padded[2:]) / 3


def _sample_frames(data: AlignedFrames, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Draw about `_MAX_FRAME_COUNT` smoothed frames of each phone. Returns shapes `(n, width)` and `(n,)`."""
    frame_labels = [labels[data.hop // 2 :: data.hop] for labels in data.labels]
    all_labels = np.concatenate(frame_labels)
    counts = np.bincount(all_labels[all_labels != UNLABELLED], minlength=len(data.phone_set))
    probabilities = _MAX_FRAME_COUNT / np.maximum(counts, 1)
    vectors, phones = [], []
    for index, labels in enumerate(frame_labels):
        is_drawn = rng.random(len(labels)) < probabilities[labels]
        rows = np.flatnonzero(is_drawn & (labels != UNLABELLED))
        if len(rows):
            windows = np.clip(rows[:, None] + np.arange(-1, 2), 0, len(labels) - 1)
            vectors.append(data.frames[index][windows].mean(axis=1, dtype=np.float32))
            phones.append(labels[rows])
    return np.vstack(vectors), np.concatenate(phones)
