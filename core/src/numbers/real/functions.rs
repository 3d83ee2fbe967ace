//! The irrational functions of a [`Real`]: domains and limits. Each is exact where it is rational.

use super::dyadic::Dyadic;
use super::interval::Interval;
use super::series::GUARD_BITS;
use super::{EXPONENT_LIMIT, Real, Value, error_function, exponential, rational, trigonometric};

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
        self.apply([0.0, f64::INFINITY], |x| has_exp(x).then(|| x.map_increasing(exponential::exp)))
    }

    /// e^x − 1, with a small relative error near 0 too.
    pub fn exp_m1(&self) -> Self {
        self.apply([-1.0, f64::INFINITY], |x| {
            has_exp(x).then(|| x.map_increasing(exponential::exp_m1))
        })
    }

    /// The natural logarithm; undefined if this may be zero or negative.
    pub fn ln(&self) -> Self {
        self.apply([f64::NAN, f64::INFINITY], |x| {
            x.lower().is_positive().then(|| x.map_increasing(exponential::ln))
        })
    }

    /// ln(1 + x), with a small relative error near 0 too; undefined if x may be −1 or less.
    pub fn ln_1p(&self) -> Self {
        // An exact sum keeps a rational that is just above −1 inside the domain.
        if self.as_rational().is_some() && self.to_f64() < -0.5 {
            return (self + Self::from(1).with_precision(self.precision)).ln();
        }
        self.apply([f64::NAN, f64::INFINITY], |x| {
            (*x.lower() > Dyadic::from(-1)).then(|| x.map_increasing(exponential::ln_1p))
        })
    }

    /// The hyperbolic tangent.
    pub fn tanh(&self) -> Self {
        self.apply([-1.0, 1.0], |x| Some(x.map_increasing(exponential::tanh).clamped(-1, 1)))
    }

    /// The error function.
    pub fn erf(&self) -> Self {
        self.apply([-1.0, 1.0], |x| Some(x.map_increasing(error_function::erf).clamped(-1, 1)))
    }

    /// 1 − erf x, with a small relative error until e^(−x²) reaches the cutoff of [`Real::exp`].
    pub fn erfc(&self) -> Self {
        let mirrored = |x: &Dyadic, precision| error_function::erfc(&-x, precision);
        self.apply([2.0, 0.0], |x| Some((-x).map_increasing(mirrored).clamped(0, 2)))
    }

    /// π, enclosed to at least `precision` bits.
    pub(crate) fn pi(precision: u32) -> Self {
        Self::enclosed(Some(trigonometric::pi(precision)), precision)
    }

    /// The sine. Beyond 2^16384 it is the enclosure [−1, 1].
    pub fn sin(&self) -> Self {
        self.apply([f64::NAN; 2], |x| Some(trigonometric::turned_sine(x, 0)))
    }

    /// The cosine. Beyond 2^16384 it is the enclosure [−1, 1].
    pub fn cos(&self) -> Self {
        self.apply([f64::NAN; 2], |x| Some(trigonometric::turned_sine(x, 1)))
    }

    /// The arctangent.
    pub fn atan(&self) -> Self {
        if let Value::Infinite { negative } = self.value {
            let limit =
                Self::enclosed(Some(trigonometric::pi(self.precision).scaled(-1)), self.precision);
            return if negative { -limit } else { limit };
        }
        self.apply([f64::NAN; 2], |x| Some(x.map_increasing(trigonometric::atan)))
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

/// Whether e^x is small enough to be worth computing. Beyond that, it is out of range for certain.
fn has_exp(x: &Interval) -> bool {
    *x.upper() < Dyadic::from(EXPONENT_LIMIT)
}
