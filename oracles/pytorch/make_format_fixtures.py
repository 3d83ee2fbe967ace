"""PyTorch's elementwise arithmetic in bf16 and f16, for tests/tests/formats to compare with."""

import sys

import torch
from make_fixtures import FIXTURE, main, uniform
from torch import Tensor

COUNT = 256


def operand(seed: str, dtype: torch.dtype) -> Tensor:
    """Half of the numbers are near 1, and the others are spread over every exponent."""
    limits = torch.finfo(dtype)
    least = limits.smallest_normal * limits.eps
    spread = least * (limits.max / least) ** uniform(f"{seed} exponent", COUNT // 2).abs()
    return (uniform(seed, COUNT) * torch.cat([torch.full_like(spread, 2), spread])).to(dtype)


def compute() -> dict[str, Tensor]:
    """The encodings of the operands and the results, as unsigned integers."""
    tensors = {}
    for name, dtype in [("bf16", torch.bfloat16), ("f16", torch.float16)]:
        a, b = operand("a", dtype), operand("b", dtype)
        results = {"add": a + b, "sub": a - b, "mul": a * b, "div": a / b, "sqrt": a.abs().sqrt()}
        for key, value in {"a": a, "b": b, **results}.items():
            tensors[f"{name}/{key}"] = value.view(torch.uint16).long()
    return tensors


if __name__ == "__main__":
    sys.exit(main(FIXTURE.with_name("formats.safetensors"), compute))
