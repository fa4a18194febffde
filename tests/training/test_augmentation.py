"""Sounds that are held alone, made from real speech."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

import pyframe
from pyframe.training.augmentation import Clip, sustain_phone
from pyframe.training.time_stretch import stretch_time

SUN = pyframe.read_audio("examples/sun.wav")


def compute_band_levels(samples):
    power = signal.welch(samples, nperseg=64)[1][1:-2]
    return 10 * np.log10(power / power.sum())


def compute_periodicity(samples):
    autocorrelation = signal.correlate(samples, samples)[len(samples) - 1 :]
    return autocorrelation[40:400].max() / autocorrelation[0]


@pytest.mark.parametrize(("index", "is_voiced"), [(0, False), (1, True)], ids=["S", "AH"])
def test_a_stretched_sound_keeps_its_spectrum_and_voicing(index, is_voiced, shipped):
    phone = shipped.align(SUN, "sun", 16000).phones[index]
    source = SUN[round(16000 * phone.start) + 320 : round(16000 * phone.end) - 320]
    stretched = stretch_time(source, 16000, np.random.default_rng(0))
    assert np.abs(compute_band_levels(stretched) - compute_band_levels(source)).mean() < 2
    assert (compute_periodicity(stretched[6000:10000]) > 0.5) == is_voiced


def test_a_sound_with_a_closure_is_not_held():
    samples = np.random.default_rng(0).standard_normal(3200) * np.repeat([1e-3, 1], 1600)
    assert sustain_phone(Clip(samples, np.full(20, 5)), np.random.default_rng(0)) is None


@given(st.lists(st.tuples(st.integers(-1, 3), st.integers(1, 20)), min_size=1, max_size=4), st.integers(0, 99))
def test_a_held_sound_has_one_phone_of_its_source(runs, seed):
    rng, labels = np.random.default_rng(seed), np.repeat(*zip(*runs, strict=True))
    held = sustain_phone(Clip(rng.standard_normal(160 * len(labels)), labels), rng)
    assert held or not any(phone > 0 and length >= 8 for phone, length in runs)
    if held:
        (phone,) = set(held.labels) - {0}
        assert phone in labels and phone > 0
        assert len(held.samples) == 160 * len(held.labels) and np.isfinite(held.samples).all()
