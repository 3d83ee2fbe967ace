//! Bounds the results of one graph, at whatever precision that takes.

use std::sync::Arc;

use super::attempt::Measurements;
use super::cause::Search;
use super::meter::ErrorMeter;
use super::precision::{F64_BITS, PrecisionSearch, Shortfall};
use super::survey::{Balls, Watch, ball_size, survey};
use super::tightening::Tightening;
use super::{Bound, Bounded, Kink, compute};
use crate::execution::{Carried, Machine, Run, with_machine};
use crate::graph::NodeId;
use crate::kernel::default_float_mode;
use crate::numbers::ball::{Ball, Grid};
use crate::numbers::data::Approx;
use crate::numbers::scalar::Engine;
use crate::support::error::{Error, Result};
use crate::support::limits::check_memory;

/// What to bound.
pub(crate) struct Request<'a> {
    pub run: &'a Run<'a>,
    pub engine: Engine,
    pub method: Bound,
    pub results: &'a [NodeId],
    /// The nodes whose smallest exact element is asked for.
    pub margins: &'a [NodeId],
    /// The places in `results`, in order, of those that a following step will start from.
    pub carried: &'a [usize],
}

/// A result, in the forms that a report and a following step need.
#[derive(Clone)]
pub(crate) struct Enclosed {
    pub computed: Approx,
    pub bounded: Bounded,
    pub carried: Option<Carried>,
}

pub(crate) struct Outcome {
    pub results: Vec<Enclosed>,
    pub margins: Vec<f64>,
    pub kinks: Vec<Kink>,
    /// For a tight bound: of the carried results if there are any, or else of all.
    pub shortfall: Option<Shortfall>,
}

