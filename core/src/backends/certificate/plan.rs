//! The backend plan: each node's kernel, and what its bound takes on trust.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::backends::operations::{last_operation, loading};
use crate::backends::profile::{Direction, Function, MultiplyAdd, Order, Profile, Underflow};
use crate::graph::primitive::Kernel;
use crate::graph::{Constant, Elementwise, Graph, NodeId, Op, Reduction, Role};

/// Something that a bound assumes of the backend, and that no checker can see for itself.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Assumption {
    /// Arithmetic and conversions round as IEEE 754 says, in the profile's formats.
    Rounding,
    /// Subnormal numbers are not flushed to zero.
    GradualUnderflow,
    /// Terms are added in the profile's one order.
    SummationOrder,
    /// A matrix product does not round its products.
    FusedMultiplyAdd,
    /// A matrix product's accumulator rounds to nearest.
    NearestAccumulation,
    /// A matrix product or a convolution adds up the products of its operands, and does not use
    /// Winograd's, Strassen's or Fourier's method.
    DirectProduct,
    /// A division does not multiply by a reciprocal.
    TrueDivision,
    /// An elementary function is correctly rounded.
    CorrectlyRoundedFunction,
    /// A function has the accuracy that the profile states, which no standard promises.
    StatedAccuracy,
    /// A composite is computed by Ulpine's formula, or a rewriting of it that the profile names.
    Formula,
    /// A quantized kernel computes what Ulpine's does.
    QuantizedKernel,
}

impl Assumption {
    pub(super) const ALL: [Self; 11] = [
        Self::Rounding,
        Self::GradualUnderflow,
        Self::SummationOrder,
        Self::FusedMultiplyAdd,
        Self::NearestAccumulation,
        Self::DirectProduct,
        Self::TrueDivision,
        Self::CorrectlyRoundedFunction,
        Self::StatedAccuracy,
        Self::Formula,
        Self::QuantizedKernel,
    ];
}

/// Its name in JSON.
impl fmt::Display for Assumption {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// The kernel that computes node `id`, and what `profile` assumes of it.
pub(super) fn kernel(graph: &Graph, id: NodeId, profile: &Profile) -> (String, Vec<Assumption>) {
    use Assumption as A;
    let gradual = (A::GradualUnderflow, profile.underflow == Underflow::Gradual);
    let rounds = [(A::Rounding, true), gradual];
    let ordered = (A::SummationOrder, profile.order != Order::Any);
    let accuracy = |function, otherwise| {
        (if profile.accuracy.contains_key(&function) { A::StatedAccuracy } else { otherwise }, true)
    };
    let of = |function: Function, otherwise| {
        (function.to_string(), vec![gradual, accuracy(function, otherwise)])
    };
    let composed = |function: Function| {
        (function.to_string(), vec![(A::Formula, true), accuracy(function, A::Formula)])
    };
    let named = |name: &str, assumed: &[(A, bool)]| (name.to_owned(), assumed.to_vec());
    let view = || named("view", &[]);
    let in_order = |name| named(name, &[rounds[0], gradual, ordered]);
    let of_map = |op: Elementwise| match op.kernel() {
        Kernel::Exact(name) => named(name, &[gradual]),
        Kernel::Cast => named("cast", &rounds),
        Kernel::Sum => named("add", &rounds),
        Kernel::Product => named("multiply", &rounds),
        Kernel::Quotient => {
            let (name, mut assumed) = of(Function::Divide, A::Rounding);
            assumed.push((A::TrueDivision, !profile.algorithms.reciprocal));
            (name, assumed)
        }
        Kernel::Root => of(Function::Sqrt, A::Rounding),
        Kernel::Library(library) => of(library.function, A::CorrectlyRoundedFunction),
    };
    let (name, assumed) = match &graph[id].op {
        Op::Constant(index) if profile.algorithms.stepwise_constants => {
            let of_steps = steps(&graph.constants[*index]).into_iter().flat_map(|op| of_map(op).1);
            named("load", &Vec::from_iter(of_steps.chain(rounds)))
        }
        loading!() => named("load", &rounds),
        Op::MatMul(_) => {
            let fused = (A::FusedMultiplyAdd, profile.multiply_add == MultiplyAdd::Fused);
            let nearest = (A::NearestAccumulation, profile.accumulation == Direction::Nearest);
            let direct = (A::DirectProduct, true);
            named("matmul", &[rounds[0], gradual, ordered, fused, nearest, direct])
        }
        Op::Fold(window) if window.taps == 1 => named("copy", &[]),
        Op::Reduce(Reduction::Sum, _) | Op::Scatter | Op::Fold(_) => in_order("sum"),
        Op::Reduce(Reduction::Peak, _) => named("maximum", &[gradual]),
        Op::Broadcast | Op::Permute(_) | Op::Reshape => view(),
        Op::Window(_) | Op::Concat(_) | Op::Gather => named("copy", &[]),
        Op::OneHot(_) | Op::Equals(_) => named("compare_integers", &[]),
        Op::StandIn(_) => named("quantized", &[gradual, (A::QuantizedKernel, true)]),
        Op::Composite(composite) => match composite.role {
            Role::Plain | Role::Confined | Role::Seamless | Role::OwnFormula => view(),
            Role::RunningSum { .. } => in_order("sum"),
            Role::OtherFormula => named("formula", &[(A::Formula, true)]),
            Role::Product => in_order("product"),
            Role::Interpolation => {
                named("interpolation", &[rounds[0], gradual, (A::Formula, true)])
            }
            Role::Approximated(function) => composed(function),
            Role::Softmax => composed(Function::Softmax),
            Role::LogSoftmax | Role::CrossEntropy => composed(Function::LogSoftmax),
            Role::Projection | Role::SumOfPowers | Role::RunningScale | Role::Mask => view(),
            Role::Mean | Role::Variance | Role::Normalised => composed(Function::Normalisation),
        },
        Op::Map(op) => of_map(*op),
    };
    (name, A::ALL.into_iter().filter(|&one| assumed.contains(&(one, true))).collect())
}

/// The primitives whose accuracy the steps of `constant` have.
fn steps(constant: &Constant) -> Vec<Elementwise> {
    let Some((op, operands)) = last_operation(constant) else { return Vec::new() };
    operands.into_iter().flat_map(steps).chain([op]).collect()
}
