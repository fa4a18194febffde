"""The thresholds of Shahin et al. (2018): for each phone, the one with the highest F1 = 2 TA / (2 TA + FA + FR)."""

import numpy as np

#: A phone with fewer correct or fewer wrong examples than this takes the threshold of all phones together.
_MIN_EXAMPLE_COUNT = 5


def find_f1_thresholds(scores: np.ndarray, phone: np.ndarray, is_correct: np.ndarray, phone_count: int) -> np.ndarray:
    """Find the lowest score to accept for each phone.

    Args:
        scores: Shape `(n,)`.
        phone: Shape `(n,)`: the expected phone of each trial.
        is_correct: Shape `(n,)`.
        phone_count: The size of the phone set.

    Returns:
        Shape `(phone_count,)`.
    """
    thresholds = np.full(phone_count, _find_best_threshold(scores, is_correct))
    rarer_count = np.minimum(*(np.bincount(phone, mask, phone_count) for mask in (is_correct, ~is_correct)))
    for index in np.flatnonzero(rarer_count >= _MIN_EXAMPLE_COUNT):
        thresholds[index] = _find_best_threshold(scores[phone == index], is_correct[phone == index])
    return thresholds


def _find_best_threshold(scores: np.ndarray, is_correct: np.ndarray) -> float:
    """Return the midpoint between the lowest score that is accepted and the highest that is not."""
    levels, level_index = np.unique(scores, return_inverse=True)
    true_accepts, accepts = (np.bincount(level_index, weights)[::-1].cumsum()[::-1] for weights in (is_correct, None))
    best = int(np.argmax(2 * true_accepts / (accepts + is_correct.sum())))
    return float((levels[best] + (levels[best - 1] if best else levels[0] - 1)) / 2)
