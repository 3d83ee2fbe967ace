//! Enclosures of the exponential, the logarithm and their relatives at a point.

use super::dyadic::Dyadic;
use super::interval::Interval;
use super::series::{self, GUARD_BITS};
use super::{EXPONENT_LIMIT, Real};

/// e^x, for x < 2^20.
pub fn exp(x: &Dyadic, precision: u32) -> Interval {
    let cutoff = EXPONENT_LIMIT * i64::from(precision) / i64::from(Real::MAX_PRECISION);
    if *x <= Dyadic::from(-cutoff) {
        // e^x ≤ e^−cutoff < 2^−cutoff.
        return Interval::new(0.into(), Dyadic::power_of_two(-cutoff), precision);
    }
    // e^x = (e^(x/2))². Each squaring doubles the relative width, which costs one bit.
    let halvings = (x.order() + i64::from(precision.isqrt())).max(0);
    let small = Interval::point(x.scaled(-halvings), precision + GUARD_BITS + halvings as u32);
    (0..halvings).fold(exp_m1_series(&small) + 1, |power, _| power.square())
}

/// e^x − 1, for x < 2^20.
pub fn exp_m1(x: &Dyadic, precision: u32) -> Interval {
    if x.order() < -i64::from(GUARD_BITS / 2) {
        return exp_m1_series(&Interval::point(x.clone(), precision + GUARD_BITS));
    }
    // This cancels only half of the guard bits.
    exp(x, precision + GUARD_BITS) - 1
}

/// tanh x = E / (E + 2), where E = e^(2x) − 1.
pub fn tanh(x: &Dyadic, precision: u32) -> Interval {
    if x.is_negative() {
        return -&tanh(&-x, precision);
    }
    if *x > Dyadic::from(precision) {
        // 1 − tanh x < 2e^(−2x) < 2^−precision.
        return Interval::just_below_one(precision);
    }
    let growth = exp_m1(&x.scaled(1), precision);
    &growth / (&growth + 2)
}

/// ln x, for x > 0.
pub fn ln(x: &Dyadic, precision: u32) -> Interval {
    // ln x = 2 ln √x. Subtracting 1 cancels one more bit after each root.
    let depth = precision.isqrt() / 4 + 2;
    let mut x = Interval::point(x.clone(), precision + GUARD_BITS + depth);
    let mut roots = 0;
    while (&x - 1).order() > -i64::from(depth) {
        x = x.sqrt();
        roots += 1;
    }
    ln_1p_series(&(x - 1)).scaled(roots)
}

/// ln(1 + x), for x > −1.
pub fn ln_1p(x: &Dyadic, precision: u32) -> Interval {
    let x = Interval::point(x.clone(), precision + GUARD_BITS);
    if x.order() < -i64::from(GUARD_BITS / 2) {
        return ln_1p_series(&x);
    }
    // This sum loses only half of the guard bits.
    (x + 1).map_increasing(ln)
}

/// e^x − 1 = x + x²/2! + x³/3! + …
fn exp_m1_series(x: &Interval) -> Interval {
    series::sum(x.clone(), |k| x / (k + 1))
}

/// ln(1 + x) = 2 (z + z³/3 + z⁵/5 + …) with z = x / (2 + x), for |x| ≤ 1/2.
fn ln_1p_series(x: &Interval) -> Interval {
    let z = x / (x + 2);
    let square = z.square();
    series::sum(z, |k| &square * (2 * k - 1) / (2 * k + 1)).scaled(1)
}
