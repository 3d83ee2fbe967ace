//! The cross-entropy of logits and class labels.

use super::refuse;
use super::softmax::{LOG_SOFTMAX_SLOPE, below_peak};
use crate::graph::primitive::operands;
use crate::graph::trace::Scope;
use crate::graph::{Assertion, Composite, Elementwise, Property, Role, Var};
use crate::models::tensor::{Indices, Tensor};
use crate::shape::Last;

/// The mean of −ln softmax(`logits`)\[label\], with the classes along the last axis.
///
/// [`CrossEntropy`] has label smoothing and an ignored label.
#[track_caller]
pub fn cross_entropy<S: Last>(logits: Tensor<S>, labels: Indices<S::Leading>) -> Tensor<()> {
    CrossEntropy::default().loss(logits, labels)
}

/// [`cross_entropy`] with PyTorch's options.
#[derive(Clone, Copy, Default, PartialEq, Debug)]
pub struct CrossEntropy {
    /// The share of each target, from 0 to 1, that is spread evenly over all classes.
    pub label_smoothing: f64,
    /// A label whose rows do not count. If no row counts, the loss and its gradient are 0, where
    /// PyTorch's loss is NaN.
    pub ignore_index: Option<i64>,
}

impl CrossEntropy {
    /// The mean over the rows that count, with the classes along the last axis.
    #[track_caller]
    pub fn loss<S: Last>(self, logits: Tensor<S>, labels: Indices<S::Leading>) -> Tensor<()> {
        let _scope = Scope::built_in("cross_entropy", &[Property::StoresLossSums]);
        let rows = self.rows(logits.var, labels.var);
        let Some(ignored) = self.ignore_index else { return Tensor::<S>::new(rows).mean() };
        let is_ignored = labels.var.equals(ignored).reshape(&rows.dims());
        let count = Tensor::<S>::new(is_ignored.select(0.0, 1.0)).sum();
        Tensor::<S>::new(is_ignored.select(0.0, rows)).sum() / count.maximum(Tensor::constant(1.0))
    }

    /// Each row's loss. That of an ignored row means nothing.
    fn rows(self, x: Var, labels: Var) -> Var {
        let (smoothing, classes) = (self.label_smoothing, x.last_axis());
        if !(0.0..=1.0).contains(&smoothing) {
            return refuse("`label_smoothing`", smoothing, "between 0 and 1");
        }
        let is_label = labels.one_hot(x.dims().pop().unwrap_or(1), self.ignore_index);
        let shifted = below_peak(x, classes.clone());
        let powers = shifted.apply(Elementwise::Exp);
        let own =
            is_label.select(shifted, 0.0).sum(classes.clone()).asserting(Assertion::LabelBelowPeak);
        let others = is_label.select(0.0, powers).sum(classes.clone());
        // The total less 1. If the label has the peak, `own` is 0 and nothing cancels; if not, the
        // loss is at least ln 2.
        let excess =
            (others + own.apply(Elementwise::ExpM1)).asserting(Assertion::CrossEntropyExcess);
        let total = (others + own.apply(Elementwise::Exp)).asserting(Assertion::CrossEntropyTotal);
        let per_row = Composite::asserting(Assertion::CrossEntropy).derived_by(derivative);
        let rows = (excess.apply(Elementwise::Ln1p) - own)
            .playing(Role::CrossEntropy, &[x, is_label])
            .composite(&per_row, &[x, is_label, powers, others, total]);
        if smoothing == 0.0 { rows } else { rows + (own - shifted.mean(classes)) * smoothing }
    }
}

/// softmax − one-hot. At the label, p − 1 would cancel, so it is minus the other classes' share.
fn derivative(saved: &[Var], g: Var) -> Vec<Option<Var>> {
    let [_, is_label, powers, others, total] = operands(saved);
    let slope = is_label.select(-others, powers) * (g / total);
    vec![Some(slope.playing(LOG_SOFTMAX_SLOPE, &[g]))]
}
