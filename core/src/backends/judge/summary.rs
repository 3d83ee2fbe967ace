//! A judgement without its arrays. Those of a model's pieces join into one.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::table::row;
use super::{Culprit, Judged, Judgement, Verdict};
use crate::support::key::Role;

/// The verdicts, figures and sentences of a [`Judgement`]. It prints as the same table, and is small
/// enough to keep for each piece of a large model, or to send between machines.
#[derive(Clone, PartialEq, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Summary {
    /// The worst verdict of any tensor.
    pub verdict: Verdict,
    /// The names of the profiles that the verdicts are under.
    pub profiles: BTreeSet<String>,
    /// How many pieces were judged apart, or 0 if the model was judged whole.
    pub pieces: usize,
    /// The tensors, in the order in which they are computed.
    pub tensors: Vec<Entry>,
    /// Where the candidate first goes wrong, if that is known.
    pub first_wrong: Option<Wrong>,
    /// The sentences that say what is wrong or in doubt.
    pub problems: Vec<String>,
    /// The other sentences under the table.
    pub notes: Vec<String>,
    /// What the front end has to say about the model.
    pub remarks: Vec<String>,
}

/// One tensor of a [`Summary`]. A figure that is not finite is `None`.
#[derive(Clone, PartialEq, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Entry {
    /// Its key.
    pub key: String,
    /// The module that computes it, if it was judged in a piece.
    pub module: Option<String>,
    /// The verdict on it.
    pub verdict: Verdict,
    /// No element has a larger error.
    pub error: Option<f64>,
    /// Some element has at least this error.
    pub error_lower: Option<f64>,
    /// The largest error over the largest value.
    pub relative_error: Option<f64>,
    /// An estimate: the most times that an element's error is its deviation in sound runs.
    pub times_honest: Option<f64>,
    /// An estimate: the smallest change of its scale that would have been seen, as a share.
    pub sees: Option<f64>,
    pub(crate) order: i64,
    /// Its row of the table.
    pub(crate) cells: Vec<String>,
}

/// The first tensor of a [`Summary`] that is wrong given its own inputs.
#[derive(Clone, PartialEq, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Wrong {
    /// Its key.
    pub key: String,
    /// How wrong it is.
    pub verdict: Verdict,
    /// The path of the module that is at fault; empty for the model itself.
    pub module: Option<String>,
    /// Whether it is a gradient.
    pub is_backward: bool,
    /// The operation that is at fault, if one stands out.
    pub operation: Option<String>,
    /// In an imported model, the name of its node. Otherwise the path of its layer.
    pub node: Option<String>,
    /// That operation's file and line.
    pub line: Option<(String, u32)>,
}

impl Judgement {
    /// The verdicts, the figures and the sentences, without the arrays.
    pub fn summary(&self) -> Summary {
        let finite = |figure: f64| Some(figure).filter(|own| own.is_finite());
        let entry = |tensor: &Judged| Entry {
            key: tensor.key.clone(),
            module: self.labels.get(&tensor.key).map(|label| label.module.clone()),
            verdict: tensor.verdict(),
            error: finite(tensor.measured.error()),
            error_lower: finite(tensor.measured.error_lower()),
            relative_error: finite(tensor.measured.relative_error()),
            times_honest: finite(tensor.times_honest()),
            sees: tensor.sensitivity().and_then(|own| finite(own.scale)),
            order: self.labels.get(&tensor.key).map_or(0, |label| label.order),
            cells: row(tensor),
        };
        Summary {
            verdict: self.verdict(),
            profiles: [self.profile.name.clone()].into(),
            pieces: usize::from(!self.labels.is_empty()),
            tensors: self.tensors.iter().map(entry).collect(),
            first_wrong: self.placed_fault(),
            problems: self.problems(),
            notes: self.other_notes(),
            remarks: self.report.notes().into(),
        }
    }

    fn placed_fault(&self) -> Option<Wrong> {
        let labelled = self.wrong().and_then(|(own, _)| Some((own, self.labels.get(&own.key)?)));
        let is_telling = |own: &&Culprit| {
            labelled.is_none_or(|(tensor, _)| tensor.key == own.key && own.place.within.is_some())
        };
        let culprit = self.first_wrong.as_ref().filter(is_telling);
        let (key, verdict, module) = match (labelled, culprit) {
            (Some((tensor, label)), _) => (&tensor.key, tensor.verdict(), Some(&*label.module)),
            (None, Some(own)) => (&own.key, own.verdict, own.place.module()),
            (None, None) => return None,
        };
        let line = culprit.and_then(|own| own.place.source_line());
        Some(Wrong {
            key: key.clone(),
            verdict,
            module: module.map(String::from),
            is_backward: Role::parse(key).0.is_gradient(),
            operation: culprit.map(|own| own.operation.clone()),
            node: culprit.map(|own| own.place.layer.to_string()),
            line: line.map(|(file, line)| (file.into(), line)),
        })
    }
}

impl Summary {
    /// One summary of all the `pieces` of a model, unless there are none. Its sentences are those of
    /// the first piece that is wrong, or else in doubt, or else of the one that shows least.
    pub fn join(pieces: Vec<Self>) -> Option<Self> {
        let urgency = |own: &Entry| match own.verdict {
            Verdict::Consistent => (0, own.sees.map_or(0, |sees| sees.to_bits().cast_signed())),
            Verdict::Inconclusive => (1, -own.order),
            Verdict::Suspicious | Verdict::Impossible => (2, -own.order),
        };
        let of_piece = |piece: &&Self| {
            (piece.verdict.min(Verdict::Suspicious), piece.tensors.iter().map(urgency).max())
        };
        let telling = pieces.iter().max_by_key(of_piece)?.clone();
        let mut all = Self { pieces: 0, tensors: Vec::new(), remarks: Vec::new(), ..telling };
        for piece in pieces {
            all.verdict = all.verdict.max(piece.verdict);
            all.pieces += piece.pieces;
            all.profiles.extend(piece.profiles);
            all.tensors.extend(piece.tensors);
            let fresh = piece.remarks.into_iter().filter(|own| !all.remarks.contains(own));
            all.remarks.extend(Vec::from_iter(fresh));
        }
        all.tensors.sort_by_key(|own| own.order);
        Some(all)
    }

    /// Whether the verdict is [`Verdict::Consistent`].
    pub fn passes(&self) -> bool {
        self.verdict == Verdict::Consistent
    }
}
