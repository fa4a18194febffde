"""Counts for mispronunciation detection and diagnosis, by the hierarchical evaluation of Li, Qian and Meng (2017).

A wrong phone that is rejected is a true rejection. It is a diagnosis error unless the system names what was said.
The phone error rate compares what the system recognized with what was said, by their edit distance.
"""

from collections import defaultdict
from itertools import chain, zip_longest

import numpy as np

from pyframe._utils.errors import InputError
from pyframe.assessment.diagnosis import diagnose_errors, find_insertions
from pyframe.comparison.trials import Trials
from pyframe.language import SILENCE, PhoneSet
from pyframe.language.variants import compute_edit_distance
from pyframe.plugin.context import Context
from pyframe.plugin.interfaces import Scorer
from pyframe.plugin.scoring import find_alternatives
from pyframe.records.utterance import Utterance

#: `diagnosed` counts the true rejections whose realized phone is known, and `phones` the phones that were said.
COUNT_NAMES = (
    "true_acceptances",
    "false_rejections",
    "false_acceptances",
    "true_rejections",
    "diagnosed",
    "diagnosis_errors",
    "phone_errors",
    "phones",
)
#: The protocol of the phones that annotators transcribed.
TRANSCRIPTIONS = "transcriptions"
#: Stand-ins for a phone id: nothing was said, or something that is no phone of the model.
DELETED, UNKNOWN = SILENCE, -1

#: The inserted phones before each expected phone, by its index. The index after the last is the end of the prompt.
type Insertions = dict[int, list[int]]


def recognize_phones(
    scorer: Scorer, context: Context, is_rejected: np.ndarray, with_insertions: bool
) -> tuple[np.ndarray, Insertions]:
    """Return what a system recognized, from the stage `diagnose_errors`.

    Args:
        scorer: The system's scorer, which may name the alternatives to each phone.
        context: An aligned prompt.
        is_rejected: Shape `(phone_count,)`: the system's verdicts.
        with_insertions: Whether to look for speech that is not in the prompt.

    Returns:
        For each expected phone, its own id if it was accepted, or else another id or `DELETED`; and the insertions.
    """
    recognized, alternatives = context.phone.copy(), find_alternatives(scorer, context)
    for index, diagnosis in diagnose_errors(context, is_rejected, alternatives).items():
        if is_rejected[index]:
            recognized[index] = DELETED if diagnosis.realized_phone is None else diagnosis.realized_phone
    insertions: Insertions = defaultdict(list)
    for span in find_insertions(context, alternatives) if with_insertions else ():
        doubled_midpoints = context.alignment.start + context.alignment.end
        insertions[int(np.searchsorted(doubled_midpoints, span.start + span.end))] += span.phones
    return recognized, insertions


def count_diagnoses(scorer: Scorer, trials: Trials, accepted: np.ndarray) -> dict[str, np.ndarray]:
    """Count a system's outcomes on the swap trials and on the transcribed recordings.

    Args:
        scorer: As for `recognize_phones`.
        trials: The test trials.
        accepted: Shape `(trial_count,)`: 1, 0, or NaN. A protocol with a NaN is left out.

    Returns:
        For each protocol, rows of a recording index and `COUNT_NAMES`.
    """
    corpus, table, counts = trials.corpus, trials.table, {}
    is_rejected, swap_indices = accepted == 0, trials.protocols.get("swaps", np.empty(0, int))
    if len(swap_indices) and not np.isnan(accepted[swap_indices]).any():
        recognized, rejected_indices = table.segments.phone.copy(), swap_indices[is_rejected[swap_indices]]
        for context, indices, phone_index in table.segments[rejected_indices].group_by_context():
            mask = np.zeros(len(context.phone), bool)
            mask[phone_index] = True
            recognized[rejected_indices[indices]] = recognize_phones(scorer, context, mask, False)[0][phone_index]
        outcomes = _classify_phones(table.is_wrong, is_rejected, table.realized_phone, recognized)
        outcomes = np.column_stack([outcomes, recognized != table.realized_phone, np.ones(len(outcomes))])
        counts["swaps"] = trials.sum_by_recording(table.segments.utterance[swap_indices], outcomes[swap_indices])

    transcribed = [index for index, utterance in enumerate(corpus.utterances) if utterance.transcribed_phones]
    spans = [slice(*corpus.segment_offsets[index : index + 2]) for index in transcribed]
    if transcribed and not any(np.isnan(accepted[span]).any() for span in spans):
        rows = []
        for index, span in zip(transcribed, spans, strict=True):
            utterance, context = corpus.utterances[index], corpus.contexts[index]
            recognition = recognize_phones(scorer, context, is_rejected[span], utterance.inserted_phones is not None)
            rows.append(count_transcribed(utterance, context.phone, is_rejected[span], *recognition, corpus.phone_set))
        counts[TRANSCRIPTIONS] = trials.sum_by_recording(np.array(transcribed), np.array(rows))
    return counts


