"""Runs a kernel, and gives its results under the keys of a candidate."""

from collections.abc import Collection
from pathlib import Path

import torch
from safetensors.torch import save_file
from subject import Kernel, Tensors

OUTPUT = "y"


def in_format(tensors: Tensors, dtype: torch.dtype) -> Tensors:
    return {name: t.to(dtype) if t.is_floating_point() else t for name, t in tensors.items()}


def run(
    kernel: Kernel, inputs: Tensors, cotangent: torch.Tensor | None, frozen: Collection[str] = ()
) -> Tensors:
    """The output, and with a cotangent the gradient of each float input that is not frozen."""
    if cotangent is None:
        return {f"output/{OUTPUT}": kernel(inputs)}
    leaves = {
        name: t.detach().requires_grad_()
        for name, t in inputs.items()
        if t.is_floating_point() and name not in frozen
    }
    output = kernel(inputs | leaves)
    gradients = torch.autograd.grad(
        output, list(leaves.values()), cotangent.to(output.dtype), materialize_grads=True
    )
    keys = [f"grad/input/{name}" for name in leaves]
    return {f"output/{OUTPUT}": output.detach()} | dict(zip(keys, gradients, strict=True))


def save(tensors: Tensors, path: Path) -> None:
    # Autograd may give one tensor as two gradients, and safetensors refuses shared memory.
    save_file({key: t.contiguous().clone() for key, t in tensors.items()}, path)
