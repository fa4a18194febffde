"""Every time that a word of a prompt was said. Times are indices of retained 10 ms ticks."""

from dataclasses import dataclass, fields

import numpy as np


@dataclass(frozen=True)
class Attempts:
    """The attempts in one recording, as parallel arrays of shape `(attempt_count,)`, in order of time. None overlap.

    Attributes:
        word_index: The index of the word in the prompt.
        start: The first tick.
        end: The tick after the last.
        is_partial: Whether it breaks off before the end of the word.
        passage_index: Its passage: a run of attempts at successive words, with no other speech between them.
        log_odds: The evidence that it is this word and not other speech, in nats.
    """

    word_index: np.ndarray
    start: np.ndarray
    end: np.ndarray
    is_partial: np.ndarray
    passage_index: np.ndarray
    log_odds: np.ndarray

    def __len__(self) -> int:
        return len(self.word_index)

    def __getitem__(self, selection: np.ndarray | slice) -> Attempts:
        return Attempts(*(getattr(self, field.name)[selection] for field in fields(self)))
