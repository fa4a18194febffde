"""The stage `score_segments`, which assessment, recognition, training and comparison all call."""

from itertools import pairwise

import numpy as np

from pyframe._utils.errors import UsageError
from pyframe._utils.parallel import parallel_map
from pyframe.plugin.context import Context
from pyframe.plugin.interfaces import Alternatives, Scorer
from pyframe.plugin.segments import Segments

#: Large enough to amortise a call, and small enough that a batch's frames of 1,024 features take about 100 MB.
_BATCH_SIZE = 2048


def score_segments(scorer: Scorer, segments: Segments, threads: int | None = 1) -> np.ndarray:
    """Run `scorer` over any number of `segments` in batches, and check its output against its contract.

    Args:
        scorer: A fitted and prepared scorer.
        segments: The segments to score.
        threads: The number of batches that run at once. None is the thread limit.

    Returns:
        Shape `(len(segments),)`: the scorer's raw scores, as float64.
    """

    def score_batch(batch: Segments) -> np.ndarray:
        raw_scores = np.asarray(scorer.score(batch), np.float64)
        if raw_scores.shape != (len(batch),) or not np.isfinite(raw_scores).all():
            raise UsageError(
                f"{type(scorer).__name__}.score must return one finite number for each segment: "
                f"got shape {raw_scores.shape} for {len(batch)} segments"
            )
        return raw_scores

    if len(segments) <= _BATCH_SIZE:
        return score_batch(segments) if len(segments) else np.empty(0)
    batches = _split_into_batches(scorer, segments)
    raw_scores = np.empty(len(segments))
    batch_scores = parallel_map(lambda indices: score_batch(segments[indices]), batches, threads)
    raw_scores[np.concatenate(batches)] = np.concatenate(list(batch_scores))
    return raw_scores


def find_alternatives(scorer: Scorer, context: Context) -> Alternatives | None:
    """Return `scorer.compute_alternatives(context)`, checked against its contract."""
    alternatives = scorer.compute_alternatives(context)
    phone_count, class_count = len(context.phone), len(context.phone_set)
    expected_shapes = (phone_count, class_count), (phone_count + 1, class_count)
    if (
        alternatives
        and (shapes := (alternatives.substitutions.shape, alternatives.insertions.shape)) != expected_shapes
    ):
        raise UsageError(
            f"{type(scorer).__name__}.compute_alternatives must return shapes {expected_shapes}, got {shapes}"
        )
    return alternatives


def _split_into_batches(scorer: Scorer, segments: Segments) -> list[np.ndarray]:
    """Keep a context's segments together if `scorer` reads contexts, or else sort by phone: a batch runs few models."""
    boundaries = np.arange(0, len(segments), _BATCH_SIZE)
    if scorer.needs_context and segments.context_index is not None:
        order = np.argsort(segments.context_index, kind="stable")
        context_index = segments.context_index[order]
        boundaries = np.unique(np.searchsorted(context_index, context_index[boundaries]))
    else:
        order = np.argsort(segments.phone, kind="stable")
    return [order[start:end] for start, end in pairwise([*boundaries.tolist(), len(segments)])]
