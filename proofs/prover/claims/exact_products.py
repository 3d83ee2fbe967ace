"""`never_rounds` says so only where `narrow_factors_never_round` of `coq/Products.v` applies."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import z3

from ..contracts.directed import are_finite
from ..logic.path import assume, decide, require, show, truth
from ..logic.terms import Term, all_of, any_of, implies, not_
from ..registry import claim
from ..rust.floats import Float
from ..rust.frame import Frame
from ..rust.integers import Int
from ..rust.interpreter import Interpreter
from ..rust.syntax import Node
from ..rust.values import NONE, Opaque, Struct, Type, Value, some, struct

MATMUL = "graph::primitive::matmul"
# No bit of an f64 is worth less than 2^−FARTHEST, or more than 2^FARTHEST.
FARTHEST = 1074


def _first_place(holds: Callable[[int], Term], places: int) -> Term:
    """The least number below `places` that it holds of, or else `places`, as a `u32`."""
    first = z3.BitVecVal(places, 32)
    for place in reversed(range(places)):
        first = z3.If(holds(place), z3.BitVecVal(place, 32), first)
    return first


def _trailing_zeros(x: Term) -> Term:
    return _first_place(lambda place: z3.Extract(place, place, x) == 1, x.size())


@dataclass(frozen=True, eq=False)
class _Encoded(Opaque):
    """An f64 that is not 0, by its bits."""

    bits: Term

    type = Type("f64")

    @property
    def exponent(self) -> Term:
        return z3.ZeroExt(21, z3.Extract(62, 52, self.bits))

    @property
    def digits(self) -> Term:
        return z3.Concat(z3.BitVecVal(1, 1), z3.Extract(51, 0, self.bits))

    def method(self, name: str, arguments: list[Value]) -> Value:
        return {
            "abs": _Encoded(self.bits & (1 << 63) - 1),
            "to_bits": Int(self.bits, "u64"),
            "is_normal": self._is_normal(),
        }.get(name, NotImplemented)

    def _is_normal(self) -> Term:
        return all_of(self.exponent > 0, self.exponent < 0x7FF)

    def lies_in(self, low: Term, high: Term) -> Term:
        """Whether it is a multiple of 2^low, and smaller than 2^high."""
        unit = self.exponent - 1075
        return all_of(
            self._is_normal(), low <= unit + _trailing_zeros(self.digits), unit + 53 <= high
        )


class _Midpoints(Opaque):
    """A factor, or an iterator over those of its midpoints that are not 0."""

    type = Type("midpoints")

    def method(self, name: str, arguments: list[Value]) -> Value:
        if name == "filter":
            x = Float.unknown("midpoint")
            show("only zeros are left out", not_(x.compared("==", 0.0)), arguments[0](x))
        return self if name in ("midpoints", "filter") else NotImplemented


def _is_span(low: Term, high: Term) -> Term:
    return all_of(-FARTHEST <= low, low <= high, high <= FARTHEST)


class _WithBits(Interpreter):
    """Knows the rest of the standard library that these two functions use."""

    def _method(
        self, receiver: Value, name: str, given: list[Any], frame: Frame, *rest: Any
    ) -> Value:
        if name == "contains":
            x = self.evaluate(given[0], frame)
            return all_of(x.operator(">=", receiver.start), x.operator("<", receiver.end))
        if name == "trailing_zeros":
            return Int(_trailing_zeros(receiver.bits()), "u32")
        if name == "ilog2":
            require(receiver.bits() != 0)
            return Int(_first_place(lambda at: z3.LShR(receiver.bits(), at) == 1, 64), "u32")
        if name == "next_power_of_two":
            place = _first_place(lambda at: z3.ULE(receiver.bits(), 1 << at), 64)
            return Int(1, receiver.name).operator("<<", Int(place, "u32"))
        return super()._method(receiver, name, given, frame, *rest)


@claim
def bit_span_holds_every_midpoint() -> None:
    """By induction on its loop, which has seen nothing yet, or `earlier` among others."""
    earlier, latest = (_Encoded(Int.unknown(name, "u64").bits()) for name in ("earlier", "latest"))
    low, high, most = (Int.unknown(name, "i32") for name in ("low", "high", "max_width"))
    seen: list[_Encoded] = []

    def holds_all(span: Struct) -> Term:
        if span.variant == "None":
            return not seen
        ends = [own.bits() for own in span._0]
        return all_of(
            _is_span(*ends), ends[1] - ends[0] <= most.bits(), *(x.lies_in(*ends) for x in seen)
        )

    class Inductive(_WithBits):
        def _for_expression(self, node: Node, frame: Frame, _: Type | None) -> Value:
            show("the loop is over them", True, self.evaluate(node["value"], frame) is factor)
            show("the start", True, holds_all(frame.variables["span"]))
            if decide(truth("has seen some")):
                seen.append(earlier)
                frame.assign("span", some((low, high)))
                assume(holds_all(frame.variables["span"]))
            if decide(truth("goes on")):
                self._match(node["pattern"], latest, inner := frame.inner())
                self.evaluate(node["body"], inner)
                seen.append(latest)
                show("the step", True, holds_all(frame.variables["span"]))
            return ()

    factor = _Midpoints()
    result = Inductive().run(MATMUL, "bit_span(factor, most)", factor=factor, most=most)
    if result.variant == "Some":
        first, width = (own.bits(32) for own in result._0)
        is_narrow = implies(bool(seen), width <= most.bits())
        holds = [own.lies_in(first, first + width) for own in seen]
        show("the result", True, _is_span(first, first + width), is_narrow, *holds)


@claim
def never_rounds_leaves_room_for_the_sum() -> None:
    terms, precision = Int.unknown("terms", "usize"), Int.unknown("precision", "i32")
    underflow, power = Float.unknown("underflow"), Float.unknown("2^finest")
    longest = Interpreter().run("graph", "MAX_ELEMENTS")
    assume(terms.operator(">=", Int(1)), terms.operator("<=", longest))
    assume(precision.bits() >= 2, precision.bits() <= 53, are_finite(underflow, power))
    # For each factor: the lowest bit, the width, and whether all its midpoints are 0.
    spans: dict[str, tuple[Term, Term, Term]] = {}
    exponents: list[Term] = []

    def bit_span(factor: str, most: Int) -> Struct:
        if decide(truth("is too wide")):
            return NONE
        low, width, is_zero = Int.unknown("low", "i32"), Int.unknown("width", "i32"), truth("is 0")
        assume(
            _is_span(low.bits(), low.bits() + width.bits()),
            any_of(is_zero, width.operator("<=", most)),
        )
        spans[factor] = low.bits(), width.bits(), is_zero
        return some((low, width))

    def power_of_two(exponent: Int) -> Float:
        require(all_of(exponent.bits() >= -1022, exponent.bits() <= 1023))
        exponents.append(exponent.bits())
        return power

    interpreter = _WithBits({"matmul::bit_span": bit_span, "binary::power_of_two": power_of_two})
    grid = struct("Grid", precision=precision, underflow=underflow)
    says_so = interpreter.run(
        MATMUL, "never_rounds(a, b, n, grid)", a="a", b="b", n=terms, grid=grid
    )
    if says_so is False:
        return
    (low_a, width_a, a_is_zero), (low_b, width_b, b_is_zero) = spans["a"], spans["b"]
    spare = precision.bits() - width_a - width_b
    has_room = all_of(spare >= 0, z3.ULE(terms.bits(), 1 << z3.ZeroExt(32, spare)))
    show("the sum has few enough digits", says_so, any_of(a_is_zero, b_is_zero, has_room))
    is_coarse = all_of(exponents[0] == low_a + low_b, power.value > underflow.value)
    show("they are on the grid", says_so, is_coarse)
