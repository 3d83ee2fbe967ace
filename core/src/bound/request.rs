//! Bounds the results of one graph, at whatever precision that takes.

use std::sync::Arc;

use super::attempt::Findings;
use super::cause::Search;
use super::gauge::Gauge;
use super::ladder::{Ladder, Shortfall};
use super::survey::{Balls, Tally, ball_size, survey};
use super::ties::untie;
use super::{Bound, Bounded, Kink, compute};
use crate::ball::Grid;
use crate::data::Approx;
use crate::error::{Error, Result};
use crate::exec::{Carried, Machine, Run, Sources, with_machine};
use crate::graph::NodeId;
use crate::kernel::default_float_mode;
use crate::limits::check_memory;
use crate::scalar::Engine;

/// What to bound.
pub(crate) struct Request<'a> {
    pub run: &'a Run<'a>,
    pub engine: Engine,
    pub method: Bound,
    pub results: &'a [NodeId],
    /// The nodes whose smallest exact element is asked for.
    pub margins: &'a [NodeId],
    /// The places in `results`, in order, of those that a following step will start from. in order.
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
    /// Bounds the results, starting at the ladder's precision. If `may_climb`, it goes on until
    /// they are tight; otherwise the caller decides from the shortfall.
    pub fn bound(&self, ladder: &mut Ladder, may_climb: bool) -> Result<Outcome> {
        self.check(ladder)?;
        ladder.carries_declared |= !self.carried.is_empty() && self.run.sources.declare_errors();
        let is_running = self.method == Bound::Running && self.engine != Engine::Real;
        let mut outcome = if is_running {
            self.running()?
        } else {
            self.tight(compute(self.run, self.engine, self.results)?.0, ladder, may_climb)?
        };
        // An overflow or a NaN shows in the computed values; an undefined exact value, in the balls.
        self.explain(&mut outcome.results, is_running, &[true, false])?;
        Ok(outcome)
    }

    /// Tight bounds for values that were `computed` elsewhere. One that is not finite gets no cause.
    pub fn measure(&self, computed: Vec<Approx>, ladder: &mut Ladder) -> Result<Outcome> {
        self.check(ladder)?;
        let mut outcome = self.tight(computed, ladder, true)?;
        self.explain(&mut outcome.results, false, &[false])?;
        Ok(outcome)
    }

    fn check(&self, ladder: &Ladder) -> Result<()> {
        let threads = rayon::current_num_threads();
        if threads > 1 && rayon::broadcast(|_| default_float_mode()).contains(&false) {
            return Err(Error::FloatMode);
        }
        check_memory(self.memory(ladder.bits))
    }

    /// The bytes of an enclosure at `bits`, and of each result's values and bounds.
    pub fn memory(&self, bits: u32) -> u64 {
        let elements = |id: NodeId| self.run.graph[id].len() as u64;
        let results: u64 = self.results.iter().map(|&id| elements(id)).sum();
        let carried: u64 = self.carried.iter().map(|&index| elements(self.results[index])).sum();
        self.run.memory(self.results, ball_size(bits))
            + results * 16
            + 2 * carried * ball_size(bits) as u64
    }

    pub(super) fn gauge(&self, index: usize, computed: &Approx) -> Gauge {
        Gauge::new(computed, self.grid(index))
    }

    fn grid(&self, index: usize) -> Grid {
        let own = with_machine!(self.engine, S => S::GRID);
        self.run.graph[self.results[index]].format.map_or(own, Grid::of)
    }

    fn running(&self) -> Result<Outcome> {
        // `FP32` has values that no centre can hold.
        let is_unlimited = self.engine == Engine::FP32;
        let apart =
            is_unlimited.then(|| compute(self.run, self.engine, self.results)).transpose()?;
        let gauge = |index: usize| match &apart {
            Some((computed, _)) => self.gauge(index, &computed[index]),
            None => {
                let dims = self.run.graph[self.results[index]].dims.clone();
                Gauge::of_centres(dims, self.engine, self.grid(index))
            }
        };
        let mut tallies = self.side_tallies();
        tallies.extend((0..).zip(self.results).map(|(i, &id)| (id, Tally::Result(gauge(i)))));
        let carried: Vec<NodeId> = self.carried.iter().map(|&index| self.results[index]).collect();
        let kept = survey(self.run, Balls::Running(self.engine), &mut tallies, &carried)?;
        let Findings { bounded, margins, kinks, .. } = self.collect(tallies);
        let centres = || bounded.iter().map(|result| result.computed.clone()).collect();
        let computed = apart.map_or_else(centres, |(computed, _)| computed);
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
        ladder: &mut Ladder,
        may_climb: bool,
    ) -> Result<Outcome> {
        let mut best: Vec<Option<Bounded>> = vec![None; computed.len()];
        let mut open: Vec<usize> = (0..computed.len()).collect();
        let (mut untied, mut sought_ties) = (None, false);
        let (mut margins, mut kinks) = (Vec::new(), Vec::new());
        loop {
            let attempt = |sources, open: &[usize]| {
                self.attempt((sources, untied.as_ref()), ladder.bits, &computed, open)
            };
            let found = attempt(self.run.sources, &open)?;
            if open.len() == computed.len() {
                margins = found.margins;
            }
            if open.len() == computed.len() || !kinks.is_empty() {
                kinks = found.kinks;
            }
            for (&index, bounded) in open.iter().zip(found.bounded) {
                best[index].take_if(|known| {
                    bounded.extremes.upper_of_finite <= known.extremes.upper_of_finite
                });
                best[index].get_or_insert(bounded);
            }
            let extremes = |index: usize| {
                best[index].as_ref().expect("the first attempt bounds every result").extremes
            };

            let mut pending = open.clone();
            pending.retain(|&index| !extremes(index).finite_part_is_tight());
            pending.retain(|index| {
                self.carried.is_empty() || self.carried.binary_search(index).is_ok()
            });
            let mut declared = false;
            if let Some(undeclared) =
                without_declared_errors(self.run.sources).filter(|_| !pending.is_empty())
            {
                let mut rounding_alone = attempt(&undeclared, &pending)?.bounded.into_iter();
                pending.retain(|&index| {
                    let matters = rounding_alone
                        .next()
                        .is_some_and(|own| 100.0 * own.extremes.width() >= extremes(index).width());
                    declared |= !matters;
                    matters
                });
            }
            if !pending.is_empty()
                && !found.doubtful.is_empty()
                && !std::mem::replace(&mut sought_ties, true)
            {
                untied = untie(self.run, &found.doubtful)?;
                if untied.is_some() {
                    continue;
                }
            }
            let shortfall = Shortfall {
                pending: pending.len(),
                missing_bits: pending
                    .iter()
                    .map(|&index| extremes(index).missing_bits())
                    .fold(0.0, f64::max),
                undecided: found.undecided,
                reached: found.reached,
                horizon: 1.0,
                declared,
            };
            if may_climb && ladder.climb(shortfall, |bits| self.memory(bits)) {
                open = pending;
                continue;
            }
            let results = self.results(computed, best.into_iter().flatten().collect(), found.kept);
            return Ok(Outcome { results, margins, kinks, shortfall: Some(shortfall) });
        }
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

/// The same stored values taken as exact, if any has a declared error.
fn without_declared_errors(sources: &Sources) -> Option<Sources> {
    sources.declare_errors().then(|| {
        let mut exact = sources.clone();
        exact.stored.values_mut().for_each(|stored| stored.error = None);
        exact
    })
}
