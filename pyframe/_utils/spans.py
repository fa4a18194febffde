"""Half-open integer spans `[start, end)`, as parallel arrays."""

import numpy as np


def expand_spans(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """List the indices that the spans `start[i]:end[i]` cover, one span after another.

    Returns:
        Shape `((end - start).sum(),)`.
    """
    length = end - start
    return np.repeat(end - np.cumsum(length), length) + np.arange(length.sum())


def find_covered_indices(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """List the indices that at least one of the spans `start[i]:end[i]` covers, in ascending order."""
    first, last = (start.min(), end.max()) if len(start) else (0, 0)
    start_counts, end_counts = (
        np.bincount((boundary - first).astype(np.int64), minlength=last - first + 1) for boundary in (start, end)
    )
    return first + np.flatnonzero(np.cumsum(start_counts - end_counts))


def find_runs(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Find the runs of true values in the one-dimensional `mask`.

    Returns:
        The start and the end of each run.
    """
    boundaries = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return boundaries[::2], boundaries[1::2]


def group_indices(keys: np.ndarray) -> list[np.ndarray]:
    """Group the indices of the one-dimensional integer array `keys` by value.

    Returns:
        For each distinct key in ascending order, its indices in ascending order.
    """
    order = np.argsort(keys, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(keys[order])) + 1) if len(keys) else []
