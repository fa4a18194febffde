"""Edits of a recording that should lower its fluency or its prosody, and leave its phones as they are."""

from collections.abc import Sequence

import numpy as np

from pyframe._utils.clock import RATE, SAMPLES_PER_TICK
from pyframe._utils.spans import find_runs
from pyframe.estimators.pitch import compute_pitch

#: The noise in an inserted pause has the level of this quantile of the recording's ticks.
_BACKGROUND_QUANTILE = 0.05


def insert_pauses(samples: np.ndarray, times: Sequence[float], seconds: float, seed: int = 0) -> np.ndarray:
    """Return `samples`, at 16 kHz, with `seconds` of background noise, drawn with `seed`, at each of `times`."""
    ticks = samples[: len(samples) // SAMPLES_PER_TICK * SAMPLES_PER_TICK].reshape(-1, SAMPLES_PER_TICK)
    level, rng = np.quantile(ticks.std(axis=1), _BACKGROUND_QUANTILE), np.random.default_rng(seed)
    first, *others = np.split(samples, [round(time * RATE) for time in times])
    pauses = rng.normal(0, level, (len(others), round(seconds * RATE)))
    return np.concatenate([first, *(part for pair in zip(pauses, others, strict=True) for part in pair)], dtype="f")


def flatten_pitch(samples: np.ndarray) -> np.ndarray:
    """Return `samples`, at 16 kHz, at their median pitch throughout, by TD-PSOLA (Moulines and Charpentier, 1990)."""
    hertz = compute_pitch(samples)
    is_voiced = np.isfinite(hertz)
    if not is_voiced.any():
        return samples
    margin = round(RATE / hertz[is_voiced].min()) + 1
    source, output_period = np.pad(samples, margin), RATE / np.median(hertz[is_voiced])
    output = source.copy()
    for first_tick, last_tick in zip(*find_runs(is_voiced), strict=True):
        start, end = margin + first_tick * SAMPLES_PER_TICK, margin + last_tick * SAMPLES_PER_TICK
        periods = np.repeat(RATE / hertz[first_tick:last_tick], SAMPLES_PER_TICK)
        epochs = _find_epochs(source[start:end], periods)
        output[start:end] = 0
        for position in np.arange(start + epochs[0], end, output_period).round().astype(int).tolist():
            epoch = epochs[np.abs(epochs + start - position).argmin()]
            radius = round(min(periods[epoch], output_period))
            grain = source[start + epoch - radius : start + epoch + radius + 1]
            output[position - radius : position + radius + 1] += grain * np.hanning(len(grain))
    return output[margin:-margin]


def _find_epochs(samples: np.ndarray, periods: np.ndarray) -> np.ndarray:
    """Return the index of the peak of each pitch period, given the length `periods` of one at every sample."""
    epochs = [int(samples[: round(periods[0])].argmax())]
    while (start := epochs[-1] + round(0.85 * periods[epochs[-1]])) < len(samples):
        end = start + round(0.3 * periods[epochs[-1]])
        peak_offset = int(samples[start:end].argmax())
        epochs.append(start + peak_offset)
    return np.array(epochs)
