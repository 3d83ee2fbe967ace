//! A computation that is kept, so that it can be looked into later.

use super::{Run, Sources};
use crate::graph::Graph;
use crate::numbers::scalar::Engine;
use crate::support::error::{Error, Result};

/// All that it takes to evaluate a step again. The stored tensors are shared, not copied.
pub(crate) struct KeptStep {
    /// Lowered for `engine`.
    pub graph: Graph,
    pub sources: Sources,
    pub engine: Engine,
    /// Whether the results were computed elsewhere, so that `engine` does not give them again.
    pub is_foreign: bool,
}

impl KeptStep {
    pub fn expect_own(&self) -> Result<()> {
        let refusal =
            "these results were computed elsewhere, so their roundings cannot be retraced";
        if self.is_foreign { Err(Error::Invalid(refusal.into())) } else { Ok(()) }
    }

    /// Irrational constants are enclosed to more than `bits` bits.
    pub fn run(&self, bits: u32) -> Result<Run<'_>> {
        self.expect_own()?;
        Run::new(&self.graph, &self.sources, bits)
    }
}
