//! Round-off bounds that say nothing which their range does not.

use super::document::Claim;
use super::number::unsigned_zero;
use crate::backends::range::Span;
use crate::numbers::figure;

/// How far rounding outward to three digits can move a figure, as a share of it.
const LAST_DIGIT: f64 = 0.01;

/// `span` as a claim states it. Three digits leave later rule sets some room.
pub(super) fn in_three_digits(span: Span) -> Span {
    let up = |x: f64| figure::up(x).parse::<f64>().expect("a figure is a number");
    Span { low: unsigned_zero(-up(-span.low)), high: up(span.high), error: up(span.error) }
}

/// Whether the error that is `stated` in three digits is as wide as its range.
///
/// The ends were rounded outward, and the error is held to the width without that. Around a single
/// value the rounding is all of the width, so the error must also reach half of the stated one.
pub(super) fn is_vacuous(stated: Span) -> bool {
    let Span { low, high, error } = stated;
    let rounding = LAST_DIGIT * (low.abs() + high.abs());
    error > 0.0 && error >= high - low - rounding && 2.0 * error >= high - low
}

impl Claim {
    /// Whether its error is as wide as its range. Any value in the range then meets the claim, so
    /// it says nothing about round-off. An error of 0 is never vacuous.
    pub fn is_vacuous(&self) -> bool {
        is_vacuous(Span { low: self.low(), high: self.high(), error: self.error() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn says_nothing(low: f64, high: f64, error: f64) -> bool {
        is_vacuous(in_three_digits(Span::new(low, high, error)))
    }

    #[test]
    fn an_error_as_wide_as_its_range_is_vacuous_however_the_ends_round() {
        assert!(says_nothing(0.0, 1.0, 1.0) && says_nothing(-2e-7, 1.000_001, 1.0));
        assert!(says_nothing(9.9999, 11.0001, 1.0) && says_nothing(-1.0001, 1.0001, 2.0));
        assert!(!says_nothing(0.0, 1.0, 0.9) && !says_nothing(-1e-7, 1e-7, 1e-7));
    }

    #[test]
    fn a_single_value_is_not_vacuous() {
        assert!(!says_nothing(0.0, 0.0, 0.0) && !says_nothing(1.5, 1.5, 0.0));
        assert!(!says_nothing(0.3, 0.3 + 1e-8, 1e-8));
    }
}
