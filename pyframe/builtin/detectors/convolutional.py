"""The `phones`, `sequence` and `attributes` detectors: small networks over a feature's frames."""

import copy
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Self

import numpy as np

from pyframe.builtin.detectors.network import Weights, compile_network
from pyframe.plugin import UNLABELLED, AlignedFrames, Detector, UsageError

if TYPE_CHECKING:
    from pyframe.builtin.detectors.network_training import Loss


@dataclass
class NetworkDetector(Detector):
    """The settings of all three detectors.

    Args:
        width: The number of units in a layer.
        depth: The number of layers that look at neighbouring frames.
        epochs: Passes over the training frames.
        dropout: The fraction of each layer's inputs that is dropped in training.
        rate: The highest learning rate. It falls to zero over the run.
        decay: The weight decay.
        member: Added to the seed, so that the detectors of an ensemble differ.
    """

    width: int = 256
    depth: int = 3
    epochs: float = 3.0
    dropout: float = 0.15
    rate: float = 0.003
    decay: float = 0.1
    member: int = 0
    weights_: Weights = field(init=False, repr=False, compare=False)

    def prepare(self) -> None:
        self._network = compile_network(self.weights_)

    def _train(self, data: AlignedFrames, loss: Loss, task: str) -> Self:
        from pyframe.builtin.detectors.network_training import train_network

        settings = copy.copy(self)
        settings.seed += self.member
        self.weights_ = train_network(data, len(self.names_), loss, settings, task)
        return self

    def compute_logits(self, frames: np.ndarray) -> np.ndarray:
        """Run the network on `frames`, shape `(frame_count, width)`. Returns shape `(tick_count, len(names_))`."""
        return self._network(frames).reshape(-1, len(self.names_))


class PhoneDetector(NetworkDetector):
    """The posterior of each phone, silence first."""

    def fit(self, data: AlignedFrames) -> Self:
        from pyframe.builtin.detectors.network_training import compute_phone_loss

        self.names_ = list(data.phone_set.names)
        return self._train(data, compute_phone_loss, "Training the phone detector")

    def predict(self, frames: np.ndarray) -> np.ndarray:
        return _compute_log_softmax(self.compute_logits(frames))


class SequenceDetector(NetworkDetector):
    """A spike for each phone that is said, with silence between (CTC).

    It learns the order of the phones and not their edges, so the errors of the first alignment do not mislead it.
    """

    def fit(self, data: AlignedFrames) -> Self:
        from pyframe.builtin.detectors.network_training import compute_sequence_loss

        self.names_ = list(data.phone_set.names)
        return self._train(data, compute_sequence_loss, "Training the sequence detector")

    def predict(self, frames: np.ndarray) -> np.ndarray:
        logits = self.compute_logits(frames)
        steps = np.pad(logits, ((0, len(logits) % 2), (0, 0)), "edge").reshape(-1, 2, logits.shape[1]).mean(axis=1)
        return np.repeat(_compute_log_softmax(steps), 2, axis=0)[: len(logits)]


class AttributeDetector(NetworkDetector):
    """The posterior of each speech attribute, trained as if it were present half of the time."""

    needs_attributes = True

    def fit(self, data: AlignedFrames) -> Self:
        from pyframe.builtin.detectors.network_training import build_attribute_loss

        self.names_ = list(data.phone_set.attribute_names)
        if not self.names_:
            raise UsageError("the attributes detector needs an attributes.toml in the language directory")
        table = data.phone_set.attributes
        labels = np.concatenate(data.labels)
        counts = np.bincount(labels[labels != UNLABELLED], minlength=len(table))
        frequency = (counts @ table / counts.sum()).clip(0.005, 0.995)
        loss = build_attribute_loss(table, np.where(table, 0.5 / frequency, 0.5 / (1 - frequency)), self.device)
        return self._train(data, loss, "Training the attribute detector")

    def predict(self, frames: np.ndarray) -> np.ndarray:
        return -np.logaddexp(np.float32(0), -self.compute_logits(frames))


def _compute_log_softmax(logits: np.ndarray) -> np.ndarray:
    logits = logits - logits.max(axis=1, keepdims=True)
    return logits - np.log(np.exp(logits).sum(axis=1, keepdims=True))
