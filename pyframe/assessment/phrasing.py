"""Splits a reading into sentences, and measures the time between its words."""

import re
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from pyframe._utils.clock import TICKS_PER_SECOND
from pyframe.plugin.context import Context
from pyframe.records.prosody import Phrasing

#: Punctuation between two words. A line break ends a sentence, since lists and poems have no other.
_SENTENCE_END = re.compile(r"[.!?…;:\n\r]")
_CLAUSE_END = re.compile(r"[,()\[\]\"“”«»—–\t|•]|\s-|-\s|--|\s/\s")
#: The pause that a comma calls for, in ticks. It is an assumption: the scored sentences have no punctuation.
CLAUSE_PAUSE_TICKS = 50
#: Twice the longest scored sentence. A longer one is split at a comma, or else at its longest gap.
_MAX_SENTENCE_WORDS = 20
#: Neither part is shorter than this.
_MIN_SPLIT_WORDS = 5


def compute_phrasing(
    context: Context, tick_indices: np.ndarray, text: str | None, other_speech: np.ndarray | None = None
) -> Phrasing:
    """Find the sentences of a prompt, and the gap before each word.

    Args:
        context: The aligned prompt.
        tick_indices: The tick of the recording at each row of the streams.
        text: What the `character_span` of its words refers to. With None, there is no punctuation.
        other_speech: Shape `(n, 2)`: the start and end, in seconds, of other speakers' talk. It ends a sentence.

    Returns:
        The sentences and the gaps.
    """
    alignment, word_count = context.alignment, len(context.words)
    first_phone = alignment.word_boundaries[:-1]
    start_row = np.minimum.reduceat(np.where(alignment.is_realized, alignment.start, len(tick_indices)), first_phone)
    end_row = np.maximum.reduceat(np.where(alignment.is_realized, alignment.end, 0), first_phone)
    spoken = np.flatnonzero(end_row > start_row)
    previous_words, next_words = spoken[:-1], spoken[1:]
    previous_row, next_row = end_row[previous_words] - 1, start_row[next_words]
    gap_start, gap_end = tick_indices[previous_row] + 1, tick_indices[next_row]

    is_sentence_start, is_clause_start = find_punctuation(text, [word.character_span for word in context.words])
    # Where every clause is one word, as in "cat, dog, sun", the text is a list.
    is_sentence_start |= is_clause_start & (is_sentence_start | is_clause_start).all()
    if other_speech is not None and len(other_speech):
        midpoints = np.sort(other_speech.mean(axis=1)) * TICKS_PER_SECOND
        is_sentence_start[spoken[1:]] |= np.searchsorted(midpoints, gap_end) > np.searchsorted(midpoints, gap_start)

    gap_ticks = np.zeros(word_count, np.int64)
    gap_ticks[spoken[1:]] = gap_end - gap_start
    allowance = CLAUSE_PAUSE_TICKS * (np.diff(np.cumsum(is_clause_start)[spoken]) > 0)
    gap_ticks[spoken[1:]] -= allowance
    gap_ticks[spoken[1:]] *= np.diff(np.cumsum(is_sentence_start)[spoken]) == 0
    split_priority = gap_ticks + is_clause_start * (gap_ticks.max(initial=0) + 2 * CLAUSE_PAUSE_TICKS)
    _split_long_sentences(is_sentence_start, split_priority)
    return Phrasing(np.cumsum(is_sentence_start) - 1, gap_ticks.clip(0))


def find_punctuation(text: str | None, spans: Sequence[Sequence[int] | None]) -> tuple[np.ndarray, np.ndarray]:
    """Find the words that follow punctuation in `text`, given the start and end offsets `spans` of each.

    Returns:
        Two arrays of shape `(word_count,)`: whether the word starts a sentence, and whether it follows a comma or
        the like. The first word starts a sentence.
    """
    separators = [text[left[1] : right[0]] if text and left and right else "" for left, right in pairwise(spans)]
    is_sentence_start = np.array([True, *(bool(_SENTENCE_END.search(separator)) for separator in separators)])
    return is_sentence_start, np.array([False, *(bool(_CLAUSE_END.search(separator)) for separator in separators)])


def _split_long_sentences(is_sentence_start: np.ndarray, priority: np.ndarray) -> None:
    """Set `is_sentence_start` at the words of the highest `priority`, until no sentence is too long."""
    for start, end in pairwise([*np.flatnonzero(is_sentence_start).tolist(), len(is_sentence_start)]):
        while end - start > _MAX_SENTENCE_WORDS:
            first, last = start + _MIN_SPLIT_WORDS, min(start + _MAX_SENTENCE_WORDS, end - _MIN_SPLIT_WORDS)
            start = last - int(priority[first : last + 1][::-1].argmax())
            is_sentence_start[start] = True
