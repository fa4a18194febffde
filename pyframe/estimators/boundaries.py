"""Segment vectors that say whether a span starts and ends at phone boundaries, and holds none, on any features.

The mean frame of a wrong segment is nearer to the overall mean than a phone's, and a density is highest there. So
these vectors come from a network that is fitted on the real phones alone, to tell their boundaries from the positions
inside them. With its logit l(t) of a boundary before frame t, the span `start:end` has the vector

    edges    = softplus(a - l(start)) + softplus(a - l(end))
    interior = softplus(log(sum of exp(l(t)) over the positions t inside the span) - b)

where a and b are quantiles over the real phones. Both values are near 0 for a clear phone and grow for a wrong span, so
no span is unusual for being too clear, and any one-class model ranks them in the right direction.
"""

from itertools import pairwise
from typing import NamedTuple, TypedDict

import numpy as np

from pyframe._core import span_means
from pyframe._utils.errors import UsageError
from pyframe._utils.parallel import multiply_serially
from pyframe._utils.spans import expand_spans, find_covered_indices
from pyframe.estimators.mlp import MlpEnsemble, fit_classifier, predict_ensemble
from pyframe.estimators.prototypes import fit_projection

# These constants were chosen on MFCCs of held-out training speakers of AN4.
#: In median phone lengths: the outer ends of the windows on each side of a position.
_WINDOW_ENDS = (1 / 6, 5 / 12, 5 / 6)
#: In median phone lengths: how far off a boundary may be, and how far from both ends a position counts as inside.
_TOLERANCE, _MARGIN = 1 / 12, 1 / 4
#: The frames are projected on this many directions. The shrinkage is as for `fit_projection`.
_DIMENSION_COUNT, _SHRINKAGE = 26, 0.1
_HIDDEN_SIZE, _EPOCHS = 128, 8
#: The weight decay is the first over the number of phones, and at most the second. A scorer is fitted on the network's
#: own training phones, so their vectors must be no clearer than those of new ones.
_TOTAL_WEIGHT_DECAY, _MAX_WEIGHT_DECAY = 3500.0, 3.0
#: The fraction of the real phones that lie on the flat side of each softplus.
_SATURATED_FRACTION = 0.75
#: Added to a squared contrast and to a sum of odds, before their logs.
_CONTRAST_FLOOR, _ODDS_FLOOR = 0.01, 0.01
#: The most phones that the network and the projection are fitted on. They bound the time and the memory.
_MAX_PHONE_COUNT, _MAX_PROJECTION_PHONE_COUNT = 15_000, 2000
#: With logits within this, a float64 prefix sum of the odds of an hour resolves `_ODDS_FLOOR` to four digits.
_MAX_LOGIT = 10.0
#: The rows of one temporary array: 16 MB of 1,024 features.
_BLOCK_SIZE = 4096


class BoundaryDetector(TypedDict):
    """What `fit_boundary_detector` learned.

    Attributes:
        origin: Shape `(width,)`: subtracted from the frames.
        projection: Shape `(width, dimension_count)`: whitens them within the phones.
        window_ends: The increasing distances, in frames, between which the network gets means on each side.
        margin: A position is inside a span if it is at least this many frames from both ends.
        network: Gives the logit of a boundary.
        edge_offset: `a` in this module's docstring.
        interior_offset: `b` in this module's docstring.
    """

    origin: np.ndarray
    projection: np.ndarray
    window_ends: list[int]
    margin: int
    network: MlpEnsemble
    edge_offset: float
    interior_offset: float


class ProjectedSpans(NamedTuple):
    """Spans over only the frames that they and their windows cover, after the projection.

    Attributes:
        frames: Shape `(row_count, dimension_count)`.
        start: Shape `(n,)`: the first row of each span in `frames`.
        end: Shape `(n,)`: the row after its last.
    """

    frames: np.ndarray
    start: np.ndarray
    end: np.ndarray


def fit_boundary_detector(frames: np.ndarray, start: np.ndarray, end: np.ndarray, seed: int) -> BoundaryDetector:
    """Learn where real phones start and end. The frames between the phones are context only, and need not be pauses.

    Args:
        frames: Shape `(frame_count, width)`, in any units and at any frame rate.
        start: Shape `(n,)`: the first frame of each real phone.
        end: Shape `(n,)`: the frame after its last.
        seed: The seed of every random choice.

    Returns:
        The input of `project_spans` and `compute_boundary_vectors`.
    """
    sample = np.random.default_rng(seed).permutation(len(start))[:_MAX_PHONE_COUNT]
    start, end = start[sample], end[sample]
    if not (end - start > 1).any():
        raise UsageError("every phone is 1 frame long, so none has an interior: use a higher frame rate")
    length = float(np.median(end - start))
    tolerance = round(_TOLERANCE * length)
    window_ends = [0]
    for fraction in _WINDOW_ENDS:
        window_ends.append(max(round(fraction * length), window_ends[-1] + 1))
    origin, projection = _fit_whitening(frames, start[:_MAX_PROJECTION_PHONE_COUNT], end[:_MAX_PROJECTION_PHONE_COUNT])
    spans = _project_spans(frames, start, end, origin, projection, window_ends[-1])

    boundaries = np.union1d(spans.start, spans.end)[:, None] + np.arange(-tolerance, tolerance + 1)
    boundaries = boundaries.ravel().clip(0, len(spans.frames))
    first_inside = np.minimum(spans.start + tolerance + 1, spans.end)
    interior = expand_spans(first_inside, np.maximum(spans.end - tolerance, first_inside))
    inputs = _extract_windows(spans.frames, np.concatenate([boundaries, interior]), window_ends)
    labels = np.arange(len(inputs)) < len(boundaries)
    weight_decay = min(_TOTAL_WEIGHT_DECAY / len(start), _MAX_WEIGHT_DECAY)
    network = fit_classifier(inputs, labels, _HIDDEN_SIZE, _EPOCHS, seed, weight_decay)

    margin = max(round(_MARGIN * length), tolerance + 1)
    logits = _compute_logits(network, spans.frames, window_ends)
    return {
        "origin": origin,
        "projection": projection,
        "window_ends": window_ends,
        "margin": margin,
        "network": network,
        "edge_offset": float(np.quantile(logits[boundaries], 1 - _SATURATED_FRACTION)),
        "interior_offset": float(np.quantile(_pool_interior(logits, spans, margin), _SATURATED_FRACTION)),
    }


