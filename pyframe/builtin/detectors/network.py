"""The frame network of the built-in detectors, as it is saved and run. `network_training` trains it with torch.

x = first((frames - mean) * scale)
x = x + gelu(block(norm(x) of this frame and its two neighbours))      once for each block
logits = last(norm(x))                                                 a set for each tick of the frame
"""

from collections.abc import Callable

import numpy as np

from pyframe.builtin.onnx_graph import Graph, compile_graph
from pyframe.plugin import digest

Weights = dict[str, np.ndarray]


def get_context_radius(block: int) -> int:
    """Return the distance, in frames, of the two neighbours that the block with the index `block` reads."""
    return (1, 2, 1, 3)[block % 4]


def compile_network(weights: Weights) -> Callable[[np.ndarray], np.ndarray]:
    """Compile `weights` to a function from features `(frame_count, width)` to logits `(frame_count, outputs)`."""
    key = digest("network", sorted(weights), *(weights[name] for name in sorted(weights)))
    return compile_graph(key, lambda graph: _build_graph(graph, {k: v.astype(np.float32) for k, v in weights.items()}))


def _build_graph(graph: Graph, weights: Weights) -> str:
    def add_dense(x: str, name: str) -> str:
        return graph.add_dense(x, weights[f"{name}.weight"], weights[f"{name}.bias"])

    def add_norm(x: str) -> str:
        return graph.add_operator("LayerNormalization", x, np.ones_like(weights["first.bias"]))

    x = add_dense(
        graph.add_operator("Mul", graph.add_operator("Sub", "input", weights["mean"]), weights["scale"]), "first"
    )
    block = 0
    while f"blocks.{block}.weight" in weights:
        normalized, radius = add_norm(x), get_context_radius(block)
        before, after = (
            graph.add_operator("Pad", normalized, np.array([shift, 0, -shift, 0])) for shift in (radius, -radius)
        )
        x = graph.add_operator(
            "Add",
            x,
            graph.add_gelu(
                add_dense(graph.add_operator("Concat", before, normalized, after, axis=1), f"blocks.{block}")
            ),
        )
        block += 1
    return add_dense(add_norm(x), "last")
