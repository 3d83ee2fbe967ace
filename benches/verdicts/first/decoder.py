"""A decoder of six Llama layers. Most faults are in one layer only."""

from dataclasses import dataclass, replace
from functools import partial

import torch
import torch.nn.functional as F
from subject import Fault, Kernel, Kind, Subject, Tensors
from torch import Tensor

from . import activations, attention, draws, norms, products
from .arithmetic import (
    F32,
    FINER_THAN_BF16,
    SIXTEEN_BITS,
    Binary,
    Operation,
    bf16,
    e4m3,
    fused,
    int8,
    row_mean,
    scaled,
    tf32,
    truncating,
    wide,
)
from .flash import Flash
from .products import as_linear

LAYERS, LENGTH, WIDTH, HEADS, HIDDEN, TOKENS = 6, 24, 32, 2, 64, 96


@dataclass(frozen=True)
class Parts:
    norm: Binary = norms.rms_norm
    linear: Operation = F.linear
    rotate: Operation = attention.rotate
    attend: Operation = attention.built_in
    gate: Binary = activations.gated


PLAIN, FLASH = Parts(), Parts(attend=Flash(tile=8))


def draw(number: int) -> Tensors:
    t = {"ids": torch.randint(TOKENS, (LENGTH,)), "table": draws.features(number, TOKENS, WIDTH)}
    for index in range(LAYERS):
        t |= {
            f"layer{index}.attention_norm": draws.gain(WIDTH),
            f"layer{index}.qkv": draws.weight(3 * WIDTH, WIDTH),
            f"layer{index}.out": 0.5 * draws.weight(WIDTH, WIDTH),
            f"layer{index}.mlp_norm": draws.gain(WIDTH),
            f"layer{index}.gate_up": draws.weight(2 * HIDDEN, WIDTH),
            f"layer{index}.down": 0.5 * draws.weight(WIDTH, HIDDEN),
        }
    t |= {"final_norm": draws.gain(WIDTH), "head": draws.weight(TOKENS, WIDTH)}
    return t | attention.rotary_tables(LENGTH, WIDTH // HEADS)


def layer(x: Tensor, t: Tensors, name: str, parts: Parts) -> Tensor:
    qkv = parts.linear(parts.norm(x, t[f"{name}.attention_norm"]), t[f"{name}.qkv"])
    # Slices, because `chunk` is exported as a sequence.
    stacked = qkv.reshape(1, LENGTH, 3 * HEADS, -1).transpose(1, 2)
    q, k, v = (stacked[:, start : start + HEADS] for start in range(0, 3 * HEADS, HEADS))
    q, k = (parts.rotate(heads, t["cos"], t["sin"]) for heads in (q, k))
    mixed = parts.attend(q, k, v).transpose(1, 2).reshape(LENGTH, WIDTH)
    x = x + parts.linear(mixed, t[f"{name}.out"])
    gate_up = parts.linear(parts.norm(x, t[f"{name}.mlp_norm"]), t[f"{name}.gate_up"])
    return x + parts.linear(parts.gate(gate_up[:, :HIDDEN], gate_up[:, HIDDEN:]), t[f"{name}.down"])


def decoder(parts: Parts, odd_layer: int | None = None, odd_parts: Parts = PLAIN) -> Kernel:
    def run(t: Tensors) -> Tensor:
        x = F.embedding(t["ids"], t["table"])
        for index in range(LAYERS):
            x = layer(x, t, f"layer{index}", odd_parts if index == odd_layer else parts)
        return parts.linear(parts.norm(x, t["final_norm"]), t["head"])

    return run


def in_layer(index: int, parts: Parts) -> Kernel:
    return decoder(PLAIN, index, parts)


def flash_in_layer(index: int, flash: Flash) -> Kernel:
    return decoder(FLASH, index, Parts(attend=replace(flash, tile=8)))


def norm_by(unit: Operation) -> Parts:
    return Parts(norm=partial(norms.rms_norm, unit=unit))


def with_weights(change: Operation) -> Parts:
    return Parts(linear=lambda x, w: F.linear(x, change(w)))


FUSED = Parts(
    norm=lambda x, w: (wide(w) * norms.unit_rms(wide(x))).to(x.dtype),
    rotate=fused(attention.rotate),
    attend=Flash(exp2=True),
    gate=fused(activations.gated),
)

DECODER = Subject(
    "decoder",
    draw,
    decoder(PLAIN),
    sound={
        "flash": decoder(FLASH),
        "fused_kernels": decoder(FUSED),
        "unfused": decoder(
            Parts(attend=attention.written_out, gate=lambda g, u: g * g.sigmoid() * u)
        ),
        "split_sums": decoder(Parts(linear=as_linear(products.in_steps(16)))),
    },
    faults={
        "attention_scale_3_percent": Fault(
            Kind.COHERENT, flash_in_layer(1, Flash(scale_factor=1.03))
        ),
        "attention_scale_5_percent": Fault(
            Kind.COHERENT, flash_in_layer(4, Flash(scale_factor=0.95))
        ),
        "every_attention_scale_1_percent": Fault(
            Kind.COHERENT, decoder(Parts(attend=Flash(tile=8, scale_factor=1.01)))
        ),
        "projection_5_percent": Fault(
            Kind.COHERENT, flash_in_layer(2, Flash(projection_share=0.95))
        ),
        "mlp_2_percent": Fault(
            Kind.COHERENT, in_layer(3, Parts(gate=lambda g, u: 1.02 * activations.gated(g, u)))
        ),
        "gelu_for_silu": Fault(Kind.COHERENT, in_layer(5, Parts(gate=lambda g, u: F.gelu(g) * u))),
        "n_minus_1": Fault(
            Kind.COHERENT,
            in_layer(
                2, norm_by(partial(norms.unit_rms, mean_of=lambda x: row_mean(x) * (32 / 31)))
            ),
        ),
        "epsilon_1e-6": Fault(
            Kind.COHERENT,
            decoder(norm_by(partial(norms.unit_rms, epsilon=1e-6))),
            draws=norms.WHERE_SMALL,
        ),
        "no_gradient_through_mean": Fault(
            Kind.COHERENT,
            in_layer(4, norm_by(partial(norms.unit_rms, mean_of=lambda x: row_mean(x).detach()))),
        ),
        "attention_result_3_percent": Fault(
            Kind.COHERENT, in_layer(0, Parts(attend=lambda *xs: 0.97 * attention.built_in(*xs)))
        ),
        "one_head_5_percent": Fault(
            Kind.CONFINED,
            in_layer(2, Parts(attend=lambda *xs: scaled(attention.built_in(*xs), 1.05, (0, 1)))),
        ),
        "sees_one_ahead": Fault(
            Kind.CONFINED, flash_in_layer(3, Flash(mask=attention.sees_one_ahead))
        ),
        "stale_maximum": Fault(Kind.CONFINED, flash_in_layer(5, Flash(stale_tile=2))),
        "last_position_repeated": Fault(
            Kind.CONFINED, in_layer(0, Parts(rotate=attention.last_position_repeated))
        ),
        "one_unit_dropped": Fault(
            Kind.CONFINED,
            in_layer(2, Parts(gate=lambda g, u: scaled(activations.gated(g, u), 0, (..., -1)))),
        ),
        "tf32": Fault(
            Kind.LOST_PRECISION,
            in_layer(3, Parts(linear=as_linear(products.with_operands(tf32)))),
            F32,
        ),
        "bf16_weights": Fault(
            Kind.LOST_PRECISION, in_layer(1, with_weights(bf16)), FINER_THAN_BF16
        ),
        "e4m3_weights": Fault(Kind.LOST_PRECISION, in_layer(4, with_weights(e4m3))),
        "int8_operands": Fault(
            Kind.LOST_PRECISION, decoder(Parts(linear=as_linear(products.with_operands(int8))))
        ),
        "narrow_accumulator": Fault(
            Kind.LOST_PRECISION,
            decoder(Parts(linear=as_linear(products.narrow_accumulator))),
            SIXTEEN_BITS,
        ),
        "truncated": Fault(
            Kind.BIASED_ROUNDING, decoder(Parts(linear=truncating(F.linear))), SIXTEEN_BITS
        ),
    },
    frozen=("cos", "sin"),
)

SUBJECTS = [DECODER]
