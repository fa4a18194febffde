"""The `rating` rater: small networks that predict the score that experts would give each phone.

Experts are harsher on a phone when the word and the speech around it are poor, and forgive some substitutions more than
others. So the networks see what the phone sounded like, what it should have been, and how well its neighbours scored.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from pyframe.estimators.mlp import MlpEnsemble, fit_ensemble, predict_ensemble
from pyframe.plugin import MAX_PHONE_RATING, SILENCE, Rater, Ratings, ScoredUtterance

# These constants were chosen on held-out training speakers.
#: The context is at most this many phones on either side, so that a long recording is rated as its sentences would be.
_CONTEXT_RADII = (2, 30)
#: The size of the context saturates at this many phones.
_MAX_CONTEXT_SIZE = 15
_MIN_LOG_POSTERIOR = -14
#: Below this mean log posterior, a phone counts as clearly wrong.
_WRONG_LOG_POSTERIOR = -4
#: The fraction of the utterances that are also shown word by word, as in recordings of one word.
_ISOLATED_WORD_FRACTION = 0.2


@dataclass
class EnsembleRater(Rater):
    """Small networks over a phone's posteriors and those of the phones around it.

    Args:
        stream: The phone posteriors.
        ensemble_size: The number of networks that are averaged.
        hidden_size: The number of units in the hidden layer of each.
        score_weight: From 0 to 1: the weight of the default scorer's score, which is averaged with the networks'
            rating. The networks do not see the score, so that their folds need no further detectors.
    """

    stream: str = "phones"
    ensemble_size: int = 6
    hidden_size: int = 48
    score_weight: float = 0.0

    def fit(self, utterances: Sequence[ScoredUtterance], ratings: Sequence[Ratings]) -> Self:
        from sklearn.neural_network import MLPRegressor

        rng, feature_blocks, target_blocks = np.random.default_rng(self.seed), [], []
        for utterance, targets in zip(utterances, ratings, strict=True):
            is_known = np.isfinite(targets.phones)
            for isolate_words in (False, True)[: 1 + (rng.random() < _ISOLATED_WORD_FRACTION)]:
                feature_blocks.append(extract_rating_features(utterance, self.stream, isolate_words)[is_known])
                target_blocks.append(targets.phones[is_known] - MAX_PHONE_RATING)  # weight decay then favours "correct"
        features = np.concatenate(feature_blocks)
        epochs = int(np.clip(2_000_000 // len(features), 10, 60))
        template = MLPRegressor(
            hidden_layer_sizes=(self.hidden_size,), alpha=0.3, batch_size=min(256, len(features)), max_iter=epochs
        )
        deficits = np.concatenate(target_blocks, dtype=np.float32)
        self.ensemble_: MlpEnsemble = fit_ensemble(template, features, deficits, self.ensemble_size, self.seed)
        return self

    def predict(self, utterance: ScoredUtterance) -> Ratings:
        return Ratings(self._blend_scores(utterance, self._run_networks(utterance)))

    def _run_networks(self, utterance: ScoredUtterance) -> np.ndarray:
        deficits = predict_ensemble(self.ensemble_, extract_rating_features(utterance, self.stream))[:, 0]
        return (MAX_PHONE_RATING + deficits).clip(0, MAX_PHONE_RATING)

    def _blend_scores(self, utterance: ScoredUtterance, ratings: np.ndarray) -> np.ndarray:
        if not self.score_weight:
            return ratings
        return (1 - self.score_weight) * ratings + self.score_weight * MAX_PHONE_RATING * utterance.scores


def extract_rating_features(utterance: ScoredUtterance, stream: str, isolate_words: bool = False) -> np.ndarray:
    """Describe each expected phone and its surroundings.

    Args:
        utterance: The aligned prompt.
        stream: The name of the phone posteriors.
        isolate_words: Whether to treat each word as a recording of its own.

    Returns:
        Float32, shape `(phone_count, width)`.
    """
    segments, alignment = utterance.segments, utterance.context.alignment
    phone_set, phone, word_index, length = segments.phone_set, segments.phone, alignment.word_index, segments.length
    index, first_rows = np.arange(len(phone)), np.cumsum(length) - length
    frames = np.maximum(segments.frames(stream), _MIN_LOG_POSTERIOR)
    mean_log_posteriors = np.add.reduceat(frames, first_rows) / length[:, None]
    mean_posteriors = np.add.reduceat(np.exp(frames), first_rows) / length[:, None]
    canonical = mean_log_posteriors[index, phone]
    canonical_peak = np.maximum.reduceat(frames[np.arange(len(frames)), np.repeat(phone, length)], first_rows)
    phone_gaps = alignment.start[1:] - alignment.end[:-1]
    following_gap = np.append(phone_gaps, 0)
    local = np.column_stack(
        [
            canonical,
            np.exp(canonical / 2),
            canonical < _WRONG_LOG_POSTERIOR,
            canonical * np.sqrt(length / 10),
            mean_log_posteriors.max(axis=1),
            np.log(length),
            ~alignment.is_realized,
            np.log1p(following_gap),
        ]
    )

    word_boundaries = alignment.word_boundaries
    word_start, word_end = word_boundaries[word_index], word_boundaries[word_index + 1]
    first, last = (word_start, word_end) if isolate_words else (0, len(phone))
    windows = [(word_start, word_end)]
    windows += [(np.maximum(index - radius, first), np.minimum(index + radius + 1, last)) for radius in _CONTEXT_RADII]
    prefix_sums = np.vstack([np.zeros(local.shape[1]), np.cumsum(local, axis=0)])
    window_means = [(prefix_sums[end] - prefix_sums[start]) / (end - start)[:, None] for start, end in windows]
    is_initial, is_final = index == word_start, index + 1 == word_end

    attributes = np.column_stack([phone_set.attributes, phone_set.is_vowel]).astype(np.float32)
    columns = [
        local,
        *window_means,
        np.roll(local[:, :2], 1, axis=0) * ~is_initial[:, None],
        np.roll(local[:, :2], -1, axis=0) * ~is_final[:, None],
        is_initial,
        is_final,
        phone_set.is_vowel[phone],
        canonical_peak,
        np.minimum.reduceat(canonical, word_boundaries[:-1])[word_index],
        np.log(word_end - word_start),
        np.log(np.minimum(windows[-1][1] - windows[-1][0], _MAX_CONTEXT_SIZE)),
        mean_posteriors[:, SILENCE],
        np.abs(np.einsum("np,pa->na", mean_posteriors, attributes) - attributes[phone]),
        np.exp(mean_log_posteriors / 2),
        np.eye(len(phone_set))[phone],
    ]
    return np.column_stack(columns).astype(np.float32)
