//! Runs a disturbed graph in the library's own interpreter, at the speed of native floats.

use std::collections::BTreeSet;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::carrier::Carrier;
use super::corrections::Correction;
use super::decisions::Flips;
use super::disturb::{Disturbance, disturb};
use super::habits::Habits;
use super::noise::raise;
use super::{ExactPass, difference, sums};
use crate::backends::judge::question::Question;
use crate::backends::profile::{Format, Profile};
use crate::execution::{Run, Substitute, Values};
use crate::graph::NodeId;
use crate::kernel::{share_out, worth_splitting};
use crate::numbers::data::{Buffer, Data, Signs, map_into};
use crate::support::error::Result;
use crate::support::limits::Limits;
use crate::support::monitor::Monitor;

/// The most bytes that the runs which go side by side may hold together.
const SIDE_BY_SIDE: u64 = 128 << 20;

/// Gives the results of a question as sound implementations of a profile might.
pub(in crate::backends::judge) struct Simulation {
    /// With the nodes that stand for errors.
    pub disturbed: Question,
    disturbances: Vec<Option<Disturbance>>,
    pub is_in_f64: bool,
}

impl Simulation {
    pub fn new(question: &Question, profile: &Profile, exact_pass: &ExactPass) -> Self {
        let (disturbed, mut by_node) = disturb(question, profile, exact_pass);
        let disturbances = (0..disturbed.graph.nodes.len()).map(|id| by_node.remove(&id)).collect();
        Self { disturbed, disturbances, is_in_f64: profile.accumulator == Format::F64 }
    }

    /// For each result, whether anything before it is rounded to a narrower format than the runs
    /// compute in.
    pub fn has_narrow_formats(&self) -> Vec<bool> {
        let (graph, mut follows) = (&self.disturbed.graph, Vec::new());
        for (id, own) in self.disturbances.iter().enumerate() {
            let is_narrow = matches!(own, Some(Disturbance::Round(_)));
            follows.push(is_narrow || graph.operands(id).any(|arg| follows[arg]));
        }
        self.disturbed.results.iter().map(|&id| follows[id]).collect()
    }

    /// For each group of equal constants, what half an ulp of it changes in each result.
    pub fn effects_of_constants(&self) -> Result<Vec<Vec<Buffer<f64>>>> {
        let group = |id: NodeId| match self.disturbances[id] {
            Some(Disturbance::Constant { group, .. }) => Some(group),
            _ => None,
        };
        let groups = BTreeSet::from_iter(self.disturbed.needed().into_iter().filter_map(group));
        let quiet = Habits { rounds: false, ..Habits::literal().frozen(false) };
        let before = if groups.is_empty() { Vec::new() } else { self.run(quiet)? };
        let effect = |group| {
            let after = self.run(Habits { raised_constant: Some(group), ..quiet })?;
            Ok(after.iter().zip(&before).map(|(after, before)| difference(after, before)).collect())
        };
        groups.into_iter().map(effect).collect()
    }

    pub fn run(&self, habits: Habits) -> Result<Vec<Data>> {
        Ok(self.watch(habits, &[], &|_, _| {})?.0)
    }

    /// Shows `see` the first `count` of the [usual runs](Habits::of_run), in order.
    ///
    /// The loops of a small graph are too short to share among threads, so its runs go side by side.
    pub(super) fn each_run(
        &self,
        count: usize,
        see: &mut dyn FnMut(usize, Vec<Data>, Flips),
    ) -> Result<()> {
        let Question { graph, results, .. } = &self.disturbed;
        let work: usize = graph.nodes.iter().map(|node| node.len()).sum();
        let room = SIDE_BY_SIDE.min(Limits::current().memory / 8);
        let bytes = self.disturbed.run()?.memory(results, size_of::<f64>());
        let width = worth_splitting(work * count).min((room / bytes.max(1)) as usize).max(1);
        let monitor = Monitor::current();
        for first in (0..count).step_by(width) {
            let mut done = Vec::from_iter((first..count.min(first + width)).map(|_| None));
            share_out(Vec::from_iter((first..).zip(&mut done)), |(number, done)| {
                let run = || self.watch(Habits::of_run(number), &[], &|_, _| {});
                *done = Some(monitor.as_ref().map_or_else(run, |own| own.apply(run)));
            });
            for (number, done) in (first..).zip(done.into_iter().flatten()) {
                done.map(|(results, flips)| see(number, results, flips))?;
            }
        }
        Ok(())
    }

