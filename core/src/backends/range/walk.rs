//! Goes through a graph in order, and gives each node its spans.

use std::sync::Arc;

use super::backend::Backend;
use super::deferred_factors::DeferredFactors;
use super::edge_roundings::{Rounded, Rounding};
use super::hazard::cause;
use super::lifetimes::{last_readers, peak_bytes, reads};
use super::mask::hidden_by_adding;
use super::merging::{is_routed, mergers, varying};
use super::moving::Moving;
use super::rounder::Rounder;
use super::shift::{Shift, shifts};
use super::stored::{Held, load};
use super::sums::{OpenSums, Summed};
use super::{Analysis, Boxes, Span};
use crate::backends::operations::{copying, is_sum, loading, summing};
use crate::backends::profile::{Edges, Function, Join, Order, Profile, Saved, reads_saved};
use crate::execution::Run;
use crate::graph::{Elementwise, Kind, NodeId, Op, Role, StandIn};
use crate::numbers::data::{Buffer, Shared};
use crate::numbers::float::BinaryFormat;
use crate::support::error::Result;
use crate::support::limits::check_memory;

/// The spans of each of `wanted`, in a graph that was not lowered: the profile brings the formats.
/// `visit` is shown each of their ancestors, in order.
pub(crate) fn analyse(
    run: &Run,
    boxes: &Boxes,
    profile: &Profile,
    wanted: &[NodeId],
    visit: &mut dyn FnMut(NodeId, &[Span]),
) -> Result<Analysis> {
    profile.validate()?;
    let graph = run.graph;
    let nodes = graph.ancestors(wanted.iter().copied());
    let last_reader = last_readers(graph, &nodes);
    let saved = profile.saved(graph);
    let copies = nodes.iter().filter(|&&id| saved[id].is_some()).map(|&id| graph[id].len() as u64);
    let copies = copies.sum::<u64>() * size_of::<Span>() as u64;
    let boxed = boxes.values().map(|spans| size_of_val(&spans[..]) as u64).sum::<u64>();
    let given = boxed + run.stored_bytes();
    check_memory(peak_bytes(graph, &nodes, &last_reader, wanted) + copies + given)?;
    let mut results: Vec<Option<Shared<Span>>> = vec![None; graph.nodes.len()];
    wanted.iter().for_each(|&id| results[id] = Some(Arc::new(Buffer::scratch(0))));

    let shifts = shifts(graph, profile);
    let mut walk = Walk {
        run,
        boxes,
        profile,
        merger: mergers(graph, &nodes, profile, &shifts),
        shifts,
        edges: Edges::new(graph, profile),
        saved,
        varies: varying(graph),
        factors: vec![DeferredFactors::default(); graph.nodes.len()],
        slots: graph.nodes.iter().map(|_| Slot::default()).collect(),
    };
    let mut hazard = None;
    for &id in &nodes {
        let (held, open) = walk.evaluate(id)?;
        let mut spans = held.spans.clone();
        if let Some(result) = &mut results[id] {
            let roundings = walk.edges.to_result(id, held.format);
            spans = Backend::of(profile, &graph[id]).rounded(spans, &roundings);
            *result = spans.clone();
        }
        visit(id, &spans);
        if let Some(index) = spans.iter().position(|x| !x.is_bounded()).filter(|_| hazard.is_none())
        {
            hazard = Some((id, cause(run, profile, |arg| walk.held(arg), id, index)));
        }
        // A stored tensor is loaded again by its first reader, so that all are never held at once.
        let saved = walk.saved[id].map(|how| walk.save(id, how, &held.spans)).transpose()?;
        let held = (!graph[id].is_stored()).then_some(held);
        walk.slots[id] =
            Slot { held, saved, open: open.filter(|_| walk.merger[id].is_some()), read: None };
        for done in reads(graph, id).into_iter().chain([id]).filter(|&arg| last_reader[arg] == id) {
            walk.slots[done] = Slot::default();
        }
    }
    Ok(Analysis { results: wanted.iter().filter_map(|&id| results[id].clone()).collect(), hazard })
}

