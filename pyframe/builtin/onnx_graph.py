"""Builds ONNX graphs straight from weights, and runs them on ONNX Runtime with no network call."""

import os
from collections.abc import Callable
from typing import Any

import numpy as np

from pyframe.plugin import UsageError, cached_bytes, digest

#: The domain of ONNX Runtime's fused operators.
FUSED_DOMAIN = "com.microsoft"
#: Weights keep seven bits: with eight, the sums saturate on processors that have AVX2 but not VNNI.
_MAX_WEIGHT_LEVEL = 63


class Graph:
    """A graph under construction. Values are named by strings, and the one input is `"input"`.

    Args:
        quantised: Whether dense layers run in int8, or else in float32.
    """

    def __init__(self, *, quantised: bool = True) -> None:
        self._quantised = quantised
        self._nodes: list[tuple[str, list[str], str, dict[str, Any]]] = []
        self._constants: dict[str, np.ndarray] = {}

    def add_operator(self, kind: str, *inputs: str | np.ndarray, **attributes: Any) -> str:
        """Add an operator of the type `kind` with `attributes`, on named or constant `inputs`. Return its output."""
        names = [self._add_constant(value) if isinstance(value, np.ndarray) else value for value in inputs]
        output = f"{kind}{len(self._nodes)}"
        self._nodes.append((kind, names, output, attributes))
        return output

    def _add_constant(self, value: np.ndarray) -> str:
        name = f"constant{len(self._constants)}"
        self._constants[name] = value
        return name

    def add_dense(self, x: str, matrix: np.ndarray, bias: np.ndarray) -> str:
        """Add `x @ matrix.T + bias`. In int8 each output has its own scale, and the input is quantised dynamically.

        Args:
            x: The name of the input.
            matrix: Shape `(output_count, input_count)`.
            bias: Shape `(output_count,)`.

        Returns:
            The name of the output.
        """
        if not self._quantised:
            return self.add_operator("Add", self.add_operator("MatMul", x, matrix.T), bias)
        scale = np.maximum(np.abs(matrix).max(axis=1), 1e-12) / _MAX_WEIGHT_LEVEL
        levels = np.rint(matrix.T / scale).astype(np.int8)
        return self.add_operator("DynamicQuantizeMatMul", x, levels, scale, "", bias, domain=FUSED_DOMAIN)

    def add_gelu(self, x: str) -> str:
        """Add the tanh approximation of GELU on the value `x`, and return its output."""
        return self.add_operator("FastGelu", x, domain=FUSED_DOMAIN)

    def serialize_model(self, output: str) -> bytes:
        """Return the bytes of an ONNX file that computes the value `output`."""
        from onnx import TensorProto, helper, numpy_helper

        nodes = [
            helper.make_node(kind, names, [result], **attributes) for kind, names, result, attributes in self._nodes
        ]
        constants = [numpy_helper.from_array(value, name) for name, value in self._constants.items()]
        source, target = (helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in ("input", output))
        body = helper.make_graph(nodes, "pyframe", [source], [target], constants)
        opsets = [helper.make_opsetid("", 17), helper.make_opsetid(FUSED_DOMAIN, 1)]
        return helper.make_model(body, opset_imports=opsets, ir_version=8).SerializeToString()


def compile_graph(key: str, build: Callable[[Graph], str], device: str = "cpu") -> Callable[[np.ndarray], np.ndarray]:
    """Build a graph, through the cache, and load it into ONNX Runtime.

    It takes one recording at a time, because the scale of the quantised input would make a result depend on the rest of
    a batch.

    Args:
        key: A cache key of all that `build` reads.
        build: Adds the operators to a graph, and returns the name of the output.
        device: "cpu", or "cuda", which lacks the int8 operator and runs in float32.

    Returns:
        A function from the input to the output. It runs on the calling thread, and threads may share it.
    """

    def build_model() -> bytes:
        graph = Graph(quantised=device == "cpu")
        return graph.serialize_model(build(graph))

    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read when the library is imported
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL  # it is fused as built
    options.enable_mem_pattern = False  # no two recordings have the same shape
    provider = f"{device.upper()}ExecutionProvider"
    if provider not in onnxruntime.get_available_providers():
        raise UsageError(f"the encoder cannot run on '{device}': it needs a GPU, and onnxruntime-gpu for onnxruntime")
    model = cached_bytes(digest(key, device), build_model)
    session = onnxruntime.InferenceSession(model, options, providers=[provider])
    if provider not in session.get_providers():  # the library falls back on the CPU without an error
        raise UsageError(f"the encoder cannot run on '{device}': ONNX Runtime found no GPU that it can use")
    return lambda x: session.run(None, {"input": x})[0]
