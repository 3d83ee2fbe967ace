//! Which tensors hold a factor that a backend may leave out of a sum's terms, and apply to the sum.
//!
//! The multiplication then rounds the total, even where it was exact for each term. So each term is
//! charged one more rounding. That and every other rounding on the way happen at another scale, where
//! half an ulp may be twice the share of a value that it is here. So each costs u times the size.

use super::Span;
use super::elementwise::power_of_two;
use crate::backends::operations::is_sum;
use crate::graph::{Elementwise, Graph, NodeId, Op};

/// The factors that a tensor was last multiplied or divided by.
#[derive(Clone, Copy, Default)]
pub(super) struct DeferredFactors {
    /// Whether one is a single number that does not depend on the inputs.
    has_number: bool,
    /// The node that applied the last one.
    last: Option<NodeId>,
}

impl DeferredFactors {
    /// Those of `id`, given the spans of its operands and the factors of the `earlier` nodes.
    pub fn of(
        graph: &Graph,
        id: NodeId,
        args: &[&[Span]],
        earlier: &[Self],
        varies: &[bool],
    ) -> Self {
        use Elementwise::{Cast, Div, Mul, Neg, Select};
        let node = &graph[id];
        let of = |arg: usize| earlier[node.args[arg]];
        let scales = match node.op {
            Op::Map(Mul) => 0..2,
            Op::Map(Div) => 1..2,
            Op::Map(Select) => return if of(1).last.is_some() { of(1) } else { of(2) },
            Op::Map(Neg | Cast(_)) => return of(0),
            _ => return if node.is_view() { of(0) } else { Self::default() },
        };
        let is_number = |&arg: &usize| {
            !varies[node.args[arg]] && graph[graph.origin(node.args[arg])].len() == 1
        };
        match scales.rev().find(is_number) {
            // It moves every ulp with the value.
            Some(arg) if power_of_two(args[arg][0]).is_some() => of(1 - arg),
            number => Self { has_number: number.is_some(), last: Some(id) },
        }
    }

    /// Whether `reader` is a sum that may be taken without one of them.
    pub fn may_follow(self, graph: &Graph, reader: NodeId) -> bool {
        let (reader, Some(last)) = (&graph[reader], self.last) else { return false };
        let is_inside = graph[last].place.is_in_same_kernel(&reader.place);
        match reader.op {
            Op::MatMul(_) => is_inside || self.has_number,
            Op::Map(_) => false,
            _ => is_inside && is_sum(&reader.op),
        }
    }
}
