//! The primitives. Each has one home, where its value, its derivative and its rules stand together.
//!
//! [`elementwise`] lists those that work element by element, and [`Rule`] says what each must give.
//! In the derivations, `a` is an exact operand and `â` the midpoint of its ball, or in a span the
//! computed operand. They are at most `ra` apart.

mod arithmetic;
mod branch;
mod elementwise;
mod factor;
mod function;
mod index_map;
mod known;
pub(crate) mod layout;
pub(crate) mod matmul;
mod rule;
pub(crate) mod secant;
mod sizes;
mod smooth;
#[cfg(test)]
mod tests;
pub(crate) mod window;

pub(crate) use arithmetic::Scale;
pub(crate) use elementwise::{Elementwise, WithRule, dispatch, homes, operands, with_rule};
pub(crate) use index_map::{IndexMap, Repeats, Reversible, Structure};
pub(crate) use known::known_of_nodes;
pub(crate) use rule::{Enclosure, Kernel, Library, Rule, SliceFn};

use crate::graph::{Op, Reduction};

/// The operation's name in messages.
pub(crate) fn describe(op: &Op) -> &'static str {
    match op {
        Op::Map(op) => op.name(),
        Op::MatMul(_) => "a matrix product",
        Op::Reduce(Reduction::Sum, _) | Op::Scatter | Op::Fold(_) => "a sum",
        Op::Reduce(Reduction::Peak, _) => "a maximum",
        Op::StandIn(kernel) => kernel.name(),
        Op::Source(..) | Op::Given => "a stored tensor",
        Op::Literal(_) | Op::Constant(_) => "a constant",
        Op::OneHot(_) | Op::Equals(_) => "a comparison of integers",
        Op::Broadcast | Op::Permute(_) | Op::Reshape => "a view",
        Op::Composite(_) => "a built-in",
        Op::Window(_) | Op::Concat(_) | Op::Gather => "a copy",
    }
}
