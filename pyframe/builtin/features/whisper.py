"""The `encoder` feature: inner layers of a pretrained Whisper encoder (Radford et al., 2022), run in int8.

It runs on the clip's true length, not on the 30 s that Whisper pads to.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open

from pyframe.builtin.features.hub import find_snapshot
from pyframe.builtin.features.spectra import build_triangular_filters, compute_power_spectrum
from pyframe.builtin.onnx_graph import FUSED_DOMAIN, Graph, compile_graph
from pyframe.plugin import Feature, ModelError, digest

FILE_NAMES = "config.json", "model.safetensors"


@dataclass
class WhisperEncoder(Feature):
    """Layers of a Whisper encoder, side by side, every 20 ms.

    Args:
        model: A name on huggingface.co, or a directory that holds `config.json` and `model.safetensors`.
        layers: The layers to take, counted from 1. Later ones are not run.
    """

    model: str = "openai/whisper-base"
    layers: Sequence[int] = (4, 6)
    #: The hub commit and each file's SHA-256. They are recorded on first use, and enforced after that.
    revision_: str = field(default="", init=False, repr=False)
    checksums_: Mapping[str, str] = field(default_factory=dict, init=False, repr=False)
    hop = 2

    def prepare(self) -> None:
        snapshot = find_snapshot(self.model, FILE_NAMES, self.revision_, self.checksums_)
        self.revision_, self.checksums_ = self.revision_ or snapshot.revision, snapshot.checksums
        config_file, weights_file = snapshot.files
        head_count = read_config(config_file, self.model, self.layers)["encoder_attention_heads"]
        self.source = digest(self.checksums_, self.layers, self.device)

        def build_graph(graph: Graph) -> str:
            return EncoderBuilder(graph, read_weights(weights_file)).add_encoder(self.layers, head_count)

        self._run = compile_graph(self.source, build_graph, self.device)

    def extract(self, audio: np.ndarray) -> np.ndarray:
        return self._run(compute_power_spectrum(audio, centre=0)[None])[0]


def read_config(path: Path, model: str, layers: Sequence[int]) -> dict[str, Any]:
    """Read the `config.json` at `path` of `model`, which must be a Whisper model that has the `layers`."""
    config = json.loads(path.read_bytes())
    if config.get("model_type") != "whisper":
        raise ModelError(f"the encoder '{model}' is a {config.get('model_type')} model, not a Whisper one")
    if not layers or not set(layers) <= set(range(1, config["encoder_layers"] + 1)):
        raise ModelError(f"'{model}' has layers 1 to {config['encoder_layers']}, not {list(layers)}")
    return config


def read_weights(path: Path) -> dict[str, np.ndarray]:
    """Read the encoder's tensors from the safetensors file at `path`, under names such as "conv1.bias"."""
    try:
        with safe_open(path, "numpy") as file:
            names = sorted(file.keys())
            prefix = "encoder." if "encoder.conv1.bias" in names else "model.encoder."
            return {name.removeprefix(prefix): file.get_tensor(name) for name in names if name.startswith(prefix)}
    except SafetensorError as error:
        raise ModelError(f"the encoder's weights are damaged: delete {path} and run again ({error})") from error


def add_log_mel(graph: Graph, power: str, bands: int) -> str:
    """Add to `graph` Whisper's input from the spectrum `power`: `bands` Slaney mel bands, as (log10 + 4) / 4.

    The bands are floored at 80 dB below their peak.
    """
    step = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(8) / step, bands + 2)
    edges = np.where(mels < 15, mels * 200 / 3, 1000 * np.exp((mels - 15) * step))
    filters = build_triangular_filters(edges) * (2 / (edges[2:] - edges[:-2])).astype(np.float32)
    tiny, eighty_decibels, scale, one = (np.array(x, np.float32) for x in (1e-10, 1e-8, 0.25 / np.log(10), 1))
    mel = graph.add_operator("MatMul", power, filters)
    floor = graph.add_operator(
        "Max", graph.add_operator("Mul", graph.add_operator("ReduceMax", mel), eighty_decibels), tiny
    )
    return graph.add_operator(
        "Add", graph.add_operator("Mul", graph.add_operator("Log", graph.add_operator("Max", mel, floor)), scale), one
    )


