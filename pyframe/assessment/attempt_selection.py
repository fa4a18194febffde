"""The stage `select_attempts`: whose attempts count, which of them copy another speaker, and which one is assessed."""

from dataclasses import dataclass
from itertools import pairwise
from string import ascii_uppercase
from typing import Literal

import numpy as np

from pyframe._utils.errors import InputError, UsageError
from pyframe.assessment.speaker_selection import select_speaker
from pyframe.assessment.tokens import Tokens
from pyframe.records.attempts import Attempts

ALL_SPEAKERS = "all"

#: A speaker who says a word again within 5 s of imitating it is still imitating.
_MAX_IMITATION_GAP_TICKS = 500
#: A reading may repeat its last two words or skip two. A longer move in the prompt starts another reading.
_MIN_READING_STEP, _MAX_READING_STEP = -1, 3
#: A reader has said this many words directly after the one before, as nobody does in a list.
_MIN_READ_WORDS = 3
#: A passage that adjoins other talk and has fewer log odds, about four clear phones, may be a chance part of that talk.
_MIN_EMBEDDED_LOG_ODDS = 14.0


@dataclass(frozen=True)
class Selection:
    """The user's choices.

    Attributes:
        attempt: "first" or "last". None is the last attempt that is no imitation, or else the last.
        speaker: A speaker's label, such as "B", or "all". None selects whoever answers.
        min_group_size: By default, all speakers are selected where this many read different parts of the prompt.
    """

    attempt: Literal["first", "last"] | None = None
    speaker: str | None = None
    min_group_size: int = 3

    def __post_init__(self) -> None:
        if self.attempt not in (None, "first", "last"):
            raise UsageError(f"attempt must be 'first' or 'last', not {self.attempt!r}")
        labels = (ALL_SPEAKERS.upper(), *ascii_uppercase)
        if self.speaker is not None and not (isinstance(self.speaker, str) and self.speaker.upper() in labels):
            raise UsageError(f"the speaker to select is a label such as 'A' or 'B', or 'all', not {self.speaker!r}")


@dataclass(frozen=True)
class SelectedAttempts:
    """A recording's attempts, with their speakers. The arrays have shape `(attempt_count,)` unless stated.

    Attributes:
        tokens: All the phones that were heard.
        attempts: Everyone's attempts.
        tick_speaker: Shape `(tick_count,)`: the index of the speaker, or -1 where there is no speech.
        speaker: The index of each attempt's speaker.
        selected_speaker: The index of the assessed speaker. None for all.
        is_confident: Whether that choice was clear.
        is_imitation: Whether the attempt follows another speaker's at its word.
        is_assessed: Whether it is the one attempt at its word that the word's verdicts are of.
    """

    tokens: Tokens
    attempts: Attempts
    tick_speaker: np.ndarray
    speaker: np.ndarray
    selected_speaker: int | None
    is_confident: bool
    is_imitation: np.ndarray
    is_assessed: np.ndarray

    @property
    def has_several_speakers(self) -> bool:
        """Whether diarization found more than one speaker."""
        return bool(self.tick_speaker.max() > 0)

    def is_selected(self, speaker: np.ndarray) -> np.ndarray:
        """Return for each index in `speaker` whether that speaker is assessed."""
        return _match_speaker(speaker, self.selected_speaker)

    def list_assessed(self) -> np.ndarray:
        """Return the indices of the assessed attempts, in the order of the prompt."""
        indices = np.flatnonzero(self.is_assessed)
        return indices[np.argsort(self.attempts.word_index[indices])]

    def list_alternatives(self) -> np.ndarray:
        """Return the indices of the selected speaker's complete attempts that are not assessed, in order of time."""
        return np.flatnonzero(self.is_selected(self.speaker) & ~self.is_assessed & ~self.attempts.is_partial)


def format_speaker_label(speaker: int | None) -> str:
    """Return the label of the index `speaker`, or "all" for None."""
    return ALL_SPEAKERS if speaker is None else ascii_uppercase[speaker]


def select_attempts(
    tokens: Tokens,
    attempts: Attempts,
    tick_speaker: np.ndarray,
    selection: Selection,
    first_pass: SelectedAttempts | None = None,
) -> SelectedAttempts:
    """Select a speaker, and one attempt of theirs at each word that they said.

    Args:
        tokens: From `decode_tokens`.
        attempts: From `find_attempts`.
        tick_speaker: From `diarize_speakers`.
        selection: The user's choices.
        first_pass: An earlier result, whose choice of speaker stands.

    Raises:
        InputError: The recording has no speaker with the label `selection.speaker`.
    """
    spans = zip(attempts.start.tolist(), attempts.end.tolist(), strict=True)
    speaker = np.array([np.bincount(tick_speaker[a:b] + 1, minlength=2)[1:].argmax() for a, b in spans], np.int64)
    if first_pass:
        selected, is_confident = first_pass.selected_speaker, first_pass.is_confident
    elif selection.speaker is not None:
        selected, is_confident = _parse_speaker_label(selection.speaker, max(int(tick_speaker.max()), 0) + 1), True
    elif _count_readers(attempts, speaker) >= selection.min_group_size:
        selected, is_confident = None, False
    else:
        selected, is_confident = select_speaker(attempts, speaker, tick_speaker)
    is_imitation = _mark_imitations(attempts, speaker)
    own = np.flatnonzero(_match_speaker(speaker, selected))
    is_assessed = np.zeros(len(attempts), bool)
    if len(own):
        is_avoided = is_imitation[own] & (selection.attempt is None)
        is_assessed[own[_choose_attempts(tokens, attempts[own], is_avoided, selection.attempt == "first")]] = True
    return SelectedAttempts(
        tokens, attempts, tick_speaker, speaker, selected, bool(is_confident), is_imitation, is_assessed
    )


