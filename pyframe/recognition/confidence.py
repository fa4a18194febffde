"""The stage `estimate_confidences`: the probability that each recognised word is right.

It is a logistic regression over evidence from the word's own frames: how the word compares with its neighbours in the
lexicon, with any sequence one edit away, and with no constraint at all.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from pyframe.estimators.ctc import ctc_alternative_log_likelihoods
from pyframe.language import SILENCE
from pyframe.plugin.streams import PHONE_STREAM
from pyframe.recognition.acoustics import PHONE_FLOOR
from pyframe.recognition.candidates import LENGTHS, Candidates
from pyframe.recognition.vocabulary import PathSegment, Vocabulary

# These constants are heuristics. The regression is fitted on top of them.
#: CTC log likelihoods are divided by this, as in the scorer `ctc-gop`, because the network is overconfident.
_TEMPERATURE = 2.0
#: Log odds are clipped here: beyond it, errors have other causes.
_MAX_LOG_ODDS = 8.0
#: Up to 300 ms of the pause on either side count as the word's, since a pause absorbs the rest of a longer word.
_CONTEXT_STEPS = 15
#: Training has no larger vocabulary, so the regression does not extrapolate past it.
_MAX_VOCABULARY_SIZE = 2500
#: The strength of the L2 penalty on standardised evidence.
_REGULARIZATION = 3.0
#: The index in `LENGTHS` of each length.
_LENGTH_INDICES = {length: index for index, length in enumerate(LENGTHS)}


@dataclass(frozen=True)
class DrillCalibration:
    """How a drill's log likelihood ratios become probabilities. The names are stored in models.

    The defaults, for a model that has none of its own, were chosen on words cut from held-out training speakers.

    Attributes:
        temperature: The ratios are divided by it before the softmax over the choices.
        threshold: The `fit` below which the answer is "neither".
        slope: The log odds that any choice was said, for each nat of `fit` above `threshold`.
    """

    temperature: float = 1.1
    threshold: float = -6.0
    slope: float = 0.5


class WordConfidence:
    """The calibration of a recogniser's words.

    Attributes:
        mean_: Shape `(column_count,)`: the mean of the evidence, which also stands in for NaN.
        coefficients_: Shape `(column_count,)`: the weights of the centred evidence.
        intercept_: The log odds at `mean_`.
        drill_: The fields of a `DrillCalibration`. It is empty if there were too few words to fit one.
    """

    drill_: dict[str, float]

    def fit(self, evidence: np.ndarray, is_correct: np.ndarray) -> Self:
        """Fit the regression, and return `self`.

        Args:
            evidence: Shape `(word_count, column_count)`, from `compute_word_evidence`.
            is_correct: Shape `(word_count,)`. It must have both values.
        """
        from sklearn.linear_model import LogisticRegression

        evidence = np.nan_to_num(evidence)  # without an anti-phoneme model, a column is NaN throughout
        self.mean_, std = evidence.mean(axis=0), evidence.std(axis=0) + 1e-6
        regression = LogisticRegression(alpha=_REGULARIZATION, max_iter=500).fit(
            (evidence - self.mean_) / std, is_correct
        )
        self.coefficients_, self.intercept_ = regression.coef_[0] / std, float(regression.intercept_[0])
        return self

    def predict(self, evidence: np.ndarray) -> np.ndarray:
        """Return the probability that each word of `evidence` is right: shape `(word_count,)`."""
        centred: np.ndarray = np.nan_to_num(evidence - self.mean_)
        log_odds: np.ndarray = centred @ self.coefficients_ + self.intercept_
        return 0.5 + 0.5 * np.tanh(log_odds / 2)


def split_path(path: Sequence[PathSegment]) -> list[Sequence[PathSegment]]:
    """Return the phones of each word of `path`."""
    ends = [index + 1 for index, (*_, word) in enumerate(path) if word is not None]
    return [path[start:end] for start, end in zip([0, *ends], ends, strict=False)]


def count_homophones(vocabulary: Vocabulary, word: Sequence[PathSegment], phone_count: int) -> int:
    """Count the other words of `vocabulary` that have the phones of `word`, from a set of `phone_count` phones."""
    phones = tuple(segment[0] for segment in word)
    return int(vocabulary.count_neighbours(word[-1][3] or 0, phones, phone_count)[-1, SILENCE])


def compute_word_evidence(
    candidates: Candidates,
    sequence_stream: str,
    anti_phoneme_scores: np.ndarray | None,
    vocabulary: Vocabulary,
    path: Sequence[PathSegment],
) -> np.ndarray:
    """Describe how well each word of a path is supported. A saved `WordConfidence` depends on the columns' meanings.

    Args:
        candidates: The lattice that was searched.
        sequence_stream: The name of a CTC detector. With "", the phone detector stands in, with silence as the blank.
        anti_phoneme_scores: From `score_anti_phoneme`, or None.
        vocabulary: The one that was searched.
        path: The best path, with at least one word.

    Returns:
        Shape `(word_count, column_count)`. The anti-phoneme's column is NaN where there is none.
    """
    log_posteriors = candidates.get_step_rows(PHONE_STREAM)[:, 0]
    frames: np.ndarray = np.maximum(log_posteriors, PHONE_FLOOR)
    spikes = (candidates.get_step_rows(sequence_stream)[:, 0] if sequence_stream else frames).astype(np.float64)
    best_spikes, frame_losses = spikes.max(axis=1), frames.max(axis=1, keepdims=True) - frames
    words = split_path(path)
    previous_ends, next_starts = [0, *(word[-1][2] for word in words)], [*(word[0][1] for word in words), len(frames)]
    rows = []
    for index, word in enumerate(words):
        phones, step_count = tuple(segment[0] for segment in word), word[-1][2] - word[0][1]
        first = max(word[0][1] - _CONTEXT_STEPS, previous_ends[index])
        end = min(word[-1][2] + _CONTEXT_STEPS, next_starts[index + 1])
        log_likelihoods = np.vstack(ctc_alternative_log_likelihoods(spikes[first:end], phones, SILENCE))
        # Repeated phones can need more frames than the word has, which gives -inf.
        log_likelihoods = np.maximum(log_likelihoods, -1000)
        own = log_likelihoods[-1, SILENCE]
        log_odds: np.ndarray = (log_likelihoods - own) / _TEMPERATURE
        odds: np.ndarray = np.exp(log_odds.clip(max=_MAX_LOG_ODDS))
        unedited_count = 2 * len(phones) + 1
        anti_phoneme = [
            np.nan if anti_phoneme_scores is None else anti_phoneme_scores[start, _LENGTH_INDICES[stop - start]]
            for _, start, stop, _ in word
        ]
        rows.append(
            (
                (odds * vocabulary.count_neighbours(word[-1][3] or 0, phones, odds.shape[1])).sum(),
                max(odds.sum() - unedited_count, 0),
                max(best_spikes[first:end].sum() - own, 0),
                sum(frame_losses[start:stop, phone].sum() for phone, start, stop, _ in word) / step_count,
                -sum(anti_phoneme) / len(phones),
                len(phones),
                step_count / len(phones),
            )
        )
    neighbour_odds, edit_odds, loss, frame_loss, anti_phoneme_loss, phone_count, pace = np.array(rows, np.float64).T
    floor, has_lm = np.exp(-_MAX_LOG_ODDS), np.full(len(words), float(vocabulary.has_language_model))
    neighbour_log_odds, log_loss = np.log(neighbour_odds + floor), np.log1p(loss)
    log_size = np.full(len(words), np.log(min(len(vocabulary.words), _MAX_VOCABULARY_SIZE)))
    padded_loss = np.pad(log_loss, 1, mode="edge")  # errors come in runs
    columns: list[np.ndarray] = [
        neighbour_log_odds,
        neighbour_log_odds * has_lm,
        np.log1p(neighbour_odds),
        np.log(edit_odds + floor),
        log_loss,
        np.minimum(loss / phone_count, -PHONE_FLOOR),
        log_loss * log_size,
        padded_loss[:-2] + padded_loss[2:],
        np.full(len(words), log_loss.mean()),
        frame_loss,
        np.log1p(anti_phoneme_loss),
        np.log(phone_count),
        np.log(pace),
        log_size,
        has_lm,
    ]
    return np.column_stack(columns)
