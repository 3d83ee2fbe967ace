"""Measures the functions of PyTorch and ONNX Runtime against what a profile states.

The exact values are PyTorch's in f64, from formulas that do not cancel. The inputs are spread over
all of f32, and more densely where the functions bend. If the profile stores 16 bits, they are all
its numbers. It fails if a stated accuracy is exceeded.
"""

import argparse
import json
import math
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import onnxruntime as ort
import torch
from onnx import TensorProto, helper
from torch import Tensor
from torch.nn import functional as F

Function = Callable[[Tensor], Tensor]
FLOAT32 = torch.finfo(torch.float32)
STORAGE = {"f32": torch.float32, "bf16": torch.bfloat16, "f16": torch.float16}


@dataclass
class Case:
    """A kernel that gives `factor` times the profile's `function`."""

    name: str
    function: str
    exact: Function
    pytorch: Function
    onnx: str | None = None
    factor: Function | None = None
    # What the formula of a composite may lose, in ulps of its result: a lower estimate of what the
    # range analysis grants before it adds the stated accuracy.
    formula: float = 0.0
    # What the absolute term is relative to.
    scale: Function | None = None


def slope(function: Function) -> Function:
    def derivative(x: Tensor) -> Tensor:
        x = x.clone().requires_grad_()
        return torch.autograd.grad(function(x).sum(), x)[0]

    return derivative


def bell(x: Tensor) -> Tensor:
    return x.sigmoid() * (-x).sigmoid()


def softplus(x: Tensor) -> Tensor:
    return x.relu() + (-x.abs()).exp().log1p()


def tanh_form(x: Tensor) -> Tensor:
    return (math.sqrt(8 / math.pi) * (x + 0.044715 * x**3)).sigmoid()


def cross_entropy(target: float) -> Case:
    def kernel(z: Tensor) -> Tensor:
        return F.binary_cross_entropy_with_logits(z, torch.full_like(z, target), reduction="none")

    def exact(z: Tensor) -> Tensor:
        return softplus(-z if target else z)

    name = f"binary cross-entropy, target {target:.0f}"
    return Case(name, "binary_cross_entropy", exact, kernel, formula=4, scale=torch.abs)


def first_of_two(x: Tensor) -> Tensor:
    return torch.stack([x, torch.zeros_like(x)], 1).log_softmax(1)[:, 0]


def same(x: Tensor) -> Tensor:
    return x


CASES = [
    Case("sqrt", "sqrt", torch.sqrt, torch.sqrt, "Sqrt"),
    Case("exp", "exp", torch.exp, torch.exp, "Exp"),
    Case("expm1", "exp_m1", torch.expm1, torch.expm1),
    Case("ELU, below 0", "exp_m1", lambda x: x.where(x > 0, x.expm1()), F.elu, "Elu"),
    Case("ln", "ln", torch.log, torch.log, "Log"),
    Case("ln1p", "ln1p", torch.log1p, torch.log1p),
    Case("tanh", "tanh", torch.tanh, torch.tanh, "Tanh"),
    Case("erf", "erf", torch.erf, torch.erf, "Erf"),
    Case("erfc", "erfc", torch.erfc, torch.erfc),
    Case("sin", "sin", torch.sin, torch.sin, "Sin"),
    Case("cos", "cos", torch.cos, torch.cos, "Cos"),
    Case("atan", "atan", torch.atan, torch.atan, "Atan"),
    Case("sigmoid", "sigmoid", torch.sigmoid, torch.sigmoid, "Sigmoid", formula=1),
    Case("SiLU", "sigmoid", torch.sigmoid, F.silu, "Swish", same, formula=1),
    Case("GELU, tanh form", "sigmoid", tanh_form, lambda x: F.gelu(x, approximate="tanh"),
         "Gelu tanh", same, formula=1),
    Case("GELU", "normal_cdf", lambda x: torch.erfc(-x / math.sqrt(2)) / 2, F.gelu, "Gelu", same,
         formula=4),
    Case("softplus", "softplus", softplus, F.softplus, "Softplus", formula=4),
    Case("slope of sigmoid", "sigmoid_slope", bell, slope(torch.sigmoid), formula=1),
    Case("slope of tanh", "tanh_slope", lambda x: 4 * bell(2 * x), slope(torch.tanh), formula=1),
    Case("slope of log-softmax", "log_softmax_slope", lambda x: (-x).sigmoid(), slope(first_of_two),
         formula=1),
    cross_entropy(0),
    cross_entropy(1),
]  # fmt: skip


