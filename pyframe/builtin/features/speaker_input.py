"""The input of the `speaker` feature's network, which its training shares."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pyframe.plugin import RATE, SAMPLES_PER_TICK

#: 32 ms, which resolves the harmonics of a low voice, every 20 ms.
_WINDOW_SAMPLE_COUNT, HOP = 512, 2
_HANN = np.hanning(_WINDOW_SAMPLE_COUNT + 1)[:-1].astype(np.float32)
#: The frequency of each bin of the spectrum, in Hz.
FREQUENCIES = np.fft.rfftfreq(_WINDOW_SAMPLE_COUNT, 1 / RATE)
#: The network reads up to 7 kHz. Above that, recordings differ by their resampler and codec.
BIN_COUNT = 224
#: Added to every bin, 60 dB below speech at the standard loudness.
POWER_FLOOR = np.float32(2e-6)
_MIN_MEL, _MAX_MEL = np.log1p(50 / 700), np.log1p(7000 / 700)
_MELS = np.linspace(_MIN_MEL, _MAX_MEL, 58)
_MEL_EDGES = 700 * np.expm1(_MELS)
_MEL_FILTERS = np.array(
    [np.interp(FREQUENCIES[:BIN_COUNT], _MEL_EDGES[band : band + 3], [0, 1, 0]) for band in range(len(_MEL_EDGES) - 2)],
    np.float32,
).T
#: The autocorrelation of the band below 2 kHz, at the periods of pitches from 70 to 560 Hz, a semitone apart or less.
_PITCH_BIN_COUNT = 64
_LAG_COSINES = np.cos(2 * np.pi * FREQUENCIES[:_PITCH_BIN_COUNT, None] / np.geomspace(70, 560, 40)).astype(np.float32)


def compute_frame_powers(audio: np.ndarray) -> np.ndarray:
    """Return the power spectrum of each 20 ms of the samples `audio`: shape `(frame_count, len(FREQUENCIES))`."""
    step = HOP * SAMPLES_PER_TICK
    frames = sliding_window_view(np.pad(audio, (_WINDOW_SAMPLE_COUNT - step) // 2), _WINDOW_SAMPLE_COUNT)[::step]
    spectrum = np.fft.rfft(frames * _HANN)
    return spectrum.real**2 + spectrum.imag**2 + POWER_FLOOR


def compute_network_input(power: np.ndarray) -> np.ndarray:
    """Turn `power`, shape `(frame_count, BIN_COUNT)`, into the spectrum's shape, its level and its periodicity."""
    log_mel = np.log(power @ _MEL_FILTERS)
    level = log_mel.mean(axis=1, keepdims=True)
    magnitude = np.sqrt(power[:, :_PITCH_BIN_COUNT])
    autocorrelation = magnitude @ _LAG_COSINES / magnitude.sum(axis=1, keepdims=True)
    return np.hstack([log_mel - level, level, autocorrelation])
