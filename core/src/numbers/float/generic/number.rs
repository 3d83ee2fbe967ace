//! A mantissa and an exponent at a radix.

use std::fmt;

use num_bigint::BigInt;
use num_rational::BigRational;

use super::radix::Radix;
use crate::numbers::float::FloatError;

/// The number `mantissa · radix^exponent`. Two are equal if their values are.
///
/// ```
/// use ulpine::float::Float;
///
/// let price = Float::new(10, 1250, -2)?;
/// assert_eq!(price.to_rational().to_string(), "25/2");
/// assert_eq!(price, Float::new(2, 25, -1)?);
/// # Ok::<(), ulpine::float::FloatError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Float {
    pub(super) radix: Radix,
    pub(super) mantissa: BigInt,
    pub(super) exponent: i32,
}

impl Float {
    /// Refuses a radix below 2, and an exponent beyond [the limit](super::Format#limits).
    pub fn new(radix: u32, mantissa: impl Into<BigInt>, exponent: i32) -> Result<Self, FloatError> {
        let radix = Radix::new(radix)?;
        Ok(Self { radix, mantissa: mantissa.into(), exponent: radix.check(exponent)? })
    }

    /// The radix.
    pub fn radix(&self) -> u32 {
        self.radix.get()
    }

    /// The signed integer mantissa.
    pub fn mantissa(&self) -> &BigInt {
        &self.mantissa
    }

    /// The exponent of the mantissa's last digit.
    pub fn exponent(&self) -> i32 {
        self.exponent
    }

    /// The exact value.
    pub fn to_rational(&self) -> BigRational {
        self.radix.scale(&self.mantissa.clone().into(), self.exponent).reduced()
    }
}

impl PartialEq for Float {
    fn eq(&self, other: &Self) -> bool {
        self.to_rational() == other.to_rational()
    }
}

impl Eq for Float {}

impl fmt::Display for Float {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}·{}^{}", self.mantissa, self.radix(), self.exponent)
    }
}
