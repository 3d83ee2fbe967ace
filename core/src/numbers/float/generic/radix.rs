//! Powers of a radix, within limits that keep exact arithmetic quick.

use num_bigint::BigInt;
use num_rational::BigRational;

use crate::numbers::elementary::enclose;
use crate::numbers::float::FloatError;

/// No power of a radix is longer than this.
const MAX_POWER_BITS: u32 = 1 << 16;

/// An integer of at least 2.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Radix(u32);

impl Radix {
    pub const TWO: Self = Self(2);

    pub fn new(radix: u32) -> Result<Self, FloatError> {
        if radix >= 2 { Ok(Self(radix)) } else { Err(FloatError::InvalidRadix(radix)) }
    }

    pub fn get(self) -> u32 {
        self.0
    }

    /// The largest exponent allowed, in magnitude.
    pub fn limit(self) -> i32 {
        let bits_per_digit = (self.0 - 1).ilog2() + 1;
        (MAX_POWER_BITS / bits_per_digit) as i32
    }

    /// `exponent`, if it is within the limit.
    pub fn check(self, exponent: impl Into<i64>) -> Result<i32, FloatError> {
        let (exponent, limit) = (exponent.into(), self.limit());
        if exponent.unsigned_abs() > limit as u64 {
            return Err(FloatError::ExponentOutOfRange { exponent, limit });
        }
        Ok(exponent as i32)
    }

    /// `x · radix^exponent`, not in lowest terms: reducing would cost more than all the rest.
    pub fn scale(self, x: &BigRational, exponent: i32) -> BigRational {
        let power = BigInt::from(self.0).pow(exponent.unsigned_abs());
        if exponent >= 0 {
            BigRational::new_raw(x.numer() * power, x.denom().clone())
        } else {
            BigRational::new_raw(x.numer().clone(), x.denom() * power)
        }
    }

    /// The k with radix^(k − 1) ≤ |x| < radix^k, for a nonzero `x`.
    pub fn magnitude(self, x: &BigRational) -> Result<i32, FloatError> {
        let is_below_power = |exponent: i32| {
            let scaled = self.scale(x, -exponent);
            scaled.numer().magnitude() < scaled.denom().magnitude()
        };
        // The lengths give a first guess, and refuse an enormous `x` before any power is formed.
        let bits = x.numer().bits() as f64 - x.denom().bits() as f64;
        let mut magnitude =
            self.check((bits / (enclose::ln(self.0.into()).0 / std::f64::consts::LN_2)) as i64)?;
        while !is_below_power(magnitude) {
            magnitude += 1;
        }
        while is_below_power(magnitude - 1) {
            magnitude -= 1;
        }
        self.check(magnitude)
    }
}
