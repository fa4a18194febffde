"""The `tuned-encoder` feature: a Whisper encoder that is fine-tuned on the training speech, and saved in the model."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from pyframe.builtin.features.hub import find_snapshot
from pyframe.builtin.features.spectra import compute_power_spectrum
from pyframe.builtin.features.whisper import FILE_NAMES, EncoderBuilder, read_config, read_weights
from pyframe.builtin.onnx_graph import compile_graph
from pyframe.plugin import AlignedAudio, TrainableFeature, UsageError, digest


@dataclass
class TunedEncoder(TrainableFeature):
    """Layers of a fine-tuned Whisper encoder, side by side. The defaults cost a quarter of `encoder`'s work.

    Args:
        model: The pretrained weights, as for `encoder`. Only training needs them.
        layers: The layers to take, counted from 1. Later ones are dropped.
        pool_after: Pairs of frames are averaged after this layer, which halves the work of the rest. 0 for never.
        epochs: Passes over the training clips and their variations.
        rate: The highest learning rate.
        teacher_streams: The streams of the recipe's `teacher` to imitate, each a distribution over its columns.
    """

    model: str = "openai/whisper-tiny"
    layers: Sequence[int] = (2, 4)
    pool_after: int = 1
    epochs: float = 2.0
    rate: float = 2e-4
    teacher_streams: Sequence[str] = ("phones", "sequence")
    weights_: dict[str, np.ndarray] = field(init=False, repr=False, compare=False)
    head_count_: int = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        if not (self.layers and 0 <= self.pool_after < min(self.layers) and self.epochs > 0 and 0 < self.rate < 1):
            raise UsageError("tuned-encoder needs layers above pool_after, epochs above 0 and a rate between 0 and 1")
        self.hop = 4 if self.pool_after else 2

    def fit(self, data: AlignedAudio) -> Self:
        from pyframe.builtin.features.tuned_training import tune_encoder

        config_file, weights_file = find_snapshot(self.model, FILE_NAMES).files
        self.head_count_ = read_config(config_file, self.model, self.layers)["encoder_attention_heads"]
        self.weights_ = tune_encoder(read_weights(weights_file), data, self)
        return self

    def prepare(self) -> None:
        weights = self.weights_
        key = digest(self.layers, self.pool_after, self.head_count_, *(weights[name] for name in sorted(weights)))
        self._run = compile_graph(
            key,
            lambda graph: EncoderBuilder(graph, weights).add_encoder(self.layers, self.head_count_, self.pool_after),
            self.device,
        )

    def extract(self, audio: np.ndarray) -> np.ndarray:
        return self._run(compute_power_spectrum(audio, centre=0)[None])[0]
