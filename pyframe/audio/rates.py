"""The accepted sampling rates. Resampling from a rate outside them could take unbounded time and memory."""

import numpy as np

from pyframe._utils.errors import InputError

#: In Hz: well below telephone speech (8 kHz), and the highest rate of audio interfaces.
_MIN_RATE, _MAX_RATE = 1000, 768000


def check_sampling_rate(sampling_rate: object) -> int:
    """Return `sampling_rate` in whole Hz, or raise InputError if it is not a number within the limits."""
    if (
        not isinstance(sampling_rate, int | float | np.integer | np.floating)
        or not _MIN_RATE <= sampling_rate <= _MAX_RATE
    ):
        raise InputError(f"a sample rate of {sampling_rate!r} is outside the limits of {_MIN_RATE} to {_MAX_RATE} Hz")
    return round(float(sampling_rate))
