//! Ranges and round-off for every input in a box, on every backend of a profile.
//!
//! Each element has a [`Span`]: one interval that holds both its exact value and every value that
//! the profile allows, and a bound on the distance between the two. A rule takes any exact operand
//! `a` and computed operand `â` that lie in the operand's interval, at most `ea` apart. It first
//! encloses the operation in the reals, and then adds what rounding may do. So every span also holds
//! for an execution that leaves roundings out, which the rules of composites rely on.
//!
//! All arithmetic is IEEE 754's or the library's own, in a fixed order, so the bits are the same on
//! every CPU.

mod backend;
mod composite;
mod constant;
mod deferred_factors;
mod edge_roundings;
mod elementwise;
mod hazard;
mod lifetimes;
mod mask;
mod merging;
mod moving;
mod normalise;
mod product;
mod rounder;
mod saved;
mod shift;
mod softmax;
mod stored;
mod sums;
mod terms;
#[cfg(test)]
mod tests;
mod walk;

use std::collections::BTreeMap;

pub(crate) use merging::varying;
pub(crate) use walk::analyse;

use crate::bounds::Cause;
use crate::graph::NodeId;
use crate::numbers::data::Shared;
pub(crate) use crate::numbers::span::Span;
use crate::numbers::span::outward;
use crate::support::key::Key;

/// Goes up whenever a rule, a shipped profile or the expansion of a built-in changes any span.
pub(crate) const RULE_SET: u32 = 4;

/// The values that sources may take, by key. Other sources have their stored values.
pub(crate) type Boxes = BTreeMap<Key, Shared<Span>>;

pub(crate) struct Analysis {
    pub results: Vec<Shared<Span>>,
    /// The first node that may overflow, divide by zero or leave its domain.
    pub hazard: Option<(NodeId, Cause)>,
}
