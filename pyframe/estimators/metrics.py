"""Metrics of pronunciation verification and diagnosis. A higher score means more likely correct.

FA is the fraction of wrong phones accepted, FR the fraction of correct ones rejected, and EER their value where they
are equal. F1 = 2 TA / (2 TA + FA + FR), in counts (Shahin et al., 2018, equation 1). A metric that the data leaves
undefined, such as FA with no wrong phone, is NaN.

The functions named `..._from_counts` take histograms: how many correct and wrong phones have each score, from the
lowest score to the highest along the last axis. Leading axes are kept, so one call serves every bootstrap resample.
"""

import numpy as np
from numpy.typing import ArrayLike

#: A variance below this fraction of the mean square is the rounding error of a constant. float64 has 16 digits.
_MIN_RELATIVE_VARIANCE = 1e-12


def compute_false_acceptance_rate(is_correct: ArrayLike, is_accepted: ArrayLike) -> float:
    """Return FA. `is_correct` and `is_accepted` are booleans of shape `(phone_count,)`."""
    return float(compute_rates_from_counts(*_count_by_verdict(is_correct, is_accepted))[0])


def compute_false_rejection_rate(is_correct: ArrayLike, is_accepted: ArrayLike) -> float:
    """Return FR. `is_correct` and `is_accepted` are booleans of shape `(phone_count,)`."""
    return float(compute_rates_from_counts(*_count_by_verdict(is_correct, is_accepted))[1])


def compute_f1(is_correct: ArrayLike, is_accepted: ArrayLike) -> float:
    """Return the F1 of the correct phones. `is_correct` and `is_accepted` are booleans of shape `(phone_count,)`.

    >>> compute_f1([True, True, False], [True, False, True])
    0.5
    """
    return float(compute_rates_from_counts(*_count_by_verdict(is_correct, is_accepted))[2])


def compute_eer(is_correct: ArrayLike, scores: ArrayLike) -> float:
    """Return the equal error rate. `is_correct` and `scores` have shape `(phone_count,)`."""
    return float(compute_eer_from_counts(*_count_by_score(is_correct, scores)))


def compute_auc(is_correct: ArrayLike, scores: ArrayLike) -> float:
    """Return the probability that a correct phone scores above a wrong one. A tie counts half.

    Args:
        is_correct: Shape `(phone_count,)`.
        scores: Shape `(phone_count,)`.
    """
    return float(compute_auc_from_counts(*_count_by_score(is_correct, scores)))


def compute_pcc(human_scores: ArrayLike, scores: ArrayLike) -> float:
    """Return Pearson's correlation of `human_scores` and `scores`, both of shape `(item_count,)`."""
    return float(compute_pcc_from_sums(compute_moments(human_scores, scores).sum(axis=0)))


