"""A deep decoder after Qwen 3: norms on queries and keys, rotary positions and a gated MLP."""

import math
from functools import partial

import torch
import torch.nn.functional as F
from subject import Subject, Tensors
from torch import Tensor

from .blocks import future, gain, online_attention, sigmoid_by_exp2, weight
from .faults import F32, coherent, confined, stale_tail, tensor_core_faults
from .precision import Map, fused, same, staged, with_value

LAYERS, TOKENS, WIDTH, HEADS, HEAD, HIDDEN = 8, 20, 24, 2, 12, 40


def draw(number: int) -> Tensors:
    angles = torch.outer(torch.arange(float(TOKENS)), 1e3 ** -(torch.arange(6.0) / 6)).repeat(1, 2)
    t = {
        "x": torch.randn(TOKENS, WIDTH) * (0.05, 0.3, 1, 1, 2, 4)[number],
        "cos": angles.cos(),
        "sin": angles.sin(),
        "head": weight(64, WIDTH),
    }
    for n in range(LAYERS):
        t |= {
            f"attention_norm{n}": gain(WIDTH),
            f"qkv{n}": weight(3 * WIDTH, WIDTH),
            f"out{n}": 0.5 * weight(WIDTH, WIDTH),
            f"mlp_norm{n}": gain(WIDTH),
            f"up{n}": weight(2 * HIDDEN, WIDTH),
            f"down{n}": 0.5 * weight(WIDTH, HIDDEN),
        }
    return t


def decoder(
    t: Tensors,
    store: Map = same,
    attention: str = "plain",
    eps: float = 1e-6,
    scale: float = HEAD**-0.5,
    silu: Map = F.silu,
    table: Map = same,
    wide_stream: bool = False,
    leaky_layer: int = -1,
) -> Tensor:
    def norm(x: Tensor) -> Tensor:
        return x * torch.rsqrt((x * x).mean(-1, keepdim=True) + eps)

    def linear(x: Tensor, name: str) -> Tensor:
        return store(F.linear(store(x), store(t[name])))

    def turn(x: Tensor) -> Tensor:
        return x * table(t["cos"]) + torch.cat([-x[..., 6:], x[..., :6]], -1) * table(t["sin"])

    def attend(q: Tensor, k: Tensor, v: Tensor, layer: int) -> Tensor:
        if attention == "library":
            return F.scaled_dot_product_attention(q, k, v, is_causal=True, scale=scale)
        mask = future(TOKENS)
        if layer == leaky_layer:
            mask[15, 16] = False
        scores = (q @ k.mT * scale).masked_fill(mask, -math.inf)
        if attention == "flash":
            return online_attention(scores, v, 8, store)
        return store(scores.softmax(-1)) @ v

    x, stream = t["x"], same if wide_stream else store
    for n in range(LAYERS):
        qkv = linear(norm(x) * t[f"attention_norm{n}"], f"qkv{n}")
        qkv = qkv.reshape(TOKENS, 3, HEADS, HEAD).permute(1, 2, 0, 3)
        qk = store(turn(norm(qkv[:2])))
        mixed = attend(qk[0], qk[1], qkv[2], n).transpose(0, 1).reshape(TOKENS, WIDTH)
        x = stream(x + linear(mixed, f"out{n}"))
        up = linear(norm(x) * t[f"mlp_norm{n}"], f"up{n}")
        x = stream(x + linear(silu(up[:, :HIDDEN]) * up[:, HIDDEN:], f"down{n}"))
    return linear(norm(x), "head")


def gelu_backward_silu(x: Tensor) -> Tensor:
    """The derivative of GELU, left over from the kernel that this one was copied from."""
    return with_value(F.gelu(x), F.silu(x))


SUBJECTS = [
    Subject(
        "deep_qk_norm_decoder",
        draw,
        decoder,
        sound={
            "library_attention": partial(decoder, attention="library"),
            "fused_kernels": staged(decoder),
            "flash": staged(decoder, attention="flash", silu=lambda x: x * sigmoid_by_exp2(x)),
            "f32_residual": staged(decoder, attention="flash", wide_stream=True),
            "all_in_f32": fused(decoder, attention="flash"),
        },
        faults={
            "other_epsilon": coherent(staged(decoder, eps=1e-5), F32),
            "large_epsilon": coherent(staged(decoder, eps=1e-4), draws=(0,)),
            "padded_head_scale": coherent(staged(decoder, scale=16**-0.5)),
            "short_scale": coherent(staged(decoder, scale=0.29), ("f32", "f16")),
            "gelu_in_backward": coherent(staged(decoder, silu=gelu_backward_silu)),
            "last_position_clamped": confined(staged(decoder, table=lambda x: stale_tail(x, 1, 0))),
            "mask_leaks_at_tile_edge": confined(staged(decoder, leaky_layer=5)),
        }
        | tensor_core_faults(decoder),
        frozen=("cos", "sin"),
    )
]
