//! Enclosures of π, the sine, the cosine and the arctangent.

use num_bigint::BigInt;

use super::Real;
use super::dyadic::Dyadic;
use super::interval::Interval;
use super::series::{self, GUARD_BITS};

/// π = 16 arctan(1/5) − 4 arctan(1/239), by Machin's formula.
pub fn pi(precision: u32) -> Interval {
    let arctan_of_reciprocal = |n: i64| {
        let one = Interval::point(1, precision + GUARD_BITS);
        series::sum(&one / n, |k| &one * (1 - 2 * k) / ((2 * k + 1) * n * n))
    };
    arctan_of_reciprocal(5) * 16 - arctan_of_reciprocal(239) * 4
}

/// atan x = 2 atan(x / (1 + √(1 + x²))), until x − x³/3 + x⁵/5 − … is short.
pub fn atan(x: &Dyadic, precision: u32) -> Interval {
    let depth = precision.isqrt() / 4 + 2;
    let (mut x, mut halvings) = (Interval::point(x.clone(), precision + GUARD_BITS), 0);
    while x.order() > -i64::from(depth) {
        x = &x / ((x.square() + 1).sqrt() + 1);
        halvings += 1;
    }
    let minus_square = -&x.square();
    series::sum(x, |k| &minus_square * (2 * k - 1) / (2 * k + 1)).scaled(halvings)
}

/// sin(x + `quarter_turns` · π/2).
pub fn turned_sine(x: &Interval, quarter_turns: u32) -> Interval {
    // Reducing x takes as many more bits of π as x has before the point.
    if x.order() > Real::MAX_PRECISION.into() {
        return Interval::new((-1).into(), 1.into(), x.precision());
    }
    let middle = x.lower().sticky_add(x.upper(), x.precision()).scaled(-1);
    let middle = if x.is_point() { x.lower() } else { &middle };
    let radius = (x - Interval::point(middle.clone(), x.precision())).abs().upper().clone();
    // The slope is at most 1.
    turned_sine_at(middle, quarter_turns, x.precision()).widened(radius).clamped(-1, 1)
}

fn turned_sine_at(x: &Dyadic, quarter_turns: u32, precision: u32) -> Interval {
    let (turns, rest) = reduce(x, precision + GUARD_BITS);
    let (turns, minus_square) = (turns + quarter_turns, -&rest.square());
    let unsigned = if turns.bit(0) {
        series::sum(Interval::point(1, rest.precision()), |k| &minus_square / ((2 * k - 1) * 2 * k))
    } else {
        series::sum(rest, |k| &minus_square / (2 * k * (2 * k + 1)))
    };
    if turns.bit(1) { -&unsigned } else { unsigned }
}

/// k and r, where x = k · π/2 + r. Any k would be right; the nearest one makes the series short.
fn reduce(x: &Dyadic, precision: u32) -> (BigInt, Interval) {
    if x.order() <= 0 {
        return (0.into(), Interval::point(x.clone(), precision));
    }
    // The bits before the point cancel, and near a zero about as many more as x is long.
    let working = precision + x.order() as u32 + x.length().min(precision.into()).max(64) as u32;
    let (x, quarter_turn) = (Interval::point(x.clone(), working), pi(working).scaled(-1));
    let turns = ((&x / &quarter_turn).scaled(1) + 1).lower().floor_in_units(1);
    let rest = x - quarter_turn * Interval::point(turns.clone(), working);
    (turns, rest.rounded(precision))
}
