"""The stage `verify_prompt`: whether a recording is of its prompt, however badly or partly said, or of other words."""

from typing import Self

import numpy as np

from pyframe._utils.spans import expand_spans, find_runs
from pyframe.assessment.alignment import MIN_PHONE_TICKS, EmissionScores
from pyframe.assessment.calibration import sigmoid
from pyframe.estimators.mlp import MlpEnsemble, fit_ensemble, predict_ensemble
from pyframe.language import SILENCE
from pyframe.plugin.streams import PHONE_STREAM
from pyframe.records.alignment import PhoneAlignment

#: Below this probability, the status is `mismatch`.
MIN_MATCH_PROBABILITY = 0.5

# The remaining constants were chosen on held-out training speakers.
#: A one-word prompt is a chance part of other speech that lasts this long, and that is within `_ADJACENT_TICKS` of it.
_MIN_OTHER_SPEECH_TICKS, _ADJACENT_TICKS = 100, 8
#: Counts of phones saturate here: longer prompts are no easier to verify.
_MAX_PHONE_COUNT = 150
#: A phone whose mean posterior is above this extends a run of recognised phones.
_RUN_POSTERIOR = 0.3
#: With fewer examples of either class nothing is learned, and no recording is a mismatch.
_MIN_EXAMPLE_COUNT = 50
#: Prior correction: corrupted prompts are more frequent in training than at inference.
_MATCH_LOGIT_OFFSET = 1.3


def extract_match_features(emissions: EmissionScores, alignment: PhoneAlignment) -> np.ndarray:
    """Measure how much of the prompt was heard, how much of the speech it explains, and whether its start was read.

    Args:
        emissions: The recording.
        alignment: A prompt that was aligned to it.

    Returns:
        Shape `(18,)`.
    """
    log_posteriors, is_realized = emissions.streams[PHONE_STREAM], alignment.is_realized
    length, phone_count = alignment.end - alignment.start, len(is_realized)
    phone_index, ticks = np.repeat(np.arange(phone_count), length), expand_spans(alignment.start, alignment.end)
    tick_phone = alignment.phone[phone_index]
    tick_log_posterior, tick_emission = log_posteriors[ticks, tick_phone], emissions.log_scores[ticks, tick_phone]
    tick_posterior = np.exp(tick_log_posterior)
    posterior = np.bincount(phone_index, tick_posterior, phone_count) / np.maximum(length, 1)
    speech_ticks = (1 - np.exp(log_posteriors[:, SILENCE])).sum() + 1
    realized_count = np.count_nonzero(is_realized) + 0.5

    insertion_starts = find_runs(alignment.insertion_mask)[0]
    follows_insertion = np.bincount(np.searchsorted(alignment.start, insertion_starts), minlength=phone_count + 1) > 0
    running_sum = np.cumsum(np.append(0, posterior - _RUN_POSTERIOR - follows_insertion[:-1]))
    best_run = (running_sum - np.minimum.accumulate(running_sum)).max()

    attempted = posterior[: phone_count - int(is_realized[::-1].argmax())]  # up to the last realized phone
    omitted_count = np.sum(~is_realized[: len(attempted)])
    counts = [phone_count, realized_count, posterior.sum(), best_run, speech_ticks / 10]
    features = [
        posterior.mean(),
        posterior.sum() / realized_count,
        tick_posterior.sum() / speech_ticks,
        is_realized.mean(),
        alignment.insertion_mask.sum() / speech_ticks,
        tick_emission.sum() / (len(ticks) + 1),
        np.count_nonzero(length == MIN_PHONE_TICKS) / realized_count,
        np.count_nonzero(np.diff(is_realized)) / realized_count,
        len(insertion_starts) / realized_count,
        *np.log1p(np.minimum(counts, _MAX_PHONE_COUNT)),
        is_realized[0],
        posterior[:3].mean(),
        attempted.mean(),
        np.log1p(np.minimum(omitted_count, _MAX_PHONE_COUNT)),
    ]
    return np.array(features, np.float32)


class UtteranceVerifier:
    """A classifier of `extract_match_features`."""

    ensemble_: MlpEnsemble | None

    def fit(self, features: np.ndarray, is_match: np.ndarray, seed: int) -> Self:
        """Learn from recordings that were aligned to their own prompts and to others.

        Args:
            features: Shape `(example_count, 18)`.
            is_match: Shape `(example_count,)`.
            seed: The seed of the networks.
        """
        from sklearn.neural_network import MLPClassifier

        self.ensemble_ = None
        if np.bincount(is_match, minlength=2).min() >= _MIN_EXAMPLE_COUNT:
            epochs = max(40, 200_000 // len(features))
            template = MLPClassifier((32,), alpha=0.02, learning_rate_init=0.005, batch_size=100, max_iter=epochs)
            self.ensemble_ = fit_ensemble(template, features, is_match, 3, seed)
        return self


def verify_prompt(verifier: UtteranceVerifier, emissions: EmissionScores, alignment: PhoneAlignment) -> float:
    """Return the probability that the recording of `emissions` is of the prompt of `alignment`, by `verifier`.

    One word that is said for another is no mismatch: it gets verdicts.
    """
    if alignment.word_index[-1] == 0:
        return float(not _is_inside_other_speech(alignment))
    if verifier.ensemble_ is None:
        return 1.0
    logit = predict_ensemble(verifier.ensemble_, extract_match_features(emissions, alignment)[None])[0, 0]
    return float(sigmoid(logit - _MATCH_LOGIT_OFFSET))


def _is_inside_other_speech(alignment: PhoneAlignment) -> bool:
    """Whether a prompt of one word was found inside a sentence, as "see" is in "greasy water"."""
    mask, start, end = alignment.insertion_mask, alignment.start[0], alignment.end[-1]
    before, after = mask[max(start - _ADJACENT_TICKS, 0) : start].any(), mask[end : end + _ADJACENT_TICKS].any()
    is_embedded = (before and after) or ((before or after) and len(alignment.phone) < 3)
    return bool(mask.sum() > _MIN_OTHER_SPEECH_TICKS and (is_embedded or not alignment.is_realized.any()))
