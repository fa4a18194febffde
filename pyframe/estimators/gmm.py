"""Gaussian mixtures with diagonal covariances: fitted by scikit-learn, saved as plain arrays, and run by NumPy."""

from collections.abc import Sequence
from typing import TypedDict

import numpy as np

#: Fewer vectors than this for each component give degenerate components.
_MIN_VECTORS_PER_COMPONENT = 5
#: exp(-60) adds nothing to a float32 sum, and smaller values are subnormal, which is slow.
_MIN_EXPONENT = -60


class Mixture(TypedDict):
    """A mixture in which component k has the log density `slopes[k] @ [x, x**2] + constants[k]`."""

    slopes: np.ndarray
    constants: np.ndarray


def fit_mixture(vectors: np.ndarray, component_count: int, variance_floor: float, seed: int) -> Mixture:
    """Fit a mixture.

    Args:
        vectors: Shape `(n, width)`.
        component_count: The most components. Few vectors get fewer.
        variance_floor: Added to every variance.
        seed: The seed of the initial means.

    Returns:
        The input of `compute_log_densities`.
    """
    from sklearn.mixture import GaussianMixture

    mixture = GaussianMixture(
        max(1, min(component_count, len(vectors) // _MIN_VECTORS_PER_COMPONENT)),
        covariance_type="diag",
        reg_covar=variance_floor,
        tol=0.01,
        init_params="k-means++",
        random_state=seed,
    ).fit(np.resize(vectors.astype(np.float64), (max(2, len(vectors)), vectors.shape[1])))
    means, precisions = mixture.means_, mixture.precisions_
    log_normalizers = np.log(precisions / (2 * np.pi)) - means**2 * precisions
    return {
        "slopes": np.hstack([means * precisions, -precisions / 2]).astype(np.float32),
        "constants": np.log(mixture.weights_) + log_normalizers.sum(axis=1) / 2,
    }


def compute_log_densities(mixtures: Sequence[Mixture], vectors: np.ndarray) -> np.ndarray:
    """Evaluate each of `mixtures` at `vectors`, of shape `(n, width)`, in the precision of `vectors`.

    Returns:
        Shape `(n, len(mixtures))`.
    """
    slopes = np.concatenate([mixture["slopes"] for mixture in mixtures])
    constants = np.concatenate([mixture["constants"] for mixture in mixtures])
    terms = slopes @ np.hstack([vectors, vectors**2]).T + constants[:, None].astype(vectors.dtype)
    ends = np.cumsum([len(mixture["constants"]) for mixture in mixtures])
    return np.column_stack([compute_log_sum_exp(block.T) for block in np.split(terms, ends[:-1])])


def compute_log_sum_exp(log_values: np.ndarray) -> np.ndarray:
    """Return the log of the sum of the exponentials of each row of `log_values`, without importing SciPy."""
    maximum = log_values.max(axis=1)
    return maximum + np.log(np.exp(np.maximum(log_values - maximum[:, None], _MIN_EXPONENT)).sum(axis=1))
