//! Cuts a box of few free elements into cells, where the bounds are worst.
//!
//! Each step depends only on those before it. So a checker that is told the number of cells makes
//! the same cuts, and need not be told them.

use std::collections::{BinaryHeap, VecDeque};
use std::sync::Arc;

use super::source::Floats;
use crate::backends::operations::terms_of;
use crate::backends::profile::Profile;
use crate::backends::range::{Boxes, Span, analyse};
use crate::execution::Run;
use crate::graph::{Graph, NodeId, Op};
use crate::numbers::ball::larger;
use crate::numbers::data::Buffer;
use crate::support::error::{Error, Result};
use crate::support::key::Key;

/// How far subdivision may go.
struct Allowance {
    free_elements: usize,
    cells: usize,
    /// The cells times the [`work`] of each.
    work: usize,
}

const BY_DEFAULT: Allowance = Allowance { free_elements: 8, cells: 256, work: 1 << 20 };
const AT_MOST: Allowance = Allowance { free_elements: 64, cells: 1 << 16, work: 1 << 27 };

impl Allowance {
    fn cells(&self, graph: &Graph, free_elements: usize) -> usize {
        let affordable = (self.work / work(graph).max(1)).clamp(1, self.cells);
        if free_elements <= self.free_elements { affordable } else { 1 }
    }
}

/// The rough cost of one analysis, in operations on an element.
fn work(graph: &Graph) -> usize {
    const PER_NODE: usize = 32;
    let of_each = (0..graph.nodes.len())
        .map(|id| graph[id].len().saturating_mul(terms_of(graph, id).unwrap_or(1)));
    of_each.fold(0, |sum: usize, own| sum.saturating_add(own).saturating_add(PER_NODE))
}

/// The most cells that `whole` may be cut into.
pub(super) fn limit(graph: &Graph, whole: &Boxes, results: &[NodeId]) -> usize {
    AT_MOST.cells(graph, free_elements(graph, whole, results).len())
}

/// The elements that have more than one value and may matter. It stops when there are too many.
fn free_elements<'a>(graph: &Graph, whole: &'a Boxes, results: &[NodeId]) -> Vec<(&'a Key, usize)> {
    let ancestors = graph.ancestors(results.iter().copied());
    let ranged = ancestors.iter().filter_map(|&id| match &graph[id].op {
        Op::Source(key, _) => whole.get_key_value(key),
        _ => None,
    });
    let free = ranged.flat_map(|(key, spans)| {
        (0..spans.len()).filter(|&i| spans[i].low < spans[i].high).map(move |i| (key, i))
    });
    free.take(AT_MOST.free_elements + 1).collect()
}

#[derive(Clone)]
struct Cell {
    /// Of each free element.
    spans: Vec<Span>,
    /// The free element whose turn it is to be halved.
    turn: usize,
}

impl Cell {
    /// Two cells that share out this one's floats, if it has more than one point.
    fn halves(&self, floats: Floats) -> Option<[Self; 2]> {
        let count = self.spans.len();
        let mut turns = (0..count).map(|later| (self.turn + later) % count);
        let cut = turns.find(|&i| self.spans[i].low < self.spans[i].high)?;
        let Span { low, high, .. } = self.spans[cut];
        let middle = floats.floor(low / 2.0 + high / 2.0);
        let middle = if (low..high).contains(&middle) { middle } else { low };
        Some([(low, middle), (floats.ceil(middle.next_up()), high)].map(|(low, high)| {
            let mut spans = self.spans.clone();
            spans[cut] = Span { low, high, error: 0.0 };
            Self { spans, turn: cut + 1 }
        }))
    }
}

/// Cells that hold every point of a box between them.
pub(super) struct Cells<'a> {
    whole: &'a Boxes,
    free: Vec<(&'a Key, usize)>,
    /// In the order in which they were made; `None` once halved.
    made: Vec<Option<Cell>>,
}

impl<'a> Cells<'a> {
    /// The results take turns to halve their worst cell. A cell with a hazard is worst for all.
    pub fn cut(
        run: &Run,
        whole: &'a Boxes,
        profile: &Profile,
        results: &[NodeId],
        asked: Option<usize>,
    ) -> Result<Self> {
        let free = free_elements(run.graph, whole, results);
        let [usual, limit] = [BY_DEFAULT, AT_MOST].map(|own| own.cells(run.graph, free.len()));
        let most = asked.unwrap_or(usual);
        if !(1..=limit).contains(&most) {
            return Err(Error::Invalid(format!(
                "this box cannot be cut into {most} cells, but only 1 to {limit}: subdivision is \
                 for small graphs with at most {} free elements",
                AT_MOST.free_elements
            )));
        }
        let root = Cell { spans: free.iter().map(|&(key, i)| whole[key][i]).collect(), turn: 0 };
        let mut cells = Self { whole, free, made: Vec::new() };
        if most == 1 {
            cells.made.push(Some(root));
            return Ok(cells);
        }

        // Nonnegative floats are ordered as their bits are. Of equal cells the newest comes first,
        // so that a bound that no cut improves is soon followed down to a single point.
        let mut worst: Vec<BinaryHeap<(u64, usize)>> = vec![BinaryHeap::new(); results.len()];
        let add = |cells: &mut Self, worst: &mut [BinaryHeap<_>], cell: Cell| -> Result<()> {
            let analysis = analyse(run, &cells.boxes_of(&cell), profile, results, &mut |_, _| {})?;
            let floor = if analysis.hazard.is_some() { f64::INFINITY } else { 0.0 };
            for (worst, spans) in worst.iter_mut().zip(&analysis.results) {
                let error = spans.iter().fold(floor, |most, span| larger(span.error, most));
                worst.push((error.to_bits(), cells.made.len()));
            }
            cells.made.push(Some(cell));
            Ok(())
        };
        add(&mut cells, &mut worst, root)?;
        let mut turns: VecDeque<usize> = (0..results.len()).collect();
        while cells.len() < most
            && let Some(goal) = turns.pop_front()
        {
            let mut queue = std::iter::from_fn(|| worst[goal].pop());
            let next = queue.find(|&(_, index)| cells.made[index].is_some());
            let Some((_, index)) = next.filter(|&(error, _)| error > 0) else { continue };
            let halves = cells.made[index].as_ref().and_then(|x| x.halves(Floats::of(profile)));
            let Some(halves) = halves else { continue };
            cells.made[index] = None;
            for half in halves {
                add(&mut cells, &mut worst, half)?;
            }
            turns.push_back(goal);
        }
        Ok(cells)
    }

    pub fn len(&self) -> usize {
        self.made.len().div_ceil(2)
    }

    /// The newest first: a hazard that is left shows best in the cell that was cut most.
    pub fn boxes(&self) -> impl Iterator<Item = Boxes> {
        self.made.iter().rev().flatten().map(|cell| self.boxes_of(cell))
    }

    fn boxes_of(&self, cell: &Cell) -> Boxes {
        let of_tensor = |key: &Key, whole: &[Span]| {
            let mut spans = Buffer::mapped(whole, |&span| span);
            let own = self.free.iter().zip(&cell.spans).filter(|(free, _)| free.0 == key);
            own.for_each(|(free, &span)| spans[free.1] = span);
            Arc::new(spans)
        };
        self.whole.iter().map(|(key, whole)| (key.clone(), of_tensor(key, whole))).collect()
    }
}
