//! The formats that values are held in, and the roundings on their way from one node to the next.

use std::sync::Arc;

use super::backend::Backend;
use super::rounder::Rounder;
use super::{Boxes, Span, outward};
use crate::ball::{Ball, up};
use crate::data::{Buffer, Data, Shared};
use crate::exec::Run;
use crate::float::BinaryFormat;
use crate::graph::{Elementwise, Graph, Kind, NodeId, Op, Pass};
use crate::profile::{Direction, Profile};

/// A node's spans, and a format that holds its computed values; `None` for f64.
#[derive(Clone)]
pub(super) struct Held {
    pub spans: Shared<Span>,
    pub format: Option<BinaryFormat>,
}

impl Held {
    pub fn new(spans: Buffer<Span>, format: Option<BinaryFormat>) -> Self {
        Self { spans: Arc::new(spans), format }
    }

    /// The format of a result that only chooses among `operands`.
    pub fn widest(backend: Backend, operands: &[Self]) -> Option<BinaryFormat> {
        match operands {
            [first, rest @ ..] if rest.iter().all(|own| own.format == first.format) => first.format,
            _ => backend.own.format,
        }
    }

    pub fn format_after(
        op: Elementwise,
        backend: Backend,
        operands: &[Self],
    ) -> Option<BinaryFormat> {
        use Elementwise::{Abs, Cast, Floor, Max, Neg, Relu, RoundEven, Select};
        match op {
            Cast(format) => Some(format.saturating(false)),
            Neg | Abs | RoundEven | Floor | Relu | Max => Self::widest(backend, operands),
            Select => Self::widest(backend, &operands[1..]),
            _ => backend.own.format,
        }
    }
}

/// The spans of a source, a literal or a constant.
pub(super) fn load(run: &Run, boxes: &Boxes, profile: &Profile, id: NodeId) -> Held {
    let node = &run.graph[id];
    if let Op::Constant(index) = node.op {
        let (own, format) = (Backend::of(profile, node).own, Backend::format_of(profile, node));
        let mut span = own.round(Span::within(Ball::around(run.constant(index))));
        if let Some(steps) = profile.steps_of_constants(format) {
            let last = Backend::computing_in(profile, steps).in_steps(&run.graph.constants[index]);
            span = span.join(if steps == format { last } else { own.round(last) });
        }
        return Held::new(Buffer::collect(1, [span]), own.format);
    }
    let stored = run.source(id).stored;
    let mut spans = Buffer::scratch(node.len());
    match &node.op {
        Op::Source(key, _) if boxes.contains_key(key) => spans.copy_from_slice(&boxes[key]),
        _ => stored.data.read(0, &mut spans, Span::point, |x| Span::within(Ball::around(x))),
    }
    let floor = if let Op::Source(_, known) = node.op { known.low } else { f64::NEG_INFINITY };
    let declared = stored.error.iter().flat_map(|errors| errors.iter());
    for (x, &error) in spans.iter_mut().zip(declared).filter(|(x, _)| x.is_finite()) {
        let (low, high) = (outward::sum(x.low, -error)[0], outward::sum(x.high, error)[1]);
        *x = Span::finite(low.max(floor), high, up::add(x.error, error));
    }
    let format = matches!(stored.data, Data::F32(_)).then_some(BinaryFormat::F32);
    let own = Rounder::new(format, profile.underflow);
    match stored.data {
        Data::Real(_) => spans.iter_mut().for_each(|x| *x = own.round(*x)),
        _ => spans.iter_mut().for_each(|x| *x = own.flush(*x, *x)),
    }
    Held::new(spans, format)
}

/// The roundings that `id`, a view of `origin` whose values are `held` in some format, may meet before
/// `reader` uses it, or before it is a result.
///
/// Values pass between operations in the storage format. Inside one call of a built-in and one pass
/// they stay in the accumulator's, except for the result of a matrix product, and where the reader
/// `joins` the gradients of several calls or is a stored step of a derivative. The optimizer keeps
/// parameters, state and its own values in the master format.
pub(super) fn roundings_between(
    graph: &Graph,
    profile: &Profile,
    (id, origin, held): (NodeId, NodeId, Option<BinaryFormat>),
    reader: Option<NodeId>,
    joins: bool,
) -> Vec<Rounder> {
    let origin = &graph[origin];
    let user = reader.map_or(origin, |reader| &graph[reader]);
    let only_passes = reader.is_some() && user.is_view() && user.args[0] == id;
    if only_passes || origin.kind != Kind::Float {
        return Vec::new();
    }
    let backend = Backend::of(profile, user);
    let is_kept = match &origin.op {
        Op::Source(key, _) => key.starts_with("param/") || key.starts_with("state/"),
        _ => origin.place.pass == Pass::Update,
    };
    let is_inside = reader.is_some()
        && !joins
        && !profile.is_stored_step(origin, user)
        && origin.place.is_in_same_built_in(&user.place)
        && origin.place.pass == user.place.pass
        && !matches!(origin.op, Op::MatMul(_));
    let is_stored = !(is_inside || is_kept && user.place.pass == Pass::Update);
    let is_product = reader.is_some() && matches!(user.op, Op::MatMul(_));
    let (operands, direction) = profile.operand_format(user);
    let candidates = [
        Some(backend.own),
        is_stored.then(|| backend.rounder(profile.storage)),
        is_product.then(|| backend.rounder(operands).toward(direction)),
    ];

    // An earlier rounding may have been left out. A later one to nearest then stands in for it, but
    // a truncation does not.
    let mut format = held;
    let changes = |rounder: &Rounder| {
        let from =
            if rounder.direction == Direction::Nearest { format } else { backend.own.format };
        let changes = !rounder.holds(from);
        format = if changes { rounder.format } else { format };
        changes
    };
    candidates.into_iter().flatten().filter(changes).collect()
}
