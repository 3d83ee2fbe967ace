//! The exact, runtime and bound evaluations of a recorded computation.

use std::fmt;
use std::ops::Deref;
use std::path::Path;
use std::sync::Arc;

use ndarray::ArrayD;

use super::program::Program;
use super::views::{Leaf, Results};
use crate::bound::{Bound, Bounded, Enclosed, Ladder, Request, Shortfall, compute};
use crate::certificate::{
    Certificate, Checked, InputBox, Policy, Ranged, Ranges, RealExecution, Replay,
};
use crate::data::Approx;
use crate::error::Result;
use crate::exec::Subject;
use crate::graph::NodeId;
use crate::judge::{Candidate, Judgement, Tolerance};
use crate::profile::Profile;
use crate::real::Real;
use crate::report::Report;
use crate::scalar::{Engine, Scalar};

/// A recorded computation, which can be evaluated in three ways.
pub trait Evaluate {
    /// The results, with a `T` for each tensor.
    type Values<T: Leaf>;

    #[doc(hidden)]
    fn program(&self) -> Result<Program>;
    /// Whether the node with this key is a result.
    #[doc(hidden)]
    fn wants(key: &str) -> bool;
    #[doc(hidden)]
    fn arrange<T: Leaf>(&self, results: Results<T>) -> Self::Values<T>;

    /// Evaluates in the real numbers, from the stored values. This is slow.
    fn exact(&self) -> Result<Self::Values<ArrayD<Real>>> {
        self.runtime()
    }

    /// Evaluates as the scalar `S` does.
    fn runtime<S: Scalar>(&self) -> Result<Self::Values<ArrayD<S>>> {
        let computed = self.program()?.compute(S::ENGINE, Self::wants)?;
        Ok(self.arrange(Results(computed.into_iter().map(|(key, x)| (key, x.values())).collect())))
    }

    /// Evaluates as a backend that `profile` allows might. The `seed` chooses the order of sums,
    /// the use of fused multiply-adds and reciprocals, and the errors of functions. Seven
    /// consecutive seeds have every kind of order, and functions err only with odd seeds.
    fn simulate(&self, profile: &Profile, seed: u64) -> Result<Self::Values<ArrayD<f64>>> {
        let results = self.program()?.simulate(profile, seed, Self::wants)?;
        Ok(self.arrange(Results(results.into_iter().collect())))
    }

    /// Measures the true errors of results that were computed elsewhere, and says whether a
    /// backend that `profile` allows can have given them.
    fn judge(&self, candidate: &Candidate, profile: &Profile) -> Result<Judgement> {
        self.program()?.judge(candidate, profile, Self::wants)
    }

    /// For each element, a tolerance that no execution which `profile` allows exceeds. It suits
    /// one kernel or a few: like a running bound, it grows fast with depth.
    fn tolerances(&self, profile: &Profile) -> Result<Self::Values<Tolerance>> {
        let results = self.program()?.tolerances(profile, Self::wants)?;
        Ok(self.arrange(Results(results.into_iter().collect())))
    }

    /// Evaluates as `S` does, and bounds the distance from the exact results. The bounds hold for
    /// all exact inputs, seeds, parameters and state within their declared errors, and not
    /// negative where they are declared nonnegative.
    fn bounds<S: Scalar>(&self, method: Bound) -> Result<Bounds<Self::Values<Bounded>>> {
        let (report, results) = self.program()?.bound(Method::of::<S>(method), Self::wants)?;
        let results = results.into_iter().map(|(key, result)| (key, result.bounded));
        Ok(Bounds { values: self.arrange(Results(results.collect())), report })
    }

    /// Running bounds that hold for `S`, and for every execution that `profile` allows too.
    fn bounds_under<S: Scalar>(&self, profile: &Profile) -> Result<Bounds<Self::Values<Bounded>>> {
        let method = Method::of::<S>(Bound::Running);
        let (report, results) = self.program()?.bound_under(method, profile, Self::wants)?;
        Ok(Bounds { values: self.arrange(Results(results)), report })
    }

    /// Each element's range and round-off bound, for all of `inputs` on any backend of `profile`.
    /// It is refused if something may overflow, divide by zero or leave its domain.
    fn ranges(&self, inputs: &InputBox, profile: &Profile) -> Result<Ranges<Self::Values<Ranged>>> {
        let ranges = self.program()?.computation(Self::wants).ranges(inputs, profile)?;
        Ok(ranges.map(|by_key| self.arrange(Results(by_key))))
    }

    /// The [`ranges`](Self::ranges) as a certificate that someone else can [`check`](Self::check).
    fn certify(&self, inputs: &InputBox, profile: &Profile) -> Result<Certificate> {
        self.certify_with(inputs, profile, &Policy::any())
    }

