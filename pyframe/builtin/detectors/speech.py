"""The `speech` detector: whether there is speech at all, or a cough, a dog or a room."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pyframe.estimators.scaling import fit_standardization
from pyframe.plugin import SILENCE, AlignedFrames, Detector, UsageError


@dataclass
class SpeechClassifier(Detector):
    """The probability of speech: a logistic regression on the mean of a feature's frames over a moving window.

    The defaults were chosen by cross-validation over the training sounds, and on words said alone.

    Args:
        window: The length of the window, in ticks.
        regularization: The weight of the L2 penalty.
        bias: Added to the log odds. A word that is not scored is a worse error than a cough that is.
    """

    window: int = 200
    regularization: float = 300.0
    bias: float = 0.0
    needs_non_speech = True

    def __post_init__(self) -> None:
        if self.window < 4 or not self.regularization > 0:
            raise UsageError(
                f"window must be 4 or more and regularization above 0, got {self.window} and {self.regularization}"
            )

    def fit(self, data: AlignedFrames) -> Self:
        from sklearn.linear_model import LogisticRegression

        means = np.array([frames.mean(axis=0, dtype=np.float32) for frames in data.frames])
        is_speech = np.array([(labels > SILENCE).any() for labels in data.labels])
        if is_speech.all() or not is_speech.any():
            raise UsageError("the speech detector needs examples with speech and examples without")
        mean, std = fit_standardization(means)
        regression = LogisticRegression(alpha=self.regularization, class_weight="balanced", max_iter=1000)
        regression.fit((means - mean) / std, is_speech)
        self.names_, self.hop_ = ["speech"], data.hop
        self.weights_ = (regression.coef_[0] / std).astype(np.float32)
        self.intercept_ = float(regression.intercept_[0] - mean @ self.weights_)
        return self

    def predict(self, frames: np.ndarray) -> np.ndarray:
        width = min(self.window // self.hop_, len(frames))
        window_means = np.convolve(np.einsum("fw,w->f", frames, self.weights_), np.ones(width) / width, "valid")
        log_odds = np.pad(window_means, (width // 2, (width - 1) // 2), "edge") + self.intercept_ + self.bias
        return -np.logaddexp(0, -log_odds)[:, None]
