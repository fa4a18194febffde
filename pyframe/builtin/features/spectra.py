"""The `fbank` and `mfcc` features: 25 ms frames every 10 ms, each centred on its tick."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pyframe.plugin import RATE, SAMPLES_PER_TICK, Feature

#: In samples: the conventional 25 ms, which is Whisper's too.
WINDOW = 400
_HANN = np.hanning(WINDOW + 1)[:-1].astype(np.float32)
#: Added to every band, far below speech, so that digital silence and a quiet room look alike.
_ENERGY_FLOOR = 1e-6


def compute_power_spectrum(audio: np.ndarray, centre: int = SAMPLES_PER_TICK // 2) -> np.ndarray:
    """Compute a short-time power spectrum with a Hann window.

    Args:
        audio: Samples at 16 kHz.
        centre: The offset of the window's centre within its tick, in samples.

    Returns:
        Shape `(tick_count, 201)`.
    """
    padded = np.pad(audio, (WINDOW // 2 - centre, WINDOW // 2 + centre), mode="reflect")
    frames = sliding_window_view(padded, WINDOW)[::SAMPLES_PER_TICK][: len(audio) // SAMPLES_PER_TICK]
    spectrum = np.fft.rfft(frames * _HANN)
    return spectrum.real**2 + spectrum.imag**2


def build_triangular_filters(frequencies: np.ndarray) -> np.ndarray:
    """Return triangular filters of height 1 between `frequencies` in Hz: shape `(201, len(frequencies) - 2)`."""
    hertz = np.fft.rfftfreq(WINDOW, 1 / RATE)
    filters = [np.interp(hertz, frequencies[band : band + 3], [0, 1, 0]) for band in range(len(frequencies) - 2)]
    return np.stack(filters, axis=1).astype(np.float32)


@cache
def _build_mel_filters(bands: int) -> np.ndarray:
    min_mel, max_mel = np.log1p(40 / 700), np.log1p(RATE / 2 / 700)
    mels = np.linspace(min_mel, max_mel, bands + 2)
    return build_triangular_filters(700 * np.expm1(mels))


def _compute_log_mel(audio: np.ndarray, bands: int) -> np.ndarray:
    first, previous, current = audio[:1], audio[:-1], audio[1:]
    differences = current - np.float32(0.97) * previous
    emphasised = np.concatenate([first, differences])
    return np.log(compute_power_spectrum(emphasised) @ _build_mel_filters(bands) + np.float32(_ENERGY_FLOOR))


def _append_deltas(frames: np.ndarray, orders: int) -> np.ndarray:
    """Append `orders` time derivatives, each the regression slope over two frames on either side."""
    blocks = [frames]
    for _ in range(orders):
        x = np.pad(blocks[-1], ((2, 2), (0, 0)), mode="edge")
        inner_difference, outer_difference = x[3:-1] - x[1:-3], x[4:] - x[:-4]
        blocks.append((inner_difference + 2 * outer_difference) / 10)
    return np.hstack(blocks)


@dataclass
class Fbank(Feature):
    """Log mel filterbank energies, less their mean over the recording, with deltas and accelerations.

    Args:
        bands: The number of mel filters.
        deltas: The number of time derivatives that are appended.
    """

    bands: int = 26
    deltas: int = 2

    def extract(self, audio: np.ndarray) -> np.ndarray:
        energies = _compute_log_mel(audio, self.bands)
        return _append_deltas(energies - energies.mean(axis=0), self.deltas)


@dataclass
class Mfcc(Feature):
    """Mel cepstra (the first is the energy), less their mean over the recording, with deltas and accelerations.

    Args:
        coefficients: The number of cepstra.
        bands: The number of mel filters.
        deltas: The number of time derivatives that are appended.
    """

    coefficients: int = 13
    bands: int = 26
    deltas: int = 2

    def extract(self, audio: np.ndarray) -> np.ndarray:
        angles = np.outer(np.arange(self.bands) + 0.5, np.arange(self.coefficients)) * np.pi / self.bands
        cepstra = _compute_log_mel(audio, self.bands) @ (np.sqrt(2 / self.bands) * np.cos(angles)).astype(np.float32)
        return _append_deltas(cepstra - cepstra.mean(axis=0), self.deltas)