    /// Like [`certify`](Self::certify), if the backend plan assumes no more than `policy` allows.
    fn certify_with(
        &self,
        inputs: &InputBox,
        profile: &Profile,
        policy: &Policy,
    ) -> Result<Certificate> {
        self.program()?.computation(Self::wants).certify(inputs, profile, policy)
    }

    /// Recomputes `certificate` for this computation, and says what differs if anything does.
    /// Of an input that has a range, only the shape is used.
    fn check(&self, certificate: &Certificate) -> Result<Checked> {
        self.program()?.computation(Self::wants).check(certificate)
    }

    /// Evaluates as [`IEEE32Exec`](crate::IEEE32Exec) does, and compares each node with its checked
    /// range. The stored values must be in the box.
    fn replay(&self, checked: &Checked) -> Result<Replay> {
        self.program()?.computation(Self::wants).replay(checked)
    }

    /// Encloses the evaluation in the real numbers, and compares each node with its checked range.
    /// The stored values must be in the box.
    fn enclose(&self, checked: &Checked) -> Result<RealExecution> {
        self.program()?.computation(Self::wants).enclose(checked)
    }
}

/// Bounded results: `V`'s fields, and the [`Report`] that prints and saves them.
pub struct Bounds<V> {
    pub(super) values: V,
    pub(super) report: Report,
}

impl<V> Bounds<V> {
    /// The same results by name, with what else was found.
    pub fn report(&self) -> &Report {
        &self.report
    }

    /// Writes the run folder. See [`Report::save`].
    pub fn save(&self, folder: impl AsRef<Path>) -> Result<()> {
        self.report.save(folder)
    }
}

impl<V> Deref for Bounds<V> {
    type Target = V;

    fn deref(&self) -> &V {
        &self.values
    }
}

impl<V> AsRef<Report> for Bounds<V> {
    fn as_ref(&self) -> &Report {
        &self.report
    }
}

impl<V> fmt::Display for Bounds<V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.report.fmt(f)
    }
}

impl<V> fmt::Debug for Bounds<V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.report.fmt(f)
    }
}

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
type Reported = (Report, Vec<(String, Enclosed)>);

impl Program {
    pub(super) fn select(&self, wants: fn(&str) -> bool) -> (Vec<String>, Vec<NodeId>) {
        let is_given = |key| self.given.as_ref().is_none_or(|given| given.contains_key(key));
        self.keyed.iter().filter(|(key, _)| wants(key) && is_given(key)).cloned().unzip()
    }

    /// The results with their keys.
    pub(super) fn compute(
        &self,
        engine: Engine,
        wants: fn(&str) -> bool,
    ) -> Result<Vec<(String, Approx)>> {
        let lowered = self.lowered(engine);
        let (keys, nodes) = lowered.select(wants);
        let values = compute(&lowered.run()?, engine, &nodes)?;
        Ok(keys.into_iter().zip(values).collect())
    }

    pub(super) fn bound(&self, method: Method, wants: fn(&str) -> bool) -> Result<Reported> {
        let only = self.bound_step(method, wants, &mut Ladder::new(), (1, 1))?;
        Ok(only.expect("a single step raises its own precision"))
    }

    /// Bounds step `number` of `steps`. Gives `None` if the run must begin again, because the
    /// ladder has moved to a higher precision.
    pub(super) fn bound_step(
        &self,
        method: Method,
        wants: fn(&str) -> bool,
        ladder: &mut Ladder,
        (number, steps): (usize, usize),
    ) -> Result<Option<Reported>> {
        let lowered = self.lowered(method.engine);
        let run = lowered.run()?;
        lowered.check_invariants(&run)?;
        let (keys, nodes) = lowered.select(wants);
        let (margins, watched): (Vec<String>, Vec<NodeId>) =
            lowered.margins.iter().cloned().unzip();
        let is_carried = |&index: &usize| {
            self.given.is_some() || number < steps && keys[index].starts_with("updated")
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
        let mut results: Vec<(String, Enclosed)> = keys.into_iter().zip(outcome.results).collect();
        for (key, result) in &mut results {
            let param = key.strip_prefix("updated/").map(|name| format!("param/{name}"));
            result.bounded.before = param.map(|param| self.sources.stored[&param].clone());
        }
        let mut sources = self.sources.clone();
        if number < steps {
            // The report of an earlier step must not keep its enclosures alive.
            sources.carried.clear();
        }
        let (engine, is_foreign) = (method.engine, self.given.is_some());
        let subject = Subject { graph: lowered.graph.clone(), sources, engine, is_foreign };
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
            subject: Arc::new(subject),
            nodes: results.iter().map(|(key, _)| key.clone()).zip(nodes).collect(),
        };
        Ok(Some((report, results)))
    }
}
