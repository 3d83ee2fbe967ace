//! Collects what each node did to the element, and groups it as users think of it.

use super::exposure::Cancelling;
use super::{Blame, Branch, Cancellation, LayerShare, Origin, Share};
use crate::graph::primitive::describe;
use crate::graph::{Graph, Node, NodeId};
use crate::numbers::ball::power_of_two;
use crate::support::order::{Map, largest_first, sort};

/// A share below this part of the largest is of the size of the estimate's own error.
const NEGLIGIBLE: f64 = power_of_two(-20);

pub(super) struct Ledger {
    /// Computed − exact, for the chosen element.
    pub error: f64,
    charges: Vec<Charge>,
    /// The number of elements and their effect, by node and whether the result jumps.
    branches: Map<(NodeId, bool), (usize, f64)>,
}

struct Charge {
    node: NodeId,
    origin: Origin,
    effect: f64,
    exposed_by: Option<Cancelling>,
}

impl Ledger {
    pub fn new(error: f64) -> Self {
        Self { error, charges: Vec::new(), branches: Map::default() }
    }

    pub fn charge(&mut self, node: NodeId, origin: Origin, effect: f64, by: Option<Cancelling>) {
        if effect != 0.0 {
            self.charges.push(Charge { node, origin, effect, exposed_by: by });
        }
    }

    /// Counts one element that took the other side.
    pub fn branch(&mut self, node: NodeId, effect: f64, jumps: bool) {
        let (count, sum) = self.branches.entry((node, jumps), Default::default);
        (*count, *sum) = (*count + 1, *sum + effect);
    }

    /// Fills in the estimates of `blame`.
    pub fn close(mut self, graph: &Graph, blame: &mut Blame) {
        if !self.error.is_finite() {
            return;
        }
        blame.error = Some(self.error);
        blame.shares = self.shares(graph);
        blame.layers = layers(&blame.shares);
        blame.branches = self.branches(graph);
        let jumps = blame.branches.iter().filter(|branch| branch.jumps).map(|branch| branch.effect);
        let explained: f64 = blame.layers.iter().map(|layer| layer.effect).chain(jumps).sum();
        blame.unexplained = self.error - explained;
    }

    fn shares(&mut self, graph: &Graph) -> Vec<Share> {
        // A group takes the cancellation of its largest member.
        sort(&mut self.charges, |charge| largest_first(charge.effect));
        let mut groups = Map::default();
        for &Charge { node, origin, effect, exposed_by } in &self.charges {
            let node = &graph[node];
            let (operation, place) = node.name_and_place();
            let share = groups.entry((identity(node), origin), || Share {
                operation: operation.into(),
                place: place.cloned(),
                origin,
                effect: 0.0,
                cancellation: exposed_by.map(|by| Cancellation {
                    operation: describe(&graph[by.node].op),
                    place: graph[by.node].place.clone(),
                    factor: by.factor,
                }),
            });
            share.effect += effect;
        }
        let mut shares: Vec<Share> = values(groups);
        sort(&mut shares, |share| largest_first(share.effect));
        let signed = shares.iter().find(|share| share.origin != Origin::Declared);
        let largest = signed.map_or(0.0, |share| share.effect.abs());
        // Where large shares cancel, the small ones make up the error.
        let least =
            NEGLIGIBLE * if self.error == 0.0 { largest } else { largest.min(self.error.abs()) };
        shares.retain(|share| share.effect.abs() > least);
        shares
    }

    fn branches(&self, graph: &Graph) -> Vec<Branch> {
        let mut groups = Map::default();
        for &((node, jumps), (count, effect)) in self.branches.iter() {
            let Node { op, place, .. } = &graph[node];
            let none = || Branch {
                operation: describe(op),
                place: place.clone(),
                count: 0,
                effect: 0.0,
                jumps,
            };
            let branch = groups.entry(identity(&graph[node]), none);
            (branch.count, branch.effect) = (branch.count + count, branch.effect + effect);
        }
        let mut branches: Vec<Branch> = values(groups);
        sort(&mut branches, |branch| largest_first(branch.effect));
        branches
    }
}

fn layers(shares: &[Share]) -> Vec<LayerShare> {
    let mut groups = Map::default();
    for share in shares.iter().filter(|share| share.origin != Origin::Declared) {
        let place = share.place.as_ref();
        let layer = place.map_or(&*share.operation, |own| own.module().unwrap_or(&own.layer));
        let pass = place.map(|own| own.pass);
        let none = || LayerShare { layer: layer.into(), pass, effect: 0.0 };
        groups.entry((layer, pass.map(|pass| pass as u8)), none).effect += share.effect;
    }
    let mut layers: Vec<LayerShare> = values(groups);
    sort(&mut layers, |layer| largest_first(layer.effect));
    layers
}

/// All that a user is shown of a node.
fn identity(node: &Node) -> impl Ord {
    let place = &node.place;
    let line = (place.location.file(), place.location.line());
    (node.name_and_place().0, &*place.layer, place.within, line, place.pass as u8)
}

fn values<K: Ord, V>(groups: Map<K, V>) -> Vec<V> {
    let mut values = Vec::new();
    for (_, value) in groups.into_entries() {
        values.push(value);
    }
    values
}
