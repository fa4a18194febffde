"""How well a segment A fits a phone o, by either formula of Gosztolya et al. (2009, section 2):

    discriminative (Tóth)    P(o | A) × P(not anti | A) / P(o)
    generative (Glass)       P(A | o) / P(A | anti) × P(duration | o)

The log of each factor has a weight. Two more factors may join them: the phone detector's log posteriors summed over
the segment, and the probability that a sequence detector has a spike for o in the segment, and no other.
"""

from dataclasses import dataclass

import numpy as np

from pyframe._utils.errors import UsageError
from pyframe.estimators.gmm import Mixture, compute_log_densities, compute_log_sum_exp
from pyframe.estimators.mlp import MlpEnsemble, predict_ensemble
from pyframe.language import SILENCE
from pyframe.plugin.recipe_schema import RecognizerConfig
from pyframe.plugin.segments import Segments
from pyframe.plugin.streams import PHONE_STREAM
from pyframe.recognition.candidates import LENGTHS, TICKS, Candidates

# These constants are heuristics: no tuning of them is recorded.
#: The lowest log posterior of a tick in a phone, and in a pause, which thereby absorbs coughs and other noise.
PHONE_FLOOR, PAUSE_FLOOR = -10.0, -7.0
#: The lowest log posterior of the segment classifier, and of one step of the sequence detector.
_SEGMENT_FLOOR, _SPIKE_FLOOR = -30.0, -10.0
#: About the negative log density of a typical duration, in nats.
_TYPICAL_DURATION_COST = 3.0


@dataclass(frozen=True)
class Weights:
    """The weights of the log factors. Their names are stored in models.

    Attributes:
        lm_weight: Of the language model.
        insertion_penalty: Subtracted for each word.
        anti_phoneme: Of log P(not anti | A).
        phone_bonus: Added for each phone.
        segment: Of the segment classifier, or of the density ratio.
        prior: Of -log P(o).
        duration: Of the duration model.
        frames: Of the phone detector's summed log posteriors.
        pause: Of its log posteriors of silence in a pause.
        sequence: Of the sequence detector.
    """

    lm_weight: float = 1.0
    insertion_penalty: float = 0.0
    anti_phoneme: float = 0.0
    phone_bonus: float = 0.0
    segment: float = 1.0
    prior: float = 0.0
    duration: float = 0.0
    frames: float = 0.0
    pause: float = 1.0
    sequence: float = 0.0


@dataclass(frozen=True)
class AcousticScores:
    """The unweighted log factors of one `Candidates`. A factor that the recipe does not use is None.

    Attributes:
        segment: Shape `(step_count, len(LENGTHS), phone_count)`: from `AcousticModel.classify_segments`.
        frames: The same shape: the phone detector's summed log posteriors.
        pauses: Shape `(step_count,)`: its summed log posteriors of silence.
        sequence: The shape of `segment`: from `compute_spike_log_probabilities`.
        blanks: Shape `(step_count,)`: the sequence detector's log posterior of the blank.
    """

    segment: np.ndarray
    frames: np.ndarray | None
    pauses: np.ndarray
    sequence: np.ndarray | None
    blanks: np.ndarray | None


