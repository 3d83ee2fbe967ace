//! Choices by computed indices: ranking along an axis, and reading or marking a position.
//!
//! An index that depends on floats is a [whole number](Kind::Whole) in the domain's own elements, and
//! each choice here is built from comparisons and selections. So the computed run and the exact one
//! each choose for themselves, a choice that an enclosure leaves open holds all its candidates, and
//! no rule is added. The price is that a choice reads all its candidates.

use super::{Elementwise, Kind, Node, Var, trace};
use crate::numbers::data::{Approx, Buffer, Data};

/// f32 holds every integer up to this one.
const MAX_POSITIONS: usize = 1 << 24;

impl Var {
    /// Says that these elements, and those that they are a view of, are integers.
    #[track_caller]
    pub(crate) fn whole(self) -> Self {
        let mut id = self.id();
        trace::with(|trace| {
            while let node @ Node { kind: Kind::Float, .. } = &mut trace.graph.nodes[id] {
                node.kind = Kind::Whole;
                if node.is_view() {
                    id = node.args[0];
                }
            }
        });
        self
    }

    /// 0, 1, 2 … up to `length`, along `axis` of `rank` axes.
    #[track_caller]
    pub(crate) fn positions(length: usize, axis: usize, rank: usize) -> Self {
        if length > MAX_POSITIONS {
            return too_long(length);
        }
        let mut all = 0..length;
        let dims = (0..rank).map(|own| if own == axis { length } else { 1 }).collect();
        Self::literal(Approx::from_f32(dims, || all.next().unwrap_or(0) as f32)).whole()
    }

    /// Which of `length` positions each of these indices names. They have length 1 along `axis`.
    #[track_caller]
    pub(crate) fn hits(self, axis: usize, length: usize) -> Self {
        self.is_at(Self::positions(length, axis, self.dims().len()))
    }

    /// Where these indices are the `position`.
    #[track_caller]
    pub(crate) fn is_at(self, position: Self) -> Self {
        let apart = (position - self).whole();
        Self::constant(0.5).greater(apart.apply(Elementwise::Abs).whole())
    }

    /// The element at `index` along `axis`, which stays with length 1.
    ///
    /// `index` has length 1 there, and broadcasts along the other axes. Each step keeps the half
    /// that it lies in, so one beyond an end reads that end.
    #[track_caller]
    pub(crate) fn chosen(mut self, axis: usize, mut index: Self) -> Self {
        loop {
            let Some(dims) = self.dims_with(axis) else { return Self::DEAD };
            let (length, half) = (dims[axis], dims[axis].div_ceil(2));
            if length > MAX_POSITIONS {
                return too_long(length);
            }
            // The halves of an odd length share its middle.
            let start = length - half;
            let is_late = index.greater(half as f64 - 0.5);
            self = is_late.select(self.slice(axis, start..length), self.slice(axis, 0..half));
            if half == 1 {
                return self;
            }
            index = is_late.select((index - start as f64).whole(), index).whole();
        }
    }

    /// The `count` largest elements along `axis` in falling order, and their positions. Of equal
    /// elements the earlier comes first.
    ///
    /// It is a bitonic network that sorts runs of `count`, rounded up to a power of two, and then
    /// keeps the better half of each two runs. That takes O(n log² `count`) comparisons.
    #[track_caller]
    pub(crate) fn ranked(self, axis: usize, count: usize) -> [Self; 2] {
        let Some(dims) = self.dims_with(axis) else { return [Self::DEAD; 2] };
        let length = dims[axis];
        if !(1..=length).contains(&count) {
            return [Self::fail(format!("an axis of {length} does not have {count} elements")); 2];
        }
        if length > MAX_POSITIONS {
            return [too_long(length); 2];
        }
        let positions = Self::positions(length, axis, dims.len()).broadcast(&dims);
        let wires = (0..length.next_power_of_two()).map(|at| (at < length).then_some(at)).collect();
        let mut network = Network { axis, entries: [self, positions], wires };
        let mut run = 1;
        while run < network.wires.len() {
            network.exchange(2 * run - 1, run == 1);
            let is_long_enough = run >= count;
            if is_long_enough {
                network.wires = network.wires.chunks(run).step_by(2).flatten().copied().collect();
            }
            (0..run.ilog2()).rev().for_each(|level| network.exchange(1 << level, false));
            run *= if is_long_enough { 1 } else { 2 };
        }
        network.read(&Vec::from_iter(network.wires.iter().flatten().copied().take(count)))
    }
}

