//! Rotary positions.

use super::refuse;
use crate::graph::trace::Scope;
use crate::graph::{Constant, Elementwise, Var};
use crate::models::tensor::Tensor;
use crate::numbers::data::{Approx, Data};
use crate::shape::Matrices;

impl<S: Matrices> Tensor<S> {
    /// Rotates the features of `[.., positions, E]` by their position, which counts from `start`.
    ///
    /// As in Llama, features i and i + E/2 are a pair, and turn by position · `base`^(−2i/E)
    /// radians. E must be even.
    #[track_caller]
    pub fn rotary(self, base: f64, start: u32) -> Self {
        let _scope = Scope::built_in("rotary", &[]);
        Self::new(rotated(self.var, base, start))
    }
}

fn rotated(x: Var, base: f64, start: u32) -> Var {
    let axis = x.last_axis().start;
    let [.., positions, features] = x.dims()[..] else { return Var::DEAD };
    if features % 2 != 0 {
        return Var::fail(format!(
            "rotary positions need pairs, but there are {features} features"
        ));
    }
    if !(base.is_finite() && base > 0.0) {
        return refuse("the rotary base", base, "finite and above 0");
    }
    let pairs = features / 2;
    let position = |row| f64::from(start) + row as f64;
    let positions = Approx::from_fn(&[positions, 1], Data::F64, &position);
    let angles = Var::literal(positions) * frequencies(base, pairs);
    let (cos, sin) = (angles.apply(Elementwise::Cos), angles.apply(Elementwise::Sin));
    let (a, b) = (x.slice(axis, 0..pairs), x.slice(axis, pairs..features));
    Var::concat(&[a * cos - b * sin, b * cos + a * sin], axis)
}

/// `base`^(−i/`pairs`) for each pair i, each rounded once.
fn frequencies(base: f64, pairs: usize) -> Var {
    let frequency = |pair: usize| match pair {
        0 => Constant::from(1.0),
        _ => (Constant::from(base).ln() * -(pair as f64) / pairs as f64).exp(),
    };
    let each: Vec<Var> = (0..pairs).map(|i| Var::constant(frequency(i)).unsqueeze(0)).collect();
    Var::concat(&each, 0)
}
