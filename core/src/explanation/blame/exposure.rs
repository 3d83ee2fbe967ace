//! Finds the cancellation that makes a node's rounding matter.
//!
//! A node's *weight* is the root of Σ (influence · value)²: how far the chosen element moves if each
//! of the node's elements is off by a random share of itself. Products keep it, and sums of terms
//! with random signs keep it roughly. Going back through a cancellation multiplies it.

use crate::graph::{Graph, NodeId};

/// A sum cancels if its terms weigh this many times more than it does: four bits are lost.
const CANCELS: f64 = 16.0;
/// A cancellation no longer explains a node that weighs less than this many times its result.
const STILL_MAGNIFIED: f64 = 2.0;

#[derive(Clone, Copy)]
pub(super) struct Cancelling {
    pub node: NodeId,
    pub factor: f64,
    weight: f64,
}

/// What is known of the heaviest way from a node to the chosen element.
#[derive(Clone, Copy, Default)]
pub(super) struct Exposure {
    weight: f64,
    pub by: Option<Cancelling>,
}

impl Exposure {
    /// That of an operand of `reader`, whose exposure this is. The weights are given as squares.
    pub fn before(self, graph: &Graph, reader: NodeId, [own, operand]: [f64; 2]) -> Self {
        let (own, weight) = (own.sqrt(), operand.sqrt());
        let later = self.by.filter(|later| weight >= STILL_MAGNIFIED * later.weight);
        let here = Cancelling { node: reader, factor: weight / own, weight: own };
        let is_stronger = later.is_none_or(|later| here.factor >= later.factor);
        let cancels = graph[reader].adds() && here.factor >= CANCELS;
        Self { weight, by: if cancels && is_stronger { Some(here) } else { later } }
    }

    pub fn keep_heavier(&mut self, other: Self) {
        if other.weight >= self.weight {
            *self = other;
        }
    }
}