impl Request<'_> {
    /// Bounds the results, starting at the search's precision. If `may_raise`, it goes on until
    /// they are tight; otherwise the caller decides from the shortfall.
    pub fn bound(&self, search: &mut PrecisionSearch, may_raise: bool) -> Result<Outcome> {
        if self.method == Bound::Estimate {
            let mut outcome = self.estimate()?;
            return self.explain(&mut outcome.results, false, &[true]).map(|()| outcome);
        }
        self.check(search)?;
        search.carries_declared |= !self.carried.is_empty() && self.run.sources.declare_errors();
        let is_running = self.method == Bound::Running && self.engine != Engine::Real;
        let mut outcome = if is_running {
            self.running()?
        } else {
            self.tight(compute(self.run, self.engine, self.results)?, search, may_raise)?
        };
        // An overflow or a NaN shows in the computed values; an undefined exact value, in the balls.
        self.explain(&mut outcome.results, is_running, &[true, false])?;
        Ok(outcome)
    }

    /// Tight bounds for values that were `computed` elsewhere. One that is not finite gets no cause.
    pub fn measure(&self, computed: Vec<Approx>, search: &mut PrecisionSearch) -> Result<Outcome> {
        self.check(search)?;
        let mut outcome = self.tight(computed, search, true)?;
        self.explain(&mut outcome.results, false, &[false])?;
        Ok(outcome)
    }

    pub(super) fn is_audit(&self) -> bool {
        self.method == Bound::Audit
    }

    fn check(&self, search: &PrecisionSearch) -> Result<()> {
        let threads = rayon::current_num_threads();
        if threads > 1 && rayon::broadcast(|_| default_float_mode()).contains(&false) {
            return Err(Error::FloatMode);
        }
        check_memory(self.memory(search.bits))
    }

    /// The bytes of an enclosure at `bits`, and of each result's values and bounds.
    pub fn memory(&self, bits: u32) -> u64 {
        let elements = |id: NodeId| self.run.graph[id].len() as u64;
        let results: u64 = self.results.iter().map(|&id| elements(id)).sum();
        let carried: u64 = self.carried.iter().map(|&index| elements(self.results[index])).sum();
        let value = if matches!(self.engine, Engine::F64 | Engine::Real) { 8 } else { 4 };
        let handed = (bits > F64_BITS)
            .then(|| self.handover(bits, &self.run.graph.ancestors(self.results.iter().copied())))
            .and_then(|own| Some(own?.elements(self.run.graph) * size_of::<Ball>()));
        let enclosure = if self.is_audit() { Run::audit_memory } else { Run::memory };
        enclosure(self.run, self.results, ball_size(bits))
            + results * (value + size_of::<f64>() as u64)
            + handed.unwrap_or(0) as u64
            + 2 * carried * ball_size(bits) as u64
    }

    pub(super) fn meter(&self, index: usize, computed: &Approx) -> ErrorMeter {
        ErrorMeter::new(computed, self.grid(index))
    }

    pub(super) fn grid(&self, index: usize) -> Grid {
        let own = with_machine!(self.engine, S => S::GRID);
        self.run.graph[self.results[index]].format.map_or(own, Grid::of)
    }

    fn running(&self) -> Result<Outcome> {
        // `FP32` has values that no centre can hold.
        let is_unlimited = self.engine == Engine::FP32;
        let apart =
            is_unlimited.then(|| compute(self.run, self.engine, self.results)).transpose()?;
        let meter = |index: usize| match &apart {
            Some(computed) => self.meter(index, &computed[index]),
            None => {
                let dims = self.run.graph[self.results[index]].dims.to_vec();
                ErrorMeter::of_centres(dims, self.engine, self.grid(index))
            }
        };
        let mut watches = self.side_watches();
        watches.extend((0..).zip(self.results).map(|(i, &id)| (id, Watch::Result(meter(i)))));
        let carried: Vec<NodeId> = self.carried.iter().map(|&index| self.results[index]).collect();
        let kept = survey(self.run, Balls::Running(self.engine), (&mut watches, None), &carried)?;
        let Measurements { bounded, margins, kinks, .. } = self.collect(watches);
        let centres = || bounded.iter().map(|result| result.computed.clone()).collect();
        let computed = apart.unwrap_or_else(centres);
        Ok(Outcome {
            results: self.results(computed, bounded, kept),
            margins,
            kinks,
            shortfall: None,
        })
    }

    fn results(
        &self,
        computed: Vec<Approx>,
        bounded: Vec<Bounded>,
        kept: Vec<Carried>,
    ) -> Vec<Enclosed> {
        let mut results: Vec<Enclosed> = std::iter::zip(computed, bounded)
            .map(|(computed, bounded)| Enclosed { computed, bounded, carried: None })
            .collect();
        self.carried
            .iter()
            .zip(kept)
            .for_each(|(&index, kept)| results[index].carried = Some(kept));
        results
    }

    fn tight(
        &self,
        computed: Vec<Approx>,
        search: &mut PrecisionSearch,
        may_raise: bool,
    ) -> Result<Outcome> {
        let (found, shortfall) = Tightening::new(self, &computed).finish(search, may_raise)?;
        let Measurements { bounded, kept, margins, kinks, .. } = found;
        let results = self.results(computed, bounded, kept);
        Ok(Outcome { results, margins, kinks, shortfall: Some(shortfall) })
    }

    /// Gives each unbounded result its cause, which is sought in the computed values or not.
    fn explain(&self, results: &mut [Enclosed], is_running: bool, sought: &[bool]) -> Result<()> {
        for &in_computed in sought {
            let mut failed: Vec<(NodeId, usize, &mut Bounded)> =
                std::iter::zip(self.results, &mut *results)
                    .filter_map(|(&id, result)| {
                        Some((id, result.bounded.first_unbounded()?, &mut result.bounded))
                    })
                    .filter(|(_, index, result)| {
                        (is_running || !result.is_finite_at(*index)) == in_computed
                    })
                    .collect();
            if failed.is_empty() {
                continue;
            }
            let engine = if in_computed { self.engine } else { Engine::Real };
            let search = Search::new(self.run, engine, failed.iter().map(|failure| failure.0))?;
            for (id, index, result) in &mut failed {
                result.cause = Some(Arc::new(search.cause_of(*id, *index)));
            }
        }
        Ok(())
    }
}
