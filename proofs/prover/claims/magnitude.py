"""`Magnitude` keeps its promises and the contract of `Upward`, through underflow and overflow.

Its encoding is read as whole numbers. Each claim tells the solver how its powers of two relate.
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass

import z3

from ..contracts import elementary, upward
from ..contracts import magnitude as promised
from ..contracts.magnitude import FRACTION, MODULE, PROMISES, Magnitude, fields, limit, value_of
from ..contracts.promise import Promise
from ..logic import calculus, rounding
from ..logic.path import assume, decide, require, show
from ..logic.powers import compare, compare_all, split
from ..logic.terms import Term, all_of, any_of, greater_of, if_, not_, within
from ..registry import claim, claim_for_each
from ..rust.floats import Float
from ..rust.frame import Frame
from ..rust.syntax import Node
from ..rust.values import Struct, Value, struct
from ..rust.whole_numbers import (
    COMPARISONS,
    Whole,
    WholeInterpreter,
    as_integer,
    chosen,
    fields_of,
    integer,
    to_bits,
)


@dataclass(frozen=True, eq=False)
class Encoded(Magnitude):
    """A magnitude with its fields. It assumes what `encoding` proves."""

    digits: Term
    exponent: Term

    @staticmethod
    def of_fields(digits: Term, exponent: Term) -> "Encoded":
        return Encoded(value_of(digits, exponent), digits, exponent)

    @staticmethod
    def valid(name: str) -> "Encoded":
        own = Encoded.of_fields(integer(f"digits of {name}"), integer(f"exponent of {name}"))
        assume(FRACTION <= own.digits, own.digits < 2 * FRACTION, own.is_valid)
        return own

    @classmethod
    def unknown(cls, name: str) -> "Encoded":
        own = Encoded.valid(name)
        assume(own.has_its_ends)
        return own

    @property
    def bits(self) -> Term:
        return (self.exponent + limit()) * FRACTION + self.digits

    @property
    def is_valid(self) -> Term:
        is_an_end = any_of(self.exponent == -limit() - 1, self.exponent == limit() + 1)
        return any_of(within(self.exponent, limit()), all_of(is_an_end, self.digits == FRACTION))

    @property
    def has_its_ends(self) -> Term:
        is_zero, is_finite = self.exponent < -limit(), self.exponent <= limit()
        return all_of(self.is_in_range, is_zero == (self.value == 0), is_finite == self.is_finite)

    def halved(self) -> "Encoded":
        """For a mutant. The ends of the range stay as they are."""
        split(self.exponent, 1)
        has_half = all_of(-limit() < self.exponent, self.exponent <= limit())
        return Encoded.of_fields(self.digits, chosen(has_half, self.exponent - 1, self.exponent))

    def field(self, name: str) -> Value:
        return Whole(self.bits, "u64")

    def operator(self, operator: str, *others: Value) -> Value:
        if operator not in COMPARISONS:
            return NotImplemented
        holds = COMPARISONS[operator](self.bits, others[0].bits)
        assume(super().operator(operator, *others) == holds)
        return holds

    def merged(self, condition: Term, other: Value) -> Value:
        return Encoded(
            if_(condition, self.value, other.value),
            chosen(condition, self.digits, other.digits),
            chosen(condition, self.exponent, other.exponent),
        )


_DECODERS: dict[str, Callable[[Encoded], Whole]] = {
    "Magnitude::digits": lambda a: Whole(a.digits, "u64"),
    "Magnitude::exponent": lambda a: Whole(a.exponent, "i64"),
}


_SUMMARIES = {
    **elementary.SUMMARIES,
    **{
        name: own.giving(Encoded.unknown) if own.unknown == Magnitude.unknown else own
        for name, own in PROMISES.items()
    },
    **_DECODERS,
    "Up::end": elementary.END,
    "simd_level::vectorized": lambda work: work(),
}


class _Run:
    """Runs one function from its source, and keeps the last value of each variable."""

    def __init__(self, function: str, *arguments: Value) -> None:
        self.variables: dict[str, Value] = {}
        names = {f"x{at}": own for at, own in enumerate(arguments)}
        others = {name: own for name, own in _SUMMARIES.items() if name != function}
        code = f"{function}({', '.join(names)})"
        split(limit() + 1, 1)
        self.result = WholeInterpreter(others, self._observed).run(MODULE, code, **names)

    def _observed(self, node: Node, value: Value, _: Frame) -> Value:
        if isinstance(value, Struct) and value.name == "Magnitude":
            value = Encoded.of_fields(*fields(value._0.value))
            require(value.is_valid)
        if node.kind == "identifier":
            self.variables[node.text] = value
        return value

    def __getitem__(self, name: str) -> Term:
        """A variable that this path has not come to is 0."""
        return self.variables[name].value if name in self.variables else 0


class _Promised(_Run):
    def __init__(self, promise: Promise, *arguments: Value) -> None:
        assume(promise.needs(*arguments))
        super().__init__(f"Magnitude::{promise.gives.__name__}", *arguments)
        self._goal = promise.gives(self.result, *arguments)

    def conclude(self) -> None:
        show("its promise", True, self._goal)


class _OfUpward(_Run):
    def __init__(self, name: str, *operands: Encoded) -> None:
        trait = {"add": "Add", "mul": "Mul", "div": "Div", "mul_add": "MulAdd"}.get(name, "Upward")
        super().__init__(f"<Magnitude as {trait}>::{name}", *operands)
        self._goal = upward.CONTRACTS[name](self.result.size, *(own.size for own in operands))

    def conclude(self) -> None:
        show("the contract of `Upward`", True, self._goal)


def _pair() -> tuple[Encoded, Encoded]:
    return Encoded.unknown("a"), Encoded.unknown("b")


@claim
def encoding() -> None:
    a, b = Encoded.valid("a"), Encoded.valid("b")
    for name, decoder in _DECODERS.items():
        found = WholeInterpreter().run(MODULE, f"{name}(a)", a=a)
        show(f"`{name}` decodes", True, found.value == decoder(a).value)
    for own in (a, b):
        compare(own.exponent, b.exponent, limit(), -limit(), limit() + 1)
    split(limit() + 1, 1)
    show("the ends are 0 and ∞", True, a.has_its_ends)
    show("the order is that of the values", a.bits < b.bits, a.value < b.value)
    show("so is equality", a.bits == b.bits, a.value == b.value)


@claim
def encode() -> None:
    digits, exponent = Whole.unknown("digits", "u64"), Whole.unknown("exponent", "i64")
    run = _Promised(promised.encode, digits, exponent)
    compare_all()
    run.conclude()


@claim
def power_of_two() -> None:
    e = Whole.unknown("exponent", "i64")
    run = _Promised(promised.power_of_two, e)
    split(e.value + 1, 1)
    run.conclude()


@claim_for_each(["above", "below"])
def of_digits(name: str) -> None:
    digits, unit = Whole.unknown("digits", "u64"), Whole.unknown("unit", "i64")
    run = _Promised(PROMISES[f"Magnitude::{name}"], digits, unit)
    split(unit.value + 64, 64)
    split(unit.value + 64, run["zeros"])
    compare(run["zeros"], 0)
    for _, kept, exponent in promised.encode.calls:
        if name == "above":
            is_long = digits.value >= 1 << 63
            show("long digits stay", is_long, run["zeros"] == 0, kept.value * 2**32 >= digits.value)
            is_odd = all_of(is_long, digits.value % 2 == 1)
            show("odd ones grow", is_odd, kept.value * 2**32 > digits.value)
        compare(exponent.value, unit.value + 64 - run["zeros"], limit(), -limit())
    run.conclude()


@claim_for_each(["above_f64", "below_f64"])
def of_f64(name: str) -> None:
    _Promised(PROMISES[f"Magnitude::{name}"], Float.unknown("x")).conclude()


@claim
def exponent() -> None:
    a = Encoded.unknown("a")
    show("its promise", True, promised.exponent.gives(_DECODERS["Magnitude::exponent"](a), a))


@claim
def scaled() -> None:
    a, by = Encoded.unknown("a"), Whole.unknown("by", "i64")
    run = _Promised(promised.scaled, a, by)
    split(a.exponent + by.value, by.value)
    run.conclude()


@claim
def plus() -> None:
    a, b = _pair()
    run = _Promised(promised.plus, a, b)
    large, small = run.variables["large"].exponent, run.variables["small"].exponent
    decide(a.bits >= b.bits)
    decide(run["carry"] == 0)
    split(large, run["gap"])
    compare(large - run["gap"], small)
    split(large + run["carry"], run["carry"])
    compare(run["carry"], 0, 1)
    compare(run["gap"], 0)
    run.conclude()


@claim
def times() -> None:
    a, b = _pair()
    run = _Promised(promised.times, a, b)
    split(run["exponent"] + 32, 32)
    split(run["exponent"] + 32, 31 + run["carry"])
    split(a.exponent + b.exponent, a.exponent)
    compare(31 + run["carry"], 31, 32)
    run.conclude()


@claim
def div() -> None:
    a, b = _pair()
    run = _Promised(promised.div, a, b)
    split(a.exponent - 32, b.exponent)
    split(a.exponent, 32)
    run.conclude()


def _relate_aligned(run: _Run) -> None:
    """After `aligned_with`."""
    if "smaller" in run.variables:
        unit, small = run["unit"], run.variables["smaller"].exponent
        split(unit + 63, 63)
        split(unit + 63, run["gap"])
        compare(unit + 63 - run["gap"], small)
        compare(run["gap"], 0, 63)
        compare(run["gap"], 1)


@claim_for_each(["excess_below", "excess_above"])
def difference(name: str) -> None:
    run = _Promised(PROMISES[f"Magnitude::{name}"], *_pair())
    _relate_aligned(run)
    run.conclude()


@claim
def to_f64() -> None:
    a = Encoded.unknown("a")
    run = _Promised(promised.to_f64, a)
    for unit in (-31, a.exponent - 32):
        rounding.short_numbers_are_floats(z3.ToReal(a.digits), z3.ToReal(as_integer(unit)))
    split(a.exponent, 53)
    split(a.exponent, 32)
    compare(a.exponent, -31, -1021, -1020, 1024, 1025)
    compare(a.exponent, limit() + 1)
    run.conclude()


@claim
def over() -> None:
    a, unit = Encoded.unknown("a"), Whole.unknown("unit", "i64")
    run = _Promised(promised.over, a, unit)
    own = fields_of(run["encoded"] * 2**21)[1]
    split(own + unit.value + 53, unit.value)
    split(own + 53, 53)
    compare(own + unit.value + 53, a.exponent)
    compare(own + 53, -499, 500)
    run.conclude()


@claim
def in_units() -> None:
    x, unit = Float.unknown("x"), Whole.unknown("unit", "i64")
    run = _Promised(promised.in_units, struct("Up", x), unit)
    (digits, own), result = fields_of(to_bits(x).value), run.result
    exponent = own + unit.value + 53
    is_above = all_of(result.exponent == exponent, result.digits * 2**21 >= digits)
    show("the digits are rounded up", True, any_of(is_above, result.exponent == exponent + 1))
    show("it is in range", True, within(result.exponent, limit()))
    compare(result.exponent, exponent, limit())
    split(exponent, unit.value)
    split(own + 53, 53)
    run.conclude()


@claim
def exp() -> None:
    run = _Promised(promised.exp, Float.unknown("x"))
    x, k, rest = run.variables["x"], z3.ToReal(run["k"]), run.variables["rest"]
    decide(k == 0)
    reduced = x.value - k * calculus.ln(2)
    calculus.exp_splits_off_doublings(x.value, k)
    rounding.rounding_passes_no_float(x.value, x)
    show("the rest is rounded up", not_(x.is_nan), rest.is_finite, rest.value >= reduced)
    calculus.exp_rises(reduced, rest.value)
    calculus.functions_keep_their_ranges(reduced)
    calculus.exp_outgrows_powers_of_two(limit())
    show("it is above", not_(x.is_nan), run.result.covers(calculus.exp(x.value)))
    run.conclude()


_WITH_CLAIMS_OF_THEIR_OWN = ("doubled", "sum_below", "square_below", "root", "decay", "ln_1p")


@claim_for_each(own for own in upward.CONTRACTS if own not in _WITH_CLAIMS_OF_THEIR_OWN)
def upward_by_its_promises(name: str) -> None:
    operands = list(inspect.signature(upward.CONTRACTS[name]).parameters)[1:]
    _OfUpward(name, *map(Encoded.unknown, operands)).conclude()


@claim
def upward_constants() -> None:
    x = Float.unknown("x")
    interpreter = WholeInterpreter({"Magnitude::above_f64": promised.above_f64})
    one = interpreter.run(MODULE, "<Magnitude as Upward>::ONE")
    above = interpreter.run(MODULE, "<Magnitude as Upward>::above(x)", x=x)
    compare(0, limit())
    show("`ONE`", True, upward.one(Magnitude.of(one).size))
    show("`above`", True, upward.above(above.size, x))


@claim
def doubled() -> None:
    run = _OfUpward("doubled", Encoded.unknown("a"))
    compare(1024, limit())
    run.conclude()


@claim
def sum_below() -> None:
    run = _OfUpward("sum_below", *_pair())
    _relate_aligned(run)
    run.conclude()


@claim
def square_below() -> None:
    a = Encoded.unknown("a")
    run = _OfUpward("square_below", a)
    split(2 * a.exponent, a.exponent)
    split(2 * a.exponent, 64)
    run.conclude()


@claim
def root() -> None:
    a = Encoded.unknown("a")
    run = _OfUpward("root", a)
    for _, _, unit in promised.above.calls:
        split(2 * unit.value, unit.value)
        split(a.exponent - 32, run["shift"])
        split(a.exponent, 32)
        compare(run["shift"], 31, 32)
    run.conclude()


@claim
def decay() -> None:
    a = Encoded.unknown("a")
    run = _OfUpward("decay", a)
    [(_, x)] = promised.exp.calls
    for exact in (a.value, rounding.MAX):
        calculus.exp_rises(-exact, greater_of(x.value, -limit()))
    compare(a.exponent, -1000)
    run.conclude()


@claim
def ln_1p() -> None:
    a = Encoded.unknown("a")
    run = _OfUpward("ln_1p", a)
    calculus.ln_1p_grows_slowly(a.value, z3.ToReal(a.exponent))
    compare(a.exponent, 0)
    run.conclude()
