//! Operations that only move elements, and their derivatives.

use super::index_map::{IndexMap, Stretch};
use crate::graph::{Graph, Node, Op, Var};
use crate::kernel::{Moves, Slice, SliceMut};

/// A transposition reads this many lines of its operand at a time, which stay in the cache.
const BAND: usize = 64;

/// Where each element of a broadcast or a permutation comes from.
pub(crate) struct Strided {
    /// Lengths and strides, outermost first, with axes merged wherever they can be.
    axes: Vec<(usize, usize)>,
}

impl Strided {
    /// The view that `node` takes of its operand, if it is a broadcast or a permutation.
    pub fn of(node: &Node, graph: &Graph) -> Option<Self> {
        let from = &graph[*node.args.first()?].dims;
        let stride = |axis: usize| from[axis + 1..].iter().product::<usize>();
        let strides: Vec<usize> = match &node.op {
            Op::Permute(order) => order.iter().map(|&axis| stride(axis)).collect(),
            Op::Broadcast => {
                let kept =
                    (0..from.len()).map(|axis| if from[axis] == 1 { 0 } else { stride(axis) });
                std::iter::repeat_n(0, node.dims.len() - from.len()).chain(kept).collect()
            }
            _ => return None,
        };
        let mut axes = vec![(1, 0)];
        for (&length, stride) in node.dims.iter().zip(strides).filter(|(length, _)| **length > 1) {
            match axes.last_mut() {
                Some(outer) if outer.0 == 1 || outer.1 == length * stride => {
                    *outer = (outer.0 * length, stride);
                }
                _ => axes.push((length, stride)),
            }
        }
        Some(Self { axes })
    }

    /// If each `rows` × `cols` matrix of the result lies in one piece, whether it lies by columns.
    pub fn lies_by_columns(&self, [rows, cols]: [usize; 2]) -> Option<bool> {
        match self.axes[..] {
            [.., (length, 1)] if length.is_multiple_of(rows * cols) => Some(false),
            [.., down, across] if [down, across] == [(rows, 1), (cols, rows)] => Some(true),
            _ => None,
        }
    }

    /// The operand's element that is the result's element `index`.
    pub fn source(&self, mut index: usize) -> usize {
        self.axes.iter().rev().fold(0, |offset, &(length, stride)| {
            let position = index % length;
            index /= length;
            offset + position * stride
        })
    }

    /// Fills `out` with the result's elements from `start` on.
    pub fn copy(&self, from: Slice, mut start: usize, mut out: SliceMut) {
        let (length, stride) = self.axes[self.axes.len() - 1];
        let (lines, line_stride) = self.axes.iter().rev().nth(1).copied().unwrap_or((1, 0));
        // Finding a line takes divisions, so the following ones are reached by steps.
        while out.len() > 0 {
            let cols = out.len().min(length - start % length);
            let rows = (lines - start / length % lines).min(out.len() / length);
            let rows = if cols < length { 1 } else { rows };
            let (from, mut lines) = (from.skip(self.source(start)), out.take(rows * cols));
            let band = if rows > BAND && stride > BAND { BAND } else { cols };
            for first in (0..cols).step_by(band) {
                let shape = [rows, band.min(cols - first)];
                let moves = Moves::grid(shape, [line_stride, stride], [cols, 1]);
                lines.copy(first, from.skip(first * stride), moves);
            }
            start += rows * cols;
        }
    }
}

impl IndexMap for Strided {
    fn stretch(&self, index: usize) -> Stretch {
        let (length, stride) = self.axes[self.axes.len() - 1];
        Stretch { operand: 0, start: self.source(index), stride, len: length - index % length }
    }
}

/// Sums `g` over the axes along which a tensor of shape `from` was repeated.
pub(crate) fn broadcast_derivative(from: &[usize], mut g: Var) -> Var {
    let to = g.dims();
    let added = to.len().saturating_sub(from.len());
    let repeated: Vec<bool> =
        (0..to.len()).map(|i| i < added || from[i - added] != to[i]).collect();
    // From the last axis to the first, so that the rows of a batch stay apart as long as they can.
    let mut axis = to.len();
    for run in repeated.chunk_by(|a, b| a == b).rev() {
        axis -= run.len();
        if run[0] {
            g = g.sum(axis..axis + run.len());
        }
    }
    g.reshape(from)
}

pub(crate) fn permute_derivative(order: &[usize], g: Var) -> Var {
    let mut inverse = vec![0; order.len()];
    order.iter().enumerate().for_each(|(to, &from)| inverse[from] = to);
    g.permute(&inverse)
}
