//! Judges results that were computed elsewhere: by PyTorch, ONNX Runtime, a GPU or your own kernel.
//!
//! Start at [`Evaluate::judge`](crate::Evaluate::judge), or for a kernel's own test at
//! [`Evaluate::tolerances`](crate::Evaluate::tolerances).

mod allowed;
mod candidate;
mod doubt;
mod evidence;
mod hint;
mod json;
mod matching;
mod memory;
mod notes;
mod overflow;
mod piece;
mod question;
mod statistics;
mod summary;
pub(crate) mod table;
mod tolerance;
mod trial;
mod usual;
mod view;

use std::collections::BTreeMap;

pub use candidate::Candidate;
pub use evidence::{Doubt, Element, Evidence, Sensitivity, Statistic, Test, Verdict};
pub use piece::Label;
pub(crate) use question::Question;
pub use summary::{Entry, Summary, Wrong};
pub use tolerance::Tolerance;
pub(crate) use view::Reach;

use crate::backends::profile::Profile;
use crate::bounds::{Bounded, Cause};
use crate::explanation::report::Report;
use crate::graph::Place;
use crate::support::key::Role;

/// One tensor of a candidate.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Judged {
    /// Its key in the run folder.
    pub key: String,
    /// The part that it plays.
    pub role: Role,
    /// Its values, and their true errors from both sides.
    pub measured: Bounded,
    /// As the result of the whole computation, from the model's inputs and weights.
    pub whole: Evidence,
    /// As the result of the operations since the candidate's own earlier tensors.
    pub given_inputs: Evidence,
}

impl Judged {
    /// A fault in either view counts. Lost digits count only if both views have lost them.
    pub fn verdict(&self) -> Verdict {
        let [whole, given_inputs] = [&self.whole, &self.given_inputs].map(Evidence::verdict);
        match self.whole.doubt {
            Some(Doubt::LostDigits(_)) if whole == Verdict::Inconclusive => given_inputs,
            _ if given_inputs == Verdict::Inconclusive => whole,
            _ => whole.max(given_inputs),
        }
    }

    /// How small a fault could have been seen, in the sharper of the two views.
    pub fn sensitivity(&self) -> Option<Sensitivity> {
        let both = self.whole.sensitivity.into_iter().chain(self.given_inputs.sensitivity);
        both.min_by(|a, b| a.scale.total_cmp(&b.scale))
    }

    fn times_honest(&self) -> f64 {
        let both = self.whole.times_honest.into_iter().chain(self.given_inputs.times_honest);
        both.fold(0.0, f64::max)
    }

    /// Whether the profile allows errors as large as the values, in both views of the tensor.
    pub fn is_out_of_reach(&self) -> bool {
        self.whole.is_out_of_reach && self.given_inputs.is_out_of_reach
    }
}

/// The first tensor that is wrong, given the candidate's own earlier tensors.
#[derive(Clone, PartialEq, Debug)]
#[non_exhaustive]
pub struct Culprit {
    /// Its key.
    pub key: String,
    /// How wrong it is.
    pub verdict: Verdict,
    /// The operation that makes it: the fault is there, or between there and `inputs`. If it
    /// `is_estimate`, it is the one among those whose [`Gain`] explains the errors.
    pub operation: String,
    /// Where that operation is.
    pub place: Place,
    /// The keys of the candidate's tensors and the model's inputs that it is computed from.
    pub inputs: Vec<String>,
    /// Whether the operation was found from the pattern of the errors.
    pub is_estimate: bool,
}

/// An estimate of a fault: the errors are as if one value in the model had another scale.
#[derive(Clone, PartialEq, Debug)]
#[non_exhaustive]
pub struct Gain {
    /// That value in words, such as "the result of a matrix product".
    pub subject: String,
    /// The operation that it is part of.
    pub operation: String,
    /// Where that operation is.
    pub place: Place,
    /// The change, as a share of the value: −0.03 if it is 3% smaller.
    pub share: f64,
}

/// The true errors of a candidate, and a verdict on each of its tensors. It prints as a table.
#[derive(Clone)]
pub struct Judgement {
    profile: Profile,
    report: Report,
    tensors: Vec<Judged>,
    first_wrong: Option<Culprit>,
    explained_by: Option<Profile>,
    gain: Option<Gain>,
    /// The first tensor with a NaN or an infinity of its own, and where a simulated run gets one.
    non_finite: Option<(String, Option<Cause>)>,
    /// The outputs that are exact integers, and that the candidate has wrong.
    pub(crate) wrong_integers: Vec<String>,
    /// Whether the first wrong tensor comes from a convolution.
    has_convolution: bool,
    /// By key, if it is about a piece of a larger computation.
    labels: BTreeMap<String, Label>,
}

impl Judgement {
    /// The worst verdict of any tensor.
    pub fn verdict(&self) -> Verdict {
        let of_integers = self.wrong_integers.iter().map(|_| Verdict::Impossible);
        self.tensors
            .iter()
            .map(Judged::verdict)
            .chain(of_integers)
            .max()
            .unwrap_or(Verdict::Consistent)
    }

    /// Whether the verdict is [`Verdict::Consistent`].
    pub fn passes(&self) -> bool {
        self.verdict() == Verdict::Consistent
    }

    /// For a test.
    ///
    /// # Panics
    ///
    /// With the table, unless the candidate [passes](Self::passes).
    #[track_caller]
    pub fn assert_passes(&self) {
        assert!(self.passes(), "the candidate does not pass\n\n{self}\n");
    }

    /// The candidate's tensors, in the order in which they are computed.
    pub fn tensors(&self) -> &[Judged] {
        &self.tensors
    }

    /// The tensor with this key.
    pub fn get(&self, key: &str) -> Option<&Judged> {
        self.tensors.iter().find(|tensor| tensor.key == key)
    }

    /// Where the candidate first goes wrong, if some tensor is wrong given its own inputs and the
    /// fault can be placed. That may take intermediates.
    pub fn first_wrong(&self) -> Option<&Culprit> {
        self.first_wrong.as_ref()
    }

    /// The value whose scale explains the errors, if one does.
    pub fn gain(&self) -> Option<&Gain> {
        self.gain.as_ref()
    }

    /// Where a run in the profile's formats first gets a NaN or an infinity, if the candidate has one
    /// and such a run does too.
    pub fn non_finite_origin(&self) -> Option<&Cause> {
        self.non_finite.as_ref()?.1.as_ref()
    }

    /// A hint: another profile whose roundings reproduce the errors of that tensor.
    pub fn explained_by(&self) -> Option<&Profile> {
        self.explained_by.as_ref()
    }

    /// The profile that the verdicts are under.
    pub fn profile(&self) -> &Profile {
        &self.profile
    }

    /// The true errors alone. It gives no blame and no findings, which need a run of Ulpine's own.
    pub fn report(&self) -> &Report {
        &self.report
    }

    /// Adds a sentence to the [notes](Report::notes) that are saved with it.
    pub fn add_note(&mut self, note: &str) {
        self.report.add_note(note);
    }
}
