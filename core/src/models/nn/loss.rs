//! Losses that compare two tensors element by element.

use super::activation::{between, decay, logistic};
use super::refuse;
use super::softmax::LOG_SOFTMAX_SLOPE;
use crate::graph::primitive::operands;
use crate::graph::trace::Scope;
use crate::graph::{Assertion, Composite, Elementwise, Function, Property, Role, Var};
use crate::models::tensor::Tensor;
use crate::shape::Shape;

/// The mean squared difference, over all elements.
#[track_caller]
pub fn mse<S: Shape>(prediction: Tensor<S>, target: Tensor<S>) -> Tensor<()> {
    let _scope = Scope::built_in("mse", &[Property::GradientInSteps]);
    (prediction - target).square().mean()
}

/// The mean absolute difference, over all elements. Its slope at a difference of 0 is 0.
#[track_caller]
pub fn l1<S: Shape>(prediction: Tensor<S>, target: Tensor<S>) -> Tensor<()> {
    let _scope = Scope::built_in("l1", &[]);
    (prediction - target).abs().mean()
}

/// The mean, over the differences d, of d²/2 where |d| ≤ δ and δ (|d| − δ/2) elsewhere.
///
/// `delta` is δ, which must be finite and positive.
#[track_caller]
pub fn huber<S: Shape>(prediction: Tensor<S>, target: Tensor<S>, delta: f64) -> Tensor<()> {
    static HUBER: Composite = Composite::asserting(Assertion::Huber).derived_by(|saved, g| {
        let [difference, delta] = operands(saved);
        vec![Some(g * between(difference, -delta, delta))]
    });
    let _scope = Scope::built_in("huber", &[Property::GradientInSteps]);
    if !(delta.is_finite() && delta > 0.0) {
        return Tensor::new(refuse("`delta`", delta, "finite and positive"));
    }
    let delta = Var::constant(delta);
    let difference = prediction.var - target.var;
    let size = difference.apply(Elementwise::Abs);
    let each =
        size.greater(delta).select_seamless((size - delta * 0.5) * delta, size * (size * 0.5));
    Tensor::<S>::new(each.composite(&HUBER, &[difference, delta])).mean()
}

/// The mean of −t ln σ(z) − (1 − t) ln σ(−z), over the `logits` z and the `targets` t.
#[track_caller]
pub fn binary_cross_entropy_with_logits<S: Shape>(
    logits: Tensor<S>,
    targets: Tensor<S>,
) -> Tensor<()> {
    // σ(z) − t would cancel for a confident positive z.
    static EACH: Composite = Composite::PLAIN.derived_by(|saved, g| {
        let [z, t, complement, decay] = operands(saved);
        let slope = complement * logistic(z, decay) - t * logistic(-z, decay);
        vec![Some((g * slope).playing(LOG_SOFTMAX_SLOPE, &[g])), Some(-(g * z))]
    });
    let _scope = Scope::built_in("binary_cross_entropy_with_logits", &[]);
    let (z, t) = (logits.var, targets.var);
    let (complement, decay) = (Var::constant(1.0) - t, decay(z));
    let each =
        z.greater(0.0).select_seamless(z * complement, -(z * t)) + decay.apply(Elementwise::Ln1p);
    let each = each.playing(Role::Approximated(Function::BinaryCrossEntropy), &[z]);
    let dims = each.dims();
    let saved = [z.broadcast(&dims), t.broadcast(&dims), complement, decay];
    Tensor::<S>::new(each.composite(&EACH, &saved)).mean()
}
