"""The last step: from balls and computed values to upper and lower bounds on the error.

`compare` treats each element alike, so the claim for one element and any earlier maxima is the step
of an induction. `measure` and `record` are run on short slices, with all their branches.
"""

from dataclasses import dataclass
from typing import Any

import z3

from ..contracts import directed
from ..contracts.ball import holds, is_near, unknown_ball
from ..contracts.contract import calls
from ..contracts.exact import Exact
from ..logic import rounding
from ..logic.path import assume, require, show, symbol
from ..logic.terms import Term, all_of, any_of, implies, not_, size
from ..registry import claim, claim_for_each
from ..rust.floats import Float, add, multiply
from ..rust.integers import Int
from ..rust.interpreter import Interpreter
from ..rust.slices import Room, SliceInterpreter
from ..rust.values import Opaque, Struct, Type, Value, struct

MODULE = "bounds::measure"
# Two lanes stand for the source's eight, which would take the solver far longer.
LANES = 2


@dataclass(frozen=True, eq=False)
class _Encoded(Opaque):
    """An f64 in the theory of floats."""

    bits: Term

    type = Type("f64")

    @property
    def number(self) -> Term:
        return z3.fpBVToFP(self.bits, z3.Float64())

    def method(self, name: str, _: list[Value]) -> Value:
        match name:
            case "abs":
                return _Encoded(z3.fpToIEEEBV(z3.fpAbs(self.number)))
            case "to_bits":
                return self
            case "cast_signed":
                return Int(self.bits, "i64")
        return NotImplemented


@claim
def sizes_are_ordered_as_their_bits() -> None:
    x, y = (_Encoded(symbol(own, z3.BitVecSort(64))) for own in "xy")
    is_less = Interpreter().run(MODULE, "bits(x) < bits(y)", x=x, y=y)
    are_numbers = not_(any_of(z3.fpIsNaN(x.number), z3.fpIsNaN(y.number)))
    show("the order", are_numbers, is_less == (z3.fpAbs(x.number) < z3.fpAbs(y.number)))


@dataclass(frozen=True, eq=False)
class _Size(Opaque):
    """What `bits` gives, by the claim above."""

    of: Float

    type = Type("i64")

    def method(self, name: str, arguments: list[Value]) -> Value:
        if name != "max":
            return NotImplemented
        other = arguments[0].of
        return _Size(self.of.merged(self.of.value >= other.value, other))


def _bits(x: Float) -> _Size:
    require(not_(x.is_nan))
    return _Size(abs(x))


@dataclass(frozen=True)
class _Elements:
    """Balls that hold some exact values, and the maxima of the elements before them."""

    balls: list[Struct]
    exact: list[Exact]
    before: list[Float]

    @staticmethod
    def unknown(count: int) -> "_Elements":
        balls = [unknown_ball(f"x{index}") for index in range(count)]
        exact = [Exact.unknown(f"x{index}") for index in range(count)]
        before = [Float.unknown(own) for own in ("upper", "lower", "magnitude", "upper of finite")]
        assume(*map(holds, balls, exact), *(own.compared(">=", 0.0) for own in before))
        return _Elements(balls, exact, before)

    def show_bounds(self, function: str, argument: Value, centres: list[Float]) -> Value:
        """That `function` bounds the distances from `centres` to the exact values. Gives its result."""
        bounds, largest = Room.of([None] * len(self.balls)), Room.of([*map(_Size, self.before)])
        mid, rad = [own.mid for own in self.balls], [own.rad for own in self.balls]
        result = SliceInterpreter(_SUMMARIES, lanes=LANES).run(
            MODULE,
            f"{function}(argument, planes, bounds, largest)",
            argument=argument,
            planes=struct("Planes", mid=mid, rad=rad),
            bounds=bounds,
            largest=largest,
        )
        # Adding a taint of 0 changes nothing.
        for _, a, b in calls(add):
            rounding.rounding_passes_no_float(a.value + b.value, a)
        for _, a, b in calls(multiply):
            rounding.rounding_passes_no_float(a.value * b.value, a)
        upper, lower, _, upper_of_finite = (own.of for own in largest)
        computed = [*argument]
        for x, value, centre, bound in zip(self.exact, computed, centres, bounds, strict=True):
            show(
                "a bound is a size below the upper bound",
                True,
                bound.compared(">=", 0.0),
                bound.compared("<=", upper),
            )
            show(
                "it counts if the value is finite",
                value.is_finite,
                bound.compared("<=", upper_of_finite),
            )
            show("a finite bound holds", bound.is_finite, is_near(x, centre, bound.value))
        show("the upper bound does not fall", True, upper.compared(">=", self.before[0]))
        is_reached = [
            all_of(x.is_real, centre.is_finite, lower.value <= size(x.value - centre.value))
            for x, centre in zip(self.exact, centres, strict=True)
        ]
        show(
            "some error reaches the lower bound",
            True,
            any_of(lower.value == self.before[1].value, *is_reached),
        )
        return result


def _signs(values: list[Float]) -> Struct:
    return struct(
        "Signs",
        not_finite=not_(all_of(*(own.is_finite for own in values))),
        negative=any_of(*(own.compared("<", 0.0) for own in values)),
    )


_SUMMARIES: dict[str, Any] = {
    **directed.SUMMARIES,
    "planes::LANES": lambda: Int(LANES, "usize"),
    "measure::bits": _bits,
    "simd_level::vectorized": lambda f: f(),
    "buffer::map_into": lambda source, out, f: out.method("store", [[*map(f, source)]]),
    "Signs::of_f64": _signs,
}


def _unknown_values(count: int) -> list[Float]:
    return [Float.unknown(f"c{index}") for index in range(count)]


@claim
def compare() -> None:
    computed = _unknown_values(1)
    _Elements.unknown(1).show_bounds("compare::<f64, false>", computed, computed)


@claim
def compare_offsets() -> None:
    """Here a ball holds the exact value less the computed one."""
    _Elements.unknown(1).show_bounds("compare::<f64, true>", _unknown_values(1), [Float.of(0.0)])


@claim
def measure() -> None:
    """Two whole groups of lanes, and one element more."""
    computed = _unknown_values(count := 2 * LANES + 1)
    _Elements.unknown(count).show_bounds("measure::<f64>", computed, computed)


@claim_for_each([LANES + 1, 2 * LANES])
def record(count: int) -> None:
    x, centres = _Elements.unknown(count), Room.of([None] * count)
    mids = [own.mid for own in x.balls]
    found, signs = x.show_bounds("record::<f64>", centres, mids), _signs(mids)
    # The rules of the next step take these as known.
    show("no value is missed that is not finite", True, implies(signs.not_finite, found.not_finite))
    show("nor one that is negative", True, implies(signs.negative, found.negative))
    show("the centres are the midpoints", True, list(centres) == mids)
