//! The way back through an elementwise node, a tile at a time.

use super::sweep::{Sweep, needs_exact, rounds};
use super::tape::{Home, Reader, TILE};
use super::{Origin, slope};
use crate::execution::Position;
use crate::graph::primitive::{operands, with_rule};
use crate::graph::{Elementwise, NodeId};
use crate::numbers::data::{Buffer, sum_in_lanes, update_with};
use crate::support::error::Result;

/// Some consecutive elements of a node.
struct Tile<'a> {
    node: NodeId,
    op: Elementwise,
    start: usize,
    result: &'a [f64],
    computed: &'a [&'a [f64]],
    exact: &'a [&'a [f64]],
}

impl Sweep<'_> {
    pub fn visit_elementwise(&mut self, id: NodeId, op: Elementwise, all: &[f64]) -> Result<()> {
        let (graph, args) = (self.graph, &self.graph[id].args);
        let is_curved = needs_exact(graph, id, &self.inexact);
        // The node, its computed operands, and its exact operands if they matter.
        let computed = [id].into_iter().chain(args.iter().copied());
        let exact = args.iter().filter(|_| is_curved).map(|&arg| self.exact.reader(arg));
        let readers: Vec<Reader> =
            computed.map(|id| self.computed.reader(id)).chain(exact).collect();
        let is_reached =
            |&arg: &usize| self.inexact[args[arg]] && (op, arg) != (Elementwise::Select, 0);
        let reached = (0..args.len()).filter(is_reached);
        let mut reached: Vec<_> =
            reached.map(|arg| (arg, Home::of(graph, args[arg]), 0.0)).collect();

        let mut scratch = Buffer::scratch((readers.len() + 2) * TILE);
        let (mut effect, mut weight) = (0.0, 0.0);
        for (start, part) in (0..).step_by(TILE).zip(all.chunks(TILE)) {
            if part.iter().all(|&x| x == 0.0) {
                continue;
            }
            let (influence, rest) = scratch.split_at_mut(part.len());
            let (work, rest) = rest.split_at_mut(part.len());
            let mut values: [&[f64]; 7] = Default::default();
            for ((reader, out), value) in
                readers.iter().zip(rest.chunks_mut(part.len())).zip(&mut values)
            {
                reader.read(start, out);
                *value = out;
            }
            let (computed, exact) = values[1..readers.len()].split_at(args.len());
            let exact = if is_curved { exact } else { computed };
            let tile = Tile { node: id, op, start, result: values[0], computed, exact };

            influence.copy_from_slice(part);
            if is_curved && tile.may_be_irregular() {
                self.errors(&tile, exact, work);
                self.settle_irregular(&tile, work, influence);
            }
            if rounds(graph, id) {
                self.errors(&tile, computed, work);
                effect += slope::dot(influence, work);
            }
            weight += slope::energy(influence, tile.result);
            for (arg, home, weight) in &mut reached {
                with_rule!(op, R => R::secants(*arg, operands(computed), operands(exact), work));
                update_with(work, influence, slope::product);
                *weight += slope::energy(work, computed[*arg]);
                self.add_influence(home, start, work);
            }
        }
        let exposure = self.exposure[id];
        self.ledger.charge(id, Origin::Rounding, effect, exposure.by);
        for (_, home, operand) in reached {
            self.exposure[home.node].keep_heavier(exposure.before(graph, id, [weight, operand]));
        }
        Ok(())
    }

    /// Fills `out` with the tile's results, less the exact ones for the operands `args`.
    fn errors(&self, tile: &Tile, args: &[&[f64]], out: &mut [f64]) {
        let site = self.run.site(&self.graph[tile.node], &[], false);
        self.reference.of_tile(tile.op, &site, args, tile.result, out);
    }

    /// Accounts for the elements that no slope describes, given each element's whole error. An
    /// element whose error is charged here loses its influence, so that it goes no further back.
    fn settle_irregular(&mut self, tile: &Tile, errors: &[f64], influence: &mut [f64]) {
        // The sum of the effects, and the largest with the operand's element that it came from.
        let (mut overflowed, mut largest) = (0.0, (0.0, None));
        for (i, influence) in influence.iter_mut().enumerate().filter(|(_, x)| **x != 0.0) {
            let whole = slope::product(*influence, errors[i]);
            if let Some(arg) = tile.overflowed_operand(i) {
                (overflowed, *influence) = (overflowed + whole, 0.0);
                if whole.abs() > largest.0 {
                    largest =
                        (whole.abs(), Some((self.graph[tile.node].args[arg], tile.start + i)));
                }
            } else if tile.took_other_side(i) && tile.op != Elementwise::Select {
                self.ledger.branch(tile.node, whole, false);
            } else if tile.took_other_side(i) {
                let (taken, other) = if tile.computed[0][i] > 0.5 { (1, 2) } else { (2, 1) };
                let jump = tile.exact[taken][i] - tile.exact[other][i];
                if jump.is_finite() {
                    self.ledger.branch(tile.node, slope::product(*influence, jump), true);
                } else {
                    self.ledger.branch(tile.node, whole, true);
                    *influence = 0.0;
                }
            }
        }
        if let Some((operand, element)) = largest.1 {
            self.ledger.charge(
                self.first_infinite(operand, element),
                Origin::Overflow,
                overflowed,
                None,
            );
        }
    }

    /// The node that made the infinity which this element holds.
    fn first_infinite(&self, id: NodeId, element: usize) -> NodeId {
        let is_lost = |(id, index): &Position| !self.computed.reader(*id).at(*index).is_finite();
        self.run.walk_back((id, element), &|_, operands| operands.iter().copied().find(is_lost)).0
    }
}

impl Tile<'_> {
    fn may_be_irregular(&self) -> bool {
        let count_lost = |(c, x): (&&[f64], &&[f64])| {
            sum_in_lanes(c, x, |c, x| if is_lost(c, x) { 1.0 } else { 0.0 })
        };
        let chooses = self.op.kernel().is_exact();
        self.computed.iter().zip(self.exact).map(count_lost).sum::<f64>() > 0.0
            || (chooses && (0..self.result.len()).any(|i| self.took_other_side(i)))
    }

    /// An operand that is not finite, though its exact value is another.
    fn overflowed_operand(&self, i: usize) -> Option<usize> {
        // A selection passes on the side that it takes, and ignores the other.
        let read = if self.op == Elementwise::Select { 0 } else { self.computed.len() };
        (0..read).find(|&arg| is_lost(self.computed[arg][i], self.exact[arg][i]))
    }

    #[inline(always)]
    fn took_other_side(&self, i: usize) -> bool {
        let side = |args: &[&[f64]]| with_rule!(self.op, R => R::side(std::array::from_fn(|k| args[k][i])));
        side(self.computed) != side(self.exact)
    }
}

#[inline(always)]
fn is_lost(computed: f64, exact: f64) -> bool {
    !computed.is_finite() & (computed != exact)
}
