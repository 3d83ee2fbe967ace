//! Finds the tensors that are never held whole, because their readers make them a part at a time.
//!
//! The windows of a convolution or a pool, and the gradient of a large weight, are many times larger
//! than what they are made from. No primitive rounds differently for being cut, so the bits stay.

use num_integer::gcd;

use super::plan::{Access, Plan, Step};
use crate::graph::primitive::layout::Strided;
use crate::graph::{Few, Graph, NodeId, Op};

/// A part has at least this many elements, and a deferred tensor has several parts.
const PART: usize = 1 << 15;
const FEWEST_PARTS: usize = 4;
/// A deferred tensor is at least this many times as large as each held one that it is made from.
const SWELLING: usize = 3;
/// Each part of a product prepares one factor anew, so it is this many times as large as that factor.
const OVER_FACTOR: usize = 8;

/// How a step that reads deferred tensors is cut. That never depends on the number of threads.
#[derive(Clone)]
pub(super) struct Cut {
    /// The step's result and all that it makes consist of so many equal blocks.
    pub blocks: usize,
    /// The deferred tensors, each with the fewest elements that are worth making of it at once.
    made: Vec<(NodeId, usize)>,
    /// What those are made from.
    pub held: Vec<NodeId>,
}

impl Cut {
    /// The blocks in one part.
    pub fn at_once(&self, graph: &Graph) -> usize {
        let largest = self.made.iter().map(|made| graph[made.0].len()).max().unwrap_or(1);
        let blocks_for = |elements: usize, len: usize| elements.div_ceil(len / self.blocks);
        let each = self.made.iter().map(|&(id, least)| blocks_for(least, graph[id].len()));
        each.fold(blocks_for(PART, largest), usize::max).min(self.blocks)
    }

    /// The elements that one part makes.
    pub fn elements(&self, graph: &Graph) -> usize {
        let block: usize = self.made.iter().map(|made| graph[made.0].len() / self.blocks).sum();
        block * self.at_once(graph)
    }
}

impl Plan {
    /// Defers what it can, from the last step back, so that a reader is settled before its operands.
    pub(super) fn defer(&mut self, graph: &Graph) {
        let is_swollen = self.swollen(graph);
        if !is_swollen.contains(&true) {
            return;
        }
        let mut readers: Vec<Few<(NodeId, usize)>> = vec![Few::new(); graph.nodes.len()];
        for &id in self.steps.iter().flat_map(Step::members) {
            self.reads[id].iter().enumerate().for_each(|(k, read)| readers[read.0].push((id, k)));
        }
        self.cuts.resize(self.steps.len(), None);
        // For each deferred tensor, a step for each time that it is made.
        let mut makers: Vec<Vec<usize>> = vec![Vec::new(); graph.nodes.len()];
        for step in (0..self.steps.len()).rev() {
            if let &[id] = self.steps[step].members()
                && is_swollen[id]
                && let Some(own) = self.try_deferring(graph, id, &readers[id], &makers)
            {
                readers[id].iter().for_each(|&(by, k)| self.reads[by][k].1 = Access::Deferred);
                (self.steps[step], makers[id]) = (Step::Deferred(id), own);
            }
        }
        for (step, cut) in self.cuts.iter_mut().enumerate() {
            let Some(Cut { made, held, .. }) = cut else { continue };
            let reads = made.iter().flat_map(|made| &self.reads[made.0]);
            held.extend(reads.filter(|read| read.1 == Access::Whole).map(|read| read.0));
            held.iter().for_each(|&id| self.last_read[id] = self.last_read[id].max(step));
        }
    }

    /// Which nodes are far larger than what they come from.
    fn swollen(&self, graph: &Graph) -> Vec<bool> {
        let mut sources: Vec<Option<usize>> = Vec::new();
        for step in &self.steps {
            let &[id] = step.members() else { continue };
            let node = &graph[id];
            let swells = match node.op {
                Op::Window(_) | Op::Fold(_) | Op::Broadcast | Op::MatMul(_) | Op::Scatter => true,
                Op::Permute(_) => transposes(graph, id, self.reads[id][0].0),
                _ => false,
            };
            if swells && node.len() >= FEWEST_PARTS * PART {
                sources.resize(graph.nodes.len(), None);
                let size = |read: &(NodeId, Access)| sources[read.0].unwrap_or(graph[read.0].len());
                let largest = self.reads[id].iter().map(size).max();
                sources[id] = largest.filter(|largest| SWELLING * largest <= node.len());
            }
        }
        sources.iter().map(Option::is_some).collect()
    }

