"""The aligner against an exhaustive search, and on invalid input."""

from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from pyframe import _core
from pyframe.assessment.viterbi import Costs, find_best_path
from pyframe.language import Word

FORCED = Costs(pause=0, pause_in_word=1e6, omission=1e6, extra_phones=1e6, extra_words=1e6, start_skipping=1e6)
PRONUNCIATIONS = st.lists(st.lists(st.integers(1, 3), min_size=1, max_size=2).map(tuple), min_size=1, max_size=2)


def compute_brute_force_score(emissions, words):
    """Silence of any length around each word, and at least three ticks for each phone."""
    best = -np.inf
    for chosen in product(*words):
        slots = [0, *(phone for word in chosen for phone in (*word, 0))]
        spare = len(emissions) - 3 * np.count_nonzero(slots)
        for bars in combinations(range(spare + len(slots) - 1), len(slots) - 1):
            lengths = np.diff([-1, *bars, spare + len(slots) - 1]) - 1 + 3 * (np.array(slots) > 0)
            best = max(best, emissions[np.arange(len(emissions)), np.repeat(slots, lengths)].sum())
    return best


@given(st.lists(PRONUNCIATIONS, min_size=1, max_size=2), st.integers(0, 1000))
def test_path_score_equals_the_brute_force_optimum(words, seed):
    emissions = -np.random.default_rng(seed).exponential(2, (13, 5)).astype(np.float32)
    path = find_best_path(emissions, 1, [Word("", tuple(pronunciations)) for pronunciations in words], FORCED)
    assert emissions[np.arange(13), path.states].sum() == pytest.approx(
        compute_brute_force_score(emissions, words), abs=1e-3
    )
    assert all((path.states[a:b] == phone).all() for phone, a, b in zip(path.phone, path.start, path.end, strict=True))


@given(
    arrays(
        st.sampled_from([np.float32, np.float32, np.float64, np.int8]), array_shapes(min_dims=0, max_dims=3, min_side=0)
    ),
    st.integers(-1, 4),
    st.lists(st.lists(st.lists(st.integers(-1, 6), max_size=3), max_size=2), max_size=3),
    st.floats(width=32),
)
def test_invalid_input_raises_an_ordinary_exception(scores, states, words, cost):
    try:
        variants, start, end, columns = _core.align(scores, states, words, Costs(omission=cost))
    except ValueError, TypeError, OverflowError:
        return
    assert len(variants) == len(words) and len(columns) == len(scores) and (start <= end).all()
