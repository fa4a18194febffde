"""Keeps the test speakers and recordings apart from everything that was trained on."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path

import numpy as np

from pyframe._utils.cache import digest
from pyframe._utils.errors import InputError, UsageError
from pyframe._utils.parallel import parallel_map
from pyframe._utils.progress import log, track
from pyframe._utils.serialization import load_or_compute
from pyframe.audio.reading import read_utterance
from pyframe.comparison.fingerprints import (
    Fingerprint,
    FingerprintIndex,
    Match,
    compute_fingerprint,
    compute_phase_correlation,
)
from pyframe.model.checkpoint import ModelCheckpoint
from pyframe.records.utterance import Utterance
from pyframe.training.speakers import get_speaker_id, list_speakers, match_speakers, merge_speakers

#: A message names this many speakers or recordings, so that it fits on a line.
_MAX_NAME_COUNT = 3


def check_leakage(
    train: Sequence[Utterance], test: Sequence[Utterance], model: ModelCheckpoint | None, allowed: bool
) -> list[str]:
    """Refuse test speakers and recordings that were trained on.

    Args:
        train: The training corpus.
        test: The test corpus.
        model: A model whose training speakers may not be in `test` either.
        allowed: Whether to warn of an overlap, in place of raising UsageError.

    Returns:
        The warnings.
    """
    speakers = {"are in the training corpus too": list_speakers(train)}
    if model:
        known = merge_speakers(model.trained_on["detector_speakers"], model.trained_on["scorer_speakers"])
        speakers["are among those that the model was trained on"] = known
    overlaps = []
    for description, trained in speakers.items():
        if shared := {get_speaker_id(utterance)[1] for utterance in compress(test, match_speakers(test, trained))}:
            overlaps.append(f"test speakers {description} ({_format_names(sorted(shared))})")
    if not overlaps and (copies := find_copies(train, test)):
        names = [f"{copy.id} has the sound of {original.id}" for copy, original in copies]
        overlaps.append(f"test recordings are in the training corpus too ({_format_names(names)})")
    if overlaps and not allowed:
        raise UsageError(f"{overlaps[0]}, so the figures would be too good: test on others, or pass --allow-overlap")
    for overlap in overlaps:
        log.warning("%s", overlap)
    return overlaps


def find_copies(train: Sequence[Utterance], test: Sequence[Utterance]) -> list[tuple[Utterance, Utterance]]:
    """Find test recordings with the sound of a training recording. One that cannot be read is no copy.

    Args:
        train: The training corpus.
        test: The test corpus.

    Returns:
        Each copy in `test`, with its original in `train`.
    """
    if not train or not test:
        return []
    utterances = [*train, *test]
    keys = list(map(_compute_audio_key, utterances))

    def search_index() -> list[list[int]]:
        loaded = parallel_map(lambda pair: _load_fingerprint(*pair), zip(utterances, keys, strict=True))
        fingerprints = list(track(loaded, "Fingerprinting", len(utterances)))
        index = FingerprintIndex(fingerprints[: len(train)])
        return [
            [test_index, match.recording_index]
            for test_index, match in enumerate(map(index.find_match, fingerprints[len(train) :]))
            if match and _verify_match(test[test_index], train[match.recording_index], match)
        ]

    pairs = load_or_compute(digest("copies", len(train), keys), search_index) if all(keys) else search_index()
    return [(test[copy], train[original]) for copy, original in pairs]


def _compute_audio_key(utterance: Utterance) -> str | None:
    """Return a cache key from the file's status, so that a rerun reads no audio. A command's output has none."""
    if utterance.command:
        return None
    try:
        status = Path(utterance.audio).stat()
    except OSError, ValueError:
        return "unreadable"
    version = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    selection = utterance.start, utterance.end, utterance.channel, utterance.problem
    return digest("fingerprint", str(utterance.audio), version, repr(selection))


def _load_fingerprint(utterance: Utterance, key: str | None) -> Fingerprint:
    def compute_arrays() -> list[np.ndarray]:
        return list(compute_fingerprint(read_utterance(utterance)))

    try:
        return Fingerprint(*(load_or_compute(key, compute_arrays) if key else compute_arrays()))
    except InputError:  # feature extraction names the recording, and leaves it out
        return compute_fingerprint(np.zeros(0, np.float32))


def _verify_match(query: Utterance, recording: Utterance, match: Match) -> bool:
    """Read the interval `match` of both utterances, and test whether they have the same waveform."""
    waveforms = []
    for utterance, match_start in (query, match.query_start), (recording, match.recording_start):
        start = utterance.start + match_start
        interval = replace(utterance, start=start, end=start + match.duration, word_times=None, phone_times=None)
        waveforms.append(read_utterance(interval))
    return compute_phase_correlation(*waveforms) >= match.phase_threshold


def _format_names(names: Sequence[str]) -> str:
    omitted_count = len(names) - _MAX_NAME_COUNT
    return ", ".join(names[:_MAX_NAME_COUNT]) + (f" and {omitted_count} more" if omitted_count > 0 else "")
