//! Evaluates training steps, and collects what they would change.

use std::collections::{BTreeMap, HashMap, HashSet};

use ndarray::arr0;

use super::{Program, Upkeep};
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
/// The slot of the gradients that have been accumulated for the next step.
pub(crate) const ACCUMULATED: &str = "accumulated_grad";

/// What an optimizer keeps between steps.
#[derive(Clone, Default, Debug)]
pub(crate) struct OptimizerState {
    pub updates: u64,
    /// The steps in which each parameter had no gradient or was frozen, and so was left alone.
    pub skipped: BTreeMap<String, u64>,
    /// By `parameter.slot`.
    pub state: BTreeMap<String, Approx>,
    pub cycle: Cycle,
}

/// Where gradient accumulation and dynamic loss scaling stand.
#[derive(Clone, Copy, Default, PartialEq, Debug)]
pub(crate) struct Cycle {
    /// The batches seen since the last step was taken or skipped.
    pub pending: u64,
    /// Whether the gradients of one of those overflowed.
    pub overflowed: bool,
    /// The loss scale, once a step has been taken or skipped under dynamic scaling.
    pub scale: Option<f64>,
    /// The steps in a row that have been taken at that scale.
    pub streak: u64,
}

/// What becomes of a batch's gradients.
#[derive(Clone, Copy, Default, PartialEq, Eq, Debug)]
pub(crate) enum Action {
    #[default]
    Update,
    Accumulate,
    Skip,
}

/// What one batch does to the optimizer.
#[derive(Clone, Copy, Default)]
pub(crate) struct Turn {
    pub action: Action,
    pub next: Cycle,
    /// What follows instead if a gradient is not finite, where that is no error.
    pub after_overflow: Option<Cycle>,
}

impl Program {
    /// Skips the batch if one of these `results` shows that the scaled gradients overflowed.
    /// The results must be selected anew afterwards.
    fn skip_if_overflowed(&mut self, results: &[(Key, Approx)]) {
        let overflowed = results.iter().any(|(key, x)| is_gradient(key) && !x.data.is_finite());
        let Some(next) = self.turn.after_overflow.filter(|_| overflowed) else { return };
        self.turn = Turn { action: Action::Skip, next, after_overflow: None };
        self.margins.clear();
        // As in PyTorch, the forward pass has still updated its buffers.
        let params: HashSet<String> =
            self.weights(Upkeep::is_param).map(|own| own.0.into()).collect();
        self.keyed.retain(|(key, _)| match key.role() {
            Role::Updated => !params.contains(key.name()),
            role => !matches!(role, Role::UpdatedState | Role::Clipping),
        });
    }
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
    /// Whether the parameters were updated. They are not while gradients are being accumulated.
    pub updated: bool,
    /// Whether dynamic loss scaling left this batch out, because gradients overflowed.
    pub skipped: bool,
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
        let Turn { action, next, .. } = program.turn;
        if action == Action::Update {
            self.memory.updates = self.memory.updates.saturating_add(1);
            let no_gradient = program.no_gradient.iter().flatten().map(String::as_str);
            for name in no_gradient.chain(program.frozen()) {
                let skipped = self.memory.skipped.entry(name.into()).or_default();
                *skipped = skipped.saturating_add(1);
            }
        }
        if action != Action::Accumulate && self.memory.cycle.pending > 0 {
            self.memory.state.retain(|name, _| name.rsplit('.').next() != Some(ACCUMULATED));
        }
        self.memory.cycle = next;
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
    is_gradient(key) || key.role() == Role::Output || must_be_finite(key)
}

fn is_gradient(key: &Key) -> bool {
    key.role() == Role::Grad(Of::Param)
}

pub(crate) fn plain_step(
    mut program: Program,
    engine: Engine,
    memory: &OptimizerState,
) -> Result<(Progress, Changes)> {
    let mut changes = Changes::new(memory);
    let (mut loss, mut grad_norm) = (f64::NAN, None);
    let may_skip = program.turn.after_overflow.is_some();
    program.select(|key| must_be_finite(key) || may_skip && is_gradient(key));
    let mut results = program.compute(engine)?;
    if may_skip {
        program.skip_if_overflowed(&results);
        program.select(must_be_finite);
        let wanted: HashSet<&Key> = program.results().map(|own| own.0).collect();
        results.retain(|(key, _)| wanted.contains(key));
    }
    for (key, value) in results {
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
    let [updated, skipped] = [Action::Update, Action::Skip].map(|own| program.turn.action == own);
    let no_gradient = program.no_gradient.unwrap_or_default();
    Ok((Progress { loss, grad_norm, no_gradient, updated, skipped }, changes))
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
        if program.turn.after_overflow.is_some() {
            program.select(is_gradient);
            program.skip_if_overflowed(&program.compute(self.engine)?);
            program.select(is_step_result);
        }
        let position = (self.taken() + 1, self.steps);
        let bounded = program.bound_step(self.engine, self.bound, None, &mut self.search, position);
        let Some((mut report, results)) = bounded? else {
            let afresh = Self::new(self.engine, self.bound, &self.start, self.steps);
            *self = Self { search: self.search.clone(), ..afresh };
            return Ok(());
        };
        report.start.retain(|key, _| !self.carried.contains_key(key));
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
        if !report.skipped.is_empty() {
            let (count, all) = (report.skipped.len(), report.steps);
            let why = "because scaled gradients overflowed. The exact run skips the same ones";
            report.add_note(&format!("Skipped {count} of {all} batches, {why}."));
        }
        // Accumulated gradients end with the step that they are for.
        let is_gone = |name: &str| !self.changes.memory.state.contains_key(name);
        report.tensors.retain(|(key, _)| !key.name_as(Role::UpdatedState).is_some_and(is_gone));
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
