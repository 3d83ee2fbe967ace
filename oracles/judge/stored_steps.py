"""Has `ulpine judge` accept the operators whose steps PyTorch stores in 16 bits on a CPU.

    stored_steps.py ULPINE

Each runs forward and backward on bf16 tensors, under the profile `bf16` with `master` in bf16 too.
"""

import json
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from onnx.helper import make_graph, make_model, make_node, make_opsetid, make_tensor_value_info
from torch import Tensor
from torch.nn import functional


@dataclass
class Case:
    node: onnx.NodeProto
    function: Callable[..., Tensor]
    inputs: dict[str, Tensor]
    constants: dict[str, Tensor]


def strided(x: Tensor) -> Tensor:
    return x.transpose(1, 2).contiguous().transpose(1, 2)


def batch_norm(x: Tensor, s: Tensor, b: Tensor, m: Tensor, v: Tensor, training: bool) -> Tensor:
    return functional.batch_norm(strided(x), m.clone(), v.clone(), s, b, training)


def instance_norm(x: Tensor, s: Tensor, b: Tensor) -> Tensor:
    return functional.instance_norm(strided(x), weight=s, bias=b)


def cases() -> Iterator[Case]:
    for centre, length in ((0.0, 7), (5.0, 7), (64.25, 128)):
        values = (torch.randn(4, 32, length) + centre).bfloat16().float()
        inputs = {"x": values, "s": torch.randn(32), "b": torch.randn(32)}
        running = {"m": torch.randn(32) + centre, "v": torch.rand(32) + 0.1}
        for training, outputs in ((False, ["y"]), (True, ["y", "mean", "variance"])):
            node = make_node("BatchNormalization", [*"xsbmv"], outputs, training_mode=int(training))
            yield Case(node, partial(batch_norm, training=training), inputs, running)
        yield Case(make_node("InstanceNormalization", [*"xsb"], ["y"]), instance_norm, inputs, {})
    for exponent in (2**-9, 0.1, -0.2, 1.3):
        x = {"x": torch.exp2(torch.rand(512) * 60 - 30)}
        power = make_node("Pow", ["x", "n"], ["y"])
        yield Case(power, lambda x, n: x ** n.item(), x, {"n": torch.tensor(exponent)})
        yield Case(power, lambda x, n: x**n, x | {"n": torch.full((512,), exponent)}, {})
    x = {"x": torch.rand(512) * 0.9 + 0.05}
    functions: dict[str, Callable[[Tensor], Tensor]] = {
        "Reciprocal": torch.reciprocal,
        "Sin": torch.sin,
        "Tan": torch.tan,
        "Erf": torch.erf,
        "Atan": torch.atan,
        "Asin": torch.asin,
        "Acos": torch.acos,
        "Asinh": torch.asinh,
        "Atanh": torch.atanh,
        "LogSoftmax": partial(torch.log_softmax, dim=0),
        "ReduceLogSumExp": partial(torch.logsumexp, dim=0, keepdim=True),
    }
    for operator, function in functions.items():
        yield Case(make_node(operator, ["x"], ["y"]), function, x, {})
    yield Case(make_node("Concat", [*"xxx"], ["y"], axis=0), lambda x: torch.cat([x, x, x]), x, {})


def array(tensor: Tensor | None) -> NDArray[Any]:
    assert tensor is not None
    return np.array(tensor.detach().float().numpy(), order="C")


def write(case: Case, folder: Path) -> None:
    """The model has the f32 inputs, so their conversion is among the roundings that are judged."""
    inputs = {name: own.bfloat16().requires_grad_() for name, own in case.inputs.items()}
    y = case.function(*inputs.values(), *(own.bfloat16() for own in case.constants.values()))
    cotangent = torch.randn(y.shape).bfloat16()
    gradients = torch.autograd.grad(y, list(inputs.values()), cotangent)

    real = onnx.TensorProto.FLOAT
    graph = make_graph(
        [case.node],
        "case",
        [make_tensor_value_info(name, real, own.shape) for name, own in inputs.items()],
        [make_tensor_value_info("y", real, None)],
        [onnx.numpy_helper.from_array(array(own), name) for name, own in case.constants.items()],
    )
    onnx.save(make_model(graph, opset_imports=[make_opsetid("", 18)]), folder / "model.onnx")
    given: dict[str, Any] = {name: array(own) for name, own in case.inputs.items()}
    np.savez(folder / "inputs.npz", **given)
    np.save(folder / "cotangent.npy", array(cotangent))
    results: dict[str, Any] = {"output/y": array(y)}
    for name, gradient in zip(inputs, gradients, strict=True):
        results[f"grad/input/{name}"] = array(gradient)
    np.savez(folder / "results.npz", **results)


def judge(ulpine: Path, folder: Path, profile: str) -> dict[str, Any]:
    arguments = (
        "judge model.onnx --input inputs.npz --candidate results.npz --grad --partial "
        f"--cotangent cotangent.npy --profile {profile} --strict --json"
    )
    ran = subprocess.run([ulpine, *arguments.split()], cwd=folder, capture_output=True, check=False)
    assert ran.stdout, ran.stderr
    judgement: dict[str, Any] = json.loads(ran.stdout)["judgement"]
    return judgement


def main(ulpine: Path, folder: Path) -> None:
    torch.manual_seed(0)
    every = list(cases())
    write(every[0], folder)
    profile = judge(ulpine, folder, "bf16")["profile"] | {"master": "bf16"}
    (folder / "profile.json").write_text(json.dumps(profile))
    for case in every:
        write(case, folder)
        judgement = judge(ulpine, folder, "profile.json")
        assert judgement["verdict"] == "consistent", f"{case.node}\n{judgement['tensors']}"
    print(f"{len(every)} operators in bf16 are consistent, in both passes")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]).resolve(), Path(scratch))
