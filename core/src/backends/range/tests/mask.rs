//! A sum that one term absorbs, against the formulas of `mask.rs`.

use super::*;
use crate::backends::profile::Direction;
use crate::backends::range::mask::absorbed;
use crate::backends::range::terms::{Summing, Terms};
use crate::numbers::float::{BinaryFormat, power_of_two};

const MASK: f64 = -power_of_two(120);

fn rounder(format: BinaryFormat) -> Rounder {
    Rounder::new(Some(format), Underflow::Gradual)
}

/// `MASK` plus terms of this `size` that cancel, in sums that are stored if `summing` has a format
/// for that.
fn masked(size: f64, summing: Summing) -> Option<Span> {
    let terms = [size, -size, MASK].map(|x| Terms::single(Span::point(x)));
    let terms = terms.into_iter().reduce(|a, b| a.plus(b, summing.storage.is_some()))?;
    absorbed(Span::point(MASK), terms, summing)
}

#[test]
fn the_other_terms_are_lost_whether_or_not_they_cancel() {
    let (summing, size) = (Summing::plain(rounder(BinaryFormat::F32)), power_of_two(90));
    let lost = exact(2.0 * size) * (exact(summing.rounder.unit()).times(2) + 1.0);
    assert_rounded_up(masked(size, summing).unwrap().error, lost, size);
}

#[test]
fn terms_that_could_move_the_mask_are_not_absorbed() {
    // Below the mask, a tie is at 2^95.
    let summing = Summing::plain(rounder(BinaryFormat::F32));
    assert!(masked(0.99 * power_of_two(93), summing).is_some());
    assert!(masked(power_of_two(93), summing).is_none());
}

#[test]
fn each_truncation_may_take_an_ulp_from_the_mask_and_storing_may_double_that() {
    let cutting = Summing::plain(rounder(BinaryFormat::F32).toward(Direction::TowardZero));
    let storing = Summing { storage: Some(rounder(BinaryFormat::BF16)), ..cutting };
    let ulp = power_of_two(97);
    let cut = masked(1.0, cutting).unwrap();
    assert_rounded_up(cut.error, 2.0 * ulp, cut);
    assert_rounded_up(-cut.low, -MASK, cut);
    // The rounding of the stored mask itself is charged as much again.
    let stored = masked(1.0, storing).unwrap();
    assert!((8.0..8.001).contains(&(stored.error / ulp)), "{stored:?}");
}
