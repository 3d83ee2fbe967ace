"""The module `Source`, which has the functions of `elementary::enclose` and all that they call."""

import re
from dataclasses import dataclass

from ..rust.crate import Item, module_at
from ..rust.interpreter import Interpreter
from ..rust.types import Member
from ..rust.values import Opaque, Type, Value, some
from .gallina import F64, U64, Code, constant, primitive
from .translation import Translation

MODULE = "numbers::elementary"
FUNCTIONS = ["exp", "exp_m1", "tanh", "ln", "ln_1p", "atan", "sin", "cos", "erf", "erfc"]

_UNKNOWN_ANGLE = "Build_Angle 0 (Build_Estimate (Build_Wide unspecified unspecified) unspecified)"
_HEADER = """\
From Coq Require Import Reals List.
From Flocq Require Import Core.
From Ulpine Require Import Model.
Import ListNotations.
Open Scope R_scope.
"""


def _restated() -> dict[str, Code]:
    """`horner` has a loop, and the others work on bits. `Model.v` says what their words mean."""
    least = constant(Interpreter().run(f"{MODULE}::logarithm", "FRAC_1_SQRT_2"))
    return {
        "polynomial::horner": Code("horner", F64),
        "estimate::power_of_two": Code("power_of_two", F64),
        "estimate::last_bits": Code("last_bits", U64),
        "logarithm::split": Code(f"split_at {least.text}", Type("tuple", (F64, F64))),
        "Angle::of_huge": Code(f"(fun _ => {_UNKNOWN_ANGLE})", Type("Angle")),
    }


def source() -> str:
    translation = Translation(_restated())
    for name in FUNCTIONS:
        item = module_at(f"{MODULE}::enclose").find(name)
        assert isinstance(item, Item)
        translation.function(Member(item))
    text = "\n\n".join([_HEADER, *translation.sentences.values()])
    lengths = {own.count("Float") for own in re.findall(r"\[Float .*?\]", text)}
    return "\n\n".join([text, *map(_horner_is_as_restated, sorted(lengths))]) + "\n"


def _horner_is_as_restated(length: int) -> str:
    """Has the interpreter unroll the source's loop."""
    names = [f"c{index}" for index in range(length)]
    table = _Slice([_Symbol(Code(f"(F2R {name})", F64)) for name in names])
    x = _Symbol(Code("x", F64))
    unrolled = Interpreter().run(f"{MODULE}::polynomial", "horner(x, table)", x=x, table=table)
    return (
        f"Lemma horner_of_{length} x ({' '.join(names)} : float radix2) :\n"
        f"  horner x [{'; '.join(names)}] = {unrolled.code.text}.\n"
        "Proof. reflexivity. Qed."
    )


@dataclass(frozen=True)
class _Symbol(Opaque):
    code: Code

    type = F64

    def method(self, name: str, arguments: list[Value]) -> Value:
        return _Symbol(primitive(name, [own.code for own in [self, *arguments]]))


@dataclass(frozen=True)
class _Slice(Opaque):
    items: list[_Symbol]

    type = Type("array", (F64, None))

    def method(self, name: str, arguments: list[Value]) -> Value:
        return some((self.items[-1], self.items[:-1])) if name == "split_last" else NotImplemented
