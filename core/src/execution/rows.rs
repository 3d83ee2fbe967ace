//! Finds the parts of a graph that can run a few rows of the batch at a time.
//!
//! A batch of activations is often far larger than the cache, and a few rows of it are not. No
//! primitive rounds differently for that, so the bits stay the same.

use smallvec::smallvec;

use crate::graph::{Few, Graph, Kind, Node, NodeId, Op};
use crate::support::key::Role;
use crate::support::order::Map;

/// The batch is cut so that its largest tensor has at least this many bytes in each part.
const PART_BYTES: usize = 288 << 10;

/// The rest of the graph is planned anew after each region.
const MAX_REGIONS: usize = 64;

/// Nodes that run once for each part of the batch, as a graph of one part's size.
#[derive(Default)]
pub(super) struct Region {
    pub graph: Graph,
    /// Its nodes that are given: the outer node that each is, and whether only one part of it.
    pub inputs: Vec<(NodeId, NodeId, bool)>,
    /// Its node for each outer node that it computes.
    pub members: Map<NodeId, NodeId>,
}

/// Regions in order. The other nodes are evaluated whole, when a region or the caller needs them.
pub(super) struct Regions {
    pub parts: usize,
    pub regions: Vec<Region>,
    pub region_of: Vec<Option<usize>>,
}

impl Regions {
    /// `None` if the batch is not worth cutting.
    pub fn find(graph: &Graph, kept: &[NodeId], element_size: usize) -> Option<Self> {
        let is_input =
            |node: &Node| matches!(&node.op, Op::Source(key, _) if key.role() == Role::Input);
        let rows = *graph.nodes.iter().find(|node| is_input(node))?.dims.first()?;
        let has_rows = |node: &&Node| node.dims.first() == Some(&rows) && !node.is_stored();
        let largest = graph.nodes.iter().filter(has_rows).map(Node::len).max()? * element_size;
        let parts = (4..=rows.min(largest / PART_BYTES)).rev().find(|parts| rows % parts == 0)?;

        // How many regions must be finished before each node, and which region it is in.
        let mut after = vec![0; graph.nodes.len()];
        let mut region_of: Vec<Option<usize>> = vec![None; graph.nodes.len()];
        let mut in_batch: Vec<bool> = graph.nodes.iter().map(is_input).collect();
        let mut found = Self { parts, regions: Vec::new(), region_of: Vec::new() };
        let mut weights = 0;
        for id in
            graph.ancestors(kept.iter().copied()).into_iter().filter(|&id| graph.holder(id) == id)
        {
            let node = &graph[id];
            let args: Few<NodeId> = node.args.iter().map(|&arg| graph.holder(arg)).collect();
            let cuts = cuts(graph, node, parts)
                .filter(|cuts| args.iter().zip(cuts).any(|(&arg, &cut)| cut && in_batch[arg]));
            let joins = |k: usize| cuts.as_ref().is_some_and(|cuts| cuts[k]);
            let earliest = |(k, &arg): (usize, &NodeId)| {
                region_of[arg].map_or(after[arg], |own| own + usize::from(!joins(k)))
            };
            after[id] = args.iter().enumerate().map(earliest).max().unwrap_or(0);
            in_batch[id] |= cuts.is_some()
                || args.iter().any(|&arg| graph[arg].kind == Kind::Int)
                    && !matches!(node.op, Op::Scatter);
            if let Some(cuts) = cuts {
                region_of[id] = Some(after[id]);
                found.regions.resize_with(found.regions.len().max(after[id] + 1), Region::default);
                let region = &mut found.regions[after[id]];
                let (known, member) = (region.inputs.len(), region.add(graph, node, &cuts, parts));
                region.members.entry(id, || member);
                let whole = region.inputs[known..].iter().filter(|input| !input.2);
                weights += whole.map(|input| graph[input.1].len() * element_size).sum::<usize>();
            }
            // Each part reads the weights anew, which costs more than it saves unless they stay cached.
            if weights > PART_BYTES || found.regions.len() > MAX_REGIONS {
                return None;
            }
        }
        Some(Self { region_of, ..found })
    }
}

impl Region {
    fn push(&mut self, node: Node) -> NodeId {
        self.graph.nodes.push(node);
        self.graph.nodes.len() - 1
    }

    /// Adds one part of `node`.
    fn add(&mut self, outer: &Graph, node: &Node, cuts: &[bool], parts: usize) -> NodeId {
        let args = node.args.iter().zip(cuts).map(|(&arg, &cut)| {
            let holder = self.operand(outer, outer.holder(arg), cut, parts);
            let dims =
                if cut { one_part(&outer[arg].dims, parts) } else { outer[arg].dims.clone() };
            self.push(Node { op: Op::Reshape, args: smallvec![holder], dims, ..outer[arg].clone() })
        });
        let args = args.collect();
        self.push(Node { args, dims: one_part(&node.dims, parts), ..node.clone() })
    }

    fn operand(&mut self, outer: &Graph, id: NodeId, cut: bool, parts: usize) -> NodeId {
        let node = &outer[id];
        let given =
            self.inputs.iter().find(|input| (input.1, input.2) == (id, cut)).map(|input| input.0);
        if let Some(known) = self.members.get(&id).copied().or(given) {
            return known;
        }
        // Repeating a bias for one part is cheaper than reading a part of it repeated for all.
        if let Some(cuts) =
            cuts(outer, node, parts).filter(|_| cut && matches!(node.op, Op::Broadcast))
        {
            return self.add(outer, node, &cuts, parts);
        }
        let dims = smallvec![node.len() / if cut { parts } else { 1 }];
        let own = self.push(Node { op: Op::Given, args: Few::new(), dims, ..node.clone() });
        self.inputs.push((own, id, cut));
        own
    }
}

fn leading_axis(dims: &[usize]) -> Option<usize> {
    dims.iter().position(|&length| length > 1)
}

fn one_part(dims: &[usize], parts: usize) -> Few<usize> {
    let axis = leading_axis(dims);
    dims.iter()
        .enumerate()
        .map(|(i, &length)| if Some(i) == axis { length / parts } else { length })
        .collect()
}

/// If each part of `node` needs only the same part of some operands and all of the others, which
/// operands are cut.
fn cuts(graph: &Graph, node: &Node, parts: usize) -> Option<Vec<bool>> {
    let axis = leading_axis(&node.dims).filter(|&axis| node.dims[axis].is_multiple_of(parts))?;
    let (rank, first) = (node.dims.len(), &graph[*node.args.first()?].dims);
    let all = vec![true; node.args.len()];
    match &node.op {
        Op::Map(_) => Some(all),
        Op::Broadcast => {
            Some(vec![(axis + first.len()).checked_sub(rank).is_some_and(|own| first[own] > 1)])
        }
        Op::Permute(order) if leading_axis(first) == Some(order[axis]) => Some(all),
        Op::Reduce(_, axes) if axis < axes.start => Some(all),
        Op::Concat(along) if axis < *along => Some(all),
        Op::Window(window) | Op::Fold(window) if axis == 0 || (axis == 2 && window.taps == 1) => {
            Some((0..node.args.len()).map(|arg| arg == 0).collect())
        }
        Op::MatMul(_) if axis < rank - 2 => Some(all),
        Op::MatMul([false, _]) if axis == rank - 2 => Some(vec![true, false]),
        _ => None,
    }
}
