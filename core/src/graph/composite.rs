//! Operations that are built from primitives, and what they say about themselves.

use super::{Assertion, Function, Var};
use crate::numbers::ball::Known;

/// Gives, from a composite's other operands and its cotangent, the cotangent of each of those.
pub(crate) type Derivative = fn(&[Var], Var) -> Vec<Option<Var>>;

/// An operation built from primitives, which knows more about itself than they do.
#[derive(Clone, Copy)]
pub(crate) struct Composite {
    /// The entry of the table that says where its value lies.
    pub assertion: Option<Assertion>,
    /// Replaces the derivative of the expansion.
    pub derivative: Option<Derivative>,
    pub role: Role,
}

/// What a composite is to a backend, which may compute it by other means than its expansion.
/// Each role lists the composite's other operands.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Role {
    /// Its operands are only for its derivative.
    Plain,
    /// Its computed values stay in its range too, however they are rounded.
    Confined,
    /// A selection whose sides are equal wherever its condition changes: the two sides.
    Seamless,
    /// A function with an accuracy in the profile: what its absolute term is relative to, if anything.
    Approximated(Function),
    /// The logits, and the sum of each row's powers.
    Softmax,
    /// The same.
    LogSoftmax,
    /// The logits, and where the labels are.
    CrossEntropy,
    /// Sums along the last axis up to each element, or from it on if `reverse`: the terms.
    RunningSum { reverse: bool },
    /// Other backends have formulas of their own for it, whose errors no profile describes.
    OwnFormula,
    /// A 0 that other backends may take as 1, to select another formula for the same exact value.
    OtherFormula,
    /// A product along axes: the factors.
    Product,
    /// A linear interpolation along one axis: the weighted neighbours that it adds.
    Interpolation,
    /// The mean in a normalisation: the values.
    Mean,
    /// The variance about that mean: the values.
    Variance,
    /// The values, the deviation, ε, and the mean if there is one.
    Normalised,
    /// The mean of (g − ḡ)·y in a normalisation's gradient: ḡ, and y.
    Projection,
    /// The sum in a log-sum-exp: the peak that was taken from its exponents.
    SumOfPowers,
    /// A batch norm's scale from running statistics, which may multiply the values and the mean apart.
    RunningScale,
    /// The condition of attention's selection of scores, which may be made by adding 0 or −∞.
    Mask,
}

impl Composite {
    /// Adds nothing to its expansion.
    pub const PLAIN: Self = Self { assertion: None, derivative: None, role: Role::Plain };

    /// Says that its expansion is the expression of `assertion`.
    pub const fn asserting(assertion: Assertion) -> Self {
        let role = if assertion.is_confined() { Role::Confined } else { Role::Plain };
        Self { assertion: Some(assertion), role, derivative: None }
    }

    /// Only tells a backend's profile what it is.
    pub const fn playing(role: Role) -> Self {
        Self { role, ..Self::PLAIN }
    }

    /// The same, with a derivative of its own.
    pub const fn derived_by(self, derivative: Derivative) -> Self {
        Self { derivative: Some(derivative), ..self }
    }

    /// Where its exact value lies, if it has one.
    pub fn range(&self) -> Known {
        self.assertion.map_or(Known::NOTHING, Assertion::range)
    }
}
