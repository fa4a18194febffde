"""What a protocol measures."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike


class Figure(NamedTuple):
    """One measured number.

    Attributes:
        metric: Its name, by which a suite gives its target and its published values.
        value: NaN where the data leaves it undefined.
        number_format: A format specification, such as ".1%".
        sample_count: The number of phones, words or recordings that it is measured on, where that is known.
        system: The scorer, rater or anti-phoneme model.
        detail: What the number refers to, such as the word with the highest rate.
        low: The lower end of its 95% interval, or NaN.
        high: The upper end.
    """

    metric: str
    value: float
    number_format: str = ".1%"
    sample_count: int | None = None
    system: str = ""
    detail: str = ""
    low: float = math.nan
    high: float = math.nan


def measure_rate(metric: str, outcomes: ArrayLike) -> Figure:
    """Return the fraction of true values in the one-dimensional `outcomes`, as the figure `metric`."""
    values = np.asarray(outcomes, bool)
    return Figure(metric, float(values.mean()) if len(values) else math.nan, sample_count=len(values))
