//! The untyped graph that every model becomes, and how it is recorded.

mod assertion;
mod built_in;
mod choice;
mod composite;
mod constant;
mod constants;
pub(crate) mod differentiate;
mod effects;
mod extent;
pub(crate) mod formats;
mod function;
mod layout;
pub(crate) mod lower;
mod place;
pub(crate) mod primitive;
pub(crate) mod trace;
mod var;
mod window;

use std::collections::HashMap;
use std::fmt::Debug;
use std::ops::{Index, Range};
use std::sync::Arc;

pub(crate) use assertion::Assertion;
pub(crate) use built_in::{BuiltIn, Property};
#[cfg(feature = "onnx")]
pub(crate) use choice::indices_of_ranking;
pub(crate) use composite::{Composite, Derivative, Role};
pub use constant::Constant;
pub(crate) use constant::Expression;
pub(crate) use constants::Constants;
pub(crate) use effects::Effects;
pub use effects::Mode;
pub use function::Function;
#[cfg(feature = "onnx")]
pub(crate) use place::Provenance;
pub use place::{Pass, Place};
pub(crate) use primitive::Elementwise;
pub(crate) use var::MAX_ELEMENTS;
pub use var::Var;
#[cfg(feature = "onnx")]
pub(crate) use var::common_shape;
pub(crate) use window::Window;

use crate::numbers::ball::Known;
use crate::numbers::data::Approx;
use crate::numbers::float::BinaryFormat;
use crate::support::key::Key;

/// A node's position in its graph. Operands come before the nodes that use them.
pub(crate) type NodeId = usize;

/// A list that is usually short. Allocating those would be a quarter of the time of a small step.
pub(crate) type Few<T> = smallvec::SmallVec<[T; 4]>;

/// A computation, in the order in which it was recorded.
#[derive(Clone, Default)]
pub(crate) struct Graph {
    pub nodes: Vec<Node>,
    pub constants: Constants,
    /// The intermediates that the user named, with their layer paths.
    pub named: Vec<(String, NodeId)>,
    /// How often each of those names was given, which numbers its repeats.
    pub uses_of_names: HashMap<String, usize>,
    /// Tensors that are 0 wherever a derivative was taken at a kink.
    pub kinks: Vec<(NodeId, Place)>,
    pub effects: Effects,
}

impl Graph {
    /// The node whose elements `id` shares: reshapes and composites have none of their own.
    pub fn holder(&self, mut id: NodeId) -> NodeId {
        while matches!(self[id].op, Op::Reshape | Op::Composite(_)) {
            id = self[id].args[0];
        }
        id
    }

    /// The node that `id` is a [view](Node::is_view) of, or else `id`.
    pub fn origin(&self, mut id: NodeId) -> NodeId {
        while self[id].is_view() {
            id = self[id].args[0];
        }
        id
    }

    /// Whether `id` is a composite with this `role`, or repeats one by broadcasting.
    pub fn is_marked(&self, id: NodeId, role: Role) -> bool {
        let id = if matches!(self[id].op, Op::Broadcast) { self[id].args[0] } else { id };
        matches!(self[id].op, Op::Composite(own) if own.role == role)
    }

    /// The [origin](Self::origin) of every node.
    pub fn origins(&self) -> Vec<NodeId> {
        let mut origins = Vec::with_capacity(self.nodes.len());
        for (id, node) in self.nodes.iter().enumerate() {
            origins.push(if node.is_view() { origins[node.args[0]] } else { id });
        }
        origins
    }

    /// The operands, other than integers, that the value of `id` is computed from.
    pub fn operands(&self, id: NodeId) -> impl Iterator<Item = NodeId> {
        let node = &self[id];
        let read = if matches!(node.op, Op::Composite(_)) { &node.args[..1] } else { &node.args };
        read.iter().copied().filter(|&arg| self[arg].kind != Kind::Int)
    }

    /// The nodes, other than integers, that the values of `results` depend on, in order.
    pub fn ancestors(&self, results: impl IntoIterator<Item = NodeId>) -> Vec<NodeId> {
        let mut needed = vec![false; self.nodes.len()];
        results.into_iter().for_each(|id| needed[id] = true);
        for id in (0..self.nodes.len()).rev() {
            if needed[id] {
                self.operands(id).for_each(|arg| needed[arg] = true);
            }
        }
        (0..needed.len()).filter(|&id| needed[id]).collect()
    }
}

impl Index<NodeId> for Graph {
    type Output = Node;

    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[id]
    }
}

#[derive(Clone)]
pub(crate) struct Node {
    pub op: Op,
    pub args: Few<NodeId>,
    pub dims: Few<usize>,
    pub kind: Kind,
    /// The format of its result, if that is not the run's scalar.
    pub format: Option<BinaryFormat>,
    pub place: Place,
}

