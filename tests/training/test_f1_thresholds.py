"""The thresholds of Shahin et al. against scikit-learn's F1."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import f1_score

from pyframe.training.f1_thresholds import find_f1_thresholds


@given(st.lists(st.tuples(st.integers(0, 6), st.booleans()), min_size=12, max_size=40))
def test_threshold_maximises_each_phones_f1(pairs):
    scores, correct = map(np.array, zip(*pairs, *[(5, True), (2, False)] * 5, strict=True))
    threshold, shifted, fallback = find_f1_thresholds(
        np.r_[scores, scores + 9], np.repeat([0, 1], len(scores)), np.tile(correct, 2), 3
    )
    assert f1_score(correct, scores >= threshold) == pytest.approx(
        max(f1_score(correct, scores >= t) for t in range(7))
    )
    assert shifted == threshold + 9 and np.isfinite(fallback)
