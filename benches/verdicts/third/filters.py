"""Single convolutions."""

import torch
import torch.nn.functional as F
from subject import Subject, Tensors
from torch import Tensor

from .blocks import gain, tiled_product, weight
from .faults import F32, HALVES, coherent, confined, lossy, stale_tail, tensor_core_faults
from .precision import Map, format_of, fused, same, staged, via


def draw_modulated(number: int) -> Tensors:
    x = torch.randn(1, 32, 12, 12)
    return {
        "x": F.leaky_relu(x, 0.2) if number % 2 else x,
        "w": weight(16, 32, 3, 3) * (0.1 + 0.4 * number),
        "style": gain(1, 32, 1, 1),
    }


def demodulation(t: Tensors, eps: float = 1e-8) -> Tensor:
    return torch.rsqrt((t["w"] * t["style"]).square().sum((1, 2, 3), keepdim=True) + eps)


def modulated(
    t: Tensors, store: Map = same, eps: float = 1e-8, scale: Map = same, padding: str = "constant"
) -> Tensor:
    """StyleGAN 2's convolution."""
    w = store(t["w"] * t["style"] * scale(demodulation(t, eps)))
    x = F.pad(F.pad(store(t["x"]), (0, 1, 0, 0), padding), (1, 0, 1, 1))
    return F.conv2d(x, w)


def scaled_activations(t: Tensors) -> Tensor:
    return F.conv2d(t["x"] * t["style"], t["w"], padding=1) * demodulation(t).transpose(0, 1)


def implicit_gemm(t: Tensors, store: Map = same, tile: int = 32, keep: Map = same) -> Tensor:
    w = store(t["w"] * t["style"] * demodulation(t)).flatten(1)
    return tiled_product(w, F.unfold(t["x"], 3, padding=1), tile, keep).reshape(1, 16, 12, 12)


def winograd(t: Tensors) -> Tensor:
    """F(2x2, 3x3)."""
    w = t["w"] * t["style"] * demodulation(t)
    b = w.new_tensor([[1, 0, -1, 0], [0, 1, 1, 0], [0, -1, 1, 0], [0, 1, 0, -1]])
    g = w.new_tensor([[1, 0, 0], [0.5, 0.5, 0.5], [0.5, -0.5, 0.5], [0, 0, 1]])
    a = w.new_tensor([[1, 1, 1, 0], [0, 1, -1, -1]])
    tiles = F.pad(t["x"][0], (1, 1, 1, 1)).unfold(1, 4, 2).unfold(2, 4, 2)
    product = torch.einsum("ocij,chwij->ohwij", g @ w @ g.T, b @ tiles @ b.T)
    return (a @ product @ a.T).transpose(2, 3).reshape(1, 16, 12, 12)


MODULATED = Subject(
    "modulated_conv",
    draw_modulated,
    modulated,
    sound={
        "fused": fused(modulated),
        "scaled_activations": scaled_activations,
        "implicit_gemm": staged(implicit_gemm),
        "winograd": fused(winograd),
    },
    faults={
        "small_epsilon": coherent(fused(modulated, eps=1e-5), F32, (0, 1)),
        "large_epsilon": coherent(fused(modulated, eps=1e-4), draws=(0,)),
        "constant_scale_in_backward": coherent(fused(modulated, scale=Tensor.detach)),
        "last_channel_stale_scale": confined(fused(modulated, scale=lambda x: stale_tail(x, 1, 0))),
        "right_edge_clamped": confined(fused(modulated, padding="replicate")),
        "narrow_accumulator": lossy(
            lambda t: staged(implicit_gemm, tile=2, keep=via(format_of(t)))(t), HALVES
        ),
    }
    | tensor_core_faults(modulated),
)


def draw_long(number: int) -> Tensors:
    decay = torch.exp(-torch.arange(128.0) / (16 + 8 * number))
    return {
        "x": torch.randn(2, 8, 128) + 0.2 * number,
        "filter": 0.2 * torch.randn(8, 128) * decay,
        "skip": torch.randn(8, 1),
    }


def long_conv(t: Tensors, store: Map = same, taps: Map = same, load: Map = same) -> Tensor:
    """Hyena's causal convolution, whose filter is as long as the sequence."""
    x, w = F.pad(store(load(t["x"])), (127, 0)), store(taps(t["filter"])).flip(-1).unsqueeze(1)
    return store(F.conv1d(x, w, groups=8)) + t["skip"] * t["x"]


def fourier_conv(t: Tensors, size: int = 256) -> Tensor:
    spectrum = torch.fft.rfft(t["x"], size) * torch.fft.rfft(t["filter"], size)
    y: Tensor = torch.fft.irfft(spectrum, size)[..., :128]
    return y + t["skip"] * t["x"]


def toeplitz_conv(t: Tensors, tile: int = 32, keep: Map = same) -> Tensor:
    lag = torch.arange(128) - torch.arange(128)[:, None]
    matrix = t["filter"][:, lag.clamp(min=0)] * (lag >= 0)
    y = tiled_product(t["x"].transpose(0, 1), matrix, tile, keep)
    return y.transpose(0, 1) + t["skip"] * t["x"]


LONG = Subject(
    "long_conv",
    draw_long,
    long_conv,
    sound={
        "fused": fused(long_conv),
        "fourier": fused(fourier_conv),
        "toeplitz": fused(toeplitz_conv),
    },
    faults={
        "transform_too_short": confined(fused(fourier_conv, size=240), (2, 3, 4, 5)),
        "filter_cut": confined(
            fused(long_conv, taps=lambda x: x * (torch.arange(128) < 96)), (1, 2, 3)
        ),
        "last_sample_clamped": confined(fused(long_conv, load=lambda x: stale_tail(x, 1))),
        "narrow_accumulator": lossy(
            lambda t: fused(toeplitz_conv, tile=1, keep=via(format_of(t)))(t), HALVES
        ),
    }
    | tensor_core_faults(long_conv),
)

SUBJECTS = [MODULATED, LONG]
