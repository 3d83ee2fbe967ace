//! The real numbers: the slow, simple reference that every fast bound is tested against.

mod arithmetic;
mod convert;
mod dyadic;
mod error_function;
#[cfg(test)]
pub(crate) mod exact;
mod exponential;
mod functions;
mod interval;
mod rational;
mod series;
#[cfg(test)]
mod tests;
mod trigonometric;

use std::cmp::Ordering;

use num_rational::BigRational;
use num_traits::Zero;

use interval::Interval;

/// The ends of an enclosure are zero, or within 2^±`EXPONENT_LIMIT` in magnitude.
const EXPONENT_LIMIT: i64 = 1 << 20;

/// A real number: an exact rational while it can be, and a rigorous enclosure after that.
///
/// A value is one of:
///
/// - **Exact**: a rational. It stays one until an irrational operation, or until its numerator or
///   denominator has more than 64 times as many bits as its [precision](Real::with_precision).
/// - **Enclosed**: somewhere between two [bounds](Real::bounds), which are rounded outward.
/// - **Infinite**: exactly +∞ or −∞, as in a stored mask.
/// - **Undefined**: x / 0, ∞ − ∞, 0 · ∞, an argument that may be outside a function's domain, or
///   an enclosure that reaches 2^(2^20). It spreads through every operation.
///
/// `==` compares representations. To compare numbers, use [`Real::compare`].
///
/// ```
/// use ulpine::real::Real;
///
/// let sum = Real::decimal(0.1) + Real::decimal(0.2);
/// assert_eq!(sum.to_string(), "3/10");
///
/// let root = Real::from(2).sqrt();
/// assert_eq!(root.to_f64(), std::f64::consts::SQRT_2);
/// assert_eq!(root.square().compare(&Real::from(2)), None);
/// ```
#[derive(Clone, Debug)]
pub struct Real {
    value: Value,
    precision: u32,
}

#[derive(Clone, Debug, PartialEq)]
enum Value {
    Exact(BigRational),
    Enclosed(Interval),
    Infinite { negative: bool },
    Undefined,
}

impl Real {
    /// The precision of a new value, in bits.
    pub const DEFAULT_PRECISION: u32 = 256;
    /// The least precision, in bits.
    pub const MIN_PRECISION: u32 = 32;
    /// The greatest precision, in bits.
    pub const MAX_PRECISION: u32 = 16_384;

    /// The result of an operation that has none.
    pub fn undefined() -> Self {
        Self::new(Value::Undefined)
    }

    /// The same value, with `bits` significant bits in the enclosures that are computed from it.
    ///
    /// An operation takes the larger precision of its operands. `bits` is clamped to
    /// [`Real::MIN_PRECISION`] and [`Real::MAX_PRECISION`].
    #[must_use]
    pub fn with_precision(self, bits: u32) -> Self {
        Self { precision: bits.clamp(Self::MIN_PRECISION, Self::MAX_PRECISION), ..self }
    }

    /// The number of significant bits in the enclosures that are computed from this value.
    pub fn precision(&self) -> u32 {
        self.precision
    }

    /// Whether an operation on the way here had no result.
    pub fn is_undefined(&self) -> bool {
        matches!(self.value, Value::Undefined)
    }

    /// Whether this is neither infinite nor undefined.
    pub fn is_finite(&self) -> bool {
        matches!(self.value, Value::Exact(_) | Value::Enclosed(_))
    }

    /// The value, if it is finite and known exactly.
    pub fn as_rational(&self) -> Option<&BigRational> {
        match &self.value {
            Value::Exact(exact) => Some(exact),
            _ => None,
        }
    }

    /// A lower and an upper bound on a finite value. They are equal if it is exact.
    pub fn bounds(&self) -> Option<(BigRational, BigRational)> {
        match &self.value {
            Value::Exact(exact) => Some((exact.clone(), exact.clone())),
            Value::Enclosed(x) => Some((x.lower().to_rational(), x.upper().to_rational())),
            _ => None,
        }
    }

    /// The order of two numbers; `None` if their enclosures meet, or if either is undefined.
    pub fn compare(&self, other: &Self) -> Option<Ordering> {
        use Value::{Enclosed, Exact, Infinite, Undefined};
        let below = match (&self.value, &other.value) {
            (Undefined, _) | (_, Undefined) => return None,
            (Exact(a), Exact(b)) => return Some(rational::compare(a, b)),
            (Infinite { negative: a }, Infinite { negative: b }) => return Some(b.cmp(a)),
            (Infinite { negative }, _) => *negative,
            (_, Infinite { negative }) => !negative,
            (Exact(_), Enclosed(_)) => return other.compare(self).map(Ordering::reverse),
            (Enclosed(a), Exact(b)) => {
                let (lower, upper) = (a.lower().compare_rational(b), a.upper().compare_rational(b));
                return (lower == upper).then_some(lower);
            }
            (Enclosed(a), Enclosed(b)) if a.upper() < b.lower() => true,
            (Enclosed(a), Enclosed(b)) if a.lower() > b.upper() => false,
            (Enclosed(_), Enclosed(_)) => return None,
        };
        Some(if below { Ordering::Less } else { Ordering::Greater })
    }

    fn new(value: Value) -> Self {
        Self { value, precision: Self::DEFAULT_PRECISION }
    }

    /// The result of an exact operation. Enclosing the long ones caps time and memory.
    fn exact(exact: BigRational, precision: u32) -> Self {
        if rational::length(&exact) > 64 * u64::from(precision) {
            return Self::enclosed(Some(Interval::around(&exact, precision)), precision);
        }
        Self { value: Value::Exact(exact), precision }
    }

    /// The result of an operation on enclosures, where `None` is undefined.
    fn enclosed(interval: Option<Interval>, precision: u32) -> Self {
        let value = match interval.and_then(|x| x.rounded(precision).within_exponent_limit()) {
            None => Value::Undefined,
            Some(x) if x.is_point() => Value::Exact(x.lower().to_rational()),
            Some(x) => Value::Enclosed(x),
        };
        Self { value, precision }
    }

    /// An enclosure of a finite value, on which to compute with `precision` bits.
    fn interval(&self, precision: u32) -> Option<Interval> {
        match &self.value {
            Value::Exact(exact) => Some(Interval::around(exact, precision)),
            Value::Enclosed(x) => Some(x.clone().with_precision(precision)),
            _ => None,
        }
    }

    /// Whether this is negative; `None` if it may be zero.
    fn is_negative(&self) -> Option<bool> {
        self.compare(&Self::default()).filter(|order| order.is_ne()).map(Ordering::is_lt)
    }
}

impl Default for Real {
    /// Exactly zero.
    fn default() -> Self {
        Self::new(Value::Exact(BigRational::zero()))
    }
}

impl PartialEq for Real {
    /// Whether both have the same representation, whatever their precisions.
    fn eq(&self, other: &Self) -> bool {
        self.value == other.value
    }
}
