"""The drivers of recognition and of a drill, and the anti-phoneme score of a caller's own candidates."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from pyframe._utils.clock import TICKS_PER_SECOND, convert_to_ticks
from pyframe._utils.errors import InputError
from pyframe.audio.preprocessing import PreprocessedAudio
from pyframe.frontend import Frontend, SpeechDetector, compute_streams, detect_speech
from pyframe.language import SILENCE, PhoneSet
from pyframe.plugin.streams import PHONE_STREAM, Streams
from pyframe.recognition.anti_phoneme import CalibratedAntiPhoneme, convert_log_odds, validate_spans
from pyframe.recognition.candidates import STEP, Candidates, build_unlabelled_segments
from pyframe.recognition.confidence import DrillCalibration
from pyframe.recognition.decoding import Decoder, build_lattice, estimate_confidences
from pyframe.recognition.drill import score_choices
from pyframe.recognition.vocabulary import PathSegment, Vocabulary
from pyframe.records.results import Choice, PhoneResult, Result, WordResult

#: The log odds of a candidate that lies in a long silence, which is not scored: practically zero probability.
_SILENCE_LOG_ODDS = -20.0
#: A candidate may reach this many ticks past the speech or the recording, as rounded times do.
_TOLERANCE_TICKS = 3
#: The encoder misrecognises a clip under 1 s unless it has silence around it. Chosen on held-out speakers.
_MIN_UNPADDED_TICKS = 100
#: A longer recording is split at pauses, and each part is searched as a sentence. 40 s bounds the lattice's memory.
_MAX_SEARCH_TICKS = 4000
#: The window over which silence is averaged to find those pauses. A heuristic: no tuning of it is recorded.
_PAUSE_TICKS = 41


def recognize_utterance(
    frontend: Frontend,
    speech_detector: SpeechDetector,
    decoder: Decoder,
    header: Result,
    samples: np.ndarray,
) -> Result:
    """Find which words were said in a recording.

    Args:
        frontend: The model's features and detectors.
        speech_detector: The model's speech detector.
        decoder: The acoustic models, their weights and the vocabulary.
        header: A result with only its id and speaker.
        samples: The recording, mono at 16 kHz.

    Returns:
        A completed copy of `header`.
    """
    audio = PreprocessedAudio.from_samples(samples)
    header = replace(header, text="", duration=round(audio.duration, 3))
    streams, margin_ticks = _compute_speech_streams(frontend, speech_detector, decoder, audio)
    if streams is None:
        return header.mark_no_speech()
    words: list[WordResult] = []
    for first_row, end_row in pairwise(_find_search_boundaries(streams[PHONE_STREAM][:, SILENCE])):
        lattice = build_lattice(decoder, Candidates.from_rows(streams, decoder.phone_set, first_row, end_row))
        path = decoder.vocabulary.find_best_path(lattice.scores, lattice.pause_scores, decoder.search_config)
        part = _build_words(decoder, audio, path, first_row - margin_ticks)
        if confidences := estimate_confidences(decoder, lattice, path):
            part = [replace(word, confidence=round(value, 3)) for word, value in zip(part, confidences, strict=True)]
        words += part
    return replace(header, words=words, text=" ".join(word.text for word in words))


def drill_utterance(
    frontend: Frontend,
    speech_detector: SpeechDetector,
    decoder: Decoder,
    choices: Mapping[str, Vocabulary],
    header: Result,
    samples: np.ndarray,
) -> Result:
    """Decide which of a few words was said in a recording, if any.

    Args:
        frontend: The model's features and detectors.
        speech_detector: The model's speech detector.
        decoder: The acoustic models and their weights. Its vocabulary is not read.
        choices: Each word's spelling, with its `compile_choice`.
        header: A result with only its id and speaker.
        samples: The recording, mono at 16 kHz.

    Returns:
        A completed copy of `header`, whose `text` is empty for "neither".
    """
    audio = PreprocessedAudio.from_samples(samples)
    header = replace(header, text="", duration=round(audio.duration, 3))
    if audio.tick_count > _MAX_SEARCH_TICKS:
        limit = _MAX_SEARCH_TICKS // TICKS_PER_SECOND
        raise InputError(f"a drill takes one word, and this recording has over {limit} s of sound: use recognize")
    streams, margin_ticks = _compute_speech_streams(frontend, speech_detector, decoder, audio)
    if streams is None:
        return header.mark_no_speech()
    lattice = build_lattice(decoder, Candidates.from_rows(streams, decoder.phone_set, 0, len(streams[PHONE_STREAM])))
    scores = score_choices(lattice, decoder.weights.lm_weight, list(choices.values()))
    calibration = DrillCalibration(**decoder.confidence.drill_ if decoder.confidence else {})
    probabilities = scores.compute_probabilities(calibration)
    rounded = [Choice(text, round(value, 3)) for text, value in zip(choices, probabilities.tolist(), strict=True)]
    result = replace(header, choices=rounded, neither_probability=round(abs(1 - float(probabilities.sum())), 3))
    best_index = int(scores.ratios.argmax())
    best, path = rounded[best_index], scores.paths[best_index]
    if probabilities.sum() < 0.5 or not path:
        return result
    words = _build_words(replace(decoder, vocabulary=choices[best.text]), audio, path, -margin_ticks)
    return replace(
        result, text=best.text, words=[replace(w, text=best.text, confidence=best.probability) for w in words]
    )


def pad_short_recording(decoder: Decoder, audio: PreprocessedAudio) -> tuple[PreprocessedAudio, int]:
    """Return `audio` with the margin of silence that `decoder` gives a short recording, and that margin in ticks."""
    is_short = audio.tick_count < _MIN_UNPADDED_TICKS
    margin_ticks = convert_to_ticks(decoder.acoustic_model.config.margin) if is_short else 0
    return audio.pad_with_silence(margin_ticks) if margin_ticks else audio, margin_ticks


def score_candidates(
    frontend: Frontend,
    phone_set: PhoneSet,
    anti_phoneme: CalibratedAntiPhoneme,
    samples: np.ndarray,
    start: ArrayLike,
    end: ArrayLike,
    prior: float,
) -> np.ndarray:
    """Compute the log probability that each span of a recording is one whole phone.

    Args:
        frontend: The model's features and detectors.
        phone_set: The model's phones.
        anti_phoneme: The anti-phoneme model.
        samples: The recording, mono at 16 kHz.
        start: Shape `(n,)`, in seconds.
        end: Shape `(n,)`, in seconds.
        prior: The fraction of such candidates that are phones.

    Returns:
        Shape `(n,)`.
    """
    audio = PreprocessedAudio.from_samples(samples)
    spans = validate_spans(start, end, audio.duration, "seconds", _TOLERANCE_TICKS / TICKS_PER_SECOND)
    start_tick, end_tick = (np.rint(seconds * TICKS_PER_SECOND).astype(np.int64) for seconds in spans)
    end_tick = np.maximum(end_tick, start_tick + 1)
    rows = np.searchsorted(audio.tick_indices, [start_tick, end_tick])
    is_retained = rows[1] - rows[0] >= np.maximum(end_tick - start_tick - _TOLERANCE_TICKS, 1)
    log_probability = convert_log_odds(np.full(len(start_tick), _SILENCE_LOG_ODDS), prior)
    if is_retained.any():
        order = np.flatnonzero(is_retained)[np.argsort(start_tick[is_retained])]
        segments = build_unlabelled_segments(compute_streams(frontend, audio), phone_set, *rows[:, order])
        log_probability[order] = anti_phoneme.compute_log_probability(segments, prior)
    return log_probability


def _compute_speech_streams(
    frontend: Frontend, speech_detector: SpeechDetector, decoder: Decoder, audio: PreprocessedAudio
) -> tuple[Streams | None, int]:
    """Return the streams to search, or None if `audio` holds no speech, and the ticks of margin that precede it."""
    streams = compute_streams(frontend, audio)
    if not detect_speech(speech_detector, audio, streams):
        return None, 0
    # Only after speech detection, because noise with silence around it passes for a word.
    padded, margin_ticks = pad_short_recording(decoder, audio)
    return compute_streams(frontend, padded) if margin_ticks else streams, margin_ticks


def _find_search_boundaries(log_silence: np.ndarray) -> list[int]:
    """Split at the centre of the clearest pause in the last three quarters of each `_MAX_SEARCH_TICKS` rows."""
    boundaries = [0]
    while len(log_silence) - boundaries[-1] > _MAX_SEARCH_TICKS:
        first_row = boundaries[-1] + _MAX_SEARCH_TICKS // 4
        silence = np.exp(log_silence[first_row : boundaries[-1] + _MAX_SEARCH_TICKS])
        smoothed = np.convolve(silence, np.bartlett(_PAUSE_TICKS), "valid")
        boundaries.append(first_row + _PAUSE_TICKS // 2 + int(smoothed.argmax()))
    return [*boundaries, len(log_silence)]


def _build_words(
    decoder: Decoder, audio: PreprocessedAudio, path: list[PathSegment], first_tick: int
) -> list[WordResult]:
    """Convert `path`, whose step 0 is the retained tick `first_tick` of `audio`, to timed words."""
    spans = first_tick + STEP * np.array([segment[1:3] for segment in path], np.int64).reshape(-1, 2)
    starts, ends = audio.convert_to_seconds(*_clip_spans(spans, audio.tick_count).T)
    words, phones = [], []
    for (phone, _, _, word), start, end in zip(path, starts.tolist(), ends.tolist(), strict=True):
        phones.append(PhoneResult(decoder.phone_set.names[phone], decoder.phone_set.ipa[phone], start, end))
        if word is not None:
            words.append(WordResult(decoder.vocabulary.words[word], phones[0].start, end, phones=phones))
            phones = []
    return words


def _clip_spans(spans: np.ndarray, tick_count: int) -> np.ndarray:
    """Move the `(phone_count, 2)` boundaries that lie in a margin into the recording, leaving each phone a tick."""
    earliest = np.arange(len(spans))[:, None] + [0, 1]
    return spans.clip(earliest, earliest + tick_count - len(spans)).clip(0, tick_count)
