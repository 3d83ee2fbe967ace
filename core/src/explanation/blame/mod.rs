//! Says which operations an element's error came from.
//!
//! Write c for a node's computed value and x for its exact one. Its error is
//!
//! ```text
//! c − x = (c − f(operands' c)) + (f(operands' c) − f(operands' x))
//! ```
//!
//! The first term is its *local* error. The second is linear in the operands' errors, if the
//! slopes are secants between c and x. So one sweep backward through the whole step finds each
//! element's *influence* on the chosen one, and the products of influence and local error add up
//! to that element's error, however large it is.
//!
//! The sweep follows what was computed, not the conventions of `differentiate`: it passes through
//! `detach`, a softmax's peak and the expansion of every composite.

mod display;
mod elementwise;
mod exposure;
mod layers;
mod ledger;
mod linear;
mod question;
mod reference;
mod slope;
mod sweep;
mod tape;

pub use layers::LayerError;
pub(crate) use layers::error_by_layer;
pub(crate) use question::Question;

use crate::bounds::Cause;
use crate::graph::{Pass, Place};

/// Where the error of one element came from. It prints as two tables.
///
/// Only [`bound`](Self::bound) is a bound. The other figures are *estimates*, and are signed as
/// computed − exact is.
#[derive(Clone, PartialEq, Debug)]
#[cfg_attr(feature = "files", derive(serde::Serialize), serde(tag = "kind", rename = "estimates"))]
#[non_exhaustive]
pub struct Blame {
    /// The result's key.
    pub key: String,
    /// The element's position along each axis.
    pub index: Vec<usize>,
    /// What the scalar computed.
    pub computed: f64,
    /// The report's bound on this element's error.
    pub bound: f64,
    /// Why that bound is infinite, if it is.
    pub cause: Option<Cause>,
    /// Computed − exact, with stored values taken as exact. It is `None`, and nothing has a share,
    /// if either is not finite.
    pub error: Option<f64>,
    /// By operation and place, the largest in absolute terms first.
    pub shares: Vec<Share>,
    /// The signed shares by layer and pass, the largest in absolute terms first.
    pub layers: Vec<LayerShare>,
    /// Choices that exact arithmetic makes differently, the largest effect first.
    pub branches: Vec<Branch>,
    /// The error, less the signed shares and the effects of the branches that jump.
    pub unexplained: f64,
}

/// What one kind of operation, on one line and in one layer and pass, did to the element.
#[derive(Clone, PartialEq, Debug)]
#[cfg_attr(feature = "files", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Share {
    /// The primitive, or the key of the stored tensor.
    pub operation: String,
    /// Where the primitive is; `None` for a stored tensor.
    pub place: Option<Place>,
    /// How the error arose.
    pub origin: Origin,
    /// The sum, over the operation's elements, of local error times influence.
    pub effect: f64,
    /// The cancellation that magnified this error most on its main way to the element.
    pub cancellation: Option<Cancellation>,
}

/// How a [`Share`] arose.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
#[cfg_attr(feature = "files", derive(serde::Serialize), serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum Origin {
    /// A result, a constant or a stored value was rounded or quantized.
    Rounding,
    /// A result became infinite, and a later operation made a wrong finite number of it.
    Overflow,
    /// The earlier steps of a training run left this error in a parameter or a state.
    EarlierSteps,
    /// A stored tensor has a declared error. Its sign is not known, so the effect is the most that
    /// it does to first order, and is no part of the signed error.
    Declared,
}

/// A sum or a difference that is far smaller than its terms. It may be exact itself: it makes the
/// errors in those terms matter.
#[derive(Clone, PartialEq, Debug)]
#[cfg_attr(feature = "files", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Cancellation {
    /// The primitive.
    pub operation: &'static str,
    /// Where it is.
    pub place: Place,
    /// The size of the terms over that of the computed result; infinite if that is 0.
    pub factor: f64,
}

/// The sum of the signed shares of one layer in one pass, without those of the layers inside it.
#[derive(Clone, PartialEq, Debug)]
#[cfg_attr(feature = "files", derive(serde::Serialize))]
#[non_exhaustive]
pub struct LayerShare {
    /// The layer's path, or the key of the stored tensor. In an imported model, the
    /// [module](Place::module), or else the node's name.
    pub layer: String,
    /// The pass; `None` for a stored tensor.
    pub pass: Option<Pass>,
    /// The sum.
    pub effect: f64,
}

/// Elements, with influence, at which an operation chose another side than exact arithmetic does.
#[derive(Clone, PartialEq, Debug)]
#[cfg_attr(feature = "files", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Branch {
    /// The primitive.
    pub operation: &'static str,
    /// Where it is.
    pub place: Place,
    /// How many elements.
    pub count: usize,
    /// What they did to the element.
    pub effect: f64,
    /// Whether this is a selection, such as ReLU's derivative, whose effect is in no share. A ReLU
    /// or a maximum is continuous: it only passes on errors that the shares count already.
    pub jumps: bool,
}
