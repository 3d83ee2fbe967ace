//! The primitives: for each, its value, its derivative and its enclosure rule.
//!
//! Every bound in the library rests on these rules and on nothing else. In the derivations,
//! `a` is an exact operand and `â` the midpoint of its ball, with |a − â| ≤ `ra`.

mod arithmetic;
mod branch;
mod factor;
mod function;
mod known;
pub(crate) mod layout;
pub(crate) mod matmul;
mod sizes;
#[cfg(test)]
mod tests;
pub(crate) mod window;

pub(crate) use arithmetic::Scale;
pub(crate) use known::known_of_nodes;

use crate::graph::{Elementwise, Op, Reduction, Var};
use crate::numbers::ball::{Ball, Known};
use crate::numbers::scalar::Scalar;

pub(crate) type SliceFn<T> = fn(&[T], &mut [T]);

/// An elementwise primitive of `N` operands.
pub(crate) trait Rule<const N: usize> {
    /// The name in messages.
    const NAME: &'static str;

    /// A vectorised loop with the bits of [`Rule::value`], where that would not vectorise.
    const F32_SLICE: Option<SliceFn<f32>> = None;

    /// Whether its only effect is to round to another format.
    const IS_CAST: bool = false;

    /// Whether, for finite operands that are f32s, an enclosure's value is an f32 only if it is exact.
    ///
    /// f64 holds the 48 bits of their product. Where such a product differs from an f32, it does so
    /// by over 2^-49 of itself. So no inexact quotient or root is within an f64's rounding of one.
    /// An infinite product or quotient needs no charge, since its spread is not finite.
    const SHOWS_ROUNDING_IN_F32: bool = false;

    /// The result, rounded once.
    fn value<S: Scalar>(x: [&S; N]) -> S;

    /// The cotangent of each operand, given the result `y` and its cotangent `g`.
    fn derivative(x: [Var; N], y: Var, g: Var) -> [Option<Var>; N];

    /// Where the exact result lies. Written without branches, so that loops over it vectorise.
    fn enclose(x: [Ball; N], known: [Known; N]) -> Enclosure;

    /// What holds of the exact result whatever the inputs are.
    fn known(_x: [Known; N]) -> Known {
        Known::NOTHING
    }
}

/// The exact result is within `rounding + spread` of `value`.
#[derive(Clone, Copy)]
pub(crate) struct Enclosure {
    /// The primitive at the midpoints, rounded to f64.
    pub value: f64,
    /// What that rounding lost, at most; 0 if it was exact.
    pub rounding: f64,
    /// How far the operands' radii can move the result.
    pub spread: f64,
}

/// Code that is generic over the primitive, so that each gets a loop of its own.
pub(crate) trait WithRule {
    type Output;

    fn run<const N: usize, R: Rule<N>>(self) -> Self::Output;
}

pub(crate) fn dispatch<W: WithRule>(op: Elementwise, with: W) -> W::Output {
    match op {
        Elementwise::Neg => with.run::<1, arithmetic::Neg>(),
        Elementwise::Cast(_) => with.run::<1, arithmetic::Cast>(),
        Elementwise::Abs => with.run::<1, branch::Abs>(),
        Elementwise::Add => with.run::<2, arithmetic::Add>(),
        Elementwise::Sub => with.run::<2, arithmetic::Sub>(),
        Elementwise::Mul => with.run::<2, arithmetic::Mul>(),
        Elementwise::Div => with.run::<2, arithmetic::Div>(),
        Elementwise::Square => with.run::<1, arithmetic::Square>(),
        Elementwise::Sqrt => with.run::<1, arithmetic::Sqrt>(),
        Elementwise::Exp => with.run::<1, function::Exp>(),
        Elementwise::Ln => with.run::<1, function::Ln>(),
        Elementwise::ExpM1 => with.run::<1, function::ExpM1>(),
        Elementwise::Ln1p => with.run::<1, function::Ln1p>(),
        Elementwise::Tanh => with.run::<1, function::Tanh>(),
        Elementwise::Erf => with.run::<1, function::Erf>(),
        Elementwise::Erfc => with.run::<1, function::Erfc>(),
        Elementwise::Sin => with.run::<1, function::Sin>(),
        Elementwise::Cos => with.run::<1, function::Cos>(),
        Elementwise::RoundEven => with.run::<1, branch::RoundEven>(),
        Elementwise::Floor => with.run::<1, branch::Floor>(),
        Elementwise::Relu => with.run::<1, branch::Relu>(),
        Elementwise::Max => with.run::<2, branch::Max>(),
        Elementwise::Greater => with.run::<2, branch::Greater>(),
        Elementwise::Select => with.run::<3, branch::Select>(),
    }
}

/// The operation's name in messages.
pub(crate) fn describe(op: &Op) -> &'static str {
    match op {
        Op::Map(op) => name(*op),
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

pub(crate) fn name(op: Elementwise) -> &'static str {
    struct Name;
    impl WithRule for Name {
        type Output = &'static str;

        fn run<const N: usize, R: Rule<N>>(self) -> &'static str {
            R::NAME
        }
    }
    dispatch(op, Name)
}

/// The first `N` of `items`.
#[inline(always)]
pub(crate) fn operands<T: Copy, const N: usize>(items: &[T]) -> [T; N] {
    *items.first_chunk().expect("a node has as many operands as its primitive takes")
}
