//! Softmax and its logarithm.

use std::ops::Range;

use crate::graph::primitive::layout::broadcast_derivative;
use crate::graph::primitive::operands;
use crate::graph::trace::Scope;
use crate::graph::{Assertion, Composite, Derivative, Elementwise, Function, Reduction, Role, Var};
use crate::models::tensor::Tensor;
use crate::shape::Last;

/// A gradient that backends take as the difference of a cotangent and its share by softmax.
pub(super) const LOG_SOFTMAX_SLOPE: Role = Role::Approximated(Function::LogSoftmaxSlope);

impl<S: Last> Tensor<S> {
    /// eˣ / Σ eˣ along the last axis. An entry of −∞ gets exactly 0, and a row of them is undefined.
    #[track_caller]
    pub fn softmax(self) -> Self {
        Self::new(softmax_as(refined_derivative, self.var, self.var.last_axis()))
    }

    /// x − ln Σ eˣ along the last axis. A result near 0 keeps its relative accuracy.
    #[track_caller]
    pub fn log_softmax(self) -> Self {
        Self::new(log_softmax(self.var, self.var.last_axis()))
    }
}

/// Softmax over `axes`, with the one-pass derivative that suits attention.
#[track_caller]
pub(crate) fn softmax(x: Var, axes: Range<usize>) -> Var {
    softmax_as(one_pass_derivative, x, axes)
}

#[track_caller]
fn softmax_as(derivative: Derivative, x: Var, axes: Range<usize>) -> Var {
    let _scope = Scope::built_in("softmax", &[]);
    let powers = below_peak(x, axes.clone()).apply(Elementwise::Exp);
    let total = powers.sum(axes).asserting(Assertion::TotalOfPowers);
    let y = (powers / total).playing(Role::Softmax, &[x, total]);
    y.composite(&Composite::asserting(Assertion::Softmax).derived_by(derivative), &[x, y, total])
}

/// y (g − Σ gy).
fn one_pass_derivative(saved: &[Var], g: Var) -> Vec<Option<Var>> {
    let [_, y, total] = operands(saved);
    vec![Some(y * (g - sum_like(total, g * y)))]
}

/// Where y is near 1, g − Σ gy cancels. Taking the same number from every g changes nothing in
/// the reals, so a second pass recovers what the first one lost.
fn refined_derivative(saved: &[Var], g: Var) -> Vec<Option<Var>> {
    let [_, y, total] = operands(saved);
    one_pass_derivative(saved, g - sum_like(total, g * y))
}

/// The logarithm of softmax over `axes`.
#[track_caller]
pub(crate) fn log_softmax(x: Var, axes: Range<usize>) -> Var {
    let _scope = Scope::built_in("log_softmax", &[]);
    let shifted = below_peak(x, axes.clone());
    let powers = shifted.apply(Elementwise::Exp);
    let total = powers.sum(axes.clone()).asserting(Assertion::TotalOfPowers);
    // While the total is under 1.5, only the peak exceeds 1/2, and `rest` is the total less 1. So
    // both forms agree around the switch, and neither has to decide a tie for the peak.
    let rest = powers.greater(0.5).select(0.0, powers).sum(axes);
    let ln_total =
        total.greater(1.25).select(total.apply(Elementwise::Ln), rest.apply(Elementwise::Ln1p));
    let y = (shifted - ln_total).playing(Role::LogSoftmax, &[x, total]);
    let own = Composite::asserting(Assertion::LogSoftmax).derived_by(log_softmax_derivative);
    y.composite(&own, &[x, powers, total])
}

/// g − softmax · Σ g, which cancels where softmax is near 1. It sums to 0 in the reals, so a
/// second pass only takes out what the first one lost.
fn log_softmax_derivative(saved: &[Var], g: Var) -> Vec<Option<Var>> {
    let [_, powers, total] = operands(saved);
    let pass = |g: Var, sum: Var| g - powers * (sum / total);
    let sum = sum_like(total, g);
    let first = pass(g, sum);
    vec![Some(pass(first, sum_like(total, first)).playing(LOG_SOFTMAX_SLOPE, &[sum]))]
}

/// `x` less its largest element over `axes`, so that no exponential overflows.
#[track_caller]
pub(super) fn below_peak(x: Var, axes: Range<usize>) -> Var {
    (x - x.reduce(Reduction::Peak, axes)).asserting(Assertion::BelowPeak)
}

/// Sums `x` over the axes along which `reduced` has length 1.
pub(super) fn sum_like(reduced: Var, x: Var) -> Var {
    broadcast_derivative(&reduced.dims(), x)
}
