"""An LSTM written out, and a selective scan."""

from functools import partial

import torch
from numpy import s_
from subject import Subject, Tensors
from torch import Tensor

from .data import activations, bias, weight
from .faulty_ops import (
    biased,
    coarse_operands,
    coarse_result,
    coherent,
    confined,
    in_region,
    lossy,
    scaled,
    scaled_backward,
    scaled_in,
    truncating,
)
from .sound_ops import (
    Op,
    exp_by_exp2,
    fused,
    saved_sigmoid,
    split_k,
)

HIDDEN, STEPS, SCAN_LENGTH = 28, 5, 19


def draw_lstm(number: int) -> Tensors:
    return {
        "x": activations(number, STEPS, 9, 36),
        "h": torch.randn(9, HIDDEN).tanh(),
        "c": torch.randn(9, HIDDEN),
        "w": weight(36, 4 * HIDDEN),
        "u": weight(HIDDEN, 4 * HIDDEN),
        "bias": bias(4 * HIDDEN),
    }


def gates(t: Tensors, x: Tensor, h: Tensor, matmul: Op = torch.matmul) -> Tensor:
    return matmul(x, t["w"]) + matmul(h, t["u"]) + t["bias"]


def stacked_gates(t: Tensors, x: Tensor, h: Tensor) -> Tensor:
    return torch.addmm(t["bias"], torch.cat([x, h], -1), torch.cat([t["w"], t["u"]]))


def lstm(
    t: Tensors,
    gates: Op = gates,
    sigmoid: Op = torch.sigmoid,
    tanh: Op = torch.tanh,
    update: Op = lambda f, c, i, g: f * c + i * g,
) -> Tensor:
    h, c, outputs = t["h"], t["c"], []
    for time in range(STEPS):
        z = gates(t, t["x"][time], h)
        i, f, g, o = (z[:, n * HIDDEN : (n + 1) * HIDDEN] for n in range(4))
        c = update(sigmoid(f), c, sigmoid(i), tanh(g))
        h = sigmoid(o) * tanh(c)
        outputs.append(h)
    return torch.stack(outputs)


def draw_scan(number: int) -> Tensors:
    return {
        "x": activations(number, SCAN_LENGTH, 22, 1),
        "delta": (0.05, 0.2, 0.02, 0.5, 0.1, 0.3)[number] * (0.2 + torch.rand(SCAN_LENGTH, 22, 1)),
        "a": -0.2 - 2 * torch.rand(22, 8),
        "b": torch.randn(SCAN_LENGTH, 1, 8),
        "c": torch.randn(SCAN_LENGTH, 1, 8),
    }


def in_sequence(decay: Tensor, drive: Tensor, add: Op = torch.add) -> Tensor:
    states = [drive[0]]
    for time in range(1, SCAN_LENGTH):
        states.append(add(decay[time] * states[-1], drive[time]))
    return torch.stack(states)


def by_doubling(decay: Tensor, drive: Tensor) -> Tensor:
    for reach in (1, 2, 4, 8, 16):
        drive = torch.cat([drive[:reach], drive[reach:] + decay[reach:] * drive[:-reach]])
        decay = torch.cat([decay[:reach], decay[reach:] * decay[:-reach]])
    return drive


def scan(t: Tensors, states: Op = in_sequence, exp: Op = torch.exp) -> Tensor:
    return (states(exp(t["delta"] * t["a"]), t["delta"] * t["x"] * t["b"]) * t["c"]).sum(-1)


SUBJECTS = [
    Subject(
        "lstm",
        draw_lstm,
        lstm,
        sound={
            "stacked": partial(lstm, gates=stacked_gates),
            "fused_update": partial(
                lstm, update=fused(lambda f, c, i, g: torch.addcmul(f * c, i, g))
            ),
            "split_k": partial(lstm, gates=partial(gates, matmul=split_k(16))),
            "saved_sigmoid": partial(lstm, sigmoid=saved_sigmoid),
        },
        faults={
            "sigmoid_off": coherent(partial(lstm, sigmoid=scaled(torch.sigmoid, 1))),
            "cell_clipped": coherent(
                partial(lstm, update=lambda f, c, i, g: (f * c + i * g).clamp(-2, 2)), draws=[2, 4]
            ),
            "tanh_backward": coherent(partial(lstm, tanh=scaled_backward(torch.tanh, 2))),
            "last_unit_gate": confined(
                partial(lstm, sigmoid=scaled_in(s_[:, -1], torch.sigmoid, 4))
            ),
            "last_sequence_coarse": confined(in_region(s_[:, -1], coarse_operands(lstm, 4), lstm)),
            "fast_tanh": lossy(partial(lstm, tanh=coarse_result(torch.tanh, 3))),
            "truncated_gates": biased(
                partial(lstm, sigmoid=truncating(torch.sigmoid), tanh=truncating(torch.tanh))
            ),
        },
        f32_file=True,
    ),
    Subject(
        "selective_scan",
        draw_scan,
        scan,
        sound={
            "doubling": partial(scan, states=by_doubling),
            "wide_state": partial(scan, states=fused(in_sequence), exp=exp_by_exp2),
            "fused_doubling": fused(partial(scan, states=by_doubling, exp=exp_by_exp2)),
        },
        faults={
            "decay_off": coherent(partial(scan, exp=scaled(torch.exp, -1))),
            "pade_decay": coherent(partial(scan, exp=lambda x: 1 / (1 - x)), draws=[0, 4]),
            "one_channel_decay": confined(partial(scan, exp=scaled_in(s_[:, 5], torch.exp, -4))),
            "chunk_carry": confined(partial(scan, exp=scaled_in(16, torch.exp, -8))),
            "coarse_state": lossy(
                partial(scan, states=partial(in_sequence, add=coarse_result(torch.add, 2)))
            ),
            "coarse_decay": lossy(partial(scan, exp=coarse_result(torch.exp, 3))),
            "truncated_state": biased(
                partial(scan, states=partial(in_sequence, add=truncating(torch.add))),
                draws=[0, 2, 4],
            ),
        },
    ),
]
