"""The specification's 8.2.3, 8.2.5, 8.2.7 and 8.2.9.

Coq proves them of the definitions. Z3 proves the first three of the source, whose big numbers it
takes to be exact.
"""

from dataclasses import dataclass
from functools import partial

from ..coq_runner import check_file
from ..logic.path import assume, decide, show, symbol, truth
from ..logic.terms import Term, all_of, as_term, if_, implies, real, within
from ..registry import claim, register
from ..rust.big_numbers import Big, BigInterpreter
from ..rust.floats import quotient
from ..rust.values import NONE, Opaque, Type, Value, some, struct
from ..rust.whole_numbers import Whole, integer

FLOAT = "numbers::float"
HALF = real(0.5)

register("specification.holds_of_the_definitions", "Coq", partial(check_file, "Specification"))


@dataclass(frozen=True, eq=False)
class _Ratio(Opaque):
    """floor + fraction, over a positive denominator. It stands for its own numerator too."""

    floor: Term
    fraction: Term
    denominator: Big

    type = Type("BigRational")

    @staticmethod
    def unknown() -> "_Ratio":
        x = _Ratio(integer("floor"), symbol("fraction"), Big(symbol("denominator")))
        assume(x.fraction >= 0, x.fraction < 1, x.denominator.value > 0)
        return x

    def method(self, name: str, arguments: list[Value]) -> Value:
        if name == "div_mod_floor" and arguments == [self.denominator]:
            return Big(self.floor), Big(self.fraction * self.denominator.value)
        return {"numer": self, "denom": self.denominator}.get(name, NotImplemented)


@claim
def spec_8_2_3_rules_keep_order_and_integers() -> None:
    run = BigInterpreter().run
    *others, rule = run(FLOAT, "Rounding::ALL")
    rule = next((own for own in others if decide(truth(own.variant))), rule)
    x, y = _Ratio.unknown(), _Ratio.unknown()
    of_x, of_y = (run(FLOAT, "rule.to_integer(x)", rule=rule, x=own).value for own in (x, y))
    error = of_x - x.floor - x.fraction
    show("it keeps an integer", x.fraction == 0, error == 0)
    show("it keeps order", x.floor + x.fraction <= y.floor + y.fraction, of_x <= of_y)
    show(
        "a nearest one moves little",
        run(FLOAT, "rule.is_nearest()", rule=rule),
        within(error, HALF),
    )


def _nearest(x: Term) -> Big:
    """A nearest rule, by 8.2.3."""
    result = integer("nearest")
    assume(within(result - x, HALF))
    return Big(result)


@claim
def spec_8_2_5_nearest_rounding_errs_by_half_an_ulp() -> None:
    """In any radix, and whatever exponent the policy picks."""
    x, exponent, step = symbol("x"), Whole.unknown("exponent", "i32"), symbol("radix^exponent")
    assume(within(exponent.value, 2**30), step > 0, implies(exponent.value == 0, step == 1))

    def scale(_: Value, y: Big, by: Whole) -> Big:
        down = if_(
            by.value == -exponent.value,
            quotient(as_term(y.value), step),
            symbol("another multiple"),
        )
        return Big(if_(by.value == exponent.value, y.value * step, down))

    summaries: dict[str, Value] = {
        "Format::canonical_exponent": lambda *_: struct("Result::Ok", exponent),
        "Format::floor": lambda _: some(exponent) if decide(truth("has a least number")) else NONE,
        "Rounding::to_integer": lambda _, y: _nearest(y.value),
        "Radix::scale": scale,
    }
    code = "(format.round(x, Rounding::NearestEven)?.to_rational(), format.ulp(x)?)"
    format_ = struct("Format", radix=struct("Radix"))
    rounded, ulp = BigInterpreter(summaries).run(FLOAT, code, format=format_, x=Big(x))
    show("the error", True, within(rounded.value - x, ulp.value * HALF))


@claim
def spec_8_2_7_an_unclipped_value_comes_back() -> None:
    x, scale = symbol("x"), symbol("scale")
    codes = {name: Whole.unknown(name, "i32") for name in ("zero_point", "min_code", "max_code")}
    zero, least, most = (own.value for own in codes.values())
    assume(scale > 0, least <= most)
    steps = _nearest(quotient(x, scale))

    def to_integer(_: Value, y: Big) -> Big:
        show("it rounds the quotient", True, y.value * scale == x)
        return steps

    summaries: dict[str, Value] = {
        "Rounding::to_integer": to_integer,
        "Quantizer::exact_scale": lambda _: Big(scale),
    }
    quantizer = struct("Quantizer", rounding=struct("Rounding::NearestEven"), **codes)
    code = "q.dequantize_exact(q.quantize_exact(x))"
    back = BigInterpreter(summaries).run(FLOAT, code, q=quantizer, x=Big(x))
    is_unclipped = all_of(least <= steps.value + zero, steps.value + zero <= most)
    show("the error", is_unclipped, within(back.value - x, scale * HALF))
