//! Seeded checks against `Real`: exact points are drawn from random balls, and the result at those
//! points must lie in the resulting ball.

mod conversion;
mod edges;
mod elementwise;
mod inexact;
mod product;
mod series;
mod special;
mod tails;

use std::cmp::Ordering;

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

use super::magnitude::Magnitude;
use super::number::Unrounded;
use super::{Arithmetic, Precise};
use crate::numbers::real::Real;

/// Calls the generic function `$check` with a [`Draw`] at precisions in every capacity.
macro_rules! at_each_precision {
    ($check:ident) => {
        for bits in [64, 128, 192, 256, 448, 1024, 4096] {
            crate::numbers::precise::with_capacity!(bits, N => $check(&mut super::Draw::<N>::new(bits)));
        }
    };
}
use at_each_precision;

struct Draw<const N: usize> {
    arithmetic: Arithmetic<N>,
    rng: ChaCha8Rng,
}

impl<const N: usize> Draw<N> {
    fn new(bits: u32) -> Self {
        Self { arithmetic: Arithmetic::new(bits), rng: ChaCha8Rng::seed_from_u64(bits.into()) }
    }

    fn bits(&self) -> i64 {
        self.arithmetic.bits().into()
    }

    /// An exact number below 2^`exponent`, often with the runs of bits that make carries travel.
    fn exact(&mut self, exponent: i64) -> Precise<N> {
        let limbs = self.arithmetic.limbs;
        let len = if self.rng.random() { limbs } else { self.rng.random_range(1..=limbs) };
        let patterned = self.rng.random_ratio(1, 3);
        let limb = |_| match self.rng.random_range(0..5) {
            0 if patterned => 0,
            1 | 2 if patterned => u64::MAX,
            3 if patterned => 1 << self.rng.random_range(0..64),
            _ => self.rng.random(),
        };
        let mut digits: Vec<u64> = (0..len).map(limb).collect();
        digits[len - 1] |= 1 << 63;
        let unit = exponent - 64 * len as i64;
        let negative = self.rng.random();
        Unrounded { negative, digits: (&digits, unit), rad: Magnitude::ZERO }.rounded(limbs)
    }

    /// A radius of about 2^`exponent`.
    fn radius(&mut self, exponent: i64) -> Magnitude {
        Magnitude::above(self.rng.random::<u64>() | 1 << 63, exponent - 64)
    }

    /// An exact 0, an exact number, or a ball from narrower than its last place to wider than itself.
    fn ball(&mut self, exponent: i64) -> Precise<N> {
        let (mid, bits) = (self.exact(exponent), self.bits());
        let narrowness = match self.rng.random_range(0..16) {
            0 => return Precise::ZERO,
            1 => return Precise::around_zero(self.radius(exponent)),
            2..8 => return mid,
            8..10 => self.rng.random_range(-2..6),
            10..13 => self.rng.random_range(6..bits),
            _ => self.rng.random_range(bits - 4..bits + 8),
        };
        mid.widened(self.radius(exponent - narrowness))
    }

    /// One of the ball's ends, or its midpoint.
    fn point(&mut self, ball: &Precise<N>) -> Real {
        let (mid, rad) = reals(ball);
        let point = mid + rad * Real::from([-1, -1, 0, 1, 1][self.rng.random_range(0..5)]);
        point.with_precision(self.arithmetic.bits() + 128)
    }
}

fn reals<const N: usize>(ball: &Precise<N>) -> (Real, Real) {
    let (mid, rad) = ball.to_rationals().expect("the ball is finite");
    let exact = |x| Real::from(x).with_precision(Real::MAX_PRECISION);
    (exact(mid), exact(rad))
}

/// Checks that `ball` holds `value`, and returns the share of the radius that this takes.
#[track_caller]
fn assert_holds<const N: usize>(ball: &Precise<N>, value: &Real, what: &dyn Fn() -> String) -> f64 {
    if !ball.is_bounded() {
        return 0.0;
    }
    assert!(value.is_finite(), "{}: {ball:x?} for {value}", what());
    let (mid, rad) = reals(ball);
    let distance = (value - mid).abs();
    assert_ne!(distance.compare(&rad), Some(Ordering::Greater), "{}: {ball:x?}", what());
    if ball.is_exact() {
        assert!(distance.as_rational().is_some(), "{}: {value} is not exact", what());
        return 0.0;
    }
    (Real::from(distance.bounds().expect("it is finite").0) / rad).to_f64()
}
