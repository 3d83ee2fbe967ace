//! A normalisation whose shift is folded: (x − mean)·s + bias as x·s + (bias − mean·s).
//!
//! That is a sum of three terms, which round at their own sizes and not at the result's. So a
//! normalisation stays a list of terms until it has met its weight and its bias, and the rule for
//! sums covers every grouping of them.

use super::Span;
use super::backend::Backend;
use super::composite::{Shaped, rows};
use super::sums::{OpenSums, Summed};
use super::terms::{Summing, Terms};
use crate::backends::profile::{Profile, is_centred};
use crate::graph::{Elementwise, Graph, NodeId, Op, Pass, Role};
use crate::numbers::data::Buffer;

/// What a node does with the terms of a normalisation.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Shift {
    /// It makes them: x/d and −mean/d, for the deviation d.
    Makes,
    /// It passes on those of its operand at this position.
    Passes(usize),
    /// It multiplies them by the weight.
    Weighs,
    /// It multiplies x − mean by a scale from running statistics.
    Scales,
}

/// For each node, its part in a folded shift.
pub(super) fn shifts(graph: &Graph, profile: &Profile) -> Vec<Option<Shift>> {
    let mut shifts: Vec<Option<Shift>> = vec![None; graph.nodes.len()];
    if !profile.algorithms.folded_scales {
        return shifts;
    }
    for (id, node) in graph.nodes.iter().enumerate() {
        let arg = |at: usize| -> NodeId { node.args[at] };
        let has_terms = |at| matches!(shifts[arg(at)], Some(Shift::Makes | Shift::Passes(_)));
        let is_inside = |at| graph[arg(at)].place.is_in_same_built_in(&node.place);
        shifts[id] = match node.op {
            _ if node.place.pass != Pass::Forward => None,
            _ if is_centred(node) => Some(Shift::Makes),
            Op::Reshape | Op::Permute(_) if has_terms(0) => Some(Shift::Passes(0)),
            Op::Composite(own) if own.role == Role::Plain && has_terms(0) => Some(Shift::Passes(0)),
            Op::Map(Elementwise::Select)
                if has_terms(2) && graph.is_marked(arg(0), Role::OtherFormula) =>
            {
                Some(Shift::Passes(2))
            }
            Op::Map(Elementwise::Mul) if has_terms(0) && is_inside(0) => Some(Shift::Weighs),
            Op::Map(Elementwise::Mul) if graph.is_marked(arg(1), Role::RunningScale) => {
                Some(Shift::Scales)
            }
            _ => None,
        };
    }
    shifts
}

impl Backend<'_> {
    /// Widens the normalised `y` to x·r − mean·r, for r = 1/d, and gives those terms. `operands` are
    /// those of its role, whose statistics `are_stored` before their use or are not.
    ///
    /// `y` holds (x − mean)·r with the computed mean and r, since a rounding may be left out. Both
    /// terms share those, so `y` is their exact sum, and each product adds one rounding.
    pub fn shifted(
        self,
        operands: &[Shaped],
        are_stored: bool,
        (y, dims): (&mut [Span], &[usize]),
    ) -> OpenSums {
        let ((x, _), (deviations, reduced), (means, _)) = (operands[0], operands[1], operands[3]);
        let summing = Summing::plain(self.own).multiplied(self.own);
        let mut terms = Buffer::scratch(y.len());
        for (at, row) in rows(dims, reduced).into_iter().enumerate() {
            let (mut mean, mut deviation) = (means[at], deviations[at]);
            if are_stored {
                mean = self.storage().round(mean);
                deviation = self.by_stored_reciprocal(deviation);
            }
            let reciprocal = self.map(Elementwise::Div, &[Span::point(1.0), deviation]);
            for i in row {
                let apart = (Terms::single(x[i]) + Terms::single(-mean)).scaled(reciprocal);
                terms[i] = apart.adding_up_to(y[i]);
                y[i] = y[i].join(terms[i].finish(summing, f64::INFINITY));
            }
        }
        OpenSums { terms, summing, factors: self.own }
    }

    /// The terms of a normalisation times its weight. That is one more rounding of each, whether it
    /// is r·weight that is rounded or the product with r.
    pub fn weighted(self, open: OpenSums, spans: [&[Span]; 2]) -> Summed {
        self.scaled_as(open.summing.multiplied(self.own), Elementwise::Mul, open, spans)
    }
}
