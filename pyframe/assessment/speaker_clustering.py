"""Groups segments by speaker: a two-covariance model of embeddings in a hidden Markov model of turns, as in VBx
(Landini et al., 2022).

    speaker ~ N(0, diag(between_variance)),    embedding ~ N(speaker, I / precision)

All segments start as one speaker's. A group is split in two only where both of these hold:

- The evidence for two speakers outweighs the cost of describing their turns. This protects a short recording.
- The two means lie further apart than one speaker's do in two manners of speaking. This protects a long one, in which
  any change of pitch or of effort is significant.

Each word that one side says after the other is evidence for both. A split that divides a reading needs more distance,
because half of the words would go unassessed if it were wrong.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum

import numpy as np


class Boundary(IntEnum):
    """What lies between a segment and the one before it."""

    CONTINUATION = 0
    PAUSE = 1
    #: The segment says again the last word, or the start of the passage, that came directly before it.
    REPETITION = 2


# The constants were chosen on assembled recordings of held-out training speakers.
#: For each `Boundary`, the pseudo-counts of the same speaker and of a change, where there are two speakers.
_CHANGE_PRIOR = np.array([[20.0, 0.4], [1.0, 0.7], [0.4, 1.2]])
#: The dimensions of an embedding are not independent Gaussians, so log likelihoods are scaled by this.
_LIKELIHOOD_SCALE = 0.4
#: The variance of one speaker's mean from one manner of speaking to another, in each dimension.
_STYLE_VARIANCE = 0.9
#: In nats: the lowest evidence and separation of any split, and the lowest separation of one that divides a reading.
_MIN_EVIDENCE, _MIN_SEPARATION, _MIN_READER_SEPARATION = 16.0, 1.0, 4.0
#: A split divides a reading if this fraction of each side's segments are attempts.
_MIN_READER_FRACTION = 0.3
#: A speaker has said at least this many clear phones. Music and coughs have next to none.
_MIN_PHONE_COUNT = 3
#: In nats: what a repetition by the other side adds to the evidence and to the separation, and the most that count.
#: The first may be chance, and each repetition by the same side cancels one.
_REPETITION_EVIDENCE, _REPETITION_SEPARATION, _MAX_REPETITION_COUNT = 8.0, 2.0, 5
_ITERATION_COUNT = 6
#: A group that reads in turns has about this many. It bounds the time.
MAX_SPEAKER_COUNT = 8


@dataclass(frozen=True)
class SpeakerSegments:
    """Segments in order of time.

    Attributes:
        embedding: Shape `(segment_count, dimension)`, with independent dimensions.
        precision: Shape `(segment_count,)`: the inverse of each embedding's variance about its speaker.
        boundary: Shape `(segment_count,)`: the `Boundary` before each.
        word_id: Shape `(segment_count,)`: the word that each begins with, equal for one spelling. -1 is other talk.
        phone_count: Shape `(segment_count,)`: the number of phones that were heard clearly in each.
        between_variance: Shape `(dimension,)`: the variance of speakers.
    """

    embedding: np.ndarray
    precision: np.ndarray
    boundary: np.ndarray
    word_id: np.ndarray
    phone_count: np.ndarray
    between_variance: np.ndarray

    def select_segments(self, indices: np.ndarray) -> SpeakerSegments:
        """Return the segments `indices`, which ascend. One whose predecessor is left out follows a pause."""
        has_predecessor, original_boundary = np.diff(indices, prepend=-1) == 1, self.boundary[indices]
        boundary = np.where(has_predecessor, original_boundary, Boundary.PAUSE)
        return SpeakerSegments(
            self.embedding[indices],
            self.precision[indices],
            boundary,
            self.word_id[indices],
            self.phone_count[indices],
            self.between_variance,
        )


def cluster_speakers(segments: SpeakerSegments) -> np.ndarray:
    """Return the speaker of each of `segments`, numbered from 0 in order of first speech.

    A segment with neither an attempt nor a clear phone may be music or a cough. It takes no part in the clustering, and
    goes to the nearest speaker.
    """
    is_speech = (segments.word_id >= 0) | (segments.phone_count > 0)
    pending, groups = [np.flatnonzero(is_speech)], list[np.ndarray]()
    while pending:
        indices = pending.pop(0)
        may_split = len(indices) > 1 and len(pending) + len(groups) + 2 <= MAX_SPEAKER_COUNT
        if may_split and (is_second := _find_split(segments.select_segments(indices))) is not None:
            pending += [indices[~is_second], indices[is_second]]
        else:
            groups.append(indices)
    groups.sort(key=lambda group: group[:1].tolist())
    membership = np.array([np.isin(np.arange(len(is_speech)), indices) for indices in groups])
    log_likelihoods = np.array([_predict_segments(segments, row) for row in membership])
    return np.where(is_speech, membership.argmax(axis=0), log_likelihoods.argmax(axis=0))


def _find_split(segments: SpeakerSegments) -> np.ndarray | None:
    """Return the mask of one of two speakers, or None if there is one speaker."""
    best_split, best_evidence = None, _MIN_EVIDENCE
    for initial in _generate_initial_splits(segments):
        is_second = _refine_split(segments, initial)
        if np.bincount(is_second, segments.phone_count, 2).min() < _MIN_PHONE_COUNT:
            continue
        by_same, by_other = _count_changes(segments.boundary, is_second)[Boundary.REPETITION].tolist()
        repetition_count = min(max(by_other - by_same - 1, 0), _MAX_REPETITION_COUNT)
        evidence = _compute_log_ratio(segments, is_second, 0) + _compute_log_prior(segments.boundary, is_second)
        evidence += _REPETITION_EVIDENCE * repetition_count
        separation = _compute_log_ratio(segments, is_second, _STYLE_VARIANCE)
        separation += _REPETITION_SEPARATION * repetition_count
        attempt_fractions = np.bincount(is_second, segments.word_id >= 0) / np.bincount(is_second)
        divides_reading = attempt_fractions.min() > _MIN_READER_FRACTION
        if evidence > best_evidence and separation > (_MIN_READER_SEPARATION if divides_reading else _MIN_SEPARATION):
            best_split, best_evidence = is_second, evidence
    return best_split


def _generate_initial_splits(segments: SpeakerSegments) -> Iterator[np.ndarray]:
    """Yield the repetitions, the two sides of each main axis, and the segment that is furthest from the others."""
    yield segments.boundary == Boundary.REPETITION
    centred = segments.embedding - np.average(segments.embedding, axis=0, weights=segments.precision)
    centred *= np.sqrt(segments.precision)[:, None]
    main_axes = np.linalg.eigh(centred.T @ centred).eigenvectors[:, -2:]
    yield from (centred @ main_axes).T > 0
    yield np.arange(len(centred)) == np.square(centred).sum(axis=1).argmax()


def _refine_split(segments: SpeakerSegments, is_second: np.ndarray) -> np.ndarray:
    """Alternate between the speakers' means and the segments' posteriors, from the mask `is_second`."""
    probability = is_second.astype(float)
    counts = _CHANGE_PRIOR
    for _ in range(_ITERATION_COUNT):
        log_ratio = _predict_segments(segments, probability) - _predict_segments(segments, 1 - probability)
        change_probability = (counts[:, 1] / counts.sum(axis=1))[segments.boundary]
        log_odds = _smooth_log_odds(_LIKELIHOOD_SCALE * log_ratio, change_probability)
        probability = 0.5 + 0.5 * np.tanh(log_odds / 2)
        counts = _CHANGE_PRIOR + _count_changes(segments.boundary, probability > 0.5)
    return probability > 0.5


def _predict_segments(segments: SpeakerSegments, membership: np.ndarray) -> np.ndarray:
    """Return each segment's log likelihood under the speaker of all the other segments, weighted by `membership`."""
    weight = (membership * segments.precision)[:, None]
    weighted = weight * segments.embedding
    speaker_variance = 1 / (1 / segments.between_variance + weight.sum() - weight)
    residual = segments.embedding - (weighted.sum(axis=0) - weighted) * speaker_variance
    return _compute_log_density(residual, speaker_variance + 1 / segments.precision[:, None])


