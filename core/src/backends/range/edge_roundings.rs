//! The roundings that a value may meet on its way from one node to the next.

use std::sync::Arc;

use super::Span;
use super::backend::Backend;
use super::rounder::Rounder;
use crate::backends::profile::{Direction, Join, Profile};
use crate::graph::{Elementwise, Graph, Kind, Node, NodeId, Op, Pass};
use crate::numbers::data::{Buffer, Shared};
use crate::numbers::float::BinaryFormat;
use crate::support::key::Role;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Rounding {
    Plain(Rounder),
    /// Of some multiple of the value, so that even a number of the format may move.
    AtAnyScale(Rounder),
    /// Of a count's reciprocal, to the storage format.
    OfReciprocal(Rounder),
    /// Of a count, which is not stored if it does not fit.
    IfItFits(Rounder),
}

impl Rounding {
    pub fn rounder(self) -> Rounder {
        let (Self::Plain(rounder)
        | Self::AtAnyScale(rounder)
        | Self::OfReciprocal(rounder)
        | Self::IfItFits(rounder)) = self;
        rounder
    }
}

impl Backend<'_> {
    pub fn rounded(self, spans: Shared<Span>, roundings: &[Rounding]) -> Shared<Span> {
        let once = |x: Span, rounding: &Rounding| match rounding {
            Rounding::IfItFits(rounder) if rounder.overflows(x.size()) => x,
            Rounding::Plain(rounder) | Rounding::IfItFits(rounder) => rounder.round(x),
            Rounding::AtAnyScale(rounder) => rounder.round_at_any_scale(x),
            Rounding::OfReciprocal(_) => self.by_stored_reciprocal(x),
        };
        if roundings.is_empty() {
            return spans;
        }
        let each = spans.iter().map(|&x| roundings.iter().fold(x, once));
        Arc::new(Buffer::collect(spans.len(), each))
    }
}

/// The ways between the nodes of a graph.
///
/// Values pass between operations in the storage format. Inside one call of a built-in and one pass
/// they stay in the accumulator's, except for the result of a matrix product, and where the reader
/// joins the gradients of several calls or is a stored step. The optimizer keeps parameters, state
/// and its own values in the master format.
pub(super) struct EdgeRoundings<'a> {
    graph: &'a Graph,
    profile: &'a Profile,
    origins: Vec<NodeId>,
    pub joins: Vec<Option<Join>>,
}

impl<'a> EdgeRoundings<'a> {
    pub fn new(graph: &'a Graph, profile: &'a Profile) -> Self {
        Self { graph, profile, origins: graph.origins(), joins: profile.joins(graph) }
    }

    /// Before `id`, whose values are `held` in some format, is a result.
    pub fn to_result(&self, id: NodeId, held: Option<BinaryFormat>) -> Vec<Rounding> {
        let origin = &self.graph[self.origins[id]];
        if origin.kind != Kind::Float {
            return Vec::new();
        }
        let is_stored = !(is_kept(origin) && origin.place.pass == Pass::Update);
        self.narrowings(origin, held, is_stored, false).map(Rounding::Plain).collect()
    }

    /// Before `reader` uses `id`, which `is_late` if a factor of it may be applied after `reader`.
    pub fn to_reader(
        &self,
        (id, held): (NodeId, Option<BinaryFormat>),
        reader: NodeId,
        is_late: bool,
    ) -> Vec<Rounding> {
        let (origin, user) = (&self.graph[self.origins[id]], &self.graph[reader]);
        if user.is_view() && user.args[0] == id || origin.kind != Kind::Float {
            return Vec::new();
        }
        let backend = Backend::of(self.profile, user);
        let (own, storage) = (backend.own, backend.rounder(self.profile.storage));
        let is_step = self.profile.is_stored_step(self.graph, origin, user);
        let is_inside = origin.place.is_in_same_built_in(&user.place);
        let is_count = is_inside
            && matches!((&origin.op, &user.op), (Op::Constant(_), Op::Map(Elementwise::Div)))
            && user.args[1] == id;
        if is_count && is_step {
            return vec![Rounding::OfReciprocal(storage)];
        }

        let stays = is_inside
            && !is_step
            && self.joins[reader].is_none()
            && origin.place.pass == user.place.pass
            && !matches!(origin.op, Op::MatMul(_));
        let is_stored = !(stays || is_kept(origin) && user.place.pass == Pass::Update);
        let is_product = matches!(user.op, Op::MatMul(_));
        // An operand is stored before the built-in starts, and so a step is one rounding more.
        let further = (is_step && !is_inside).then_some(Rounding::AtAnyScale(storage));
        if is_late || is_step && is_inside {
            let held = if own.holds(held) { own.format } else { held };
            let narrowings = self.narrowings(user, held, is_stored, is_product);
            let all = is_late.then_some(own).into_iter().chain(narrowings);
            all.map(Rounding::AtAnyScale).chain(further).collect()
        } else {
            let narrowings = self.narrowings(user, held, is_stored, is_product);
            let how = if is_count { Rounding::IfItFits } else { Rounding::Plain };
            narrowings.map(how).chain(further).collect()
        }
    }

    /// To what `user` computes in, to storage, and to a product's operands, where that may change a
    /// number of the format `held`.
    fn narrowings(
        &self,
        user: &Node,
        mut held: Option<BinaryFormat>,
        is_stored: bool,
        is_product: bool,
    ) -> impl Iterator<Item = Rounder> {
        let backend = Backend::of(self.profile, user);
        let (operands, direction) = self.profile.operand_format(user);
        let candidates = [
            Some(backend.own),
            is_stored.then(|| backend.rounder(self.profile.storage)),
            is_product.then(|| backend.rounder(operands).toward(direction)),
        ];
        // An earlier rounding may have been left out. A later one to nearest then stands in for it,
        // but a truncation does not.
        candidates.into_iter().flatten().filter(move |rounder| {
            let is_nearest = rounder.direction == Direction::Nearest;
            let changes = !rounder.holds(if is_nearest { held } else { backend.own.format });
            held = if changes { rounder.format } else { held };
            changes
        })
    }
}

/// Whether the optimizer has it in the master format.
fn is_kept(origin: &Node) -> bool {
    match &origin.op {
        Op::Source(key, _) => matches!(key.role(), Role::Param | Role::State),
        _ => origin.place.pass == Pass::Update,
    }
}
