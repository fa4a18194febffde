"""The stage `diarize_speakers`: who speaks at each tick. `speaker_clustering` has the model."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from pyframe._utils.spans import expand_spans
from pyframe.assessment.speaker_clustering import Boundary, SpeakerSegments, cluster_speakers
from pyframe.assessment.tokens import decode_tokens
from pyframe.audio.preprocessing import PreprocessedAudio
from pyframe.language import SILENCE, Word
from pyframe.plugin.speaker_feature import SPEAKER_STREAM
from pyframe.plugin.streams import Streams
from pyframe.records.attempts import Attempts

#: A silence of 150 ms is a pause: the closure of a stop is shorter.
_MIN_PAUSE_TICKS = 15
#: Speech with no pause is cut into segments of about a second, so that an interruption is found.
_SEGMENT_TICKS = 100
#: A token is a clear phone from this probability. In the music of the assembled recordings, hardly any reaches it.
_MIN_PHONE_PROBABILITY = 0.6
#: A sound that is shorter than this, and no attempt, is a click or a breath.
_MIN_SOUND_TICKS = 20
#: The fractions by which the two covariances are shrunk toward a sphere. Chosen on held-out training speakers.
_WITHIN_SHRINKAGE, _BETWEEN_SHRINKAGE = 0.5, 0.3
#: The variance of an embedding of `n` ticks is proportional to `1 / n + 1 / _SATURATION_TICKS`.
_SATURATION_TICKS = 150


class Diarizer:
    """How speaker embeddings vary.

    Attributes:
        mean_: The mean embedding, shape `(width,)`.
        projection_: Shape `(width, width)`. It makes the dimensions independent, with a variance of 1 within a speaker
            for a segment of precision 1.
        between_variance_: The variance of speakers in each projected dimension.
    """

    mean_: np.ndarray
    projection_: np.ndarray
    between_variance_: np.ndarray

    def fit(self, speakers: Sequence[tuple[np.ndarray, np.ndarray]]) -> Self:
        """Estimate both covariances.

        Args:
            speakers: For each of several speakers, the result of `embed_segments` for two or more segments.
        """
        means = np.array([np.average(embedding, axis=0, weights=precision) for embedding, precision in speakers])
        pairs = zip(speakers, means, strict=True)
        residuals = np.vstack([(x - mean) * np.sqrt(precision)[:, None] for (x, precision), mean in pairs])
        self.mean_ = means.mean(axis=0)
        within_variance, within_axes = np.linalg.eigh(_shrink_covariance(residuals, _WITHIN_SHRINKAGE))
        whitening = within_axes / np.sqrt(within_variance)
        between = whitening.T @ _shrink_covariance(means - self.mean_, _BETWEEN_SHRINKAGE) @ whitening
        self.between_variance_, between_axes = np.linalg.eigh(between)
        self.projection_ = whitening @ between_axes
        return self


def diarize_speakers(
    diarizer: Diarizer | None,
    audio: PreprocessedAudio,
    streams: Streams,
    attempts: Attempts,
    words: Sequence[Word],
) -> np.ndarray:
    """Tell the speakers of a recording apart.

    Args:
        diarizer: None for a model that has none. All is then one speaker's.
        audio: The recording.
        streams: Those of `audio`.
        attempts: Everyone's attempts. No attempt is divided between speakers.
        words: The prompt.

    Returns:
        Shape `(tick_count,)`: the speaker of each tick, from 0 in order of first speech, or -1 where nobody speaks.
    """
    if diarizer is None:
        return np.zeros(audio.tick_count, np.int64)
    tokens = decode_tokens(streams, audio.tick_indices)
    is_phone_start, is_speech = np.zeros((2, audio.tick_count), bool)
    is_clear = tokens.posteriors[:, SILENCE + 1 :].max(axis=1) > _MIN_PHONE_PROBABILITY
    is_phone_start[tokens.start[is_clear]] = True
    is_speech[expand_spans(tokens.start, tokens.end)] = True
    ticks, starts, boundary = find_segments(is_speech, audio.tick_indices, attempts)
    speakers = np.zeros(len(starts), np.int64)
    if len(starts) > 1:
        embedding, precision = embed_segments(streams[SPEAKER_STREAM], ticks, starts)
        projected = (embedding - diarizer.mean_) @ diarizer.projection_
        spellings = [words[index].text.lower() for index in attempts.word_index.tolist()]
        word_id = np.full(audio.tick_count, -1)
        word_id[attempts.start] = np.unique(spellings, return_inverse=True)[1]
        phone_count = np.add.reduceat(is_phone_start[ticks], starts)
        segments = SpeakerSegments(
            projected, precision, boundary, word_id[ticks[starts]], phone_count, diarizer.between_variance_
        )
        speakers = cluster_speakers(segments)
    tick_speaker = np.full(audio.tick_count, -1)
    tick_speaker[ticks] = np.repeat(speakers, np.diff(starts, append=len(ticks)))
    return tick_speaker


def find_segments(
    is_speech: np.ndarray, tick_indices: np.ndarray, attempts: Attempts
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Cut speech into segments that are each one speaker's: at pauses, at the ends of passages, and every second.

    Args:
        is_speech: Shape `(tick_count,)`. An attempt counts as speech in any case.
        tick_indices: As in `PreprocessedAudio`.
        attempts: None of them is cut.

    Returns:
        The ticks of all segments, the index in those at which each segment begins, and the `Boundary` before each.
    """
    attempt_index = np.full(len(is_speech), -1)
    lengths = attempts.end - attempts.start
    attempt_index[expand_spans(attempts.start, attempts.end)] = np.repeat(np.arange(len(attempts)), lengths)
    ticks = np.flatnonzero(is_speech | (attempt_index >= 0))
    follows_pause = np.diff(tick_indices[ticks], prepend=-np.inf) > _MIN_PAUSE_TICKS
    run_index = np.cumsum(follows_pause | (np.diff(attempt_index[ticks], prepend=-1) != 0))
    ticks = ticks[(attempt_index[ticks] >= 0) | (np.bincount(run_index)[run_index] >= _MIN_SOUND_TICKS)]

    attempt_index = attempt_index[ticks]
    passage_index, word_index = (np.append(x, -1)[attempt_index] for x in (attempts.passage_index, attempts.word_index))
    may_cut = (attempt_index < 0) | (np.diff(attempt_index, prepend=-1) != 0)
    follows_pause = may_cut & (np.diff(tick_indices[ticks], prepend=-np.inf) > _MIN_PAUSE_TICKS)
    starts_run = follows_pause | (np.diff(passage_index, prepend=-1) != 0)
    run_starts = np.flatnonzero(starts_run)
    run_lengths = np.diff(run_starts, append=len(ticks))
    offset, run_length = np.arange(len(ticks)) - np.repeat(run_starts, run_lengths), np.repeat(run_lengths, run_lengths)
    part_index = offset * np.maximum(1, np.round(run_length / _SEGMENT_TICKS)) // run_length
    cuts = np.flatnonzero(may_cut)
    starts = cuts[starts_run[cuts] | (np.diff(part_index[cuts], prepend=0) != 0)]

    passage_start = np.maximum.accumulate(np.arange(len(ticks)) * (np.diff(passage_index, prepend=-1) != 0))
    word, previous_words = word_index[starts], word_index[np.array([starts - 1, passage_start[starts - 1]])]
    is_repetition = (word >= 0) & (word == previous_words).any(axis=0) & (starts > 0)
    boundary = np.where(starts_run[starts], Boundary.PAUSE, Boundary.CONTINUATION)
    return ticks, starts, np.where(is_repetition, Boundary.REPETITION, boundary)


def embed_segments(frames: np.ndarray, ticks: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pool the rows `ticks` of `frames`, shape `(tick_count, width)`, over the segments that begin at `starts`.

    Returns:
        Unit vectors, shape `(segment_count, width)`, and the relative precision of each, which grows with its length.
    """
    sums = np.add.reduceat(frames[ticks], starts).astype(np.float64)
    norms = np.maximum(np.linalg.norm(sums, axis=1, keepdims=True), np.finfo(np.float32).tiny)
    return sums / norms, 1 / (1 + _SATURATION_TICKS / np.diff(starts, append=len(ticks)))


def _shrink_covariance(residuals: np.ndarray, shrinkage: float) -> np.ndarray:
    covariance = residuals.T @ residuals / len(residuals)
    return (1 - shrinkage) * covariance + shrinkage * np.diag(covariance).mean() * np.eye(len(covariance))