    /// For each of the disturbed graph's `nodes`, whether it has a NaN or an infinity.
    pub fn non_finite(&self, habits: Habits, nodes: &[NodeId]) -> Result<Vec<NonFinite>> {
        let found: Vec<[AtomicBool; 2]> = nodes.iter().map(|_| Default::default()).collect();
        self.watch(habits, nodes, &|index, x| {
            found[index][usize::from(x.is_nan())].store(true, Relaxed);
        })?;
        let flags = found.into_iter().map(|flags| flags.map(AtomicBool::into_inner));
        Ok(flags.map(|[infinity, nan]| NonFinite { infinity, nan }).collect())
    }

    /// `see` is shown each element of a `watched` node that is not finite.
    fn watch(&self, habits: Habits, watched: &[NodeId], see: SeeOne) -> Result<(Vec<Data>, Flips)> {
        let run = &self.disturbed.run()?;
        let execution = Execution { run, of: self, habits, flipped: Default::default() };
        let results = if self.is_in_f64 {
            execution.results::<f64>(watched, see)
        } else {
            execution.results::<f32>(watched, see)
        }?;
        let [any, ties] = execution.flipped.map(AtomicBool::into_inner);
        Ok((results, Flips { any, ties }))
    }
}

#[derive(Clone, Copy)]
pub(in crate::backends::judge) struct NonFinite {
    pub infinity: bool,
    pub nan: bool,
}

type SeeOne<'a> = &'a (dyn Fn(usize, f64) + Sync);

struct Execution<'a> {
    run: &'a Run<'a>,
    of: &'a Simulation,
    habits: Habits,
    /// The fields of [`Flips`].
    flipped: [AtomicBool; 2],
}

impl Execution<'_> {
    fn results<S: Carrier>(&self, watched: &[NodeId], see: SeeOne) -> Result<Vec<Data>> {
        let see = |index: usize, _, values: &[S]| {
            if S::SIGNS.map(|of| of(values)).is_none_or(|signs: Signs| signs.not_finite) {
                let values = values.iter().map(|&x| Into::<f64>::into(x));
                values.filter(|x| !x.is_finite()).for_each(|x| see(index, x));
            }
        };
        let (domain, kept) = (Values::<S>::default(), &self.of.disturbed.results);
        let results = self.run.watch_substituted((&domain, self), kept, watched, &see)?;
        Ok(results.into_iter().map(S::into_data).collect())
    }
}

impl<S: Carrier> Substitute<S> for Execution<'_> {
    fn computes(&self, id: NodeId, start: usize, args: &[&[S]], out: &mut [S]) -> bool {
        let Some(disturbance) = &self.of.disturbances[id] else { return false };
        let habits = &self.habits;
        match disturbance {
            Disturbance::Round(own) if habits.rounds => own.apply(habits, args[0], out),
            Disturbance::RoundStep(own) if habits.stores_steps => own.apply(habits, args[0], out),
            Disturbance::RoundTail(own) if habits.flattens_tails => own.apply(habits, args[0], out),
            Disturbance::Jitter(own) => own.apply(habits, args[0], out),
            Disturbance::Cancel(own) if habits.jitters => {
                own.apply(habits, [args[0], args[1]], out)
            }
            &Disturbance::Constant { group, raised } if habits.raised_constant == Some(group) => {
                map_into(args[0], out, |&x| x * S::from_f64(raised));
            }
            Disturbance::StoreParts(own) if habits.jitters => {
                own.apply(habits, [args[0], args[1]], out)
            }
            &Disturbance::Raise(most) if habits.jitters => raise(most, habits, args[0], out),
            Disturbance::Correct(Correction::Refining) if habits.jitters => out.fill(S::default()),
            Disturbance::Correct(Correction::Common) => {
                map_into(args[0], out, |&x| x * S::from_f64(habits.corrections));
            }
            Disturbance::Reflect if habits.jitters => map_into(args[0], out, |x| x.abs()),
            // The interpreter then meets the same error, and reports it.
            Disturbance::AddUp => {
                return habits.jitters && sums::add_up((self.run, id), habits, args, out).is_ok();
            }
            &Disturbance::RunningSum { reverse } => {
                let length = self.run.graph[id].dims.last().copied().unwrap_or(1);
                sums::run_along(args[0], (length, reverse), habits, out);
            }
            Disturbance::Decide(decision) => {
                let Flips { any, ties } =
                    decision.take((habits, habits.salt(id)), start, args, out);
                let raised = self.flipped.iter().zip([any, ties]).filter(|own| own.1);
                raised.for_each(|(flag, _)| flag.store(true, Relaxed));
            }
            // The run does not have the habit.
            _ => out.copy_from_slice(args[0]),
        }
        true
    }
}
