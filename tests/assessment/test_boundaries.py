import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pyframe
from pyframe.assessment.boundaries import refine_boundaries

SPEECH = pyframe.read_audio("examples/rabbit.wav")


@pytest.mark.parametrize("aligned_time", [0.49, 0.5, 0.51, 0.52])
def test_a_boundary_moves_to_the_change_from_a_vowel_to_a_fricative(aligned_time):
    times = np.arange(8080) / 16000
    vowel = sum(np.sin(2 * np.pi * 200 * harmonic * times) / harmonic for harmonic in range(1, 35))
    fricative = np.diff(np.random.default_rng(0).standard_normal(8000), 2)
    samples = 0.05 * np.concatenate([vowel, fricative], dtype=np.float32)
    starts, ends = refine_boundaries(samples, np.array([0.2, aligned_time]), np.array([aligned_time, 0.8]))
    assert starts[1] == ends[0] == pytest.approx(0.505, abs=0.0051)


def test_digital_silence_moves_no_boundary():
    starts, ends = refine_boundaries(np.zeros(16000, np.float32), np.array([0.1, 0.5]), np.array([0.5, 0.9]))
    assert (starts.tolist(), ends.tolist()) == ([0.1, 0.5], [0.5, 0.9])


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.lists(st.integers(0, 40), min_size=2, max_size=30))
def test_order_and_equality_are_kept_within_the_recording(ticks):
    times = np.sort(ticks) / 100
    starts, ends = refine_boundaries(SPEECH[8000:14400], times[:-1], times[1:])
    assert np.array_equal(starts[1:], ends[:-1])
    assert np.array_equal(np.sign(ends - starts), np.sign(np.diff(times)))
    assert np.abs(starts - times[:-1]).max() < 0.0201
    assert 0 <= starts[0] <= ends[-1] <= 0.4
