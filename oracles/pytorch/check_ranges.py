"""Searches for an input on which PyTorch or ONNX Runtime breaks an any-order range or bound.

`cargo test -p ulpine-tests --test certificates searches` writes the weights, the boxes and the
bounds to target/tmp/for_runtimes. The reference is PyTorch in f64.
"""

import argparse
import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from numpy.typing import NDArray
from onnx import numpy_helper, parser
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional

Points = NDArray[np.float32]
Runtime = Callable[[Points], Points]
Weights = dict[str, Tensor]

ROUNDS = 100
POINTS = 256
# Runtimes choose their kernels by the size of the batch.
ALONE_EVERY = 64


def linear(x: Tensor, weights: Weights, layer: str) -> Tensor:
    return functional.linear(x, weights[f"{layer}.weight"], weights[f"{layer}.bias"])


def small(point: Tensor, _: Weights) -> Tensor:
    """A point holds the input, both layers' weights, and then both layers' biases."""
    x, w1, w2, b1, b2 = point.tensor_split([2, 8, 11, 14], dim=1)
    hidden = torch.baddbmm(b1[:, :, None], w1.reshape(-1, 3, 2), x[:, :, None]).relu()
    return torch.baddbmm(b2[:, :, None], w2[:, None, :], hidden)[:, 0]


def smooth(x: Tensor, weights: Weights) -> Tensor:
    hidden = linear(x, weights, "hidden").tanh()
    normal = functional.layer_norm(hidden, [8], weights["norm.weight"], weights["norm.bias"])
    return linear(normal.sigmoid(), weights, "out").softmax(-1)


def fashion(x: Tensor, weights: Weights) -> Tensor:
    return linear(linear(x, weights, "hidden").relu(), weights, "out")


SMALL = """
    sizes = Constant<value_ints = [2, 6, 3, 3, 1]>()
    columns = Constant<value_ints = [0, -1, 1]>()
    matrix = Constant<value_ints = [0, 3, 2]>()
    rows = Constant<value_ints = [0, 1, 3]>()
    v, w1, w2, b1, b2 = Split<axis = 1>(x, sizes)
    column = Reshape(v, columns)
    first = Reshape(w1, matrix)
    second = Reshape(w2, rows)
    shift = Reshape(b1, columns)
    product = MatMul(first, column)
    sum = Add(product, shift)
    hidden = Relu(sum)
    out = MatMul(second, hidden)
    flat = Flatten(out)
    y = Add(flat, b2)
"""
SMOOTH = """
    sum = Gemm<transB = 1>(x, hidden_weight, hidden_bias)
    hidden = Tanh(sum)
    normal = LayerNormalization(hidden, norm_weight, norm_bias)
    gate = Sigmoid(normal)
    logits = Gemm<transB = 1>(gate, out_weight, out_bias)
    y = Softmax(logits)
"""
FASHION = """
    sum = Gemm<transB = 1>(x, hidden_weight, hidden_bias)
    hidden = Relu(sum)
    y = Gemm<transB = 1>(hidden, out_weight, out_bias)
"""


@dataclass
class Case:
    """A model in both runtimes' terms, with its box and each output's low, high and bound."""

    forward: Callable[[Tensor, Weights], Tensor]
    onnx_nodes: str
    weights: Weights
    ends: Points
    limits: NDArray[np.float64]

    def pytorch(self, points: Points) -> Points:
        return np.asarray(self.forward(torch.from_numpy(points), self.weights))

    def onnx_runtime(self) -> Runtime:
        header = '<ir_version: 10, opset_import: ["" : 20]> g (float[N, I] x) => (float[N, O] y)'
        model = parser.parse_model(f"{header} {{ {self.onnx_nodes} }}")
        for key, tensor in self.weights.items():
            if (name := key.replace(".", "_")) in self.onnx_nodes:
                model.graph.initializer.append(numpy_helper.from_array(tensor.numpy(), name))
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        session = onnxruntime.InferenceSession(model.SerializeToString(), options)
        return lambda points: session.run(None, {"x": points})[0]

    def errors(self, runtime: Runtime, points: Points) -> NDArray[np.float64]:
        """The largest error at each point. It fails if a range or a bound is broken."""
        computed = runtime(points)
        for row in range(0, len(points), ALONE_EVERY):
            computed[row] = runtime(points[row : row + 1])[0]
        wide = {key: tensor.double() for key, tensor in self.weights.items()}
        exact = self.forward(torch.from_numpy(points).double(), wide).numpy()
        errors, (low, high, bound) = np.abs(computed - exact), self.limits.T
        holds = (low <= np.minimum(computed, exact)) & (np.maximum(computed, exact) <= high)
        holds &= errors <= bound
        if not holds.all():
            raise SystemExit(f"a range or a bound is broken at {points[~holds.all(1)][0]}")
        return np.asarray(errors.max(1))

    def search(self, runtime: Runtime) -> float:
        """The worst error among corners, random points, and steps uphill from the worst so far."""
        rng, (low, high) = np.random.default_rng(0), self.ends.T
        worst, best = 0.0, low
        for number in range(3 * ROUNDS):
            shares = rng.random((POINTS, len(low)))
            points = low + (high - low) * (shares.round() if number < ROUNDS else shares)
            if number >= 2 * ROUNDS:
                moves = rng.random(points.shape) < 2 / len(low)
                points = best + moves * (points - best) * 0.5 ** rng.integers(0, 12, (POINTS, 1))
            points = points.astype(np.float32).clip(low, high)
            errors = self.errors(runtime, points)
            if errors.max() > worst:
                worst, best = errors.max(), points[errors.argmax()]
        return worst


def main() -> None:
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("folder", type=Path)
    folder = arguments.parse_args().folder
    torch.set_num_threads(1)
    print("| Model | Runtime | Worst error found | Ratio |\n|---|---|---|---|")
    for forward, nodes in [(small, SMALL), (smooth, SMOOTH), (fashion, FASHION)]:
        name = forward.__name__
        stated = json.loads((folder / f"{name}.json").read_text())
        ends, limits = np.array(stated["ends"], np.float32), np.array(stated["limits"])
        case = Case(forward, nodes, load_file(folder / f"{name}.safetensors"), ends, limits)
        for label, runtime in [("PyTorch", case.pytorch), ("ONNX Runtime", case.onnx_runtime())]:
            worst = case.search(runtime)
            print(f"| {name} | {label} | {worst:.2e} | {limits[:, 2].max() / worst:.1f} |")


if __name__ == "__main__":
    main()
