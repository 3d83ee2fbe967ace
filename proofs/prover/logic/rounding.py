"""All that the solver knows of rounding to nearest. `coq/Rounding.v` proves it with Flocq."""

import sys

from .calculus import two_to
from .statements import F64, fact, function
from .terms import (
    Term,
    all_of,
    any_of,
    floor,
    greater_of,
    implies,
    nearest_integer,
    power_of_two,
    real,
    size,
    within,
)

# To nearest-even, with subnormal numbers and no upper limit on the exponent.
round64, round32 = function("round64"), function("round32")
# The next f64 above an f64.
successor = function("successor")
# The greatest power of two that is at most |x|, and 0 at 0.
binade = function("binade")

U = power_of_two(-53)
MAX = real(sys.float_info.max)
MIN_NORMAL = power_of_two(-1022)
MIN_POSITIVE = power_of_two(-1074)
EXACT_RESIDUALS = power_of_two(-968)


@fact
def rounding_errs_little(x: Term) -> Term:
    r = round64(x)
    return all_of(
        implies(x >= MIN_NORMAL, r >= MIN_NORMAL, within(r - x, U * x), within(r - x, U * r)),
        implies(x <= -MIN_NORMAL, r <= -MIN_NORMAL, within(r - x, -U * x), within(r - x, -U * r)),
        implies(within(x, MIN_NORMAL), within(r, MIN_NORMAL), within(r - x, MIN_POSITIVE / 2)),
        implies(x >= 0, r >= 0),
        implies(x <= 0, r <= 0),
        implies(within(x, MAX), within(r, MAX)),
    )


@fact
def rounding_passes_no_float(x: Term, f: F64) -> Term:
    r = round64(x)
    return all_of(implies(x <= f.value, r <= f.value), implies(x >= f.value, r >= f.value))


@fact
def floats_are_apart(a: F64, b: F64) -> Term:
    return any_of(a.value == b.value, size(a.value - b.value) >= MIN_POSITIVE)


@fact
def small_sums_are_exact(a: F64, b: F64) -> Term:
    total = a.value + b.value
    return implies(within(total, 2 * MIN_NORMAL), round64(total) == total)


@fact
def doubling_is_exact(a: F64) -> Term:
    return round64(2 * a.value) == 2 * a.value


@fact
def two_sum_is_exact(a: F64, b: F64) -> Term:
    """Knuth's."""
    total = round64(a.value + b.value)
    kept = round64(total - a.value)
    lost = round64(round64(a.value - round64(total - kept)) + round64(b.value - kept))
    return total + lost == a.value + b.value


@fact
def fast_two_sum_is_exact(a: F64, b: F64) -> Term:
    """Dekker's."""
    total = round64(a.value + b.value)
    return implies(size(b.value) <= size(a.value), round64(total - a.value) == total - a.value)


@fact
def residual_of_product_is_exact(a: F64, b: F64) -> Term:
    product = a.value * b.value
    residual = product - round64(product)
    return implies(size(round64(product)) >= EXACT_RESIDUALS, round64(residual) == residual)


@fact
def residuals_do_not_vanish(a: F64, b: F64, c: F64) -> Term:
    residual = a.value * b.value - c.value
    return implies(all_of(size(c.value) >= EXACT_RESIDUALS, round64(residual) == 0), residual == 0)


@fact
def rounding_errs_by_half_an_ulp(x: Term) -> Term:
    """The specification's 8.2.5, for f64."""
    return within(round64(x) - x, greater_of(MIN_POSITIVE / 2, binade(round64(x)) * U))


@fact
def binades_are_near(x: Term) -> Term:
    b = binade(x)
    return all_of(
        b <= size(x),
        any_of(size(x) < 2 * b, all_of(x == 0, b == 0)),
        implies(b >= power_of_two(-1021), round64(b * U) == b * U),
    )


@fact
def rounding_stays_between_neighbours(x: Term) -> Term:
    r = round64(x)
    return all_of(-successor(-r) < x, x < successor(r))


@fact
def successors_are_next(a: F64) -> Term:
    after = successor(a.value)
    return all_of(
        a.value < after,
        implies(a.value < 0, after <= 0),
        implies(a.value < MAX, after <= MAX),
        after - a.value <= greater_of(MIN_POSITIVE, 2 * U * size(a.value)),
    )


@fact
def successors_are_apart(a: F64) -> Term:
    return successor(a.value) - a.value >= greater_of(MIN_POSITIVE, U * size(a.value))


@fact
def integers_beside_floats_are_floats(a: F64) -> Term:
    below, nearest = floor(a.value), nearest_integer(a.value)
    return all_of(round64(below) == below, round64(nearest) == nearest)


@fact
def distance_to_an_integer_is_exact(a: F64) -> Term:
    distance = a.value - nearest_integer(a.value)
    return round64(distance) == distance


@fact
def short_numbers_are_floats(d: Term, k: Term) -> Term:
    premise = all_of(floor(d) == d, floor(k) == k, within(d, power_of_two(53)), k >= -1074)
    return implies(premise, round64(d * two_to(k)) == d * two_to(k))


@fact
def f32_shows_the_rounding_of_products(a: Term, b: Term) -> Term:
    return implies(all_of(round32(a) == a, round32(b) == b), round64(a * b) == a * b)


@fact
def f32_shows_the_rounding_of_quotients(a: Term, b: Term, q: Term) -> Term:
    r = round64(q)
    are_f32s = all_of(round32(a) == a, round32(b) == b, round32(r) == r)
    in_range = all_of(within(a, power_of_two(128)), within(b, power_of_two(128)))
    return implies(all_of(are_f32s, in_range, b != 0, q * b == a), r == q)


@fact
def f32_shows_the_rounding_of_roots(a: Term, s: Term) -> Term:
    r = round64(s)
    return implies(all_of(round32(a) == a, round32(r) == r, s >= 0, s * s == a), r == s)
