//! Evaluates training steps, and collects what they would change.

use std::collections::{BTreeMap, HashMap};

use ndarray::arr0;

use super::Program;
use crate::bounds::{Bound, Cause, Enclosed, PrecisionSearch};
use crate::explanation::report::Report;
use crate::numbers::data::{Approx, Data};
use crate::numbers::scalar::Engine;
use crate::support::error::{Error, Result};
use crate::support::key::{Key, Of, Role};

/// The name of the output that a step minimises.
pub(crate) const LOSS: &str = "loss";
/// The name of the norm that the gradients had before they were clipped by it.
pub(crate) const GRAD_NORM: &str = "grad_norm";

/// What an optimizer keeps between steps.
#[derive(Clone, Default, Debug)]
pub(crate) struct OptimizerState {
    pub updates: u64,
    /// The steps in which each parameter had no gradient or was frozen, and so was left alone.
    pub skipped: BTreeMap<String, u64>,
    /// By `parameter.slot`.
    pub state: BTreeMap<String, Approx>,
}

impl OptimizerState {
    /// How often `param` has been updated.
    pub fn updates_of(&self, param: &str) -> u64 {
        self.updates.saturating_sub(self.skipped.get(param).copied().unwrap_or(0))
    }
}

/// What a step without bounds found.
#[derive(Clone, PartialEq, Debug)]
#[non_exhaustive]
pub struct Progress {
    /// The loss before the update.
    pub loss: f64,
    /// The norm of all gradients before clipping, if the optimizer clips by it.
    pub grad_norm: Option<f64>,
    /// The parameters that the loss does not depend on. They were not updated.
    pub no_gradient: Vec<String>,
}

/// The model's and the optimizer's next values, kept apart until nothing can fail.
pub(crate) struct Changes {
    /// Parameters, buffers and counters.
    pub tensors: HashMap<String, Approx>,
    pub memory: OptimizerState,
}

impl Changes {
    fn new(memory: &OptimizerState) -> Self {
        Self { tensors: HashMap::new(), memory: memory.clone() }
    }

    fn store(&mut self, key: &Key, value: &Approx) {
        match key.role() {
            Role::Updated => self.tensors.insert(key.name().into(), value.clone()),
            Role::UpdatedState => self.memory.state.insert(key.name().into(), value.clone()),
            _ => None,
        };
    }

    fn count_step(&mut self, program: &Program) {
        self.memory.updates = self.memory.updates.saturating_add(1);
        let no_gradient = program.no_gradient.iter().flatten().map(String::as_str);
        for name in no_gradient.chain(program.frozen()) {
            let skipped = self.memory.skipped.entry(name.into()).or_default();
            *skipped = skipped.saturating_add(1);
        }
        for &counter in &program.graph.effects.counted {
            let key = &program.weights[&counter].0;
            let count = self.tensors.get(key.name()).unwrap_or(&program.stored()[key]);
            let next = Approx::new(&arr0(count_in(count).saturating_add(1)));
            self.tensors.insert(key.name().into(), next);
        }
    }
}

/// The value of a [`Counter`](crate::Counter) that stores this.
pub(crate) fn count_in(stored: &Approx) -> i64 {
    let Data::Int(count) = &stored.data else { unreachable!("a counter holds an integer") };
    count[0]
}

/// Whether a step is refused if this result is not finite.
fn must_be_finite(key: &Key) -> bool {
    key.name_as(Role::Output) == Some(LOSS)
        || key.role() == Role::Clipping
        || key.role().is_update()
}

pub(crate) fn is_step_result(key: &Key) -> bool {
    matches!(key.role(), Role::Grad(Of::Param) | Role::Output) || must_be_finite(key)
}

pub(crate) fn plain_step(
    mut program: Program,
    engine: Engine,
    memory: &OptimizerState,
) -> Result<(Progress, Changes)> {
    let mut changes = Changes::new(memory);
    let (mut loss, mut grad_norm) = (f64::NAN, None);
    program.select(must_be_finite);
    for (key, value) in program.compute(engine)? {
        if !value.data.is_finite() {
            let (report, _) = program.bound_once(engine, Bound::Running, None)?;
            let cause = report.get(&key).and_then(|result| result.cause()).map(Cause::to_string);
            let cause = cause.unwrap_or_else(|| "a stored value is infinite".into());
            return Err(Error::NotFinite { name: key.to_string(), cause });
        }
        match key.role() {
            Role::Output => loss = value.data.rounded::<f64>()[0],
            Role::Clipping => grad_norm = Some(value.data.rounded::<f64>()[0]),
            _ => changes.store(&key, &value),
        }
    }
    changes.count_step(&program);
    let no_gradient = program.no_gradient.unwrap_or_default();
    Ok((Progress { loss, grad_norm, no_gradient }, changes))
}

