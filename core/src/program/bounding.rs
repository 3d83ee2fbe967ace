//! Computes a program's results, bounds them, and makes the report.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use super::training::Action;
use super::{Bounds, Options, Program};
use crate::bounds::{Bound, Bounded, Enclosed, PrecisionSearch, Request, Shortfall, compute};
use crate::execution::{KeptStep, Run};
use crate::explanation::report::Report;
use crate::graph::NodeId;
use crate::graph::lower::Lowering;
use crate::numbers::data::Approx;
use crate::numbers::scalar::Engine;
use crate::support::error::{Error, Result};
use crate::support::key::{Key, Role};
use crate::support::order::tree_of;

/// Results that were computed elsewhere, whose errors are to be bounded in place of the scalar's.
type Given<'a> = Option<&'a BTreeMap<Key, Approx>>;

/// A report, and its results in the forms that a following step needs.
type Reported = (Report, Vec<(Key, Enclosed)>);

impl Program {
    /// Computes the results.
    pub fn run(&self, options: &Options) -> Result<BTreeMap<Key, Approx>> {
        options.limited(|| self.compute(self.engine(options))).map(tree_of)
    }

    /// Computes the results, and bounds their distance from the exact ones. The bounds hold for all
    /// exact values of the stored tensors within their declared errors.
    pub fn bound(&self, options: &Options) -> Result<Bounds<BTreeMap<Key, Bounded>>> {
        let engine = self.engine(options);
        #[cfg(feature = "backends")]
        if let Some(profile) = &options.profile {
            if options.bound.is_some_and(|bound| bound != Bound::Running) {
                let why =
                    "only a running bound takes a profile: the others are about one execution";
                return Err(Error::Invalid(why.into()));
            }
            return options.limited(|| self.bound_under(engine, profile));
        }
        let bound = options.bound.unwrap_or_default();
        let (report, results) = options.limited(|| self.bound_once(engine, bound, None))?;
        let values = tree_of(results.into_iter().map(|(key, result)| (key, result.bounded)));
        Ok(Bounds { values, report })
    }

    /// An import's roundings to a 16-bit type are casts in the graph, so f32 runs those too.
    fn engine(&self, options: &Options) -> Engine {
        let own = if self.imported.has_f64 { Engine::F64 } else { Engine::F32 };
        options.arithmetic.map_or(own, |chosen| chosen.0)
    }

    /// The same program with the formats and casts that `engine` asks for.
    fn lowered(&self, engine: Engine) -> Cow<'_, Self> {
        let Engine::Emulated(precision) = engine else { return Cow::Borrowed(self) };
        let mut lowering = Lowering::new(&self.graph, precision);
        let mut program = self.clone();
        let (keyed, margins) = (program.keyed.iter_mut(), program.margins.iter_mut());
        for id in keyed.map(|own| &mut own.1).chain(margins.map(|own| &mut own.1)) {
            *id = lowering.result(*id);
        }
        program.graph = lowering.finish();
        Cow::Owned(program)
    }

    pub(super) fn prepared(&self) -> Result<Run<'_>> {
        Run::new(&self.graph, &self.sources, f64::MANTISSA_DIGITS)
    }

    /// The results, in the order in which they were recorded.
    pub(super) fn compute(&self, engine: Engine) -> Result<Vec<(Key, Approx)>> {
        let lowered = self.lowered(engine);
        let (keys, nodes) = lowered.keys_and_nodes();
        Ok(keys.into_iter().zip(compute(&lowered.prepared()?, engine, &nodes)?).collect())
    }

    /// Checks that the update keeps nonnegative state so, as the next step's bound assumes.
    fn check_invariants(&self, run: &Run) -> Result<()> {
        let is_declared =
            |key: &Key| key.replaced().is_some_and(|own| self.nonnegative.contains(&own));
        match self
            .keyed
            .iter()
            .find(|(key, id)| is_declared(key) && !run.known(*id).is_nonnegative())
        {
            Some((key, _)) => Err(Error::Invalid(format!(
                "`{key}` is declared nonnegative, but the update does not show that it stays so: \
                 build it from squares, sums, products and maxima, or apply `relu` to it"
            ))),
            None => Ok(()),
        }
    }

    pub(super) fn bound_once(
        &self,
        engine: Engine,
        bound: Bound,
        given: Given,
    ) -> Result<Reported> {
        let only = self.bound_step(engine, bound, given, &mut PrecisionSearch::new(), (1, 1))?;
        Ok(only.expect("a single step raises its own precision"))
    }

    /// Bounds step `number` of `steps`. Gives `None` if the run must begin again, because the
    /// search has moved to a higher precision.
    pub(super) fn bound_step(
        &self,
        engine: Engine,
        bound: Bound,
        given: Given,
        search: &mut PrecisionSearch,
        (number, steps): (usize, usize),
    ) -> Result<Option<Reported>> {
        let lowered = self.lowered(engine);
        let run = lowered.prepared()?;
        lowered.check_invariants(&run)?;
        let (keys, nodes) = lowered.keys_and_nodes();
        let (margins, watched): (Vec<String>, Vec<NodeId>) =
            lowered.margins.iter().cloned().unzip();
        let is_carried =
            |&index: &usize| given.is_some() || number < steps && keys[index].role().is_update();
        let request = Request {
            run: &run,
            engine,
            method: bound,
            results: &nodes,
            margins: &watched,
            carried: &(0..keys.len()).filter(is_carried).collect::<Vec<_>>(),
        };
        let outcome = match given {
            Some(given) => {
                request.measure(keys.iter().map(|key| given[key].clone()).collect(), search)
            }
            None => request.bound(search, steps == 1),
        }?;
        if let Some(shortfall) = outcome.shortfall.filter(|_| steps > 1) {
            let horizon = steps as f64 / number as f64;
            if search.raise(Shortfall { horizon, ..shortfall }, |bits| request.memory(bits)) {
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
        let is_foreign = given.is_some();
        let last_step = KeptStep { graph: lowered.graph.clone(), sources, engine, is_foreign };
        let report = Report {
            scalar: engine.to_string(),
            bound,
            profile: None,
            optimizer: self.optimizer.clone(),
            steps: usize::from(self.optimizer.is_some()),
            updates: usize::from(self.optimizer.is_some() && self.turn.action == Action::Update),
            skipped: Vec::from_iter((self.turn.action == Action::Skip).then_some(number - 1)),
            refused: false,
            bits: search.bits,
            looseness: search.looseness,
            curve: Vec::new(),
            start: self.sources.stored.clone(),
            tensors: (results.iter())
                .filter(|(key, _)| !self.sources.stored.contains_key(key))
                .map(|(key, result)| (key.clone(), result.bounded.clone()))
                .collect(),
            no_gradient: self.no_gradient.clone().unwrap_or_default(),
            frozen: self.frozen().map(String::from).collect(),
            margins: margins.into_iter().zip(outcome.margins).collect(),
            kinks: outcome.kinks,
            notes: self.notes.clone(),
            lost: Default::default(),
            blamed: Default::default(),
            found: Default::default(),
            #[cfg(feature = "files")]
            filing: Default::default(),
            last_step: Arc::new(last_step),
            nodes: tree_of(
                results
                    .iter()
                    .map(|(key, _)| key.clone())
                    .zip(nodes)
                    .filter(|own| lowered.graph[own.1].len() > 0),
            ),
        };
        Ok(Some((report, results)))
    }
}