@dataclass
class EncoderBuilder:
    """Adds to `graph` the encoder that has the `weights` of `read_weights`. Its input is a power spectrum."""

    graph: Graph
    weights: Mapping[str, np.ndarray]

    def add_encoder(self, layers: Sequence[int], head_count: int, pool_after: int = 0) -> str:
        """Add the whole encoder, and return its output.

        Args:
            layers: The layers whose normalized outputs are concatenated, counted from 1.
            head_count: The number of attention heads.
            pool_after: The layer after which pairs of frames are averaged, or 0.
        """
        op, (width, band_count, _) = self.graph.add_operator, self.weights["conv1.weight"].shape
        x, states = self._add_stem(add_log_mel(self.graph, "input", band_count)), []
        for index in range(max(layers)):
            states.append(x := self._add_block(x, f"layers.{index}", head_count))
            if index + 1 == pool_after:
                x = op("ReduceMean", op("Reshape", x, np.array([1, -1, 2, width])), axes=[2], keepdims=0)
        ones = np.ones(width, np.float32)
        return op("Concat", *(op("LayerNormalization", states[number - 1], ones) for number in layers), axis=2)

    def _load_tensor(self, name: str) -> np.ndarray:
        return self.weights[name].astype(np.float32)

    def _load_layer(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        matrix = self._load_tensor(f"{name}.weight")
        return matrix, np.zeros(len(matrix), np.float32) if name.endswith("k_proj") else self._load_tensor(
            f"{name}.bias"
        )

    def _load_convolution(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """A convolution as a matrix over three frames side by side."""
        kernel, bias = self._load_layer(name)
        return kernel.transpose(0, 2, 1).reshape(len(kernel), -1), bias

    def _add_stem(self, mel: str) -> str:
        """Whisper's two convolutions. The second is most of the work, and as a matrix it can run in int8."""
        op, gelu = self.graph.add_operator, self.graph.add_gelu
        before, after = (op("Pad", mel, np.array([0, shift, 0, 0, -shift, 0])) for shift in (1, -1))
        matrix, bias = self._load_convolution("conv1")
        x = gelu(op("Add", op("MatMul", op("Concat", before, mel, after, axis=2), matrix.T), bias))
        pairs = op("Reshape", x, np.array([1, -1, 2 * len(bias)]))
        before = op("Pad", pairs, np.array([0, 1, -len(bias), 0, -1, 0]))  # the later frame of the pair before
        x = gelu(self.graph.add_dense(op("Concat", before, pairs, axis=2), *self._load_convolution("conv2")))
        count = op("Shape", x, start=1, end=2)
        return op("Add", x, op("Slice", self._load_tensor("embed_positions.weight"), np.array([0]), count))

    def _add_normalized_layers(self, x: str, norm: str, *layers: str) -> list[str]:
        """Layers that read a layer norm. Its gain and shift go into their weights, which evens out their input."""
        gain, shift = self._load_layer(norm)
        x = self.graph.add_operator("LayerNormalization", x, np.ones_like(gain))
        return [
            self.graph.add_dense(x, matrix * gain, bias + matrix @ shift)
            for matrix, bias in map(self._load_layer, layers)
        ]

    def _add_block(self, x: str, name: str, heads: int) -> str:
        op, dense = self.graph.add_operator, self.graph.add_dense
        projections = (f"{name}.self_attn.{part}_proj" for part in "qkv")
        query_key_value = self._add_normalized_layers(x, f"{name}.self_attn_layer_norm", *projections)
        attended = op("MultiHeadAttention", *query_key_value, num_heads=heads, domain=FUSED_DOMAIN)
        x = op("Add", x, dense(attended, *self._load_layer(f"{name}.self_attn.out_proj")))
        (hidden,) = self._add_normalized_layers(x, f"{name}.final_layer_norm", f"{name}.fc1")
        return op("Add", x, dense(self.graph.add_gelu(hidden), *self._load_layer(f"{name}.fc2")))
