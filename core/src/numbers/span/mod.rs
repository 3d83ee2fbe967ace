//! An interval with a bound on round-off, and its arithmetic in the reals.

pub(crate) mod outward;

use std::ops::{Add, Div, Mul, Neg};

use crate::numbers::ball::{Ball, up};
use crate::numbers::upward::{Up, spread};

/// The exact value and every computed one lie in `low..=high`, at most `error` apart.
///
/// An infinite end with a finite error stands for a stored infinity, as in a mask, which both
/// executions then have alike.
#[derive(Clone, Copy, PartialEq, Default, Debug)]
pub(crate) struct Span {
    pub low: f64,
    pub high: f64,
    pub error: f64,
}

impl Span {
    /// Says nothing, not even that the value is defined.
    pub const UNBOUNDED: Self =
        Self { low: f64::NEG_INFINITY, high: f64::INFINITY, error: f64::INFINITY };

    /// Two values in an interval are no farther apart than its width.
    pub fn new(low: f64, high: f64, error: f64) -> Self {
        if !(low <= high && error < f64::INFINITY) {
            return Self::UNBOUNDED;
        }
        let width = Self { low, high, error }.width();
        // Adding 0 drops the sign of a zero, which `min` and `max` leave to the platform.
        Self { low: low + 0.0, high: high + 0.0, error: error.min(width) + 0.0 }
    }

    /// Like [`Span::new`], where an infinite end means that f64 overflowed.
    pub fn finite(low: f64, high: f64, error: f64) -> Self {
        if low.is_finite() && high.is_finite() {
            Self::new(low, high, error)
        } else {
            Self::UNBOUNDED
        }
    }

    pub fn point(value: f64) -> Self {
        Self::new(value, value, 0.0)
    }

    /// A value that both executions have alike, known only to lie in `ball`.
    pub fn within(ball: Ball) -> Self {
        let [low, high] = outward::ends((ball.mid, ball.rad));
        if ball.is_bounded() { Self::new(low, high, 0.0) } else { Self::UNBOUNDED }
    }

    pub fn is_bounded(self) -> bool {
        self.error < f64::INFINITY
    }

    pub fn is_finite(self) -> bool {
        self.size() < f64::INFINITY
    }

    pub fn is_zero(self) -> bool {
        self.size() == 0.0
    }

    /// Its only value, if it has just one.
    pub fn value(self) -> Option<f64> {
        (self.low == self.high).then_some(self.low)
    }

    /// Rounded up.
    pub fn width(self) -> f64 {
        if self.low == self.high { 0.0 } else { outward::sum(self.high, -self.low)[1] }
    }

    /// The largest absolute value.
    pub fn size(self) -> f64 {
        self.low.abs().max(self.high.abs())
    }

    /// The smallest absolute value.
    pub fn least(self) -> f64 {
        self.low.max(-self.high).max(0.0)
    }

    /// Holds whatever either holds.
    pub fn join(self, other: Self) -> Self {
        Self::new(self.low.min(other.low), self.high.max(other.high), self.error.max(other.error))
    }

    /// What follows from both, when both hold.
    pub fn meet(self, other: Self) -> Self {
        Self::new(self.low.max(other.low), self.high.min(other.high), self.error.min(other.error))
    }

    /// Given that both executions stay in `low..=high` wherever they are defined.
    pub fn clamped(self, low: f64, high: f64) -> Self {
        Self::new(self.low.max(low), self.high.min(high), self.error)
    }

    /// After the computed value v has moved by up to `relative`·|v| + `absolute`.
    ///
    /// While `relative` ≤ 1, both v − `relative`·|v| and v + `relative`·|v| grow with v, so each end
    /// moves by its own size alone.
    pub fn perturbed(self, relative: f64, absolute: f64) -> Self {
        if self.value().is_some_and(f64::is_infinite) || relative + absolute == 0.0 {
            return self;
        }
        let shift = |size: f64| up::add(up::mul(relative, size), absolute);
        let at = |end: f64| shift(if relative <= 1.0 { end.abs() } else { self.size() });
        Self::finite(
            outward::sum(self.low, -at(self.low))[0],
            outward::sum(self.high, at(self.high))[1],
            up::add(self.error, shift(self.size())),
        )
    }

    /// Like [`Span::perturbed`], for a change that never crosses 0.
    pub fn rescaled(self, relative: f64, absolute: f64) -> Self {
        let floor = if self.low >= 0.0 { 0.0 } else { f64::NEG_INFINITY };
        let ceiling = if self.high <= 0.0 { 0.0 } else { f64::INFINITY };
        self.perturbed(relative, absolute).clamped(floor, ceiling)
    }

    // |â² − a²| = |â + a| |â − a|.
    pub fn square(self) -> Self {
        let (least, size) = (self.least(), self.size());
        let error = up::mul(2.0 * size, self.error);
        Self::finite(outward::product(least, least)[0], outward::product(size, size)[1], error)
    }

    // With d = |â − a|, the roots differ by d / (√â + √a) ≤ d / (√(low + d) + √low), which grows
    // with d.
    pub fn sqrt(self) -> Self {
        if self.low < 0.0 {
            return Self::UNBOUNDED;
        }
        let low = outward::root(self.low)[0];
        let roots = outward::sum(low, outward::root(outward::sum(self.low, self.error)[0])[0])[0];
        Self::finite(low, outward::root(self.high)[1], outward::quotient(self.error, roots)[1])
    }

    /// The least and the greatest of `operation` at the four corners.
    fn corners(self, other: Self, operation: fn(f64, f64) -> [f64; 2]) -> [f64; 2] {
        let each = [self.low, self.high].map(|a| [other.low, other.high].map(|b| operation(a, b)));
        let widen = |[low, high]: [f64; 2], ends: &[f64; 2]| [low.min(ends[0]), high.max(ends[1])];
        each.as_flattened().iter().fold([f64::INFINITY, f64::NEG_INFINITY], widen)
    }
}

impl Neg for Span {
    type Output = Self;

    fn neg(self) -> Self {
        Self::new(-self.high, -self.low, self.error)
    }
}

impl Add for Span {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let (low, high) = (outward::sum(self.low, other.low), outward::sum(self.high, other.high));
        Self::finite(low[0], high[1], outward::sum(self.error, other.error)[1])
    }
}

impl Mul for Span {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        if !self.is_finite() || !other.is_finite() {
            return Self::UNBOUNDED;
        }
        let [low, high] = self.corners(other, outward::product);
        let [a, b] = [self, other].map(|x| [Up(x.size()), Up(x.error)]);
        Self::finite(low, high, spread::product(a, b).0)
    }
}

impl Div for Span {
    type Output = Self;

    fn div(self, other: Self) -> Self {
        if !self.is_finite() || !other.is_finite() || other.least() == 0.0 {
            return Self::UNBOUNDED;
        }
        let [low, high] = self.corners(other, outward::quotient);
        let (size, distances) = (Up(low.abs().max(high.abs())), [Up(self.error), Up(other.error)]);
        Self::finite(low, high, spread::quotient(distances, size, Up(other.least())).0)
    }
}
