"""First alignments from audio and text alone: a flat start of three-state Gaussian phone models.

Each round fits a Gaussian to the frames of every state, and aligns again. The frames see only a few ticks around them,
which ties the phone boundaries to where the sound changes. A network that sees whole words could put them anywhere.
"""

from collections.abc import Sequence

import numpy as np

from pyframe._utils.parallel import parallel_map
from pyframe._utils.progress import track
from pyframe.assessment.viterbi import STRICT_COSTS, ViterbiPath, find_best_path
from pyframe.estimators.scaling import fit_standardization
from pyframe.language import Word

#: The conventional number of states in a phone's hidden Markov model.
STATES = 3
# The remaining constants are heuristics: no tuning of them is recorded.
#: For each round, the weight of the full covariance against its diagonal. Diagonal models find the coarse alignment.
_FULL_COVARIANCE_WEIGHTS = (0.0,) * 6 + (0.5, 1.0, 1.0, 1.0, 1.0, 1.0)
#: The rounds run on about this many ticks (50 minutes), and only the last alignment on everything.
_SAMPLE_TICKS = 300_000
#: The weight, in frames, of the global variance in each state's covariance, which regularises a rare phone's.
_PRIOR_FRAME_COUNT = 50
#: Neighbouring frames are far from independent, so their log likelihoods are scaled down.
_ACOUSTIC_SCALE = 0.2


def run_flat_start(
    frames: Sequence[np.ndarray], prompts: Sequence[Sequence[Word]], phone_count: int
) -> list[ViterbiPath]:
    """Align utterances without a model.

    Args:
        frames: For each utterance, shape `(tick_count, width)`. The first column increases with loudness.
        prompts: The words of each.
        phone_count: The size of the phone set.

    Returns:
        The alignment of each.
    """
    stride = max(1, round(sum(map(len, frames)) / _SAMPLE_TICKS))
    sample = range(0, len(frames), stride)
    points = np.concatenate([_scale_frames(frames[index]) for index in sample])
    states = np.concatenate([_segment_uniformly(frames[index], prompts[index]) for index in sample])

    def align_utterance(index: int) -> ViterbiPath:
        return find_best_path(
            model.compute_log_likelihoods(_scale_frames(frames[index])), STATES, prompts[index], STRICT_COSTS
        )

    for full_weight in track(_FULL_COVARIANCE_WEIGHTS, "Learning first phone models", len(_FULL_COVARIANCE_WEIGHTS)):
        model = _StateGaussians(points, states, phone_count * STATES + 1, full_weight)
        states = np.concatenate([alignment.states for alignment in parallel_map(align_utterance, sample)])
    return list(track(parallel_map(align_utterance, range(len(frames))), "Aligning", len(frames)))


def _scale_frames(frames: np.ndarray) -> np.ndarray:
    frames = frames.astype(np.float32)
    return frames / fit_standardization(frames, 1e-3)[1]


def _segment_uniformly(frames: np.ndarray, prompt: Sequence[Word]) -> np.ndarray:
    """Label the quietest ticks as silence, and divide the rest equally among the states of `prompt`."""
    chain = np.array([p * STATES + s for word in prompt for p in word.pronunciations[0] for s in range(STATES)])
    quiet, loud = np.quantile(frames[:, 0].astype(np.float32), [0.03, 0.9])
    speech = np.flatnonzero(frames[:, 0] >= quiet + 0.25 * (loud - quiet))
    states = np.zeros(len(frames), np.int64)
    states[speech] = chain[np.arange(len(speech)) * len(chain) // len(speech)]
    return states


class _StateGaussians:
    """One Gaussian a state, each written as a quadratic form in the frame and a constant 1."""

    def __init__(self, points: np.ndarray, states: np.ndarray, state_count: int, full_weight: float) -> None:
        width = points.shape[1]
        global_covariance = np.diag(points.var(axis=0) + 1e-3)
        forms = np.zeros((state_count, width + 1, width + 1))
        for state in range(state_count):
            state_points = points[states == state].astype(np.float64)
            mean = state_points.sum(axis=0) / (len(state_points) + 1)
            covariance = ((state_points - mean).T @ (state_points - mean) + _PRIOR_FRAME_COUNT * global_covariance) / (
                len(state_points) + _PRIOR_FRAME_COUNT
            )
            covariance = full_weight * covariance + (1 - full_weight) * np.diag(np.diag(covariance))
            centre = np.column_stack([np.eye(width), -mean])
            forms[state] = centre.T @ np.linalg.solve(covariance, centre)
            forms[state, -1, -1] += np.linalg.slogdet(covariance)[1]
        self._pairs = row, column = np.triu_indices(width + 1)
        self._weights = (-_ACOUSTIC_SCALE * np.where(row == column, 0.5, 1) * forms[:, row, column]).astype(np.float32)

    def compute_log_likelihoods(self, frames: np.ndarray) -> np.ndarray:
        extended = np.vstack([frames.T, np.ones(len(frames), np.float32)])
        blocks = np.array_split(extended, len(frames) // 500 + 1, axis=1)
        return np.vstack([(self._weights @ (x[self._pairs[0]] * x[self._pairs[1]])).T for x in blocks])
