"""Scores with a fitted support vector machine's arrays, without importing scikit-learn."""

from pyframe._core import svm_score as compute_kernel_sums

__all__ = ["compute_kernel_sums"]
