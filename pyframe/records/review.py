"""A person's review of a result: overruled verdicts and picked attempts, as the HTML report saves them."""

import os
from collections.abc import Iterable
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any, NotRequired, TypedDict

from pyframe._utils.errors import InputError
from pyframe.records.observations import OMITTED, Observation, list_observations
from pyframe.records.reading import find_assessed_attempt, is_word_correct
from pyframe.records.results import PhoneResult, Result, WordResult

#: As `build_result` rounds a mean of scores and a rate.
_SCORE_DIGITS, _RATE_DIGITS = 4, 1


class PhoneReview(TypedDict):
    """A person's verdict. `heard` is a phone's name, or "" for an omission. Without it, the diagnosis is retained."""

    accepted: bool
    heard: NotRequired[str | None]
    heard_ipa: NotRequired[str | None]


class WordReview(TypedDict):
    """The changes to one word.

    Attributes:
        word_index: Its index in the result's `words`.
        attempt_index: The index in its `attempts` of the one to assess. Without it, the model's choice is retained.
        phones: Verdicts, by the index of the phone in that attempt.
        is_said: False where the assessed speech was not this speaker's attempt at the word.
    """

    word_index: int
    attempt_index: NotRequired[int | None]
    phones: NotRequired[dict[str, PhoneReview]]
    is_said: NotRequired[bool]


class AudioSource(TypedDict):
    """The fields of the `Utterance` that a reviewed result was computed for. `audio` is relative to the report."""

    audio: str
    start: NotRequired[float]
    end: NotRequired[float | None]
    channel: NotRequired[int | None]
    age: NotRequired[float | None]
    corpus: NotRequired[str | None]


def describe_source(result: Result, page_directory: Path) -> AudioSource | None:
    """Return where the audio of `result` is, seen from `page_directory`, or None if it is not in a file."""
    source = result.source
    if source is None or source.command or result.source_samples is not None:
        return None
    audio = Path(source.audio).parent.resolve() / Path(source.audio).name
    is_same_drive = audio.anchor == page_directory.resolve().anchor
    path = Path(os.path.relpath(audio, page_directory.resolve())) if is_same_drive else audio
    return AudioSource(
        audio=path.as_posix(),
        start=source.start,
        end=source.end,
        channel=source.channel,
        age=source.age,
        corpus=source.corpus,
    )


def apply_review(result: Result, review: Iterable[WordReview], is_checked: bool = False) -> Result:
    """Apply a person's changes.

    Args:
        result: What the model gave.
        review: The changes, at most one for each word.
        is_checked: Whether the person listened to the whole recording, which confirms every other verdict.

    Returns:
        A copy, in which each verdict that the person set or confirmed `is_reviewed`, and is certain.

    Raises:
        InputError: An index does not refer to a word, a scored attempt or a phone of `result`.
    """
    reviewed = deepcopy(result)
    for entry in review:
        word = reviewed.words[_check_index("word_index", entry["word_index"], len(reviewed.words))]
        if not entry.get("is_said", True):
            _mark_unsaid(word)
            continue
        if (attempt_index := entry.get("attempt_index")) is not None:
            _select_attempt(word, _check_index("attempt_index", attempt_index, len(word.attempts or ())))
        observations = list_observations(reviewed, word.phones)
        for key, verdict in entry.get("phones", {}).items():
            index = _check_index("phone index", int(key) if key.isdecimal() else key, len(word.phones))
            word.phones[index] = _overrule_verdict(reviewed, word.phones[index], observations[index], verdict)
    for word in reviewed.words if is_checked else ():
        for phone in word.phones:
            if phone.accepted is not None and phone.judged is not False:
                phone.is_reviewed, phone.sure = True, None if phone.accepted else True
    _update_reading_figures(reviewed, result)
    return reviewed


def _update_reading_figures(reviewed: Result, result: Result) -> None:
    """Set the completeness and the rate of `reviewed`, over the time that the reading took in `result`."""
    if result.completeness is not None and reviewed.words:
        reviewed.completeness = round(fmean(word.end > word.start for word in reviewed.words), _SCORE_DIGITS)
    before, after = (sum(is_word_correct(word.phones) for word in item.words) for item in (result, reviewed))
    if result.words_correct_per_minute is not None and after != before:
        said = [word for word in result.words if word.end > word.start]
        seconds = max(word.end for word in said) - min(word.start for word in said) if said else 0
        rate_per_word = result.words_correct_per_minute / before if before else 60 / seconds if seconds else 0
        reviewed.words_correct_per_minute = round(after * rate_per_word, _RATE_DIGITS)


def _check_index(name: str, index: Any, count: int) -> int:
    if not isinstance(index, int) or not 0 <= index < count:
        raise InputError(f"the review's {name} {index!r:.40} is out of range: there are {count}")
    return index


def _mark_unsaid(word: WordResult) -> None:
    omission: dict[str, Any] = {"accepted": False, "sure": True, "error": "omission", "is_reviewed": True}
    word.phones = [
        PhoneResult(p.phone, p.ipa, word.start, word.start, 0.0, vowel=p.vowel, **omission) for p in word.phones
    ]
    word.end, word.score = word.start, 0.0
    word.rating = word.syllables = word.stress_accepted = word.aspect_scores = None


def _select_attempt(word: WordResult, index: int) -> None:
    """Make the attempt at `index` the assessed one of `word`, and drop the fields that describe the earlier one."""
    selected, assessed = (word.attempts or [])[index], find_assessed_attempt(word)
    if selected is assessed:
        return
    if not selected.phones:
        raise InputError(f"the review selects attempt {index} of {word.text!r:.40}, which has no verdicts")
    if assessed:
        assessed.phones = word.phones
    word.start, word.end, word.score = selected.start, selected.end, selected.score
    word.phones, selected.phones = selected.phones, None
    ratings = [phone.rating for phone in word.phones if phone.rating is not None]
    word.rating = round(fmean(ratings), _SCORE_DIGITS) if ratings else None
    word.syllables = word.stress_accepted = word.aspect_scores = None


def _overrule_verdict(
    result: Result, phone: PhoneResult, observation: Observation, verdict: PhoneReview
) -> PhoneResult:
    heard = verdict.get("heard")
    if not verdict["accepted"] and observation.heard is not None and heard in (None, observation.heard):
        return replace(phone, sure=True, is_reviewed=True)
    cleared: dict[str, Any] = dict.fromkeys(
        ("judged", "sure", "error", "heard", "heard_ipa", "candidates", "differences", "process")
    )
    phone = replace(phone, accepted=verdict["accepted"], is_reviewed=True, **cleared)
    if phone.accepted:
        return phone
    heard = phone.phone if heard is None else heard
    process = next((name for name, cases in observation.opportunities.items() if heard in cases), None)
    if heard == OMITTED:
        return replace(phone, sure=True, error="omission", process=process)
    symbols = (p.ipa if p.phone == heard else p.heard_ipa for p in result.phones if heard in (p.phone, p.heard))
    return replace(
        phone,
        sure=True,
        error="distortion" if heard == phone.phone else "substitution",
        heard=heard,
        heard_ipa=verdict.get("heard_ipa") or next(filter(None, symbols), None),
        process=process,
    )
