//! How accurate a value can be expected to be, and what counts as far less than that.

use crate::execution::{Machine, with_machine};
use crate::graph::{Graph, Kind, Node, Op};
use crate::numbers::ball::{Grid, power_of_two};
use crate::numbers::scalar::Engine;

/// The significant bits of the narrowest format that a value has been through.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Digits(i32);

impl Digits {
    /// What a quantizer is taken to keep.
    const QUANTIZED: Self = Self(8);

    /// The relative error of one rounding.
    pub fn unit(self) -> f64 {
        power_of_two(-self.0)
    }

    /// The relative error at which a third of the digits are gone.
    pub fn notable(self) -> f64 {
        power_of_two(self.0 / 3 - self.0)
    }

    /// The relative error at which half of them are.
    pub fn alarming(self) -> f64 {
        power_of_two(self.0 / 2 - self.0)
    }

    /// How many times larger than a sum its terms must be, for it to count as cancelling.
    pub fn cancelling(self) -> f64 {
        power_of_two((self.0 / 3).max(4))
    }
}

pub(super) fn of_nodes(graph: &Graph, engine: Engine) -> Vec<Digits> {
    let mut digits: Vec<Digits> = Vec::with_capacity(graph.nodes.len());
    for (id, node) in graph.nodes.iter().enumerate() {
        let own = match node.op {
            Op::StandIn(_) => Digits::QUANTIZED,
            _ => Digits(grid(node, engine).precision),
        };
        let floats = graph.operands(id).filter(|&arg| graph[arg].kind == Kind::Float);
        digits.push(floats.map(|arg| digits[arg]).fold(own, Digits::min));
    }
    digits
}

/// The grid that `node` rounds to.
pub(super) fn grid(node: &Node, engine: Engine) -> Grid {
    node.format.map_or(with_machine!(engine, S => S::GRID), Grid::of)
}
