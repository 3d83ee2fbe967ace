"""Tensors of NumPy and PyTorch in the one form that Rust reads, and that pickles without PyTorch."""

import sys
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._errors import Error

SIGNIFICANT_BITS = {"bfloat16": 8, "float16": 11, "float32": 24, "float64": 53}
NARROW = ("bfloat16", "float16")


class Array(NamedTuple):
    """`data` holds f32s, f64s, i64s, or the bits of 16-bit floats. It may be the user's memory."""

    dtype: str
    data: NDArray[Any]

    def zeros(self) -> "Array":
        return Array(self.dtype, np.zeros(self.data.shape, self.data.dtype))

    def floats(self) -> NDArray[Any]:
        if self.dtype == "bfloat16":
            return np.asarray(self.data.astype(np.uint32) << 16).view(np.float32)
        return self.data.view(np.float16) if self.dtype == "float16" else self.data


def is_torch(value: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def is_tensor(value: object) -> bool:
    return isinstance(value, (np.ndarray, np.generic)) or is_torch(value)


def name_of(dtype: object) -> str:
    return str(getattr(dtype, "name", dtype)).removeprefix("torch.")


def array_of(tensor: Any) -> Array:
    dtype = name_of(tensor.dtype)
    if dtype not in SIGNIFICANT_BITS and not dtype.startswith(("int", "uint", "bool")):
        raise Error(f"tensors of {dtype} are not supported: use f64, f32, bf16, f16 or integers")
    if is_torch(tensor):
        if tensor.is_meta:
            raise Error("a tensor is on the device `meta`, and so has no values")
        tensor = tensor.detach().to_dense()
        bits = tensor.resolve_neg().view(sys.modules["torch"].int16) if dtype in NARROW else tensor
        tensor = bits.numpy(force=True)
    data = np.require(np.asarray(tensor), tensor.dtype.newbyteorder("="), "A")
    if dtype in NARROW:
        return Array(dtype, data.view(np.uint16))
    return Array(dtype, data if dtype in SIGNIFICANT_BITS else data.astype(np.int64, copy=False))


def random_cotangent(shape: tuple[int, ...], dtype: str, seed: int) -> Array:
    """Normal numbers with all the digits of `dtype`, so that a backward pass that drops some shows."""
    normal = np.asarray(np.random.default_rng(seed).standard_normal(shape))
    if dtype == "bfloat16":
        return Array(dtype, np.asarray(normal.astype(np.float32).view(np.uint32) >> 16, np.uint16))
    return array_of(normal.astype(dtype))
