//! A judgement on one piece of a larger computation, from the values that the candidate gave it.

use std::collections::BTreeMap;

use super::evidence::Doubt;
use super::{Judgement, Question, Verdict};
use crate::support::error::Result;
use crate::support::key::Role;

/// The errors of a gradient hide nothing if they are below this share of its usual size.
const SMALL: f64 = 0.125;

/// What a tensor of a piece is in the whole computation.
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Label {
    /// Its key there.
    pub key: String,
    /// The path of the module that computes it.
    pub module: String,
    /// Tensors are computed in the order of these.
    pub order: i64,
}

impl Judgement {
    /// The judgement on a piece, whose `question` has the results of its report.
    pub(crate) fn of_piece(
        mut self,
        question: &Question,
        labels: &BTreeMap<String, Label>,
    ) -> Result<Self> {
        self.excuse_cancelled_gradients(question)?;
        let culprit = self.first_wrong.iter_mut();
        let named = (self.tensors.iter_mut().map(|own| &mut own.key))
            .chain(culprit.flat_map(|own| own.inputs.iter_mut().chain([&mut own.key])))
            .chain(self.non_finite.iter_mut().map(|own| &mut own.0));
        for key in named {
            *key = labels.get(key).map_or(key.as_str(), |label| &label.key).into();
        }
        self.labels = labels.values().map(|label| (label.key.clone(), label.clone())).collect();
        self.excuse_underflows();
        self.tensors.sort_by_key(|own| self.labels.get(&own.key).map(|label| label.order));
        Ok(self)
    }

    /// An intermediate may be too small for its format. It is then as right as it can be, and the
    /// piece that reads it starts from whatever it is.
    fn excuse_underflows(&mut self) {
        let least_normal = self.profile.storage.binary().map_or(0.0, |own| own.min_normal());
        for tensor in &mut self.tensors {
            let is_subnormal = tensor.measured.magnitude() + tensor.measured.error() < least_normal;
            if is_subnormal && Role::parse(&tensor.key).0.is_intermediate() {
                for view in [&mut tensor.whole, &mut tensor.given_inputs] {
                    view.doubt.take_if(|doubt| matches!(doubt, Doubt::LostDigits(_)));
                }
            }
        }
    }

    /// A piece's cotangents are the model's own, and no other would do. They may cancel, as they do
    /// for a key's bias in attention. The gradient is then noise, and is right if it is small.
    fn excuse_cancelled_gradients(&mut self, question: &Question) -> Result<()> {
        let doubtful = self.tensors.iter_mut().filter(|own| own.verdict() == Verdict::Inconclusive);
        for tensor in doubtful.filter(|own| own.role.is_gradient()) {
            let index = self.report.tensors().position(|(key, _)| key == tensor.key);
            let is_excused = match (tensor.whole.doubt, index) {
                (Some(Doubt::Cotangent), _) => true,
                (Some(Doubt::LostDigits(_)), Some(index)) => {
                    tensor.measured.error() < SMALL * question.size_without_cancelling(index)?
                }
                _ => false,
            };
            if is_excused {
                (tensor.whole.doubt, tensor.given_inputs.doubt) = (None, None);
            }
        }
        Ok(())
    }
}
