"""The sentences, pauses and stress of one aligned prompt."""

from dataclasses import dataclass

import numpy as np

#: The stream that stress and prosody are judged from, with the columns of the built-in feature of this name.
PITCH_STREAM = "pitch"


@dataclass(frozen=True)
class Phrasing:
    """How the words of a prompt were grouped and spaced in time.

    Attributes:
        sentence_index: Shape `(word_count,)`: the index of each word's sentence, ascending from 0.
        gap_ticks: Shape `(word_count,)`: the ticks of the recording since the previous spoken word, with any long
            silence or repetition that the streams lack. It is 0 for a word that was not spoken and after the end
            of a sentence, and leaves out the pause that a comma calls for.
    """

    sentence_index: np.ndarray
    gap_ticks: np.ndarray


@dataclass(frozen=True)
class StressEstimate:
    """The stress that was heard. Only words of two or more syllables are assessed.

    Attributes:
        syllable_probability: Shape `(syllable_count,)`: the probability, from the sound alone, that the syllable has
            its word's primary stress. NaN in a word of one syllable.
        word_score: Shape `(word_count,)`: that probability, summed over the syllables that an accepted pattern
            stresses. NaN for a word of one syllable or of unknown stress.
    """

    syllable_probability: np.ndarray
    word_score: np.ndarray
