"""The stage `select_speaker`: which of several speakers is being assessed.

    score = (2 * answers + 0.7 * words that nobody else said - turns of other talk), each count / sqrt(its total + 1)

The square root keeps a count that grows with the length of the recording from outvoting the others. Of two
speakers of a word, the second answers. But where the first follows the other's talk, the first may have answered a
question, and the second said the word back. That reading decides, and the choice is clear only if both readings agree.
"""

from collections import defaultdict

import numpy as np

from pyframe._utils.spans import expand_spans
from pyframe.records.attempts import Attempts

#: Chosen on assembled recordings of held-out training speakers.
_ANSWER_WEIGHT, _OWN_WORD_WEIGHT, _TALK_WEIGHT = 2.0, 0.7, -1.0
#: The choice is confident where the best score leads by this much, as two answers alone do.
_MIN_CONFIDENT_MARGIN = 2.0
#: A turn has other talk if this much of its speech is no attempt: half a second, as in "what's this?".
_MIN_TALK_TICKS = 50
#: Readers take turns where two each have this many words to themselves, in passages of at least this many words.
_MIN_READER_WORD_COUNT, _MIN_PASSAGE_WORD_COUNT = 5, 3


def select_speaker(attempts: Attempts, attempt_speaker: np.ndarray, tick_speaker: np.ndarray) -> tuple[int, bool]:
    """Choose the speaker who answers, and not the one who asks and chats.

    Args:
        attempts: Everyone's attempts.
        attempt_speaker: The speaker of each, shape `(len(attempts),)`.
        tick_speaker: The speaker of each tick, or -1 where nobody speaks, from `diarize_speakers`.

    Returns:
        The speaker's index, and whether the choice is clear.
    """
    speaker_count = int(tick_speaker.max(initial=0)) + 1
    candidates = np.unique(attempt_speaker)
    if len(candidates) < 2:
        return int(candidates.max(initial=0)), bool(len(candidates)) or speaker_count == 1

    # A turn is a run of speech by one speaker.
    speech_ticks = np.flatnonzero(tick_speaker >= 0)
    starts_turn = np.diff(tick_speaker[speech_ticks], prepend=-1) != 0
    turn_index, turn_speaker = np.cumsum(starts_turn) - 1, tick_speaker[speech_ticks[starts_turn]]
    is_talk = ~np.isin(speech_ticks, expand_spans(attempts.start, attempts.end))
    has_talk = np.bincount(turn_index, is_talk) >= _MIN_TALK_TICKS
    attempt_turn = np.searchsorted(speech_ticks[starts_turn], (attempts.start + attempts.end) // 2, "right") - 1
    previous_tick = np.maximum(np.searchsorted(speech_ticks, attempts.start) - _MIN_TALK_TICKS // 2, 0)
    follows_talk = is_talk[previous_tick] & (turn_index[previous_tick] == attempt_turn - 1) & has_talk[attempt_turn - 1]

    by_word = defaultdict(list)
    for index, word in enumerate(attempts.word_index.tolist()):
        by_word[word].append(index)
    answers = np.zeros((2, speaker_count))  # with and without the answers to questions
    own_words, read_words = np.zeros((2, speaker_count))
    is_in_passage = np.bincount(attempts.passage_index)[attempts.passage_index] >= _MIN_PASSAGE_WORD_COUNT
    for indices in by_word.values():
        first, *others = dict.fromkeys(attempt_speaker[indices].tolist())
        if follows_talk[indices[0]] and not has_talk[attempt_turn[indices[0]]]:
            answers[0, first] += 1
        elif others:
            answers[0, others[0]] += 1
        answers[1, others[:1]] += 1
        own_words[first] += not others
        read_words[first] += not others and is_in_passage[indices[0]]

    talk = np.bincount(turn_speaker, has_talk, speaker_count)
    scores = _ANSWER_WEIGHT * _scale_counts(answers)
    scores += _OWN_WORD_WEIGHT * _scale_counts(own_words) + _TALK_WEIGHT * _scale_counts(talk)
    runner_up, best = candidates[np.argsort(scores[0, candidates], kind="stable")[-2:]]
    margins = scores[:, best] - scores[:, runner_up]
    takes_turns = np.count_nonzero(read_words >= _MIN_READER_WORD_COUNT) > 1
    return int(best), bool(margins.min() > 0 and margins.mean() >= _MIN_CONFIDENT_MARGIN and not takes_turns)


def _scale_counts(counts: np.ndarray) -> np.ndarray:
    return counts / np.sqrt(counts.sum(axis=-1, keepdims=True) + 1)
