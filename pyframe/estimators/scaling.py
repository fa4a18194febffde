"""Standardization of vectors."""

import numpy as np


def fit_standardization(vectors: np.ndarray, std_floor: float | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Measure each column of `vectors`, of shape `(n, width)`.

    Args:
        vectors: The training examples.
        std_floor: Added to every standard deviation, so that a constant column is not amplified. By default, a
            thousandth of the standard deviation of all values.

    Returns:
        The mean and the standard deviation, each of shape `(width,)`.
    """
    floor = 1e-3 * vectors.std() + 1e-12 if std_floor is None else std_floor
    return vectors.mean(axis=0), vectors.std(axis=0) + floor