#[derive(Default)]
struct Slot {
    held: Option<Held>,
    /// As the backward pass of its built-in may get it, if that differs.
    saved: Option<Shared<Span>>,
    open: Option<OpenSums>,
    /// As it was last read, for the many slices that an unrolled loop takes of one tensor.
    read: Option<(Vec<Rounding>, Shared<Span>)>,
}

struct Walk<'a> {
    run: &'a Run<'a>,
    boxes: &'a Boxes,
    profile: &'a Profile,
    merger: Vec<Option<NodeId>>,
    shifts: Vec<Option<Shift>>,
    edges: Edges<'a>,
    saved: Vec<Option<Saved>>,
    varies: Vec<bool>,
    factors: Vec<DeferredFactors>,
    slots: Vec<Slot>,
}

impl Walk<'_> {
    fn held(&self, id: NodeId) -> Held {
        self.slots[id].held.clone().unwrap_or_else(|| load(self.run, self.boxes, self.profile, id))
    }

    /// `arg` as `reader` sees it, and its terms if `reader` may merge them.
    fn read(&mut self, reader: NodeId, arg: NodeId) -> (Held, Option<OpenSums>) {
        let (graph, held) = (self.run.graph, self.held(arg));
        let may_defer = self.factors[arg].may_follow(graph, reader);
        let roundings = self.edges.to_reader((arg, held.format), reader, may_defer);
        let format = roundings.last().map_or(held.format, |last| last.1.format);
        let (backend, slot) = (Backend::of(self.profile, &graph[reader]), &mut self.slots[arg]);
        if let Some(saved) = slot.saved.clone().filter(|_| reads_saved(graph, reader, arg)) {
            return (Held { spans: backend.rounded(saved, &roundings), format }, None);
        }
        slot.read.take_if(|read| read.0 != roundings);
        let read = || (roundings.clone(), backend.rounded(held.spans.clone(), &roundings));
        let spans = slot.read.get_or_insert_with(read).1.clone();
        slot.held = Some(held.clone());
        let open = if is_routed(graph, self.profile, arg, reader) {
            slot.open.clone()
        } else {
            slot.open.take_if(|_| self.merger[arg] == Some(reader))
        };
        let open = open
            .map(|open| roundings.iter().fold(open, |open, &(_, to)| open.narrowed(to, &spans)));
        (Held { spans, format }, open)
    }

    /// The `spans` of `id`, widened to what a backward pass may get in their place.
    fn save(&self, id: NodeId, how: Saved, spans: &[Span]) -> Result<Shared<Span>> {
        let (graph, node) = (self.run.graph, &self.run.graph[id]);
        let backend = Backend::of(self.profile, node);
        let saved =
            |arg: NodeId| self.slots[arg].saved.clone().unwrap_or_else(|| self.held(arg).spans);
        let each = |rule: &dyn Fn(usize) -> Span| {
            Buffer::collect(spans.len(), (0..spans.len()).map(|i| rule(i).join(spans[i])))
        };
        Ok(Arc::new(match how {
            Saved::Reciprocal => each(&|i| backend.by_stored_reciprocal(spans[i])),
            Saved::Logarithm => each(&|i| backend.by_stored_log_sum(spans[i])),
            Saved::Base => each(&|i| backend.by_stored_exponent(spans[i])),
            Saved::Normalised => {
                let held = Vec::from_iter(node.args[1..].iter().map(|&arg| (self.held(arg), arg)));
                let shaped = held.iter().map(|(own, arg)| (&own.spans[..], &graph[*arg].dims[..]));
                let mut y = each(&|i| spans[i]);
                backend.renormalise(&Vec::from_iter(shaped), (&mut y, &node.dims));
                y
            }
            Saved::Recomputed(op) => {
                let storage = [(Rounded::AnyMultiple, backend.storage())];
                let stored = node.args.iter().map(|&arg| backend.rounded(saved(arg), &storage));
                let stored = Vec::from_iter(stored);
                let again = map(backend, op, &Vec::from_iter(stored.iter().map(|own| &own[..])));
                each(&|i| again[i])
            }
            Saved::Like(arg) if matches!(node.op, Op::Broadcast | Op::Permute(_)) => {
                let domain = Moving { fold: &|_, &a, _| a, exactly: Span::point };
                self.run.apply(&domain, id, &[&saved(arg)])?
            }
            Saved::Like(arg) => {
                let like = saved(arg);
                each(&|i| like[i])
            }
        }))
    }

    fn evaluate(&mut self, id: NodeId) -> Result<(Held, Option<OpenSums>)> {
        let (run, node) = (self.run, &self.run.graph[id]);
        // Integers are only ever stored, or reshaped.
        if node.kind == Kind::Int {
            return Ok((self.held(run.graph.holder(id)), None));
        }
        let backend = Backend::of(self.profile, node);
        let (operands, mut open): (Vec<Held>, Vec<Option<OpenSums>>) =
            reads(run.graph, id).into_iter().map(|arg| self.read(id, arg)).unzip();
        let args: Vec<&[Span]> = operands.iter().map(|held| &held.spans[..]).collect();
        if self.profile.algorithms.late_scales {
            self.factors[id] =
                DeferredFactors::of(run.graph, id, &args, &self.factors, &self.varies);
        }
        let is_rescaled = node.args.iter().any(|&arg| self.factors[arg].may_follow(run.graph, id));
        let merged = open.iter().position(Option::is_some);
        let is_merging = merged.is_some() || self.merger[id].is_some();
        let is_cdf = |id| run.graph.is_marked(id, Role::Approximated(Function::NormalCdf));
        let mut take = |arg: usize| open.get_mut(arg).and_then(Option::take);

        let computed = |(spans, open): Summed| (Held::new(spans, backend.own.format), Some(open));
        Ok(match (&node.op, merged) {
            (loading!(), _) => (self.held(id), None),
            (Op::MatMul(transpose), _) => {
                computed(backend.matmul(run, id, *transpose, [args[0], args[1]], is_rescaled))
            }
            (&Op::Map(op), _) if is_sum(&node.op) && is_merging => {
                let stores = self.profile.stored_part(run.graph, id).is_some()
                    || self.edges.joins[id] == Some(Join::Later);
                computed(backend.merged(op, stores, [args[0], args[1]], [take(0), take(1)]))
            }
            (&Op::Map(op @ Elementwise::Select), side) => {
                let mut spans = map(backend, op, &args);
                if self.profile.order != Order::Ulpine
                    && run.graph.is_marked(node.args[0], Role::Mask)
                {
                    spans.iter_mut().zip(args[1]).for_each(|(y, &x)| *y = hidden_by_adding(*y, x));
                }
                let open = side.and_then(|side| {
                    take(side).map(|open| match self.shifts[id] {
                        Some(_) => open.mapped(|i, terms| terms.adding_up_to(spans[i])),
                        None => backend.routed(open, side, &args),
                    })
                });
                (Held::new(spans, Held::format_after(op, backend, &operands)), open)
            }
            (_, Some(0)) if self.shifts[id] == Some(Shift::Weighs) => {
                computed(backend.weighted(take(0).expect("it was just found"), [args[0], args[1]]))
            }
            // A backend's own GELU may take x (1 + erf) first, and halve it last.
            (&Op::Map(op @ Elementwise::Mul), None)
                if is_cdf(node.args[1]) && backend.stated(Function::NormalCdf).is_some() =>
            {
                let mut spans = map(backend, op, &args);
                let may_overflow = |y: &&mut Span| backend.own.overflows(2.0 * y.size());
                spans.iter_mut().filter(may_overflow).for_each(|y| *y = Span::UNBOUNDED);
                (Held::new(spans, backend.own.format), None)
            }
            // A weight of 0 makes a term too: past an end, PyTorch splits one between two neighbours.
            (&Op::Map(op @ Elementwise::Mul), _) if self.profile.routes_terms(node) => {
                let open = take(0).unwrap_or_else(|| OpenSums::of(backend, args[0]));
                computed(backend.scaled(op, open, [args[0], args[1]]))
            }
            (&Op::Map(op @ (Elementwise::Mul | Elementwise::Div)), Some(sum)) => {
                let open = take(sum).expect("it was just found");
                computed(backend.scaled(op, open, [args[sum], args[1 - sum]]))
            }
            (&Op::Map(op), _) => {
                let held =
                    Held::new(map(backend, op, &args), Held::format_after(op, backend, &operands));
                let open = take(0).map(|open| match op {
                    Elementwise::Cast(format) => open
                        .narrowed(Rounder::new(Some(format), self.profile.underflow), &held.spans),
                    Elementwise::Neg => open.mapped(|_, terms| -terms),
                    _ => unreachable!("`mergers` passes terms through no other"),
                });
                (held, open)
            }
            (summing!(), _) if self.profile.order != Order::Ulpine => {
                computed(backend.sum(run, id, args[0], take(0), is_rescaled)?)
            }
            (Op::Reshape, _) => (operands[0].clone(), take(0)),
            (Op::Composite(composite), _) => {
                let dims = node.args.iter().map(|&arg| &run.graph[arg].dims[..]);
                let shaped: Vec<_> = args.iter().copied().zip(dims).skip(1).collect();
                let mut spans = Buffer::collect(node.len(), args[0].iter().copied());
                let stores = self.profile.stored_part(run.graph, id).is_some();
                backend.composite(composite, stores, &shaped, (&mut spans, &node.dims));
                let by_stored = self.profile.normalises_by_stored(node);
                if by_stored {
                    backend.renormalise(&shaped, (&mut spans, &node.dims));
                }
                if self.profile.is_in_narrow_batch_norm(node) {
                    backend.recentre(composite.role, &shaped, (&mut spans, &node.dims));
                }
                let open = match self.shifts[id] {
                    Some(Shift::Makes) => {
                        Some(backend.shifted(&shaped, by_stored, (&mut spans, &node.dims)))
                    }
                    _ => take(0),
                };
                (Held::new(spans, operands[0].format), open)
            }
            (Op::StandIn(kernel), _) => {
                (Held::new(stand_in(backend, &**kernel, &args), Some(BinaryFormat::F32)), None)
            }
            #[allow(unreachable_patterns, reason = "a reshape has an arm above")]
            (op @ (summing!() | copying!()), _) => {
                let domain =
                    Moving { fold: &|op, &a, &b| backend.map(op, &[a, b]), exactly: Span::point };
                let format =
                    if is_sum(op) { backend.own.format } else { Held::widest(backend, &operands) };
                let open = take(0).map(|open| open.through(run, id, false)).transpose()?;
                (Held::new(run.apply(&domain, id, &args)?, format), open)
            }
        })
    }
}

fn map(backend: Backend, op: Elementwise, args: &[&[Span]]) -> Buffer<Span> {
    let element = |i: usize| {
        backend.map(op, &[0, 1, 2].map(|k| args[k.min(args.len() - 1)][i])[..args.len()])
    };
    Buffer::collect(args[0].len(), (0..args[0].len()).map(element))
}

fn stand_in(backend: Backend, kernel: &dyn StandIn, args: &[&[Span]]) -> Buffer<Span> {
    let ends = |spans: &&[Span]| spans.iter().map(|x| [x.low, x.high]).collect();
    let inputs: Vec<Vec<[f64; 2]>> = args[1..].iter().map(ends).collect();
    let departures = kernel.departures(&inputs, args[0].len());
    let moved =
        |(x, by): (&Span, f64)| if x.is_finite() { x.perturbed(0.0, by) } else { Span::UNBOUNDED };
    let spans = args[0].iter().zip(departures).map(moved).map(|x| backend.own.flush(x, x));
    Buffer::collect(args[0].len(), spans)
}
