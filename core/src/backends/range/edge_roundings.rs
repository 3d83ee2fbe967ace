//! The roundings that a value may meet on its way from one node to the next.

use std::sync::Arc;

use super::Span;
use super::backend::Backend;
use super::rounder::Rounder;
use crate::backends::profile::{Direction, Edges};
use crate::graph::formats::{Storing, Tier};
use crate::graph::{Elementwise, Kind, Node, NodeId, Op};
use crate::numbers::data::{Buffer, Shared};
use crate::numbers::float::BinaryFormat;

pub(super) type Rounding = (Rounded, Rounder);

/// What a rounding applies to.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Rounded {
    Value,
    /// Some multiple of the value, so that even a number of the format may move.
    AnyMultiple,
    /// A count's reciprocal, which is rounded to the storage format.
    Reciprocal,
    /// A count, which is not stored if it does not fit.
    Count,
}

impl Backend<'_> {
    pub fn rounded(self, spans: Shared<Span>, roundings: &[Rounding]) -> Shared<Span> {
        let once = |x: Span, &(what, rounder): &Rounding| match what {
            Rounded::Count if rounder.overflows(x.size()) => x,
            Rounded::Value | Rounded::Count => rounder.round(x),
            Rounded::AnyMultiple => rounder.round_at_any_scale(x),
            Rounded::Reciprocal => self.by_stored_reciprocal(x),
        };
        if roundings.is_empty() {
            return spans;
        }
        let each = spans.iter().map(|&x| roundings.iter().fold(x, once));
        Arc::new(Buffer::collect(spans.len(), each))
    }
}

impl Edges<'_> {
    /// Before `id`, whose values are `held` in some format, is a result.
    pub(super) fn to_result(&self, id: NodeId, held: Option<BinaryFormat>) -> Vec<Rounding> {
        let origin = self.origin(id);
        if origin.kind != Kind::Float {
            return Vec::new();
        }
        let is_stored = origin.read_in(origin.place.pass) == Tier::Storage;
        self.narrowings(origin, held, is_stored, false).map(|to| (Rounded::Value, to)).collect()
    }

    /// Before `reader` uses `id`, and `may_defer` a factor of it until its own sum is finished.
    pub(super) fn to_reader(
        &self,
        (id, held): (NodeId, Option<BinaryFormat>),
        reader: NodeId,
        may_defer: bool,
    ) -> Vec<Rounding> {
        let (origin, user) = (self.origin(id), &self.graph[reader]);
        if user.is_view() && user.args[0] == id || origin.kind != Kind::Float {
            return Vec::new();
        }
        let backend = Backend::of(self.profile, user);
        let (own, storage) = (backend.own, backend.storage());
        let is_step = self.profile.is_stored_step(self.graph, origin, user);
        let is_inside = origin.place.is_in_same_built_in(&user.place);
        let is_count = is_inside
            && matches!((&origin.op, &user.op), (Op::Constant(_), Op::Map(Elementwise::Div)))
            && user.args[1] == id;
        if is_count && is_step {
            return vec![(Rounded::Reciprocal, storage)];
        }

        let is_stored = self.storing(id, reader) != Storing::Never
            && origin.read_in(user.place.pass) == Tier::Storage;
        let (what, held) = match may_defer || is_step && is_inside {
            true => (Rounded::AnyMultiple, if own.holds(held) { own.format } else { held }),
            false => (if is_count { Rounded::Count } else { Rounded::Value }, held),
        };
        let narrowings = self.narrowings(user, held, is_stored, matches!(user.op, Op::MatMul(_)));
        // An operand is stored before the built-in starts, and so a step is one rounding more.
        let further = (is_step && !is_inside).then_some((Rounded::AnyMultiple, storage));
        let all = may_defer.then_some(own).into_iter().chain(narrowings);
        all.map(|to| (what, to)).chain(further).collect()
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
            is_stored.then(|| backend.storage()),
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