def count_transcribed(
    utterance: Utterance,
    expected: np.ndarray,
    is_rejected: np.ndarray,
    recognized: np.ndarray,
    recognized_insertions: Insertions,
    phone_set: PhoneSet,
) -> np.ndarray:
    """Compare one recording's verdicts with its annotation.

    A phone is wrong if its transcription is another phone, is accented, is empty or is unknown. An annotated insertion
    is a wrong phone too, and an insertion that only the system found is a false rejection.

    Args:
        utterance: An entry with `transcribed_phones`.
        expected: Shape `(phone_count,)`: the ids of the prompt's phones.
        is_rejected: Shape `(phone_count,)`.
        recognized: Shape `(phone_count,)`, from `recognize_phones`.
        recognized_insertions: From `recognize_phones`.
        phone_set: The phones that the ids index.

    Returns:
        Shape `(len(COUNT_NAMES),)`.
    """
    labels = list(chain.from_iterable(utterance.transcribed_phones or ()))
    expected_labels = " ".join(utterance.phones or ()).split()
    realized = np.array(
        [
            phone if label and label.removesuffix("*") == expected_label else _parse_label(label, phone_set)
            for label, expected_label, phone in zip(labels, expected_labels, expected.tolist(), strict=True)
        ]
    )
    is_wrong = (realized != expected) | np.array([bool(label and label.endswith("*")) for label in labels])
    counts = _classify_phones(is_wrong, is_rejected, realized, recognized).sum(axis=0)

    realized_insertions: Insertions = defaultdict(list)
    for index, label in utterance.inserted_phones or ():
        realized_insertions[index].append(_parse_label(label, phone_set))
    for index in realized_insertions.keys() | recognized_insertions.keys():
        pairs = zip_longest(realized_insertions[index], recognized_insertions.get(index, ()), fillvalue=DELETED)
        inserted, detected = np.array(list(pairs)).T
        counts += _classify_phones(inserted != DELETED, detected != DELETED, inserted, detected).sum(axis=0)

    reference, hypothesis = _join_phones(realized, realized_insertions), _join_phones(recognized, recognized_insertions)
    error_count = 0 if reference == hypothesis else compute_edit_distance(reference, hypothesis)
    return np.append(counts, [error_count, len(reference)])


def _classify_phones(
    is_wrong: np.ndarray, is_rejected: np.ndarray, realized: np.ndarray, recognized: np.ndarray
) -> np.ndarray:
    """Return shape `(phone_count, 6)`: indicators of the first six `COUNT_NAMES`."""
    is_diagnosed = is_wrong & is_rejected & (realized != UNKNOWN)
    outcome = 2 * is_wrong + is_rejected
    return np.column_stack([outcome[:, None] == np.arange(4), is_diagnosed, is_diagnosed & (recognized != realized)])


def _join_phones(phones: np.ndarray, insertions: Insertions) -> tuple[int, ...]:
    slots = ([*insertions.get(index, ()), phone] for index, phone in enumerate([*phones.tolist(), DELETED]))
    return tuple(phone for phone in chain.from_iterable(slots) if phone != DELETED)


def _parse_label(label: str | None, phone_set: PhoneSet) -> int:
    if label is None or not (name := label.removesuffix("*")):
        return DELETED if label == "" else UNKNOWN
    try:
        phones = phone_set.fold(name)
    except InputError:
        return UNKNOWN
    return phones[0] if len(phones) == 1 else UNKNOWN
