//! Rounding to a deployed format, by way of exact rounding in the generic formats.

use num_rational::BigRational;
use num_traits::{Signed, ToPrimitive};
use ulpine::float::{BinaryFormat, Format, Rounding};

/// What `format` should make of the exact value `x`, but for the sign of a zero.
pub fn reference(format: BinaryFormat, x: &BigRational) -> f32 {
    let rounded = Format::from(format).round(x, Rounding::NearestEven).unwrap();
    let magnitude = match rounded.mantissa().abs().to_f64().unwrap() * 2f64.powi(rounded.exponent())
    {
        small if small < format.min_normal() && format.flushes_results() => 0.0,
        fitting if fitting <= format.max_finite() => fitting,
        _ if format.saturates() => format.max_finite(),
        _ if format.has_infinity() => f64::INFINITY,
        _ => f64::NAN,
    } as f32;
    if x.is_negative() { -magnitude } else { magnitude }
}
