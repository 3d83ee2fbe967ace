"""What a set of the benchmark of verdicts is made of.

A set is a module or package beside this file with a list `SUBJECTS`. This is a whole one:

    def draw(number: int) -> Tensors:
        return {"x": torch.randn(32, 100) * (1 + number)}

    SUBJECTS = [
        Subject(
            "softmax",
            draw,
            reference=lambda t: t["x"].softmax(-1),
            sound={"from_logarithm": lambda t: t["x"].log_softmax(-1).exp()},
            faults={"hot": Fault(Kind.COHERENT, lambda t: (1.02 * t["x"]).softmax(-1))},
        )
    ]

`make.py SET FOLDER` writes its cases, and `score.py ULPINE FOLDER` scores them.

Each subject is drawn `DRAWS` times in each format, and half of the draws are run with gradients.
Every sound kernel runs on every draw, and so do three that all subjects get: the reference, the
reference in a wider format and rounded once, and ONNX Runtime (in f32, forward). Each fault runs
on one draw in each format. A run with the same bits as a sound run of its draw is left out, so
list the sound kernel that a fault was made from.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from enum import Enum

import torch

FORMATS = {"f32": torch.float32, "bf16": torch.bfloat16, "f16": torch.float16}
DRAWS = 6

Tensors = dict[str, torch.Tensor]

# Takes the inputs and weights, all in one format, and gives one result in that format. Gradients
# come from autograd. The reference and the sound kernels must also run in f64, where they are
# checked to agree.
Kernel = Callable[[Tensors], torch.Tensor]


class Kind(Enum):
    COHERENT = "coherent"
    CONFINED = "confined"
    LOST_PRECISION = "lost precision"
    BIASED_ROUNDING = "biased rounding"


@dataclass(frozen=True)
class Fault:
    kind: Kind
    kernel: Kernel
    # Where it is a fault at all: a variance in one pass is sound on data that is centred.
    formats: Collection[str] = tuple(FORMATS)
    draws: Collection[int] = range(DRAWS)


@dataclass(frozen=True)
class Subject:
    name: str
    # Gives the inputs and weights of a draw, from its number and PyTorch's seeded generator.
    # Shapes are the same in every draw. The harness rounds floats to the format.
    draw: Callable[[int], Tensors]
    # Plain PyTorch. It is exported, with every tensor as an input of the graph.
    reference: Kernel
    sound: Mapping[str, Kernel]
    faults: Mapping[str, Fault]
    # Floats that get no gradient, such as running statistics.
    frozen: Collection[str] = ()
    # Whether 16-bit runs are judged against the f32 file, and not one in their own type.
    f32_file: bool = False
