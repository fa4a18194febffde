"""95% intervals from a bootstrap over speakers, because one speaker's phones are far from independent.

A *draws* array holds a metric on the corpus as it is, then on each resample. Every system is measured on the same
resamples, so the interval of a difference is that of paired differences.
"""

from typing import NamedTuple

import numpy as np

#: Enough for the 2.5% tails to rest on 25 resamples each.
RESAMPLE_COUNT = 1000
#: The percentile interval of a normal mean covers about 87% with 6 speakers, 80% with 4 and 50% with 2.
MIN_SPEAKER_COUNT = 6
#: The usual rule of thumb for the interval of a proportion.
MIN_TRIAL_COUNT = 10
#: Each tail of a 95% interval holds one in this many resamples.
_TAIL_DIVISOR = 40


class Estimate(NamedTuple):
    """A metric with its 95% interval. What is undefined is NaN, as the interval is for too few speakers."""

    value: float
    low: float
    high: float

    @classmethod
    def from_draws(cls, draws: np.ndarray) -> Estimate:
        """Summarize `draws`, of shape `(1 + resample_count,)`. Subtract two such arrays for a difference."""
        resampled = np.sort(draws[1:][~np.isnan(draws[1:])])
        if not len(resampled):
            return cls(float(draws[0]), np.nan, np.nan)
        tail_count = len(resampled) // _TAIL_DIVISOR
        return cls(float(draws[0]), float(resampled[tail_count]), float(resampled[-1 - tail_count]))


class Resampling:
    """Resamples of `speaker_count` speakers with replacement, drawn with `seed`. There are none for too few speakers.

    >>> resampling = Resampling(speaker_count=6, seed=0)
    >>> errors, words = resampling.compute_sums(np.arange(6), np.array([[1, 5], [0, 5], [2, 5]] * 2)).T
    >>> print(*np.round(Estimate.from_draws(errors / words), 2))
    0.2 0.07 0.33

    Attributes:
        weights: Shape `(1 + resample_count, speaker_count)`: how often each speaker counts. Row 0 is all ones.
    """

    def __init__(self, speaker_count: int, seed: int) -> None:
        resample_count = RESAMPLE_COUNT if speaker_count >= MIN_SPEAKER_COUNT else 0
        probabilities = np.full(speaker_count, 1 / speaker_count)
        resamples = np.random.default_rng(seed).multinomial(speaker_count, probabilities, resample_count)
        self.weights = np.vstack([np.ones(speaker_count), resamples])

    def compute_sums(self, speaker: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Sum rows in each resample.

        Args:
            speaker: Shape `(row_count,)`: the index of each row's speaker.
            values: Shape `(row_count, width)`.

        Returns:
            Shape `(1 + resample_count, width)`.
        """
        speaker_count = self.weights.shape[1]
        return self.weights @ np.column_stack([np.bincount(speaker, column, speaker_count) for column in values.T])

    def compute_histograms(self, speaker: np.ndarray, bin_index: np.ndarray, bin_count: int) -> np.ndarray:
        """Count items in each resample.

        Args:
            speaker: Shape `(item_count,)`: the index of each item's speaker.
            bin_index: Shape `(item_count,)`, below `bin_count`.
            bin_count: The number of bins.

        Returns:
            Shape `(1 + resample_count, bin_count)`.
        """
        counts = np.bincount(speaker * bin_count + bin_index, minlength=self.weights.shape[1] * bin_count)
        return self.weights @ counts.reshape(-1, bin_count)


def require_support(draws: np.ndarray, *speakers_by_class: np.ndarray) -> np.ndarray:
    """Remove the resamples of a metric that rests on too few trials or speakers.

    Args:
        draws: Shape `(1 + resample_count,)`.
        speakers_by_class: For each class of trials that the metric needs, the speaker of each of its trials.

    Returns:
        `draws`, with NaN after the first value unless every class is large enough.
    """
    if all(
        len(s) >= MIN_TRIAL_COUNT and np.count_nonzero(np.bincount(s)) >= MIN_SPEAKER_COUNT for s in speakers_by_class
    ):
        return draws
    return np.where(np.arange(len(draws)) == 0, draws, np.nan)
