//! Dropout, with masks that can be reproduced.

use super::refuse;
use crate::graph::Effects;
use crate::graph::trace::{self, Scope};
use crate::graph::{Constant, Mode, Var};
use crate::models::model::{Init, Rng};
use crate::models::tensor::Tensor;
use crate::numbers::data::Approx;
use crate::shape::Shape;
use crate::{Model, forward};

/// In training, zeroes elements at random and divides the others by 1 − `probability`. In
/// evaluation, the identity.
///
/// A mask depends only on `seed`, the optimizer's step count, and how many masks the step has drawn
/// before it. So every scalar and the exact model see the same one, two layers with one seed
/// differ, and resumed training draws what it would have drawn.
#[derive(Model, Clone, Copy, PartialEq, Debug)]
pub struct Dropout {
    /// The chance that an element is zeroed, from 0 to 1.
    #[model(skip)]
    pub probability: f64,
    /// Selects the masks. Like `probability`, it is not saved in a checkpoint.
    #[model(skip)]
    pub seed: u64,
}

impl Dropout {
    /// Dropout with seed 0.
    pub const fn new(probability: f64) -> Self {
        Self { probability, seed: 0 }
    }
}

/// PyTorch's default of one half. The seed is not drawn, so that a checkpoint resumes alike
/// whatever the model that it is loaded into started from.
#[diagnostic::do_not_recommend]
impl Init for Dropout {
    fn init(_: &mut Rng) -> Self {
        Self::new(0.5)
    }
}

#[forward]
impl Dropout {
    /// Applies the layer.
    #[track_caller]
    pub fn forward<S: Shape>(&self, x: Tensor<S>) -> Tensor<S> {
        let _scope = Scope::built_in("dropout", &[]);
        Tensor::new(self.apply(x.var))
    }
}

impl Dropout {
    fn apply(self, x: Var) -> Var {
        let Self { probability, seed } = self;
        if !(0.0..=1.0).contains(&probability) {
            return refuse("the probability", probability, "from 0 to 1");
        }
        if Mode::current() == Mode::Evaluation || probability == 0.0 {
            return x;
        }
        let dims = x.dims();
        if !trace::has_room_for(dims.iter().product::<usize>() as u64 * size_of::<f32>() as u64) {
            return Var::DEAD;
        }
        let (step, draw) = Effects::next_draw();
        let mut rng = Rng::for_draw(seed, step, draw);
        let kept = x * Var::literal(Approx::from_f32(dims, || f32::from(!rng.chance(probability))));
        if probability == 1.0 {
            return kept;
        }
        kept * Var::constant(1.0 / (1.0 - Constant::from(probability)))
    }
}