def project_spans(detector: BoundaryDetector, frames: np.ndarray, start: np.ndarray, end: np.ndarray) -> ProjectedSpans:
    """Apply the projection of `detector` to the frames that the spans need. The others are as for fitting."""
    return _project_spans(frames, start, end, detector["origin"], detector["projection"], detector["window_ends"][-1])


def compute_boundary_vectors(detector: BoundaryDetector, spans: ProjectedSpans) -> np.ndarray:
    """Return the vector of each of `spans`, from `project_spans` with the same `detector`: shape `(n, 2)`."""
    if not len(spans.start):
        return np.empty((0, 2), np.float32)
    logits = _compute_logits(detector["network"], spans.frames, detector["window_ends"])
    # A span reaches these positions only at the ends of the recording, where there is no contrast to measure.
    logits[[0, -1]] = detector["edge_offset"]
    edge_costs = np.logaddexp(0, detector["edge_offset"] - logits)
    interior = _pool_interior(logits, spans, detector["margin"]) - detector["interior_offset"]
    columns = edge_costs[spans.start] + edge_costs[spans.end], np.logaddexp(0, interior)
    return np.column_stack(columns).astype(np.float32)


def _fit_whitening(frames: np.ndarray, start: np.ndarray, end: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Find the directions in which phones differ most, relative to the variation inside each, at unit variance."""
    rows = frames[expand_spans(start, end)].astype(np.float64)
    mean, std = rows.mean(axis=0), rows.std(axis=0)
    std[np.ptp(rows, axis=0) == 0] = np.inf
    standardized = ((rows - mean) / std).astype(np.float32)
    phone_index = np.repeat(np.arange(len(start)), end - start)
    projection = fit_projection(standardized, phone_index, _DIMENSION_COUNT, _SHRINKAGE)[1].T
    scale = (standardized @ projection).std() or 1.0
    return mean.astype(np.float32), (projection / (scale * std[:, None])).astype(np.float32)


def _project_spans(
    frames: np.ndarray, start: np.ndarray, end: np.ndarray, origin: np.ndarray, projection: np.ndarray, radius: int
) -> ProjectedSpans:
    rows = find_covered_indices(np.maximum(start - radius, 0), np.minimum(end + radius, len(frames)))
    blocks = [multiply_serially(frames[block] - origin, projection) for block in _split_into_blocks(rows)]
    compact_start = np.searchsorted(rows, start)
    return ProjectedSpans(np.vstack(blocks, dtype=np.float32), compact_start, compact_start + end - start)


def _extract_windows(frames: np.ndarray, positions: np.ndarray, window_ends: list[int]) -> np.ndarray:
    """Return the means of the windows before and after each position, and the log contrast of each opposite pair."""
    offsets = np.array([[(-far, -near), (near, far)] for near, far in pairwise(window_ends)])
    origins, start_offsets, end_offsets = positions[:, None, None], offsets[..., 0], offsets[..., 1]
    start = (origins + start_offsets).clip(0, len(frames) - 1)
    end = (origins + end_offsets).clip(start + 1, len(frames))
    means = span_means(frames, start.ravel(), end.ravel()).reshape(*start.shape, -1)
    differences = means[:, :, 0] - means[:, :, 1]
    contrasts = np.square(differences).mean(axis=2)
    return np.hstack([means.reshape(len(positions), -1), np.log(contrasts + _CONTRAST_FLOOR)])


def _compute_logits(network: MlpEnsemble, frames: np.ndarray, window_ends: list[int]) -> np.ndarray:
    """Return the logit of a boundary before each frame and after the last: shape `(len(frames) + 1,)`."""
    logits, radius = [], window_ends[-1]
    for positions in _split_into_blocks(np.arange(len(frames) + 1)):
        first = max(positions[0] - radius, 0)
        windows = _extract_windows(frames[first : positions[-1] + radius], positions - first, window_ends)
        logits.append(predict_ensemble(network, windows)[:, 0])
    return np.concatenate(logits, dtype=np.float64).clip(-_MAX_LOGIT, _MAX_LOGIT)


def _pool_interior(logits: np.ndarray, spans: ProjectedSpans, margin: int) -> np.ndarray:
    """Return the log of the summed odds of a boundary inside each span."""
    sums = np.concatenate([[0], np.exp(logits).cumsum()])
    first = np.minimum(spans.start + margin, spans.end)
    last = np.maximum(spans.end - margin + 1, first)
    return np.log(sums[last] - sums[first] + _ODDS_FLOOR)


def _split_into_blocks(indices: np.ndarray) -> list[np.ndarray]:
    return np.split(indices, range(_BLOCK_SIZE, len(indices), _BLOCK_SIZE))
