"""The compiled core. Private: use the classes and functions that wrap it."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

def align(scores: np.ndarray, states: int, words: Sequence[Sequence[Sequence[int]]], costs: object) -> list[np.ndarray]:
    """Return each word's pronunciation, each phone's start and end, and each tick's column of `scores`."""

def spot_words(
    scores: ArrayLike, gap_costs: ArrayLike, words: Sequence[Sequence[Sequence[int]]], costs: object
) -> tuple[list[tuple[int, int, int, int, float]], float]:
    """Return each detection's word, first and end token, missing final phones and log odds, and the path's log odds."""

def compute_ctc_forward_backward(
    log_posteriors: ArrayLike, labels: Sequence[int] | NDArray[np.integer], blank: int
) -> tuple[float, NDArray[np.float64], NDArray[np.float64]]:
    """Return the log likelihood, and log alpha and log beta flattened. See `ctc_forward_backward`."""

def compute_ctc_alternatives(
    log_posteriors: ArrayLike, labels: Sequence[int] | NDArray[np.integer], blank: int
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return the substitutions and insertions flattened. See `ctc_alternative_log_likelihoods`."""

def svm_fit(
    points: ArrayLike, weights: ArrayLike, settings: dict[str, Any], threads: int = 1
) -> tuple[NDArray[np.float64], float, int, bool]:
    """Fit a one-class SVM: each point's coefficient, the offset, the steps taken, and whether it converged."""

def svm_score(
    points: ArrayLike,
    support_vectors: ArrayLike,
    coefficients: ArrayLike,
    kernel: str,
    gamma: float,
    coef0: float = 0.0,
    degree: int = 3,
    threads: int = 1,
) -> NDArray[np.float64]:
    """The kernel sum of each point. Subtract the model's offset for its decision value."""

def svm_path(
    points: ArrayLike, targets: ArrayLike, settings: list[dict[str, Any]], threads: int = 1
) -> tuple[NDArray[np.float64], bool]:
    """Decision values `[settings, targets]` of a one-class SVM for each setting, and whether all converged."""

MAX_NEIGHBOURS: int

def find_distinct_rows(points: np.ndarray) -> np.ndarray:
    """Return the index of the first copy of each different row."""

def rank_neighbours(
    points: np.ndarray, queries: np.ndarray, shortlists: np.ndarray, k: int, threads: int = 1
) -> np.ndarray:
    """Return each query's `k` nearest points on its shortlist. A single shortlist serves all the queries."""

def refine_neighbours(points: np.ndarray, members: np.ndarray, neighbours: np.ndarray, threads: int = 1) -> np.ndarray:
    """Improve approximate lists of each point's neighbours among `members`, by looking at the neighbours' own."""

def find_boundary_points(
    points: np.ndarray, neighbours: np.ndarray, k: int, svm: bool, threads: int = 1
) -> tuple[np.ndarray, np.ndarray]:
    """Return which points pass the boundary test, and their inward unit normals."""

def select_nearest_boundary_points(neighbours: np.ndarray, on_boundary: np.ndarray, count: int) -> np.ndarray:
    """Return the first `count` boundary points in each list of neighbours, then -1 if there are fewer."""

def generate_counter_examples(
    points: np.ndarray,
    normals: np.ndarray,
    nearest: np.ndarray,
    svm: bool,
    rows: np.ndarray,
    dist: float,
    curv: float,
    search: Callable[[np.ndarray], np.ndarray] | None,
    threads: int = 1,
) -> tuple[np.ndarray, int]:
    """Return the counter-examples of one block of `rows`, and how many failed the outer check that `search` serves."""

def span_means(frames: NDArray[np.float32], starts: NDArray[np.int64], ends: NDArray[np.int64]) -> NDArray[np.float32]:
    """Return the mean of `frames[start:end]` for each span."""

class Ngrams:
    """A language model, from the text of an ARPA file."""

    def __init__(self, text: str) -> None: ...
    @property
    def words(self) -> list[str]: ...

class Decoder:
    """Pronunciations, each with its word's index in `model.words`. With no model, words are numbered from 0."""

    def __init__(self, lexicon: Sequence[tuple[int, Sequence[int]]], model: Ngrams | None) -> None: ...
    def decode(
        self, scores: np.ndarray, lengths: Sequence[int], pauses: np.ndarray, settings: object
    ) -> tuple[list[tuple[int, int, int, int | None]], float]:
        """Return the best path's phones, each with its start, its end and any word that it ends, and its score."""
