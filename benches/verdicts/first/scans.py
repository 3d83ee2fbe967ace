"""A cumulative sum, and a gated linear recurrence."""

from functools import partial

import torch
import torch.nn.functional as F
from subject import Fault, Kernel, Kind, Subject, Tensors
from torch import Tensor

from . import draws
from .arithmetic import (
    F32,
    FINER_THAN_BF16,
    SIXTEEN_BITS,
    Binary,
    Unary,
    altered,
    bf16,
    fused,
    identity,
    int8,
    scaled,
    tf32,
    toward_zero,
    truncating,
)


def step_by_step(x: Tensor) -> Tensor:
    totals = [x[..., 0]]
    for term in x.unbind(-1)[1:]:
        totals.append(totals[-1] + term)
    return torch.stack(totals, -1)


def in_chunks(x: Tensor, carry: Unary = identity) -> Tensor:
    within = torch.unflatten(x, -1, (-1, 16)).cumsum(-1)
    before = F.pad(within[..., :-1, -1].cumsum(-1), (1, 0))
    return (within + carry(before)[..., None]).flatten(-2)


def by_doubling(x: Tensor) -> Tensor:
    for level in range((x.shape[-1] - 1).bit_length()):
        x = x + F.pad(x[..., : -(2**level)], (2**level, 0))
    return x


def by_product(x: Tensor) -> Tensor:
    return x @ x.new_ones(x.shape[-1], x.shape[-1]).triu()


def of_x(function: Unary) -> Kernel:
    return lambda t: function(t["x"])


CUMULATIVE_SUM = Subject(
    "cumulative_sum",
    lambda number: {"x": draws.features(number, 24, 192)},
    of_x(lambda x: x.cumsum(-1)),
    sound={
        "step_by_step": of_x(fused(step_by_step)),
        "in_chunks": of_x(fused(in_chunks)),
        "by_doubling": of_x(fused(by_doubling)),
        "by_product": of_x(by_product),
    },
    faults={
        "carry_1_percent": Fault(
            Kind.COHERENT, of_x(fused(partial(in_chunks, carry=lambda c: 0.99 * c)))
        ),
        "int8_terms": Fault(Kind.LOST_PRECISION, of_x(fused(lambda x: in_chunks(int8(x))))),
        "one_term_dropped": Fault(
            Kind.CONFINED, of_x(fused(lambda x: in_chunks(scaled(x, 0, (7, 176)))))
        ),
        "gradient_misses_last_step": Fault(
            Kind.CONFINED,
            of_x(fused(lambda x: altered(in_chunks(x), gradient=lambda g: scaled(g, 0, (-1, -1))))),
        ),
        "narrow_accumulator": Fault(Kind.LOST_PRECISION, of_x(step_by_step), SIXTEEN_BITS),
        "bf16_carry": Fault(
            Kind.LOST_PRECISION, of_x(fused(partial(in_chunks, carry=bf16))), FINER_THAN_BF16
        ),
        "tf32": Fault(Kind.LOST_PRECISION, of_x(lambda x: by_product(tf32(x))), F32),
        "truncated": Fault(Kind.BIASED_ROUNDING, of_x(truncating(in_chunks)), SIXTEEN_BITS),
    },
    f32_file=True,
)


def draw_recurrence(number: int) -> Tensors:
    memory = (0, 1, 2, 3, 1, 2)[number]
    return {"gate": torch.randn(32, 96) + memory, "x": draws.features(number, 32, 96)}


def recurrence(decay: Tensor, x: Tensor, store: Unary = identity) -> Tensor:
    states = [x[0]]
    for step in range(1, len(x)):
        states.append(store(decay[step] * states[-1] + x[step]))
    return torch.stack(states)


def chunked_recurrence(decay: Tensor, x: Tensor, carry: Unary = identity) -> Tensor:
    """Within a chunk, decays are differences of summed logarithms, as in Mamba-2."""
    state, chunks = torch.zeros_like(x[0]), []
    for decays, terms in zip(torch.split(decay, 8), torch.split(x, 8), strict=True):
        logarithms = decays.log().cumsum(0)
        later = torch.ones(8, 8, dtype=torch.bool).triu(1)[..., None]
        between = (logarithms[:, None] - logarithms).masked_fill(later, -torch.inf).exp()
        chunks.append((between * terms).sum(1) + logarithms.exp() * state)
        state = carry(chunks[-1][-1])
    return torch.cat(chunks)


def doubling_recurrence(decay: Tensor, x: Tensor) -> Tensor:
    for level in range((len(x) - 1).bit_length()):
        reach = 2**level
        x = torch.cat([x[:reach], x[reach:] + decay[reach:] * x[:-reach]])
        decay = torch.cat([decay[:reach], decay[reach:] * decay[:-reach]])
    return x


def truncated_state(decay: Tensor, x: Tensor) -> Tensor:
    def store(state: Tensor) -> Tensor:
        return altered(state, lambda s: toward_zero(s, x.dtype).double())

    return recurrence(decay.double(), x.double(), store).to(x.dtype)


def gated(scan: Binary) -> Kernel:
    return lambda t: scan(t["gate"].sigmoid(), t["x"])


def with_carry(carry: Unary) -> Kernel:
    return gated(fused(partial(chunked_recurrence, carry=carry)))


GATED_SCAN = Subject(
    "gated_scan",
    draw_recurrence,
    gated(recurrence),
    sound={
        "wide_state": gated(fused(recurrence)),
        "in_chunks": gated(fused(chunked_recurrence)),
        "by_doubling": gated(fused(doubling_recurrence)),
    },
    faults={
        "decay_1_percent": Fault(
            Kind.COHERENT, gated(fused(lambda decay, x: recurrence(0.99 * decay, x)))
        ),
        "decay_clamped": Fault(
            Kind.COHERENT, gated(fused(lambda decay, x: recurrence(decay.clamp(0.02, 0.98), x)))
        ),
        "carry_3_percent": Fault(Kind.COHERENT, with_carry(lambda state: 1.03 * state)),
        "no_gradient_between_chunks": Fault(Kind.COHERENT, with_carry(Tensor.detach)),
        "one_step_decay_5_percent": Fault(
            Kind.CONFINED, gated(fused(lambda decay, x: recurrence(scaled(decay, 0.95, 16), x)))
        ),
        "one_channel_not_carried": Fault(Kind.CONFINED, with_carry(lambda s: scaled(s, 0, -1))),
        "int8_carry": Fault(Kind.LOST_PRECISION, with_carry(int8)),
        "bf16_carry": Fault(Kind.LOST_PRECISION, with_carry(bf16), FINER_THAN_BF16),
        "truncated_state": Fault(Kind.BIASED_ROUNDING, gated(truncated_state)),
    },
)

SUBJECTS = [CUMULATIVE_SUM, GATED_SCAN]
