"""Above f64, the ball of a sum, a product, a quotient or a root holds the exact result."""

from itertools import permutations

from ..contracts import magnitude, precise, spread
from ..contracts.limbs import BITS, Limbs
from ..contracts.magnitude import Magnitude, limit
from ..contracts.precise import Precise
from ..contracts.precise_interpreter import PreciseInterpreter
from ..contracts.precise_rule import Application, relate_vast_powers
from ..contracts.promise import promise
from ..contracts.spread import Operand
from ..contracts.upward import Size
from ..logic.linear import solve_linearly
from ..logic.path import assume, current, require, show, truth
from ..logic.powers import compare, power, split
from ..logic.statements import lemma
from ..logic.terms import Term, all_of, any_of, if_, implies, size, within
from ..registry import claim, claim_for_each
from ..rust.floats import quotient, root
from ..rust.frame import Frame
from ..rust.values import Value
from ..rust.whole_numbers import integer
from .precise_inexact import signs_multiply

MODULE = "numbers::precise::arithmetic"


def _copy_the_larger(frame: Frame) -> None:
    total, larger, width = (frame.variables[own] for own in ("total", "larger", "width"))
    require(all_of(larger.length == width.value, width.value < total.length))
    Limbs(total.buffer, total.start + 1, width.value).method("copy_from_slice", [larger])


@claim
def unrounded_sum() -> None:
    precise.begin()
    a, b = Precise.unknown("a"), Precise.unknown("b")
    room = Limbs.zeros(integer("room")), Limbs.zeros(integer("room"))
    arguments = [[a, b], truth("subtract"), precise.unknown_precision(), room]
    assume(precise.unrounded_sum.needs(*arguments))
    interpreter = PreciseInterpreter.of("arithmetic::sum")
    interpreter.loops["for i in 0..width { total[i + 1] = larger[i]; }"] = _copy_the_larger
    result = interpreter.run(MODULE, "sum(x[0], x[1], x[2], x[3])", x=arguments)
    exponent = interpreter["large"].exponent
    compare(exponent, a.exponent, b.exponent)
    split(exponent + BITS, BITS)
    compare(result.digits[1].value, limit() + 1, limit())
    show("it can be rounded", True, precise.rounded_inline.needs(result, arguments[2]))
    show("its promise", True, precise.unrounded_sum.gives(result, *arguments))


@claim
def sum_of() -> None:
    precise.begin()
    arguments = [
        Precise.unknown("a"),
        Precise.unknown("b"),
        truth("subtract"),
        precise.unknown_precision(),
    ]
    result = PreciseInterpreter.of("LongBall::sum").run(
        MODULE, "x[0].sum(x[1], x[2], x[3])", x=arguments
    )
    relate_vast_powers()
    show("its promise", True, result.is_proper, precise.sum_of.gives(result, *arguments))


@claim_for_each(["Add", "Sub"])
def holds_the_sum(name: str) -> None:
    application = Application(name)
    application.run(PreciseInterpreter.of("LongBall::sum"))
    relate_vast_powers()
    application.conclude()


@promise(Magnitude.unknown)
def _spread(*_: Value) -> Term:
    """A function of `spread`. Its contract is assumed after the run, at the exact operands."""
    return True


def _sizes(magnitudes: list[Magnitude]) -> list[Size]:
    return [own.size for own in magnitudes]


@lemma
def products_move_little(
    x: Term, y: Term, a: Term, b: Term, ra: Term, rb: Term, sa: Term, sb: Term
) -> Term:
    premise = all_of(within(x - a, ra), within(y - b, rb), within(a, sa), within(b, sb))
    return implies(premise, within(x * y - a * b, sa * rb + ra * (sb + rb)))


@lemma
def products_with_zero_vanish(x: Term, y: Term) -> Term:
    return implies(any_of(x == 0, y == 0), x * y == 0)


@claim_for_each(["Mul", "Scale", "Square"], solve_linearly)
def holds_the_product(name: str) -> None:
    application = Application(name)
    application.run(PreciseInterpreter.of(others={"spread::product": _spread}))
    a, b = application.balls[0], application.balls[-1]
    x, y = application.exact[0], application.exact[-1]
    products_move_little(x.value, y.value, a.mid, b.mid, a.rad.value, b.rad.value, a.size, b.size)
    signs_multiply(a.mid, b.mid, a.size, b.size)
    products_with_zero_vanish(x.value, y.value)
    products_with_zero_vanish(a.size, b.size)
    for result, *sizes in _spread.calls:
        operands = Operand(x.value, a.mid), Operand(y.value, b.mid)
        assume(spread.of_product(result.size, [*map(_sizes, sizes)], *operands))
    application.conclude()


@lemma
def ratios_keep_order(ratio: Term, a: Term, b: Term, largest: Term, least: Term) -> Term:
    premise = all_of(ratio * b == a, 0 < least, least <= b, 0 <= a, a <= largest * least)
    return implies(premise, 0 <= ratio, ratio <= largest, (ratio == 0) == (a == 0))


@lemma
def vast_divisors_shrink(q: Term, x: Term, y: Term, most: Term, p: Term, scale: Term) -> Term:
    premise = all_of(q * y == x, within(x, most), 0 < p, p <= 2 * size(y), p * scale == 2)
    return implies(premise, within(q, most * scale), implies(most == 0, q == 0))


@claim_for_each(["Div"], solve_linearly)
def holds_the_quotient(name: str) -> None:
    application = Application(name)
    application.run(PreciseInterpreter.of(others={"spread::quotient": _spread}))
    (a, given), (x, y) = application.balls, application.exact
    exact = quotient(x.value, y.value)
    for _, most, by in magnitude.scaled.calls:
        split(1, given.exponent)
        vast_divisors_shrink(
            exact, x.value, y.value, most.value, power(given.exponent), power(by.value)
        )
    for result, radii, largest, least in _spread.calls:
        below, b = precise.mid_below.calls[-1]
        ratio = quotient(a.size, b.size)
        q = Operand(exact, if_(a.negative != b.negative, -ratio, ratio))
        ratios_keep_order(ratio, a.size, b.size, largest.value, below.value)
        signs_multiply(q.a_hat, b.mid, ratio, b.size)
        operands = Operand(x.value, a.mid), Operand(y.value, b.mid)
        assume(spread.of_quotient(result.size, _sizes([*radii, largest, least]), *operands, q))
    application.conclude()


@lemma
def roots_are_unique(s: Term, t: Term) -> Term:
    return implies(all_of(s >= 0, t >= 0), (s * s == t * t) == (s == t), (s * s == 0) == (s == 0))


@claim_for_each(["Sqrt"], solve_linearly)
def holds_the_root(name: str) -> None:
    application = Application(name)
    interpreter = PreciseInterpreter.of(others={"spread::root": _spread})
    application.run(interpreter)
    [x] = application.exact
    for result, *sizes in _spread.calls:
        a = precise.mid_below.calls[-1][1]
        roots = Operand(root(x.value), root(a.size))
        assume(spread.of_root(result.size, _sizes(sizes), Operand(x.value, a.size), roots))
        if "twice" in interpreter.variables:
            compare(2 * interpreter["exponent"].value, a.exponent)
    taken = [own[0] for key, own in current().results.items() if key[0] == "root"]
    for pair in permutations(taken, 2):
        roots_are_unique(*pair)
    application.conclude()
