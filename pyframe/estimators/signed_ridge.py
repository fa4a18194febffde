"""Ridge regression in which some coefficients cannot be positive, so that a fault never raises a rating."""

from collections.abc import Sequence
from typing import TypedDict

import numpy as np

from pyframe.estimators.scaling import fit_standardization

#: The usual number of folds.
_FOLD_COUNT = 5
#: Keeps a constant column finite.
_STD_FLOOR = 1e-3


class LinearModel(TypedDict):
    """`inputs @ weights + intercept`, where `weights` has shape `(input_count,)`."""

    weights: np.ndarray
    intercept: float


def fit_signed_ridge(
    inputs: np.ndarray, targets: np.ndarray, groups: np.ndarray, signed_count: int, penalties: Sequence[np.ndarray]
) -> LinearModel:
    """Fit a linear model, with the penalty that has the least squared error on held-out groups.

    Args:
        inputs: Shape `(n, input_count)`. They are standardized for the penalty.
        targets: Shape `(n,)`.
        groups: Shape `(n,)`: integers, such as speakers, whose rows share a fold. One group takes the first penalty.
        signed_count: The number of leading columns whose coefficients are at most 0.
        penalties: The candidates, each of shape `(input_count,)` and positive.

    Returns:
        The model, over the inputs as they were given.
    """
    mean, std = fit_standardization(inputs, _STD_FLOOR)
    scaled, centred = ((inputs - mean) / std).astype(np.float64), targets - targets.mean()
    gram, moments = scaled.T @ scaled, scaled.T @ centred
    folds, errors = np.unique(groups, return_inverse=True)[1] % _FOLD_COUNT, np.zeros(len(penalties))
    for fold in range(folds.max() + 1) if folds.any() and len(penalties) > 1 else ():
        rows, values = scaled[folds == fold], centred[folds == fold]
        fold_gram, fold_moments = gram - rows.T @ rows, moments - rows.T @ values
        for index, penalty in enumerate(penalties):
            errors[index] += np.square(rows @ _solve(fold_gram, fold_moments, penalty, signed_count) - values).sum()
    weights = _solve(gram, moments, penalties[int(errors.argmin())], signed_count) / std
    return {"weights": weights.astype(np.float32), "intercept": float(targets.mean() - mean @ weights)}


def _solve(gram: np.ndarray, moments: np.ndarray, penalty: np.ndarray, count: int) -> np.ndarray:
    """Eliminate the free coefficients by their Schur complement, and solve the first `count` by NNLS."""
    from scipy.optimize import nnls

    matrix = gram + np.diag(penalty)
    coupling = matrix[count:, :count]
    free_matrix, free_moments = matrix[count:, count:], moments[count:]
    right_side = np.column_stack([coupling, free_moments])
    solved = np.linalg.solve(free_matrix, right_side)
    lower = np.linalg.cholesky(matrix[:count, :count] - coupling.T @ solved[:, :-1])
    signed = -nnls(lower.T, np.linalg.solve(lower, coupling.T @ solved[:, -1] - moments[:count]))[0]
    return np.concatenate([signed, solved[:, -1] - solved[:, :-1] @ signed])
