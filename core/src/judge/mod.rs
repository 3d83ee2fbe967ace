//! Judges results that were computed elsewhere: by PyTorch, ONNX Runtime, a GPU or your own kernel.
//!
//! Start at [`Evaluate::judge`](crate::Evaluate::judge), or for a kernel's own test at
//! [`Evaluate::tolerances`](crate::Evaluate::tolerances).

mod allowed;
mod candidate;
mod hint;
mod honest;
mod json;
mod matching;
mod question;
pub(crate) mod table;
mod tolerance;
mod trial;

use std::fmt;

pub use candidate::Candidate;
pub(crate) use question::Question;
pub use tolerance::Tolerance;

use crate::bound::{Bounded, Status};
use crate::graph::Place;
use crate::profile::Profile;
use crate::report::Report;

/// What is to be thought of a tensor, from the best to the worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub enum Verdict {
    /// Neither of the others. That does not show that the code is right.
    Consistent,
    /// A heuristic: some element is far beyond the errors of simulated honest runs.
    Suspicious,
    /// A guarantee: no execution that the profile allows gives some element's value.
    Impossible,
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Consistent => "consistent",
            Self::Suspicious => "suspicious",
            Self::Impossible => "impossible",
        })
    }
}

/// How a tensor compares with what the profile allows, and with honest runs.
#[derive(Clone, PartialEq, Debug)]
#[non_exhaustive]
pub struct Evidence {
    /// No execution that the profile allows has a larger error in any element. It may be infinite.
    pub allowed_error: f64,
    /// Whether that exceeds the exact values themselves, so that a wrong tensor may well escape
    /// [`Verdict::Impossible`].
    pub is_out_of_reach: bool,
    /// The number of elements that no such execution gives.
    pub impossible_elements: usize,
    /// An estimate: the most times that an element's error is that of honest runs. A whole
    /// update has none, since an optimizer may magnify any noise in a gradient.
    pub times_honest: Option<f64>,
    /// An estimate of what ties and close comparisons can change by going the other way. That
    /// much of an error does not count in `times_honest`.
    pub branch_allowance: f64,
    /// The index of the first impossible element, or else of the one behind `times_honest`.
    pub worst_element: Vec<usize>,
}

impl Evidence {
    /// A larger `times_honest` is suspicious.
    pub const SUSPICIOUS_ABOVE: f64 = 16.0;

    /// What follows from it.
    pub fn verdict(&self) -> Verdict {
        if self.impossible_elements > 0 {
            Verdict::Impossible
        } else if self.times_honest.is_some_and(|times| times > Self::SUSPICIOUS_ABOVE) {
            Verdict::Suspicious
        } else {
            Verdict::Consistent
        }
    }
}

/// One tensor of a candidate.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Judged {
    /// Its key in the run folder.
    pub key: String,
    /// Its values, and their true errors from both sides.
    pub measured: Bounded,
    /// As the result of the whole computation, from the model's inputs and weights.
    pub whole: Evidence,
    /// As the result of the operations since the candidate's own earlier tensors.
    pub given_inputs: Evidence,
}

impl Judged {
    /// The worse of the two verdicts.
    pub fn verdict(&self) -> Verdict {
        self.whole.verdict().max(self.given_inputs.verdict())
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
    /// The operation that makes it. The fault is there, or between there and `inputs`.
    pub operation: String,
    /// Where that operation is.
    pub place: Place,
    /// The keys of the candidate's tensors and the model's inputs that it is computed from.
    pub inputs: Vec<String>,
}

/// The true errors of a candidate, and a verdict on each of its tensors. It prints as a table.
#[derive(Clone)]
pub struct Judgement {
    profile: Profile,
    report: Report,
    tensors: Vec<Judged>,
    first_wrong: Option<Culprit>,
    explained_by: Option<Profile>,
    /// Whether the first wrong tensor, or with none any tensor, comes from a convolution.
    has_convolution: bool,
}

impl Judgement {
    /// The worst verdict of any tensor.
    pub fn verdict(&self) -> Verdict {
        self.tensors.iter().map(Judged::verdict).max().unwrap_or(Verdict::Consistent)
    }

    /// Whether every tensor is consistent and has a finite error. A NaN fails, even one that
    /// honest runs give too.
    pub fn passes(&self) -> bool {
        let is_bounded = |tensor: &Judged| tensor.measured.status() != Status::Unbounded;
        self.verdict() == Verdict::Consistent && self.tensors.iter().all(is_bounded)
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

    /// Where the candidate first goes wrong, if some tensor is wrong given its own inputs.
    pub fn first_wrong(&self) -> Option<&Culprit> {
        self.first_wrong.as_ref()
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

impl fmt::Debug for Judgement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
