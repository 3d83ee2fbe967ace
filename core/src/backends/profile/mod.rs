//! Backend profiles: what a bound may assume of the runtime that executes a model.
//!
//! A profile is plain data, and describes a *set* of executions. A bound under it holds for each of
//! them. Every rounding that it describes may also be left out, so a backend that keeps more bits
//! than stated, or contracts a product and a sum, stays within it.

mod accuracy;
mod edges;
mod format;
mod kernels;
mod shipped;
mod steps;
mod words;

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use serde::{Deserialize, Serialize};

pub use accuracy::Accuracy;
pub(crate) use edges::{Edges, Join};
pub use format::{Direction, Format};
pub(crate) use kernels::{image_size, is_convolution};
pub(crate) use steps::{Saved, is_centred, reads_saved};

pub use crate::graph::Function;
use crate::graph::formats::Tier;
use crate::support::error::{Error, Result};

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
    /// Which matrix products do so. The others take their operands as they are stored.
    #[serde(default, skip_serializing_if = "is_default")]
    pub operand_scope: OperandScope,
    /// What sums, matrix products and the inside of every operation are computed in.
    pub accumulator: Format,
    /// How a matrix product's accumulator rounds.
    pub accumulation: Direction,
    /// Lets sums be rounded to `storage` before they are finished, outside the optimizer. A matrix
    /// product may be split into one part for each so many terms, rounded up, and each part and
    /// each sum of parts may be rounded. Products that are merged into one sum count as one.
    ///
    /// Sums that kernels add into their result may be rounded at every term. Those are scatters,
    /// running sums, the gradients of gathers and of sliding windows, and the sums over a batch in a
    /// cross-entropy and in the gradients of a layer or instance norm or a convolution, and those over
    /// the heads or the batch in attention's gradients. It needs [`Order::Any`].
    #[serde(default, skip_serializing_if = "is_default")]
    pub stored_parts: Option<NonZeroU32>,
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
    /// is into a matrix product.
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

/// The matrix products that round their operands.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OperandScope {
    /// All of them.
    #[default]
    All,
    /// Those in a built-in convolution or attention, and in its gradients.
    ConvolutionsAndAttention,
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
    /// it scales, as when a batch norm is folded into a convolution. The folded weights must fit
    /// their format. A normalisation may be x·s + (bias − mean·s), whatever its scale s depends on.
    /// It needs [`Order::Any`].
    pub folded_scales: bool,
    /// An expression of constants, such as 1 − β², may be evaluated one rounded operation at a time,
    /// in the accumulator's format or in a finer master's. A power is as accurate as `exp`, may round
    /// its exponent first, and is not negative unless its base is and its exponent is odd.
    #[serde(default, skip_serializing_if = "is_default")]
    pub stepwise_constants: bool,
    /// The gradient of a max pool or a linear resize may add all that an element receives in one sum,
    /// and not axis by axis. It needs [`Order::Any`], and [`Profile::stored_parts`] implies it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub whole_windows: bool,
    /// A factor that all terms of a sum share may be applied to the finished sum instead. That is any
    /// factor within one built-in, and before a matrix product a single number that does not depend
    /// on the inputs. It needs [`Order::Any`].
    #[serde(default, skip_serializing_if = "is_default")]
    pub late_scales: bool,
    /// A normalisation's gradient may start from a mean and a reciprocal deviation that were rounded
    /// to [`Profile::storage`], and so may a batch or instance norm itself. A derivative that PyTorch
    /// composes of several operations may round after each, and so may a power, a product along axes
    /// and a log-sum-exp. A log-softmax may round its total, and the logarithm of that. Where
    /// [`Profile::master`] is the storage format, so may each step of a batch or instance norm.
    #[serde(default, skip_serializing_if = "is_default")]
    pub stored_steps: bool,
}

/// A certificate's words hold a hash of its profile's JSON, so an optional field is written only
/// where it is used.
fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Profile {
    pub(crate) fn format(&self, tier: Tier) -> Format {
        [self.storage, self.accumulator, self.master][tier as usize]
    }

    /// What the steps of a constant are rounded to, if it is used in `format`.
    pub(crate) fn steps_of_constants(&self, format: Format) -> Option<Format> {
        let finer = std::cmp::max_by_key(format, self.accumulator, |own| own.precision());
        self.algorithms.stepwise_constants.then_some(finer)
    }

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
        let regroupings = [
            ("folded_scales", self.algorithms.folded_scales),
            ("stored_parts", self.stored_parts.is_some()),
            ("whole_windows", self.algorithms.whole_windows),
            ("late_scales", self.algorithms.late_scales),
        ];
        if let Some((field, _)) = regroupings.iter().find(|own| own.1 && self.order != Order::Any) {
            return Err(invalid(&format!("`{field}` regroups sums, so it needs the order `any`")));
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
