"""A LoRA layer and a ReLU MLP."""

from functools import partial

import torch
import torch.nn.functional as F
from numpy import s_
from subject import Subject, Tensors
from torch import Tensor

from .data import activations, bias, weight
from .faulty_ops import (
    HALVES,
    biased,
    coarse_operands,
    coarse_result,
    coherent,
    confined,
    in_region,
    lossy,
    narrow_matmul,
    scaled,
    scaled_backward,
    scaled_in,
    truncating,
    truncating_accumulator,
)
from .sound_ops import (
    Op,
    fused,
    split_k,
)

ALPHA = 0.75


def draw_lora(number: int) -> Tensors:
    return {
        "x": activations(number, 21, 264),
        "w": weight(264, 72),
        "down": weight(264, 8),
        "up": 0.5 * weight(8, 72),
    }


def lora(
    t: Tensors, base: Op = torch.matmul, adapter: Op = torch.matmul, add: Op = torch.add
) -> Tensor:
    return add(base(t["x"], t["w"]), ALPHA * adapter(adapter(t["x"], t["down"]), t["up"]))


def draw_mlp(number: int) -> Tensors:
    tensors = {"x": activations(number, 19, 50)}
    for layer, (inputs, outputs) in enumerate([(50, 120), (120, 88), (88, 31)]):
        tensors |= {f"w{layer}": 1.4 * weight(inputs, outputs), f"b{layer}": bias(outputs)}
    return tensors


def mlp(t: Tensors, affine: Op = torch.addmm, relu: Op = torch.relu) -> Tensor:
    hidden = relu(affine(t["b0"], t["x"], t["w0"]))
    return affine(t["b2"], relu(affine(t["b1"], hidden, t["w1"])), t["w2"])


def mlp_by(matmul: Op) -> Op:
    return partial(mlp, affine=lambda b, x, w: matmul(x, w) + b)


SUBJECTS = [
    Subject(
        "lora",
        draw_lora,
        lora,
        sound={
            "merged": lambda t: t["x"] @ torch.addmm(t["w"], t["down"], t["up"], alpha=ALPHA),
            "epilogue": lambda t: torch.addmm(t["x"] @ t["w"], t["x"] @ t["down"], ALPHA * t["up"]),
            "split_k": partial(lora, base=split_k(64), adapter=split_k(32)),
        },
        faults={
            "alpha_off": coherent(partial(lora, adapter=scaled(torch.matmul, 2))),
            "adapter_backward": coherent(partial(lora, adapter=scaled_backward(torch.matmul, 2))),
            "last_rank_off": coherent(
                lambda t: lora(t | {"up": scaled_in(-1, torch.clone, 16)(t["up"])})
            ),
            "tail_tile_short": confined(
                partial(
                    lora,
                    base=in_region(s_[16:, 64:], lambda x, w: x[:, :-1] @ w[:-1], torch.matmul),
                )
            ),
            "coarse_adapter": lossy(partial(lora, adapter=coarse_operands(torch.matmul, 4))),
            "narrow_accumulator": lossy(partial(lora, base=narrow_matmul), HALVES),
            "chopped_accumulator": biased(partial(lora, base=truncating_accumulator)),
            "truncated_stores": biased(
                partial(lora, base=truncating(torch.matmul), add=truncating(torch.add)), HALVES
            ),
        },
        frozen=["w"],
    ),
    Subject(
        "relu_mlp",
        draw_mlp,
        mlp,
        sound={
            "bias_afterwards": mlp_by(torch.matmul),
            "split_k": mlp_by(split_k(32)),
            "fused_split_k": partial(mlp, affine=fused(lambda b, x, w: split_k(16)(x, w) + b)),
        },
        faults={
            "leaky": coherent(partial(mlp, relu=F.leaky_relu)),
            "hidden_scaled": coherent(partial(mlp, relu=scaled(torch.relu, 1))),
            "one_row_scaled": confined(partial(mlp, relu=scaled_in(16, torch.relu, 4))),
            "coarse_hidden": lossy(partial(mlp, relu=coarse_result(torch.relu, 3))),
            "narrow_accumulator": lossy(mlp_by(narrow_matmul), HALVES),
            "truncated_layers": biased(partial(mlp, affine=truncating(torch.addmm)), HALVES),
            "chopped_accumulator": biased(mlp_by(truncating_accumulator)),
        },
        f32_file=True,
    ),
]
