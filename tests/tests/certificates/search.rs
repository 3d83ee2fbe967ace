//! Looks for the input with the worst error: corners, random points, then hill climbing.

use std::fmt;

use ndarray::ArrayD;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use ulpine::certificate::{InputBox, Ranged};
use ulpine::prelude::*;
use ulpine::profile::Profile;
use ulpine::{Backward, Context, Descent, Forward, Leaf, round_up};

/// A computation whose results of interest can be listed, always in one order.
pub trait Listed: Evaluate {
    fn listed<T: Leaf<Optional = Option<T>>>(values: &Self::Values<T>) -> Vec<&T>;
}

impl<M: Forward> Listed for Context<'_, M> {
    fn listed<T: Leaf<Optional = Option<T>>>(values: &Self::Values<T>) -> Vec<&T> {
        values.iter().filter(|(key, _)| key.starts_with("output/")).map(|x| x.1).collect()
    }
}

impl<M: Forward> Listed for Backward<'_, M> {
    fn listed<T: Leaf<Optional = Option<T>>>(values: &Self::Values<T>) -> Vec<&T> {
        values.grad.param.iter().filter_map(|(_, grad)| grad.as_ref()).collect()
    }
}

impl<M: Forward> Listed for Descent<'_, M> {
    fn listed<T: Leaf<Optional = Option<T>>>(values: &Self::Values<T>) -> Vec<&T> {
        values.updated.iter().filter_map(|(_, updated)| updated.as_ref()).collect()
    }
}

pub struct Search<'a, E> {
    pub inputs: InputBox,
    /// The ends of each coordinate of a point.
    pub ends: Vec<[f32; 2]>,
    pub at: &'a dyn Fn(&[f32]) -> E,
    /// How many corners, random points and steps uphill to try, of each.
    pub tries: usize,
    /// Every so many points are compared with `Real`, and so is the worst. The others are compared
    /// with f64, whose own error is some 2^-29 of the bound.
    pub exact_every: usize,
}

pub struct Found {
    pub bound: f64,
    pub worst: f64,
}

impl fmt::Display for Found {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { bound, worst } = *self;
        write!(f, "{} | {worst:.2e} | {:.1}", round_up(bound), bound / worst)
    }
}

/// The ends and the round-off bound of each element.
type Limits = Vec<[f64; 3]>;

impl<E: Listed> Search<'_, E> {
    /// Panics if an execution that `profile` allows leaves a range or breaks a bound.
    pub fn run(&self, profile: &Profile) -> Found {
        let mut rng = ChaCha8Rng::seed_from_u64(0);
        let draw = |rng: &mut ChaCha8Rng, [low, high]: [f32; 2], is_corner: bool| match is_corner {
            true => [low, high][usize::from(rng.random::<bool>())],
            false => rng.random_range(low..=high),
        };
        let limits = self.limits(profile);
        let mut best = (0.0, self.ends.iter().map(|ends| ends[0]).collect::<Vec<f32>>(), 0);
        for step in 0..3 * self.tries {
            let (point, seed) = match step / self.tries {
                phase @ (0 | 1) => {
                    let point = self.ends.iter().map(|&ends| draw(&mut rng, ends, phase == 0));
                    (point.collect(), step as u64)
                }
                _ => {
                    let mut point = best.1.clone();
                    let at = rng.random_range(0..point.len());
                    let far = draw(&mut rng, self.ends[at], step % 2 == 0);
                    let share = 0.5_f32.powi(rng.random_range(0..3) * rng.random_range(0..10));
                    let [low, high] = self.ends[at];
                    point[at] = (point[at] + share * (far - point[at])).clamp(low, high);
                    (point, best.2)
                }
            };
            let error = self.error(&point, (profile, seed), &limits, step % self.exact_every == 0);
            if error >= best.0 {
                best = (error, point, seed);
            }
        }
        let worst = self.error(&best.1, (profile, best.2), &limits, true);
        Found { bound: limits.iter().map(|own| own[2]).fold(0.0, f64::max), worst }
    }

    pub fn limits(&self, profile: &Profile) -> Limits {
        let corner: Vec<f32> = self.ends.iter().map(|ends| ends[0]).collect();
        let ranges = (self.at)(&corner).ranges(&self.inputs, profile).unwrap();
        let each = |ranged: &Ranged| {
            let ends = std::iter::zip(ranged.lows(), ranged.highs());
            ends.zip(ranged.errors()).map(|((low, high), error)| [low, high, error])
        };
        E::listed(&ranges).into_iter().flat_map(each).collect()
    }

    fn error(&self, point: &[f32], run: (&Profile, u64), limits: &Limits, exactly: bool) -> f64 {
        fn flat<T: Clone>(arrays: Vec<&ArrayD<T>>) -> Vec<T> {
            arrays.into_iter().flatten().cloned().collect()
        }
        let computation = (self.at)(point);
        let computed = flat(E::listed(&computation.simulate(run.0, run.1).unwrap()));
        let (exact, errors): (Vec<f64>, Vec<f64>) = if exactly {
            let exact = flat(E::listed(&computation.exact().unwrap()));
            let apart = |(x, &y): (Real, _)| (x.to_f64(), (x - Real::from_f64(y)).to_f64().abs());
            exact.into_iter().zip(&computed).map(apart).unzip()
        } else {
            let near = flat(E::listed(&computation.runtime::<f64>().unwrap()));
            near.into_iter().zip(&computed).map(|(x, y)| (x, (x - y).abs())).unzip()
        };
        assert_eq!(errors.len(), limits.len());
        for (i, &[low, high, bound]) in limits.iter().enumerate() {
            let is_inside = [computed[i], exact[i]].iter().all(|x| (low..=high).contains(x));
            assert!(
                is_inside && errors[i] <= bound,
                "element {i} under {} with seed {} at {point:?}: {} and {} against {:?}",
                run.0.name,
                run.1,
                computed[i],
                exact[i],
                limits[i]
            );
        }
        errors.into_iter().fold(0.0, f64::max)
    }
}
