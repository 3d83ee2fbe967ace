"""How a result is rounded into a ball above f64, and the bounds on the size of a midpoint."""

from dataclasses import dataclass

from ..contracts import precise
from ..contracts.limbs import BITS, Limbs, as_real
from ..contracts.magnitude import Magnitude, limit
from ..contracts.precise import N, Precise
from ..contracts.precise_interpreter import PreciseInterpreter
from ..logic import cutting
from ..logic.path import assume, require, show
from ..logic.powers import compare, power, split
from ..logic.terms import all_of, real, within
from ..registry import claim, claim_for_each
from ..rust.frame import Frame
from ..rust.values import Value, struct
from ..rust.whole_numbers import Whole, integer

MODULE = "numbers::precise::number"


@claim_for_each(["mid_above", "mid_below"])
def bounds_the_midpoint(name: str) -> None:
    precise.begin()
    a, promise = Precise.unknown("a"), getattr(precise, name)
    result = PreciseInterpreter.of(f"LongBall::{name}").run(MODULE, f"a.{name}()", a=a)
    split(a.exponent, BITS)
    split(a.exponent, 1)
    cutting.cutting_keeps_the_top_bit(a.size, as_real(a.exponent - BITS), as_real(a.exponent - 1))
    show("its promise", True, promise.gives(result, a))


@claim
def scales() -> None:
    precise.begin()
    a, by = Precise.unknown("a"), Whole.unknown("power", "i64")
    assume(a.is_finite, within(by.value, 4 * limit()))
    result = PreciseInterpreter.of().run(MODULE, "a.scaled(by)", a=a, by=by)
    scale = power(by.value)
    compare(by.value, 0)
    show("it is scaled", result.is_bounded, result.covers(a.mid * scale, a.rad.value * scale))


@dataclass(frozen=True, eq=False)
class _Output(Precise):
    """An exact 0 that is being overwritten."""

    limbs: Limbs

    def field(self, name: str) -> Value:
        return self.limbs if name == "limbs" else super().field(name)


_KEEP_THE_TOP_LIMBS = (
    "for count in 1..looped + 1 { let limb = &mut out.limbs[capacity - count]; "
    "*limb = if count <= kept { *limb } else { 0 }; "
    "len = if *limb != 0 { count as u8 } else { len }; }"
)


def _keep_the_top_limbs(frame: Frame) -> None:
    out, kept, looped = (frame.variables[own] for own in ("out", "kept", "looped"))
    require(all_of(1 <= kept.value, kept.value <= looped.value))
    number, length = out.limbs.read(), integer("length")
    worth = number.cut_at(number.unit + BITS * (N - kept.value))
    out.limbs.write(worth, number.unit)
    assume(0 <= length, length <= N, (length == 0) == (worth == 0))
    frame.assign("len", Whole(length, "u8"))


@claim
def rounds() -> None:
    """`rounded_inline` only hands an exact 0 to `round`."""
    precise.begin()
    x, precision = precise.unknown_unrounded("x"), precise.unknown_precision()
    zero = _Output(Magnitude(real(0)), 0, 0, False, real(0), Limbs.zeros(N))
    interpreter = PreciseInterpreter.of()
    interpreter.loops[_KEEP_THE_TOP_LIMBS] = _keep_the_top_limbs
    interpreter.run(MODULE, "x.round(limbs, out)", x=x, limbs=precision, out=zero)
    out = interpreter["out"]
    result = Precise.of(struct("LongBall", **out.fields | {"limbs": out.limbs}))
    exponent, worth = interpreter["exponent"].value, precise.size_of(x)
    compare(exponent, limit(), limit() + 1, -limit())
    if "kept" in interpreter.variables:
        unit = exponent - BITS * interpreter["kept"].value
        split(exponent, 1)
        compare(unit, exponent)
        cutting.cutting_keeps_the_top_bit(worth, as_real(unit), as_real(exponent - 1))
        cutting.cutting_loses_less_than_a_unit(worth, as_real(unit))
    show("the result is a ball", True, result.is_proper)
    show("its promise", True, precise.rounded_inline.gives(result, x, precision))