def in_onnx_runtime(operator: str, x: Tensor) -> Tensor:
    name, *form = operator.split()
    attributes: dict[str, Any] = {"approximate": form[0]} if form else {}
    nodes = [helper.make_node(name, ["x"], ["y"], **attributes)]
    if name == "Swish":  # As exporters write it, and ONNX Runtime fuses it.
        nodes = [
            helper.make_node("Sigmoid", ["x"], ["s"]),
            helper.make_node("Mul", ["x", "s"], ["y"]),
        ]
    ports = [[helper.make_tensor_value_info(port, TensorProto.FLOAT, [len(x)])] for port in "xy"]
    graph = helper.make_graph(nodes, name, ports[0], ports[1])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=10)
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    session = ort.InferenceSession(model.SerializeToString(), options)
    return torch.from_numpy(session.run(None, {"x": x.numpy()})[0])


def inputs(count: int, dtype: torch.dtype) -> Tensor:
    if dtype != torch.float32:
        every = torch.arange(-(2**15), 2**15).to(torch.int16).view(dtype)
        return every[every.isfinite()]
    bits = torch.randint(-(2**31), 2**31, (count,), dtype=torch.int32).view(torch.float32)
    dense = [(torch.rand(count // 3) * 2 - 1) * reach for reach in (2, 10, 110)]
    x = torch.cat([bits, *dense, torch.tensor([0.0, 1.0, -1.0, FLOAT32.max, FLOAT32.min])])
    return x[x.isfinite()]


def ulp(y: Tensor, info: torch.finfo = FLOAT32) -> Tensor:
    size = y.abs().clamp(min=info.tiny)
    return size / size.frexp().mantissa * (info.eps / 2)


def measure(case: Case, x: Tensor, y: Tensor, stated: dict[str, float]) -> tuple[float, str]:
    """The largest share of the allowance that is used, and that with the other figures."""
    storage = torch.finfo(x.dtype)
    x, y = x.double(), y.double()
    exact, factor = case.exact(x), case.factor(x) if case.factor else torch.ones_like(x)
    # Near overflow the range analysis promises nothing.
    counts = (exact * factor).abs() < storage.max * (1 - 2**-16)
    if case.name == "GELU, tanh form":
        counts &= x.square() < FLOAT32.max
    if case.name == "GELU":
        counts &= 2 * x < FLOAT32.max * (1 - 2**-16)
    last_rounding = ulp(exact * factor) / 2 if case.factor else 0.0
    if storage.bits == 16:
        last_rounding += ulp(y, storage) / 2
    error = ((y - exact * factor).abs() - last_rounding).clamp(min=0).nan_to_num(math.inf, math.inf)
    error = torch.where(error > 0, error / factor.abs(), 0.0)[counts]
    scale = case.scale(x)[counts] if case.scale else 1.0
    x, spacing = x[counts], ulp(exact[counts])
    relative = (stated["ulps"] + case.formula) * spacing
    used, at = (error / (relative + stated["absolute"] * scale)).max(0)
    ulps = (error / spacing).max()
    beyond = torch.where(error > relative, (error - relative) / scale, 0.0).max()
    figures = f"{ulps:.2g} ulps" if beyond == 0 else f"2^{beyond.log2():.1f} beyond the ulps"
    return float(used), f"{used:.2f} at {x[at]:.4g}; {figures}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("profile", type=Path, help="the profile as JSON")
    parser.add_argument("--inputs", type=int, default=2**19, help="how many, for each function")
    parser.add_argument("--device", type=torch.device, default="cpu")
    arguments = parser.parse_args()
    torch.manual_seed(0)
    torch.set_num_threads(1)
    profile = json.loads(arguments.profile.read_text())
    x = inputs(arguments.inputs // 2, STORAGE[profile["storage"]]).to(arguments.device)
    exceeded = []
    print("The share of the stated accuracy that is used, where, and the largest error")
    for case in CASES:
        results = {"PyTorch": case.pytorch(x)}
        if case.onnx and x.is_cpu and x.dtype == torch.float32:
            results["ONNX Runtime"] = in_onnx_runtime(case.onnx, x)
        for runtime, y in results.items():
            used, figures = measure(case, x, y, profile["accuracy"][case.function])
            print(f"{case.name:31} {runtime:13} {figures}")
            exceeded += [] if used <= 1 else [f"{case.name} in {runtime}"]
    if exceeded:
        sys.exit(f"less accurate than stated: {', '.join(exceeded)}")


if __name__ == "__main__":
    main()
