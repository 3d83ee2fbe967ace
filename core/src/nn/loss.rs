//! Losses.

use crate::ball::Known;
use crate::graph::trace::Scope;
use crate::graph::{Composite, Elementwise, Reduction, Var};
use crate::shape::{Last, Shape};
use crate::tensor::{Indices, Tensor};

/// The mean squared difference, over all elements.
#[track_caller]
pub fn mse<S: Shape>(prediction: Tensor<S>, target: Tensor<S>) -> Tensor<()> {
    let _scope = Scope::built_in("mse");
    (prediction - target).square().mean()
}

/// The mean of −ln softmax(`logits`)\[label\], with the classes along the last axis.
#[track_caller]
pub fn cross_entropy<S: Last>(logits: Tensor<S>, labels: Indices<S::Leading>) -> Tensor<()> {
    static NOT_POSITIVE: Composite = Composite::within(f64::NEG_INFINITY, 0.0);
    static HOLDS_THE_PEAK: Composite = Composite::within(1.0, f64::INFINITY);
    static PER_ROW: Composite =
        Composite { range: Known::NONNEGATIVE, derivative: Some(cross_entropy_derivative) };

    let _scope = Scope::built_in("cross_entropy");
    let (x, classes) = (logits.var, logits.var.last_axis());
    let is_label = labels.var.one_hot(x.dims().pop().unwrap_or(1), None);
    let shifted = (x - x.reduce(Reduction::Peak, classes.clone())).composite(&NOT_POSITIVE, &[]);
    let powers = shifted.apply(Elementwise::Exp);
    let total = powers.sum(classes.clone()).composite(&HOLDS_THE_PEAK, &[]);
    let rows = total.apply(Elementwise::Ln) - is_label.select(shifted, 0.0).sum(classes);
    Tensor::<S>::new(rows.composite(&PER_ROW, &[x, is_label, powers, total])).mean()
}

/// softmax − one-hot. At the label, p − 1 would cancel, so it is minus the other classes' share.
fn cross_entropy_derivative(saved: &[Var], g: Var) -> Vec<Option<Var>> {
    let [_, is_label, powers, total] = crate::primitive::operands(saved);
    let others = is_label.select(0.0, powers).sum(powers.last_axis());
    vec![Some(is_label.select(-others, powers) * (g / total))]
}
