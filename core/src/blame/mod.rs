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
mod reference;
mod slope;
mod sweep;
mod tape;

use serde::Serialize;

pub use layers::LayerError;
pub(crate) use layers::error_by_layer;
use reference::{Double, Fine};
use sweep::Sweep;

use crate::bound::{Bound, Bounded, Cause};
use crate::error::Result;
use crate::exec::Subject;
use crate::graph::{NodeId, Pass, Place};
use crate::real::Real;
use crate::scalar::Engine;

/// Where the error of one element came from. It prints as two tables.
///
/// Only [`bound`](Self::bound) is a bound. The other figures are *estimates*, and are signed as
/// computed − exact is.
#[derive(Clone, PartialEq, Debug, Serialize)]
#[serde(tag = "kind", rename = "estimates")]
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
#[derive(Clone, PartialEq, Debug, Serialize)]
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
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug, Serialize)]
#[serde(rename_all = "snake_case")]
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
#[derive(Clone, PartialEq, Debug, Serialize)]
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
#[derive(Clone, PartialEq, Debug, Serialize)]
#[non_exhaustive]
pub struct LayerShare {
    /// The layer's path, or the key of the stored tensor.
    pub layer: String,
    /// The pass; `None` for a stored tensor.
    pub pass: Option<Pass>,
    /// The sum.
    pub effect: f64,
}

/// Elements, with influence, at which an operation chose another side than exact arithmetic does.
#[derive(Clone, PartialEq, Debug, Serialize)]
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

/// An element of a result.
pub(crate) struct Question<'a> {
    pub subject: &'a Subject,
    pub method: Bound,
    /// The precision that the report needed.
    pub bits: u32,
    pub key: &'a str,
    pub node: NodeId,
    pub tensor: &'a Bounded,
    /// In row-major order.
    pub element: usize,
}

impl Question<'_> {
    pub fn answer(&self) -> Result<Blame> {
        let Self { subject, bits, tensor, node, element, .. } = *self;
        let mut computed = [0.0];
        tensor.computed.data.read(element, &mut computed, |x| x, Real::to_f64);
        let mut blame = Blame {
            key: self.key.into(),
            index: position(&tensor.computed.dims, element),
            computed: computed[0],
            bound: tensor.bounds[element],
            cause: tensor.cause_at(element, subject, node, self.method)?,
            error: None,
            shares: Vec::new(),
            layers: Vec::new(),
            branches: Vec::new(),
            unexplained: 0.0,
        };
        if blame.computed.is_nan() || (blame.computed.is_infinite() && blame.cause.is_some()) {
            return Ok(blame);
        }
        let fine = |fine| {
            Sweep::account(
                &subject.run(fine)?,
                subject.engine,
                &Fine::new(fine, bits),
                node,
                element,
            )
        };
        let mut ledger = match subject.engine {
            Engine::F64 => fine(Fine::LEAST_BITS)?,
            engine => {
                Sweep::account(&subject.run(f64::MANTISSA_DIGITS)?, engine, &Double, node, element)?
            }
        };
        if self.contradicts(ledger.error) {
            ledger = fine(Fine::MOST_BITS)?;
        }
        ledger.close(&subject.graph, &mut blame);
        Ok(blame)
    }

    /// Whether the report shows that the reference was too coarse to find the `error`.
    fn contradicts(&self, error: f64) -> bool {
        let (bound, largest) = (self.tensor.bounds[self.element], self.tensor.error());
        let is_pinned = self.tensor.error_lower() > 0.99 * largest;
        let is_found =
            error.abs() <= 1.01 * bound && (!is_pinned || bound - error.abs() <= 0.02 * largest);
        self.subject.engine != Engine::Real && bound.is_finite() && !is_found
    }
}

/// The position along each of `dims` of an element in row-major order.
fn position(dims: &[usize], mut element: usize) -> Vec<usize> {
    let mut index = vec![0; dims.len()];
    for (along, &length) in index.iter_mut().zip(dims).rev() {
        (element, *along) = (element / length, element % length);
    }
    index
}
