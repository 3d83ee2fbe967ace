"""Puts inner products that are built to lose the most through PyTorch's matrix kernels.

Their operands are repeated to fill matrices and images of the sizes that select different kernels.
The file `products` has `CASE/a`, `CASE/b`, and in `CASE/result/FAMILY` the least and the greatest
result that each kernel of a family gave.
"""

import argparse
import itertools
import math
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import torch
from precisions import PRECISIONS
from safetensors.torch import save_file
from torch import Tensor
from torch.nn import functional as F
from torch.nn.grad import conv2d_weight

# Each is 9 times a power of two, so that it is also a 3 × 3 convolution.
LENGTHS = [72, 1152, 18432]
# The result has a row and a column for each copy of a row of operands.
Kernel = Callable[[Tensor, Tensor], Tensor]


def operands(length: int, dtype: torch.dtype) -> dict[str, Tensor]:
    """Pairs of factors. Most sums cancel, so that their last rounding hides nothing."""
    info = torch.finfo(dtype)
    least, spacing = info.tiny * info.eps, max(info.eps, 2**-10)
    large, nearly = 2.0**15, 1 - 2**-7

    def spread(*terms: tuple[float, float], apart: int | None = None) -> Tensor:
        pairs = torch.zeros(length, 2, dtype=torch.float64)
        places = torch.arange(len(terms)) * (apart or (length - 1) // max(len(terms) - 1, 1))
        pairs[places] = torch.tensor(terms, dtype=torch.float64)
        return pairs

    def stalling(share: float, count: int, apart: int | None = None) -> Tensor:
        small = [(nearly, share * 2**14)] * count
        return spread((2**7, 2**7), *small, (-(2**7), 2**7), apart=apart)

    def beside(first: tuple[float, float], small: float) -> Tensor:
        """Small terms next to a product of a subnormal number, whose leading zeros may count."""
        root = math.sqrt(abs(small))
        others = [(math.copysign(root, small), root)] * 5
        return spread(first, *others, (-first[0], first[1]), apart=1)

    half = 1 + torch.rand(length // 2, 2)
    opposite = half[torch.randperm(length // 2)] * torch.tensor([-1, 1])
    above = 2.0**100 if dtype != torch.float16 else large
    return {
        "just under a place": spread((1 + 0.999 * spacing,) * 2),
        "just under half a place": spread((1 + 0.499 * spacing,) * 2),
        "a tie": spread((1 + spacing / 2, 1)),
        "all just under a place": torch.full((length, 2), 1 + 0.999 * spacing),
        "terms under an ulp, far apart": stalling(2**-23, min(length // 32, 62)),
        "terms under half an ulp, far apart": stalling(2**-24, min(length // 32, 62)),
        "terms under an ulp": stalling(2**-23, length - 2),
        "terms under a quarter of an ulp": stalling(2**-25, length - 2),
        "one block": stalling(2**-25, 5, apart=1),
        "a partial sum that is nearly a tie": spread((1, 1), (nearly, spacing / 2), apart=1)
        + spread((-1, 1)).flip(0),
        "terms under half a place of the result": stalling(spacing / 2, 62),
        "a partial sum of 2^17": spread((large, 4), (-large, 4)),
        "halves that cancel": torch.cat([half, opposite]),
        "a subnormal operand": spread((least, above)),
        "a subnormal result": spread((info.tiny, 0.75)),
        "subnormal products": spread(*[(info.tiny, 2**-4)] * 64, apart=1),
        "beside a subnormal operand": beside((least, above), info.tiny * above * 2**-26),
        "against a subnormal operand": spread(
            (least, above), *[(-info.tiny * above, nearly * 2**-25)] * 6, apart=1
        ),
        "beside a zero": beside((0, above), info.tiny * above * 2**-26),
        "normal": torch.randn(length, 2),
        "positive": torch.rand(length, 2),
        "of many sizes": torch.randn(length, 2) * torch.randint(-12, 3, (length, 2)).exp2(),
    }


def copies(x: Tensor, count: int) -> Tensor:
    return x[torch.arange(count) % len(x)]


def product(a: Tensor, b: Tensor, rows: int, columns: int, form: str) -> Tensor:
    a, b = copies(a, rows), copies(b, columns)
    a = a.T.contiguous().T if form in ("tn", "tt") else a
    b = b.T.contiguous().T if form in ("nn", "tn") else b
    if form == "bias":
        return F.linear(a, b, b.new_zeros(columns))
    if form == "batched":
        return torch.bmm(a.repeat(3, 1, 1), b.repeat(3, 1, 1).mT)[1]
    return a @ b.T


def row_by_row(a: Tensor, b: Tensor, columns: int) -> Tensor:
    b = copies(b, columns)
    return torch.cat([F.linear(row[None], b) for row in a])


def convolution(
    a: Tensor, b: Tensor, count: int, side: int, part: str, layout: torch.memory_format
) -> Tensor:
    """The rows of `a` are images or their patches, and those of `b` filters or cotangents."""
    a, b = copies(a, count), copies(b, count)
    if part == "weight gradient":
        x, cotangent = (own.reshape(count, -1, 6, 6).transpose(0, 1) for own in (a, b))
        x = F.pad(x, (0, side - 1) * 2)
        x, cotangent = (own.contiguous(memory_format=layout) for own in (x, cotangent))
        shape = (count, count, side, side)
        gradient: Tensor = conv2d_weight(x, shape, cotangent)  # type: ignore[no-untyped-call]
        return gradient[:, :, 0, 0].T
    x, weight = (own.reshape(count, -1, side, side) for own in (a, b))
    x = x.repeat(1, 1, 4, 4).contiguous(memory_format=layout)
    if part == "forward":
        return F.conv2d(x, weight.contiguous(memory_format=layout))[:, :, side, side]
    weight = weight.transpose(0, 1).flip(2, 3).contiguous(memory_format=layout)
    return F.conv_transpose2d(x, weight, padding=side - 1)[:, :, side, side]


def products() -> Iterator[Kernel]:
    for rows, columns in [(24, 24), (25, 27), (64, 64), (32, 512), (256, 256), (2048, 2048)]:
        for form in ["nt", "nn", "tn", "tt", "bias", "batched"]:
            yield partial(product, rows=rows, columns=columns, form=form)
    for columns in [24, 1024]:
        yield partial(row_by_row, columns=columns)


def convolutions(side: int) -> Iterator[Kernel]:
    parts = ["forward", "input gradient", "weight gradient"]
    layouts = [torch.contiguous_format, torch.channels_last]
    for count, part, layout in itertools.product([24, 128], parts, layouts):
        yield partial(convolution, count=count, side=side, part=part, layout=layout)


def extremes(y: Tensor, count: int) -> Tensor:
    """The least and the greatest among the copies of each of `count` inner products."""
    return torch.stack([torch.stack(y[at::count, at::count].aminmax()) for at in range(count)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--device", type=torch.device, default="cpu")
    unmixed = [name for name, own in PRECISIONS.items() if not own.is_mixed]
    parser.add_argument("--precision", choices=unmixed, default="f32")
    parser.add_argument("--longest", type=int, default=LENGTHS[-1], help="the most terms in a sum")
    parser.add_argument("--benchmark", action="store_true", help="cuDNN tries its algorithms")
    parser.add_argument("--f32-reductions", action="store_true", help="cuBLAS adds parts in f32")
    arguments = parser.parse_args()
    precision, cublas = PRECISIONS[arguments.precision], torch.backends.cuda.matmul
    precision.select()
    torch.backends.cudnn.benchmark = arguments.benchmark
    cublas.allow_bf16_reduced_precision_reduction = not arguments.f32_reductions
    cublas.allow_fp16_reduced_precision_reduction = not arguments.f32_reductions
    torch.manual_seed(0)

    families = {"matrix products": list(products())}
    families |= {f"{side}x{side} convolutions": list(convolutions(side)) for side in [1, 3]}
    tensors = {}
    for length in [length for length in LENGTHS if length <= arguments.longest]:
        cases = operands(length, precision.dtype)
        pairs = torch.stack([own.to(precision.dtype) for own in cases.values()])
        a, b = pairs.to(arguments.device).unbind(2)
        rows = {"a": a, "b": b}
        for family, kernels in families.items():
            results = [extremes(kernel(a, b), len(cases)) for kernel in kernels]
            rows[f"result/{family}"] = torch.cat(results, 1)
        for (index, case), (key, x) in itertools.product(enumerate(cases), rows.items()):
            tensors[f"{case}, of {length}/{key}"] = x[index, None].cpu().clone().contiguous()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    save_file(tensors, arguments.folder / "products")
    is_sharper = arguments.f32_reductions and precision.dtype != torch.float32
    (arguments.folder / "profile").write_text(precision.profile + "-f32-sums" * is_sharper)


if __name__ == "__main__":
    main()