/// How many indices [`Var::ranked`] stores for each position of its axis, at most.
pub(crate) fn indices_of_ranking(count: usize) -> usize {
    // Sorting the runs takes 1 + 2 + … + levels steps. Each later merge has half as many elements.
    let levels = count.next_power_of_two().ilog2() as usize;
    levels * (levels + 1) / 2 + 2 * (levels + 1) + 1
}

#[track_caller]
fn too_long(length: usize) -> Var {
    Var::fail(format!("a choice among {length} positions is over the limit of {MAX_POSITIONS}"))
}

/// A sorting network, part of the way through.
struct Network {
    axis: usize,
    /// The elements, and the positions that they came from.
    entries: [Var; 2],
    /// Where each wire's entry is along the axis. A wire with none loses to any other.
    wires: Vec<Option<usize>>,
}

impl Network {
    #[track_caller]
    fn read(&self, slots: &[usize]) -> [Var; 2] {
        let slots = Buffer::collect(slots.len(), slots.iter().map(|&slot| slot as i64));
        let slots = Var::literal(Approx::exact(vec![slots.len()], Data::Int(slots.into())));
        self.entries.map(|own| own.gather(self.axis, slots))
    }

    /// Each two wires that differ by the bits `apart` meet, and the earlier one takes the winner.
    /// While `is_in_order`, the earlier wire has the earlier position.
    #[track_caller]
    fn exchange(&mut self, apart: usize, is_in_order: bool) {
        let (mut pairs, mut alone) = (Vec::new(), Vec::new());
        for wire in (0..self.wires.len()).filter(|wire| wire ^ apart > *wire) {
            match [wire, wire ^ apart].map(|own| self.wires[own].take()) {
                [Some(a), Some(b)] => pairs.push((wire, [a, b])),
                [a, b] => alone.extend(a.or(b).map(|slot| (wire, slot))),
            }
        }
        if pairs.is_empty() {
            return alone.into_iter().for_each(|(wire, slot)| self.wires[wire] = Some(slot));
        }
        let side = |side: usize| self.read(&Vec::from_iter(pairs.iter().map(|own| own.1[side])));
        let ([a, from_a], [b, from_b]) = (side(0), side(1));
        let mut swaps = b.greater(a);
        if !is_in_order {
            swaps = from_a.greater(from_b).select(a.greater(b).select(0.0, 1.0), swaps).whole();
        }
        // Each is a maximum or a minimum, whose sides are equal where the order changes.
        let first = [swaps.select_seamless(b, a), swaps.select(from_b, from_a).whole()];
        let second = [swaps.select_seamless(a, b), swaps.select(from_a, from_b).whole()];
        let mut parts = vec![first, second];
        if !alone.is_empty() {
            parts.push(self.read(&Vec::from_iter(alone.iter().map(|own| own.1))));
        }
        let joined =
            |k: usize| Var::concat(&Vec::from_iter(parts.iter().map(|own| own[k])), self.axis);
        self.entries = [joined(0), joined(1)];
        let winners = pairs.iter().map(|own| own.0);
        let order = winners.clone().chain(winners.map(|wire| wire ^ apart));
        for (slot, wire) in order.chain(alone.iter().map(|own| own.0)).enumerate() {
            self.wires[wire] = Some(slot);
        }
    }
}
