//! The formats that values are held in, and the spans of those that are stored.

use std::sync::Arc;

use super::backend::Backend;
use super::rounder::Rounder;
use super::{Boxes, Span, outward};
use crate::backends::profile::Profile;
use crate::execution::Run;
use crate::graph::{Elementwise, NodeId, Op};
use crate::numbers::ball::{Ball, up};
use crate::numbers::data::{Buffer, Data, Shared};
use crate::numbers::float::BinaryFormat;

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
        match op {
            Elementwise::Cast(format) => Some(format.saturating(false)),
            Elementwise::Select => Self::widest(backend, &operands[1..]),
            _ if op.kernel().is_exact() && op != Elementwise::Greater => {
                Self::widest(backend, operands)
            }
            _ => backend.own.format,
        }
    }
}

/// The spans of a source, a literal or a constant.
pub(super) fn load(run: &Run, boxes: &Boxes, profile: &Profile, id: NodeId) -> Held {
    let node = &run.graph[id];
    if let Op::Constant(index) = node.op {
        let (own, format) = (Backend::of(profile, node).own, profile.format(node.computed_in()));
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
        _ => stored.data.read_with(0, &mut spans, &Span::point, &|x| Span::within(Ball::around(x))),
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