def _smooth_log_odds(log_ratio: np.ndarray, change_probability: np.ndarray) -> np.ndarray:
    """Run forward-backward over two states, with each step's `log_ratio` and the probability of a change before it."""

    def compute_messages(ratios: list[float], changes: list[float]) -> np.ndarray:
        messages = [0.0]
        for ratio, change in zip(ratios, changes, strict=False):
            messages.append(2 * math.atanh((1 - 2 * change) * math.tanh((messages[-1] + ratio) / 2)))
        return np.array(messages)

    ratios, changes = log_ratio.tolist(), change_probability[1:].tolist()
    return log_ratio + compute_messages(ratios, changes) + compute_messages(ratios[::-1], changes[::-1])[::-1]


def _count_changes(boundary: np.ndarray, is_second: np.ndarray) -> np.ndarray:
    cells = 2 * boundary[1:] + np.diff(is_second)
    return np.bincount(cells, minlength=_CHANGE_PRIOR.size).reshape(_CHANGE_PRIOR.shape)


def _compute_log_prior(boundary: np.ndarray, is_second: np.ndarray) -> float:
    """Return the log probability of the turns `is_second`, with each `Boundary`'s rate of change integrated out."""

    def sum_log_betas(counts: np.ndarray) -> float:
        return sum(math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b) for a, b in counts.tolist())

    return sum_log_betas(_CHANGE_PRIOR + _count_changes(boundary, is_second)) - sum_log_betas(_CHANGE_PRIOR)


def _compute_log_ratio(segments: SpeakerSegments, is_second: np.ndarray, style_variance: float) -> float:
    """Return the log likelihood of the difference of the groups' means for two speakers, less that for one."""
    weights = np.array([is_second, ~is_second]) * segments.precision
    totals = weights.sum(axis=1)
    difference = np.diff(weights @ segments.embedding / totals[:, None], axis=0)
    # One speaker's repetitions of a word deviate alike, so together they count as one segment.
    word_key = 2 * (segments.word_id + 1) + is_second
    repeat_count = np.where(segments.word_id >= 0, np.bincount(word_key)[word_key], 1)
    noise_variance = np.full(len(segments.between_variance), (weights @ repeat_count / totals**2).sum())
    two_speakers = _compute_log_density(difference, noise_variance + 2 * segments.between_variance)
    one_speaker = _compute_log_density(difference, noise_variance + 2 * style_variance)
    return _LIKELIHOOD_SCALE * float(two_speakers[0] - one_speaker[0])


def _compute_log_density(residual: np.ndarray, variance: np.ndarray) -> np.ndarray:
    return -0.5 * (residual**2 / variance + np.log(variance)).sum(axis=-1)
