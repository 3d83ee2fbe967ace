//! Power series with a bounded tail.

use super::dyadic::Dyadic;
use super::interval::Interval;

/// Extra bits inside a function, so that its many roundings add up to less than its last one.
/// They affect only the width of an enclosure.
pub const GUARD_BITS: u32 = 24;

/// Encloses t₀ + t₁ + …, where t₀ = `first` and tₖ = tₖ₋₁ · `ratio(k)`.
///
/// It stops before a negligible term whose ratio is below 1/2 in magnitude, and allows twice that
/// term for all that is left out. That is right if no later ratio is above 1/2.
pub fn sum(first: Interval, ratio: impl Fn(i64) -> Interval) -> Interval {
    if first.is_point() && first.contains_zero() {
        return first;
    }
    let (mut sum, mut term) = (first.clone(), first);
    for k in 1.. {
        let ratio = ratio(k);
        term = term * &ratio;
        if ratio.order() < 0 && term.order() < sum.order() - i64::from(sum.precision()) {
            break;
        }
        sum = sum + &term;
    }
    sum.widened(Dyadic::scaled(term.abs().upper(), 1))
}
