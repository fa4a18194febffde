"""Recordings that are aligned whole: a single reading and nothing else, or one in which the prompt was not found."""

from collections.abc import Sequence

import numpy as np

from pyframe._utils.spans import expand_spans, find_runs
from pyframe.assessment.alignment import EmissionScores, align_prompt
from pyframe.assessment.attempt_selection import SelectedAttempts
from pyframe.assessment.location import MAX_BRIDGED_WORDS, LocatedPrompt
from pyframe.audio.preprocessing import PreprocessedAudio
from pyframe.language import Word

#: More words than anyone reads in one chunk of 20 s.
_MAX_SHORT_WORD_COUNT = 100
#: Nobody says more than a word in 100 ms, so a longer prompt is aligned only that far.
_MIN_TICKS_PER_WORD = 10
#: In a list, most words follow a pause of this length.
_MIN_LIST_PAUSE_SECONDS = 0.2
#: The tokens of a single reading that may be in no attempt: this many, and as many for each phone of a word that has
#: none, up to a fraction of all tokens. Chosen on held-out training speakers.
_MAX_STRAY_TOKENS, _TOKENS_PER_MISSING_PHONE, _MAX_GARBLED_FRACTION = 3, 1.5, 0.5
#: An attempt with fewer log odds, little more than one phone gives, is no evidence of a repetition.
_MIN_LOG_ODDS = 4.0


def is_short_input(audio: PreprocessedAudio, words: Sequence[Word]) -> bool:
    """Return whether `audio` and the prompt `words` are short enough to be a sentence or two."""
    return audio.chunk_count == 1 and len(words) <= _MAX_SHORT_WORD_COUNT


def align_whole_recording(emissions: EmissionScores, audio: PreprocessedAudio, words: Sequence[Word]) -> LocatedPrompt:
    """Align as many of `words` as could fit into `audio` to all of its `emissions`."""
    word_count = min(len(words), max(_MAX_SHORT_WORD_COUNT, audio.tick_count // _MIN_TICKS_PER_WORD))
    return LocatedPrompt(audio, align_prompt(emissions, words[:word_count]), range(word_count))


def remove_unread_words(emissions: EmissionScores, whole: LocatedPrompt) -> LocatedPrompt:
    """Align `whole` to `emissions` again without its runs of over `MAX_BRIDGED_WORDS` omitted words.

    As after `align_attempts`, the rater then does not take the unread part of a prompt for mispronounced speech.
    """
    alignment = whole.context.alignment
    is_said = np.logical_or.reduceat(alignment.is_realized, alignment.word_boundaries[:-1])
    start, end = find_runs(~is_said)
    is_long = end - start > MAX_BRIDGED_WORDS
    if not (is_long.any() and is_said.any()):
        return whole
    word_indices = np.delete(np.arange(len(is_said)), expand_spans(start[is_long], end[is_long])).tolist()
    context = align_prompt(emissions, [whole.context.words[index] for index in word_indices])
    return LocatedPrompt(whole.audio, context, word_indices)


def is_plain_sentence(whole: LocatedPrompt) -> bool:
    """Return whether the alignment `whole` leaves no speech over, and is no list, whose words anyone may have said."""
    alignment = whole.context.alignment
    is_realized = alignment.is_realized
    start, end = whole.audio.convert_to_seconds(alignment.start[is_realized], alignment.end[is_realized])
    phone_gaps, word_index = start[1:] - end[:-1], alignment.word_index[is_realized]
    is_word_boundary = np.diff(word_index) > 0
    gaps = phone_gaps[is_word_boundary]
    pause_count = int(np.count_nonzero(gaps >= _MIN_LIST_PAUSE_SECONDS))
    return not alignment.insertion_mask.any() and 2 * pause_count <= len(gaps)


def is_single_reading(selected: SelectedAttempts, words: Sequence[Word]) -> bool:
    """Return whether `selected` is one speaker who says `words` once, in order, with at most some of them garbled."""
    attempts, tokens = selected.attempts, selected.tokens
    word_index = attempts.word_index[attempts.log_odds >= _MIN_LOG_ODDS]
    if selected.has_several_speakers or (np.diff(word_index) < 1).any():
        return False
    is_filler = tokens.is_clear
    is_filler[expand_spans(*np.searchsorted(tokens.start, [attempts.start, attempts.end]))] = False
    missing = set(range(len(words))) - set(attempts.word_index.tolist())
    missing_phone_count = sum(len(words[index].pronunciations[0]) for index in missing)
    garbled_count = min(_TOKENS_PER_MISSING_PHONE * missing_phone_count, _MAX_GARBLED_FRACTION * len(tokens))
    return bool(np.count_nonzero(is_filler) <= _MAX_STRAY_TOKENS + garbled_count)
