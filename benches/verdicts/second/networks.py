"""A deep post-norm encoder and a deep MobileNet-like CNN."""

from functools import partial

import torch
import torch.nn.functional as F
from numpy import s_
from subject import Subject, Tensors
from torch import Tensor

from .attention import WIDTH, attend, attend_online, attend_prescaled
from .data import activations, bias, gain, weight
from .faulty_ops import (
    biased,
    coarse_operands,
    coarse_result,
    coherent,
    confined,
    lossy,
    scaled,
    scaled_backward,
    scaled_in,
    truncating,
    truncating_accumulator,
)
from .norms import standardise
from .sound_ops import (
    Op,
    fused,
    saved_sigmoid,
    split_k,
)

LAYERS, TOKENS, MODEL = 6, 21, 2 * WIDTH
BLOCKS, THIN, THICK = 6, 10, 30


def draw_encoder(number: int) -> Tensors:
    tensors = {"x": activations(number, TOKENS, MODEL), "offset": bias(2, TOKENS, TOKENS)}
    for n in range(LAYERS):
        tensors |= {
            f"qkv{n}": weight(MODEL, 3 * MODEL),
            f"out{n}": 0.5 * weight(MODEL, MODEL),
            f"up{n}": weight(MODEL, 80),
            f"down{n}": weight(80, MODEL),
            f"gain{n}": gain(2, MODEL),
        }
    return tensors


def layer_norm(x: Tensor, scale: Tensor) -> Tensor:
    return F.layer_norm(x, (MODEL,), scale)


def encoder(
    t: Tensors,
    core: Op = attend,
    matmul: Op = torch.matmul,
    norm: Op = layer_norm,
    gelu: Op = F.gelu,
    add: Op = torch.add,
) -> Tensor:
    x = t["x"]
    for n in range(LAYERS):
        qkv = matmul(x, t[f"qkv{n}"]).view(TOKENS, 3, 2, WIDTH).permute(1, 2, 0, 3)
        heads = core(qkv[0], qkv[1], qkv[2], t["offset"]).transpose(0, 1).reshape(TOKENS, MODEL)
        x = norm(add(x, matmul(heads, t[f"out{n}"])), t[f"gain{n}"][0])
        x = norm(add(x, matmul(gelu(matmul(x, t[f"up{n}"])), t[f"down{n}"])), t[f"gain{n}"][1])
    return x


def with_spoiled(kernel: Op, name: str, spoil: Op) -> Op:
    return lambda t: kernel(t | {name: spoil(t[name])})


def draw_mobile(number: int) -> Tensors:
    tensors = {"x": activations(number, 2, THIN, 9, 9)}
    for n in range(BLOCKS):
        tensors |= {
            f"expand{n}": weight(THICK, THIN, 1, 1, fan_in=THIN),
            f"spatial{n}": 1.4 * weight(THICK, 1, 3, 3, fan_in=9),
            f"gain{n}": gain(THICK, 1, 1),
            f"shift{n}": bias(THICK, 1, 1),
            f"project{n}": 0.7 * weight(THIN, THICK, 1, 1, fan_in=THICK),
        }
    return tensors


def spatial(x: Tensor, w: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
    return F.conv2d(x, w, padding=1, groups=THICK) * scale + shift


def spatial_folded(x: Tensor, w: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
    return F.conv2d(x, w * scale[..., None], shift.flatten(), padding=1, groups=THICK)


def mobile(
    t: Tensors,
    pointwise: Op = F.conv2d,
    spatial: Op = spatial,
    silu: Op = F.silu,
    add: Op = torch.add,
) -> Tensor:
    x = t["x"]
    for n in range(BLOCKS):
        hidden = silu(pointwise(x, t[f"expand{n}"]))
        hidden = silu(spatial(hidden, t[f"spatial{n}"], t[f"gain{n}"], t[f"shift{n}"]))
        x = add(x, pointwise(hidden, t[f"project{n}"]))
    return x


def pointwise_as_product(x: Tensor, w: Tensor) -> Tensor:
    return torch.unflatten(split_k(8)(w.flatten(1), x.flatten(2)), 2, x.shape[2:])


SUBJECTS = [
    Subject(
        "deep_encoder",
        draw_encoder,
        encoder,
        sound={
            "online": partial(encoder, core=attend_online),
            "prescaled_split_k": partial(encoder, core=attend_prescaled, matmul=split_k(16)),
            "fused_blocks": partial(
                encoder, core=fused(attend), norm=lambda x, scale: fused(standardise)(x) * scale
            ),
        },
        faults={
            "tanh_gelu": coherent(
                partial(encoder, gelu=partial(F.gelu, approximate="tanh")), ["f32"]
            ),
            "sigmoid_gelu": coherent(partial(encoder, gelu=lambda x: x * (1.702 * x).sigmoid())),
            "one_layer_scaled": coherent(with_spoiled(encoder, "down3", scaled(torch.clone, 5))),
            "sample_variance": coherent(
                partial(
                    encoder, norm=lambda x, scale: fused(partial(standardise, lost=1))(x) * scale
                )
            ),
            "last_token_attention": confined(
                partial(encoder, core=scaled_in(s_[:, -1], attend, 16))
            ),
            "one_layer_coarse": lossy(with_spoiled(encoder, "up2", coarse_result(torch.clone, 5))),
            "coarse_stream": lossy(partial(encoder, add=coarse_result(torch.add, 2))),
            "chopped_accumulator": biased(partial(encoder, matmul=truncating_accumulator)),
        },
        f32_file=True,
    ),
    Subject(
        "deep_mobilenet",
        draw_mobile,
        mobile,
        sound={
            "folded_norm": partial(mobile, spatial=spatial_folded),
            "products": partial(mobile, pointwise=pointwise_as_product, spatial=fused(spatial)),
            "unfused_silu": partial(mobile, silu=lambda x: x * saved_sigmoid(x)),
        },
        faults={
            "one_block_gain": coherent(with_spoiled(mobile, "gain2", scaled(torch.clone, 5))),
            "silu_backward": coherent(partial(mobile, silu=scaled_backward(F.silu, 2))),
            "one_filter": confined(
                with_spoiled(mobile, "project5", scaled_in(-1, torch.clone, 12))
            ),
            "corner_pixel": confined(
                partial(mobile, spatial=scaled_in(s_[..., -1, -1], spatial, 8))
            ),
            "coarse_pointwise": lossy(partial(mobile, pointwise=coarse_operands(F.conv2d, 3))),
            "fast_silu": lossy(partial(mobile, silu=coarse_result(F.silu, 3))),
            "truncated_stream": biased(partial(mobile, add=truncating(torch.add))),
        },
    ),
]
