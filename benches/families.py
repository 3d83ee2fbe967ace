"""Times a tight bound of each family of operators against PyTorch's pass in f64, on one thread each.

Times are CPU times. Memory is the peak beyond what was resident before, over the inputs' size.
"""

import argparse
import os
from collections.abc import Callable

os.environ["RAYON_NUM_THREADS"] = "1"

import torch
import torch.nn.functional as F
import ulpine
from measuring import cpu_seconds, with_extra_bytes

Shapes = list[tuple[int, ...]]
# Each has a function, and its inputs' shapes at a scale of 1 and of 8.
FAMILIES: dict[str, tuple[Callable[..., torch.Tensor], Callable[[int], Shapes]]] = {
    "arithmetic": (lambda x, y: x * y + x / (y * y + 1), lambda n: [(100 * n, 130 * n)] * 2),
    "exp": (torch.exp, lambda n: [(100 * n, 130 * n)]),
    "sin": (torch.sin, lambda n: [(100 * n, 130 * n)]),
    "gelu": (F.gelu, lambda n: [(100 * n, 130 * n)]),
    "power": (lambda x: x.abs() ** 0.7, lambda n: [(100 * n, 130 * n)]),
    "softmax": (lambda x: x.softmax(-1), lambda n: [(100 * n, 130 * n)]),
    "layer norm": (lambda x: F.layer_norm(x, x.shape[-1:]), lambda n: [(100 * n, 130 * n)]),
    "batch norm": (
        lambda x: F.batch_norm(x, None, None, training=True),
        lambda n: [(4, 24, 12 * n, 12 * n)],
    ),
    "sum": (lambda x: x.sum(0), lambda n: [(100 * n, 130 * n)]),
    "max": (lambda x: x.amax(-1), lambda n: [(100 * n, 130 * n)]),
    "running sum": (lambda x: x.cumsum(-1), lambda n: [(100 * n, 130 * n)]),
    "gather": (lambda x: x[torch.arange(len(x)) * 7 % len(x)] * 3, lambda n: [(100 * n, 130 * n)]),
    "transpose": (lambda x: x.T + x, lambda n: [(110 * n, 110 * n)]),
    "product": (torch.matmul, lambda n: [(90 * n, 110 * n), (110 * n, 70 * n)]),
    "small products": (torch.matmul, lambda n: [(100 * n * n, 6, 6)] * 2),
    "attention": (F.scaled_dot_product_attention, lambda n: [(1, 4, 70 * n, 48)] * 3),
    "convolution": (
        lambda x, w: F.conv2d(x, w, padding=1),
        lambda n: [(1, 48, 14 * n, 14 * n), (48, 48, 3, 3)],
    ),
    "depthwise 7 x 7": (
        lambda x, w: F.conv2d(x, w, padding=3, groups=96),
        lambda n: [(1, 96, 12 * n, 12 * n), (96, 1, 7, 7)],
    ),
    "transposed convolution": (
        lambda x, w: F.conv_transpose2d(x, w, stride=2),
        lambda n: [(1, 48, 10 * n, 10 * n), (48, 24, 4, 4)],
    ),
    "max pool 3 x 3": (lambda x: F.max_pool2d(x, 3, 2), lambda n: [(1, 48, 17 * n, 17 * n)]),
    "average pool 9 x 9": (lambda x: F.avg_pool2d(x, 9, 1, 4), lambda n: [(1, 48, 17 * n, 17 * n)]),
    "resize": (
        lambda x: F.interpolate(x, scale_factor=2, mode="bilinear"),
        lambda n: [(1, 24, 12 * n, 12 * n)],
    ),
}


def measure(function: Callable[..., torch.Tensor], shapes: Shapes, backward: bool) -> str:
    inputs = [torch.randn(own) for own in shapes]
    wide = [own.double().requires_grad_(backward) for own in inputs]

    def in_f64() -> None:
        output = function(*wide)
        if backward:
            torch.autograd.grad(output, wide, output.detach())

    def bound() -> None:
        ulpine.bound(function, *inputs, backward=backward)

    ours, extra = with_extra_bytes(lambda: cpu_seconds(bound, 2))
    memory = extra / sum(own.nbytes for own in inputs)
    return f"{1e3 * ours:9.1f}{ours / cpu_seconds(in_f64, 5):7.0f}{memory:7.0f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="only the families whose names begin so")
    starts = tuple(parser.parse_args().names) or ("",)
    torch.set_num_threads(1)
    torch.manual_seed(0)
    print(f"{'':24}{'small':>23}{'large':>23}{'large, with gradients':>23}")
    print(f"{'':24}" + f"{'ms':>9}{'ratio':>7}{'memory':>7}" * 3)
    for name, (function, shapes) in FAMILIES.items():
        if name.startswith(starts):
            cases = [(1, False), (8, False), (8, True)]
            print(
                f"{name:24}" + "".join(measure(function, shapes(n), own) for n, own in cases),
                flush=True,
            )


if __name__ == "__main__":
    main()
