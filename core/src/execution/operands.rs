//! Which elements an element is computed from.

use super::Run;
use crate::graph::primitive::Structure;
use crate::graph::{Node, NodeId, Op};

/// A node, and a position in it.
pub(crate) type Position = (NodeId, usize);

impl<'a> Run<'a> {
    pub fn structure(&self, node: &Node) -> Structure<'a> {
        Structure::of(node, self.graph, &|id| self.integers(id).1)
    }

    /// The elements that element `index` of node `id` is computed from, in the order of its terms.
    pub fn operand_elements(&self, id: NodeId, index: usize) -> Vec<Position> {
        self.operands_by(&self.structure(&self.graph[id]), (id, index))
    }

    /// The same, for a caller that keeps the node's `structure`.
    pub(super) fn operands_by(
        &self,
        structure: &Structure,
        (id, index): Position,
    ) -> Vec<Position> {
        let (node, args) = (&self.graph[id], &self.graph[id].args);
        match *structure {
            Structure::Leaf => vec![],
            Structure::Copy(ref map) => {
                let stretch = map.stretch(index);
                vec![(args[stretch.operand], stretch.start)]
            }
            Structure::Folded(ref map) => {
                map.showing(index).iter().map(|&i| (args[0], i)).collect()
            }
            Structure::InPlace => {
                let read = if matches!(node.op, Op::Map(_)) { args.len() } else { 1 };
                args[..read].iter().map(|&arg| (arg, index)).collect()
            }
            Structure::Product([ta, tb]) => {
                let (m, n) = (node.dims[node.dims.len() - 2], node.dims[node.dims.len() - 1]);
                let k = self.graph[args[0]].len() / (node.len() / n);
                let (batch, row, col) = (index / (m * n), index / n % m, index % n);
                let a = |i| batch * m * k + if ta { i * m + row } else { row * k + i };
                let b = |i| batch * k * n + if tb { col * k + i } else { i * n + col };
                (0..k).flat_map(|i| [(args[0], a(i)), (args[1], b(i))]).collect()
            }
        }
    }

    /// Walks back from `here` for as long as `blames` picks one of an element's operands.
    pub fn walk_back(
        &self,
        mut here: Position,
        blames: &dyn Fn(Position, &[Position]) -> Option<Position>,
    ) -> Position {
        while let Some(earlier) = blames(here, &self.operand_elements(here.0, here.1)) {
            here = earlier;
        }
        here
    }
}
