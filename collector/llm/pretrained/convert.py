"""Converts a BERT-base model's published weights to an ONNX graph with 8-bit matrices.

The graph's input is one sequence of token ids. The catalog says what its output is.
"""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from safetensors import safe_open

from collector.llm.pretrained.bert import Bert
from collector.llm.pretrained.catalog import HEAD, Pretrained

_HEADS, _EPSILON = 12, 1e-12
_FUSED = "com.microsoft"  # ONNX Runtime's own operators
_LARGEST_WEIGHT = 63  # with 127, sums overflow on x86 processors that lack VNNI
_EXAMPLES = Path(__file__).with_name("german_examples.txt")
_PENALTY = 3
_NEWTON_STEPS = 8


def write_graph(model: Pretrained, weights: Path, target: Path) -> None:
    """Convert a model's weights, and write the ONNX file."""
    with safe_open(weights, "np") as tensors:
        target.write_bytes(_Builder(tensors).model(model).SerializeToString())


def write_head(folder: Path) -> None:
    """Fit the German model's last layer, and save its weights followed by its bias.

    Multilingual BERT is published with no layer for names, but its states tell them apart so well that a
    hundred sentences fit a logistic regression. They are in `german_examples.txt`, model-written, with each
    name in brackets.
    """
    bert, states, labels = Bert(folder), [], []
    for line in _EXAMPLES.read_text(encoding="utf-8").splitlines():
        parts = re.split(r"[\[\]]", line)
        in_name = [number % 2 for number, part in enumerate(parts) for _ in part]
        for start, _, rows in bert.by_word("".join(parts)):
            states.append(np.append(rows.mean(axis=0), 1))
            labels.append(in_name[start])
    x, y = np.array(states), np.array(labels)
    weights = np.zeros(x.shape[1])
    for _ in range(_NEWTON_STEPS):
        p = 1 / (1 + np.exp(-x @ weights))
        curvature = (x.T * (p * (1 - p))) @ x + _PENALTY * np.eye(len(weights))
        weights -= np.linalg.solve(curvature, x.T @ (p - y) + _PENALTY * weights)
    np.save(folder / HEAD, weights, allow_pickle=False)


class _Builder:
    def __init__(self, tensors: Any) -> None:
        self._tensors = tensors
        self._has_old_names = "bert.embeddings.LayerNorm.gamma" in set(tensors.keys())
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[TensorProto] = []

    def model(self, model: Pretrained) -> onnx.ModelProto:
        state = self._embedded()
        for number in range(model.layers):
            state = self._layer(state, f"bert.encoder.layer.{number}")
        if model.output == "text":
            first = self._node("Gather", state, self._constant(np.array([0])), axis=1)
            state = self._node("Tanh", self._exact(first, "bert.pooler.dense"))
        output = state if model.output == "states" else self._exact(state, "classifier")
        graph = helper.make_graph(
            self._nodes,
            "bert",
            [helper.make_tensor_value_info(n, TensorProto.INT64, [1, "length"]) for n in ("ids", "places")],
            [helper.make_tensor_value_info(output, TensorProto.FLOAT, None)],
            self._constants,
        )
        versions = [helper.make_opsetid("", 17), helper.make_opsetid(_FUSED, 1)]
        return helper.make_model(graph, opset_imports=versions, ir_version=8)

    def _embedded(self) -> str:
        words, places, types = (
            self._tensor(f"bert.embeddings.{name}_embeddings.weight")
            for name in ("word", "position", "token_type")
        )
        halved = self._node("Gather", self._constant(words.astype(np.float16)), "ids")
        placed = self._node("Gather", self._constant(places + types[0]), "places")
        return self._normalised(self._node("Cast", halved, to=TensorProto.FLOAT), placed, "bert.embeddings")

    def _layer(self, state: str, name: str) -> str:
        projections = (f"{name}.attention.self.{each}" for each in ("query", "key", "value"))
        parts = (self._linear(state, each) for each in projections)
        attended = self._node("MultiHeadAttention", *parts, domain=_FUSED, num_heads=_HEADS)
        mixed = self._linear(attended, f"{name}.attention.output.dense")
        state = self._normalised(mixed, state, f"{name}.attention.output")
        wide = self._node("Gelu", self._linear(state, f"{name}.intermediate.dense"), domain=_FUSED)
        return self._normalised(self._linear(wide, f"{name}.output.dense"), state, f"{name}.output")

    def _linear(self, value: str, name: str) -> str:
        """Add a linear layer with 8-bit weights. Each column has a scale of its own."""
        matrix = self._tensor(f"{name}.weight").T
        scale = np.abs(matrix).max(axis=0) / _LARGEST_WEIGHT
        rounded = self._constant(np.rint(matrix / scale).astype(np.int8))
        bias = self._constant(self._tensor(f"{name}.bias"))
        return self._node(
            "DynamicQuantizeMatMul", value, rounded, self._constant(scale), "", bias, domain=_FUSED
        )

    def _exact(self, value: str, name: str) -> str:
        """Add a linear layer with its weights unrounded."""
        product = self._node("MatMul", value, self._constant(self._tensor(f"{name}.weight").T))
        return self._node("Add", product, self._constant(self._tensor(f"{name}.bias")))

    def _normalised(self, value: str, skipped: str, name: str) -> str:
        parts = ("gamma", "beta") if self._has_old_names else ("weight", "bias")
        scale, bias = (self._constant(self._tensor(f"{name}.LayerNorm.{part}")) for part in parts)
        total = self._node("Add", value, skipped)
        return self._node("LayerNormalization", total, scale, bias, epsilon=_EPSILON)

    def _tensor(self, name: str) -> NDArray[np.float32]:
        return np.asarray(self._tensors.get_tensor(name))

    def _constant(self, array: NDArray[Any]) -> str:
        self._constants.append(numpy_helper.from_array(array, f"c{len(self._constants)}"))
        return str(self._constants[-1].name)

    def _node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        output = f"n{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output
