"""The vectorized span functions, against plain loops."""

from itertools import groupby

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from pyframe._utils.spans import expand_spans, find_runs, group_indices


@given(st.lists(st.tuples(st.integers(0, 20), st.integers(0, 5))))
def test_expand_spans_equals_concatenated_ranges(spans):
    start, length = np.array(spans, int).reshape(-1, 2).T
    expected = [index for first, count in spans for index in range(first, first + count)]
    assert expand_spans(start, start + length).tolist() == expected


@given(st.lists(st.booleans()))
def test_find_runs_equals_groupby(mask):
    runs = [list(indices) for is_set, indices in groupby(range(len(mask)), mask.__getitem__) if is_set]
    assert list(zip(*find_runs(np.array(mask, bool)), strict=True)) == [(run[0], run[-1] + 1) for run in runs]


@given(st.lists(st.integers(-3, 3), max_size=60))
def test_group_indices_equals_filter_by_key(keys):
    expected = [[index for index, key in enumerate(keys) if key == value] for value in sorted(set(keys))]
    assert [group.tolist() for group in group_indices(np.array(keys, int))] == expected
