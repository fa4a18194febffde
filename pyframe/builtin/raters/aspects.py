"""The `aspects` rater: `rating`'s phones, and from those the human scores of words and of sentences."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from pyframe.builtin.raters.aspect_features import (
    MONOTONE_PITCH_RANGE,
    SENTENCE_FAULT_COUNT,
    SENTENCE_MEASURE_COUNT,
    SENTENCE_PHONE_FAULT_COUNT,
    STRESS_COLUMN,
    Sentence,
    compute_embedding,
    compute_stress_evidence,
    extract_sentences,
    extract_word_features,
)
from pyframe.builtin.raters.ensemble import EnsembleRater
from pyframe.estimators.mlp import MlpEnsemble, fit_ensemble, predict_ensemble
from pyframe.estimators.signed_ridge import LinearModel, fit_signed_ridge
from pyframe.plugin import MAX_ASPECT_SCORE, MAX_PHONE_RATING, PITCH_STREAM, Context, Phrasing, Ratings, ScoredUtterance

_WORD_ASPECTS, _SENTENCE_ASPECTS = ("accuracy", "stress", "total"), ("accuracy", "fluency", "prosody", "total")
_PROJECTED_STREAM = "aspects/embedding"
#: With fewer human scores of an aspect than this, it is not rated.
_MIN_EXAMPLE_COUNT = 30
#: What speechocean762's experts take off a correctly said word with the wrong stress.
_STRESS_ERROR_DEFICITS = {"accuracy": 0.0, "stress": 5.0, "total": 1.0}

# The remaining constants were chosen on training speakers.
_WORD_HIDDEN_SIZE, _WORD_WEIGHT_DECAY, _WORD_PRESENTATION_COUNT = 32, 0.5, 300_000
#: The ridge penalty of the sentence measures, and the candidates for that of the embedding, per column of it.
_MEASURE_PENALTY, _EMBEDDING_PENALTIES = 10.0, (1000, 10, 3, 1)
#: That of the measures of wrong phones, per sentence. They repeat each other, and vary between detectors.
_PHONE_MEASURE_PENALTY = 0.4
#: The fraction of unscored words that are also shown as if their prompt stressed another syllable.
_MOVED_STRESS_FRACTION = 0.1

type _Example = tuple[ScoredUtterance, Ratings, np.ndarray]


@dataclass
class AspectRater(EnsembleRater):
    """Rates phones as `rating` does, words by small networks, and each sentence by a linear model.

    Args:
        embedding_stream: A feature whose mean over a sentence is a further input of its ratings, or "" for none.
        reads_scores: Whether words and sentences are rated from the phones' ratings after `score_weight`, and not
            before it. Cross-fitting then trains the default scorer's detectors for each fold.
        monotone_penalty: What a sentence at one pitch loses of its prosody rating. It is a setting, since the scored
            speech has too few such sentences to learn it from.
    """

    embedding_stream: str = "features"
    reads_scores: bool = False
    monotone_penalty: float = 1.0

    @property
    def input_streams(self) -> Sequence[str]:
        return [self.stream, PITCH_STREAM, *filter(None, [self.embedding_stream])]

    @property
    def projections(self) -> dict[str, tuple[str, np.ndarray]]:
        """Once fitted, it needs only a column for each aspect of `embedding_stream`, which takes 1.5 GB an hour."""
        if not (self.embedding_stream and self.sentence_models_):
            return {}
        weights = [model["weights"][SENTENCE_MEASURE_COUNT:] for model in self.sentence_models_.values()]
        return {_PROJECTED_STREAM: (self.embedding_stream, np.column_stack(weights))}

    def fit(self, utterances: Sequence[ScoredUtterance], ratings: Sequence[Ratings]) -> Self:
        return super().fit(utterances, ratings).fit_aspects(utterances, ratings)

    def fit_aspects(self, utterances: Sequence[ScoredUtterance], ratings: Sequence[Ratings]) -> Self:
        """Learn the words and sentences, after the phones. `utterances` and `ratings` are as for `fit`."""
        examples = [
            (*_assume_perfect(utterance, targets), self._select_inputs(utterance, self._run_networks(utterance)))
            for utterance, targets in zip(utterances, ratings, strict=True)
            if not targets.is_simulated or (targets.phones == MAX_PHONE_RATING).all()
        ]
        human = [targets for targets in ratings if not targets.is_simulated]
        word_aspects = [a for a in _WORD_ASPECTS if _has_enough_scores([r.words.get(a, np.nan) for r in human])]
        self.word_aspects_: list[str] = word_aspects
        self.word_ensemble_: MlpEnsemble | None = self._fit_words(examples) if word_aspects else None
        self.sentence_models_: dict[str, LinearModel] = self._fit_sentences(examples)
        return self

    def predict(self, utterance: ScoredUtterance) -> Ratings:
        context, network_ratings = utterance.context, self._run_networks(utterance)
        phones, inputs = self._blend_scores(utterance, network_ratings), self._select_inputs(utterance, network_ratings)
        words = self._predict_words(context, inputs)
        # Outside sentences, as in a list of words, accuracy and the total are those of the words.
        phone_means = np.bincount(context.word_index, phones) / np.bincount(context.word_index)
        fallback = phone_means * MAX_ASPECT_SCORE / MAX_PHONE_RATING
        by_word = {aspect: np.full(len(fallback), np.nan) for aspect in self.sentence_models_}
        by_word |= {aspect: words.get(aspect, fallback).copy() for aspect in by_word if aspect in _WORD_ASPECTS}
        for sentence in extract_sentences(context, inputs) if by_word else ():
            for aspect, value in self._predict_sentence(context, sentence).items():
                by_word[aspect][sentence.words] = value
        by_phone = {aspect: values[context.word_index] for aspect, values in by_word.items()}
        overall = {
            aspect: float(np.nanmean(values)) for aspect, values in by_phone.items() if np.isfinite(values).any()
        }
        return Ratings(phones, words, overall)

    def _select_inputs(self, utterance: ScoredUtterance, network_ratings: np.ndarray) -> np.ndarray:
        return self._blend_scores(utterance, network_ratings) if self.reads_scores else network_ratings

    def _predict_words(self, context: Context, phone_ratings: np.ndarray) -> dict[str, np.ndarray]:
        if self.word_ensemble_ is None:
            return {}
        deficits = predict_ensemble(self.word_ensemble_, extract_word_features(context, phone_ratings))
        words = dict(zip(self.word_aspects_, (MAX_ASPECT_SCORE - deficits.T).clip(0, MAX_ASPECT_SCORE), strict=True))
        # The scored speech has almost no skipped words. One is rated as its worst phone is.
        first_phones = context.alignment.word_boundaries[:-1]
        worst = np.minimum.reduceat(phone_ratings, first_phones) * MAX_ASPECT_SCORE / MAX_PHONE_RATING
        limit = np.where(context.alignment.is_word_skipped[first_phones], worst, MAX_ASPECT_SCORE)
        return {aspect: values if aspect == "stress" else np.minimum(values, limit) for aspect, values in words.items()}

    def _predict_sentence(self, context: Context, sentence: Sentence) -> dict[str, float]:
        if _PROJECTED_STREAM in context.streams.kinds:
            inputs, offsets = sentence.measures, compute_embedding(context, _PROJECTED_STREAM, sentence.phones)
        else:
            inputs, offsets = self._collect_sentence_inputs(context, sentence), np.zeros(len(self.sentence_models_))
        values = {}
        for (aspect, model), offset in zip(self.sentence_models_.items(), offsets.tolist(), strict=True):
            value = float(inputs @ model["weights"][: len(inputs)]) + offset + model["intercept"]
            values[aspect] = min(max(value, 0), MAX_ASPECT_SCORE)
        if "prosody" in values and sentence.pitch_range < MONOTONE_PITCH_RANGE:
            values["prosody"] -= self.monotone_penalty * (1 - sentence.pitch_range / MONOTONE_PITCH_RANGE)
        return values

    def _collect_sentence_inputs(self, context: Context, sentence: Sentence) -> np.ndarray:
        stream = self.embedding_stream
        embedding = compute_embedding(context, stream, sentence.phones) if stream else np.empty(0)
        return np.concatenate([sentence.measures, embedding])

    def _fit_words(self, examples: Sequence[_Example]) -> MlpEnsemble | None:
        from sklearn.neural_network import MLPRegressor

        rng, aspects, feature_blocks, deficit_blocks = np.random.default_rng(self.seed), self.word_aspects_, [], []
        for utterance, targets, phone_ratings in examples:
            features = extract_word_features(utterance.context, phone_ratings)
            unknown = np.full(len(features), np.nan)
            feature_blocks.append(features)
            deficit_blocks.append(MAX_ASPECT_SCORE - np.column_stack([targets.words.get(a, unknown) for a in aspects]))
            if targets.is_simulated and (estimate := utterance.context.stress_estimate):
                # Few scored words are correct but for their stress, so such errors are simulated.
                is_moved = np.isfinite(estimate.word_score) & (rng.random(len(features)) < _MOVED_STRESS_FRACTION)
                moved = features[is_moved]
                moved[:, STRESS_COLUMN] = compute_stress_evidence(1 - estimate.word_score[is_moved])
                feature_blocks.append(moved)
                deficit_blocks.append(np.tile([_STRESS_ERROR_DEFICITS[aspect] for aspect in aspects], (len(moved), 1)))
        features, deficits = np.concatenate(feature_blocks), np.concatenate(deficit_blocks, dtype=np.float32)
        is_known = np.isfinite(deficits)
        # A word with any score is learned from. Its missing aspects take their mean, so that they add no slope.
        deficits = np.where(is_known, deficits, np.nanmean(deficits, axis=0))[is_known.any(axis=1)]
        features = features[is_known.any(axis=1)]
        template = MLPRegressor(
            hidden_layer_sizes=(_WORD_HIDDEN_SIZE,),
            alpha=_WORD_WEIGHT_DECAY,
            batch_size=min(256, len(features)),
            learning_rate_init=0.003,
            max_iter=int(np.clip(_WORD_PRESENTATION_COUNT // len(features), 10, 40)),
        )
        return fit_ensemble(template, features, deficits.squeeze(), self.ensemble_size, self.seed)

    def _fit_sentences(self, examples: Sequence[_Example]) -> dict[str, LinearModel]:
        rows, scores, speakers, is_human = [], [], [], []
        for utterance, targets, phone_ratings in examples:
            sentences = extract_sentences(utterance.context, phone_ratings) if targets.utterance else []
            for sentence in sentences:  # each sentence of a passage has the passage's scores
                rows.append(self._collect_sentence_inputs(utterance.context, sentence))
                scores.append([targets.utterance.get(aspect, np.nan) for aspect in _SENTENCE_ASPECTS])
                speakers.append(utterance.speaker)
                is_human.append(not targets.is_simulated)
        if not rows:
            return {}
        inputs, width = np.array(rows), len(rows[0]) - SENTENCE_MEASURE_COUNT
        penalties = [
            np.repeat([_MEASURE_PENALTY, p * width], [SENTENCE_MEASURE_COUNT, width]) for p in _EMBEDDING_PENALTIES
        ]
        for penalty in penalties:
            penalty[:SENTENCE_PHONE_FAULT_COUNT] = _PHONE_MEASURE_PENALTY * len(rows)
        models = {}
        for aspect, values in zip(_SENTENCE_ASPECTS, np.transpose(scores), strict=True):
            if _has_enough_scores([values[is_human]]):
                known = np.flatnonzero(np.isfinite(values))
                groups = np.array(speakers)[known]
                models[aspect] = fit_signed_ridge(inputs[known], values[known], groups, SENTENCE_FAULT_COUNT, penalties)
        return models


def _has_enough_scores(scores: Sequence[np.ndarray | float]) -> bool:
    return sum(int(np.isfinite(values).sum()) for values in scores) >= _MIN_EXAMPLE_COUNT


def _assume_perfect(utterance: ScoredUtterance, targets: Ratings) -> tuple[ScoredUtterance, Ratings]:
    """Give unscored speech the top score in every aspect. Its texts lack the punctuation that its pauses follow."""
    if not targets.is_simulated:
        return utterance, targets
    context = utterance.context
    words = dict.fromkeys(_WORD_ASPECTS, np.full(len(context.words), float(MAX_ASPECT_SCORE)))
    if phrasing := context.phrasing:
        context = replace(context, phrasing=Phrasing(phrasing.sentence_index, np.zeros_like(phrasing.gap_ticks)))
    overall = dict.fromkeys(_SENTENCE_ASPECTS, float(MAX_ASPECT_SCORE))
    return replace(utterance, context=context), replace(targets, words=words, utterance=overall)
