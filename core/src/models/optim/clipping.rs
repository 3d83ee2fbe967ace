//! Gradient clipping. It is part of the graph, so it is bounded with the update.

use super::check_range;
use super::contract::POSITIVE;
use crate::graph::{Elementwise, Var};
use crate::support::error::Result;

/// A limit on the gradients, applied before the update rule sees them.
#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Clipping {
    /// Multiplies all gradients by min(1, limit / (norm + 1e-6)), where the norm is the Euclidean
    /// one of them all together. This is PyTorch's `clip_grad_norm_`.
    Norm(f64),
    /// Clamps each element between −limit and limit. This is PyTorch's `clip_grad_value_`.
    Value(f64),
}

impl Clipping {
    pub(super) fn check(self) -> Result<()> {
        let (Self::Norm(limit) | Self::Value(limit)) = self;
        check_range("clipping limit", limit, POSITIVE)
    }

    /// Clips `grads`, and gives the norm that they had if it was needed.
    pub(crate) fn apply(self, grads: &mut [Var]) -> Option<Var> {
        match self {
            Self::Norm(limit) => {
                let squares = grads
                    .iter()
                    .map(|grad| grad.apply(Elementwise::Square).sum(grad.all_axes()).reshape(&[]));
                let norm = squares.reduce(|sum, term| sum + term)?.apply(Elementwise::Sqrt);
                let factor = -at_least(-(Var::constant(limit) / (norm + 1e-6)), -1.0);
                grads.iter_mut().for_each(|grad| *grad = *grad * factor);
                Some(norm)
            }
            Self::Value(limit) => {
                let clamp = |grad| -at_least(-at_least(grad, -limit), -limit);
                grads.iter_mut().for_each(|grad| *grad = clamp(*grad));
                None
            }
        }
    }
}

fn at_least(x: Var, low: f64) -> Var {
    Var::map(Elementwise::Max, [x, low.into()])
}
