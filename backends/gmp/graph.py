"""Small ONNX graphs over saved weights, in float or int8, run by ONNX Runtime.

A graph is put together when the model loads. That takes a moment and needs no torch, so nothing
but the weights is saved, and the models of earlier releases run in the same way.
"""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from labeler.backends.gmp import onnx_messages
from labeler.backends.gmp.batch import Array

# ONNX Runtime reports to Microsoft unless this is set before it starts.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

onnxruntime.disable_telemetry_events()  # for the Windows builds that ignore the variable

FUSED = "com.microsoft"
"""The domain of ONNX Runtime's fused operators."""

WEIGHT_LEVELS = 63
"""Weights keep seven bits. A processor without VNNI adds each pair of products in 16 bits, and
255 × 63 × 2 fits in those where 255 × 127 × 2 would be cut off."""

_GELU_LOWEST = -0.17
_GELU_ZERO = 16
_SMALLEST_SCALE = 1e-12
_MOST_THREADS = 16

Run = Callable[..., list[Array]]


class Graph:
    """Each method adds operators, and returns the name of their result."""

    def __init__(self, weights: Mapping[str, Array], *, int8: bool) -> None:
        self._weights, self._int8 = weights, int8
        self._inputs: list[Any] = []
        self._nodes: list[Any] = []
        self._constants: list[Any] = []
        self._matrices: dict[str, Array] = {}
        self._quantised: dict[str, tuple[str, str, str]] = {}

    def input(self, kind: type = np.float32) -> str:
        name = f"input{len(self._inputs)}"
        self._inputs.append(onnx_messages.value(name, kind))
        return name

    def constant(self, value: Any, kind: type = np.float32) -> str:
        name = f"constant{len(self._constants)}"
        self._constants.append(onnx_messages.tensor(name, np.asarray(value, kind)))
        return name

    def weight(self, name: str) -> str:
        return self.constant(self._weights[name])

    def several(self, count: int, operator: str, *inputs: str, **attributes: Any) -> list[str]:
        outputs = [f"node{len(self._nodes)}.{index}" for index in range(count)]
        self._nodes.append(onnx_messages.node(operator, inputs, outputs, **attributes))
        return outputs

    def add(self, operator: str, *inputs: str, **attributes: Any) -> str:
        return self.several(1, operator, *inputs, **attributes)[0]

    def reshape(self, value: str, *shape: int) -> str:
        return self.add("Reshape", value, self.constant(shape, np.int64))

    def linear(self, rows: str, layer: str, *, after_gelu: bool = False) -> str:
        product = self.product(rows, layer, after_gelu=after_gelu)
        return self.add("Add", product, self.weight(f"{layer}.bias"))

    def product(self, rows: str, layer: str, *, after_gelu: bool = False) -> str:
        """A linear layer on (rows, features) without its bias, for a fused operator to add."""
        matrix = self._weights[f"{layer}.weight"]
        if not self._int8:
            return self.add("Gemm", rows, self._matrix(matrix.astype(np.float32)), transB=1)
        if rows not in self._quantised:  # queries, keys and values share their input
            self._quantised[rows] = self._quantise(rows, after_gelu)
        row_levels, row_scales, zero = self._quantised[rows]
        levels, scales = quantised(matrix)
        factors = row_levels, self._matrix(levels), row_scales, self.constant(scales)
        return self.add("MatMulIntegerToFloat", *factors, zero, domain=FUSED)

    def _quantise(self, rows: str, after_gelu: bool) -> tuple[str, str, str]:
        """The rows as bytes, their scales, and the byte that stands for zero.

        Each token has its own scale. With one per batch, posts would sway each other's answers.
        """
        if after_gelu:  # it is never far below zero, so nearly all the bytes can lie above
            sizes, zero, least_scale = rows, _GELU_ZERO, -_GELU_LOWEST / _GELU_ZERO
        else:
            sizes, zero, least_scale = self.add("Abs", rows), 128, _SMALLEST_SCALE
        scales = self.add("Div", self.add("ReduceMax", sizes, axes=[1]), self.constant(255 - zero))
        scales = self.add("Max", scales, self.constant(least_scale))
        flat, zero_byte = self.reshape(scales, -1), self.constant(zero, np.uint8)
        zeros = self.add("Expand", zero_byte, self.add("Shape", flat))
        return self.add("QuantizeLinear", rows, flat, zeros, axis=0), scales, zero_byte

    def _matrix(self, values: Array) -> str:
        """It is handed over beside the graph, which saves copying it in and out."""
        name = f"matrix{len(self._matrices)}"
        self._matrices[name] = values
        self._constants.append(onnx_messages.tensor(name, values, is_external=True))
        return name

    def compile(self, outputs: Sequence[str]) -> Run:
        """A function from the inputs, in the order in which they were added, to `outputs`."""
        model = onnx_messages.serialised_model(
            {"": 17, FUSED: 1},
            node=self._nodes,
            input=self._inputs,
            output=[onnx_messages.value(name, np.float32) for name in outputs],
            initializer=self._constants,
        )
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.enable_mem_pattern = False  # it would keep a plan for each shape that a batch had
        options.log_severity_level = 4  # a failure is raised as well
        options.intra_op_num_threads = _threads()
        # The graphs take turns, so the threads of one must not keep the cores from the next.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        matrices = [*map(onnxruntime.OrtValue.ortvalue_from_numpy, self._matrices.values())]
        options.add_external_initializers([*self._matrices], matrices)
        session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        names = [each.name for each in self._inputs]
        return lambda *arrays: session.run(None, dict(zip(names, arrays, strict=True)))


def quantised(matrix: Array) -> tuple[Array, Array]:
    """From (outputs, inputs) to whole numbers as (inputs, outputs), and each output's scale."""
    values = matrix.astype(np.float32)
    scales = np.maximum(np.abs(values).max(1) / WEIGHT_LEVELS, _SMALLEST_SCALE)
    values /= scales[:, None]
    return np.ascontiguousarray(np.rint(values, out=values).astype(np.int8).T), scales


def _threads() -> int:
    """ONNX Runtime would heed neither OMP_NUM_THREADS, as torch does, nor a container's cores."""
    if (asked := os.environ.get("OMP_NUM_THREADS", "")).isdecimal():
        return int(asked)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, _MOST_THREADS)
