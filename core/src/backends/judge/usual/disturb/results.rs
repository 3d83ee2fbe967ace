//! How the result of an operation is rounded.

use super::{
    Disturbance, Disturber, Jitter, ONE_ROUNDING, Question, Rounding, StoredParts, terms_of,
};
use crate::backends::profile::{Direction, image_size};
use crate::graph::{Elementwise, Function, Kind, Node, NodeId, Op, Pass};

/// A result with no more significant bits than this is exact.
const FEW_DIGITS: u32 = 12;
/// A stated accuracy is the worst of all arguments. Most are off by up to this many unit roundoffs per ulp.
const USED: f64 = 0.5;
/// An approximation's errors are alike for arguments that are alike, by this share of them.
const LEANING: f64 = 0.25;

impl Disturber<'_> {
    /// The new node `value` as it is the result of what was `id`.
    pub(super) fn result(&mut self, to: &mut Question, id: NodeId, mut value: NodeId) -> NodeId {
        let (node, readers) = (&self.graph[id], self.readers[id].clone());
        if let parts @ 2.. = self.stored_parts(id) {
            // On average, half of the sum is there when a part of it is rounded.
            let storage = self.profile.storage.binary();
            let relative = self.formats.unit(storage) * (parts as f64 / 2.0).sqrt();
            let min_normal = storage.map_or(0.0, |own| own.min_normal());
            let args = [value, of_squares(to, value)][..].into();
            let whole = Node { op: Op::Concat(0), args, format: None, ..to.graph[value].clone() };
            value =
                self.push(to, whole, Disturbance::StoreParts(StoredParts { relative, min_normal }));
        }
        let Some(format) = self.formats.of(node) else {
            let function = if let Op::Map(op) = node.op { op.kernel().function() } else { None };
            // One more rounding in the carrier shows only in a result of the carrier's own.
            if !self.has_wide_results
                && matches!(node.op, Op::Map(_))
                && function.is_none_or(|own| own == Function::Divide)
            {
                return value;
            }
            let mut jitter = self.of_formula(function, value);
            jitter.together += self.truncations(id) / ONE_ROUNDING;
            return self.after(to, value, Disturbance::Jitter(jitter));
        };
        let is_inside = |&reader: &NodeId| self.graph[reader].place.is_in_same_kernel(&node.place);
        let disturbance = match readers[..] {
            _ if self.is_result[id] => Disturbance::Round(Rounding::to(format, self.may_flush)),
            [only] if self.graph[only].format == Some(format) => return value,
            // A mean is one kernel, and does not store its sum.
            [only] if is_inside(&only) && node.adds() && self.is_division_by_count(only) => {
                return value;
            }
            // A built-in that is written out may overflow or underflow where it does not, which is a fault.
            _ if readers.iter().all(is_inside) => Disturbance::RoundStep(Rounding {
                min_normal: f32::MIN_POSITIVE.into(),
                ..Rounding::to(format, false)
            }),
            _ => Disturbance::Round(Rounding::to(format, self.may_flush)),
        };
        self.after(to, value, disturbance)
    }

    /// The error of a result in the carrier.
    pub(super) fn of_formula(&self, function: Option<Function>, stream: usize) -> Jitter {
        let unit = self.formats.unit(None);
        let stated = function.and_then(|own| self.profile.accuracy.get(&own));
        let (ulps, absolute) = stated.map_or((0.0, 0.0), |own| (own.ulps, own.absolute));
        // As 1 − 2/(e²ˣ + 1), it is off by three roundings of a number near 1 everywhere.
        let from_exponentials = if function == Some(Function::Tanh) { 1.5 * unit } else { 0.0 };
        Jitter {
            absolute: from_exponentials.max(absolute * USED / 2.0),
            together: if stated.is_some() { LEANING } else { 0.0 },
            exact_digits: FEW_DIGITS,
            ..self.jitter(unit * (ulps * USED).max(ONE_ROUNDING), stream)
        }
    }

    fn is_division_by_count(&self, id: NodeId) -> bool {
        let node = &self.graph[id];
        matches!(node.op, Op::Map(Elementwise::Div)) && !self.varies[node.args[1]]
    }

    /// How many ulps a product on tensor cores loses by cutting each sum of 8 terms short.
    fn truncations(&self, id: NodeId) -> f64 {
        let node = &self.graph[id];
        let truncates = |_: &usize| {
            self.profile.accumulation == Direction::TowardZero
                && self.profile.operand_format(node).0 != self.profile.storage
        };
        terms_of(self.graph, id).filter(truncates).map_or(0.0, |terms| terms as f64 / 8.0)
    }

    /// How many terms are added into a stored loss or gradient, where the profile says that kernels do so.
    /// Their roundings are usual, but that they stall the sum is not.
    fn stored_parts(&self, id: NodeId) -> usize {
        let node = &self.graph[id];
        let is_stored = self.profile.stored_part(self.graph, id).is_some();
        let terms = self.graph[node.args[0]].len();
        match node.op {
            _ if !is_stored => 0,
            // A loss is added in two levels of blocks.
            Op::Reduce(..) if node.place.pass == Pass::Forward => (terms / node.len()).min(32),
            _ if node.place.pass == Pass::Forward => 0,
            Op::Reduce(..) => terms / node.len(),
            Op::Fold(window) => window.taps,
            Op::Scatter => self.most_repeats(node.args[1]),
            Op::MatMul(_) => terms_of(self.graph, id)
                .zip(image_size(self.graph, id))
                .map_or(0, |(terms, size)| terms / size),
            _ => 0,
        }
    }

    fn most_repeats(&self, indices: NodeId) -> usize {
        let Some(indices) = self.stored_at(self.graph.origin(indices)) else { return 0 };
        let mut indices = indices.data.rounded::<f64>();
        indices.sort_by(f64::total_cmp);
        indices.chunk_by(|a, b| a == b).map(<[f64]>::len).max().unwrap_or(0)
    }
}

/// The new node `sum` again, with the square of each term.
fn of_squares(to: &mut Question, sum: NodeId) -> NodeId {
    let mut node = to.graph[sum].clone();
    for arg in &mut node.args {
        let operand = to.graph[*arg].clone();
        if operand.kind == Kind::Float {
            *arg = to.push_like(&operand, Op::Map(Elementwise::Square), &[*arg]);
        }
    }
    to.push(node)
}