    /// If every reader can make `id` in parts, adds it to their cuts, and gives their steps.
    fn try_deferring(
        &mut self,
        graph: &Graph,
        id: NodeId,
        readers: &[(NodeId, usize)],
        makers: &[Vec<usize>],
    ) -> Option<Vec<usize>> {
        let is_transposed = matches!(readers, &[(by, _)] if transposes(graph, by, id));
        let (blocks, least) = self.own_blocks(graph, id, is_transposed)?;
        let mut steps: Vec<(usize, usize)> = Vec::new();
        for &(by, k) in readers {
            let step = self.step_of[by]?;
            let own = if makers[by].is_empty() { &[step] } else { &makers[by][..] };
            if is_transposed || self.reads[by][k].1 == Access::Aligned {
                // The members of a chain share what it makes.
                steps.extend(Some((own[0], blocks)).filter(|own| !steps.contains(own)));
            } else {
                let shared = gcd(blocks, blocks_of_operand(graph, by, k)?);
                steps.extend(own.iter().map(|&step| (step, shared)));
            }
        }
        let is_copy = matches!(graph[id].op, Op::Window(_) | Op::Broadcast);
        let may_repeat = is_copy && !self.is_watched[id];
        let common = |&(step, blocks): &(usize, usize)| {
            self.cuts[step].as_ref().map_or(blocks, |cut| gcd(cut.blocks, blocks))
        };
        let blocks = steps.iter().map(common).fold(0, gcd);
        if self.last_read[id] == usize::MAX
            || (steps.len() != 1 && !may_repeat)
            || blocks < FEWEST_PARTS
            || FEWEST_PARTS * least > graph[id].len()
        {
            return None;
        }
        for &(step, _) in &steps {
            let cut = self.cuts[step].get_or_insert(Cut { blocks, made: vec![], held: vec![] });
            cut.blocks = blocks;
            cut.made.push((id, least));
        }
        Some(steps.into_iter().map(|own| own.0).collect())
    }

    /// Into how many blocks `id` can be cut, and the fewest elements that are worth making at once.
    fn own_blocks(&self, graph: &Graph, id: NodeId, is_transposed: bool) -> Option<(usize, usize)> {
        let node = &graph[id];
        match (&node.op, blocks_of_operand(graph, id, 0)) {
            // A watcher expects the product's own order.
            _ if is_transposed && self.is_watched[id] => None,
            (_, Some(blocks)) => Some((blocks, 1)),
            (Op::Broadcast | Op::Permute(_), _) => Some((node.len(), 1)),
            (Op::Scatter, _) if node.dims[0] == 1 => Some((node.dims[1], 1)),
            (Op::MatMul(_), _) => {
                let side = usize::from(is_transposed);
                let (lines, other) = (node.dims[node.dims.len() - 2 + side], node.args[1 - side]);
                Some((lines, OVER_FACTOR * graph[other].len()))
            }
            _ => None,
        }
    }
}

/// If each block of `id` needs only the same block of its operand `k`, how many there are.
pub(super) fn blocks_of_operand(graph: &Graph, id: NodeId, k: usize) -> Option<usize> {
    let node = &graph[id];
    let dims = &graph[node.args[k]].dims;
    match &node.op {
        Op::Reduce(_, axes) => Some(dims[..axes.start].iter().product()),
        Op::Window(_) | Op::Fold(_) if k == 0 => Some(dims[0]),
        Op::MatMul(_) => Some(dims[..dims.len() - 2].iter().product()).filter(|&batch| batch > 1),
        _ => None,
    }
}

/// Whether `by` is the transposition of `id`, and that is a single matrix product.
fn transposes(graph: &Graph, by: NodeId, id: NodeId) -> bool {
    let (Op::Permute(_), Op::MatMul(_), &[.., rows, cols]) =
        (&graph[by].op, &graph[id].op, &graph[id].dims[..])
    else {
        return false;
    };
    let view = Strided::of(&graph[by], graph).and_then(|view| view.lies_by_columns([cols, rows]));
    rows * cols == graph[id].len() && view == Some(true)
}
