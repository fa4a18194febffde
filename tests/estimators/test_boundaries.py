"""Boundary vectors of synthetic piecewise constant frames."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score

from pyframe import UsageError
from pyframe.estimators.boundaries import compute_boundary_vectors, fit_boundary_detector, project_spans


def make_recording(seed, min_length=5):
    rng = np.random.default_rng(seed)
    lengths = rng.integers(min_length, 2 * min_length + 2, 200)
    frames = np.repeat(rng.normal(size=(200, 6)), lengths, axis=0) + rng.normal(0, 0.3, (lengths.sum(), 6))
    return frames.astype(np.float32), lengths.cumsum() - lengths, lengths.cumsum()


def compute_vectors(detector, frames, start, end):
    return compute_boundary_vectors(detector, project_spans(detector, frames, np.array(start), np.array(end)))


@pytest.fixture(scope="module")
def detector():
    return fit_boundary_detector(*make_recording(0), seed=0)


@pytest.mark.parametrize(
    ("min_length", "transform"),
    [
        (2, lambda frames: frames),
        (20, lambda frames: frames),
        (5, lambda frames: frames * [1e-6, 1e-5, 1e-4, 1e-6, 0, 0] + [0, 0, 0, 0, 1e4, 7]),
        (5, lambda frames: np.hstack([frames, np.random.default_rng(1).normal(0, 1e3, (len(frames), 60))])),
    ],
    ids=["low frame rate", "high frame rate", "tiny and constant columns", "many columns of large noise"],
)
def test_columns_detect_shifted_and_joined_spans_on_any_features(min_length, transform):
    (training, *spans), (frames, start, end) = (make_recording(seed, min_length) for seed in (0, 1))
    fitted = fit_boundary_detector(transform(training).astype(np.float32), *spans, seed=0)
    frames, middle = transform(frames).astype(np.float32), (start + end) // 2
    real = compute_vectors(fitted, frames, start, end)
    for column, wrong_spans in enumerate([(middle[:-1], middle[1:]), (start[:-1], end[1:])]):
        values = np.r_[real[:, column], compute_vectors(fitted, frames, *wrong_spans)[:, column]]
        assert roc_auc_score(np.arange(len(values)) >= len(real), values) > 0.9


@given(st.lists(st.tuples(st.integers(0, 5000), st.integers(1, 120)), min_size=1, max_size=4))
def test_vector_is_independent_of_batch(detector, spans):
    frames = np.tile(make_recording(1)[0], (4, 1))[:5001]
    start, length = np.array([*spans, (0, 1), (5000, 1)]).T
    end = np.minimum(start + length, len(frames))
    with_whole_recording = compute_vectors(detector, frames, [*start, 0], [*end, len(frames)])[:-1]
    np.testing.assert_allclose(compute_vectors(detector, frames, start, end), with_whole_recording, atol=1e-3)


def test_no_spans_give_no_vectors(detector):
    assert compute_vectors(detector, make_recording(1)[0], *np.empty((2, 0), int)).shape == (0, 2)


def test_phones_of_one_frame_are_refused():
    with pytest.raises(UsageError, match="higher frame rate"):
        fit_boundary_detector(make_recording(0)[0], np.arange(50), np.arange(1, 51), seed=0)
