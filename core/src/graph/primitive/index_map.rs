//! Where the elements of a structural primitive come from.
//!
//! Each one either copies elements, or is the reverse of a copy and adds up what that would have
//! repeated. So one map serves both, for the interpreter, for blame, and for following an element.

use super::layout::Strided;
use super::window::Lines;
use crate::graph::{Few, Graph, Node, NodeId, Op};
use crate::kernel::{Moves, Slice, SliceMut};

/// Consecutive elements of a copy, which are evenly spaced in one of its operands.
pub(crate) struct Stretch {
    pub operand: usize,
    pub start: usize,
    pub stride: usize,
    pub len: usize,
}

pub(crate) trait IndexMap {
    /// The stretch that begins at element `index` of the copy.
    fn stretch(&self, index: usize) -> Stretch;
}

pub(crate) trait Reversible: IndexMap {
    /// The elements of the copy that show element `index` of its first operand, in order.
    fn showing(&self, index: usize) -> Vec<usize>;
}

impl dyn IndexMap + '_ {
    /// Fills `out` with the copy of the operands `from`.
    pub fn copy(&self, from: &[Slice], mut out: SliceMut) {
        let mut at = 0;
        while at < out.len() {
            let Stretch { operand, start, stride, len } = self.stretch(at);
            out.copy(at, from[operand].skip(start), Moves::grid([1, len], [0, stride], [0, 1]));
            at += len;
        }
    }

    /// The reverse of a copy. `terms` stand for its elements from `at` on, and each that comes from
    /// `operand` is added to the element of `sums` that it comes from.
    pub fn add_back(&self, mut terms: &[f64], mut at: usize, operand: usize, sums: &mut [f64]) {
        while !terms.is_empty() {
            let stretch = self.stretch(at);
            let (own, rest) = terms.split_at(terms.len().min(stretch.len));
            if stretch.operand == operand {
                let sums = &mut sums[stretch.start..];
                match stretch.stride {
                    0 => sums[0] += own.iter().sum::<f64>(),
                    1 => sums.iter_mut().zip(own).for_each(|(sum, term)| *sum += term),
                    stride => own.iter().enumerate().for_each(|(i, term)| sums[i * stride] += term),
                }
            }
            (at, terms) = (at + own.len(), rest);
        }
    }
}

/// How a node's elements follow from its operands' positions.
pub(crate) enum Structure<'a> {
    Copy(Box<dyn IndexMap + 'a>),
    /// Each element is folded from those of the operand that a copy of it would give.
    Folded(Box<dyn Reversible + 'a>),
    /// Each element is computed from the same element of each operand.
    InPlace,
    Product([bool; 2]),
    /// It reads no floats.
    Leaf,
}

impl<'a> Structure<'a> {
    /// `integers` gives the elements of an integer node.
    pub fn of(node: &Node, graph: &Graph, integers: &dyn Fn(NodeId) -> &'a [i64]) -> Self {
        let operand = || &graph[node.args[0]].dims;
        let rows = |table: &[usize]| {
            Box::new(Rows { indices: integers(node.args[1]), length: table[1], inner: table[2] })
        };
        match &node.op {
            Op::Broadcast | Op::Permute(_) => {
                Self::Copy(Box::new(Strided::of(node, graph).expect("these are views")))
            }
            Op::Reduce(_, axes) => Self::Folded(Box::new(Repeats::along(axes, operand()))),
            Op::Window(window) => Self::Copy(Box::new(Lines::new(*window, operand()))),
            Op::Fold(window) => Self::Folded(Box::new(Lines::new(*window, &node.dims))),
            Op::Gather => Self::Copy(rows(operand())),
            Op::Scatter => Self::Folded(rows(&node.dims)),
            Op::Concat(axis) => {
                let width = |&arg: &NodeId| graph[arg].dims[*axis..].iter().product::<usize>();
                Self::Copy(Box::new(Parts::new(node.args.iter().map(width))))
            }
            Op::Map(_) | Op::Reshape | Op::Composite(_) | Op::StandIn(_) => Self::InPlace,
            Op::MatMul(transposes) => Self::Product(*transposes),
            Op::Source(..) | Op::Literal(_) | Op::Given | Op::Constant(_) => Self::Leaf,
            Op::OneHot(_) | Op::Equals(_) => Self::Leaf,
        }
    }
}

/// From \[outer, inner\] to \[outer, length, inner\], which a reduction reverses.
pub(crate) struct Repeats {
    pub length: usize,
    pub inner: usize,
}

impl Repeats {
    pub fn along(axes: &std::ops::Range<usize>, dims: &[usize]) -> Self {
        Self {
            length: dims[axes.clone()].iter().product(),
            inner: dims[axes.end..].iter().product(),
        }
    }
}

impl IndexMap for Repeats {
    fn stretch(&self, index: usize) -> Stretch {
        let Self { length, inner } = *self;
        let start = index / (length * inner) * inner + index % inner;
        let (stride, line) = if inner == 1 { (0, length) } else { (1, inner) };
        Stretch { operand: 0, start, stride, len: line - index % line }
    }
}

impl Reversible for Repeats {
    fn showing(&self, index: usize) -> Vec<usize> {
        let first = index / self.inner * self.length * self.inner + index % self.inner;
        (0..self.length).map(|i| first + i * self.inner).collect()
    }
}

/// From \[outer, length, inner\] to \[outer, indices, inner\].
struct Rows<'a> {
    indices: &'a [i64],
    length: usize,
    inner: usize,
}

impl IndexMap for Rows<'_> {
    fn stretch(&self, index: usize) -> Stretch {
        let (row, within) = (index / self.inner, index % self.inner);
        let (outer, picked) = (row / self.indices.len(), self.indices[row % self.indices.len()]);
        let start = (outer * self.length + picked as usize) * self.inner + within;
        Stretch { operand: 0, start, stride: 1, len: self.inner - within }
    }
}

impl Reversible for Rows<'_> {
    fn showing(&self, index: usize) -> Vec<usize> {
        let (row, count) = (index / self.inner, self.indices.len());
        let picks = (0..count).filter(|&i| self.indices[i] as usize == row % self.length);
        picks.map(|i| (row / self.length * count + i) * self.inner + index % self.inner).collect()
    }
}

/// Rows that are joined from one row of each operand. This has where each of those ends.
struct Parts(Few<usize>);

impl Parts {
    fn new(widths: impl Iterator<Item = usize>) -> Self {
        let mut ends: Few<usize> = widths.collect();
        (1..ends.len()).for_each(|i| ends[i] += ends[i - 1]);
        Self(ends)
    }
}

impl IndexMap for Parts {
    fn stretch(&self, index: usize) -> Stretch {
        let (ends, width) = (&self.0, self.0[self.0.len() - 1]);
        let (row, position) = (index / width, index % width);
        let operand = ends.partition_point(|&end| end <= position);
        let (begin, end) = (operand.checked_sub(1).map_or(0, |i| ends[i]), ends[operand]);
        let start = row * (end - begin) + position - begin;
        Stretch { operand, start, stride: 1, len: end - position }
    }
}
