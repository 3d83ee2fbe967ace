"""Cosine similarities and Euclidean distances between two sets of vectors."""

from functools import partial

import torch
import torch.nn.functional as F
from numpy import s_
from subject import Subject, Tensors
from torch import Tensor

from .data import activations
from .faulty_ops import (
    HALVES,
    biased,
    coarse_operands,
    coherent,
    confined,
    in_region,
    lossy,
    narrow_sum,
    scaled,
    scaled_backward,
    scaled_in,
    sum_without_last,
    truncating,
    truncating_accumulator,
)
from .sound_ops import (
    Op,
    fused,
    lane_sum,
    row_sum,
    split_k,
    with_backward,
)


def draw(number: int) -> Tensors:
    return {"a": activations(number, 33, 96), "b": activations(number, 41, 96)}


def length(x: Tensor, total: Op = row_sum) -> Tensor:
    return total(x * x).sqrt()


def cosine(t: Tensors, norm: Op = length, matmul: Op = torch.matmul) -> Tensor:
    return matmul(t["a"] / norm(t["a"]), (t["b"] / norm(t["b"])).t())


def cosine_scaled_last(t: Tensors) -> Tensor:
    return t["a"] @ t["b"].t() * length(t["a"]).reciprocal() * length(t["b"]).reciprocal().t()


def euclidean(
    t: Tensors, total: Op = row_sum, root: Op = torch.sqrt, subtract: Op = torch.sub
) -> Tensor:
    difference = subtract(t["a"][:, None], t["b"][None])
    return root(total(difference * difference))[..., 0]


def euclidean_by_product(t: Tensors, shift: float = 0) -> Tensor:
    """Sound while the points are about as far from each other as from the origin."""
    a, b = t["a"] + shift, t["b"] + shift
    return (row_sum(a * a) + row_sum(b * b).t() - 2 * a @ b.t()).sqrt()


def centred_product(t: Tensors) -> Tensor:
    centre = t["b"].detach().mean(0)
    return euclidean_by_product({name: x - centre for name, x in t.items()})


SUBJECTS = [
    Subject(
        "cosine_similarity",
        draw,
        cosine,
        sound={
            "scaled_last": cosine_scaled_last,
            "library": lambda t: F.normalize(t["a"]) @ F.normalize(t["b"]).t(),
            "tiled": partial(
                cosine, norm=fused(partial(length, total=lane_sum)), matmul=split_k(32)
            ),
        },
        faults={
            "epsilon_added": coherent(partial(cosine, norm=lambda x: length(x) + 5e-3), draws=[3]),
            "norm_drops_last": coherent(
                partial(cosine, norm=partial(length, total=sum_without_last))
            ),
            "norm_backward": coherent(partial(cosine, norm=scaled_backward(length, 24))),
            "last_norm_off": confined(partial(cosine, norm=scaled_in(-1, length, 5))),
            "narrow_norm": lossy(partial(cosine, norm=partial(length, total=narrow_sum)), HALVES),
            "coarse_operands": lossy(partial(cosine, matmul=coarse_operands(torch.matmul, 3))),
            "chopped_accumulator": biased(partial(cosine, matmul=truncating_accumulator)),
            "truncated_norm": biased(partial(cosine, norm=truncating(length)), HALVES),
        },
    ),
    Subject(
        "pairwise_distance",
        draw,
        euclidean,
        sound={
            "lanes": partial(euclidean, total=lane_sum),
            "centred_product": fused(centred_product),
            "rsqrt": partial(euclidean, root=fused(lambda x: x * x.rsqrt())),
            "saved_root": partial(
                euclidean, root=with_backward(torch.sqrt, lambda g, y, x: (0.5 * g / y,))
            ),
        },
        faults={
            "epsilon_under_root": coherent(
                partial(euclidean, root=lambda x: (x + 0.01).sqrt()), draws=[3]
            ),
            "root_off": coherent(partial(euclidean, root=scaled(torch.sqrt, 1))),
            "tail_tile_short": confined(
                in_region(s_[32:, 32:], partial(euclidean, total=sum_without_last), euclidean)
            ),
            "one_entry": confined(scaled_in(s_[16, 16], euclidean, 8)),
            "cancelling_product": lossy(partial(euclidean_by_product, shift=3), draws=[0, 2]),
            "narrow_sum": lossy(partial(euclidean, total=narrow_sum), HALVES),
            "truncated_root": biased(partial(euclidean, root=truncating(torch.sqrt))),
        },
        f32_file=True,
    ),
]
