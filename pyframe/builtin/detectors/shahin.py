"""The networks of Shahin, Ahmed, Ji and Ballard (2018), section 2.2.

Their one-class SVM is `densities.SupportVectorScorer`, and `recipes/shahin2018.toml` puts the parts together.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pyframe.builtin.detectors.stacking import stack_frames
from pyframe.builtin.onnx_graph import Graph, compile_graph
from pyframe.plugin import AlignedFrames, Detector, UsageError, digest


@dataclass
class StackedDetector(Detector):
    """Feed-forward networks on stacked frames, each with a softmax on top.

    Args:
        depth, width: The number of hidden layers, and of units in each. The paper has up to 6 of 2,048.
        context: The frames on either side.
        frames: How many frames a network is shown, at most. It stops earlier when it no longer improves.
        rate: The first learning rate. It is halved whenever the loss on validation speakers stops falling.
    """

    depth: int = 2
    width: int = 256
    context: int = 4
    frames: int = 1_000_000
    rate: float = 0.05

    def __post_init__(self) -> None:
        if min(self.depth, self.width, self.frames, self.context + 1, self.rate) <= 0:
            raise UsageError("depth, width, frames and rate must be above 0, and context must be at least 0")

    def train_networks(self, data: AlignedFrames, classes: np.ndarray, task: str, *, balanced: bool) -> Self:
        """Train the networks, and return `self`.

        Args:
            data: The aligned frames.
            classes: Shape `(network_count, phone_count)`: the class of each phone, for each network.
            task: The label of the progress bar.
            balanced: Whether each class is an equal part of every batch.
        """
        from pyframe.builtin.detectors.shahin_training import StackedTrainer

        trainer = StackedTrainer(data, self)
        self.mean_, self.scale_ = trainer.mean, trainer.scale
        self.networks_ = trainer.train_networks(classes, task, balanced=balanced)
        return self

    def prepare(self) -> None:
        def build_graph(graph: Graph) -> str:
            outputs = []
            for layers in self.networks_:
                x = "input"
                for index, layer in enumerate(layers):
                    x = graph.add_dense(
                        graph.add_operator("Relu", x) if index else x, *(part.astype(np.float32) for part in layer)
                    )
                outputs.append(graph.add_operator("LogSoftmax", x))
            return graph.add_operator("Concat", *outputs, axis=1)

        arrays = (part for layers in self.networks_ for layer in layers for part in layer)
        self._networks = compile_graph(digest("stacked networks", *arrays), build_graph)

    def predict(self, frames: np.ndarray) -> np.ndarray:
        padded = np.pad((frames - self.mean_) * self.scale_, ((self.context, self.context), (0, 0)), mode="edge")
        return self._networks(np.ascontiguousarray(stack_frames(padded, self.context), np.float32))


class AttributeBank(StackedDetector):
    """A binary network for each speech attribute, on stacked frames (Shahin et al., 2018)."""

    needs_attributes = True

    def fit(self, data: AlignedFrames) -> Self:
        self.names_ = list(data.phone_set.attribute_names)
        if not self.names_:
            raise UsageError("the attribute-bank detector needs an attributes.toml in the language directory")
        return self.train_networks(
            data, data.phone_set.attributes.T.astype(int), "Training attribute networks", balanced=True
        )

    def predict(self, frames: np.ndarray) -> np.ndarray:
        return super().predict(frames)[:, 1::2]


class StackedPhones(StackedDetector):
    """The posterior of each phone, from one feed-forward network on stacked frames."""

    def fit(self, data: AlignedFrames) -> Self:
        self.names_ = list(data.phone_set.names)
        return self.train_networks(
            data, np.arange(len(self.names_))[None], "Training the phone network", balanced=False
        )
