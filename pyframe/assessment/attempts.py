"""The stage `find_attempts`: every time that a word of the prompt was said, anywhere in a recording.

A token with the posteriors q, heard where the phone p is expected, has the log odds against other speech

    log sum over h of q[h] * confusion[p, h] / prior[h]

`rust/spotting` finds the sequence of words and filler with the highest sum, less the costs of its transitions. Most
of those fall to nothing at a pause, since people begin, end and repeat at pauses.

The constants were chosen by coordinate descent on recordings assembled from held-out training speakers.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from pyframe import _core
from pyframe._utils.spans import expand_spans, find_runs
from pyframe.assessment.attempt_selection import SelectedAttempts
from pyframe.assessment.tokens import Tokens
from pyframe.language import SILENCE, PhoneSet, Word
from pyframe.records.attempts import Attempts

#: The probability that an expected phone is heard as itself.
_HIT_PROBABILITY = 0.86
#: The relative probability of a phone of the other class (vowel or consonant), and what a named process and a usual
#: substitution add to it. Another phone of the same class has 1.
_OTHER_CLASS_WEIGHT, _PROCESS_WEIGHT, _USUAL_WEIGHT = 0.22, 4.8, 14.4
#: The prior is uniform, mixed with at most this fraction of the recording's own phones, and half that at 50 tokens.
_MAX_PRIOR_WEIGHT, _PRIOR_TOKEN_COUNT = 0.6, 50
#: The odds of a token that is no phone of its word; and of one that is no phone at all, as an insertion and as a match.
_INSERTION_ODDS, _ABSENT_INSERTION_ODDS, _ABSENT_MATCH_ODDS = 0.05, 0.9, 0.5
#: Nats that filler gains on each token, for the phonotactics that the prior lacks, and loses on each new utterance.
_FILLER_GAIN, _UTTERANCE_COST = 0.35, 2.0
#: The silences after which an utterance is wholly new, and a boundary wholly free.
_UTTERANCE_TICKS, _BOUNDARY_TICKS = 13, 24
#: The cost of a pause inside a word, and of each further 0.5 s of it, up to 2 s.
_PAUSE_IN_WORD_COST = 3.0
#: Without a pause, the costs of the next word, of any other word, and of a change between a word and filler.
_ADVANCE_COST, _DEPARTURE_COST, _EMBEDDING_COST = 1.0, 6.0, 9.0
#: The cost of saying a word again; and of answering with it, after another speaker has modelled it.
_REPEAT_COST, _ANSWER_COST = 1.5, -4.0
#: The cost of going to any word, besides the log of their number.
_JUMP_COST = 2.0
#: In the second pass, the cost of a word in a run of at most `_MAX_GAP_WORDS` that the first pass left unsaid; and of
#: one that it found in separate turns, though most words came up once.
_UNSAID_WORD_COST, _REVISITED_WORD_COST, _MAX_GAP_WORDS = -1.0, 2.0, 3
#: In a shuffled list the next word is no likelier than another: the cost of every word, and `_JUMP_COST`'s replacement.
_SHUFFLED_WORD_COST, _SHUFFLED_JUMP_COST = 2.0, -1.0
#: An attempt may be partial if this many of its last phones are missing. One may be a deleted final consonant.
_MIN_MISSING_PHONES = 2
#: The words of a passage may skip this many, which were too reduced to have a token.
_MAX_ELIDED_WORDS = 2

#: What each phone of an isolated attempt gains by chance, when a list of words is searched for in another list.
_CHANCE_LOG_ODDS = 0.7
#: The log odds beyond chance that locate a prompt: for each word after the first, and at most; and where the attempts
#: cover less than half of the prompt and less than half of the speech.
_MARGIN_PER_WORD, _MAX_MARGIN, _PARTIAL_COVER_MARGIN = 4.0, 8.0, 25.0
#: Or else, the log odds by which the prompt must beat itself in reverse order.
_ORDER_MARGIN = 12.0


@dataclass(frozen=True)
class _SpottingCosts:
    """See `rust/spotting/mod.rs`."""

    jump: float
    words: list[float]
    deletion: float = 2.5
    truncation: float = 5.0
    backward: float = 3.0
    forward: float = 1.0
    per_word: float = 0.55


class SpottedPrompt(NamedTuple):
    """The result of `find_attempts`.

    Attributes:
        attempts: Everyone's attempts.
        is_found: Whether they are more than a recording of other words would give by chance.
    """

    attempts: Attempts
    is_found: bool


def find_attempts(
    tokens: Tokens, phone_set: PhoneSet, words: Sequence[Word], first_pass: SelectedAttempts | None = None
) -> SpottedPrompt:
    """Find every attempt at each of `words`.

    Args:
        tokens: The recording, from `decode_tokens`.
        phone_set: The phones of `tokens` and `words`.
        words: The prompt.
        first_pass: An earlier result with its speakers. A badly said word is then expected where another speaker has
            just modelled it, and rather to be one that the selected speaker would otherwise have left out.
    """
    is_answer, word_costs, jump_cost = np.zeros(len(tokens), bool), np.zeros(len(words)), _JUMP_COST
    if first_pass:
        is_answer, word_costs = _mark_answers(first_pass), _compute_word_costs(first_pass, len(words))
        if _is_shuffled(first_pass.attempts):
            word_costs += _SHUFFLED_WORD_COST
            jump_cost = _SHUFFLED_JUMP_COST
    costs = _SpottingCosts(jump_cost + float(np.log(len(words))), word_costs.tolist())
    scores, gap_costs = _compute_token_scores(tokens, phone_set), _compute_gap_costs(tokens.pause_ticks, is_answer)
    pronunciations = [word.pronunciations for word in words]
    detections, log_odds = _core.spot_words(scores, gap_costs, pronunciations, costs)
    attempts = _build_attempts(tokens, phone_set, words, np.array(detections, np.float64).reshape(-1, 5))
    if first_pass:
        attempts = _distribute_duplicates(tokens, attempts, words)
        return SpottedPrompt(_pair_models_with_answers(attempts, words, first_pass), True)
    if not len(attempts):
        return SpottedPrompt(attempts, False)

    is_after_pause, is_before_pause = tokens.detect_adjacent_pauses(attempts.start, attempts.end)
    isolated_words = attempts.word_index[is_after_pause & is_before_pause].tolist()
    chance = _CHANCE_LOG_ODDS * sum(len(pronunciations[index][0]) for index in isolated_words)
    matched_token_count = sum(end - start for _, start, end, *_ in detections)
    if 2 * len(np.unique(attempts.word_index)) < len(words) and 2 * matched_token_count < len(tokens):
        return SpottedPrompt(attempts, log_odds - chance > _PARTIAL_COVER_MARGIN)
    if log_odds - chance > min(_MARGIN_PER_WORD * (len(words) - 1), _MAX_MARGIN):
        return SpottedPrompt(attempts, True)
    # A list that is said very badly fits no better than chance, except that it is in the prompt's order.
    _, reversed_log_odds = _core.spot_words(scores, gap_costs, pronunciations[::-1], costs)
    return SpottedPrompt(attempts, log_odds - reversed_log_odds > _ORDER_MARGIN)


def _build_attempts(tokens: Tokens, phone_set: PhoneSet, words: Sequence[Word], detections: np.ndarray) -> Attempts:
    """Convert `detections`, with a row for each tuple of `_core.spot_words`."""
    word_index, first, last, missing_count = detections[:, :4].astype(np.int64).T
    start, end, step = tokens.start[first], tokens.end[last - 1], np.diff(word_index)
    is_continued = (first[1:] == last[:-1]) & (step >= 1) & (step <= 1 + _MAX_ELIDED_WORDS)
    passage_index = np.cumsum(np.append(False, ~is_continued))[: len(detections)]
    is_partial, is_before_pause = np.zeros(len(detections), bool), tokens.detect_adjacent_pauses(start, end)[1]
    for index in np.flatnonzero(missing_count >= _MIN_MISSING_PHONES).tolist():
        # A word that runs on into the next was finished, and missing consonants alone may be the speaker's error.
        missing_phones = list(words[word_index[index]].pronunciations[0][-missing_count[index] :])
        is_run_on = index < len(step) and is_continued[index] and not is_before_pause[index]
        is_restarted = index < len(step) and step[index] <= 0
        is_partial[index] = not is_run_on and (is_restarted or phone_set.is_vowel[missing_phones].any())
    return Attempts(word_index, start, end, is_partial, passage_index, detections[:, 4])


def _distribute_duplicates(tokens: Tokens, attempts: Attempts, words: Sequence[Word]) -> Attempts:
    """Give each later turn at an isolated word to a duplicate of it in `words` that would otherwise count as skipped.

    A turn is a run of attempts at one word. Out of order, the search has nothing to tell duplicates apart by.
    """
    is_isolated = np.logical_and(*tokens.detect_adjacent_pauses(attempts.start, attempts.end))
    reached_count = len(words) if _is_shuffled(attempts) else int(attempts.word_index.max(initial=0))
    word_index, said = attempts.word_index.copy(), set(attempts.word_index.tolist())
    unsaid_by_text, seen = dict[str, list[int]](), set[int]()
    for index in reversed(range(reached_count)):
        if index not in said:
            unsaid_by_text.setdefault(words[index].text.casefold(), []).append(index)
    for start, end in pairwise(np.flatnonzero(np.diff(word_index, prepend=-1, append=-1)).tolist()):
        index = int(word_index[start])
        duplicates = unsaid_by_text.get(words[index].text.casefold())
        if duplicates and index in seen and is_isolated[start:end].all():
            word_index[start:end] = duplicates.pop()
        seen.add(index)
    return replace(attempts, word_index=word_index)


def _pair_models_with_answers(attempts: Attempts, words: Sequence[Word], selected: SelectedAttempts) -> Attempts:
    """Give another speaker's attempt to the duplicate in `words` that the speaker of `selected` says directly after."""
    is_own = selected.is_selected(selected.tick_speaker[(attempts.start + attempts.end) // 2])
    word_index = attempts.word_index.copy()
    for index in np.flatnonzero(~is_own[:-1] & is_own[1:]).tolist():
        modelled, answered = word_index[index : index + 2].tolist()
        if words[modelled].text.casefold() == words[answered].text.casefold():
            word_index[index] = answered
    return replace(attempts, word_index=word_index)


def _mark_answers(selected: SelectedAttempts) -> np.ndarray:
    """Mark each token with which the selected speaker answers another's model of a word that they have not yet said."""
    tokens, attempts, is_own = selected.tokens, selected.attempts, selected.is_selected(selected.speaker)
    first_own = np.full(attempts.word_index.max() + 1, len(attempts))
    np.minimum.at(first_own, attempts.word_index[is_own], np.flatnonzero(is_own))
    is_model = ~is_own & (np.arange(len(attempts)) < first_own[attempts.word_index])
    is_answer = np.zeros(len(tokens) + 1, bool)
    is_answer[np.searchsorted(tokens.start, attempts.end[is_model])] = True
    return is_answer[:-1] & selected.is_selected(selected.tick_speaker[(tokens.start + tokens.end) // 2])


def _compute_word_costs(selected: SelectedAttempts, word_count: int) -> np.ndarray:
    """Favour the words in short gaps of what the selected speaker said, and disfavour those said in several turns."""
    attempts = selected.attempts
    is_said = np.zeros(word_count, bool)
    is_said[attempts.word_index[selected.is_assessed]] = True
    start, end = find_runs(~is_said)
    is_short = end - start <= _MAX_GAP_WORDS
    costs = np.zeros(word_count)
    costs[expand_spans(start[is_short], end[is_short])] = _UNSAID_WORD_COST
    is_after_pause, is_before_pause = selected.tokens.detect_adjacent_pauses(attempts.start, attempts.end)
    is_new_turn = is_after_pause & is_before_pause & (np.diff(attempts.word_index, prepend=-1) != 0)
    turn_count = np.bincount(attempts.word_index[is_new_turn], minlength=word_count)
    if np.count_nonzero(turn_count > 1) < np.count_nonzero(turn_count == 1):
        costs[turn_count > 1] += _REVISITED_WORD_COST
    return costs


def _is_shuffled(attempts: Attempts) -> bool:
    """Return whether most changes of word are to another than the next one or two."""
    step = np.diff(attempts.word_index)
    return bool(np.count_nonzero((step < 0) | (step > 2)) > np.count_nonzero((step == 1) | (step == 2)))


@lru_cache(8)
def _build_confusion_matrix(phone_set: PhoneSet) -> np.ndarray:
    """Return P(heard | expected), with a row for each expected phone, and without silence."""
    weights = np.where(phone_set.is_vowel[:, None] == phone_set.is_vowel, 1, _OTHER_CLASS_WEIGHT)
    is_named, is_usual = np.zeros((2, *weights.shape), bool)
    for expected, heard in np.ndindex(weights.shape):
        is_named[expected, heard] = phone_set.process(expected, heard) is not None
    for expected, heard, _ in phone_set.substitutions:
        is_usual[expected, heard] = True
    weights += _PROCESS_WEIGHT * (is_named | is_named.T) + _USUAL_WEIGHT * (is_usual | is_usual.T)
    weights = weights[SILENCE + 1 :, SILENCE + 1 :]
    errors = weights / (weights.sum(axis=1) - weights.diagonal()).clip(min=1e-9)[:, None]
    return np.where(np.eye(len(errors), dtype=bool), _HIT_PROBABILITY, (1 - _HIT_PROBABILITY) * errors)


def _compute_token_scores(tokens: Tokens, phone_set: PhoneSet) -> np.ndarray:
    """Return shape `(token_count, phones)`: the log odds as an insertion, in column 0, and as each phone."""
    absent, posteriors = tokens.posteriors[:, :1], tokens.posteriors[:, 1:]
    weight = _MAX_PRIOR_WEIGHT * len(tokens) / (len(tokens) + _PRIOR_TOKEN_COUNT)
    prior = weight * posteriors.sum(axis=0) / max(posteriors.sum(), 1e-9) + (1 - weight) / posteriors.shape[1]
    match_odds = np.einsum("th,ph->tp", posteriors / prior, _build_confusion_matrix(phone_set))
    insertion_odds = _INSERTION_ODDS * (1 - absent) + _ABSENT_INSERTION_ODDS * absent
    odds = np.hstack([insertion_odds, match_odds + _ABSENT_MATCH_ODDS * absent])
    relative_pause = tokens.pause_ticks[:-1] / _UTTERANCE_TICKS
    starts_utterance = np.minimum(relative_pause, 1) ** 2
    return np.log(odds) + (_UTTERANCE_COST * starts_utterance - _FILLER_GAIN)[:, None]


def _compute_gap_costs(pause_ticks: np.ndarray, is_answer: np.ndarray) -> np.ndarray:
    """Return a row for each gap between tokens, with the columns of `GapCosts` in `rust/spotting/mod.rs`."""
    paused = np.minimum(pause_ticks / _BOUNDARY_TICKS, 1)
    connected = 1 - paused
    within_word = _PAUSE_IN_WORD_COST * (paused + np.minimum(pause_ticks / 50, 4))
    repeat = np.where(np.append(is_answer, False), _ANSWER_COST, _REPEAT_COST)
    embedding = _EMBEDDING_COST * connected
    return np.column_stack(
        [within_word, _ADVANCE_COST * connected, repeat, _DEPARTURE_COST * connected, embedding, embedding]
    )
