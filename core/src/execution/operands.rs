//! Which elements an element is computed from.

use super::Run;
use crate::graph::primitive::{layout::Strided, window::Lines};
use crate::graph::{NodeId, Op};

impl Run<'_> {
    /// The elements that element `index` of node `id` is computed from, in the order of its terms.
    pub fn operand_elements(&self, id: NodeId, index: usize) -> Vec<(NodeId, usize)> {
        let node = &self.graph[id];
        let args = &node.args;
        match &node.op {
            Op::Source(..)
            | Op::Literal(_)
            | Op::Given
            | Op::Constant(_)
            | Op::OneHot(_)
            | Op::Equals(_) => {
                vec![]
            }
            Op::Window(window) => {
                let lines = Lines::new(*window, &self.graph[args[0]].dims);
                vec![lines.window_source(index).map_or((args[1], 0), |from| (args[0], from))]
            }
            Op::Fold(window) => {
                Lines::new(*window, &node.dims).showing(index).map(|from| (args[0], from)).collect()
            }
            Op::Concat(axis) => {
                let outer: usize = node.dims[..*axis].iter().product();
                let (row, mut position) =
                    (index / (node.len() / outer), index % (node.len() / outer));
                let part = args.iter().find_map(|&arg| {
                    let run = self.graph[arg].len() / outer;
                    let found = (position < run).then_some((arg, row * run + position));
                    position = position.saturating_sub(run);
                    found
                });
                part.into_iter().collect()
            }
            Op::Gather | Op::Scatter => {
                let (indices, inner) = (self.integers(args[1]).1, node.dims[2]);
                let (outer, own) = (index / inner / node.dims[1], index / inner % node.dims[1]);
                let row = |row| {
                    (args[0], (outer * self.graph[args[0]].dims[1] + row) * inner + index % inner)
                };
                match node.op {
                    Op::Gather => vec![row(indices[own] as usize)],
                    _ => (0..indices.len())
                        .filter(|&i| indices[i] as usize == own)
                        .map(row)
                        .collect(),
                }
            }
            Op::Reshape | Op::Composite(_) | Op::StandIn(_) => vec![(args[0], index)],
            Op::Broadcast | Op::Permute(_) => Strided::of(node, self.graph)
                .map(|view| (args[0], view.source(index)))
                .into_iter()
                .collect(),
            Op::Map(_) => args.iter().map(|&arg| (arg, index)).collect(),
            Op::Reduce(_, axes) => {
                let dims = &self.graph[args[0]].dims;
                let length: usize = dims[axes.clone()].iter().product();
                let inner: usize = dims[axes.end..].iter().product();
                let first = index / inner * length * inner + index % inner;
                (0..length).map(|i| (args[0], first + i * inner)).collect()
            }
            Op::MatMul([ta, tb]) => {
                let (m, n) = (node.dims[node.dims.len() - 2], node.dims[node.dims.len() - 1]);
                let k = self.graph[args[0]].len() / (node.len() / n);
                let (batch, row, col) = (index / (m * n), index / n % m, index % n);
                let a = |i| batch * m * k + if *ta { i * m + row } else { row * k + i };
                let b = |i| batch * k * n + if *tb { col * k + i } else { i * n + col };
                (0..k).flat_map(|i| [(args[0], a(i)), (args[1], b(i))]).collect()
            }
        }
    }
}
