"""Converts the records of the stages to a `Result`: ids to names, ticks to seconds, and phones to word means."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from pyframe._utils.clock import TICKS_PER_SECOND
from pyframe._utils.spans import find_runs
from pyframe.assessment.boundaries import refine_boundaries
from pyframe.assessment.diagnosis import Diagnosis, InsertedSpan
from pyframe.assessment.processes import list_possible_processes
from pyframe.assessment.verdicts import SCORE_DIGITS, Verdicts
from pyframe.audio.preprocessing import PreprocessedAudio
from pyframe.language import PhoneSet, Word
from pyframe.plugin.context import Context
from pyframe.records.alignment import PhoneAlignment
from pyframe.records.results import Attempt, Candidate, Insertion, Pause, PhoneResult, Result, Syllable, WordResult

#: 150 ms. A shorter silence may be the closure of a stop.
MIN_PAUSE_TICKS = 15
#: The weight of a phone without a verdict in a mean. It matters only where no phone of the word has one.
_UNJUDGED_WEIGHT = 1e-9


def build_result(
    header: Result,
    audio: PreprocessedAudio,
    context: Context,
    insertions: Sequence[InsertedSpan],
    diagnoses: Mapping[int, Diagnosis],
    verdicts: Verdicts | None,
) -> Result:
    """Complete a copy of `header`.

    Args:
        header: The id, status, speaker and text.
        audio: The recording, for the times of its ticks.
        context: The aligned prompt.
        insertions: From `find_insertions`.
        diagnoses: From `diagnose_errors`.
        verdicts: From `apply_thresholds`, or None for an alignment alone.
    """
    alignment, phone_set = context.alignment, context.phone_set
    starts, ends = audio.convert_to_seconds(alignment.start, alignment.end)
    phone_fields = _describe_verdicts(verdicts) if verdicts else [{} for _ in starts]
    for index, diagnosis in diagnoses.items():
        phone_fields[index] |= _describe_diagnosis(diagnosis, int(context.phone[index]), phone_set)
    is_vowel = phone_set.is_vowel.tolist()
    phones = [
        PhoneResult(phone_set.names[phone], phone_set.ipa[phone], start, end, vowel=is_vowel[phone], **fields)
        for phone, start, end, fields in zip(
            context.phone.tolist(), starts.tolist(), ends.tolist(), phone_fields, strict=True
        )
    ]

    result_fields, word_fields = _aggregate_verdicts(verdicts, context) if verdicts else ({}, [{}] * len(context.words))
    word_spans = pairwise(alignment.word_boundaries.tolist())
    words = [
        build_word_result(word, phones[first:last], fields)
        for word, (first, last), fields in zip(context.words, word_spans, word_fields, strict=True)
    ]

    if verdicts:
        result_fields["possible_processes"] = list_possible_processes(phone_set, context.phone.tolist())
    return replace(
        header,
        words=words,
        insertions=[_describe_insertion(insertion, audio, phone_set) for insertion in insertions],
        pauses=_find_pauses(alignment, audio),
        **result_fields,
    )


def refine_times(result: Result, samples: np.ndarray) -> None:
    """Apply `refine_boundaries` to every span of `result` at once, in place. `samples` is its recording, at 16 kHz."""
    attempts = [attempt for word in result.words for attempt in word.attempts or ()]
    spans: list[WordResult | PhoneResult | Syllable | Attempt | Insertion | Pause] = [*result.words, *result.phones]
    spans += (syllable for word in result.words for syllable in word.syllables or ())
    spans += (*attempts, *(phone for attempt in attempts for phone in attempt.phones or ()))
    spans += (*(result.insertions or ()), *(result.pauses or ()))
    times = np.array(sorted({time for span in spans for time in (span.start, span.end)}))
    refined = dict(zip(times.tolist(), refine_boundaries(samples, times, times[:0])[0].tolist(), strict=True))
    starts, ends = [refined[span.start] for span in spans], [refined[span.end] for span in spans]
    for span, start, end in zip(spans, starts, ends, strict=True):  # a record may be listed more than once
        span.start, span.end = start, end
    min_seconds = MIN_PAUSE_TICKS / TICKS_PER_SECOND
    result.pauses = [pause for pause in result.pauses or () if round(pause.end - pause.start, 3) >= min_seconds]


def build_word_result(word: Word, phones: list[PhoneResult], fields: Mapping[str, Any]) -> WordResult:
    """Return the result of `word`, whose times are those of its `phones`, with the scores in `fields`."""
    if phones[0].start != phones[-1].end and all(phone.start == phone.end for phone in phones):
        phones = [replace(phone, start=phones[0].start, end=phones[0].start) for phone in phones]
    return WordResult(
        word.text,
        phones[0].start,
        phones[-1].end,
        guessed=word.guessed or None,
        phones=phones,
        character_span=word.character_span and list(word.character_span),
        is_heteronym=word.is_heteronym or None,
        **fields,
    )


def _describe_verdicts(verdicts: Verdicts) -> list[dict[str, Any]]:
    fields: list[dict[str, Any]] = [{"score": score, "accepted": True} for score in verdicts.scores.tolist()]
    for index in np.flatnonzero(~verdicts.is_judged).tolist():
        fields[index]["judged"] = False
    for index in np.flatnonzero(verdicts.is_rejected).tolist():
        fields[index] |= {"accepted": False, "sure": bool(verdicts.is_sure[index])}
    if verdicts.ratings:
        for phone_fields, rating in zip(fields, verdicts.ratings.phones.round(SCORE_DIGITS).tolist(), strict=True):
            phone_fields["rating"] = rating
    return fields


def _describe_diagnosis(diagnosis: Diagnosis, expected_phone: int, phone_set: PhoneSet) -> dict[str, Any]:
    fields: dict[str, Any] = {"error": diagnosis.error, "process": diagnosis.process}
    if (realized_phone := diagnosis.realized_phone) is not None:
        fields["heard"], fields["heard_ipa"] = phone_set.names[realized_phone], phone_set.ipa[realized_phone]
        fields["differences"] = phone_set.differences(expected_phone, realized_phone)
        fields["candidates"] = [
            Candidate(phone_set.names[phone], round(probability, 3))
            for phone, probability in diagnosis.candidates.items()
        ]
    return fields


def _describe_insertion(insertion: InsertedSpan, audio: PreprocessedAudio, phone_set: PhoneSet) -> Insertion:
    start, end = audio.convert_to_seconds(np.array(insertion.start), np.array(insertion.end))
    return Insertion(float(start), float(end), [phone_set.names[phone] for phone in insertion.phones])


def _aggregate_verdicts(verdicts: Verdicts, context: Context) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """Return the fields of the recording and of each word. Means are over the phones that have a verdict."""
    result_fields: dict[str, Any] = {"threshold": verdicts.threshold}
    word_fields: list[dict[str, Any]] = [{} for _ in context.words]
    if not verdicts.is_judged.any():
        result_fields["message"] = "the text has none of the phones to judge"
    ratings, weights = verdicts.ratings, np.where(verdicts.is_judged, 1, _UNJUDGED_WEIGHT)
    for name, values in ({"score": verdicts.scores} | ({"rating": ratings.phones} if ratings else {})).items():
        result_fields[name] = round(float(np.average(values, weights=weights)), SCORE_DIGITS)
        means = np.bincount(context.word_index, values * weights) / np.bincount(context.word_index, weights)
        for fields, mean in zip(word_fields, means.round(SCORE_DIGITS).tolist(), strict=True):
            fields[name] = mean
    if ratings and ratings.utterance:
        result_fields["aspect_scores"] = {aspect: round(value, 2) for aspect, value in ratings.utterance.items()}
    if ratings and ratings.words:
        for index, fields in enumerate(word_fields):
            fields["aspect_scores"] = {aspect: round(float(row[index]), 2) for aspect, row in ratings.words.items()}
    return result_fields, word_fields


def _find_pauses(alignment: PhoneAlignment, audio: PreprocessedAudio) -> list[Pause]:
    """Find the silences between the first and the last realized phone."""
    is_realized, is_pause = alignment.is_realized, alignment.pause_mask.copy()
    if not is_realized.any():
        return []
    is_pause[: alignment.start[is_realized][0]] = is_pause[alignment.end[is_realized][-1] :] = False
    return [
        Pause(float(start), float(end))
        for start, end in zip(*audio.convert_to_seconds(*find_runs(is_pause)), strict=True)
        if round((end - start) * TICKS_PER_SECOND) >= MIN_PAUSE_TICKS
    ]
