//! Carries out plans: over whole tensors, or a part of the batch at a time.

use std::sync::{Mutex, PoisonError};

use super::chain::{Chain, Layout};
use super::fused::in_parts;
use super::parts::Workshop;
use super::plan::{Plan, Shortcuts, Step};
use super::rows::{Region, Regions};
use super::run::Slots;
use super::watcher::{Enough, SeeAny};
use super::{AnyDomain, Given, Run, See, SeePlanes, Substitute, Watcher, whole};
use crate::graph::{Few, NodeId};
use crate::kernel::{Slice, SliceMut, for_each_part, in_pool, worth_splitting};
use crate::numbers::ball::{Ball, Planes};
use crate::numbers::data::{AnyBuffer, Element, Shared};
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
    fn new(domain: &dyn AnyDomain, run: &Run, plan: Plan) -> Self {
        let mut layout = Layout::new(domain, run, &plan);
        let chains = layout.chains();
        Self { chains, shown: layout.shown, plan }
    }

    /// Leaves the plan's kept nodes in `slots`, and frees the others after their last reader.
    fn execute(
        &self,
        domain: &dyn AnyDomain,
        run: &Run,
        slots: &mut Slots,
        watcher: &Watcher,
    ) -> Result<()> {
        let plan = &self.plan;
        let mut progress = Progress::new(plan.steps.len());
        let activity = if domain.traits().encloses { "enclosing" } else { "computing" };
        for (index, step) in plan.steps.iter().enumerate() {
            if (watcher.has_seen_enough)() {
                break;
            }
            let (workshop, cut) = (Workshop { domain, run, plan, slots, watcher }, plan.cut(index));
            if let Some(chain) = &self.chains[index] {
                for (k, values) in chain.evaluate(workshop, cut).into_iter().enumerate() {
                    slots.0[chain.kept[k]] = Some(values);
                }
            } else if let Step::Alone(id) = *step {
                let out = workshop.alone(id, cut)?;
                if !self.shown[id] {
                    watcher.show_finished(id, 0, out.all());
                }
                slots.0[id] = (plan.last_read[id] > index).then_some(out);
            } else if let Step::Deferred(id) = *step {
                whole::check_indices(run, id)?;
            }
            for operand in plan.last_read_by(index) {
                slots.0[operand] = None;
            }
            match &run.monitor {
                Some(monitor) => monitor.count_step()?,
                None => progress.reach(index + 1, || activity.into()),
            }
        }
        Ok(())
    }
}

