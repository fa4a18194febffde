"""Completes the `Result` of the located words with the rest of the prompt and the rest of the recording."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import groupby, pairwise

import numpy as np

from pyframe._utils.clock import TICKS_PER_SECOND
from pyframe.assessment.attempt_selection import SelectedAttempts, format_speaker_label
from pyframe.assessment.calibration import compute_threshold, sigmoid
from pyframe.assessment.config import ScoringConfig
from pyframe.assessment.processes import list_possible_processes
from pyframe.assessment.result_building import MIN_PAUSE_TICKS, build_word_result
from pyframe.assessment.verdicts import SCORE_DIGITS
from pyframe.audio.preprocessing import PreprocessedAudio
from pyframe.language import PhoneSet, Word
from pyframe.records.reading import is_word_correct
from pyframe.records.results import Attempt, Insertion, InsertionKind, Pause, PhoneResult, Result, WordResult

#: Added speech of more phones than this, about four words, is an aside.
_MAX_ADDED_PHONES = 14
#: Speech outside the assessed words is listed in parts, split at silences of 0.5 s.
_MAX_INSERTION_GAP_TICKS = 50
#: In a longer prompt, equal omitted phones are one record, and equal aspect scores one dict: 100,000 words save 100 MB.
_MAX_UNSHARED_WORDS = 10_000
_OTHER_TALK = "aside", "other_speaker"


def add_unread_words(
    result: Result,
    word_indices: Sequence[int],
    words: Sequence[Word],
    phone_set: PhoneSet,
    config: ScoringConfig | None,
) -> Result:
    """Add the words that were not located, with every phone omitted and a score of 0.

    Args:
        result: That of the located words.
        word_indices: The index in `words` of each of `result.words`.
        words: The whole prompt.
        phone_set: The phones that `words` index.
        config: That of the assessment, or None for an alignment alone.
    """
    if len(word_indices) == len(words):
        return result
    is_mismatch, rating = result.status == "mismatch", 0.0 if config and config.rater else None

    def build_omission(phone: int, time: float) -> PhoneResult:
        omission = PhoneResult(phone_set.names[phone], phone_set.ipa[phone], time, time, error="omission")
        omission.vowel = bool(phone_set.is_vowel[phone])
        if config:
            omission.score, omission.rating = 0.0, rating
            if is_mismatch or config.only is None or phone in config.only:
                omission.accepted, omission.sure = False, not is_mismatch
            else:
                omission.accepted, omission.judged = True, False
        return omission

    is_shared = len(words) > _MAX_UNSHARED_WORDS
    get_omission = cache(build_omission) if is_shared else build_omission
    located, time = dict(zip(word_indices, result.words, strict=True)), result.words[0].start if result.words else 0.0
    word_results, means = [], {"score": 0.0, "rating": rating} if config else {}
    aspects = dict.fromkeys(result.words[0].aspect_scores or (), 0.0) if result.words else {}
    for index, word in enumerate(words):
        if not (word_result := located.get(index)):
            word_result = build_word_result(word, [get_omission(p, time) for p in word.pronunciations[0]], means)
            word_result.aspect_scores = (aspects if is_shared else aspects.copy()) or None
        word_results.append(word_result)
        time = word_results[-1].end
    result = replace(result, words=word_results)
    if config:
        judged = [phone for phone in result.phones if phone.judged is None]
        if judged and not is_mismatch:
            result.message = None
        judged = judged or result.phones
        result.score = round(sum(phone.score or 0 for phone in judged) / len(judged), SCORE_DIGITS)
        if config.rater:
            result.rating = round(sum(phone.rating or 0 for phone in judged) / len(judged), SCORE_DIGITS)
        result.threshold = round(float(sigmoid(compute_threshold(config.strictness))), SCORE_DIGITS)
        result.possible_processes = list_possible_processes(phone_set, _list_phone_ids(words))
    return result


def add_single_attempts(result: Result) -> Result:
    """Give each word that was said its one attempt, in a recording that is a single reading and nothing else."""
    if result.status != "ok":
        return result
    words = [
        replace(word, attempts=[Attempt(word.start, word.end, score=word.score)]) if word.end > word.start else word
        for word in result.words
    ]
    return replace(result, words=words)


def add_attempts(
    result: Result,
    audio: PreprocessedAudio,
    selected: SelectedAttempts,
    scored: dict[int, WordResult],
    phone_set: PhoneSet,
) -> Result:
    """Add every attempt, the speakers, and the speech and the pauses between the assessed words.

    Args:
        result: From `add_unread_words`.
        audio: The whole recording.
        selected: From `select_attempts`.
        scored: The verdicts of the selected speaker's other complete attempts, by their index in `selected.attempts`.
        phone_set: The phones of the tokens.
    """
    attempts, words = selected.attempts, result.words
    has_labels, attempts_by_word = selected.has_several_speakers, dict[int, list[Attempt]]()
    starts, ends = audio.convert_to_seconds(attempts.start, attempts.end)
    for index, word_index in enumerate(attempts.word_index.tolist()):
        attempt = Attempt(float(starts[index]), float(ends[index]))
        attempt.speaker_label = format_speaker_label(int(selected.speaker[index])) if has_labels else None
        attempt.is_imitation = bool(selected.is_imitation[index]) or None
        attempt.is_partial = bool(attempts.is_partial[index]) or None
        if word := words[word_index] if selected.is_assessed[index] else scored.get(index):
            if word.start == word.end:  # the scorer hears none of its phones
                continue
            attempt.start, attempt.end = word.start, word.end
            attempt.score = None if attempt.is_partial else word.score
            attempt.phones = None if selected.is_assessed[index] else word.phones
        attempts_by_word.setdefault(word_index, []).append(attempt)

    own_label = format_speaker_label(selected.selected_speaker) if has_labels else None
    for word_index in sorted(set(range(len(words))) - set(attempts.word_index[selected.is_assessed].tolist())):
        if (word := words[word_index]).end > word.start:  # only the aligner found it
            row = np.searchsorted(audio.tick_indices, word.start * TICKS_PER_SECOND)
            speaker = max(int(selected.tick_speaker[row : row + 1].max(initial=0)), 0)
            label = format_speaker_label(speaker) if has_labels and selected.selected_speaker is None else own_label
            listed = attempts_by_word.setdefault(word_index, [])
            listed.append(Attempt(word.start, word.end, label, score=word.score))
            listed.sort(key=lambda attempt: attempt.start)

    words = [replace(w, attempts=attempts_by_word[i]) if i in attempts_by_word else w for i, w in enumerate(words)]
    result = replace(result, words=words, selected_speaker=own_label)
    result.speaker_selection_confident = selected.is_confident if has_labels else None
    insertions = [*(result.insertions or ()), *_list_unassessed_speech(result, audio, selected, phone_set)]
    result.insertions = sorted(insertions, key=lambda insertion: insertion.start)
    result.pauses = [
        Pause(previous_end, start)
        for (_, previous_end, was_other_talk), (start, _, is_other_talk) in pairwise(_list_reading_spans(result))
        if round((start - previous_end) * TICKS_PER_SECOND) >= MIN_PAUSE_TICKS and not (was_other_talk or is_other_talk)
    ]
    if result.possible_processes is not None:
        names = {phone.phone for word in scored.values() for phone in word.phones}
        other_processes = list_possible_processes(phone_set, map(phone_set.names.index, names))
        result.possible_processes = result.possible_processes | other_processes
    return result


def add_reading_measures(result: Result) -> Result:
    """Add `speaking_rate`, `completeness` and, where `result` has verdicts, `words_correct_per_minute`.

    The last two are 0 for a mismatch.
    """
    said = [word for word in result.words if word.end > word.start and result.status == "ok"]
    result = replace(result, completeness=round(len(said) / len(result.words), SCORE_DIGITS))
    if seconds := _measure_reading_seconds(result):
        syllable_count = sum(bool(phone.vowel) for phone in result.phones if phone.end > phone.start)
        result.speaking_rate = round(syllable_count / seconds, 2)
    if result.threshold is not None:
        correct_count = sum(is_word_correct(word.phones) for word in said)
        result.words_correct_per_minute = round(60 * correct_count / seconds, 1) if said else 0.0
    return result


def _list_phone_ids(words: Sequence[Word]) -> set[int]:
    return {phone for word in words for pronunciation in word.pronunciations for phone in pronunciation}


def _list_reading_spans(result: Result) -> list[tuple[float, float, bool]]:
    """List the start and end of all speech from the first assessed word to the last, with whether it is other talk."""
    spans = [(phone.start, phone.end, False) for phone in result.phones if phone.end > phone.start]
    if not spans:
        return []
    first, last = min(spans)[0], max(spans)[1]
    spans += [
        (i.start, min(i.end, last), i.kind in _OTHER_TALK) for i in result.insertions or () if first <= i.start < last
    ]
    spans, latest_end = sorted(spans), 0.0
    return [(start, latest_end := max(latest_end, end), is_other_talk) for start, end, is_other_talk in spans]


def _measure_reading_seconds(result: Result) -> float:
    """Measure the time from the first assessed word to the last, less other talk and the silence before it."""
    if not (spans := _list_reading_spans(result)):
        return 0.0
    return (
        spans[0][1]
        - spans[0][0]
        + sum(end - before[1] for before, (_, end, is_other) in pairwise(spans) if not is_other)
    )


def _list_unassessed_speech(
    result: Result, audio: PreprocessedAudio, selected: SelectedAttempts, phone_set: PhoneSet
) -> Iterator[Insertion]:
    """Yield the runs of tokens that lie in none of the words and insertions of `result`."""
    tokens, attempts = selected.tokens, selected.attempts
    starts, ends = audio.convert_to_seconds(tokens.start, tokens.end)
    said = [word for word in result.words if word.end > word.start]
    middles, is_listed = (starts + ends) / 2, np.zeros(len(tokens), bool)
    for span in (*said, *(result.insertions or ())):
        is_listed[slice(*np.searchsorted(middles, [span.start, span.end]))] = True
    kinds: list[InsertionKind | None] = [None] * len(tokens)
    token_spans = np.searchsorted(tokens.start, [attempts.start, attempts.end]).T.tolist()
    for (first, last), is_assessed in zip(token_spans, selected.is_assessed.tolist(), strict=True):
        kinds[first:last] = ["attempt"] * (last - first)
        is_listed[first:last] |= is_assessed
    speaker = selected.tick_speaker[(tokens.start + tokens.end) // 2]
    for index in np.flatnonzero(~selected.is_selected(speaker)).tolist():
        kinds[index] = "other_speaker"

    reading = min((word.start for word in said), default=0.0), max((word.end for word in said), default=0.0)
    phone = 1 + tokens.posteriors[:, 1:].argmax(axis=1)
    is_speech = (speaker >= 0) & tokens.is_clear
    for (is_skipped, kind), run in groupby(np.flatnonzero(is_speech).tolist(), lambda i: (is_listed[i], kinds[i])):
        if is_skipped:
            continue
        indices = np.array(list(run))
        for part in np.split(indices, 1 + np.flatnonzero(tokens.pause_ticks[indices[1:]] >= _MAX_INSERTION_GAP_TICKS)):
            start, end = float(starts[part[0]]), float(ends[part[-1]])
            distance = max(reading[0] - end, start - reading[1]) * TICKS_PER_SECOND
            is_aside = kind is None and (len(indices) > _MAX_ADDED_PHONES or distance >= _MAX_INSERTION_GAP_TICKS)
            yield Insertion(
                start, end, [phone_set.names[p] for p in phone[part].tolist()], "aside" if is_aside else kind
            )
