//! The way back through the nodes that move, sum or multiply whole tensors.

use super::exposure::Exposure;
use super::sweep::{Sweep, rounds};
use super::tape::TILE;
use super::{Origin, slope};
use crate::graph::primitive::secant::{middle, ramp};
use crate::graph::primitive::{IndexMap, Reversible, Structure};
use crate::graph::{NodeId, Op, Reduction};
use crate::kernel::{Accumulation, Matrix, Slice, SliceMut, gemm_f64};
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
        let node = &self.graph[id];
        let mut back = Buffer::scratch(self.graph[node.args[arg]].len());
        match self.run.structure(node) {
            Structure::Product(transpose) => {
                self.through_product(id, arg, transpose, influence, &mut back)
            }
            Structure::Copy(map) => {
                back.fill(0.0);
                map.add_back(influence, 0, arg, &mut back);
            }
            Structure::Folded(map) if matches!(node.op, Op::Reduce(Reduction::Peak, _)) => {
                self.to_peaks(node.args[0], &*map, influence, &mut back);
            }
            // What a window sees beyond the ends has no influence.
            Structure::Folded(map) => (&*map as &dyn IndexMap)
                .copy(&[influence, &[0.0]].map(Slice::new), SliceMut::new(&mut back)),
            Structure::InPlace | Structure::Leaf => back.copy_from_slice(influence),
        }
        back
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

    /// Gives each line's influence to its computed peak and its exact one, as a maximum of those two
    /// would share it.
    fn to_peaks(&self, id: NodeId, lines: &dyn Reversible, influence: &[f64], back: &mut [f64]) {
        let (c, x) = (self.computed.reader(id).whole(), self.exact.reader(id).whole());
        back.fill(0.0);
        for (line, &influence) in influence.iter().enumerate().filter(|(_, own)| **own != 0.0) {
            let members = lines.showing(line);
            let peak = |of: &[f64]| {
                members.iter().fold(members[0], |best, &i| if of[i] > of[best] { i } else { best })
            };
            let (taken, right) = (peak(&c), peak(&x));
            let share = slope::product(influence, ramp(c[taken] - c[right], x[taken] - x[right]));
            back[taken] += share;
            back[right] += influence - share;
        }
    }
}
