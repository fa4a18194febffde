"""The pitch tracker, on synthetic voices of known pitch and on children's speech."""

import os

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import pyframe
from pyframe.estimators.pitch import compute_pitch


def synthesize_voice(hertz, first_harmonic=1):
    phase = 2 * np.pi * np.cumsum(hertz) / 16000
    harmonics = range(first_harmonic, int(7000 / hertz.max()))
    noise = np.random.default_rng(0).normal(0, 0.02, len(hertz))
    return sum(np.sin(number * phase) / number for number in harmonics) + noise


def compute_yin_pitch(samples):
    """YIN (de Cheveigné and Kawahara, 2002) at the centre of each tick, with NaN where it is not sure."""
    frames = sliding_window_view(np.pad(samples, (200, 400)), 560)[::160][: len(samples) // 160]
    differences = np.column_stack([np.square(frames[:, :320] - frames[:, k : k + 320]).sum(1) for k in range(1, 240)])
    normalized = differences * np.arange(1, 240) / (differences.cumsum(axis=1) + 1e-12)
    is_dip = (normalized[:, 20:-1] < 0.1) & (normalized[:, 20:-1] <= normalized[:, 21:])
    return np.where(is_dip.any(axis=1) & frames.any(axis=1), 16000 / (is_dip.argmax(axis=1) + 21), np.nan)


@pytest.mark.parametrize("first_harmonic", [1, 2], ids=["full band", "no fundamental"])
@pytest.mark.parametrize(("start", "end"), [(75, 110), (260, 180), (350, 650)])
def test_glide_is_tracked_within_a_third_of_a_semitone(start, end, first_harmonic):
    hertz = np.geomspace(start, end, 16000)
    semitones = 12 * np.log2(compute_pitch(synthesize_voice(hertz, first_harmonic)) / hertz[80::160])
    assert np.abs(semitones[3:-3]).max() < 1 / 3


def test_childrens_pitch_matches_yin(corpora):
    children = [entry for entry in pyframe.read_corpus(corpora / "speechocean762:test") if entry.age <= 8][::20]
    recordings = [pyframe.read_audio(entry.audio) for entry in children]
    actual, expected = (np.concatenate(list(map(track, recordings))) for track in (compute_pitch, compute_yin_pitch))
    is_voiced = np.isfinite(expected)
    assert np.count_nonzero(expected > 350) > 50
    assert np.mean(np.abs(12 * np.log2(actual / expected))[is_voiced] < 1) > 0.95


@pytest.mark.parametrize("sample_count", [0, 1, 159, 160, 640, 8001])
def test_silence_and_noise_of_any_length_are_unvoiced(sample_count):
    for samples in np.zeros(sample_count), np.random.default_rng(0).normal(0, 0.1, sample_count):
        pitch = compute_pitch(samples)
        assert pitch.shape == (sample_count // 160,) and np.isnan(pitch).all()
    assert "RAYON_NUM_THREADS" not in os.environ
