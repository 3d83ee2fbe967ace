"""All that the solver knows of the elementary functions. `coq/Calculus.v` proves it."""

import math

from .statements import fact, function
from .terms import (
    Term,
    all_of,
    any_of,
    greater_of,
    implies,
    lesser_of,
    not_,
    power_of_two,
    real,
    size,
    within,
)

exp, ln, tanh, erf, atan, sin, cos = map(
    function, ["exp", "ln", "tanh", "erf", "atan", "sin", "cos"]
)
# 2^x, for any real x.
two_to = function("two_to")
# π/2 and 2/√π, as functions of nothing that matters.
HALF_PI, BELL_PEAK = function("half_pi")(0), function("bell_peak")(0)
# Each wave with its slope.
_WAVES = [(sin, cos), (cos, lambda x: -sin(x))]


def keeps_from_zero(a: Term, b: Term, least: Term) -> Term:
    """Whether every number between `a` and `b` is at least `least` in size."""
    on_one_side = any_of(all_of(a >= least, b >= least), all_of(a <= -least, b <= -least))
    return any_of(least == 0, all_of(least > 0, on_one_side))


def _rises(f: Term, a: Term, b: Term) -> Term:
    return all_of(implies(a <= b, f(a) <= f(b)), implies(b <= a, f(b) <= f(a)))


@fact
def constants_are_near() -> Term:
    def near(x: Term, value: float) -> Term:
        return all_of(real(math.nextafter(value, 0)) < x, x < real(math.nextafter(value, 4)))

    return all_of(near(HALF_PI, math.pi / 2), near(BELL_PEAK, 1.1283791670955126))


@fact
def functions_keep_their_ranges(x: Term) -> Term:
    return all_of(
        exp(x) > 0,
        within(tanh(x), 1),
        within(erf(x), 1),
        within(atan(x), HALF_PI),
        within(sin(x), 1),
        within(cos(x), 1),
    )


@fact
def exp_rises(a: Term, b: Term) -> Term:
    return _rises(exp, a, b)


@fact
def ln_rises(a: Term, b: Term) -> Term:
    return implies(all_of(a > 0, b > 0), _rises(ln, a, b))


@fact
def tanh_rises(a: Term, b: Term) -> Term:
    return _rises(tanh, a, b)


@fact
def erf_rises(a: Term, b: Term) -> Term:
    return _rises(erf, a, b)


@fact
def atan_rises(a: Term, b: Term) -> Term:
    return _rises(atan, a, b)


@fact
def exp_moves_little(a: Term, b: Term, greatest: Term, distance: Term) -> Term:
    premise = all_of(exp(greater_of(a, b)) <= greatest, lesser_of(size(a - b), 1) <= distance)
    return implies(premise, within(exp(a) - exp(b), greatest * distance))


@fact
def ln_moves_little(a: Term, b: Term, least: Term, ratio: Term) -> Term:
    premise = all_of(0 < least, least <= a, least <= b, within(a - b, ratio * least))
    return implies(premise, within(ln(a) - ln(b), ln(1 + ratio)))


@fact
def tanh_moves_little(a: Term, b: Term, least: Term, e: Term, slope: Term) -> Term:
    premise = all_of(
        keeps_from_zero(a, b, least),
        lesser_of(exp(-2 * least), 1) <= e,
        e <= 1,
        4 * e <= slope * ((1 + e) * (1 + e)),
    )
    return implies(premise, within(tanh(a) - tanh(b), slope * size(a - b)))


@fact
def erf_moves_little(a: Term, b: Term, least: Term, slope: Term) -> Term:
    premise = all_of(keeps_from_zero(a, b, least), BELL_PEAK * exp(-(least * least)) <= slope)
    return implies(premise, within(erf(a) - erf(b), slope * size(a - b)))


@fact
def atan_moves_little(a: Term, b: Term, least: Term, slope: Term) -> Term:
    premise = all_of(keeps_from_zero(a, b, least), 1 <= slope * (1 + least * least))
    return implies(premise, within(atan(a) - atan(b), slope * size(a - b)))


@fact
def waves_move_little(a: Term, b: Term) -> Term:
    return all_of(within(sin(a) - sin(b), size(a - b)), within(cos(a) - cos(b), size(a - b)))


@fact
def sine_is_odd(x: Term) -> Term:
    return sin(-x) == -sin(x)


@fact
def waves_turn_once(low: Term, high: Term, x: Term) -> Term:
    """Over less than half a period, the slopes at the ends show a trough or a crest."""

    def turns_once(f: Term, g: Term) -> Term:
        has_trough, has_crest = all_of(g(low) <= 0, g(high) >= 0), all_of(g(low) >= 0, g(high) <= 0)
        return all_of(
            implies(not_(has_trough), f(x) >= lesser_of(f(low), f(high))),
            implies(not_(has_crest), f(x) <= greater_of(f(low), f(high))),
        )

    premise = all_of(low <= x, x <= high, high - low <= 3)
    return implies(premise, *(turns_once(f, g) for f, g in _WAVES))


@fact
def waves_move_with_their_slopes(low: Term, high: Term, a: Term, b: Term, slope: Term) -> Term:
    """Between two of its zeros, a wave is steepest at an end of an interval."""

    def moves_little(f: Term, g: Term) -> Term:
        keeps_its_sign = any_of(all_of(f(low) > 0, f(high) > 0), all_of(f(low) < 0, f(high) < 0))
        is_gentle = all_of(keeps_its_sign, within(g(low), slope), within(g(high), slope))
        return implies(is_gentle, within(f(a) - f(b), slope * size(a - b)))

    premise = all_of(all_of(low <= a, a <= high), all_of(low <= b, b <= high), high - low <= 3)
    return implies(premise, *(moves_little(f, g) for f, g in _WAVES))


@fact
def powers_of_two_multiply(a: Term, b: Term) -> Term:
    return two_to(a + b) == two_to(a) * two_to(b)


@fact
def powers_of_two_rise(a: Term, b: Term) -> Term:
    return all_of(
        two_to(a) > 0,
        implies(a <= b, two_to(a) <= two_to(b)),
        implies(a + 1 <= b, 2 * two_to(a) <= two_to(b)),
        implies(b <= a + 1, two_to(b) <= 2 * two_to(a)),
    )


@fact
def exp_splits_off_doublings(x: Term, k: Term) -> Term:
    return all_of(
        exp(x) == exp(x - k * ln(2)) * two_to(k),
        within(ln(2) - real(0.6931471805599453), power_of_two(-55)),
    )


@fact
def exp_outgrows_powers_of_two(x: Term) -> Term:
    return all_of(implies(x >= 0, exp(x) >= two_to(x)), implies(x >= 2, exp(x) - 1 >= two_to(x)))


@fact
def ln_1p_grows_slowly(x: Term, e: Term) -> Term:
    y = ln(1 + x)
    return implies(x >= 0, y >= 0, y <= x, implies(all_of(e >= 0, x <= two_to(e)), y <= e + 1))
