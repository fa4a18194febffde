"""Pitch tracking by Boersma's autocorrelation method (1993), through the `praatfan-rust` library."""

import os
import threading
from functools import cache
from typing import Any

import numpy as np

from pyframe._utils.clock import RATE, SAMPLES_PER_TICK, TICKS_PER_SECOND

#: In Hz: from a low male voice to a young child's pitch accents.
MIN_PITCH, MAX_PITCH = 65.0, 700.0
#: Analysis at 8 kHz every 20 ms takes a quarter of the time of 16 kHz and 10 ms, with as few octave errors.
_DECIMATION, _FRAME_SECONDS = 2, 0.02
#: A windowed-sinc low-pass filter at 3.2 kHz, against aliasing. NumPy is fast up to 11 taps, the length of a phase.
_LOW_PASS = (0.4 * np.sinc(0.4 * np.arange(-10, 11)) * np.hamming(21)).astype(np.float32)
#: Zeros on either side, in decimated samples: over half of the window of three periods, so every tick has a frame.
_PADDING = 240
#: The library's path search takes loud noise for voice. White noise has peaks up to about 0.3.
_MIN_AUTOCORRELATION = 0.4
_THREAD_COUNT_VARIABLE = "RAYON_NUM_THREADS"
_load_lock = threading.Lock()


def compute_pitch(samples: np.ndarray) -> np.ndarray:
    """Track the fundamental frequency of one voice.

    Args:
        samples: Mono at 16 kHz, at any loudness. Voicing is judged against their peak, so pass a sentence or a chunk.

    Returns:
        Shape `(len(samples) // 160,)`: Hz at the centre of each 10 ms tick, or NaN where it is unvoiced.

    >>> round(float(np.median(compute_pitch(np.sin(2 * np.pi * 440 * np.arange(8000) / 16000)))))
    440
    """
    tick_times = (np.arange(len(samples) // SAMPLES_PER_TICK) + 0.5) / TICKS_PER_SECOND
    if not len(tick_times):
        return tick_times
    rate = RATE / _DECIMATION
    padded = np.pad(decimate_audio(samples - samples.mean()).astype(np.float64), _PADDING)
    with _load_lock:
        sound_class = _load_sound_class()
    track = sound_class(padded, rate).to_pitch_ac(_FRAME_SECONDS, MIN_PITCH, MAX_PITCH)
    frame_times, hertz = track.xs() - _PADDING / rate, track.selected_array["frequency"]
    is_voiced = (hertz > 0) & (np.asarray(track.raw_ac_strengths()) > _MIN_AUTOCORRELATION)
    if not is_voiced.any():
        return np.full(len(tick_times), np.nan)
    contour = np.interp(tick_times, frame_times[is_voiced], hertz[is_voiced])
    return np.where(np.interp(tick_times, frame_times, is_voiced) >= 0.5, contour, np.nan)


def decimate_audio(samples: np.ndarray) -> np.ndarray:
    """Convert `samples`, at least 22 of them, from 16 kHz to 8 kHz. Returns float32, shape `(len(samples) // 2,)`."""
    even, odd = samples[: len(samples) // 2 * 2].reshape(-1, 2).T.astype(np.float32, order="C")
    return np.convolve(even, _LOW_PASS[::2], "same") + np.convolve(odd, _LOW_PASS[1::2], "same")


@cache
def _load_sound_class() -> Any:
    """Import the library with one worker thread. Its first analysis sizes the pool, by default to every core."""
    from praatfan_rust import Sound

    is_configured = _THREAD_COUNT_VARIABLE in os.environ
    os.environ.setdefault(_THREAD_COUNT_VARIABLE, "1")
    try:
        Sound(np.ones(RATE // 10), RATE).to_pitch_ac(_FRAME_SECONDS, MIN_PITCH, MAX_PITCH)
    finally:
        if not is_configured:
            del os.environ[_THREAD_COUNT_VARIABLE]
    return Sound
