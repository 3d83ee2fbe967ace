//! Enclosures of the error function and its complement at a point.

use num_traits::ToPrimitive;

use super::dyadic::Dyadic;
use super::interval::Interval;
use super::series::{self, GUARD_BITS};
use super::{exponential, trigonometric};

/// erf x = 2 e^(−x²) / √π · (x + 2x³/3 + 4x⁵/(3·5) + …), whose terms all have one sign.
pub fn erf(x: &Dyadic, precision: u32) -> Interval {
    if x.is_negative() {
        return -&erf(&-x, precision);
    }
    if x * x > Dyadic::from(precision) {
        // erfc x < e^(−x²) < 2^−precision.
        return Interval::just_below_one(precision);
    }
    let x = Interval::point(x.clone(), precision + GUARD_BITS);
    let twice_square = x.square().scaled(1);
    series::sum(x.scaled(1), |k| &twice_square / (2 * k + 1)) * gaussian(&x)
}

pub fn erfc(x: &Dyadic, precision: u32) -> Interval {
    let precision = precision + GUARD_BITS;
    let positive_square = if x.is_positive() { x * x } else { Dyadic::default() };
    match positive_square.floor_in_units(0).to_u32() {
        // erfc x is about e^(−x²), so this cancels fewer than 3x²/2 bits, and a few more.
        Some(square) if square < precision => -&erf(x, precision + 3 * square / 2) + 1,
        _ => asymptotic_erfc(&Interval::point(x.clone(), precision)),
    }
}

/// erfc x ∼ e^(−x²) / (x√π) · (1 − 1/(2x²) + 1·3/(2x²)² − …), where x² is at least the precision.
///
/// The series diverges, but a partial sum errs by less than the first term that it leaves out. For
/// x²/2 terms the ratios are below 1/2, and by then the terms have shrunk by 2^(−1.2x²).
fn asymptotic_erfc(x: &Interval) -> Interval {
    let one = Interval::point(1, x.precision());
    let step = &one / x.square().scaled(1);
    series::sum(one, |k| &step * (1 - 2 * k)) * gaussian(x) / x
}

/// e^(−x²) / √π.
fn gaussian(x: &Interval) -> Interval {
    (-&x.square()).map_increasing(exponential::exp) / trigonometric::pi(x.precision()).sqrt()
}
