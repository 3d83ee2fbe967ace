"""Exports a kernel as an ONNX file whose weights are all inputs."""

import logging
import warnings
from pathlib import Path

import onnx
import torch
from runs import OUTPUT
from subject import Kernel, Tensors


class Positional(torch.nn.Module):
    def __init__(self, kernel: Kernel, names: list[str]) -> None:
        super().__init__()
        self.kernel, self.names = kernel, names

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
        return self.kernel(dict(zip(self.names, inputs, strict=True)))


def export_module(
    module: torch.nn.Module, inputs: Tensors, optimize: bool = False
) -> onnx.ModelProto:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            module.eval(),
            tuple(inputs.values()),
            input_names=list(inputs),
            output_names=[OUTPUT],
            optimize=optimize,
            verbose=False,
        )
    assert program is not None
    model: onnx.ModelProto = program.model_proto
    return model


def export(kernel: Kernel, inputs: Tensors, path: Path) -> None:
    model = export_module(Positional(kernel, list(inputs)), inputs)
    # What initializers there are hold constants, and the judge would ask for their gradients.
    for constant in model.graph.initializer:
        node = onnx.helper.make_node("Constant", [], [constant.name], value=constant)
        model.graph.node.insert(0, node)
    del model.graph.initializer[:]
    onnx.save(model, path)
