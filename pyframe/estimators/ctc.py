"""Exact likelihoods under connectionist temporal classification (CTC; Graves et al., 2006).

The algorithms are in `rust/ctc/mod.rs`. They release the GIL, use one thread and do not underflow. With T frames,
N labels and C classes, each of `(T + 1) * (2 * N + 1)`, `T * C` and `(N + 1) * C` is limited to 2**24.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyframe import _core

type Labels = Sequence[int] | NDArray[np.integer]


class CtcForwardBackward(NamedTuple):
    """The CTC trellis, in nats. State `2 * n + 1` is label n, and the even states are the blanks around the labels.

    Attributes:
        log_likelihood: The log probability of the labels, summed over all alignments.
        log_alpha: Shape `(T, 2 * N + 1)`. Frames up to and including t, ending in each state.
        log_beta: Shape `(T, 2 * N + 1)`. Frames after t, given each state at t. It excludes frame t, so
            `exp(log_alpha + log_beta - log_likelihood)` is the posterior of each state.
    """

    log_likelihood: float
    log_alpha: NDArray[np.float64]
    log_beta: NDArray[np.float64]


class CtcAlternatives(NamedTuple):
    """CTC log likelihoods, in nats, of the label sequences at edit distance 1.

    Attributes:
        substitutions: Shape `(N, C)`. Label n replaced by class c. Column `blank` is label n deleted, and column
            `labels[n]` is the unedited sequence.
        insertions: Shape `(N + 1, C)`. Class c inserted before label n, or at the end in row N. Column `blank` is
            the unedited sequence.
    """

    substitutions: NDArray[np.float64]
    insertions: NDArray[np.float64]


def ctc_forward_backward(log_posteriors: ArrayLike, labels: Labels, blank: int = 0) -> CtcForwardBackward:
    """Run the CTC forward-backward algorithm, in O(T * N) time.

    Args:
        log_posteriors: Shape `(T, C)`, in nats. Rows need not be normalised, and `-inf` is allowed.
        labels: Shape `(N,)`. Class indices other than `blank`. It may be empty or have repeats.
        blank: The index of the blank class.

    Returns:
        The log likelihood, log alpha and log beta. The likelihood is `-inf` if T is too small for the labels.

    Raises:
        ValueError: For NaN, an invalid label or shape, or an input over the size limit.

    Examples:
        >>> result = ctc_forward_backward(np.log([[0.5, 0.5], [0.5, 0.5]]), [1])
        >>> round(float(np.exp(result.log_likelihood)), 6)
        0.75
    """
    log_likelihood, log_alpha, log_beta = _core.compute_ctc_forward_backward(log_posteriors, labels, blank)
    state_count = 2 * len(labels) + 1
    return CtcForwardBackward(log_likelihood, log_alpha.reshape(-1, state_count), log_beta.reshape(-1, state_count))


def ctc_alternative_log_likelihoods(log_posteriors: ArrayLike, labels: Labels, blank: int = 0) -> CtcAlternatives:
    """Compute the CTC log likelihood of every substitution, deletion and insertion of one label, in O(T * N * C) time.

    Args:
        log_posteriors: Shape `(T, C)`, in nats. Rows need not be normalised, and `-inf` is allowed.
        labels: Shape `(N,)`. Class indices other than `blank`. It may be empty or have repeats.
        blank: The index of the blank class.

    Returns:
        `substitutions` and `insertions`. A sequence for which T is too small has `-inf`. Different edits can give
        the same sequence, such as inserting a label before or after its copy, and each has that sequence's value.

    Raises:
        ValueError: For NaN, an invalid label or shape, or an input over the size limit.

    Examples:
        >>> substitutions, _ = ctc_alternative_log_likelihoods(np.log([[0.1, 0.2, 0.7]]), [1])
        >>> np.exp(substitutions).round(6).tolist()  # deleted, unedited, replaced by class 2
        [[0.1, 0.2, 0.7]]
    """
    substitutions, insertions = _core.compute_ctc_alternatives(log_posteriors, labels, blank)
    insertions = insertions.reshape(len(labels) + 1, -1)
    return CtcAlternatives(substitutions.reshape(-1, insertions.shape[1]), insertions)
