"""The `speaker` feature: frames whose mean over a span is a speaker embedding, as an x-vector is (Snyder et al., 2018).

It has a network of its own over the spectrum, because an encoder that is trained on phones learns to ignore the voice.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from pyframe.builtin.detectors.network import Weights, compile_network
from pyframe.builtin.features.speaker_input import BIN_COUNT, HOP, compute_frame_powers, compute_network_input
from pyframe.plugin import SpeakerFeature, UsageError, digest


@dataclass
class SpeakerEmbedding(SpeakerFeature):
    """A small network that is trained to name the speaker of half a second of speech, in any room.

    Args:
        dimension: The width of a frame.
        width: The number of units in a layer.
        depth: The number of layers that look at neighbouring frames.
        epochs: Passes over the training speech.
        dropout: The fraction of each layer's inputs that is dropped in training.
        rate: The highest learning rate. It falls to zero over the run.
        decay: The weight decay.
    """

    dimension: int = 48
    width: int = 128
    depth: int = 4
    epochs: float = 20.0
    dropout: float = 0.0
    rate: float = 0.004
    decay: float = 0.1
    weights_: Weights = field(init=False, repr=False, compare=False)

    hop = HOP

    def fit(self, recordings: Iterable[tuple[np.ndarray, int]]) -> Self:
        from pyframe.builtin.features.speaker_training import collect_spectra, train_embedding

        self.weights_ = train_embedding(collect_spectra(recordings), self.dimension, self)
        return self

    def prepare(self) -> None:
        if not hasattr(self, "weights_"):
            raise UsageError(
                "the feature 'speaker' is trained last, from the table [features.speaker]: only a scorer or rater that "
                "is added to the finished model with --model can read it"
            )
        self._network = compile_network(self.weights_)
        self.source = digest(*(self.weights_[name] for name in sorted(self.weights_)))

    def extract(self, audio: np.ndarray) -> np.ndarray:
        return self._network(compute_network_input(compute_frame_powers(audio)[:, :BIN_COUNT]))
