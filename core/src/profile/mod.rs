//! Backend profiles: what a bound may assume of the runtime that executes a model.
//!
//! A profile is plain data, and describes a *set* of executions. A bound under it holds for each of
//! them. Every rounding that it describes may also be left out, so a backend that keeps more bits
//! than stated, or contracts a product and a sum, stays within it.

mod accuracy;
mod format;
mod shipped;
mod words;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use accuracy::Accuracy;
pub use format::{Direction, Format};

use crate::error::{Error, Result};
pub use crate::graph::Function;

/// A kind of backend.
///
/// ```
/// use ulpine::profile::{Order, Profile, Underflow};
///
/// let flushing = Profile { underflow: Underflow::Flush, ..Profile::any_order() };
/// assert_eq!(flushing.order, Order::Any);
/// ```
#[derive(Clone, PartialEq, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Profile {
    /// Its name in reports.
    pub name: String,
    /// The order in which sums and matrix products add their terms.
    pub order: Order,
    /// Whether a matrix product rounds each product before it adds it.
    pub multiply_add: MultiplyAdd,
    /// What becomes of subnormal numbers.
    pub underflow: Underflow,
    /// What inputs, weights, activations and gradients are rounded to between operations.
    pub storage: Format,
    /// What a matrix product rounds its operands to.
    pub operands: Format,
    /// How it rounds them.
    pub operand_rounding: Direction,
    /// What sums, matrix products and the inside of every operation are computed in.
    pub accumulator: Format,
    /// How a matrix product's accumulator rounds.
    pub accumulation: Direction,
    /// What the optimizer computes in, and keeps parameters and state in.
    pub master: Format,
    /// The rewritings that the backend may use.
    pub algorithms: Algorithms,
    /// A primitive that is not listed is correctly rounded, and a composite that is not listed is
    /// computed by Ulpine's formula.
    pub accuracy: BTreeMap<Function, Accuracy>,
}

/// The order of a sum.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Order {
    /// Ulpine's: a matrix product goes from left to right, and other sums use a fixed tree.
    Ulpine,
    /// Every sum goes from left to right. A bias is added to the finished product.
    LeftToRight,
    /// Any order and any tree. A sum that only another sum reads may be merged into it, as a bias
    /// is into a matrix product. A mask, of size 2¹⁰⁰ or more, is added to finished sums.
    Any,
}

/// Whether a product is rounded before it is added.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MultiplyAdd {
    /// It is not.
    Fused,
    /// It is.
    Separate,
    /// It may be, term by term.
    Either,
}

/// What becomes of subnormal numbers.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Underflow {
    /// They are kept, as IEEE 754 says.
    Gradual,
    /// Any subnormal operand or result may become 0.
    Flush,
}

/// Rewritings that change nothing in the reals, but round differently.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Algorithms {
    /// Softmax may find its maximum as it goes, and rescale what it has summed so far.
    pub online_softmax: bool,
    /// A normalisation may update its mean and variance as it goes, or merge those of parts. Each step
    /// adds a share of the difference of two means to one of them, always in the same format.
    pub welford: bool,
    /// A division may multiply by the rounded reciprocal.
    pub reciprocal: bool,
    /// A factor that does not depend on the inputs may be multiplied into the terms of the sum that
    /// it scales, as when a batch norm is folded into a convolution. The folded weights must fit their format. It needs [`Order::Any`].
    pub folded_scales: bool,
}

impl Profile {
    /// Checks that the fields make sense together. Everything that takes a profile calls this.
    pub fn validate(&self) -> Result<()> {
        let invalid = |problem: &str| Error::Invalid(format!("profile {:?}: {problem}", self.name));
        let is_valid = |x: f64| (0.0..f64::INFINITY).contains(&x);
        let mut stated = self.accuracy.iter();
        if let Some((function, _)) =
            stated.find(|(_, a)| !is_valid(a.ulps) || !is_valid(a.absolute))
        {
            return Err(invalid(&format!(
                "the accuracy of {function} must be finite and at least 0"
            )));
        }
        if self.algorithms.folded_scales && self.order != Order::Any {
            return Err(invalid("`folded_scales` regroups sums, so it needs the order `any`"));
        }
        if self.algorithms.welford && self.accuracy.contains_key(&Function::Divide) {
            return Err(invalid("`welford` needs a correctly rounded division"));
        }
        if self.accumulator.precision() < self.storage.precision() {
            return Err(invalid("the accumulator must have at least the precision of the storage"));
        }
        Ok(())
    }
}
