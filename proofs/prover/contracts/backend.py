"""What a backend may compute for one primitive, and the contracts of `range/elementwise.rs`.

A backend takes operands that are numbers of its format, and are 0 if it would flush them. It
applies the primitive exactly, and then rounds once or errs as much as its profile states.
"""

from dataclasses import dataclass

from ..logic.formats import is_format
from ..logic.path import assume, decide, truth
from ..logic.terms import Term, all_of, any_of, implies, not_, size, within
from ..rust.floats import Float
from ..rust.values import Struct, struct
from .directed import are_finite, is_size
from .exact import MEANINGS, Exact
from .rounder import Format
from .spans import Pair, holds, is_perturbed, is_proper

# These may make a bounded span from one that is not. `Backend::map` never gives them one.
NEED_BOUNDED_OPERANDS = ("Max", "Greater")


@dataclass(frozen=True)
class Step:
    """One operation in both executions. `result` is what the backend makes of it."""

    name: str
    operands: list[Pair]
    unrounded: Pair
    result: Exact

    @staticmethod
    def of(name: str, *operands: Pair) -> "Step":
        return Step(name, [*operands], Pair.of(MEANINGS[name], *operands), Exact.unknown("result"))

    @property
    def rounded(self) -> Pair:
        return Pair(self.unrounded.exact, self.result)

    @property
    def is_exact(self) -> Term:
        v = self.unrounded.computed
        return any_of(v.is_undefined, Pair(v, self.result).is_within(0))

    def leads_to(self, y: Pair, result: Struct, *spans: Struct) -> Term:
        """If `spans` hold the operands, then `result` holds `y`."""
        is_held = implies(all_of(*map(holds, spans, self.operands)), holds(result, y))
        return implies(all_of(*map(is_proper, spans)), is_proper(result), is_held)

    def of_range(self, result: Struct, *spans: Struct) -> Term:
        """The primitive's `range`, which `claims/ranges.py` proves."""
        is_free = self.name not in NEED_BOUNDED_OPERANDS
        are_bounded = any_of(is_free, are_finite(*(own.error for own in spans)))
        return implies(are_bounded, self.leads_to(self.unrounded, result, *spans))

    def of_at_infinity(self, result: Struct, a: Struct, b: Struct) -> Term:
        """It is bounded only if an operand is one infinity, and is then just 0 or infinite."""
        applies = all_of(
            are_finite(a.error, b.error), not_(are_finite(a.low, a.high, b.low, b.high))
        )
        is_decided = all_of(
            any_of(*(all_of(_is_point(own), own.low.is_infinite) for own in (a, b))),
            *(any_of(_is_point(own), are_finite(own.low, own.high)) for own in (a, b)),
            _is_point(result),
            any_of(result.low.is_infinite, result.low.is_zero),
        )
        is_bounded = all_of(is_proper(a), is_proper(b), result.error.is_finite)
        return implies(
            applies, self.leads_to(self.unrounded, result, a, b), implies(is_bounded, is_decided)
        )


def _is_point(span: Struct) -> Term:
    return span.low.value == span.high.value


@dataclass(frozen=True)
class Backend:
    format: Format
    # The `Slack` that the profile states for the function at hand, if any.
    stated: Struct | None
    algorithms: Struct

    @staticmethod
    def unknown(may_state: bool, reciprocal: bool = False) -> "Backend":
        """Its format is f64 or a binary one, which the code does not tell apart."""
        own, f64 = Format.unknown(is_nearest=True), Format.f64(False, is_nearest=True)
        parts = ("u", "eta", "min_normal", "largest")
        is_f64 = all_of(*(getattr(own, part) == getattr(f64, part) for part in parts))
        assume(any_of(own.is_binary, is_f64), is_format(own.u, own.eta))
        assume(own.min_normal * own.u == own.eta)
        switches = {name: truth(name) for name in ("folded_scales", "late_scales")}
        algorithms = struct("Algorithms", reciprocal=reciprocal, **switches)
        if not (may_state and decide(truth("is stated"))):
            return Backend(own, None, algorithms)
        relative, absolute = Float.unknown("relative"), Float.unknown("absolute")
        assume(is_size(relative, absolute))
        return Backend(own, struct("Slack", relative=relative, absolute=absolute), algorithms)

    def reads(self, x: Exact) -> Term:
        own = self.format
        is_flushed = implies(all_of(own.flushes, size(x.value) < own.min_normal), x.value == 0)
        return implies(x.is_real, own.is_number(x.value), within(x.value, own.largest), is_flushed)

    def may_compute(self, step: Step) -> Term:
        """A quotient with an infinite operand is that of IEEE 754, whatever accuracy is stated."""
        v, result = step.unrounded.computed, step.result
        is_rounded = self.format.may_round(v, result)
        if not self.stated or step.name == "Mul":
            return is_rounded
        is_near = is_perturbed(v, result, self.stated.relative.value, self.stated.absolute.value)
        are_real = all_of(*(own.computed.is_real for own in step.operands))
        return any_of(is_rounded, all_of(is_near, any_of(step.name != "Div", are_real)))
