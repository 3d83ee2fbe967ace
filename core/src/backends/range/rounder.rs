//! What one rounding may do to a span.

use super::{Span, outward};
use crate::backends::profile::{Direction, Underflow};
use crate::numbers::ball::{Grid, larger, up};
use crate::numbers::float::BinaryFormat;

/// A format, with how it is rounded to.
#[derive(Clone, Copy, PartialEq, Debug)]
pub(super) struct Rounder {
    /// `None` for f64.
    pub format: Option<BinaryFormat>,
    pub direction: Direction,
    /// With gradual underflow.
    grid: Grid,
    /// A smaller number may become 0.
    flushes_below: f64,
}

impl Rounder {
    pub fn new(format: Option<BinaryFormat>, underflow: Underflow) -> Self {
        let gradual = format.map(|own| own.flushing_results(false).flushing_operands(false));
        let flushes = underflow == Underflow::Flush || gradual != format;
        let min_normal = format.map_or(f64::MIN_POSITIVE, BinaryFormat::min_normal);
        Self {
            format: gradual,
            direction: Direction::Nearest,
            grid: gradual.map_or(Grid::F64, Grid::of),
            flushes_below: if flushes { min_normal } else { 0.0 },
        }
    }

    pub fn toward(self, direction: Direction) -> Self {
        Self { direction, ..self }
    }

    /// Whether rounding to this changes no number of `other`.
    pub fn holds(self, other: Option<BinaryFormat>) -> bool {
        self.format.is_none_or(|own| other.is_some_and(|other| own.holds(other)))
    }

    /// How many half ulps one rounding may lose.
    fn half_ulps(self) -> f64 {
        if self.direction == Direction::Nearest { 1.0 } else { 2.0 }
    }

    /// u: one rounding moves v by at most u·|v| + η.
    pub fn unit(self) -> f64 {
        self.grid.unit() * self.half_ulps()
    }

    /// η.
    pub fn underflow(self) -> f64 {
        larger(self.flushes_below, self.grid.underflow * self.half_ulps())
    }

    /// The most that one rounding moves a number no larger than `size`.
    #[inline(always)]
    pub fn loss(self, size: f64) -> f64 {
        // A power of two is not moved, so only the binade below it counts.
        let below = f64::from_bits(size.to_bits().saturating_sub(1));
        larger(self.flushes_below, self.grid.half_ulp(below) * self.half_ulps())
    }

    /// Whether a number as large as `size` may round to an infinity.
    pub fn overflows(self, size: f64) -> bool {
        let limit = |max: f64| max + self.grid.half_ulp(max);
        size.is_nan() || size >= self.format.map_or(f64::INFINITY, |own| limit(own.max_finite()))
    }

    /// The largest number of the format, with no upper limit, that is not above `x`.
    fn floor(self, x: f64) -> f64 {
        let spacing = 2.0 * self.grid.half_ulp(x);
        if self.format.is_some() { (x / spacing).floor() * spacing } else { x }
    }

    /// After a rounding to this format or a finer one, or none.
    ///
    /// Rounding is monotone, so the result stays between the format's numbers around the ends. A
    /// nearest rounding also moves no farther than to any one number of the format, and a truncation
    /// no farther than to one that is nearer to 0. That is what makes exact points exact.
    pub fn round(self, x: Span) -> Span {
        if x.value().is_some_and(f64::is_infinite) {
            let keeps = self.format.is_none_or(|own| own.has_infinity() && !own.saturates());
            return if keeps { x } else { Span::UNBOUNDED };
        }
        if let Some(max) = self.format.filter(|own| own.saturates()).map(BinaryFormat::max_finite)
            && x.size() > max
        {
            let loss = up::distance(x.size(), max).max(self.loss(max));
            let [low, high] = [self.floor(x.low.min(max)), -self.floor(-x.high.max(-max))];
            return self.flush(Span::finite(low, high, up::add(x.error, loss)), x);
        }
        if self.overflows(x.size()) {
            return Span::UNBOUNDED;
        }
        let (below, above) = (self.floor(x.low), -self.floor(-x.high));
        let farthest_from = |number| up::distance(x.low, number).max(up::distance(x.high, number));
        let middle = x.low / 2.0 + x.high / 2.0;
        let to_a_number = match self.direction {
            Direction::Nearest => {
                farthest_from(self.floor(middle)).min(farthest_from(-self.floor(-middle)))
            }
            Direction::TowardZero if x.low >= 0.0 => farthest_from(below),
            Direction::TowardZero if x.high <= 0.0 => farthest_from(above),
            Direction::TowardZero => f64::INFINITY,
        };
        let loss = Self { flushes_below: 0.0, ..self }.loss(x.size()).min(to_a_number);
        let low = below.max(outward::sum(x.low, -loss)[0]);
        let high = above.min(outward::sum(x.high, loss)[1]);
        self.flush(Span::finite(low, high, outward::sum(x.error, loss)[1]), x)
    }

    /// After a rounding of `x`, or of a multiple of it that is then scaled back.
    pub fn round_at_any_scale(self, x: Span) -> Span {
        if x.is_finite() { self.round(x).join(x.rescaled(self.unit(), 0.0)) } else { self.round(x) }
    }

    /// After an operation whose result `x` has few enough digits, and can only leave the range.
    pub fn keep(self, x: Span) -> Span {
        let min_normal = self.format.map_or(f64::MIN_POSITIVE, BinaryFormat::min_normal);
        match x {
            _ if self.overflows(x.size()) => self.round(x),
            _ if x.least() >= min_normal || x.is_zero() => x,
            _ => self.round(x).meet(self.flush(x.rescaled(0.0, self.grid.underflow), x)),
        }
    }

    /// `rounded`, or 0 in place of a value of `x` that is subnormal.
    pub fn flush(self, rounded: Span, x: Span) -> Span {
        if x.least() >= self.flushes_below {
            return rounded;
        }
        let error = outward::sum(x.error, x.size().min(self.flushes_below))[1];
        rounded.join(Span { low: 0.0, high: 0.0, error })
    }
}
