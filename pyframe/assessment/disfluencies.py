"""The stage `add_disfluencies`: the pauses, repetitions and slow stretches behind a lowered fluency rating."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from pyframe._utils.clock import TICKS_PER_SECOND
from pyframe._utils.spans import find_runs
from pyframe.assessment.phrasing import CLAUSE_PAUSE_TICKS, find_punctuation
from pyframe.records.results import Disfluency, Result, WordResult

#: A pause is listed from this many seconds, beyond what a comma calls for. A shorter one moves the rating little.
_MIN_PAUSE_SECONDS = 0.3
#: Words are slow from this many seconds per phone. Natives take 0.09, and the median scored learner 0.15.
_SLOW_SECONDS_PER_PHONE = 0.2
#: The pace is measured over this many words, or over all the words of a shorter sentence.
_SLOW_WINDOW_WORDS = 3


def add_disfluencies(result: Result) -> Result:
    """Return a copy of `result` with its `disfluencies`, or `result` itself if it has no fluency rating."""
    if "fluency" not in (result.aspect_scores or {}):
        return result
    is_sentence_start, is_clause_start = find_punctuation(result.text, [word.character_span for word in result.words])
    sentence_index, clause_index = np.cumsum(is_sentence_start).tolist(), np.cumsum(is_clause_start).tolist()
    spoken = [index for index, word in enumerate(result.words) if word.end > word.start]
    other_talk = np.sort([item.start for item in result.insertions or () if item.kind == "other_speaker"])
    repetitions = sorted(_find_repetitions(result), key=lambda item: item.start)
    repetition_starts, found = np.array([item.start for item in repetitions]), list[Disfluency]()
    pauses = result.pauses or []
    pause_middles = np.array([(pause.start + pause.end) / 2 for pause in pauses])
    phrases = [[result.words[index]] for index in spoken[:1]]
    for previous, index in pairwise(spoken):
        gap = result.words[previous].end, result.words[index].start
        if sentence_index[previous] != sentence_index[index] or np.ptp(np.searchsorted(other_talk, gap)):
            phrases.append([result.words[index]])
            continue
        phrases[-1].append(result.words[index])
        allowance = CLAUSE_PAUSE_TICKS / TICKS_PER_SECOND * (clause_index[previous] != clause_index[index])
        found += repetitions[slice(*np.searchsorted(repetition_starts, gap))]
        found += [
            Disfluency("pause", pause.start, pause.end)
            for pause in pauses[slice(*np.searchsorted(pause_middles, gap))]
            if round(pause.end - pause.start - allowance, 2) >= _MIN_PAUSE_SECONDS
        ]
    found += [stretch for phrase in phrases for stretch in _find_slow_stretches(phrase)]
    return replace(result, disfluencies=sorted(found, key=lambda item: (item.start, item.end)))


def _find_repetitions(result: Result) -> Iterator[Disfluency]:
    """Yield the selected speaker's attempts that were not assessed."""
    for insertion in result.insertions or ():
        if insertion.kind == "attempt":
            yield Disfluency("repetition", insertion.start, insertion.end)


def _find_slow_stretches(words: Sequence[WordResult]) -> Iterator[Disfluency]:
    """Yield the runs of `words`, which are consecutive and spoken, whose phones are slow on average."""
    if len(words) < 2:
        return
    window = np.ones(min(_SLOW_WINDOW_WORDS, len(words)))
    excess = np.array([word.end - word.start - _SLOW_SECONDS_PER_PHONE * len(word.phones) for word in words])
    in_slow_window = np.convolve(np.convolve(excess, window, "valid") > 0, window) > 0
    for first, last in zip(*find_runs(in_slow_window), strict=True):
        slow_indices = first + np.flatnonzero(excess[first:last] > 0)
        yield Disfluency("slow_speech", words[slow_indices[0]].start, words[slow_indices[-1]].end)
