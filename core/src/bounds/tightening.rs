//! Encloses a request's results again and again, until they are tight or nothing more would help.

use super::Request;
use super::attempt::{Attempt, Ending, Measurements};
use super::meter::Extremes;
use super::precision::{F64_BITS, PrecisionSearch, Shortfall};
use super::ties::{Untied, untie};
use crate::execution::Sources;
use crate::graph::{Node, NodeId};
use crate::numbers::data::{Approx, empty_pool};
use crate::support::error::Result;

/// A graph with no more elements than this is quick to enclose at any usual precision.
const SMALL: usize = 1 << 14;

pub(super) struct Tightening<'a> {
    request: &'a Request<'a>,
    computed: &'a [Approx],
    /// The narrowest bound so far of every result, and the rest of the latest findings.
    best: Measurements,
    /// The nodes behind which ties have been sought, and the graph without any that were found.
    searched: Vec<NodeId>,
    untied: Option<Untied>,
    /// Whether an attempt above f64 has been finished.
    has_been_raised: bool,
}

impl<'a> Tightening<'a> {
    pub fn new(request: &'a Request<'a>, computed: &'a [Approx]) -> Self {
        let (best, searched) = Default::default();
        Self { request, computed, best, searched, untied: None, has_been_raised: false }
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
            let found = self.enclose(self.request.run.sources, (search, may_raise), &open)?;
            self.keep_the_best(found, &open);
            self.has_been_raised |= search.bits > F64_BITS;
            let mut pending = self.not_tight(&open);
            let declared = self.set_aside_declared(&mut pending, search)?;
            let missing_bits = pending.iter().map(|&index| self.extremes(index).missing_bits());
            let shortfall = Shortfall {
                pending: pending.len(),
                missing_bits: missing_bits.fold(0.0, f64::max),
                undecided: self.best.undecided,
                reached: self.best.reached,
                horizon: 1.0,
                declared,
            };
            if !pending.is_empty() && self.finds_ties(self.may_tie(search, shortfall, &pending))? {
                continue;
            }
            let is_raised = may_raise
                && (search.raise(shortfall, |bits| self.request.memory(bits))
                    || self.gains_far_higher(search, &pending)?);
            if !is_raised {
                return Ok((self.best, shortfall));
            }
            open = pending;
        }
    }

    /// One whole attempt. If it `may_raise` the precision, it skips those that cannot suffice.
    fn enclose(
        &self,
        sources: &Sources,
        (search, may_raise): (&mut PrecisionSearch, bool),
        open: &[usize],
    ) -> Result<Measurements> {
        let (request, untied) = (self.request, self.untied.as_ref());
        // Declared errors grow as radii do, at any precision.
        let mut may_give_up = may_raise && !sources.declare_errors() && !request.is_audit();
        loop {
            may_give_up &= search.may_rise();
            // What that leaves loose needs a further attempt, with all its bits in the update too.
            let may_hand_over = may_raise && search.may_rise() && !self.has_been_raised;
            let attempt =
                Attempt { sources, untied, bits: search.bits, may_give_up, may_hand_over };
            match request.attempt(attempt, self.computed, open)? {
                Ending::Finished(found) => return Ok(found),
                Ending::GaveUp(loss) => {
                    let grids = open.iter().map(|&index| request.grid(index).precision as u32);
                    may_give_up = search.skip(loss, grids.fold(0, u32::max), |b| request.memory(b));
                    empty_pool();
                }
            }
        }
    }

    /// Moves to the search's last try, if the graph is small and that makes some of `pending` tight.
    fn gains_far_higher(&self, search: &mut PrecisionSearch, pending: &[usize]) -> Result<bool> {
        let Request { run, .. } = self.request;
        let Some(mut last) = search.last_try(|bits| self.request.memory(bits)) else {
            return Ok(false);
        };
        if run.graph.nodes.iter().map(Node::len).sum::<usize>() > SMALL {
            return Ok(false);
        }
        let found = self.enclose(run.sources, (&mut last, false), pending)?.bounded;
        let gains = found.iter().any(|result| result.extremes.finite_part_is_tight());
        if gains {
            *search = last;
        }
        Ok(gains)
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
                // An undecided comparison can have the same upper bound as the decided one.
                let (new, old) = (bounded.extremes, self.extremes(index));
                let turns_tight = new.finite_part_is_tight() && !old.finite_part_is_tight();
                if turns_tight || new.upper_of_finite <= old.upper_of_finite {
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
    fn set_aside_declared(
        &self,
        pending: &mut Vec<usize>,
        search: &mut PrecisionSearch,
    ) -> Result<bool> {
        let (sources, count) = (self.request.run.sources, pending.len());
        if count == 0 || !sources.declare_errors() {
            return Ok(false);
        }
        let mut exact = sources.clone();
        exact.stored.values_mut().for_each(|stored| stored.error = None);
        let mut rounding_alone =
            self.enclose(&exact, (search, false), pending)?.bounded.into_iter();
        pending.retain(|&index| {
            let own = rounding_alone.next();
            own.is_some_and(|own| 100.0 * own.extremes.width() >= self.extremes(index).width())
        });
        Ok(pending.len() < count)
    }

    /// The nodes behind which ties are worth seeking. That costs more than an attempt, so it is not
    /// done where more precision is likely to help.
    fn may_tie(&self, search: &PrecisionSearch, now: Shortfall, pending: &[usize]) -> Vec<NodeId> {
        if search.looseness.is_none() && !search.gained(now) {
            pending.iter().map(|&index| self.request.results[index]).collect()
        } else if search.carries_declared || self.request.run.sources.declare_errors() {
            self.best.doubtful.clone()
        } else {
            self.best.suspects.clone()
        }
    }

    /// Whether there are more ties than were known, behind `roots`.
    fn finds_ties(&mut self, mut roots: Vec<NodeId>) -> Result<bool> {
        roots.retain(|root| !self.searched.contains(root));
        // An audit trusts no reasoning about ties.
        if roots.is_empty() || self.request.is_audit() {
            return Ok(false);
        }
        self.searched.extend(roots);
        let count = |untied: &Option<Untied>| untied.as_ref().map_or(0, |untied| untied.count);
        let known = count(&self.untied);
        self.untied = untie(self.request.run, &self.searched)?;
        Ok(count(&self.untied) > known)
    }
}
