"""All that the solver knows of formats narrower than f64. `coq/Formats.v` proves it with Flocq.

A binary format is given by two powers of two: its unit roundoff `u`, and `eta`, which is half its
least positive number. It has no upper limit.
"""

import z3

from .rounding import MIN_POSITIVE, U, binade, round32, round64, successor
from .statements import F64, fact
from .terms import Term, all_of, any_of, floor, greater_of, implies, power_of_two, size, within

# Takes `u`, `eta` and `x`, and gives the greatest number of that format that is not above `x`.
round_down = z3.Function("round_down", *[z3.RealSort()] * 4)

U32, ETA32 = power_of_two(-24), power_of_two(-150)


def round_up(u: Term, eta: Term, x: Term) -> Term:
    return -round_down(u, eta, -x)


def is_format(u: Term, eta: Term) -> Term:
    return all_of(u > 0, u < 1, binade(u) == u, eta > 0, binade(eta) == eta)


def half_ulp(u: Term, eta: Term, x: Term) -> Term:
    return greater_of(eta, binade(x) * u)


@fact
def neighbours_surround(u: Term, eta: Term, x: Term) -> Term:
    """And the negative of a number is a number."""
    below = round_down(u, eta, x)
    is_symmetric = round_down(u, eta, -below) == -below
    return implies(is_format(u, eta), below <= x, implies(x >= 0, below >= 0), is_symmetric)


@fact
def neighbours_are_an_ulp_apart(u: Term, eta: Term, x: Term) -> Term:
    gap = round_up(u, eta, x) - round_down(u, eta, x)
    return implies(is_format(u, eta), gap <= 2 * half_ulp(u, eta, x))


@fact
def neighbours_pass_no_number(u: Term, eta: Term, x: Term, y: Term) -> Term:
    number = round_down(u, eta, y)
    return implies(
        is_format(u, eta),
        implies(number <= x, number <= round_down(u, eta, x)),
        implies(x <= number, round_up(u, eta, x) <= number),
    )


@fact
def numbers_are_an_ulp_apart(u: Term, eta: Term, x: Term, y: Term) -> Term:
    first, second = round_down(u, eta, x), round_down(u, eta, y)
    premise = all_of(is_format(u, eta), first >= 0, first < second)
    return implies(premise, first + 2 * half_ulp(u, eta, first) <= second)


@fact
def powers_of_two_are_numbers(u: Term, eta: Term, x: Term) -> Term:
    premise = all_of(is_format(u, eta), binade(x) == size(x), 2 * eta <= size(x))
    return implies(premise, round_down(u, eta, x) == x, round_up(u, eta, x) == x)


@fact
def scaling_keeps_the_digits(u: Term, eta: Term, a: Term, scale: Term, v: Term) -> Term:
    """A number times or over a power of two is a number, unless it shrinks and is subnormal."""
    is_product = v == a * scale
    is_scaled = any_of(
        all_of(is_product, size(scale) >= 1),
        all_of(any_of(is_product, v * scale == a), eta <= size(v) * u),
    )
    is_power = all_of(scale != 0, binade(scale) == size(scale))
    premise = all_of(is_format(u, eta), round_down(u, eta, a) == a, is_power, is_scaled)
    return implies(premise, round_down(u, eta, v) == v, round_up(u, eta, v) == v)


@fact
def f64_is_a_format(a: F64) -> Term:
    eta = MIN_POSITIVE / 2
    return all_of(is_format(U, eta), round_down(U, eta, a.value) == a.value)


@fact
def binades_are_ordered(x: Term, y: Term) -> Term:
    return implies(binade(x) <= size(y), binade(x) <= binade(y))


@fact
def binades_are_floats(x: Term, u: Term, a: F64) -> Term:
    """So are their multiples by a power of two, and none lies between two neighbouring f64s."""
    b = binade(x)
    return all_of(
        implies(all_of(binade(u) == u, MIN_POSITIVE <= b * u), round64(b * u) == b * u),
        implies(all_of(MIN_POSITIVE <= b, b < a.value), b <= -successor(-a.value)),
    )


@fact
def ulps_are_counted_exactly(u: Term, eta: Term, a: F64, count: Term) -> Term:
    """In f64, `a` is divided by its ulp, and the floor of that is multiplied by it, exactly."""
    ulp, below = 2 * half_ulp(u, eta, a.value), round_down(u, eta, a.value)
    return implies(
        all_of(is_format(u, eta), eta < 1, count * ulp == a.value),
        round64(count) == count,
        within(count * u, 1),
        floor(count) * ulp == below,
        round64(below) == below,
    )


@fact
def f32_errs_by_half_an_ulp(x: Term) -> Term:
    """And f64 holds the result."""
    r = round32(x)
    return all_of(within(r - x, half_ulp(U32, ETA32, r)), round64(r) == r, binade(U32) == U32)


@fact
def f32s_are_not_tiny(a: Term) -> Term:
    return implies(all_of(_are_f32s(a), a != 0), size(a) >= power_of_two(-149))


@fact
def f32_hides_the_rounding_of_sums(a: Term, b: Term) -> Term:
    return implies(_are_f32s(a, b), _hides_f64(a + b), _hides_f64(a - b))


@fact
def f32_hides_the_rounding_of_quotients(a: Term, b: Term, q: Term) -> Term:
    return implies(all_of(_are_f32s(a, b), b != 0, q * b == a), _hides_f64(q))


@fact
def f32_hides_the_rounding_of_roots(a: Term, s: Term) -> Term:
    return implies(all_of(_are_f32s(a), s >= 0, s * s == a), _hides_f64(s))


def _are_f32s(*numbers: Term) -> Term:
    return all_of(*(round32(own) == own for own in numbers))


def _hides_f64(x: Term) -> Term:
    """Whether a rounding to f64 on the way to f32 changes nothing."""
    return round32(round64(x)) == round32(x)
