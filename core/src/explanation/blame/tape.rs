//! The values of many nodes, held for the way back.

use std::sync::Arc;

use super::reference::{Double, Reference};
use crate::execution::{Domain, Run};
use crate::graph::primitive::layout::Strided;
use crate::graph::{Graph, NodeId};
use crate::kernel::{Slice, SliceMut};
use crate::numbers::data::{Buffer, Data, Shared};
use crate::numbers::scalar::Engine;
use crate::support::error::Result;
use crate::support::order::sort;

/// The elements that are worked on at a time, so that they stay in the cache.
pub(super) const TILE: usize = 512;

/// Where a node's elements are held. A view is not held itself, unless it is viewed in turn.
pub(super) struct Home {
    pub node: NodeId,
    pub view: Option<Strided>,
}

impl Home {
    pub fn of(graph: &Graph, id: NodeId) -> Self {
        let holder = graph.holder(id);
        let view = Strided::of(&graph[holder], graph);
        Self {
            node: if view.is_some() { graph.holder(graph[holder].args[0]) } else { holder },
            view,
        }
    }
}

/// The elements of each of `nodes`.
pub(super) fn evaluate<D: Domain>(
    run: &Run,
    domain: &D,
    nodes: &[NodeId],
) -> Result<Vec<Shared<D::Element>>> {
    run.watch(domain, nodes, &[], &|_, _, _| {})
}

/// What `engine` computes for each of `nodes`. The reals, which never round, are stood for by f64.
pub(super) fn computed(run: &Run, engine: Engine, nodes: &[NodeId]) -> Result<Vec<Data>> {
    if engine == Engine::Real {
        return Ok(evaluate(run, &Double, nodes)?.into_iter().map(Data::F64).collect());
    }
    run.values(engine, nodes)
}

pub(super) struct Tape<'a> {
    graph: &'a Graph,
    held: Vec<Option<Data>>,
}

impl<'a> Tape<'a> {
    /// The homes of `nodes`, each once.
    pub fn homes(graph: &Graph, nodes: impl IntoIterator<Item = NodeId>) -> Vec<NodeId> {
        let mut homes: Vec<NodeId> = nodes.into_iter().map(|id| Home::of(graph, id).node).collect();
        sort(&mut homes, |&id| id as i64);
        homes.dedup();
        homes
    }

    pub fn new(graph: &'a Graph, homes: &[NodeId], values: Vec<Data>) -> Self {
        let mut held = vec![None; graph.nodes.len()];
        for (&id, data) in homes.iter().zip(values) {
            held[id] = Some(data.into_native());
        }
        Self { graph, held }
    }

    pub fn exact<R: Reference>(
        graph: &'a Graph,
        homes: &[NodeId],
        values: Vec<Shared<R::Element>>,
    ) -> Self {
        Self::new(graph, homes, values.into_iter().map(|x| Data::F64(R::rounded(x))).collect())
    }

    pub fn reader(&self, id: NodeId) -> Reader {
        let Home { node, view } = Home::of(self.graph, id);
        let data = self.held[node].clone().expect("the tape holds what the sweep reads");
        Reader { data, view, len: self.graph[id].len() }
    }

    pub fn release(&mut self, id: NodeId) {
        self.held[id] = None;
    }
}

/// Reads a node's elements as f64.
pub(super) struct Reader {
    data: Data,
    view: Option<Strided>,
    len: usize,
}

impl Reader {
    /// Fills `out`, which is at most a tile, with the elements from `start` on.
    pub fn read(&self, start: usize, out: &mut [f64]) {
        match (&self.view, &self.data) {
            (Some(view), Data::F64(all)) => view.copy(Slice::new(all), start, SliceMut::new(out)),
            (Some(view), Data::F32(all)) => {
                let narrow = &mut [0.0_f32; TILE][..out.len()];
                view.copy(Slice::new(all), start, SliceMut::new(narrow));
                out.iter_mut().zip(narrow).for_each(|(to, x)| *to = (*x).into());
            }
            (_, data) => data.read(start, out),
        }
    }

    pub fn at(&self, index: usize) -> f64 {
        let mut one = [0.0];
        self.read(index, &mut one);
        one[0]
    }

    pub fn whole(&self) -> Shared<f64> {
        if let (None, Data::F64(all)) = (&self.view, &self.data) {
            return all.clone();
        }
        let mut all = Buffer::scratch(self.len);
        (0..)
            .step_by(TILE)
            .zip(all.chunks_mut(TILE))
            .for_each(|(start, out)| self.read(start, out));
        Arc::new(all)
    }
}
