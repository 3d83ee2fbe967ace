//! A grid of numbers, and exact rounding onto it.

use num_bigint::BigInt;
use num_rational::BigRational;
use num_traits::{Signed, Zero};

use super::Float;
use super::policy::{Policy, Table};
use super::radix::Radix;
use crate::numbers::float::{BinaryFormat, FloatError, Rounding};

/// A set of real numbers, selected by a radix and an exponent policy, as in Flocq.
///
/// A number has *magnitude* k if radix^(k − 1) ≤ |x| < radix^k. The policy maps k to the
/// *canonical exponent* e, and x is in the format if it is an integer times radix^e. No format
/// has a largest number.
///
/// ```
/// use num_rational::BigRational;
/// use ulpine::float::{Format, Rounding};
///
/// let three_digits = Format::unbounded(10, 3)?;
/// let x = BigRational::new(2.into(), 3.into());
/// assert_eq!(three_digits.round(&x, Rounding::NearestEven)?.to_string(), "667·10^-3");
/// assert_eq!(three_digits.ulp(&x)?.to_string(), "1/1000");
/// # Ok::<(), ulpine::float::FloatError>(())
/// ```
///
/// # Limits
///
/// Precisions, exponents and magnitudes must be within ±65,536 / ⌈log₂ radix⌉. Beyond that,
/// constructors and methods return [`FloatError::ExponentOutOfRange`] without forming the power.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Format {
    radix: Radix,
    policy: Policy,
}

impl Format {
    /// FIX: the multiples of radix^`exponent`.
    pub fn fixed(radix: u32, exponent: i32) -> Result<Self, FloatError> {
        let radix = Radix::new(radix)?;
        Ok(Self { radix, policy: Policy::Fixed { exponent: radix.check(exponent)? } })
    }

    /// FLX: the numbers of `precision` digits, with any exponent.
    pub fn unbounded(radix: u32, precision: u32) -> Result<Self, FloatError> {
        let radix = Radix::new(radix)?;
        Ok(Self { radix, policy: Policy::Unbounded { precision: digits(radix, precision)? } })
    }

    /// FLT: the numbers of `precision` digits that are multiples of radix^`min_exponent`, so that
    /// underflow is gradual. Binary32's grid is `gradual(2, -149, 24)`.
    pub fn gradual(radix: u32, min_exponent: i32, precision: u32) -> Result<Self, FloatError> {
        let radix = Radix::new(radix)?;
        let (min_exponent, precision) = (radix.check(min_exponent)?, digits(radix, precision)?);
        Ok(Self { radix, policy: Policy::Gradual { min_exponent, precision } })
    }

    /// FTZ: [`gradual`](Self::gradual) without its subnormal numbers.
    ///
    /// This is a grid, so a small value may round up to the smallest normal number. For what
    /// hardware does, see [`BinaryFormat::flushing_results`].
    pub fn flush_to_zero(
        radix: u32,
        min_exponent: i32,
        precision: u32,
    ) -> Result<Self, FloatError> {
        let radix = Radix::new(radix)?;
        let (min_exponent, precision) = (radix.check(min_exponent)?, digits(radix, precision)?);
        Ok(Self { radix, policy: Policy::FlushToZero { min_exponent, precision } })
    }

    /// A format whose `policy` maps each magnitude to its canonical exponent.
    ///
    /// A valid policy returns less than the magnitude, except that it may have a floor: a value
    /// that it returns for every magnitude up to that value. It is called, and checked, once for
    /// each magnitude within [the limits](Self#limits).
    pub fn custom(radix: u32, policy: impl Fn(i32) -> i32) -> Result<Self, FloatError> {
        let radix = Radix::new(radix)?;
        Ok(Self { radix, policy: Policy::Custom(Table::new(radix, policy)?) })
    }

    /// The radix.
    pub fn radix(&self) -> u32 {
        self.radix.get()
    }

    /// The exponent at which `x` is rounded. For zero it is that of the least positive number, or
    /// 0 if there is no least.
    pub fn canonical_exponent(&self, x: &BigRational) -> Result<i32, FloatError> {
        if x.is_zero() {
            return self.radix.check(self.floor().unwrap_or(0));
        }
        self.exponent_at(self.radix.magnitude(x)?)
    }

    /// Whether `x` is in the format.
    pub fn contains(&self, x: &BigRational) -> Result<bool, FloatError> {
        let scaled = self.radix.scale(x, -self.canonical_exponent(x)?);
        Ok((scaled.numer() % scaled.denom()).is_zero())
    }

    /// Scales `x` at its canonical exponent, rounds it to an integer, and scales it back.
    ///
    /// The result keeps the exponent of `x`, even if rounding reached the next magnitude.
    pub fn round(&self, x: &BigRational, rounding: Rounding) -> Result<Float, FloatError> {
        Ok(self.round_at(x, self.canonical_exponent(x)?, rounding))
    }

    /// The spacing of the format at `x`: at a power of the radix, the gap away from zero. At zero
    /// it is the least positive number, or 0 if there is no least.
    pub fn ulp(&self, x: &BigRational) -> Result<BigRational, FloatError> {
        let mantissa = BigInt::from(!x.is_zero() || self.floor().is_some());
        let exponent = self.canonical_exponent(x)?;
        Ok(Float { radix: self.radix, mantissa, exponent }.to_rational())
    }

    /// The least number of the format above `x`, which need not be in it.
    pub fn next_up(&self, x: &BigRational) -> Result<Float, FloatError> {
        let exponent = if x.is_zero() {
            self.radix.check(self.floor().ok_or(FloatError::NoNeighbour)?)?
        } else {
            // Just above a negative power of the radix, the next smaller magnitude begins.
            let magnitude = self.radix.magnitude(x)?;
            let leading = self.radix.scale(x, 1 - magnitude);
            let at_boundary = x.is_negative() && leading.numer().abs() == leading.denom().abs();
            self.exponent_at(magnitude - i32::from(at_boundary))?
        };
        let below = self.round_at(x, exponent, Rounding::Down);
        Ok(Float { mantissa: below.mantissa + 1, ..below })
    }

    /// The greatest number of the format below `x`, which need not be in it.
    pub fn next_down(&self, x: &BigRational) -> Result<Float, FloatError> {
        let mirrored = self.next_up(&-x)?;
        Ok(Float { mantissa: -mirrored.mantissa, ..mirrored })
    }

    fn round_at(&self, x: &BigRational, exponent: i32, rounding: Rounding) -> Float {
        let mantissa = rounding.to_integer(&self.radix.scale(x, -exponent));
        Float { radix: self.radix, mantissa, exponent }
    }

    fn exponent_at(&self, magnitude: i32) -> Result<i32, FloatError> {
        self.radix.check(self.policy.exponent(self.radix.check(magnitude)?))
    }

    /// The exponent of the least positive number, if there is one.
    fn floor(&self) -> Option<i32> {
        let lowest = -self.radix.limit();
        Some(self.policy.exponent(lowest)).filter(|&exponent| exponent >= lowest)
    }
}

/// The format's grid, with its subnormal numbers and without its upper limit.
impl From<BinaryFormat> for Format {
    fn from(format: BinaryFormat) -> Self {
        let (min_exponent, precision) = (format.min_exponent(), format.precision() as i32);
        Self { radix: Radix::TWO, policy: Policy::Gradual { min_exponent, precision } }
    }
}

fn digits(radix: Radix, precision: u32) -> Result<i32, FloatError> {
    if precision == 0 { Err(FloatError::ZeroPrecision) } else { radix.check(precision) }
}
