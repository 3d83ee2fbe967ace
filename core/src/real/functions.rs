//! The irrational functions of a [`Real`]: domains and limits. Each is exact where it is rational.

use super::dyadic::Dyadic;
use super::interval::Interval;
use super::series::GUARD_BITS;
use super::{EXPONENT_LIMIT, Real, Value, exponential, rational};

impl Real {
    /// The square root; undefined if this may be negative.
    pub fn sqrt(&self) -> Self {
        if let Some(root) = self.as_rational().and_then(rational::sqrt) {
            return Self::exact(root, self.precision);
        }
        self.apply([f64::NAN, f64::INFINITY], |x| (!x.lower().is_negative()).then(|| x.sqrt()))
    }

    /// e^x.
    ///
    /// For x below about −N, where N is 64 times the precision, it is the enclosure [0, 2^−N].
    pub fn exp(&self) -> Self {
        self.apply([0.0, f64::INFINITY], |x| {
            (*x.upper() < Dyadic::from(EXPONENT_LIMIT)).then(|| x.map_increasing(exponential::exp))
        })
    }

    /// The natural logarithm; undefined if this may be zero or negative.
    pub fn ln(&self) -> Self {
        self.apply([f64::NAN, f64::INFINITY], |x| {
            x.lower().is_positive().then(|| x.map_increasing(exponential::ln))
        })
    }

    /// Applies a function, given its limits at −∞ and +∞ and its image of an interval.
    fn apply(&self, limits: [f64; 2], image: impl Fn(&Interval) -> Option<Interval>) -> Self {
        if let Value::Infinite { negative } = self.value {
            return Self::from_f64(limits[usize::from(!negative)]).with_precision(self.precision);
        }
        let argument = self.interval(self.precision + GUARD_BITS);
        let argument = argument.map(|x| x.with_precision(self.precision));
        Self::enclosed(argument.and_then(|x| image(&x)), self.precision)
    }
}