impl Node {
    pub fn is_stored(&self) -> bool {
        matches!(self.op, Op::Source(..) | Op::Literal(_))
    }

    /// What users are told of it: a stored tensor's key, or else its primitive and where that is.
    pub fn name_and_place(&self) -> (&str, Option<&Place>) {
        match &self.op {
            Op::Source(key, _) => (key, None),
            op => (primitive::describe(op), Some(&self.place)),
        }
    }

    /// Whether it only shows the elements of its first operand.
    pub fn is_view(&self) -> bool {
        matches!(self.op, Op::Reshape | Op::Composite(_) | Op::Broadcast | Op::Permute(_))
    }

    /// The value of its last operand at which it is infinite, if there is one.
    pub fn pole(&self) -> Option<f64> {
        if let Op::Map(op) = self.op { op.pole() } else { None }
    }

    /// Its format, if that takes a rounding of its own.
    pub fn rounds_to(&self) -> Option<BinaryFormat> {
        let is_cast = matches!(self.op, Op::Map(Elementwise::Cast(_)));
        self.format.filter(|&format| is_cast || format != BinaryFormat::F32)
    }

    pub fn len(&self) -> usize {
        self.dims.iter().product()
    }

    /// The position along each axis of the element with this row-major `index`.
    pub fn position(&self, mut index: usize) -> Vec<usize> {
        let mut position = vec![0; self.dims.len()];
        for (along, length) in position.iter_mut().zip(&self.dims).rev() {
            (*along, index) = (index % length, index / length);
        }
        position
    }

    /// Whether its elements are sums of terms, as those of a matrix product are too.
    pub fn adds(&self) -> bool {
        matches!(
            self.op,
            Op::Map(Elementwise::Add | Elementwise::Sub)
                | Op::MatMul(_)
                | Op::Reduce(Reduction::Sum, _)
                | Op::Fold(_)
                | Op::Scatter
        )
    }
}

/// What a node's elements are.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Kind {
    Float,
    /// Held as 0 or 1 in the domain's own elements, since an enclosure may leave it undecided.
    Bool,
    /// Integers that depend on floats, held in the same way. No storage format rounds them.
    Whole,
    /// Stored integers.
    Int,
}

#[derive(Clone)]
pub(crate) enum Op {
    /// A stored tensor, under its key in the run folder, and what holds of its exact value.
    Source(Key, Known),
    /// A tensor that is part of the model's definition, such as a mask.
    Literal(Approx),
    /// In a part of a graph, a value that the rest supplies.
    Given,
    /// An entry of [`Graph::constants`].
    Constant(usize),
    /// Operands of the node's own shape, element by element.
    Map(Elementwise),
    /// Products of the last two axes, over equal leading axes. A flag transposes its operand.
    MatMul([bool; 2]),
    /// Folds adjacent axes in a fixed tree, and leaves each with length 1.
    Reduce(Reduction, Range<usize>),
    /// Repeats the operand along new leading axes and axes of length 1.
    Broadcast,
    /// Axis `i` of the result is axis `order[i]` of the operand.
    Permute(Vec<usize>),
    Reshape,
    /// From [outer, 1, lines, length, inner] to [outer, taps, lines, count, inner]. The
    /// second operand is the one number that positions beyond the ends read.
    Window(Window),
    /// The reverse of a window. Each tap goes back where it came from, and the taps are summed.
    Fold(Window),
    Concat(usize),
    /// From [outer, length, inner] to [outer, indices, inner].
    Gather,
    /// The reverse of a gather. Rows with the same index are summed.
    Scatter,
    /// Adds a last axis that is true at each index, or nowhere for the index that is ignored.
    OneHot(Option<i64>),
    /// Where integers equal this one.
    Equals(i64),
    /// In the reals, the first operand. Every other scalar runs the kernel on the others instead.
    StandIn(Arc<dyn StandIn>),
    /// The first operand, which is the expansion. The others are for the derivative.
    Composite(Composite),
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Reduction {
    Sum,
    /// The largest element, held constant under differentiation.
    Peak,
}

/// A computation in f32 that approximates an exact value by other means than rounding.
///
/// A certificate hashes its `Debug` form, which must show all its parameters.
pub(crate) trait StandIn: Debug + Send + Sync {
    fn name(&self) -> &'static str;

    fn compute(&self, inputs: &[&[f32]], out: &mut [f32]);

    /// For each of its `len` results, how far that can be from the exact expression of the same
    /// computed inputs, while each input lies between the two ends given for it.
    fn departures(&self, _inputs: &[Vec<[f64; 2]>], len: usize) -> Vec<f64> {
        vec![f64::INFINITY; len]
    }

    /// Whether it rounds at random, so that the mean of its result is exact.
    fn is_unbiased(&self) -> bool {
        false
    }

    /// The least that a running bound charges an element that is not exact.
    fn usual_error(&self, _index: usize) -> f64 {
        0.0
    }
}
