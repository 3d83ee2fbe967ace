//! Encloses a request's results again and again, until they are tight or nothing more would help.

use super::Request;
use super::attempt::Measurements;
use super::meter::Extremes;
use super::precision::{PrecisionSearch, Shortfall};
use super::ties::{Untied, untie};
use crate::execution::Sources;
use crate::graph::NodeId;
use crate::numbers::data::Approx;
use crate::support::error::Result;

pub(super) struct Tightening<'a> {
    request: &'a Request<'a>,
    computed: &'a [Approx],
    /// The narrowest bound so far of every result, and the rest of the latest findings.
    best: Measurements,
    /// `None` until ties have been sought, and then the graph without them if there are any.
    untied: Option<Option<Untied>>,
}

impl<'a> Tightening<'a> {
    pub fn new(request: &'a Request<'a>, computed: &'a [Approx]) -> Self {
        Self { request, computed, best: Measurements::default(), untied: None }
    }

    /// Stays at the search's precision unless it `may_raise`.
    pub fn finish(
        mut self,
        search: &mut PrecisionSearch,
        may_raise: bool,
    ) -> Result<(Measurements, Shortfall)> {
        let mut open: Vec<usize> = (0..self.computed.len()).collect();
        loop {
            // Each attempt encloses the carried results anew.
            self.best.kept.clear();
            let found = self.attempt(self.request.run.sources, search.bits, &open)?;
            self.keep_the_best(found, &open);
            let mut pending = self.not_tight(&open);
            let declared = self.set_aside_declared(&mut pending, search.bits)?;
            if !pending.is_empty() && self.finds_ties()? {
                continue;
            }
            let missing_bits = pending.iter().map(|&index| self.extremes(index).missing_bits());
            let shortfall = Shortfall {
                pending: pending.len(),
                missing_bits: missing_bits.fold(0.0, f64::max),
                undecided: self.best.undecided,
                reached: self.best.reached,
                horizon: 1.0,
                declared,
            };
            if !(may_raise && search.raise(shortfall, |bits| self.request.memory(bits))) {
                return Ok((self.best, shortfall));
            }
            open = pending;
        }
    }

    fn attempt(&self, sources: &Sources, bits: u32, open: &[usize]) -> Result<Measurements> {
        let untied = self.untied.as_ref().and_then(Option::as_ref);
        self.request.attempt((sources, untied), bits, self.computed, open)
    }

    fn extremes(&self, index: usize) -> Extremes {
        self.best.bounded[index].extremes
    }

    /// Takes in what was `found` of the results at the places `open`. The first attempt has all.
    fn keep_the_best(&mut self, found: Measurements, open: &[usize]) {
        let earlier = std::mem::replace(&mut self.best, found);
        if open.len() < self.computed.len() {
            self.best.margins = earlier.margins;
            if earlier.kinks.is_empty() {
                self.best.kinks.clear();
            }
        }
        if !earlier.bounded.is_empty() {
            let latest = std::mem::replace(&mut self.best.bounded, earlier.bounded);
            for (&index, bounded) in open.iter().zip(latest) {
                if bounded.extremes.upper_of_finite <= self.extremes(index).upper_of_finite {
                    self.best.bounded[index] = bounded;
                }
            }
        }
    }

    /// Those of `open` that must still become tight: in a run of steps, only the carried ones.
    fn not_tight(&self, open: &[usize]) -> Vec<usize> {
        let carried = self.request.carried;
        let matters = |index: &usize| carried.is_empty() || carried.binary_search(index).is_ok();
        let open = open.iter().copied().filter(matters);
        open.filter(|&index| !self.extremes(index).finite_part_is_tight()).collect()
    }

    /// Drops the results whose width comes from declared errors, and says whether there were any.
    fn set_aside_declared(&self, pending: &mut Vec<usize>, bits: u32) -> Result<bool> {
        let (sources, count) = (self.request.run.sources, pending.len());
        if count == 0 || !sources.declare_errors() {
            return Ok(false);
        }
        let mut exact = sources.clone();
        exact.stored.values_mut().for_each(|stored| stored.error = None);
        let mut rounding_alone = self.attempt(&exact, bits, pending)?.bounded.into_iter();
        pending.retain(|&index| {
            let own = rounding_alone.next();
            own.is_some_and(|own| 100.0 * own.extremes.width() >= self.extremes(index).width())
        });
        Ok(pending.len() < count)
    }

    /// Looks once for ties among the undecided comparisons.
    fn finds_ties(&mut self) -> Result<bool> {
        let doubtful: &[NodeId] = &self.best.doubtful;
        if doubtful.is_empty() || self.untied.is_some() {
            return Ok(false);
        }
        Ok(self.untied.insert(untie(self.request.run, doubtful)?).is_some())
    }
}
