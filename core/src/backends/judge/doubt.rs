//! Whether a result that rounding can explain shows anything.

use super::evidence::Doubt;
use super::question::Question;
use crate::numbers::Rng;
use crate::numbers::ball::{Ball, TINY, larger};
use crate::numbers::data::{Approx, Data, Shared};
use crate::support::error::Result;
use crate::support::key::Role;

/// With errors above this share of the values, not even the first bit is right.
const LOST: f64 = 0.5;

/// Models hide an entry from a softmax with −10,000 or less.
pub(super) fn is_mask(value: f64) -> bool {
    value <= -8192.0
}

/// The norm of the errors of `values` over that of the `exact` ones, if they have lost their digits.
/// An error with a norm of `excused` is another choice of subgradients.
pub(super) fn lost_digits(values: &[f64], exact: &[Ball], excused: f64) -> Option<Doubt> {
    // A mask is right to many digits, and must not make up for the rest.
    let has_unmasked = exact.iter().any(|ball| !is_mask(ball.mid));
    let sizes = |(value, ball): (&f64, &Ball)| match ball.mid {
        mid if !mid.is_finite() || has_unmasked && is_mask(mid) => [0.0; 2],
        // No radius is between 0 and the least normal number, even about an exact 0.
        mid => {
            [(value - mid).abs() + if ball.rad > 2.0 * TINY { ball.rad } else { 0.0 }, mid.abs()]
        }
    };
    let each = || values.iter().zip(exact).map(sizes);
    let scale =
        1.0 / each().fold(f64::MIN_POSITIVE, |most, own| larger(most, larger(own[0], own[1])));
    let add = |sums: [f64; 2], own: [f64; 2]| [0, 1].map(|i| sums[i] + (own[i] * scale).powi(2));
    let [error, size] = each().fold([0.0; 2], add).map(f64::sqrt);
    (error > LOST * size + excused * scale).then_some(Doubt::LostDigits(error / size))
}

/// Whether all the `exact` values may be 0.
pub(super) fn vanishes(exact: &[Ball]) -> bool {
    exact.iter().all(|ball| ball.mid.abs() <= ball.rad && ball.rad.is_finite())
}

impl Question {
    /// For each result, whether it is 0 only because of the cotangents that were given.
    ///
    /// A cotangent of ones does that to all before a softmax. Some gradients are 0 for any, as a
    /// key's bias is in attention. Only noise is left of those, on which f32 and f64 disagree.
    pub fn hidden_by_cotangents(&self) -> Result<Vec<bool>> {
        /// What f64 leaves of a gradient that cancels is far below this share of a true one.
        const NOISE: f64 = 1e-9;
        let (given, mut rng) = (self.without_casts(), Rng::new(0));
        let (mut random, mut has_seeds) = (given.clone(), false);
        for seed in random.seeds() {
            let largest = seed.data.rounded::<f64>().iter().fold(0.0, |most, x| x.abs().max(most));
            let size = if largest > 0.0 { largest } else { 1.0 };
            (*seed, has_seeds) = (Approx::from_f32(seed.dims.clone(), || rng.uniform(size)), true);
        }
        if !has_seeds || self.results.is_empty() {
            return Ok(vec![false; self.results.len()]);
        }
        let largest =
            |each: &mut dyn Iterator<Item = f64>| each.fold(0.0, |most, x| x.abs().max(most));
        let is_hidden = |((given, wide), narrow): ((Shared<f64>, Shared<f64>), Shared<f32>)| {
            let size = largest(&mut wide.iter().copied());
            let noise =
                largest(&mut wide.iter().zip(narrow.iter()).map(|(a, &b)| a - f64::from(b)));
            noise < size / 2.0 && largest(&mut given.iter().copied()) < NOISE * size
        };
        let wide = std::iter::zip(given.values()?, random.values()?);
        Ok(wide.zip(random.values()?).map(is_hidden).collect())
    }

    /// The largest element of the gradient at `index`, if each element of the cotangents had a
    /// random sign.
    pub(super) fn size_without_cancelling(&self, index: usize) -> Result<f64> {
        let (mut random, mut rng) = (self.about(&[index]).without_casts(), Rng::new(0));
        for seed in random.seeds() {
            let mut values = seed.data.rounded::<f64>();
            values.iter_mut().for_each(|x| *x = x.copysign(rng.uniform(1.0).into()));
            seed.data = Data::F64(values.into());
        }
        Ok(random.values::<f64>()?[0].iter().fold(0.0, |most, x| x.abs().max(most)))
    }

    fn seeds(&mut self) -> impl Iterator<Item = &mut Approx> {
        let stored = self.sources.stored.iter_mut();
        stored.filter(|(key, _)| matches!(key.role(), Role::Seed(_))).map(|(_, seed)| seed)
    }
}