/// Consecutive bounded steps, each starting from the last one's values and enclosures.
pub(crate) struct BoundedRun {
    engine: Engine,
    bound: Bound,
    steps: usize,
    search: PrecisionSearch,
    start: OptimizerState,
    progress: crate::support::progress::Progress,
    changes: Changes,
    /// By the key of the source that each result replaces.
    carried: HashMap<Key, Enclosed>,
    /// Each input, step by step.
    inputs: BTreeMap<Key, Vec<Approx>>,
    report: Option<Report>,
}

impl BoundedRun {
    pub fn new(engine: Engine, bound: Bound, memory: &OptimizerState, steps: usize) -> Self {
        Self {
            engine,
            bound,
            steps,
            search: PrecisionSearch::new(),
            start: memory.clone(),
            progress: crate::support::progress::Progress::new(steps),
            changes: Changes::new(memory),
            carried: HashMap::new(),
            inputs: BTreeMap::new(),
            report: None,
        }
    }

    /// The optimizer's state after the steps so far.
    pub fn memory(&self) -> &OptimizerState {
        &self.changes.memory
    }

    fn taken(&self) -> usize {
        self.report.as_ref().map_or(0, |report| report.steps)
    }

    /// The batch to trace next. The run goes back to the first one when it raises its precision.
    pub fn next_batch(&self) -> Option<usize> {
        let refused = self.report.as_ref().is_some_and(|report| report.refused);
        Some(self.taken()).filter(|&taken| taken < self.steps && !refused)
    }

    /// Bounds the step that `program` takes.
    pub fn step(&mut self, mut program: Program) -> Result<()> {
        for (key, stored) in &mut program.sources.stored {
            if key.role() == Role::Input {
                self.inputs.entry(key.clone()).or_default().push(stored.clone());
            } else if let Some(carried) = self.carried.get(key) {
                *stored = carried.computed.clone();
                let exact = carried.carried.clone().map(|exact| (key.clone(), exact));
                program.sources.carried.extend(exact);
            }
        }
        let position = (self.taken() + 1, self.steps);
        let bounded = program.bound_step(self.engine, self.bound, None, &mut self.search, position);
        let Some((mut report, results)) = bounded? else {
            let afresh = Self::new(self.engine, self.bound, &self.start, self.steps);
            *self = Self { search: self.search.clone(), ..afresh };
            return Ok(());
        };
        for (_, result) in &mut report.tensors {
            // What an earlier step left unbounded keeps that step's cause.
            let source = result.cause().filter(|cause| cause.place.is_none());
            if let Some(earlier) =
                source.and_then(|s| self.carried.get(&*s.operation)?.bounded.cause.clone())
            {
                result.cause = Some(earlier);
            }
        }
        for ((key, result), (_, Enclosed { computed, carried, .. })) in
            report.tensors.iter().zip(results)
        {
            report.refused |= must_be_finite(key) && !computed.data.is_finite();
            self.changes.store(key, &computed);
            let Some(replaced) = key.replaced() else { continue };
            self.carried.insert(replaced, Enclosed { computed, carried, bounded: result.clone() });
        }
        self.changes.count_step(&program);
        self.report = Some(report.after(self.report.take())?);
        self.progress.reach(position.0, || format!("bounding steps at {} bits", self.search.bits));
        Ok(())
    }

    pub fn finish(self) -> Result<(Report, Changes)> {
        let no_batch = || Error::Invalid("a training run needs at least one batch".into());
        let mut report = self.report.ok_or_else(no_batch)?;
        for (key, steps) in self.inputs {
            report.start.remove(&key);
            let numbered = |step: usize| Role::Input.key(&format!("{}#{step}", key.name()));
            match Approx::stack(&steps) {
                Some(stacked) => report.start.extend([(key, stacked)]),
                None => report.start.extend((0..).map(numbered).zip(steps)),
            }
        }
        Ok((report, self.changes))
    }
}
