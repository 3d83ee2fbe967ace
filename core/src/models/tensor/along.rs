//! Reductions along one axis.

use super::Tensor;
use crate::graph::primitive::operands;
use crate::graph::trace::Scope;
use crate::graph::{Composite, Elementwise, Property, Var, Window};
use crate::shape::{Position, Shape};

impl<S: Shape> Tensor<S> {
    /// The sum along the axis at position `AXIS`, which is removed.
    #[track_caller]
    pub fn sum_along<const AXIS: usize>(self) -> Tensor<S::Without>
    where
        S: Position<AXIS>,
    {
        Tensor::new(self.var.sum(AXIS..AXIS + 1).squeeze(AXIS))
    }

    /// The mean along the axis at position `AXIS`, which is removed.
    #[track_caller]
    pub fn mean_along<const AXIS: usize>(self) -> Tensor<S::Without>
    where
        S: Position<AXIS>,
    {
        Tensor::new(self.var.mean(AXIS..AXIS + 1).squeeze(AXIS))
    }

    /// Σ (x − mean)² / (n − `correction`) along the axis at position `AXIS`, which is removed.
    ///
    /// A `correction` of 0 gives the population's variance, and 1 the unbiased estimate.
    #[track_caller]
    pub fn variance_along<const AXIS: usize>(self, correction: usize) -> Tensor<S::Without>
    where
        S: Position<AXIS>,
    {
        let _scope = Scope::built_in("variance", &[Property::GradientRecomputes]);
        let (x, count) = (self.var, self.length::<AXIS>().get());
        if count <= correction {
            let need = format!("needs more than {correction} values, but there are {count}");
            return Tensor::new(Var::fail(format!("this variance {need}")));
        }
        let squares = (x - x.mean(AXIS..AXIS + 1)).apply(Elementwise::Square);
        Tensor::new((squares.sum(AXIS..AXIS + 1) / (count - correction) as f64).squeeze(AXIS))
    }

    /// The largest element along the axis at position `AXIS`, which is removed.
    ///
    /// At a tie, the first of the largest gets the whole gradient.
    #[track_caller]
    pub fn max_along<const AXIS: usize>(self) -> Tensor<S::Without>
    where
        S: Position<AXIS>,
    {
        let _scope = Scope::built_in("max", &[]);
        Tensor::new(largest_along(self.var, AXIS).squeeze(AXIS))
    }
}

/// The first maximum along `axis`, which stays with length 1.
pub(crate) fn largest_along(x: Var, axis: usize) -> Var {
    tournament(x, axis, f64::NEG_INFINITY, first_maximum)
}

/// Lets pairs `meet` until `axis` has length 1. The odd one out meets `neutral`.
///
/// Only neighbours meet, so the left one of a pair is always the earlier.
pub(crate) fn tournament(mut x: Var, axis: usize, neutral: f64, meet: fn(Var, Var) -> Var) -> Var {
    while let Some(&length @ 2..) = x.dims().get(axis) {
        let every_other = |offset| Window { stride: 2, ..Window::span(offset, length.div_ceil(2)) };
        x = meet(x.pick(axis, every_other(0), neutral), x.pick(axis, every_other(1), neutral));
    }
    x
}

/// The larger of each pair. At a tie, `first` gets the whole gradient.
pub(crate) fn first_maximum(first: Var, second: Var) -> Var {
    static FIRST_MAXIMUM: Composite = Composite::PLAIN.derived_by(first_maximum_derivative);
    Var::map(Elementwise::Max, [first, second]).composite(&FIRST_MAXIMUM, &[first, second])
}

fn first_maximum_derivative(saved: &[Var], g: Var) -> Vec<Option<Var>> {
    let [first, second] = operands(saved);
    // A tie between two that both lose later is no kink, and no gradient reaches it.
    g.apply(Elementwise::Abs).greater(0.0).select(first - second, 1.0).mark_kink();
    let second_wins = second.greater(first);
    vec![Some(second_wins.select(0.0, g)), Some(second_wins.select(g, 0.0))]
}
