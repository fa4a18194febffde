"""The phone of every tick of the training speech, from its text alone or from the times that came with it."""

from collections.abc import Sequence
from dataclasses import astuple

import numpy as np

from pyframe._utils.cache import digest
from pyframe._utils.clock import convert_to_ticks
from pyframe._utils.errors import InputError, UsageError
from pyframe._utils.serialization import load_or_compute
from pyframe._utils.spans import expand_spans
from pyframe.assessment.viterbi import ViterbiPath
from pyframe.language import SILENCE, PhoneSet
from pyframe.plugin.interfaces import UNLABELLED
from pyframe.records.alignment import PhoneAlignment
from pyframe.records.ratings import MIN_CORRECT_RATING
from pyframe.training.bootstrap import run_flat_start
from pyframe.training.recordings import Recording

#: The key in `Recording.feature_files` of the frames for the flat start. No stream can have this name.
BOOTSTRAP_FEATURE = "(bootstrap)"

type Alignment = ViterbiPath | PhoneAlignment


def bootstrap_alignments(recordings: Sequence[Recording], phone_set: PhoneSet) -> list[ViterbiPath]:
    """Align `recordings`, whose phones are of `phone_set`, with no model at all.

    A second pass with the trained detector is no better: it repeats that detector's errors, and makes it overconfident.
    """

    def align_recordings() -> list[tuple[np.ndarray, ...]]:
        frames = [recording.load_frames(BOOTSTRAP_FEATURE)[: len(recording.tick_indices)] for recording in recordings]
        prompts = [recording.words for recording in recordings]
        return list(map(astuple, run_flat_start(frames, prompts, len(phone_set))))

    files = [[file.name for file in recording.feature_files[BOOTSTRAP_FEATURE]] for recording in recordings]
    key = digest("flat start", files, [recording.prompt_key for recording in recordings], len(phone_set))
    return [ViterbiPath(*arrays) for arrays in load_or_compute(key, align_recordings)]


def label_ticks(recording: Recording, alignment: Alignment, phone_set: PhoneSet) -> np.ndarray:
    """Label each retained tick of `recording`, by its own phone times in `phone_set`, or else by `alignment`.

    Returns:
        Shape `(tick_count,)`. The ticks of a phone that was marked wrong are `UNLABELLED`.
    """
    labels = np.full(len(recording.tick_indices), SILENCE, np.int16)
    if recording.utterance.phone_times:
        _apply_phone_times(labels, recording, phone_set)
    else:
        labels[expand_spans(alignment.start, alignment.end)] = np.repeat(
            alignment.phone, alignment.end - alignment.start
        )
    if recording.ratings:
        is_wrong = recording.ratings.phones < MIN_CORRECT_RATING
        labels[expand_spans(alignment.start[is_wrong], alignment.end[is_wrong])] = UNLABELLED
    return labels


def _apply_phone_times(labels: np.ndarray, recording: Recording, phone_set: PhoneSet) -> None:
    for label, start, end in recording.utterance.phone_times or ():
        try:
            phones = phone_set.fold(label) or (UNLABELLED,)
        except InputError as error:
            raise UsageError(f"{recording.utterance.origin}: {error}") from None
        first, last = np.searchsorted(recording.tick_indices, [convert_to_ticks(start), convert_to_ticks(end)])
        for ticks, phone in zip(np.array_split(labels[first:last], len(phones)), phones, strict=True):
            ticks[:] = phone
