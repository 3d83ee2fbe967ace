//! What was found of one tensor, and the verdict that follows from it.

use std::fmt;
use std::ops::Range;

/// What is to be thought of a tensor, from the best to the worst. Only the first passes.
#[derive(
    Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug, serde::Serialize, serde::Deserialize,
)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// The error is what sound implementations give, and small enough to show that the result is right.
    Consistent,
    /// Rounding could explain the error, but a wrong result would look the same.
    Inconclusive,
    /// An estimate: the error is not what sound implementations give.
    Suspicious,
    /// That, and a guarantee: no execution that the profile allows gives some element's value.
    Impossible,
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        serde::Serialize::serialize(self, f)
    }
}

/// What a [`Test`] measures. Each error is first divided by its deviation in sound runs.
#[derive(Clone, Copy, PartialEq, Eq, Debug, serde::Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Statistic {
    /// The root mean square of all errors.
    Tensor,
    /// That of the errors at one position of the leading axes, such as a row or a head.
    Row,
    /// That of the errors at one position of a later axis, such as a column or a channel.
    Column,
    /// That of the errors in a tile of the last two axes.
    Tile,
    /// One element's error.
    Element,
    /// How much the errors in one row, column or tile look like a larger scale of it.
    RegionScale,
    /// The root mean square of that over all such regions.
    RegionScales,
    /// How much all errors lean upward.
    Offset,
    /// How much they look like a last rounding toward 0.
    Truncation,
    /// How much they look like a larger scale of the whole tensor.
    Scale,
    /// How much they look like a larger scale of some node before it.
    Gain,
}

/// One comparison with sound runs. Both numbers are estimates, in deviations of those runs.
#[derive(Clone, PartialEq, Debug)]
#[non_exhaustive]
pub struct Test {
    /// What is measured.
    pub statistic: Statistic,
    /// The worst region's positions along each axis, if the statistic is about regions.
    pub region: Vec<Range<usize>>,
    /// What the candidate has.
    pub score: f64,
    /// A score that is farther than this from 0 is suspicious.
    pub limit: f64,
}

impl Test {
    /// The score's size over the limit. Above 1, the test fails.
    pub fn excess(&self) -> f64 {
        self.score.abs() / self.limit
    }
}

/// Estimates of the smallest faults that the tests could have seen.
#[derive(Clone, Copy, PartialEq, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct Sensitivity {
    /// A change of the whole tensor's scale, as a share. It is infinite if the exact values are 0.
    pub scale: f64,
    /// An error in one typical element.
    pub element: f64,
}

/// The element that is most wrong.
#[derive(Clone, Copy, PartialEq, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct Element {
    /// The candidate's value.
    pub value: f64,
    /// The exact value, rounded to f64.
    pub exact: f64,
    /// An estimate: sound runs are no farther than this from the exact value.
    pub allowance: f64,
    /// No execution that the profile allows is farther than this from it. It may be infinite.
    pub allowed_error: f64,
}

/// Why a tensor that rounding can explain still shows nothing.
#[derive(Clone, Copy, PartialEq, Debug)]
#[non_exhaustive]
pub enum Doubt {
    /// The norm of its errors is this share of the norm of the exact values.
    LostDigits(f64),
    /// It is a gradient that this cotangent makes 0, and that another one would not.
    Cotangent,
    /// It or its exact value has a NaN, or an infinity that the other lacks.
    NotFinite,
}

/// How a tensor compares with sound runs, and with what the profile allows.
#[derive(Clone, PartialEq, Debug)]
#[non_exhaustive]
pub struct Evidence {
    /// The comparisons with sound runs. A whole update has none, since an optimizer may magnify any
    /// noise in a gradient.
    pub tests: Vec<Test>,
    /// How small a fault they could have seen.
    pub sensitivity: Option<Sensitivity>,
    /// An estimate: the most times that an element's error is its deviation in sound runs.
    pub times_honest: Option<f64>,
    /// An estimate of what ties and close comparisons can change by going the other way.
    pub branch_allowance: f64,
    /// An estimate: the errors are as if the tensor had changed by this share of itself.
    pub rescaled: Option<f64>,
    /// Why it shows nothing, if it does not.
    pub doubt: Option<Doubt>,
    /// Whether the profile's bound was computed. For a large model, only a strict judgement does that.
    pub is_bound_known: bool,
    /// No execution that the profile allows has a larger error in any element. It may be infinite.
    pub allowed_error: f64,
    /// Whether that exceeds the exact values themselves, so that a wrong tensor may well escape
    /// [`Verdict::Impossible`].
    pub is_out_of_reach: bool,
    /// The number of elements that no such execution gives.
    pub impossible_elements: usize,
    /// The index of the element that is farthest from sound runs. If the tensor is impossible, it is
    /// one of those that make it so.
    pub worst_element: Vec<usize>,
    /// That element.
    pub worst: Element,
    /// Whether leaving the profile is a fault by itself.
    pub(super) is_strict: bool,
}

impl Evidence {
    /// Whether some test fails.
    pub fn is_unusual(&self) -> bool {
        self.tests.iter().any(|test| test.excess() > 1.0)
    }

    /// What follows from it.
    pub fn verdict(&self) -> Verdict {
        let is_unusual = self.is_unusual();
        match self.doubt {
            _ if self.impossible_elements > 0 && (is_unusual || self.is_strict) => {
                Verdict::Impossible
            }
            _ if is_unusual => Verdict::Suspicious,
            Some(_) => Verdict::Inconclusive,
            None => Verdict::Consistent,
        }
    }
}
