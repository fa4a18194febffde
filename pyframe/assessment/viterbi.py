"""The best path through the graph of a prompt. The search itself is in `rust/align`."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pyframe import _core
from pyframe.language import Word


@dataclass(frozen=True)
class Costs:
    """The cost of each departure from the prompt, in nats, chosen on training speakers. See `rust/align/mod.rs`."""

    pause: float = 3
    pause_in_word: float = 25
    omission: float = 25
    extra_phones: float = 35
    extra_words: float = 15
    start_skipping: float = 14
    skipped_word: float = 1.5


#: For training, where the text is taken to be what was said.
STRICT_COSTS = Costs(pause=4, pause_in_word=30, omission=1e3, extra_phones=1e5, extra_words=1e5, start_skipping=1e5)


@dataclass(frozen=True)
class ViterbiPath:
    """The expected phones in order, as parallel arrays.

    Attributes:
        phone: Shape `(phone_count,)`: the phone ids of the chosen pronunciations.
        word_index: Shape `(phone_count,)`: the index of each phone's word.
        start: Shape `(phone_count,)`: the first tick. An omitted phone has `start == end`.
        end: Shape `(phone_count,)`: the tick after the last.
        states: Shape `(tick_count,)`: the column of the emission scores that each tick was assigned to.
    """

    phone: np.ndarray
    word_index: np.ndarray
    start: np.ndarray
    end: np.ndarray
    states: np.ndarray


def find_best_path(log_scores: np.ndarray, states_per_phone: int, words: Sequence[Word], costs: Costs) -> ViterbiPath:
    """Align `words` to emission scores.

    Args:
        log_scores: Shape `(tick_count, phones * states_per_phone + 1)`. The last column is speech that is not in
            the prompt.
        states_per_phone: The number of columns of each phone.
        words: The prompt.
        costs: The penalties for departures from it.
    """
    pronunciations = [word.pronunciations for word in words]
    variants, start, end, states = _core.align(log_scores, states_per_phone, pronunciations, costs)
    chosen = [options[variant] for options, variant in zip(pronunciations, variants.tolist(), strict=True)]
    word_index = np.repeat(np.arange(len(words)), [len(phones) for phones in chosen])
    return ViterbiPath(np.concatenate(chosen), word_index, start, end, states)
