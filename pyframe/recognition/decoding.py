"""The stage `search_lattice`, and the decoder that holds its models and settings."""

from dataclasses import dataclass

import numpy as np

from pyframe.language import PhoneSet
from pyframe.recognition.acoustics import AcousticModel, AcousticScores, Weights
from pyframe.recognition.anti_phoneme import CalibratedAntiPhoneme
from pyframe.recognition.candidates import Candidates
from pyframe.recognition.confidence import WordConfidence, compute_word_evidence, count_homophones, split_path
from pyframe.recognition.vocabulary import PathSegment, SearchConfig, Vocabulary

# These constants are heuristics, in nats of the language model: no tuning of them is recorded.
#: Its square is the most hypotheses that are expanded at one step.
DEFAULT_BEAM = 16.0
#: The lookahead's estimate of what a phone of a valid path loses against the best unconstrained phone.
PHONE_COST = 1.5


def build_search_config(weights: Weights, beam: float = DEFAULT_BEAM) -> SearchConfig:
    """Return the settings of the search for tuned `weights`, with a `beam` in nats of the language model."""
    nat = weights.lm_weight
    return SearchConfig(nat, weights.insertion_penalty, PHONE_COST * nat, beam * nat, int(1 + beam**2))


@dataclass(frozen=True)
class Decoder:
    """The models and settings with which a recording is recognised.

    Attributes:
        phone_set: The model's phones.
        acoustic_model: Scores each candidate as each phone.
        anti_phoneme: Scores each candidate as any phone, or None.
        weights: Those that were tuned for `anti_phoneme`.
        vocabulary: The lexicon and the language model.
        search_config: The beam and the penalties.
        confidence: The calibration of its words, or None for a model that has none.
    """

    phone_set: PhoneSet
    acoustic_model: AcousticModel
    anti_phoneme: CalibratedAntiPhoneme | None
    weights: Weights
    vocabulary: Vocabulary
    search_config: SearchConfig
    confidence: WordConfidence | None = None


@dataclass(frozen=True)
class Lattice:
    """Scored `candidates`, which any number of vocabularies can search.

    Attributes:
        candidates: The segments.
        scores: Shape `(step_count, len(LENGTHS), phone_count)`: the weighted score of each as each phone.
        pause_scores: Shape `(step_count,)`: that of each step as a pause.
        anti_phoneme_scores: From `score_anti_phoneme`.
    """

    candidates: Candidates
    scores: np.ndarray
    pause_scores: np.ndarray
    anti_phoneme_scores: np.ndarray | None


def score_anti_phoneme(anti_phoneme: CalibratedAntiPhoneme | None, candidates: Candidates) -> np.ndarray | None:
    """Run `score_segments` and `calibrate_scores` of `anti_phoneme` on `candidates`.

    Returns:
        Shape `(step_count, len(LENGTHS))`: the log probability of a phone. None if `anti_phoneme` is None.
    """
    if anti_phoneme is None:
        return None
    return candidates.arrange_values(anti_phoneme.compute_log_probability(candidates.segments))


def search_lattice(
    decoder: Decoder, acoustic_scores: AcousticScores, anti_phoneme_scores: np.ndarray | None
) -> list[PathSegment]:
    """Find the best sequence of words through the candidates of one range of rows.

    Args:
        decoder: The weights, the vocabulary and the settings of the search.
        acoustic_scores: From `AcousticModel.compute_scores`.
        anti_phoneme_scores: From `score_anti_phoneme`, for the same candidates.

    Returns:
        The phones of the best path, in order.
    """
    scores = _combine_scores(decoder, acoustic_scores, anti_phoneme_scores)
    return decoder.vocabulary.find_best_path(*scores, decoder.search_config)


def build_lattice(decoder: Decoder, candidates: Candidates) -> Lattice:
    """Score `candidates` with the acoustic model and the anti-phoneme model of `decoder`."""
    anti_phoneme_scores = score_anti_phoneme(decoder.anti_phoneme, candidates)
    scores = _combine_scores(decoder, decoder.acoustic_model.compute_scores(candidates), anti_phoneme_scores)
    return Lattice(candidates, *scores, anti_phoneme_scores)


def collect_evidence(decoder: Decoder, lattice: Lattice, path: list[PathSegment]) -> np.ndarray:
    """Return `compute_word_evidence` of the non-empty `path` that `decoder` found in `lattice`."""
    stream = decoder.acoustic_model.config.sequence
    return compute_word_evidence(lattice.candidates, stream, lattice.anti_phoneme_scores, decoder.vocabulary, path)


def estimate_confidences(decoder: Decoder, lattice: Lattice, path: list[PathSegment]) -> list[float] | None:
    """Return the probability that each word of `path` in `lattice` is right, or None if `decoder` is not calibrated."""
    if not (decoder.confidence and path):
        return None
    confidences = decoder.confidence.predict(collect_evidence(decoder, lattice, path)).tolist()
    if decoder.vocabulary.has_language_model:
        return confidences
    # Nothing then favours a word over its homophones, which are too rare in training for the regression to learn it.
    counts = (count_homophones(decoder.vocabulary, word, len(decoder.phone_set)) for word in split_path(path))
    return [min(confidence, 1 / (1 + count)) for confidence, count in zip(confidences, counts, strict=True)]


def _combine_scores(
    decoder: Decoder, acoustic_scores: AcousticScores, anti_phoneme_scores: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    model, weights = decoder.acoustic_model, decoder.weights
    scores = model.combine_scores(acoustic_scores, anti_phoneme_scores, weights)
    return scores, model.combine_pause_scores(acoustic_scores, weights)