def compute_det_curve(is_correct: ArrayLike, scores: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """Return FA and FR at every threshold, from accepting all to rejecting all. Arguments are as for `compute_auc`."""
    return _compute_det_from_counts(*_count_by_score(is_correct, scores))


def compute_rates_from_counts(
    correct_counts: np.ndarray, wrong_counts: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return FA, FR and the F1 of the correct phones.

    Args:
        correct_counts: Shape `(..., 2)`: the correct phones that were rejected, then those accepted.
        wrong_counts: The same for the wrong phones.
    """
    false_rejections, true_acceptances = np.moveaxis(correct_counts, -1, 0)
    false_acceptances = wrong_counts[..., 1]
    fa = divide_or_nan(false_acceptances, wrong_counts.sum(axis=-1))
    fr = divide_or_nan(false_rejections, correct_counts.sum(axis=-1))
    f1 = divide_or_nan(2 * true_acceptances, 2 * true_acceptances + false_acceptances + false_rejections)
    return fa, fr, np.where(np.isnan(fa + fr), np.nan, f1)


def compute_detection_from_counts(
    true_rejections: np.ndarray, false_rejections: np.ndarray, false_acceptances: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the precision, recall and F1 of the wrong phones (Li, Qian and Meng, 2017).

    precision = TR / (TR + FR), recall = TR / (TR + FA), and F1 is their harmonic mean.

    Args:
        true_rejections: TR, the number of wrong phones rejected. All three arguments have one shape.
        false_rejections: FR, the number of correct phones rejected.
        false_acceptances: FA, the number of wrong phones accepted.
    """
    precision = divide_or_nan(true_rejections, true_rejections + false_rejections)
    recall = divide_or_nan(true_rejections, true_rejections + false_acceptances)
    f1 = divide_or_nan(2 * true_rejections, 2 * true_rejections + false_rejections + false_acceptances)
    return precision, recall, np.where(np.isnan(recall), np.nan, f1)


def compute_eer_from_counts(correct_counts: np.ndarray, wrong_counts: np.ndarray) -> np.ndarray:
    """Return where FA = FR, interpolated between the two nearest thresholds. The arguments are histograms."""
    fa, fr = _compute_det_from_counts(correct_counts, wrong_counts)
    crossing = np.argmax(fr >= fa, axis=-1, keepdims=True)
    fa0, fr0, fa1, fr1 = (
        np.take_along_axis(rate, index, -1)[..., 0] for index in (crossing - 1, crossing) for rate in (fa, fr)
    )
    return fr0 + (fr1 - fr0) * divide_or_nan(fa0 - fr0, fa0 - fr0 + fr1 - fa1)


def compute_auc_from_counts(correct_counts: np.ndarray, wrong_counts: np.ndarray) -> np.ndarray:
    """Return the area under the ROC curve of the histograms `correct_counts` and `wrong_counts`."""
    lower_wrong_counts = wrong_counts.cumsum(axis=-1) - wrong_counts / 2
    pair_count = correct_counts.sum(axis=-1) * wrong_counts.sum(axis=-1)
    return divide_or_nan((correct_counts * lower_wrong_counts).sum(axis=-1), pair_count)


def compute_moments(human_scores: ArrayLike, scores: ArrayLike) -> np.ndarray:
    """Return shape `(item_count, 6)`: the terms that `compute_pcc_from_sums` sums. Arguments as for `compute_pcc`."""
    human, predicted = np.asarray(human_scores, float), np.asarray(scores, float)
    x, y = human - human[:1], predicted - predicted[:1]
    return np.column_stack([np.ones_like(x), x, y, x * x, y * y, x * y])


def compute_pcc_from_sums(sums: np.ndarray) -> np.ndarray:
    """Return Pearson's correlation from `sums` of `compute_moments`, of shape `(..., 6)`."""
    n, x, y, xx, yy, xy = np.moveaxis(sums, -1, 0)

    def compute_scaled_std(total: np.ndarray, squares: np.ndarray) -> np.ndarray:
        variance = n * squares - total**2
        return np.sqrt(np.where(variance > _MIN_RELATIVE_VARIANCE * n * squares, variance, 0))

    return divide_or_nan(n * xy - x * y, compute_scaled_std(x, xx) * compute_scaled_std(y, yy))


def divide_or_nan(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """Return `numerator / denominator`, or NaN where `denominator` is 0."""
    return numerator / np.where(denominator == 0, np.nan, denominator)


def _compute_det_from_counts(correct_counts: np.ndarray, wrong_counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return FA and FR with the threshold below each score, and last above them all."""

    def compute_rejection_rate(counts: np.ndarray) -> np.ndarray:
        cumulative_counts = np.concatenate([np.zeros((*counts.shape[:-1], 1)), counts.cumsum(axis=-1)], axis=-1)
        return divide_or_nan(cumulative_counts, cumulative_counts[..., -1:])

    return 1 - compute_rejection_rate(wrong_counts), compute_rejection_rate(correct_counts)


def _count_by_verdict(is_correct: ArrayLike, is_accepted: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    return _count_by_bin(is_correct, np.asarray(is_accepted, bool), 2)


def _count_by_score(is_correct: ArrayLike, scores: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    distinct_scores, bin_index = np.unique(scores, return_inverse=True)
    return _count_by_bin(is_correct, bin_index, len(distinct_scores))


def _count_by_bin(is_correct: ArrayLike, bin_index: np.ndarray, bin_count: int) -> tuple[np.ndarray, np.ndarray]:
    mask = np.asarray(is_correct, bool)
    return np.bincount(bin_index[mask], minlength=bin_count), np.bincount(bin_index[~mask], minlength=bin_count)
