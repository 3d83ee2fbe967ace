//! The way back through the nodes that move, sum or multiply whole tensors.

use super::exposure::Exposure;
use super::sweep::{Sweep, rounds, zeros};
use super::tape::TILE;
use super::{Origin, slope};
use crate::graph::primitive::secant::{middle, ramp};
use crate::graph::primitive::window::Lines;
use crate::graph::{NodeId, Op, Reduction, Window};
use crate::kernel::{Accumulation, Matrix, gemm_f64};
use crate::numbers::data::{Buffer, Shared};
use crate::support::error::Result;

impl Sweep<'_> {
    pub fn visit_linear(&mut self, id: NodeId, influence: &[f64]) -> Result<()> {
        let (graph, exposure) = (self.graph, self.exposure[id]);
        let args: Vec<NodeId> = graph.operands(id).collect();
        if matches!(graph[id].op, Op::Broadcast | Op::Permute(_)) {
            // The home of a view is its operand.
            self.hand_back(id, Buffer::mapped(influence, |&x| x), exposure);
            return Ok(());
        }
        if !rounds(graph, id) {
            for (arg, &operand) in args.iter().enumerate() {
                if self.inexact[operand] {
                    self.hand_back(operand, self.transposed(id, arg, influence), exposure);
                }
            }
            return Ok(());
        }

        let result = self.computed.reader(id).whole();
        let operands: Vec<Shared<f64>> =
            args.iter().map(|&x| self.computed.reader(x).whole()).collect();
        let operands: Vec<&[f64]> = operands.iter().map(|x| &x[..]).collect();
        let effect =
            slope::dot(influence, &self.reference.of_node(self.run, id, &operands, &result)?);
        let weight = slope::energy(influence, &result);

        let read = if matches!(graph[id].op, Op::StandIn(_)) { 1 } else { args.len() };
        let mut reached: Vec<usize> = (0..read).filter(|&arg| self.inexact[args[arg]]).collect();
        if reached.is_empty() {
            // Exact terms can cancel too, and expose the roundings of the partial sums.
            reached.push(0);
        }
        let mut heaviest = Exposure::default();
        for arg in reached {
            let back = self.transposed(id, arg, influence);
            let exposure =
                exposure.before(graph, id, [weight, slope::energy(&back, operands[arg])]);
            heaviest.keep_heavier(exposure);
            self.hand_back(args[arg], back, exposure);
        }
        self.ledger.charge(id, Origin::Rounding, effect, heaviest.by);
        Ok(())
    }

    /// The influence of the operand `arg` of node `id`, through that node.
    fn transposed(&self, id: NodeId, arg: usize, influence: &[f64]) -> Buffer<f64> {
        let (node, operand) = (&self.graph[id], &self.graph[self.graph[id].args[arg]]);
        let mut back = Buffer::scratch(operand.len());
        match &node.op {
            Op::MatMul(transpose) => {
                self.through_product(id, arg, *transpose, influence, &mut back)
            }
            Op::Reduce(reduction, axes) => {
                let length: usize = operand.dims[axes.clone()].iter().product();
                let inner: usize = operand.dims[axes.end..].iter().product();
                for (terms, sums) in back.chunks_mut(length * inner).zip(influence.chunks(inner)) {
                    match sums {
                        [only] => terms.fill(*only),
                        _ => terms.chunks_mut(inner).for_each(|terms| terms.copy_from_slice(sums)),
                    }
                }
                if *reduction == Reduction::Peak {
                    self.keep_peaks(node.args[0], length, inner, &mut back);
                }
            }
            Op::Window(window) => {
                let dims = &self.graph[node.args[0]].dims;
                let inside = fold(*window, dims, influence);
                if arg == 0 {
                    return inside;
                }
                back[0] = influence.iter().sum::<f64>() - inside.iter().sum::<f64>();
            }
            Op::Fold(window) => {
                let lines = Lines::new(*window, &node.dims);
                for (block, out) in back.chunks_mut(lines.tap_size()).enumerate() {
                    let whole = &influence[block / window.taps * lines.whole_size()..];
                    lines.window(whole, block % window.taps, &0.0, out);
                }
            }
            Op::Concat(axis) => {
                let outer: usize = node.dims[..*axis].iter().product();
                let before: usize =
                    node.args[..arg].iter().map(|&x| self.graph[x].len() / outer).sum();
                let rows = back
                    .chunks_mut(operand.len() / outer)
                    .zip(influence.chunks(node.len() / outer));
                rows.for_each(|(to, row)| to.copy_from_slice(&row[before..][..to.len()]));
            }
            Op::Gather => {
                back.fill(0.0);
                let rows =
                    self.rows(node.args[1], &operand.dims).zip(influence.chunks(node.dims[2]));
                for (start, row) in rows {
                    back[start..].iter_mut().zip(row).for_each(|(sum, term)| *sum += term);
                }
            }
            Op::Scatter => {
                let rows = self.rows(node.args[1], &node.dims).zip(back.chunks_mut(node.dims[2]));
                rows.for_each(|(start, row)| row.copy_from_slice(&influence[start..][..row.len()]));
            }
            Op::StandIn(_) => back.copy_from_slice(influence),
            _ => unreachable!("the other operations are elementwise, views or have no operands"),
        }
        back
    }

    /// Where each row that `indices` pick starts, in a table of shape \[outer, length, inner\].
    fn rows(&self, indices: NodeId, table: &[usize]) -> impl Iterator<Item = usize> + use<'_> {
        let (indices, length, inner) = (self.run.integers(indices).1, table[1], table[2]);
        (0..).flat_map(move |outer| {
            indices.iter().map(move |&i| (outer * length + i as usize) * inner)
        })
    }

    /// With Ā the mean of A's computed and exact values, the errors of A and B move AB by exactly
    /// (A's error) B̄ + Ā (B's error).
    fn through_product(
        &self,
        id: NodeId,
        arg: usize,
        transpose: [bool; 2],
        influence: &[f64],
        back: &mut [f64],
    ) {
        let (node, other) = (&self.graph[id], self.graph[id].args[1 - arg]);
        let last_two = |dims: &[usize]| (dims[dims.len() - 2], dims[dims.len() - 1]);
        let ((m, n), (rows, cols)) = (last_two(&node.dims), last_two(&self.graph[other].dims));
        let factors = self.middles(other);
        let pairs = influence.chunks(m * n).zip(factors.chunks(rows * cols));
        for ((g, factor), out) in pairs.zip(back.chunks_mut(back.len() / (node.len() / (m * n)))) {
            if g.iter().all(|&x| x == 0.0) {
                out.fill(0.0);
                continue;
            }
            let (g, factor) = (Matrix::row_major(g, m, n), Matrix::row_major(factor, rows, cols));
            let factor = if transpose[1 - arg] { factor } else { factor.transposed() };
            let (a, b) = if arg == 0 { (g, factor) } else { (factor, g) };
            let (a, b) = if transpose[arg] { (b.transposed(), a.transposed()) } else { (a, b) };
            gemm_f64(a, b, out, Accumulation::Chain);
        }
    }

    /// The mean of each element's computed and exact values, or 0 if that is not finite.
    fn middles(&self, id: NodeId) -> Buffer<f64> {
        let (computed, exact) = (self.computed.reader(id), self.exact.reader(id));
        let (mut middles, mut tile) = (Buffer::scratch(self.graph[id].len()), [0.0; TILE]);
        for (start, out) in (0..).step_by(TILE).zip(middles.chunks_mut(TILE)) {
            computed.read(start, out);
            exact.read(start, &mut tile[..out.len()]);
            out.iter_mut().zip(&tile).for_each(|(c, &x)| *c = slope::product(middle(*c, x), 1.0));
        }
        middles
    }

    /// Leaves each line's influence with its computed peak and its exact one, as a maximum of
    /// those two would share it.
    fn keep_peaks(&self, id: NodeId, length: usize, inner: usize, back: &mut [f64]) {
        let (c, x) = (self.computed.reader(id).whole(), self.exact.reader(id).whole());
        for line in 0..back.len() / length {
            let first = line / inner * length * inner + line % inner;
            let members = (first..).step_by(inner).take(length);
            let peak = |of: &[f64]| {
                members.clone().fold(first, |best, i| if of[i] > of[best] { i } else { best })
            };
            let (taken, right, influence) = (peak(&c), peak(&x), back[first]);
            members.for_each(|i| back[i] = 0.0);
            let share = slope::product(influence, ramp(c[taken] - c[right], x[taken] - x[right]));
            back[taken] += share;
            back[right] += influence - share;
        }
    }
}

/// The sum of what the taps of `window` saw of each element of a tensor of shape `whole`.
fn fold(window: Window, whole: &[usize], seen: &[f64]) -> Buffer<f64> {
    let lines = Lines::new(window, whole);
    let (mut sums, mut tap_alone) =
        (zeros(whole.iter().product()), Buffer::scratch(lines.whole_size()));
    for (block, sums) in sums.chunks_mut(lines.whole_size()).enumerate() {
        for tap in 0..window.taps {
            let terms = &mut tap_alone[..sums.len()];
            lines.spread(&seen[(block * window.taps + tap) * lines.tap_size()..], tap, terms);
            sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += *term);
        }
    }
    sums
}