class AcousticModel:
    """The segment classifier, or Glass's densities, and the duration model of `config`. Training fits them."""

    #: Each phone's log fraction of the segments, and the mean and standard deviation of its log duration.
    log_prior_: np.ndarray
    duration_mean_: np.ndarray
    duration_std_: np.ndarray
    #: For the discriminative formula: a network, and the phones that its outputs stand for.
    network_: MlpEnsemble
    classes_: np.ndarray
    #: For the generative one: a density for each phone, with the anti-phoneme's at the index of silence.
    mixtures_: list[Mixture]
    mean_: np.ndarray
    std_: np.ndarray
    #: The `Weights` that were tuned for no anti-phoneme model.
    weights_: dict[str, float]

    def __init__(self, config: RecognizerConfig) -> None:
        self.config = config

    def compute_scores(self, candidates: Candidates) -> AcousticScores:
        """Return the log factors of each of `candidates` as each phone."""
        log_posteriors = candidates.get_step_rows(PHONE_STREAM)
        frames = (
            _sum_over_candidates(np.maximum(log_posteriors, PHONE_FLOOR).sum(axis=1)) if self.config.frames else None
        )
        silence_log_posteriors = log_posteriors[:, :, SILENCE]
        pauses = np.maximum(silence_log_posteriors, PAUSE_FLOOR).sum(axis=1)
        sequence = blanks = None
        if self.config.sequence:
            sequence_rows = candidates.get_step_rows(self.config.sequence)[:, 0]
            spikes = np.maximum(sequence_rows, _SPIKE_FLOOR)
            if spikes.shape[1] != log_posteriors.shape[2]:
                raise UsageError(f"the sequence detector '{self.config.sequence}' must have a column for each phone")
            sequence, blanks = compute_spike_log_probabilities(spikes), spikes[:, SILENCE]
        return AcousticScores(
            candidates.arrange_values(self.classify_segments(candidates.segments)), frames, pauses, sequence, blanks
        )

    def classify_segments(self, segments: Segments) -> np.ndarray:
        """Return log P(o | A), or log P(A | o) / P(A | anti), of `segments`: shape `(len(segments), phone_count)`."""
        vectors = segments.vectors(self.config.stream, self.config.parts)
        if self.config.formula == "generative":
            scaled = (vectors[:, :-1] - self.mean_) / self.std_
            densities = compute_log_densities(self.mixtures_, scaled)
            # With both expressions inline, mypy takes minutes to resolve the overloads of np.maximum.
            log_ratios, floor = densities - densities[:, :1], 10 * _SEGMENT_FLOOR
            return np.maximum(log_ratios, floor)
        outputs = predict_ensemble(self.network_, vectors)
        if len(self.classes_) == 2:
            outputs = np.hstack([-outputs, outputs]) / 2
        # A phone without training examples can still be recognised, by the other factors.
        scores = np.full((len(vectors), len(self.log_prior_)), _SEGMENT_FLOOR / 5, np.float32)
        log_normalizer = compute_log_sum_exp(outputs)[:, None]
        log_posteriors = outputs - log_normalizer
        scores[:, self.classes_] = np.maximum(log_posteriors, _SEGMENT_FLOOR)
        return scores

    def combine_scores(
        self, acoustic_scores: AcousticScores, anti_phoneme: np.ndarray | None, weights: Weights
    ) -> np.ndarray:
        """Sum the weighted log factors.

        Args:
            acoustic_scores: From `compute_scores`.
            anti_phoneme: Shape `(step_count, len(LENGTHS))`: the log probability of a phone, or None.
            weights: The weight of each factor.

        Returns:
            Shape `(step_count, len(LENGTHS), phone_count)`.
        """
        log_ticks = np.log(TICKS)[:, None]
        squared_z_score = ((log_ticks - self.duration_mean_) / self.duration_std_) ** 2
        duration = -np.log1p(squared_z_score / 4) * 2.5 - np.log(self.duration_std_) - log_ticks  # Student's t
        # Both terms are centred on their typical values, so that their weights can be tuned apart from the bonus.
        prior_term = np.exp(self.log_prior_) @ self.log_prior_ - self.log_prior_
        constant_terms = (
            weights.duration * (duration + _TYPICAL_DURATION_COST) + weights.prior * prior_term + weights.phone_bonus
        )
        scores = np.float32(weights.segment) * acoustic_scores.segment
        scores += constant_terms.astype(np.float32)
        if acoustic_scores.frames is not None:
            scores += np.float32(weights.frames) * acoustic_scores.frames
        if acoustic_scores.sequence is not None:
            scores += np.float32(weights.sequence) * acoustic_scores.sequence
        if anti_phoneme is not None:
            scores += np.float32(weights.anti_phoneme) * anti_phoneme[:, :, None]
        return scores

    def combine_pause_scores(self, acoustic_scores: AcousticScores, weights: Weights) -> np.ndarray:
        """Return the score of each step of `acoustic_scores` as a pause, under `weights`: shape `(step_count,)`."""
        scores = np.float32(weights.pause) * acoustic_scores.pauses
        return (
            scores if acoustic_scores.blanks is None else scores + np.float32(weights.sequence) * acoustic_scores.blanks
        )


def compute_spike_log_probabilities(log_posteriors: np.ndarray) -> np.ndarray:
    """Compute the log probability that at least one step of a candidate is a phone, and the rest are blank.

    That is Π (blank + phone) − Π blank, over the steps.

    Args:
        log_posteriors: Shape `(step_count, phone_count)`, with the blank in the column of silence.

    Returns:
        Shape `(step_count, len(LENGTHS), phone_count)`.
    """
    blank = log_posteriors[:, SILENCE, None]
    excess = _sum_over_candidates(np.logaddexp(0, log_posteriors - blank))
    complement = -np.expm1(-excess)
    return _sum_over_candidates(blank) + excess + np.log(complement)


def _sum_over_candidates(rows: np.ndarray) -> np.ndarray:
    """Sum `rows`, shape `(step_count, width)`, over each candidate: shape `(step_count, len(LENGTHS), width)`."""
    prefix_sums = np.vstack([np.zeros(rows.shape[1]), rows.cumsum(axis=0, dtype=np.float64)])
    ends = np.minimum(np.arange(len(rows))[:, None] + LENGTHS, len(rows))
    return (prefix_sums[ends] - prefix_sums[:-1, None]).astype(np.float32)
