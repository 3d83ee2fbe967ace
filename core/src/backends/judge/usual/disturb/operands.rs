//! What may happen to a value on its way into an operation.

use super::{
    Cancelling, Disturbance, Disturber, Logarithm, ONE_ROUNDING, Question, Rounding, terms_of,
};
use crate::backends::judge::usual::carrier::Carrier;
use crate::backends::profile::{Direction, Saved};
use crate::graph::{Elementwise, Node, NodeId, Op, Pass, Property};
use crate::numbers::elementary::enclose::ln;

impl Disturber<'_> {
    /// The new node `value` as it is the operand `arg` of what was `id`.
    pub(super) fn operand(
        &mut self,
        to: &mut Question,
        id: NodeId,
        arg: usize,
        value: NodeId,
    ) -> NodeId {
        use Elementwise::{Add, Cos, Div, Exp, Ln, Mul, Sin, Sqrt, Sub};
        let (node, formats) = (&self.graph[id], &self.formats);
        let (format, operand, own_stream) =
            (formats.of(node), node.args[arg], to.graph.nodes.len());
        let (unit, is_backward) = (formats.unit(format), node.place.pass == Pass::Backward);
        let logarithm = self.logarithms.get(&node.place.call).filter(|_| {
            is_backward && self.graph[self.graph.origin(operand)].place.pass == Pass::Forward
        });
        let jitter = match (&node.op, logarithm) {
            (Op::MatMul(_), _) => {
                let (operands, direction) = self.profile.operand_format(node);
                match formats.narrow(operands).filter(|_| operands != self.profile.storage) {
                    Some(format) => {
                        let may_truncate = direction == Direction::TowardZero;
                        let rounding =
                            Rounding { may_truncate, ..Rounding::to(format, self.may_flush) };
                        return self.after(to, value, Disturbance::Round(rounding));
                    }
                    None if format.is_some() && self.takes_a_scale(id, arg) => {
                        self.jitter(ONE_ROUNDING * unit, 0)
                    }
                    None => return value,
                }
            }
            // A power may round its exponent.
            (Op::Map(Ln), _) if self.saved[operand] == Some(Saved::Base) => {
                let most = formats.unit(self.profile.storage.binary());
                return self.after(to, value, Disturbance::Raise(most));
            }
            (Op::Map(Sqrt | Ln), _) => return self.after(to, value, Disturbance::Reflect),
            // The slope of xⁿ may be n·xⁿ⁻¹, with n − 1 stored.
            (Op::Map(Div), _) if is_backward && self.saved[operand] == Some(Saved::Base) => {
                let most = 2.0 * formats.unit(self.profile.storage.binary());
                return self.after(to, value, Disturbance::Raise(most));
            }
            // The backward pass has that sum from its stored logarithm.
            (Op::Map(Div), Some(&Logarithm { terms, peak })) if arg == 1 => {
                let jitter = self.jitter(unit * ln(terms as f64).0, 0);
                let total = self.before_broadcast(to, value, Disturbance::Jitter(jitter));
                let with_peak = |peak| self.cancel(to, [total, peak], Cancelling::Softmax(unit));
                return peak.map_or(total, with_peak);
            }
            // Weights that many elements share may be folded into each other.
            (Op::Map(Add | Sub | Mul | Div), _)
                if format.is_some() && self.is_shared_weight(operand) =>
            {
                self.jitter(unit / 2.0, 0)
            }
            // Another formula for a slope, such as 1 − x², may round before it cancels.
            (Op::Map(Add | Sub), _) if is_backward && self.is_stored_for(id, operand) => {
                self.jitter(ONE_ROUNDING * self.formats.unit(self.profile.storage.binary()), 0)
            }
            // It may do so in the carrier too. A smaller jitter leaves some numbers unmoved in every run.
            (Op::Map(Add | Sub), _)
                if node.place.is_gradient_with(Property::GradientInOtherSteps)
                    && !self.varies[node.args[1 - arg]] =>
            {
                self.jitter(2.0 * ONE_ROUNDING * unit, 0)
            }
            (Op::Map(Sub), _) if self.is_from_stored_output(node.args[1]) => return value,
            // A backward pass may start from stored results, so that equal terms need not cancel.
            (Op::Map(Sub), _) if is_backward => self.jitter(
                formats.unit(format.or(formats.narrow(self.profile.storage))) / 2.0,
                own_stream,
            ),
            // They may be scaled first, as in x·s − mean·s and 2^(x·log₂e).
            (Op::Map(Sub | Exp), _) if format.is_none() => {
                self.jitter(ONE_ROUNDING * unit, own_stream)
            }
            // An angle may be taken in turns, with a rounded 1/2π.
            (Op::Map(Sin | Cos), _) if format.is_none() => {
                self.jitter(2.0 * ONE_ROUNDING * unit, own_stream)
            }
            // A product's sums may start from its bias, which is then rounded with every term.
            (Op::Map(Add), _) if self.has_wide_results && self.is_shared_weight(operand) => {
                let Some(terms) = terms_of(self.graph, self.uncast(node.args[1 - arg])) else {
                    return value;
                };
                self.jitter(ONE_ROUNDING * unit * (terms as f64).sqrt(), own_stream)
            }
            _ => return value,
        };
        self.before_broadcast(to, value, Disturbance::Jitter(jitter))
    }

    /// The same before any broadcast, where there are fewer elements.
    fn before_broadcast(
        &mut self,
        to: &mut Question,
        id: NodeId,
        disturbance: Disturbance,
    ) -> NodeId {
        let view = to.graph[id].clone();
        let Op::Broadcast = view.op else { return self.after(to, id, disturbance) };
        let operand = self.before_broadcast(to, view.args[0], disturbance);
        to.push(Node { args: [operand][..].into(), ..view })
    }

    /// Whether `operand` is a value of the forward pass that a step of `reader` may round again.
    fn is_stored_for(&self, reader: NodeId, operand: NodeId) -> bool {
        let origin = &self.graph[self.graph.origin(operand)];
        origin.place.pass == Pass::Forward
            && self.profile.is_stored_step(self.graph, origin, &self.graph[reader])
    }

    /// The node that `id` is a view or a cast of.
    fn uncast(&self, mut id: NodeId) -> NodeId {
        while self.graph[id].is_view() || self.graph[id].format.is_some() {
            id = self.graph[id].args[0];
        }
        id
    }

    /// Whether `id` repeats more than one number.
    fn repeats_a_vector(&self, id: NodeId) -> bool {
        (2..self.graph[id].len()).contains(&self.graph[self.uncast(id)].len())
    }

    fn is_shared_weight(&self, id: NodeId) -> bool {
        self.repeats_a_vector(id) && self.graph[self.uncast(id)].is_stored()
    }

    /// Whether a scale, before or after the product `id`, may be folded into its operand `arg`.
    fn takes_a_scale(&self, id: NodeId, arg: usize) -> bool {
        use Elementwise::{Add, Cast, Div, Mul, Sub};
        let graph = self.graph;
        let scales = |id: NodeId| {
            matches!(graph[id].op, Op::Map(Mul | Div))
                && graph[id].args.iter().any(|&own| self.repeats_a_vector(own))
        };
        let only_reader = |&id: &NodeId| {
            let mut readers =
                self.readers[id].iter().filter(|&&own| graph[own].place.pass == Pass::Forward);
            readers.next().copied().filter(|_| readers.next().is_none())
        };
        let shifts = |&id: &NodeId| match graph[id].op {
            Op::Map(Add | Sub) => graph[id].args.iter().any(|&own| self.repeats_a_vector(own)),
            _ => matches!(graph[id].op, Op::Map(Cast(_))),
        };
        let after = std::iter::successors(only_reader(&id), only_reader).find(|own| !shifts(own));
        let before = self.uncast(graph[id].args[1 - arg]);
        let is_weight = graph[self.uncast(graph[id].args[arg])].is_stored();
        let follows_a_norm =
            scales(before) && graph[before].args.iter().any(|&own| self.is_shared_weight(own));
        // A single factor, as in attention, may go into either operand. The first stands for both.
        let has_a_factor = |after: NodeId| {
            let is_inexact = |&own: &NodeId| {
                self.numbers.get(&graph.origin(own)).is_some_and(|own| !own.exact.fits_in(1))
            };
            matches!(graph[after].op, Op::Map(Mul | Div))
                && graph[after].args.iter().any(is_inexact)
        };
        graph[id].place.pass == Pass::Forward
            && (is_weight && (after.is_some_and(scales) || follows_a_norm)
                || arg == 0 && after.is_some_and(has_a_factor))
    }
}
