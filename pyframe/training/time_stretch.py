"""Lengthens a speech sound without changing its pitch or its spectrum, by overlapping grains of it."""

import numpy as np

#: In samples: grains of 25 ms that overlap by half, each within 10 ms (a period at 100 Hz) of its ideal position.
_HOP, _SEARCH_RADIUS = 200, 160
#: A sound is voiced if it correlates this well with itself a period later, at a pitch of 60 to 400 Hz, and one
#: sample later. A sharp sibilant passes the first test too, but its energy is high in the spectrum.
_MIN_VOICED_CORRELATION, _PERIOD_RANGE = 0.4, slice(40, 267)
_HANN = np.hanning(2 * _HOP + 1)[:-1]


def stretch_time(samples: np.ndarray, sample_count: int, rng: np.random.Generator) -> np.ndarray:
    """Stretch one sound.

    A voiced grain is placed in phase with the one before (WSOLA; Verhelst and Roelands, 1993). A grain of noise gets
    random phases, since noise that repeats has a pitch.

    Args:
        samples: At least 25 ms of it, at 16 kHz.
        sample_count: The length of the result.
        rng: Draws the phases.
    """
    autocorrelation = np.correlate(samples, samples, "full")[len(samples) - 1 :]
    correlation = min(autocorrelation[_PERIOD_RANGE].max(), autocorrelation[1])
    is_voiced = correlation > _MIN_VOICED_CORRELATION * autocorrelation[0]
    last_start, grain_count = len(samples) - len(_HANN), sample_count // _HOP + 2
    output, start = np.zeros((grain_count + 1) * _HOP), 0
    for index, ideal_start in enumerate(np.linspace(0, last_start, grain_count).astype(int).tolist()):
        first, last = max(ideal_start - _SEARCH_RADIUS, 0), min(ideal_start + _SEARCH_RADIUS, last_start)
        if is_voiced:
            continuation = samples[start + _HOP : start + 2 * _HOP]
            start = first + int(np.correlate(samples[first : last + _HOP], continuation).argmax())
            grain = samples[start : start + len(_HANN)] * _HANN
        else:
            start = int(rng.integers(first, last + 1))
            spectrum = np.fft.rfft(samples[start : start + len(_HANN)] * _HANN)
            phases = np.exp(2j * np.pi * rng.random(len(spectrum)))
            grain = np.fft.irfft(spectrum * phases) * np.sqrt(_HANN / np.mean(_HANN**2))
        output[index * _HOP : (index + 2) * _HOP] += grain
    return output[_HOP : _HOP + sample_count]
