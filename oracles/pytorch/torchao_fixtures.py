"""Scaled formats by torchao, for tests/tests/formats/scaled.rs to compare with.

It needs `pip install torchao==0.18.0`, which the other oracles do without.
"""

import sys

import torch
from make_fixtures import FIXTURE, main, uniform
from torch import Tensor
from torchao.float8.float8_utils import amax_to_scale, to_fp8_saturated
from torchao.prototype.mx_formats.constants import DTYPE_FP6_E2M3, DTYPE_FP6_E3M2
from torchao.prototype.mx_formats.mx_tensor import to_dtype, to_mx
from torchao.prototype.mx_formats.nvfp4_tensor import NVFP4Tensor, per_tensor_amax_to_scale

MX = {
    "mxfp8": torch.float8_e4m3fn,
    "mxfp8_e5m2": torch.float8_e5m2,
    "mxfp6_e2m3": DTYPE_FP6_E2M3,
    "mxfp6_e3m2": DTYPE_FP6_E3M2,
    "mxfp4": torch.float4_e2m1fn_x2,
}


def values() -> Tensor:
    """Rows of different sizes and spreads. One has ties, and one is 0."""
    spread = torch.tensor([1, 1, 1, 4, 16, 30, 1, 1]).reshape(-1, 1)
    size = torch.tensor([1, 300, 1e-3, 1, 1, 1, 1, 0]).reshape(-1, 1)
    x = uniform("x", 8, 64) * size * 2 ** -(uniform("exponent", 8, 64).abs() * spread)
    x[6] = torch.arange(-32, 32) / 4
    return x.float()


def fp8(x: Tensor, peak: Tensor, dtype: torch.dtype) -> Tensor:
    scale = amax_to_scale(peak, dtype)
    result: Tensor = to_fp8_saturated(x * scale, dtype).float() / scale
    return result


def compute() -> dict[str, Tensor]:
    torch.set_default_dtype(torch.float32)
    x = values()
    tensors = {"x": x}
    for name, dtype in MX.items():
        scales, codes = to_mx(x, dtype, 32)
        tensors[name] = to_dtype(codes, scales, dtype, 32, torch.float32)
    outer = per_tensor_amax_to_scale(x.abs().max())
    tensors["nvfp4"] = NVFP4Tensor.to_nvfp4(x, per_tensor_scale=outer).dequantize(torch.float32)
    tensors["fp8_e4m3"] = fp8(x, x.abs().max(), torch.float8_e4m3fn)
    tensors["fp8_e5m2"] = fp8(x, x.abs().max(), torch.float8_e5m2)
    tensors["fp8_rows"] = fp8(x, x.abs().amax(-1, keepdim=True), torch.float8_e4m3fn)
    return {key: value.contiguous() for key, value in tensors.items()}


if __name__ == "__main__":
    sys.exit(main(FIXTURE.with_name("scaled.safetensors"), compute))
