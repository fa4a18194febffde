"""The stage `align_prompt`: finds the expected phones in a recording that may hold other sounds in their stead.

Aligned to its own posterior, a mispronounced phone is squeezed out, and its neighbours are stretched over the wrong
sound and rejected for it. So a phone is aligned to a mixture of its own posterior and those of similar phones.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pyframe._utils.parallel import multiply_serially
from pyframe._utils.spans import find_runs
from pyframe.assessment.viterbi import Costs, find_best_path
from pyframe.language import SILENCE, PhoneSet, Word
from pyframe.plugin.context import Context
from pyframe.plugin.streams import PHONE_STREAM, Streams
from pyframe.records.alignment import MIN_OTHER_SPEECH_TICKS, PhoneAlignment

#: The fewest ticks that the search gives a phone (`rust/align`), and the length of an omitted phone's scored span.
MIN_PHONE_TICKS = 3

# The remaining constants were chosen on held-out training speakers.
#: A phone whose mean log posterior is below this was not heard.
_ABSENT_LOG_POSTERIOR = -3.5
#: The cost of a tick, in nats, that sounds like the phone's usual substitute, like another phone of its class (vowel
#: or consonant), like a phone of the other class, or like silence.
_COMMON_SUBSTITUTE_COST, _SAME_CLASS_COST, _OTHER_CLASS_COST, _SILENCE_COST = 2.0, 4.0, 6.0, 7.0
#: The cost of a tick of speech that is not in the prompt.
_INSERTION_COST = 2.0


class EmissionScores(NamedTuple):
    """One recording, ready to be aligned to any number of prompts.

    Attributes:
        streams: The recording's streams.
        phone_set: The phones of the columns.
        log_scores: Shape `(tick_count, phones + 1)`. The last column is speech that is not in the prompt.
    """

    streams: Streams
    phone_set: PhoneSet
    log_scores: np.ndarray


class ForcedAligner:
    """The mixture of posteriors that each phone of `phone_set` is aligned to."""

    def __init__(self, phone_set: PhoneSet) -> None:
        is_vowel = phone_set.is_vowel
        cost = np.where(is_vowel[:, None] == is_vowel, _SAME_CLASS_COST, _OTHER_CLASS_COST)
        for first, second in np.ndindex(cost.shape):
            if phone_set.process(first, second) or phone_set.process(second, first):
                cost[first, second] = (_COMMON_SUBSTITUTE_COST + _SAME_CLASS_COST) / 2
        for intended, realized, _ in phone_set.substitutions:
            cost[intended, realized] = cost[realized, intended] = _COMMON_SUBSTITUTE_COST
        cost = np.column_stack([cost, np.full(len(cost), _INSERTION_COST)])
        cost[SILENCE] = cost[:, SILENCE] = _SILENCE_COST
        np.fill_diagonal(cost, 0)
        self._phone_set, self._mixture = phone_set, np.exp(-cost, dtype=np.float32)

    def compute_emissions(self, streams: Streams) -> EmissionScores:
        """Mix the phone posteriors in `streams`, which are those of one recording."""
        log_scores = np.log(multiply_serially(np.exp(streams[PHONE_STREAM]), self._mixture))
        return EmissionScores(streams, self._phone_set, log_scores)


def align_prompt(emissions: EmissionScores, words: Sequence[Word], costs: Costs | None = None) -> Context:
    """Choose the best-fitting pronunciation of each of `words`, and find its phones in the recording of `emissions`.

    `costs` replaces the default penalties for departures from the prompt.
    """
    log_posteriors = emissions.streams[PHONE_STREAM]
    tick_count, phone_count = log_posteriors.shape
    path = find_best_path(emissions.log_scores, 1, words, costs or Costs())
    is_realized = path.end > path.start
    scored_start = np.where(is_realized, path.start, np.clip(path.start - 1, 0, max(tick_count - MIN_PHONE_TICKS, 0)))
    unrealized_end = np.minimum(scored_start + MIN_PHONE_TICKS, tick_count)
    scored_end = np.where(is_realized, path.end, unrealized_end)
    masks = path.states == phone_count, path.states == SILENCE
    alignment = PhoneAlignment(path.phone, path.word_index, path.start, path.end, scored_start, scored_end, *masks)
    # These three refine the arrays of `alignment`, which nothing else refers to yet.
    _absorb_substitutes(alignment, path.states, log_posteriors)
    _mark_deletions(alignment, path.states, log_posteriors)
    _split_geminates(alignment)
    return Context(emissions.streams, emissions.phone_set, alignment, words)


def _absorb_substitutes(alignment: PhoneAlignment, states: np.ndarray, log_posteriors: np.ndarray) -> None:
    """Give a short insertion to an adjacent phone that was not heard: it is what was said instead."""
    start, end = alignment.start, alignment.end

    def compute_canonical_log_posterior(index: int) -> float:
        phone_start, phone_end, canonical_phone = start[index], end[index], alignment.phone[index]
        return float(log_posteriors[phone_start:phone_end, canonical_phone].mean())

    for run_start, run_end in zip(*find_runs(alignment.insertion_mask), strict=True):
        following = int(np.searchsorted(start, run_end))
        realized = [i for i in (following - 1, following) if 0 <= i < len(start) and end[i] > start[i]]
        adjacent = [i for i in realized if end[i] == run_start or start[i] == run_end]
        if run_end - run_start > MIN_OTHER_SPEECH_TICKS or not adjacent:
            continue
        index = min(adjacent, key=compute_canonical_log_posterior)
        if compute_canonical_log_posterior(index) < _ABSENT_LOG_POSTERIOR:
            start[index], end[index] = min(start[index], run_start), max(end[index], run_end)
            alignment.scored_start[index], alignment.scored_end[index] = start[index], end[index]
            alignment.insertion_mask[run_start:run_end] = False
            states[run_start:run_end] = alignment.phone[index]


def _mark_deletions(alignment: PhoneAlignment, states: np.ndarray, log_posteriors: np.ndarray) -> None:
    """Omit each phone of the minimum length that was not heard, and whose ticks its neighbours explain."""
    phone, start, end = alignment.phone, alignment.start, alignment.end
    shortest = np.flatnonzero(end - start == MIN_PHONE_TICKS)
    ticks = start[shortest, None] + np.arange(MIN_PHONE_TICKS)
    canonical_log_posterior = log_posteriors[ticks, phone[shortest, None]].mean(axis=1)
    for index in shortest[canonical_log_posterior < _ABSENT_LOG_POSTERIOR].tolist():
        if end[index] - start[index] != MIN_PHONE_TICKS:  # it has been given the ticks of the previous phone
            continue
        phone_start, phone_end = start[index], end[index]
        phone_log_posteriors = log_posteriors[phone_start:phone_end]
        posterior = np.exp(phone_log_posteriors).mean(axis=0)
        neighbours = states[[max(start[index] - 1, 0), min(end[index], len(log_posteriors) - 1)]].tolist()
        if sum(posterior[state] for state in {SILENCE, *neighbours} if state < len(posterior)) < 0.5:
            continue
        is_word_final = index + 1 == len(phone) or alignment.word_index[index + 1] != alignment.word_index[index]
        touches_next = index + 1 < len(phone) and start[index + 1] == end[index] < end[index + 1]
        touches_previous = index > 0 and start[index - 1] < end[index - 1] == start[index]
        if touches_previous and (
            is_word_final or not touches_next or posterior[phone[index - 1]] > posterior[phone[index + 1]]
        ):
            end[index - 1] = start[index] = end[index]
        elif touches_next:
            start[index + 1] = end[index] = start[index]
        else:
            end[index] = start[index]


def _split_geminates(alignment: PhoneAlignment) -> None:
    """Score two equal adjacent phones, such as the K of "bookcase", on their joint span, and halve its time."""
    phone, start, end = alignment.phone, alignment.start, alignment.end
    is_attempted = ~alignment.is_word_skipped
    is_geminate = (phone[:-1] == phone[1:]) & (end[:-1] == start[1:]) & is_attempted[:-1] & is_attempted[1:]
    pair_length = end[1:] - start[:-1]
    is_splittable = is_geminate & (pair_length > 1)
    for index in np.flatnonzero(is_splittable).tolist():
        alignment.scored_start[index : index + 2] = start[index]
        alignment.scored_end[index : index + 2] = end[index + 1]
        end[index] = start[index + 1] = (start[index] + end[index + 1]) // 2
