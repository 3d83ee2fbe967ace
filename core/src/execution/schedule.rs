//! Carries out plans: over whole tensors, or a part of the batch at a time.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, PoisonError};

use super::chain::{Chain, Layout};
use super::plan::Plan;
use super::rows::{Region, Regions};
use super::run::Slots;
use super::{Domain, Run, See, SeePlanes, Substitute, Watcher, whole};
use crate::graph::NodeId;
use crate::kernel::{in_pool, share_out, worth_splitting};
use crate::numbers::ball::{Ball, Planes};
use crate::numbers::data::{Buffer, Shared};
use crate::support::error::Result;
use crate::support::limits::check_memory;
use crate::support::progress::Progress;

/// A plan with its fused steps laid out, ready to be run many times.
struct Schedule {
    plan: Plan,
    chains: Vec<Option<Chain>>,
    /// The nodes that a chain shows to the watcher.
    shown: Vec<bool>,
}

impl Schedule {
    fn new<D: Domain>(run: &Run, plan: Plan) -> Self {
        let mut layout = Layout::new::<D>(run, &plan);
        let chains = layout.chains();
        Self { chains, shown: layout.shown, plan }
    }

    /// Leaves the plan's kept nodes in `slots`, and frees the others after their last reader.
    fn execute<D: Domain>(
        &self,
        domain: &D,
        run: &Run,
        slots: &mut Slots<D::Element>,
        watcher: &Watcher<D::Element>,
    ) -> Result<()> {
        let plan = &self.plan;
        let mut progress = Progress::new(plan.steps.len());
        for (index, (step, chain)) in plan.steps.iter().zip(&self.chains).enumerate() {
            let results = if let Some(chain) = chain {
                chain.evaluate(domain, run, slots, watcher)
            } else {
                let id = step.members()[0];
                let args = slots.operands(plan, id);
                let mut out = Buffer::scratch(run.graph[id].len());
                if !watcher.computes(id, 0, &args, &mut out) {
                    whole::evaluate(domain, run, &run.graph[id], &args, &mut out)?;
                }
                if !self.shown[id] {
                    watcher.show_whole(id, &out);
                }
                vec![(id, out)]
            };
            for (id, values) in results.into_iter().filter(|(id, _)| plan.last_read[*id] > index) {
                slots.0[id] = Some(Arc::new(values));
            }
            for operand in plan.last_read_by(index) {
                slots.0[operand] = None;
            }
            progress
                .reach(index + 1, || if D::ENCLOSES { "enclosing" } else { "computing" }.into());
        }
        Ok(())
    }
}

