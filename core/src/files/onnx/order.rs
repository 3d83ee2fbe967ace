//! Puts the nodes of a file in an order in which they can be evaluated.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap, HashMap};

use super::node::Node;
use super::{Outcome, quoted};

/// `nodes`, with each after those that it reads, and otherwise in the file's order.
///
/// A subgraph may read values that are neither `given` nor made. Those go to `captured`.
pub(super) fn in_order(
    nodes: Vec<Node>,
    given: &[&String],
    outputs: &[&String],
    captured: Option<&mut Vec<String>>,
) -> Outcome<Vec<Node>> {
    let mut makers: HashMap<&str, Option<usize>> = HashMap::new();
    let made = nodes.iter().enumerate().flat_map(|(index, node)| {
        node.outputs.iter().filter(|name| !name.is_empty()).map(move |name| (&**name, Some(index)))
    });
    for (name, maker) in given.iter().map(|name| (name.as_str(), None)).chain(made) {
        if makers.insert(name, maker).is_some() {
            return Err(format!("two values are called {}", quoted(name)));
        }
    }
    let is_unknown = |name: &&String| !makers.contains_key(name.as_str());
    let mut unknown: BTreeSet<&String> = outputs.iter().copied().filter(is_unknown).collect();
    if let (Some(output), None) = (unknown.first(), &captured) {
        return Err(format!("nothing gives the output {}", quoted(output)));
    }

    let (mut readers, mut waits) = (vec![Vec::new(); nodes.len()], vec![0_usize; nodes.len()]);
    for (index, node) in nodes.iter().enumerate() {
        for name in node.reads() {
            match makers.get(&**name) {
                Some(&Some(maker)) => {
                    readers[maker].push(index);
                    waits[index] += 1;
                }
                Some(None) => {}
                None if captured.is_some() => drop(unknown.insert(name)),
                None => {
                    let [node, name] = [&*node.name, name].map(quoted);
                    return Err(format!("node {node} reads {name}, which nothing gives"));
                }
            }
        }
    }
    if let Some(captured) = captured {
        captured.extend(unknown.into_iter().cloned());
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
