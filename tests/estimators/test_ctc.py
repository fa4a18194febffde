"""The CTC likelihoods against torch's `ctc_loss`, evaluated on each edited sequence."""

import doctest
import subprocess
import sys

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import log_softmax, logsumexp

from pyframe.estimators import ctc, ctc_alternative_log_likelihoods, ctc_forward_backward


def compute_reference(log_posteriors, sequences, blank=0):
    targets = torch.tensor([label for sequence in sequences for label in sequence], dtype=torch.long)
    inputs = torch.tensor(log_posteriors, dtype=torch.float64)[:, None].expand(-1, len(sequences), -1)
    lengths = [len(log_posteriors)] * len(sequences), [len(sequence) for sequence in sequences]
    return -torch.nn.functional.ctc_loss(inputs, targets, *lengths, blank=blank, reduction="none").numpy()


def assert_matches_reference(log_posteriors, labels, blank=0, max_edit_count=None):
    tables = ctc_alternative_log_likelihoods(log_posteriors, labels, blank)
    for table, removed_count in zip(tables, (1, 0), strict=True):
        assert table.shape == (len(labels) + 1 - removed_count, log_posteriors.shape[1])
        assert not np.isnan(table).any()
        edits = np.random.default_rng(0).permutation(list(np.ndindex(table.shape)))[:max_edit_count]
        sequences = [[*labels[:n], *([] if c == blank else [c]), *labels[n + removed_count :]] for n, c in edits]
        if sequences:
            expected = compute_reference(log_posteriors, sequences, blank)
            assert_allclose(table[tuple(edits.T)], expected, rtol=0, atol=1e-7)


def make_peaked_posteriors(frame_count, class_count, labels, margin):
    logits = np.random.default_rng(0).normal(size=(frame_count, class_count))
    classes = np.zeros(frame_count, int)
    classes[np.linspace(1, frame_count - 2, len(labels)).astype(int)] = labels
    logits[np.arange(frame_count), classes] += margin
    return log_softmax(logits, axis=1)


@st.composite
def draw_problem(draw):
    class_count = draw(st.integers(2, 5))
    blank = draw(st.integers(0, class_count - 1))
    labels = draw(st.lists(st.sampled_from([c for c in range(class_count) if c != blank]), max_size=5))
    elements = st.floats(-draw(st.sampled_from([5, 50, 900])), 2)
    if draw(st.booleans()):
        elements |= st.just(-np.inf)
    return draw(arrays(np.float64, (draw(st.integers(1, 12)), class_count), elements=elements)), labels, blank


@settings(max_examples=300, derandomize=True, deadline=None)
@given(draw_problem())
def test_alternatives_match_torch(problem):
    assert_matches_reference(*problem)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(draw_problem())
def test_alpha_times_beta_sums_to_the_torch_likelihood_at_every_frame(problem):
    log_posteriors, labels, blank = problem
    log_likelihood, log_alpha, log_beta = ctc_forward_backward(*problem)
    assert log_alpha.shape == log_beta.shape == (len(log_posteriors), 2 * len(labels) + 1)
    assert_allclose(log_likelihood, compute_reference(log_posteriors, [labels], blank)[0], rtol=0, atol=1e-8)
    assert_allclose(logsumexp(log_alpha + log_beta, axis=1), log_likelihood, rtol=0, atol=1e-8)


def test_state_posteriors_match_the_torch_gradient():
    log_posteriors, labels = make_peaked_posteriors(30, 5, [1, 2, 4], 3), [1, 1, 3, 4]
    logits = torch.tensor(log_posteriors, requires_grad=True)
    torch.nn.functional.ctc_loss(logits.log_softmax(1), torch.tensor(labels), [30], [4], reduction="sum").backward()
    log_likelihood, log_alpha, log_beta = ctc_forward_backward(log_posteriors, labels)
    occupancy = np.exp(log_alpha + log_beta - log_likelihood) @ np.eye(5)[[0, 1, 0, 1, 0, 3, 0, 4, 0]]
    assert_allclose(np.exp(log_posteriors) - occupancy, logits.grad, atol=1e-10)


@pytest.mark.parametrize("mismatch_count", [0, 5, 11, 12, 13, 14, 25])
def test_alternatives_are_exact_on_both_sides_of_the_float64_underflow(mismatch_count):
    labels = np.random.default_rng(1).integers(1, 20, 25)
    log_posteriors = make_peaked_posteriors(200, 40, labels, 25)
    labels[:mismatch_count] += 20
    assert_matches_reference(log_posteriors, labels, max_edit_count=60)


def test_long_mismatched_input_does_not_underflow():
    spoken_labels, labels = np.random.default_rng(0).integers(1, 40, (2, 400))
    log_posteriors = make_peaked_posteriors(3000, 40, spoken_labels, 50)
    assert_matches_reference(log_posteriors, labels, max_edit_count=3)
    log_likelihood = ctc_forward_backward(log_posteriors, labels).log_likelihood
    assert log_likelihood == pytest.approx(compute_reference(log_posteriors, [labels])[0], abs=1e-6)
    assert -np.inf < log_likelihood < -5000


def test_zero_frames_allow_only_the_empty_sequence():
    log_posteriors = np.empty((0, 2))
    assert [ctc_forward_backward(log_posteriors, labels).log_likelihood for labels in ([], [1])] == [0, -np.inf]
    substitutions, insertions = ctc_alternative_log_likelihoods(log_posteriors, [1])
    assert_array_equal(substitutions, [[0, -np.inf]])
    assert_array_equal(insertions, np.full((2, 2), -np.inf))


def test_result_is_independent_of_dtype_and_memory_layout():
    log_posteriors = make_peaked_posteriors(20, 6, [1, 2], 5).astype(np.float32)
    expected = ctc_alternative_log_likelihoods(log_posteriors.tolist(), [1, 2])
    actual = ctc_alternative_log_likelihoods(np.asfortranarray(log_posteriors), np.array([2, 1], np.uint8)[::-1])
    assert_array_equal(np.vstack(actual), np.vstack(expected))


@pytest.mark.parametrize("function", [ctc_forward_backward, ctc_alternative_log_likelihoods])
@pytest.mark.parametrize(
    ("log_posteriors", "labels", "blank", "message"),
    [
        ([[0, np.nan]], [1], 0, "NaN"),
        ([[0, np.inf]], [1], 0, "above"),
        ([0, 0], [1], 0, "2-D"),
        ([[]], [], 0, "blank must"),
        ([[0, 0]], [1], -1, "blank must"),
        ([[0, 0]], [0], 0, "differ from blank"),
        ([[0, 0]], [2], 0, "got 2"),
        ([[0, 0]], [-1], 0, "got -1"),
        (np.zeros((10_000, 2)), [1] * 1000, 0, "split the input"),
    ],
)
def test_invalid_input_names_the_cause(function, log_posteriors, labels, blank, message):
    with pytest.raises(ValueError, match=message):
        function(log_posteriors, labels, blank)


def test_import_loads_no_training_library():
    code = "import sys, pyframe.estimators.ctc; assert not {'sklearn', 'scipy', 'torch', 'faiss'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_docstring_examples():
    assert doctest.testmod(ctc).failed == 0
