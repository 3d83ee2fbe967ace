"""What one rounding on a backend may give, and the contracts of `Rounder`.

`claims/rounder.py` proves them for f64, and for any format that `is_binary`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from ..logic.formats import ETA32, U32, is_format, round_down, round_up
from ..logic.path import symbol, truth
from ..logic.rounding import MAX, MIN_NORMAL, MIN_POSITIVE, U
from ..logic.terms import Term, all_of, any_of, if_, implies, lesser_of, not_, real, size, within
from ..rust.floats import INFINITY, Float
from ..rust.interpreter import Interpreter
from ..rust.values import NONE, Struct, some, struct
from .contract import Contract, summary
from .directed import are_finite
from .exact import Exact
from .spans import Pair, follows, is_proper, of_perturbed, unknown_span


def _as_float(x: Term) -> Float:
    return Float(x, False, False, False)


@dataclass(frozen=True, eq=False)
class Format:
    """A format, with how a backend rounds to it. `logic/formats.py` explains `u` and `eta`."""

    is_f64: bool
    u: Term
    eta: Term
    min_normal: Term
    largest: Term
    has_infinity: Term
    saturates: Term
    flushes: Term
    is_nearest: bool

    @staticmethod
    def f64(flushes: Term, is_nearest: bool) -> "Format":
        return Format(True, U, MIN_POSITIVE / 2, MIN_NORMAL, MAX, True, False, flushes, is_nearest)

    @staticmethod
    def unknown(is_nearest: bool) -> "Format":
        u, eta, min_normal, largest = map(symbol, ("u", "eta", "min normal", "largest"))
        keeps, saturates, flushes = map(truth, ("has infinity", "saturates", "flushes"))
        return Format(False, u, eta, min_normal, largest, keeps, saturates, flushes, is_nearest)

    @property
    def is_binary(self) -> Term:
        """What the proofs need of a `BinaryFormat`."""
        return all_of(
            self.has_its_limits, is_format(self.u, self.eta), self.is_number(self.largest)
        )

    @property
    def has_its_limits(self) -> Term:
        return all_of(
            *(U32 <= self.u, self.u <= real(0.25), ETA32 <= self.eta, self.eta <= real(0.25)),
            *(self.min_normal * self.u == self.eta, 0 < self.min_normal, self.min_normal <= 1),
            *(1 <= self.largest, self.largest <= 2**128),
        )

    def neighbours(self, v: Term) -> tuple[Term, Term]:
        return round_down(self.u, self.eta, v), round_up(self.u, self.eta, v)

    def is_number(self, v: Term) -> Term:
        return all_of(*(own == v for own in self.neighbours(v)))

    def reach(self, v: Term) -> Term:
        """How far its own rounding moves `v`, if it neither overflows nor flushes."""
        below, above = self.neighbours(v)
        if self.is_nearest:
            return lesser_of(v - below, above - v)
        return if_(v >= 0, v - below, above - v)

    def may_overflow(self, v: Term) -> Term:
        """Whether a nearest number lies beyond the largest, with any rule for ties."""
        below, above = self.neighbours(v)
        return any_of(
            all_of(v - below <= above - v, not_(within(below, self.largest))),
            all_of(above - v <= v - below, not_(within(above, self.largest))),
        )

    def may_round(self, v: Exact, result: Exact) -> Term:
        """Whether a backend may make `result` of `v`. It may be more accurate, or not round at all.

        Anything may come of an overflow, and of an infinity that the format does not keep.
        """
        (below, above), r = self.neighbours(v.value), result.value
        is_clipped = any_of(
            all_of(r == self.largest, r < v.value), all_of(r == -self.largest, r > v.value)
        )
        is_result = any_of(
            all_of(below <= r, r <= above, within(r - v.value, self.reach(v.value))),
            all_of(self.saturates, is_clipped),
            all_of(self.flushes, size(v.value) < self.min_normal, r == 0),
        )
        overflows = all_of(not_(self.saturates), self.may_overflow(v.value))
        keeps_infinities = all_of(self.has_infinity, not_(self.saturates))
        return any_of(
            v.is_undefined,
            if_(
                v.is_infinite,
                implies(keeps_infinities, Pair(v, result).is_within(0)),
                any_of(overflows, all_of(result.is_real, is_result)),
            ),
        )

    @property
    def rounder(self) -> Struct:
        """As `Rounder::new` and `toward` make it."""
        grid = struct("Grid", underflow=_as_float(self.eta))
        return struct(
            "Rounder",
            format=NONE if self.is_f64 else some(struct("BinaryFormat")),
            direction=struct("Direction::Nearest" if self.is_nearest else "Direction::TowardZero"),
            grid=Interpreter().run("numbers::ball", "Grid::F64") if self.is_f64 else grid,
            flushes_below=_as_float(if_(self.flushes, self.min_normal, 0)),
        )

    @property
    def accessors(self) -> dict[str, Any]:
        """Summaries that give the parts of `rounder` their values."""
        if self.is_f64:
            return {}
        return {
            "Grid::unit": lambda _: _as_float(self.u),
            "BinaryFormat::min_normal": lambda _: _as_float(self.min_normal),
            "BinaryFormat::max_finite": lambda _: _as_float(self.largest),
            "BinaryFormat::has_infinity": lambda _: self.has_infinity,
            "BinaryFormat::saturates": lambda _: self.saturates,
        }


def of_floor(format: Format, result: Float, _: Struct, x: Float) -> Term:
    below, _ = format.neighbours(x.value)
    is_below = all_of(not_(result.is_nan), result.value == if_(below < -MAX, -INFINITY, below))
    return if_(x.is_finite, is_below, not_(result.is_finite))


def of_loss(format: Format, v: Term, result: Float, rounder: Struct, largest: Float) -> Term:
    """For any real `v`."""
    is_bound = implies(within(v, largest.value), format.reach(v) <= result.value)
    is_size = all_of(largest.is_finite, not_(largest.is_negative))
    return implies(is_size, result.is_finite, result.value >= rounder.flushes_below.value, is_bound)


def of_overflows(format: Format, v: Term, result: Term, _: Struct, largest: Float) -> Term:
    """For any real `v`."""
    fits = implies(within(v, largest.value), not_(format.may_overflow(v)))
    return implies(all_of(not_(result), not_(largest.compared("<", 0.0))), largest.is_finite, fits)


def of_round(
    format: Format, x: Pair, rounded: Exact, result: Struct, _: Struct, span: Struct
) -> Term:
    """For any `x` and `rounded`. Only a point stays bounded if it has an infinite end."""
    is_plain = any_of(are_finite(span.low, span.high), span.low.value == span.high.value)
    return all_of(
        follows(result, span, x, rounded, format.may_round(x.computed, rounded)),
        implies(all_of(is_proper(span), result.error.is_finite), is_plain),
    )


def of_keep(
    format: Format, x: Pair, rounded: Exact, result: Struct, _: Struct, span: Struct
) -> Term:
    """For any `x` and `rounded`, and a rounding to nearest."""
    v = x.computed.value
    has_few_digits = implies(
        all_of(x.computed.is_real, size(v) >= format.min_normal), format.is_number(v)
    )
    is_allowed = all_of(format.may_round(x.computed, rounded), has_few_digits)
    return follows(result, span, x, rounded, is_allowed)


def summaries(format: Format, moves: list[tuple[Pair, Exact]]) -> dict[str, Any]:
    """Each contract, taken at each pair and the value that its computed one becomes."""

    def at_each(name: str, contract: Contract, unknown: Callable[[str], Any]) -> dict[str, Any]:
        def whole(*call: Any) -> Term:
            return all_of(*(contract(*own, *call) for own in moves))

        return {name: summary(name, whole, unknown)}

    def at_the_value(contract: Contract) -> Contract:
        return lambda x, _, *call: contract(format, x.computed.value, *call)

    return {
        "Rounder::floor": summary("Rounder::floor", partial(of_floor, format)),
        **at_each("Rounder::loss", at_the_value(of_loss), Float.unknown),
        **at_each("Rounder::overflows", at_the_value(of_overflows), truth),
        **at_each("Rounder::round", partial(of_round, format), unknown_span),
        **at_each("Rounder::keep", partial(of_keep, format), unknown_span),
        **at_each("Span::perturbed", of_perturbed, unknown_span),
    }
