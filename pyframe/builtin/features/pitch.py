"""The `pitch` feature: the pitch, voicing and loudness from which stress and prosody are judged."""

from dataclasses import dataclass

import numpy as np

from pyframe.estimators.pitch import compute_pitch, decimate_audio
from pyframe.plugin import Feature

#: 0 semitones, in Hz: the conventional reference of phonetics.
_REFERENCE_PITCH = 100
#: At 8 kHz, an impulse less a smoothing window. Stress raises what passes, above about 600 Hz, more than the rest
#: (Sluijter and van Heuven, 1996).
_HIGH_PASS = (np.eye(11)[5] - np.hanning(13)[1:-1] / 6).astype(np.float32)
#: The weights of a tick and its neighbours, which approximate a Hann window of 25 ms.
_TICK_WEIGHTS = np.array([0.2, 0.6, 0.2])
#: 70 dB below speech at the standard loudness.
_POWER_FLOOR = 1e-9


@dataclass
class PitchFeature(Feature):
    """Pitch and loudness every 10 ms.

    Column 0 is the pitch in semitones above 100 Hz, interpolated through unvoiced ticks. Column 1 is 1 where the tick
    is voiced, and otherwise 0. Column 2 is the loudness in dB up to 3.2 kHz, and column 3 that above 600 Hz.
    """

    def extract(self, audio: np.ndarray) -> np.ndarray:
        hertz = compute_pitch(audio)
        is_voiced = np.isfinite(hertz)
        voiced_ticks, semitones = np.flatnonzero(is_voiced), np.zeros(len(hertz))
        if len(voiced_ticks):
            voiced_semitones = 12 * np.log2(hertz[is_voiced] / _REFERENCE_PITCH)
            semitones = np.interp(np.arange(len(hertz)), voiced_ticks, voiced_semitones)
        decimated = decimate_audio(audio)
        bands = decimated, np.convolve(decimated, _HIGH_PASS, "same")
        powers = [
            np.convolve(np.square(band).reshape(len(hertz), -1).mean(axis=1), _TICK_WEIGHTS, "same") for band in bands
        ]
        decibels = 10 * np.log10(np.column_stack(powers) + _POWER_FLOOR)
        return np.column_stack([semitones, is_voiced, decibels]).astype(np.float32)
