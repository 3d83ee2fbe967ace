//! Puts the nodes of a file in an order in which they can be evaluated.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};

use super::node::Node;
use super::{OnnxModel, Outcome, quoted};

/// The `nodes` of `model`, with each after those that it reads, and otherwise in the file's order.
pub(super) fn in_order(nodes: Vec<Node>, model: &OnnxModel) -> Outcome<Vec<Node>> {
    let weights = model.initializers.iter().chain(&model.constants).map(|(name, _)| name);
    let given = model.inputs.iter().map(|input| &input.name).chain(weights);
    let mut makers: HashMap<&str, Option<usize>> = HashMap::new();
    let made = nodes.iter().enumerate().flat_map(|(index, node)| {
        node.outputs.iter().filter(|name| !name.is_empty()).map(move |name| (&**name, Some(index)))
    });
    for (name, maker) in given.map(|name| (&**name, None)).chain(made) {
        if makers.insert(name, maker).is_some() {
            return Err(format!("two values are called {}", quoted(name)));
        }
    }
    if let Some(output) = model.outputs.iter().find(|own| !makers.contains_key(&*own.name)) {
        return Err(format!("nothing gives the output {}", quoted(&output.name)));
    }

    let (mut readers, mut waits) = (vec![Vec::new(); nodes.len()], vec![0_usize; nodes.len()]);
    for (index, node) in nodes.iter().enumerate() {
        for name in node.inputs.iter().filter(|name| !name.is_empty()) {
            let unknown = || {
                format!("node {} reads {}, which nothing gives", quoted(&node.name), quoted(name))
            };
            if let Some(maker) = *makers.get(&**name).ok_or_else(unknown)? {
                readers[maker].push(index);
                waits[index] += 1;
            }
        }
    }
    let mut ready: BinaryHeap<_> =
        (0..nodes.len()).filter(|&i| waits[i] == 0).map(Reverse).collect();
    let mut left: Vec<Option<Node>> = nodes.into_iter().map(Some).collect();
    let mut ordered = Vec::with_capacity(left.len());
    while let Some(Reverse(index)) = ready.pop() {
        ordered.extend(left[index].take());
        for &reader in &readers[index] {
            waits[reader] -= 1;
            ready.extend((waits[reader] == 0).then_some(Reverse(reader)));
        }
    }
    match left.iter().flatten().next() {
        Some(node) => {
            Err(format!("the graph has a cycle, at or before node {}", quoted(&node.name)))
        }
        None => Ok(ordered),
    }
}