impl Run<'_> {
    /// The elements of each of `kept`. It shows each of `watched` to `see` as it is made, without keeping it.
    pub fn watch<D: super::Domain>(
        &self,
        domain: &D,
        kept: &[NodeId],
        watched: &[NodeId],
        see: See<D::Element>,
    ) -> Result<Vec<Shared<D::Element>>> {
        self.watch_until(domain, kept, watched, (see, &|| false))
    }

    /// [`Run::watch`], which may end early.
    pub fn watch_until<D: super::Domain>(
        &self,
        domain: &D,
        kept: &[NodeId],
        watched: &[NodeId],
        (see, has_seen_enough): (See<D::Element>, Enough),
    ) -> Result<Vec<Shared<D::Element>>> {
        let see = |index, start, elements: Slice| see(index, start, elements.typed());
        let mut watcher = Watcher::new(self.graph, watched, &see);
        watcher.has_seen_enough = has_seen_enough;
        typed(self.watch_from(domain, kept, &watcher, self.ready(domain)))
    }

    /// [`Run::watch`], where `substitute` computes some of the nodes.
    pub fn watch_substituted<D: super::Domain>(
        &self,
        (domain, substitute): (&D, &dyn Substitute<D::Element>),
        kept: &[NodeId],
        watched: &[NodeId],
        see: See<D::Element>,
    ) -> Result<Vec<Shared<D::Element>>> {
        let see = |index, start, elements: Slice| see(index, start, elements.typed());
        let computes = |id, start, args: &[Slice], out: SliceMut| {
            let args: Few<_> = args.iter().map(|arg| arg.typed()).collect();
            substitute.computes(id, start, &args, out.typed())
        };
        let mut watcher = Watcher::new(self.graph, watched, &see);
        watcher.substitute = Some(&computes);
        typed(self.watch_from(domain, kept, &watcher, self.ready(domain)))
    }

    /// [`Run::watch`] for f64 balls, which are shown as planes.
    pub fn watch_planes<D: super::Domain<Element = Ball>>(
        &self,
        domain: &D,
        kept: &[NodeId],
        watched: &[NodeId],
        see: &dyn SeePlanes,
    ) -> Result<Vec<Shared<Ball>>> {
        typed(self.watch_any_planes(domain, (Vec::new(), kept), watched, see))
    }

    /// The same, where some nodes are `given` and nothing is kept.
    pub fn watch_planes_from<D: super::Domain<Element = Ball>>(
        &self,
        domain: &D,
        given: Given,
        watched: &[NodeId],
        see: &dyn SeePlanes,
    ) -> Result<()> {
        self.watch_any_planes(domain, (given, &[]), watched, see).map(drop)
    }

    fn watch_any_planes(
        &self,
        domain: &dyn AnyDomain,
        (given, kept): (Given, &[NodeId]),
        watched: &[NodeId],
        see: &dyn SeePlanes,
    ) -> Result<Vec<AnyBuffer>> {
        let split = |index, start, balls: Slice| {
            Planes::in_tiles(balls.typed(), &mut |offset, tile| {
                see.see(index, start + offset, tile)
            });
        };
        let mut watcher = Watcher::new(self.graph, watched, &split);
        let has_seen_enough = || see.has_seen_enough();
        (watcher.see_planes, watcher.has_seen_enough) = (Some(see), &has_seen_enough);
        let mut slots = self.ready(domain);
        given.into_iter().for_each(|(id, balls)| slots.0[id] = Some(balls));
        self.watch_from(domain, kept, &watcher, slots)
    }

    pub(super) fn watch_any(
        &self,
        domain: &dyn AnyDomain,
        kept: &[NodeId],
        watched: &[NodeId],
        see: SeeAny,
    ) -> Result<Vec<AnyBuffer>> {
        self.watch_from(domain, kept, &Watcher::new(self.graph, watched, see), self.ready(domain))
    }

    /// The elements of each of `kept`, and `see` is shown their signs while they are in the cache:
    /// the elements, or a summary of them. What is known of each node is not carried into regions,
    /// so this is not for enclosures.
    pub(super) fn evaluate(
        &self,
        domain: &dyn AnyDomain,
        kept: &[NodeId],
        see: SeeAny,
    ) -> Result<Vec<AnyBuffer>> {
        let (traits, mut watcher) = (domain.traits(), Watcher::new(self.graph, kept, see));
        watcher.wants_signs = true;
        let Some(Regions { parts, regions, region_of }) =
            Regions::find(self.graph, kept, traits.element_size)
        else {
            return self.watch_from(domain, kept, &watcher, self.ready(domain));
        };
        check_memory(self.memory(kept, traits.element_size))?;
        let (mut slots, unwatched) = (self.ready(domain), Watcher::of_nothing(self.graph));
        for (index, region) in regions.iter().enumerate() {
            let mut needed: Vec<NodeId> =
                (0..slots.0.len()).filter(|&id| slots.0[id].is_some()).collect();
            needed.extend(region.inputs.iter().map(|input| input.1));
            self.complete(domain, &needed, &mut slots, &unwatched)?;

            // Whatever a later node reads, and the region does not itself compute for it.
            let mut roots = Vec::new();
            for later in &regions[index + 1..] {
                later.inputs.iter().for_each(|input| roots.push(input.1));
            }
            roots.extend_from_slice(kept);
            let is_made = |id: NodeId| slots.0[id].is_some() || region_of[id].is_some();
            let shortcuts = Shortcuts::without_products(traits.reads_exact);
            let rest = Plan::new(self.graph, &roots, &[], &is_made, shortcuts);
            let mut is_wanted = vec![false; slots.0.len()];
            rest.reads.iter().flatten().for_each(|read| is_wanted[read.0] = true);
            roots.iter().for_each(|&id| is_wanted[rest.holder[id]] = true);
            let is_output = |&id: &NodeId| is_wanted[id] && region_of[id] == Some(index);
            let outputs: Vec<NodeId> = (0..slots.0.len()).filter(is_output).collect();
            let mut results: Vec<_> =
                outputs.iter().map(|&id| domain.scratch(self.graph[id].len())).collect();
            in_pool(usize::MAX, &mut || {
                self.by_parts(domain, (region, parts), &slots, &outputs, &mut results)
            })?;
            (0..is_wanted.len()).filter(|&id| !is_wanted[id]).for_each(|id| slots.0[id] = None);
            for (k, values) in results.into_iter().enumerate() {
                slots.0[outputs[k]] = Some(values);
            }
        }
        self.watch_from(domain, kept, &watcher, slots)
    }

    fn watch_from(
        &self,
        domain: &dyn AnyDomain,
        kept: &[NodeId],
        watcher: &Watcher,
        mut slots: Slots,
    ) -> Result<Vec<AnyBuffer>> {
        for (id, values) in slots.0.iter().enumerate() {
            values.iter().for_each(|values| watcher.show_finished(id, 0, values.all()));
        }
        self.complete(domain, kept, &mut slots, watcher)?;
        let kept = if (watcher.has_seen_enough)() { &[] } else { kept };
        Ok(kept.iter().map(|&id| slots.buffer(self.graph.holder(id)).clone()).collect())
    }

    /// Evaluates what `kept` and the watcher need beyond what `slots` hold.
    fn complete(
        &self,
        domain: &dyn AnyDomain,
        kept: &[NodeId],
        slots: &mut Slots,
        watcher: &Watcher,
    ) -> Result<()> {
        let traits = domain.traits();
        let in_place = |id| self.factor_in_place(domain, id).is_some();
        let ready = |id: NodeId| slots.0[id].is_some();
        // A substitute is given each operand as the graph has it.
        let (skips_operands, skips_exact) = (watcher.substitute.is_none(), !traits.reads_exact);
        let shortcuts = Shortcuts { in_place: &in_place, skips_operands, skips_exact };
        let plan = Plan::new(self.graph, kept, watcher.watched, &ready, shortcuts);
        let peak = plan.peak(self.graph, traits.encloses);
        check_memory(peak * traits.element_size as u64 + self.stored_bytes())?;
        let schedule = Schedule::new(domain, self, plan);
        let work = (peak as usize).saturating_mul(traits.cost) / 8;
        in_pool(work, &mut || schedule.execute(domain, self, slots, watcher))
    }

    /// Fills `results` with the `outputs` of a region.
    fn by_parts(
        &self,
        domain: &dyn AnyDomain,
        (region, parts): (&Region, usize),
        outer: &Slots,
        outputs: &[NodeId],
        results: &mut [AnyBuffer],
    ) -> Result<()> {
        let run = self.of_part(&region.graph);
        let own: Vec<NodeId> =
            outputs.iter().filter_map(|id| region.members.get(id).copied()).collect();
        let ready = |id: NodeId| run.graph[id].args.is_empty();
        let shortcuts = Shortcuts::without_products(domain.traits().reads_exact);
        let plan = Plan::new(run.graph, &own, &[], &ready, shortcuts);
        let (schedule, unwatched) =
            (Schedule::new(domain, &run, plan), Watcher::of_nothing(run.graph));
        let jobs = Mutex::new((in_parts(results, parts, &|len| len / parts).into_iter(), Ok(())));
        let lock = || jobs.lock().unwrap_or_else(PoisonError::into_inner);
        let next = || lock().0.next();
        for_each_part(worth_splitting(usize::MAX).min(parts), &|_| {
            while let Some((part, mut targets)) = next() {
                let mut slots = Slots(vec![None; run.graph.nodes.len()]);
                for &(id, from, cut) in &region.inputs {
                    let len = run.graph[id].len();
                    let input = slots.0[id].insert(if cut {
                        domain.scratch(len)
                    } else {
                        outer.buffer(from).clone()
                    });
                    if cut {
                        input.all_mut().write(0, outer.get(from).chunk(part, len));
                    }
                }
                if let Err(error) = schedule.execute(domain, &run, &mut slots, &unwatched) {
                    return lock().1 = Err(error);
                }
                (0..own.len()).for_each(|k| targets[k].write(0, slots.get(own[k])));
            }
        });
        std::mem::replace(&mut lock().1, Ok(()))
    }
}

fn typed<E: Element>(buffers: Result<Vec<AnyBuffer>>) -> Result<Vec<Shared<E>>> {
    let mut typed = Vec::new();
    for buffer in buffers? {
        typed.push(buffer.typed());
    }
    Ok(typed)
}
