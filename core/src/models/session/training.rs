//! Evaluates training steps, and collects what they would change.

use std::collections::{BTreeMap, HashMap};

use super::bounding::Method;
use super::program::{LOSS, Program};
use crate::bounds::{Cause, Enclosed, PrecisionSearch};
use crate::explanation::report::Report;
use crate::models::optim::{Memory, Recipe};
use crate::numbers::data::Approx;
use crate::support::error::{Error, Result};
use crate::support::key::{Key, Of, Role};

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
pub(super) struct Changes {
    /// Parameters and buffers.
    pub tensors: HashMap<String, Approx>,
    /// What to add to each counter.
    pub counters: HashMap<String, i64>,
    pub memory: Memory,
}

impl Changes {
    fn new(memory: &Memory) -> Self {
        Self { tensors: HashMap::new(), counters: HashMap::new(), memory: memory.clone() }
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
        for name in program.no_gradient.iter().map(String::as_str).chain(program.frozen()) {
            let skipped = self.memory.skipped.entry(name.into()).or_default();
            *skipped = skipped.saturating_add(1);
        }
        for &counter in &program.graph.effects.counted {
            *self.counters.entry(program.entry_name(counter).into()).or_default() += 1;
        }
    }
}

/// Whether a step is refused if this result is not finite.
fn must_be_finite(key: &Key) -> bool {
    key.name_as(Role::Output) == Some(LOSS)
        || key.role() == Role::Clipping
        || key.role().is_update()
}

pub(super) fn is_step_result(key: &Key) -> bool {
    matches!(key.role(), Role::Grad(Of::Param) | Role::Output) || must_be_finite(key)
}

pub(super) fn plain_step(
    program: Program,
    method: Method,
    memory: &Memory,
) -> Result<(Progress, Changes)> {
    let mut changes = Changes::new(memory);
    let (mut loss, mut grad_norm) = (f64::NAN, None);
    for (key, value) in program.compute(method.engine, must_be_finite)? {
        if !value.data.is_finite() {
            let (report, _) = program.bound(method, must_be_finite)?;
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
    Ok((Progress { loss, grad_norm, no_gradient: program.no_gradient }, changes))
}

/// Consecutive bounded steps, each starting from the last one's values and enclosures.
pub(super) struct BoundedRun {
    method: Method,
    steps: usize,
    ladder: PrecisionSearch,
    start: Memory,
    progress: crate::support::progress::Progress,
    changes: Changes,
    /// By the key of the source that each result replaces.
    carried: HashMap<Key, Enclosed>,
    /// Each input, step by step.
    inputs: BTreeMap<Key, Vec<Approx>>,
    report: Option<Report>,
}

impl BoundedRun {
    pub fn new(method: Method, memory: &Memory, steps: usize) -> Self {
        Self {
            method,
            steps,
            ladder: PrecisionSearch::new(),
            start: memory.clone(),
            progress: crate::support::progress::Progress::new(steps),
            changes: Changes::new(memory),
            carried: HashMap::new(),
            inputs: BTreeMap::new(),
            report: None,
        }
    }

    /// The optimizer's step count after the steps so far.
    pub fn updates(&self) -> u64 {
        self.changes.memory.updates
    }

    fn taken(&self) -> usize {
        self.report.as_ref().map_or(0, |report| report.steps)
    }

    /// The batch to trace next. The run goes back to the first one when it raises its precision.
    pub fn next_batch(&self) -> Option<usize> {
        let refused = self.report.as_ref().is_some_and(|report| report.refused);
        Some(self.taken()).filter(|&taken| taken < self.steps && !refused)
    }

    /// Appends the update to `program` and bounds it.
    #[track_caller]
    pub fn step(&mut self, mut program: Program, recipe: &Recipe) -> Result<()> {
        program.update(recipe, &self.changes.memory)?;
        for (key, stored) in &mut program.sources.stored {
            if key.role() == Role::Input {
                self.inputs.entry(key.clone()).or_default().push(stored.clone());
            } else if let Some(carried) = self.carried.get(key) {
                *stored = carried.computed.clone();
                program
                    .sources
                    .carried
                    .extend(carried.carried.clone().map(|exact| (key.clone(), exact)));
            }
        }
        let position = (self.taken() + 1, self.steps);
        let Some((mut report, results)) =
            program.bound_step(self.method, is_step_result, &mut self.ladder, position)?
        else {
            *self = Self {
                ladder: self.ladder.clone(),
                ..Self::new(self.method, &self.start, self.steps)
            };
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

        report.extend_curve();
        self.report = Some(match self.report.take() {
            Some(mut earlier) => {
                report.count_losses_of(&mut earlier)?;
                report.after(earlier)
            }
            None => report,
        });
        self.progress.reach(position.0, || format!("bounding steps at {} bits", self.ladder.bits));
        Ok(())
    }

    pub fn finish(self) -> Result<(Report, Changes)> {
        let no_batch = || Error::Invalid("a training run needs at least one batch".into());
        let mut report = self.report.ok_or_else(no_batch)?;
        for (key, steps) in self.inputs {
            report.start.remove(&key);
            match Approx::stack(&steps) {
                Some(stacked) => report.start.extend([(key, stacked)]),
                None => report.start.extend(
                    (0..)
                        .zip(steps)
                        .map(|(i, x)| (Role::Input.key(&format!("{}#{i}", key.name())), x)),
                ),
            }
        }
        Ok((report, self.changes))
    }
}
