//! Conversions between a [`Real`] and floats, integers, rationals and text.

use std::fmt;

use num_bigint::BigInt;
use num_rational::BigRational;
use num_traits::float::FloatCore;
use num_traits::{Pow, Signed, ToPrimitive, Zero};

use super::dyadic::Dyadic;
use super::interval::Interval;
use super::{Real, Value, rational};

impl Real {
    /// Exactly the value of a float. NaN is undefined.
    pub fn from_f64(x: f64) -> Self {
        Self::new(match x {
            _ if x.is_nan() => Value::Undefined,
            _ if x.is_infinite() => Value::Infinite { negative: x < 0.0 },
            _ => Value::Exact(finite_to_dyadic(x).to_rational()),
        })
    }

    /// The decimal that a float is written as: `Real::decimal(0.1)` is exactly 1/10.
    ///
    /// That is the shortest decimal that reads back as `x`.
    pub fn decimal(x: f64) -> Self {
        // A finite float is displayed in its shortest form, and never with an exponent.
        let text = x.to_string();
        let (whole, fraction) = text.split_once('.').unwrap_or((&text, ""));
        match format!("{whole}{fraction}").parse::<BigInt>() {
            Ok(digits) => BigRational::new_raw(digits, BigInt::from(10).pow(fraction.len())).into(),
            Err(_) => Self::from_f64(x),
        }
    }

    /// The value, or the midpoint of its enclosure, rounded once to nearest-even; NaN if undefined.
    pub fn to_f64(&self) -> f64 {
        self.to_float(nearest_f64)
    }

    /// The value, or the midpoint of its enclosure, rounded once to nearest-even; NaN if undefined.
    pub fn to_f32(&self) -> f32 {
        self.to_float(nearest_f32)
    }

    /// [`Real::to_f64`] and an upper bound on its distance from the value.
    ///
    /// The radius is zero only if the value is exactly that float, which may be an infinity. It is
    /// infinite if the value is undefined or too large.
    pub fn to_f64_ball(&self) -> (f64, f64) {
        let midpoint = self.to_f64();
        let radius = match self.interval(self.precision.max(128)) {
            Some(x) if midpoint.is_finite() => {
                let offsets = &x - Interval::point(finite_to_dyadic(midpoint), x.precision());
                f64_not_below(offsets.abs().upper())
            }
            None if !self.is_undefined() => 0.0,
            _ => f64::INFINITY,
        };
        (midpoint, radius)
    }

    fn to_float<F: FloatCore>(&self, nearest: impl Fn(&Dyadic) -> F) -> F {
        let digits = f64::MANTISSA_DIGITS;
        match &self.value {
            Value::Exact(x) => nearest(
                &Dyadic::from(x.numer().clone()).sticky_divide(&x.denom().clone().into(), digits),
            ),
            Value::Enclosed(x) => nearest(&x.lower().sticky_add(x.upper(), digits).scaled(-1)),
            Value::Infinite { negative: true } => F::neg_infinity(),
            Value::Infinite { negative: false } => F::infinity(),
            Value::Undefined => F::nan(),
        }
    }
}

fn finite_to_dyadic(x: f64) -> Dyadic {
    let (mantissa, exponent, sign) = x.integer_decode();
    Dyadic::new((i64::from(sign) * mantissa as i64).into(), exponent.into())
}

fn nearest_f64(x: &Dyadic) -> f64 {
    let magnitude = f64::from_bits(nearest_magnitude_bits(x, f64::MANTISSA_DIGITS, f64::MAX_EXP));
    if x.is_negative() { -magnitude } else { magnitude }
}

fn nearest_f32(x: &Dyadic) -> f32 {
    let magnitude =
        f32::from_bits(nearest_magnitude_bits(x, f32::MANTISSA_DIGITS, f32::MAX_EXP) as u32);
    if x.is_negative() { -magnitude } else { magnitude }
}

fn f64_not_below(x: &Dyadic) -> f64 {
    let nearest = nearest_f64(x);
    if nearest.is_finite() && finite_to_dyadic(nearest) < *x { nearest.next_up() } else { nearest }
}

/// The encoding of the float nearest to |x|, in the IEEE format that overflows at 2^`max_order`.
fn nearest_magnitude_bits(x: &Dyadic, digits: u32, max_order: i32) -> u64 {
    let (digits, max_order) = (i64::from(digits), i64::from(max_order));
    let infinity = ((2 * max_order - 1) as u64) << (digits - 1);
    if x.order() > max_order {
        return infinity;
    }
    let least_unit = 3 - max_order - digits;
    let unit = least_unit.max(x.order() - digits);
    // The leading bit adds the missing 1 to the exponent field, and so does a carry out of it.
    let exponent_field = ((unit - least_unit) as u64) << (digits - 1);
    x.nearest_magnitude_in_units(unit)
        .to_u64()
        .map_or(infinity, |mantissa| exponent_field + mantissa)
}

impl From<BigRational> for Real {
    /// Exactly that number. A zero denominator is undefined.
    fn from(x: BigRational) -> Self {
        if x.denom().is_zero() {
            return Self::undefined();
        }
        // A product is in lowest terms, which a `BigRational` need not be.
        let (numerator, denominator) = x.into_raw();
        let reciprocal = BigRational::new_raw(denominator.signum(), denominator.abs());
        Self::new(Value::Exact(rational::multiply(&numerator.into(), &reciprocal)))
    }
}

impl From<i64> for Real {
    fn from(integer: i64) -> Self {
        Self::new(Value::Exact(BigInt::from(integer).into()))
    }
}

/// An exact value as a fraction, and an enclosure as `≈` and its midpoint in `f64`.
impl fmt::Display for Real {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.value {
            Value::Exact(x) => x.fmt(f),
            Value::Enclosed(_) => f.pad(&format!("≈{:?}", self.to_f64())),
            Value::Infinite { .. } => self.to_f64().fmt(f),
            Value::Undefined => f.pad("undefined"),
        }
    }
}