def _parse_speaker_label(label: str, speaker_count: int) -> int | None:
    """Return the index of the speaker `label` among `speaker_count` speakers, or None for "all"."""
    if label.lower() == ALL_SPEAKERS:
        return None
    if (index := ascii_uppercase.index(label.upper())) >= speaker_count:
        labels = ", ".join(ascii_uppercase[:speaker_count])
        raise InputError(f"the recording has no speaker '{label}' to select, only {labels}")
    return index


def _match_speaker(speaker: np.ndarray, selected: int | None) -> np.ndarray:
    return speaker >= 0 if selected is None else speaker == selected


def _count_readers(attempts: Attempts, speaker: np.ndarray) -> int:
    """Count the speakers who take turns: most of what each says is in passages that nobody else reads."""
    word_speaker_pairs = np.unique(np.column_stack([attempts.word_index, speaker]), axis=0)
    is_unshared = np.bincount(word_speaker_pairs[:, 0])[attempts.word_index] == 1
    is_read = np.zeros(len(attempts), bool)
    is_continued = (np.diff(attempts.passage_index) == 0) & (np.diff(speaker) == 0)
    is_read[1:] = is_continued & (attempts.start[1:] == attempts.end[:-1])
    read_count = np.bincount(speaker, is_read & is_unshared)
    return int(
        np.count_nonzero((read_count >= _MIN_READ_WORDS) & (2 * read_count > np.bincount(speaker, ~is_unshared)))
    )


def _mark_imitations(attempts: Attempts, speaker: np.ndarray) -> np.ndarray:
    is_imitation, previous_by_word = np.zeros(len(attempts), bool), dict[int, int]()
    for index, word_index in enumerate(attempts.word_index.tolist()):
        if (previous := previous_by_word.get(word_index)) is not None:
            is_recent = attempts.start[index] - attempts.end[previous] <= _MAX_IMITATION_GAP_TICKS
            is_imitation[index] = speaker[previous] != speaker[index] or (is_imitation[previous] and is_recent)
        previous_by_word[word_index] = index
    return is_imitation


def _choose_attempts(tokens: Tokens, attempts: Attempts, is_avoided: np.ndarray, prefers_first: bool) -> np.ndarray:
    """Return the index of the best of one speaker's `attempts` at each word. Those with `is_avoided` rank lower."""
    is_after_pause, is_before_pause = tokens.detect_adjacent_pauses(attempts.start, attempts.end)
    _, first, passage = np.unique(attempts.passage_index, return_index=True, return_inverse=True)
    is_embedded = ~(is_after_pause[first] & is_before_pause[np.append(first[1:], len(attempts)) - 1])
    is_doubtful = (is_embedded & (np.bincount(passage, attempts.log_odds) < _MIN_EMBEDDED_LOG_ODDS))[passage]
    time_rank = np.arange(len(attempts)) * (-1 if prefers_first else 1)
    is_superseded = _mark_superseded(attempts, is_after_pause & is_before_pause, is_doubtful, is_avoided, time_rank)
    order = np.lexsort([time_rank, ~is_avoided, ~is_doubtful, ~attempts.is_partial, attempts.word_index])
    is_current = ~is_superseded[order]
    order = order[is_current]
    return order[np.diff(attempts.word_index[order], append=-1) != 0]


def _mark_superseded(
    attempts: Attempts, is_isolated: np.ndarray, is_doubtful: np.ndarray, is_avoided: np.ndarray, time_rank: np.ndarray
) -> np.ndarray:
    """Mark the attempts in connected speech whose words belong to another reading.

    From the end of the prompt, the preferred reading that reaches a word takes it and all of its own earlier words.
    So a reading is entered only at its start, and a false start never replaces the beginning of a complete reading.
    Isolated words, as in a list, compete one by one instead.
    """
    clear = np.flatnonzero(~is_doubtful)
    step = np.diff(attempts.word_index[clear])
    breaks = 1 + np.flatnonzero((step < _MIN_READING_STEP) | (step > _MAX_READING_STEP))
    readings = [clear[start:end] for start, end in pairwise([0, *breaks.tolist(), len(clear)]) if end > start]
    readings = [reading for reading in readings if is_isolated[reading].mean() < 0.5]
    readings.sort(key=lambda reading: (is_avoided[reading].mean() < 0.5, time_rank[reading[0]]))

    word_count = attempts.word_index.max() + 1
    preferred, reading_index, first_words = np.full(word_count, -1), np.full(len(attempts), -1), []
    for index, reading in enumerate(readings):
        word_index = attempts.word_index[reading]
        first_words.append(word_index.min())
        reading_index[reading] = preferred[word_index.min() : word_index.max() + 1] = index
    owner = preferred.copy()
    for word in reversed(range(word_count)):
        is_continued = word + 1 < word_count and owner[word + 1] >= 0 and first_words[owner[word + 1]] <= word
        if is_continued:
            owner[word] = owner[word + 1]
    return (reading_index >= 0) & (reading_index != owner[attempts.word_index])
