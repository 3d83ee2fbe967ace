//! Shows nodes to a caller while they are still in the cache, or lets it compute them.

use crate::graph::{Graph, NodeId};
use crate::kernel::{Prefetch, Slice, SliceMut};
use crate::numbers::ball::{Ball, Planes};

/// Receives elements of a watched node: its place in the list, and where the elements start.
pub(crate) type See<'a, E> = &'a (dyn Fn(usize, usize, &[E]) + Sync);

/// The same for f64 balls, in the form that their kernels leave them in.
pub(crate) trait SeePlanes: Sync {
    fn see(&self, index: usize, start: usize, balls: Planes);
    /// Names the memory that it will use for the elements from `start` on.
    fn announce(&self, index: usize, start: usize, prefetch: &mut Prefetch);
    /// See [`Enough`].
    fn has_seen_enough(&self) -> bool;
}

/// Is asked between steps. Once it says yes, the evaluation ends and gives no kept tensors.
pub(crate) type Enough<'a> = &'a (dyn Fn() -> bool + Sync);

/// Computes some nodes in place of a scalar's domain. It is not asked about views, nor about
/// elementwise arithmetic, which a formula may take in.
pub(crate) trait Substitute<E>: Sync {
    /// Fills `out` with the elements of `id` from `start` on, unless it leaves that node alone.
    /// The operands are as [`Domain::map`](super::Domain::map) has them.
    fn computes(&self, id: NodeId, start: usize, args: &[&[E]], out: &mut [E]) -> bool;
}

pub(super) type SeeAny<'a> = &'a (dyn Fn(usize, usize, Slice) + Sync);
type SubstituteAny<'a> = &'a (dyn Fn(NodeId, usize, &[Slice], SliceMut) -> bool + Sync);

pub(super) struct Watcher<'a> {
    pub watched: &'a [NodeId],
    by_node: Vec<Vec<usize>>,
    see: SeeAny<'a>,
    /// Takes the place of `see` where that saves joining the planes.
    pub see_planes: Option<&'a dyn SeePlanes>,
    /// Whether a formula's summary may stand for its elements.
    pub wants_signs: bool,
    pub substitute: Option<SubstituteAny<'a>>,
    pub has_seen_enough: Enough<'a>,
}

impl<'a> Watcher<'a> {
    pub fn new(graph: &Graph, watched: &'a [NodeId], see: SeeAny<'a>) -> Self {
        let mut by_node = vec![Vec::new(); graph.nodes.len()];
        watched.iter().enumerate().for_each(|(index, &id)| by_node[graph.holder(id)].push(index));
        Self {
            watched,
            by_node,
            see,
            see_planes: None,
            wants_signs: false,
            substitute: None,
            has_seen_enough: &|| false,
        }
    }

    pub fn of_nothing(graph: &Graph) -> Self {
        Self::new(graph, &[], &|_, _, _| {})
    }

    /// See [`Substitute::computes`].
    pub fn computes(&self, id: NodeId, start: usize, args: &[Slice], out: SliceMut) -> bool {
        self.substitute.is_some_and(|own| own(id, start, args, out))
    }

    pub fn show(&self, id: NodeId, start: usize, elements: Slice) {
        self.by_node[id].iter().for_each(|&index| (self.see)(index, start, elements));
    }

    /// Shows finished elements in parts, so that whoever sees them needs little memory.
    pub fn show_finished(&self, id: NodeId, start: usize, elements: Slice) {
        const PART: usize = 1024;
        if !self.by_node[id].is_empty() {
            for part in 0..elements.len().div_ceil(PART) {
                self.show(id, start + part * PART, elements.chunk(part, PART));
            }
        }
    }

    /// See [`SeePlanes::announce`].
    pub fn announce(&self, id: NodeId, start: usize, prefetch: &mut Prefetch) {
        if let Some(see) = self.see_planes {
            self.by_node[id].iter().for_each(|&index| see.announce(index, start, prefetch));
        }
    }

    /// `room` is as long as `planes`.
    pub fn show_planes(&self, id: NodeId, start: usize, planes: Planes, room: &mut [Ball]) {
        if let Some(see) = self.see_planes {
            self.by_node[id].iter().for_each(|&index| see.see(index, start, planes));
        } else if !self.by_node[id].is_empty() {
            planes.join(room);
            self.show(id, start, Slice::new(room));
        }
    }
}
