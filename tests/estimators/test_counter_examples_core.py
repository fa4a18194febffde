"""The compiled functions raise ordinary exceptions on any input, and stop on Ctrl-C."""

import _thread
import threading
from contextlib import suppress
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from pyframe import _core

POINTS = np.arange(8.0).reshape(4, 2)
LISTS = np.array([[1, 2], [0, 2], [1, 3], [2, 1]], np.int32)
NORMALS = np.full((4, 2), -np.sqrt(0.5), np.float32)
SCORES = -POINTS.reshape(2, 4).astype(np.float32)
COST_NAMES = ["pause", "pause_in_word", "omission", "extra_phones", "extra_words", "start_skipping", "skipped_word"]
SEARCH_SETTINGS = SimpleNamespace(lm_weight=1, insertion_penalty=0, phone_cost=0, beam=10, most_active=4)
CALLS = [
    (_core.align, [SCORES, 1, [[[1, 2]]], SimpleNamespace(**dict.fromkeys(COST_NAMES, 1))]),
    (_core.span_means, [SCORES, np.array([0, 1]), np.array([2, 2])]),
    (_core.Decoder([(0, [1])], None).decode, [SCORES.reshape(2, 2, 2), [1, 2], SCORES[0, :2], SEARCH_SETTINGS]),
    (_core.compute_ctc_forward_backward, [POINTS, np.array([1, 1]), 0]),
    (_core.compute_ctc_alternatives, [POINTS, np.array([1, 1]), 0]),
    (_core.find_distinct_rows, [POINTS]),
    (_core.rank_neighbours, [POINTS, POINTS, LISTS.astype(np.int64), 2]),
    (_core.refine_neighbours, [POINTS, np.arange(4), LISTS]),
    (_core.find_boundary_points, [POINTS, LISTS, 2, False]),
    (_core.find_boundary_points, [POINTS, LISTS, 2, True]),
    (_core.select_nearest_boundary_points, [LISTS, np.ones(4, bool), 2]),
    (_core.generate_counter_examples, [POINTS, NORMALS, LISTS, True, LISTS[:, 0].copy(), 1.0, 0.0, None]),
]


def build_invalid_values(value):
    """Values of the same kind with wrong contents or shapes, and values of other kinds."""
    others = st.sampled_from(
        [None, "x", -1, 0, 3, 2**40, 2**70, np.nan, np.zeros((4, 2), np.int8), np.zeros((4, 2, 1))]
    )
    if not isinstance(value, np.ndarray):
        return others
    shapes = st.just(value.shape) | st.tuples(*[st.integers(0, 5)] * value.ndim)
    elements = st.integers(-2, 5) if value.dtype.kind == "i" else None
    unaligned = np.frombuffer(b"\0" + value.tobytes(), value.dtype, offset=1).reshape(value.shape)
    return arrays(value.dtype, shapes, elements=elements) | st.sampled_from([value[::-1], value.T, unaligned]) | others


@pytest.mark.parametrize(("function", "arguments"), CALLS)
@settings(max_examples=120)
@given(st.data())
def test_no_input_panics(function, arguments, data):
    function(*arguments)
    index = data.draw(st.integers(0, len(arguments) - 1))
    changed = [*arguments[:index], data.draw(build_invalid_values(arguments[index])), *arguments[index + 1 :]]
    with suppress(ValueError, TypeError, OverflowError, AttributeError):  # A panic is none of these.
        function(*changed)


@pytest.mark.parametrize("answer", [None, LISTS[:0], np.full((4, 2), 9, np.int32), LISTS.astype(float)])
def test_invalid_search_callback_result_raises(answer):
    with pytest.raises((ValueError, TypeError)):
        _core.generate_counter_examples(*CALLS[-1][1][:-1], lambda _: answer)


@pytest.mark.parametrize("error", [KeyboardInterrupt, ZeroDivisionError])
def test_search_callback_exception_propagates(error):
    def search(_):
        raise error

    with pytest.raises(error):
        _core.generate_counter_examples(*CALLS[-1][1][:-1], search)


def test_keyboard_interrupt_cancels_a_long_search():
    points = np.random.default_rng(0).normal(size=(1_000_000, 2))
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.2, _thread.interrupt_main).start()
        _core.rank_neighbours(points, points, np.arange(len(points))[None], 1)
