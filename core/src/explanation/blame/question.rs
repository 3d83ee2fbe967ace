//! Finds the blame for one element, with a reference that is fine enough for it.

use super::Blame;
use super::reference::{Double, Fine};
use super::sweep::Sweep;
use crate::bounds::{Bound, Bounded};
use crate::execution::KeptStep;
use crate::graph::NodeId;
use crate::numbers::scalar::Engine;
use crate::support::error::Result;

/// An element of a result.
pub(crate) struct Question<'a> {
    pub kept_step: &'a KeptStep,
    pub method: Bound,
    /// The precision that the report needed.
    pub bits: u32,
    pub key: &'a str,
    pub node: NodeId,
    pub tensor: &'a Bounded,
    /// In row-major order.
    pub element: usize,
}

impl Question<'_> {
    pub fn answer(&self) -> Result<Blame> {
        let Self { kept_step, bits, tensor, node, element, .. } = *self;
        let mut blame = Blame {
            key: self.key.into(),
            index: kept_step.graph[node].position(element),
            computed: tensor.computed.data.at(element),
            bound: tensor.bounds[element],
            cause: tensor.cause_at(element, kept_step, node, self.method)?,
            error: None,
            shares: Vec::new(),
            layers: Vec::new(),
            branches: Vec::new(),
            unexplained: 0.0,
        };
        if blame.computed.is_nan() || (blame.computed.is_infinite() && blame.cause.is_some()) {
            return Ok(blame);
        }
        let fine = |fine_bits| {
            let (run, reference) = (kept_step.run(fine_bits)?, Fine::new(fine_bits, bits));
            Sweep::account(&run, kept_step.engine, &reference, node, element)
        };
        let mut ledger = match kept_step.engine {
            Engine::F64 => fine(Fine::LEAST_BITS)?,
            engine => Sweep::account(
                &kept_step.run(f64::MANTISSA_DIGITS)?,
                engine,
                &Double,
                node,
                element,
            )?,
        };
        if self.contradicts(ledger.error) {
            ledger = fine(Fine::MOST_BITS)?;
        }
        ledger.close(&kept_step.graph, &mut blame);
        Ok(blame)
    }

    /// Whether the report shows that the reference was too coarse to find the `error`.
    fn contradicts(&self, error: f64) -> bool {
        let (bound, largest) = (self.tensor.bounds[self.element], self.tensor.error());
        let is_pinned = self.tensor.error_lower() > 0.99 * largest;
        let is_found =
            error.abs() <= 1.01 * bound && (!is_pinned || bound - error.abs() <= 0.02 * largest);
        self.kept_step.engine != Engine::Real && bound.is_finite() && !is_found
    }
}
