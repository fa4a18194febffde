"""Deep SVDD (Ruff et al., 2018, "Deep One-Class Classification") as a scorer on a second feature stream.

Each phone has a network f, trained to map the phone's correct examples x close to a fixed center c:

    minimize  mean ||f(x) - c||^2  +  (weight_decay / 2) * sum ||W||^2        score(x) = -||f(x) - c||^2

This is the paper's one-class objective, with a perceptron for f and without autoencoder pretraining.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, TypedDict

import numpy as np
import torch
from torch.nn import functional

from pyframe.plugin import OneClassScorer

# Both values are those of the authors' implementation.
LEAKY_RELU_SLOPE = 0.1
MIN_CENTER_MAGNITUDE = 0.1


class Hypersphere(TypedDict):
    """The learned state of one phone: each layer's `(outputs, inputs)` weights, and the `(embedding_size,)` center."""

    weights: list[torch.Tensor]
    center: torch.Tensor


def embed_vectors(weights: list[torch.Tensor], vectors: torch.Tensor) -> torch.Tensor:
    """Map `vectors`, shape `(n, width)`, through the layers `weights`, to shape `(n, embedding_size)`.

    There is no bias and no bounded activation: with either, the constant f(x) = c would minimize the loss.
    """
    for weight in weights[:-1]:
        vectors = functional.leaky_relu(functional.linear(vectors, weight), LEAKY_RELU_SLOPE)
    return functional.linear(vectors, weights[-1])


def compute_squared_distances(model: Hypersphere, vectors: torch.Tensor) -> torch.Tensor:
    """Return ||f(x) - c||^2 under `model` for each row x of `vectors`: shape `(n,)`."""
    return (embed_vectors(model["weights"], vectors) - model["center"]).square().sum(dim=1)


@dataclass(kw_only=True)
class DeepSVDD(OneClassScorer):
    """Scores a segment by the distance of its embedding from its phone's center. The defaults are not tuned.

    Args:
        stream: The feature that it reads. A registered one, such as "mfcc" or "fbank", is added to the model.
        vectors: "segments" embeds each segment's means over three parts, and "frames" embeds each 10 ms tick.
        hidden_size: The width of the hidden layer.
        embedding_size: The dimension of the hypersphere's space.
        step_count: The number of full-batch Adam steps for each phone.
        learning_rate: Adam's step size.
        weight_decay: The factor of the L2 penalty.
    """

    stream: str = "mfcc"
    vectors: str = "segments"
    hidden_size: int = 64
    embedding_size: int = 16
    step_count: int = 50
    learning_rate: float = 0.003
    weight_decay: float = 1e-3

    def fit_model(self, vectors: np.ndarray, **settings: Any) -> Hypersphere:
        """Train one phone's network.

        Args:
            vectors: Its standardized correct examples, shape `(n, width)`.
            **settings: Empty, since this class defines no `grid`.

        Returns:
            The weights and the center, which pyframe saves.
        """
        inputs = torch.tensor(vectors, dtype=torch.float32)
        generator = torch.Generator().manual_seed(self.seed)  # threads would share the global generator
        weights = [
            torch.nn.init.xavier_uniform_(torch.empty(output_size, input_size), generator=generator)
            for input_size, output_size in pairwise([inputs.shape[1], self.hidden_size, self.embedding_size])
        ]

        # The center is the mean initial embedding, moved away from 0, which all-zero weights would reach.
        center = embed_vectors(weights, inputs).mean(dim=0)
        center = center.abs().clamp(min=MIN_CENTER_MAGNITUDE).copysign(center)

        model = Hypersphere(weights=[weight.requires_grad_() for weight in weights], center=center)
        optimizer = torch.optim.Adam(model["weights"], lr=self.learning_rate, weight_decay=self.weight_decay)
        for _ in range(self.step_count):
            optimizer.zero_grad()
            compute_squared_distances(model, inputs).mean().backward()
            optimizer.step()
        return Hypersphere(weights=[weight.detach() for weight in weights], center=center)

    def score_model(self, model: Hypersphere, vectors: np.ndarray) -> np.ndarray:
        """Score standardized `vectors`, shape `(n, width)`, with the `model` that `fit_model` returned.

        Returns:
            Shape `(n,)`: minus the squared distance from the center.
        """
        return -compute_squared_distances(model, torch.tensor(vectors, dtype=torch.float32)).numpy()
