//! A computation that is kept, so that it can be looked into later.

use super::{Run, Sources};
use crate::error::Result;
use crate::graph::Graph;
use crate::scalar::Engine;

/// All that it takes to evaluate a step again. The stored tensors are shared, not copied.
pub(crate) struct Subject {
    /// Lowered for `engine`.
    pub graph: Graph,
    pub sources: Sources,
    pub engine: Engine,
}

impl Subject {
    /// Irrational constants are enclosed to more than `bits` bits.
    pub fn run(&self, bits: u32) -> Result<Run<'_>> {
        Run::new(&self.graph, &self.sources, bits)
    }
}