impl Run<'_> {
    /// The elements of each of `kept`, and `see` is shown their signs while they are in the cache:
    /// the elements, or a summary of them.
    pub(super) fn evaluate<D: Domain>(
        &self,
        domain: &D,
        kept: &[NodeId],
        see: See<D::Element>,
    ) -> Result<Vec<Shared<D::Element>>> {
        let mut watcher = Watcher::new(self.graph, kept, see);
        watcher.wants_signs = true;
        // What is known of each node is not carried into regions, so enclosures run whole.
        let regions =
            (!D::ENCLOSES).then(|| Regions::find(self.graph, kept, size_of::<D::Element>()));
        let Some(Regions { parts, regions, region_of }) = regions.flatten() else {
            return self.watch_from(domain, kept, kept, &watcher, self.ready(domain));
        };
        check_memory(self.memory(kept, size_of::<D::Element>()))?;
        let mut slots = self.ready(domain);
        let unwatched = Watcher::new(self.graph, &[], &|_, _, _| {});
        for (index, region) in regions.iter().enumerate() {
            let inputs: Vec<NodeId> = region.inputs.iter().map(|input| input.1).collect();
            let alive = (0..slots.0.len()).filter(|&id| slots.0[id].is_some());
            self.complete(
                domain,
                &alive.chain(inputs).collect::<Vec<_>>(),
                &[],
                &mut slots,
                &unwatched,
            )?;

            // Whatever a later node reads, and the region does not itself compute for it.
            let later = &regions[index + 1..];
            let roots: Vec<NodeId> = later
                .iter()
                .flat_map(|r| &r.inputs)
                .map(|input| input.1)
                .chain(kept.iter().copied())
                .collect();
            let is_made = |id: NodeId| slots.0[id].is_some() || region_of[id].is_some();
            let rest = Plan::new(self.graph, &roots, &[], &is_made, &|_| false, D::READS_EXACT);
            let read = rest.reads.iter().flatten().map(|read| read.0);
            let wanted: BTreeSet<NodeId> =
                read.chain(roots.iter().map(|&id| rest.holder[id])).collect();
            let outputs: Vec<NodeId> =
                wanted.iter().copied().filter(|id| region.members.contains_key(id)).collect();
            let results =
                in_pool(usize::MAX, &mut || self.by_parts(domain, region, parts, &slots, &outputs));
            slots
                .0
                .iter_mut()
                .enumerate()
                .filter(|(id, _)| !wanted.contains(id))
                .for_each(|(_, slot)| *slot = None);
            for (id, values) in outputs.into_iter().zip(results?) {
                slots.0[id] = Some(Arc::new(values));
            }
        }
        self.watch_from(domain, kept, kept, &watcher, slots)
    }

    /// The elements of each of `kept`. It shows each of `watched` to `see` as it is made, without keeping it.
    pub fn watch<D: Domain>(
        &self,
        domain: &D,
        kept: &[NodeId],
        watched: &[NodeId],
        see: See<D::Element>,
    ) -> Result<Vec<Shared<D::Element>>> {
        let watcher = Watcher::new(self.graph, watched, see);
        self.watch_from(domain, kept, watched, &watcher, self.ready(domain))
    }

    /// [`Run::watch`], where `substitute` computes some of the nodes.
    pub fn watch_substituted<D: Domain>(
        &self,
        (domain, substitute): (&D, &dyn Substitute<D::Element>),
        kept: &[NodeId],
        watched: &[NodeId],
        see: See<D::Element>,
    ) -> Result<Vec<Shared<D::Element>>> {
        let mut watcher = Watcher::new(self.graph, watched, see);
        watcher.substitute = Some(substitute);
        self.watch_from(domain, kept, watched, &watcher, self.ready(domain))
    }

    /// [`Run::watch`] for f64 balls, which are shown as planes.
    pub fn watch_planes<D: Domain<Element = Ball>>(
        &self,
        domain: &D,
        kept: &[NodeId],
        watched: &[NodeId],
        see: &dyn SeePlanes,
    ) -> Result<Vec<Shared<Ball>>> {
        let split = |index, start, balls: &[Ball]| {
            Planes::in_tiles(balls, |offset, planes| see.see(index, start + offset, planes));
        };
        let mut watcher = Watcher::new(self.graph, watched, &split);
        watcher.see_planes = Some(see);
        self.watch_from(domain, kept, watched, &watcher, self.ready(domain))
    }

    fn watch_from<D: Domain>(
        &self,
        domain: &D,
        kept: &[NodeId],
        watched: &[NodeId],
        watcher: &Watcher<D::Element>,
        mut slots: Slots<D::Element>,
    ) -> Result<Vec<Shared<D::Element>>> {
        for (id, values) in slots.0.iter().enumerate() {
            values.iter().for_each(|values| watcher.show_whole(id, values));
        }
        self.complete(domain, kept, watched, &mut slots, watcher)
    }

    /// Evaluates what `kept` and `watched` need beyond what `slots` hold.
    fn complete<D: Domain>(
        &self,
        domain: &D,
        kept: &[NodeId],
        watched: &[NodeId],
        slots: &mut Slots<D::Element>,
        watcher: &Watcher<D::Element>,
    ) -> Result<Vec<Shared<D::Element>>> {
        let in_place = |id| self.factor_in_place::<D>(id).is_some();
        let ready = |id: NodeId| slots.0[id].is_some();
        let plan = Plan::new(self.graph, kept, watched, &ready, &in_place, D::READS_EXACT);
        let peak = plan.peak(self.graph);
        check_memory(peak * size_of::<D::Element>() as u64)?;
        let schedule = Schedule::new::<D>(self, plan);
        let work = (peak as usize).saturating_mul(D::COST) / 8;
        in_pool(work, &mut || schedule.execute(domain, self, slots, watcher))?;
        Ok(slots.shared(self.graph, kept))
    }

    fn by_parts<D: Domain>(
        &self,
        domain: &D,
        region: &Region,
        parts: usize,
        outer: &Slots<D::Element>,
        outputs: &[NodeId],
    ) -> Result<Vec<Buffer<D::Element>>> {
        let run = self.of_part(&region.graph);
        let own: Vec<NodeId> = outputs.iter().map(|id| region.members[id]).collect();
        let ready = |id: NodeId| run.graph[id].args.is_empty();
        let plan = Plan::new(run.graph, &own, &[], &ready, &|_| false, D::READS_EXACT);
        let schedule = Schedule::new::<D>(&run, plan);
        let unwatched = Watcher::new(run.graph, &[], &|_, _, _| {});

        let mut results: Vec<Buffer<D::Element>> =
            outputs.iter().map(|&id| Buffer::scratch(self.graph[id].len())).collect();
        let mut pieces: Vec<_> = results
            .iter_mut()
            .map(|result| {
                let len = result.len() / parts;
                result.chunks_mut(len)
            })
            .collect();
        let jobs =
            Mutex::new((0..parts).map(|part| {
                (part, pieces.iter_mut().filter_map(Iterator::next).collect::<Vec<_>>())
            }));
        let next = || jobs.lock().unwrap_or_else(PoisonError::into_inner).next();
        let work = || -> Result<()> {
            while let Some((part, targets)) = next() {
                let mut slots = Slots(vec![None; run.graph.nodes.len()]);
                for &(id, from, cut) in &region.inputs {
                    let (all, len) = (outer.get(from), run.graph[id].len());
                    let part = || Arc::new(Buffer::mapped(&all[part * len..][..len], Clone::clone));
                    slots.0[id] = Some(if cut { part() } else { all.clone() });
                }
                schedule.execute(domain, &run, &mut slots, &unwatched)?;
                targets
                    .into_iter()
                    .zip(&own)
                    .for_each(|(target, &id)| target.clone_from_slice(slots.get(id)));
            }
            Ok(())
        };
        let mut outcomes: Vec<Result<()>> =
            (0..worth_splitting(usize::MAX).min(parts)).map(|_| Ok(())).collect();
        share_out(outcomes.iter_mut().collect(), |outcome| *outcome = work());
        outcomes.into_iter().collect::<Result<()>>()?;
        Ok(results)
    }
}
