"""Human scores of an utterance, or a rater's prediction of them, on the scales of speechocean762."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

#: The top of the scale of a phone. Both scales start at 0 (Zhang et al., 2021).
MAX_PHONE_RATING = 2
#: The top of the scale of a word or an utterance.
MAX_ASPECT_SCORE = 10
#: The mean of five experts' scores. From 1.8 up, at most one of them heard an accent, and the phone counts as correct.
MIN_CORRECT_RATING = 1.8
#: Below 1.5, most of the experts found fault with the phone.
MIN_FAULTLESS_RATING = 1.5
#: Below 0.5, the phone counts as mispronounced, as in the corpus's own `mispronunciations`.
MAX_WRONG_RATING = 0.5


@dataclass(frozen=True)
class Ratings:
    """Ratings of one utterance. In human scores, NaN stands for an item that nobody scored.

    Attributes:
        phones: Shape `(phone_count,)`, from 0 to 2.
        words: For each aspect, such as `"accuracy"`, shape `(word_count,)`, from 0 to 10.
        utterance: For each aspect, such as `"fluency"`, a number from 0 to 10.
        is_simulated: True for training targets that no person gave: unscored speech that is assumed to be perfect,
            and errors that are simulated by changing its prompt.
    """

    phones: np.ndarray
    words: Mapping[str, np.ndarray] = field(default_factory=dict)
    utterance: Mapping[str, float] = field(default_factory=dict)
    is_simulated: bool = False
