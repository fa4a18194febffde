"""The stage `diagnose_errors`: what was said in place of each rejected phone, and what was added."""

from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

import numpy as np

from pyframe._utils.spans import find_runs
from pyframe.assessment.alignment import MIN_PHONE_TICKS
from pyframe.language import SILENCE
from pyframe.plugin.context import Context
from pyframe.plugin.interfaces import Alternatives
from pyframe.plugin.streams import PHONE_STREAM
from pyframe.records.alignment import MIN_OTHER_SPEECH_TICKS
from pyframe.records.results import ErrorKind

#: A result lists at most this many candidates, and none below this probability: more would not help a reader.
_MAX_CANDIDATE_COUNT, _MIN_CANDIDATE_PROBABILITY = 3, 0.02


@dataclass(frozen=True)
class Diagnosis:
    """The error in one phone.

    Attributes:
        error: Its kind.
        process: The phonological process that it is a case of, such as "gliding".
        realized_phone: The id of the phone that was heard. None for an omission.
        candidates: The probability of the likeliest phones, by id, in descending order.
    """

    error: ErrorKind
    process: str | None = None
    realized_phone: int | None = None
    candidates: dict[int, float] = field(default_factory=dict)


class InsertedSpan(NamedTuple):
    """The ticks `start:end` of speech that is not in the prompt, and the ids of the phones that were heard in them."""

    start: int
    end: int
    phones: list[int]


def diagnose_errors(
    context: Context,
    is_rejected: np.ndarray,
    alternatives: Alternatives | None = None,
    is_judged: np.ndarray | bool = True,
) -> dict[int, Diagnosis]:
    """Diagnose each phone that is rejected, or that the aligner gave no time.

    Args:
        context: The aligned prompt.
        is_rejected: Shape `(phone_count,)`.
        alternatives: The scorer's, from `find_alternatives`. Without them, each segment's posteriors decide.
        is_judged: Shape `(phone_count,)`: the phones that got a verdict.

    Returns:
        The diagnoses, by the index of their phone.
    """
    alignment, phone_set, diagnoses = context.alignment, context.phone_set, {}
    # Where the aligner found nothing, a phone that the scorer accepts or hears is there all the same.
    is_realized = alignment.is_realized | (is_judged & ~is_rejected)
    if alternatives:
        is_realized |= alternatives.substitutions.argmax(axis=1) != SILENCE
    for index in np.flatnonzero(is_realized & is_rejected).tolist():
        if alternatives:
            probabilities = alternatives.substitutions[index]
        else:
            ticks = slice(alignment.start[index], alignment.end[index])
            probabilities = estimate_phone_probabilities(context.streams[PHONE_STREAM][ticks])
        ranked = np.argsort(-probabilities, kind="stable").tolist()
        if ranked[0] == SILENCE:
            is_realized[index] = False
            continue
        likeliest = [phone for phone in ranked if phone != SILENCE][:_MAX_CANDIDATE_COUNT]
        candidates = {p: float(probabilities[p]) for p in likeliest if probabilities[p] >= _MIN_CANDIDATE_PROBABILITY}
        expected, realized = int(context.phone[index]), ranked[0]
        if realized == expected:
            diagnoses[index] = Diagnosis("distortion", None, expected, candidates)
        else:
            diagnoses[index] = Diagnosis("substitution", phone_set.process(expected, realized), realized, candidates)
    for index in np.flatnonzero(~is_realized).tolist():
        diagnoses[index] = Diagnosis("omission", _name_deletion_process(context, is_realized, index))
    return diagnoses


def estimate_phone_probabilities(log_posteriors: np.ndarray) -> np.ndarray:
    """Estimate which phone one segment is. Its middle weighs most, since its ends overlap its neighbours.

    Args:
        log_posteriors: Shape `(tick_count, phones)`.

    Returns:
        Shape `(phones,)`, with 0 for silence.
    """
    weights = np.hanning(len(log_posteriors) + 2)[1:-1]
    mass = weights @ np.exp(log_posteriors)
    mass[SILENCE] = 0
    return mass / mass.sum()


def find_insertions(context: Context, alternatives: Alternatives | None = None) -> list[InsertedSpan]:
    """Find the speech in a recording that is not in its prompt.

    Args:
        context: The aligned prompt. Its alignment gives the longer spans of other talk.
        alternatives: The scorer's. They decide on single added phones, in place of the alignment.

    Returns:
        The spans, in order of time.
    """
    alignment, insertions = context.alignment, []
    for start, end in zip(*find_runs(alignment.insertion_mask), strict=True):
        best_phones = context.streams[PHONE_STREAM][start:end].argmax(axis=1).tolist()
        sustained = [p for p, run in groupby(best_phones) if p != SILENCE and len(list(run)) >= MIN_PHONE_TICKS]
        if sustained and (alternatives is None or end - start > MIN_OTHER_SPEECH_TICKS):
            insertions.append(InsertedSpan(int(start), int(end), [phone for phone, _ in groupby(sustained)]))
    if alternatives is None:
        return insertions
    is_taken = np.zeros(len(alignment.insertion_mask), bool)
    for span in insertions:
        is_taken[span.start : span.end] = True
    inserted_phone = alternatives.insertions.argmax(axis=1)
    for gap in np.flatnonzero(inserted_phone != SILENCE).tolist():
        span = _locate_insertion(context, gap, int(inserted_phone[gap]))
        if not is_taken[span.start : span.end].any():
            is_taken[span.start : span.end] = True
            insertions.append(span)
    return sorted(insertions)


def _locate_insertion(context: Context, gap: int, phone: int) -> InsertedSpan:
    """Find the peak of `phone` between the middles of the expected phones `gap - 1` and `gap`."""
    alignment, log_posteriors = context.alignment, context.streams[PHONE_STREAM]
    first = (alignment.start[gap - 1] + alignment.end[gap - 1]) // 2 if gap else 0
    last = (alignment.start[gap] + alignment.end[gap]) // 2 if gap < len(alignment.phone) else len(log_posteriors)
    first = min(first, len(log_posteriors) - 1)
    posterior = np.exp(log_posteriors[first : max(last, first + 1), phone])
    starts, ends = find_runs(posterior >= posterior.max() / 2)
    run = np.searchsorted(ends, posterior.argmax(), "right")
    return InsertedSpan(int(first + starts[run]), int(first + ends[run]), [phone])


def _name_deletion_process(context: Context, is_realized: np.ndarray, index: int) -> str | None:
    """Name the process by which the consonant at `index` is missing from a word of which something was said."""
    word_index = context.word_index[index]
    start, end = np.searchsorted(context.word_index, [word_index, word_index + 1])
    is_vowel, is_realized, index = (
        context.phone_set.is_vowel[context.phone[start:end]],
        is_realized[start:end],
        index - start,
    )
    if is_vowel[index] or not is_realized.any():
        return None
    if (is_realized & ~is_vowel)[max(index - 1, 0) : index + 2].any():
        return "cluster reduction"
    return "consonant deletion" if is_vowel[index:].any() else "final consonant deletion"
