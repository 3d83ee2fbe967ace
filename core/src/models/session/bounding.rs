//! Computes a program's results, bounds them, and makes the report.

use std::sync::Arc;

use super::program::Program;
use crate::bounds::{Bound, Enclosed, PrecisionSearch, Request, Shortfall, compute};
use crate::execution::KeptStep;
use crate::explanation::report::Report;
use crate::graph::NodeId;
use crate::numbers::data::Approx;
use crate::numbers::scalar::{Engine, Scalar};
use crate::support::error::Result;
use crate::support::key::{Key, Role};

/// A scalar and a way to bound its errors.
#[derive(Clone, Copy)]
pub(super) struct Method {
    pub engine: Engine,
    bound: Bound,
}

impl Method {
    pub fn of<S: Scalar>(bound: Bound) -> Self {
        Self { engine: S::ENGINE, bound }
    }
}

/// A report, and its results in the forms that a following step needs.
type Reported = (Report, Vec<(Key, Enclosed)>);

impl Program {
    pub(super) fn select(&self, wants: fn(&Key) -> bool) -> (Vec<Key>, Vec<NodeId>) {
        let is_given = |key: &Key| self.given.as_ref().is_none_or(|given| given.contains_key(key));
        self.keyed.iter().filter(|(key, _)| wants(key) && is_given(key)).cloned().unzip()
    }

    /// The results with their keys.
    pub(super) fn compute(
        &self,
        engine: Engine,
        wants: fn(&Key) -> bool,
    ) -> Result<Vec<(Key, Approx)>> {
        let lowered = self.lowered(engine);
        let (keys, nodes) = lowered.select(wants);
        let values = compute(&lowered.run()?, engine, &nodes)?;
        Ok(keys.into_iter().zip(values).collect())
    }

    pub(super) fn bound(&self, method: Method, wants: fn(&Key) -> bool) -> Result<Reported> {
        let only = self.bound_step(method, wants, &mut PrecisionSearch::new(), (1, 1))?;
        Ok(only.expect("a single step raises its own precision"))
    }

    /// Bounds step `number` of `steps`. Gives `None` if the run must begin again, because the
    /// ladder has moved to a higher precision.
    pub(super) fn bound_step(
        &self,
        method: Method,
        wants: fn(&Key) -> bool,
        ladder: &mut PrecisionSearch,
        (number, steps): (usize, usize),
    ) -> Result<Option<Reported>> {
        let lowered = self.lowered(method.engine);
        let run = lowered.run()?;
        lowered.check_invariants(&run)?;
        let (keys, nodes) = lowered.select(wants);
        let (margins, watched): (Vec<String>, Vec<NodeId>) =
            lowered.margins.iter().cloned().unzip();
        let is_carried = |&index: &usize| {
            self.given.is_some() || number < steps && keys[index].role().is_update()
        };
        let request = Request {
            run: &run,
            engine: method.engine,
            method: method.bound,
            results: &nodes,
            margins: &watched,
            carried: &(0..keys.len()).filter(is_carried).collect::<Vec<_>>(),
        };
        let outcome = match &self.given {
            Some(given) => {
                request.measure(keys.iter().map(|key| given[key].clone()).collect(), ladder)
            }
            None => request.bound(ladder, steps == 1),
        }?;
        if let Some(shortfall) = outcome.shortfall.filter(|_| steps > 1) {
            let horizon = steps as f64 / number as f64;
            if ladder.climb(Shortfall { horizon, ..shortfall }, |bits| request.memory(bits)) {
                return Ok(None);
            }
        }
        let mut results: Vec<(Key, Enclosed)> = keys.into_iter().zip(outcome.results).collect();
        for (key, result) in &mut results {
            let param = key.replaced().filter(|own| own.role() == Role::Param);
            result.bounded.before = param.map(|param| self.sources.stored[&param].clone());
        }
        let mut sources = self.sources.clone();
        if number < steps {
            // The report of an earlier step must not keep its enclosures alive.
            sources.carried.clear();
        }
        let (engine, is_foreign) = (method.engine, self.given.is_some());
        let subject = KeptStep { graph: lowered.graph.clone(), sources, engine, is_foreign };
        let report = Report {
            scalar: method.engine.to_string(),
            bound: method.bound,
            profile: None,
            optimizer: self.optimizer.clone(),
            steps: usize::from(self.optimizer.is_some()),
            refused: false,
            bits: ladder.bits,
            looseness: ladder.looseness,
            curve: Vec::new(),
            start: self.sources.stored.clone(),
            tensors: (results.iter())
                .filter(|(key, _)| !self.sources.stored.contains_key(key))
                .map(|(key, result)| (key.clone(), result.bounded.clone()))
                .collect(),
            no_gradient: self.no_gradient.clone(),
            frozen: self.frozen().map(String::from).collect(),
            margins: margins.into_iter().zip(outcome.margins).collect(),
            kinks: outcome.kinks,
            notes: self.notes.clone(),
            lost: Default::default(),
            blamed: Default::default(),
            found: Default::default(),
            #[cfg(feature = "files")]
            filing: Default::default(),
            subject: Arc::new(subject),
            nodes: results.iter().map(|(key, _)| key.clone()).zip(nodes).collect(),
        };
        Ok(Some((report, results)))
    }
}
