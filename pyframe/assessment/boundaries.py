"""The stage `refine_boundaries`: moves each phone boundary to the nearest spectral change, in steps of 5 ms.

The encoder has a frame every 20 ms, so an aligned boundary is uncertain by that much. Phoneticians put boundaries near
the maxima of spectral change (Dusan and Rabiner, Interspeech 2006). Scores do not depend on this stage.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pyframe._utils.clock import RATE

# These constants follow from the encoder's frame rate, and were not tuned.
#: In samples: a spectrum of 10 ms, every 5 ms.
_WINDOW_SAMPLES, _STEP_SAMPLES = 160, 80
#: One encoder frame. A boundary moves at most this far, and the change is measured over as much on either side.
_RADIUS_STEPS = 4
#: The first bin of each of 15 bands of about equal mel width. The bins are 100 Hz apart.
_BAND_STARTS = np.array([1, 3, 5, 7, 9, 12, 15, 18, 22, 27, 33, 40, 47, 56, 67])
#: Bands are floored 50 dB below the local mean, so that the noise in a quiet band is no change.
_RELATIVE_FLOOR = 1e-5
#: The number of boundaries that are processed at once, which bounds the memory.
_BATCH_SIZE = 1024

#: For frames this short, a matrix product is faster than an FFT. Each bin has a real and an imaginary column.
_FOURIER_BASIS = np.fft.rfft(np.diag(np.hanning(_WINDOW_SAMPLES + 2)[1:-1])).view(np.float64).astype(np.float32)
_BAND_MEMBERSHIP = np.add.reduceat(np.eye(_FOURIER_BASIS.shape[1], dtype=np.float32), 2 * _BAND_STARTS, axis=1)
_SHIFTS = np.arange(-_RADIUS_STEPS, _RADIUS_STEPS + 1)
#: The weight of each shift: a Gaussian with the radius as its standard deviation.
_PRIOR = np.exp(-0.5 * (_SHIFTS / _RADIUS_STEPS) ** 2)
#: The step at which each spectrum around a boundary starts.
_FRAME_STEPS = np.arange(-2 * _RADIUS_STEPS, 2 * _RADIUS_STEPS)
_DISTANCES = _FRAME_STEPS + 0.5 - _SHIFTS[:, None]
#: For each shift, the spectra after it less those before it.
_DIFFERENCE_FILTERS = (np.sign(_DISTANCES) * (np.abs(_DISTANCES) < _RADIUS_STEPS)).astype(np.float32)
_SAMPLE_OFFSETS = (
    np.arange((len(_FRAME_STEPS) + 1) * _STEP_SAMPLES) + _STEP_SAMPLES * _FRAME_STEPS[0] - _STEP_SAMPLES // 2
)


def refine_boundaries(samples: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Refine the times of spans. Times that were equal stay equal, and all others keep their strict order.

    Args:
        samples: The recording, mono at 16 kHz.
        starts: Shape `(span_count,)`, in seconds, on the 10 ms grid.
        ends: The same of the ends.

    Returns:
        The new `starts` and `ends`, which lie within the recording.
    """
    steps_per_second = RATE // _STEP_SAMPLES
    times = np.concatenate([starts, ends]) * steps_per_second
    steps, inverse = np.unique(np.rint(times).astype(np.int64), return_inverse=True)
    # A boundary stays in its own half of the interval to each neighbour. The recording's ends are neighbours too.
    gaps = np.diff(steps, prepend=0, append=len(samples) // _STEP_SAMPLES)
    max_shifts = np.maximum(gaps - 1, 0) // 2
    for first in range(0, len(steps), _BATCH_SIZE):
        batch = slice(first, first + _BATCH_SIZE)
        earliest, latest = -max_shifts[:-1][batch, None], max_shifts[1:][batch, None]
        is_allowed = (earliest <= _SHIFTS) & (latest >= _SHIFTS)
        change = _compute_spectral_change(samples, steps[batch])
        steps[batch] += _SHIFTS[np.argmax(change * _PRIOR * is_allowed, axis=1)]
    refined = steps[inverse] / steps_per_second
    return refined[: len(starts)], refined[len(starts) :]


def _compute_spectral_change(samples: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Return shape `(len(steps), len(_SHIFTS))`: the distance between the log spectra on either side, above 0."""
    indices = _STEP_SAMPLES * steps[:, None] + _SAMPLE_OFFSETS
    excerpts = samples.take(indices, mode="clip")
    excerpts -= excerpts.mean(axis=1, keepdims=True)
    frames = sliding_window_view(excerpts, _WINDOW_SAMPLES, axis=1)[:, ::_STEP_SAMPLES]
    bands = np.square(frames @ _FOURIER_BASIS) @ _BAND_MEMBERSHIP
    bands += _RELATIVE_FLOOR * bands.mean(axis=(1, 2), keepdims=True) + np.finfo(np.float32).tiny
    differences = _DIFFERENCE_FILTERS @ np.log(bands)
    return np.linalg.norm(differences, axis=2) + 1e-3
