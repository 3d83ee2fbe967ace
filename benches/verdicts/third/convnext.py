"""A deep ConvNeXt V2, with its global response norm."""

import torch
import torch.nn.functional as F
from subject import Subject, Tensors
from torch import Tensor

from .blocks import erf_gelu, gain, tanh_gelu, weight
from .faults import F32, coherent, confined, stale_tail, tensor_core_faults
from .precision import Map, fused, same, staged

BLOCKS, WIDTH, HIDDEN = 9, 12, 32
HALVED_BEFORE = 4


def draw(number: int) -> Tensors:
    t = {
        "image": torch.randn(2, 3, 16, 16) * (0.1, 0.5, 1, 1, 2, 3)[number] + 0.1 * number,
        "stem": weight(WIDTH, 3, 2, 2),
        "halve": weight(WIDTH, WIDTH, 2, 2),
    }
    for n in range(BLOCKS):
        t |= {
            f"depthwise{n}": weight(WIDTH, 1, 5, 5),
            f"norm{n}": gain(WIDTH),
            f"up{n}": weight(HIDDEN, WIDTH),
            f"response{n}": 0.3 * torch.randn(HIDDEN),
            f"down{n}": 0.5 * weight(WIDTH, HIDDEN),
        }
    return t


def depthwise_by_shifts(x: Tensor, w: Tensor) -> Tensor:
    patches = F.unfold(x, 5, padding=2).reshape(2, WIDTH, 25, *x.shape[2:])
    return (patches * w.reshape(WIDTH, 25, 1, 1)).sum(2)


def convnext(
    t: Tensors,
    store: Map = same,
    gelu: Map = F.gelu,
    eps: float = 1e-6,
    shifts: bool = False,
    wide_stream: bool = False,
    response: Map = same,
    last_taps: Map = same,
) -> Tensor:
    stream = same if wide_stream else store
    x = store(F.conv2d(store(t["image"]), store(t["stem"]), stride=2))
    for n in range(BLOCKS):
        if n == HALVED_BEFORE:
            x = store(F.conv2d(store(x), store(t["halve"]), stride=2))
        w = last_taps(t[f"depthwise{n}"]) if n == BLOCKS - 1 else t[f"depthwise{n}"]
        h = depthwise_by_shifts(x, w) if shifts else F.conv2d(x, w, padding=2, groups=WIDTH)
        h = store(F.layer_norm(store(h).permute(0, 2, 3, 1), (WIDTH,), t[f"norm{n}"], eps=eps))
        h = store(gelu(F.linear(h, store(t[f"up{n}"]))))
        size = (h * h).sum((1, 2), keepdim=True).sqrt()
        h = store(h + t[f"response{n}"] * h * response(size / (size.mean(-1, keepdim=True) + 1e-6)))
        x = stream(x + F.linear(h, store(t[f"down{n}"])).permute(0, 3, 1, 2))
    return x


def without_corner(w: Tensor) -> Tensor:
    return w * (torch.arange(25) < 24).reshape(5, 5)


SUBJECTS = [
    Subject(
        "deep_convnext",
        draw,
        convnext,
        sound={
            "fused_kernels": staged(convnext),
            "shifts_and_erf": staged(convnext, shifts=True, gelu=erf_gelu),
            "f32_residual": staged(convnext, wide_stream=True),
            "all_in_f32": fused(convnext, shifts=True),
        },
        faults={
            "default_epsilon": coherent(staged(convnext, eps=1e-5), F32),
            "large_epsilon": coherent(staged(convnext, eps=1e-3), draws=(0,)),
            "tanh_gelu": coherent(staged(convnext, gelu=tanh_gelu), F32),
            "quick_gelu": coherent(staged(convnext, gelu=lambda x: x * torch.sigmoid(1.702 * x))),
            "constant_response_in_backward": coherent(staged(convnext, response=Tensor.detach)),
            "last_image_stale_response": confined(
                staged(convnext, response=lambda x: stale_tail(x, 1, 0))
            ),
            "last_tap_missed": confined(staged(convnext, last_taps=without_corner)),
        }
        | tensor_core_faults(convnext),
    )
]
