//! Turns computed values and enclosures into error bounds.

mod attempt;
mod bounded;
mod cause;
mod estimate;
mod handover;
mod leader;
mod measure;
mod meter;
mod precision;
mod probe;
mod request;
mod survey;
mod ties;
mod tightening;

use std::collections::HashMap;
use std::fmt;

pub use bounded::{Bounded, Status};
pub use cause::{Cause, Fault};
pub use leader::Leader;
pub use precision::Looseness;
pub(crate) use precision::{PrecisionSearch, Shortfall};
pub(crate) use request::{Enclosed, Request};
pub(crate) use survey::{enclose, enclosure_size};

use crate::execution::Run;
use crate::graph::{NodeId, Place};
use crate::numbers::data::{Approx, Data};
use crate::numbers::scalar::Engine;
use crate::support::error::Result;

/// How errors are found. All ways but the estimate give |computed − exact| ≤ bound for every element.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub enum Bound {
    /// Encloses the exact value and measures how far the computed one is from it. This gives a
    /// lower bound too, usually within 1%.
    #[default]
    Tight,
    /// Carries the worst error that each operation could have made along with the computed
    /// values. It says that a computation is safe, not that it was lucky, and grows with depth.
    Running,
    /// No bound, but the distance from a plain pass in f64. That is quick, and is wrong where f64
    /// loses its digits too. Its results have [`Status::Estimate`], and fail every budget.
    Estimate,
    /// A tight bound from the plainest evaluation: one element at a time, with only the proved rules
    /// of the elementwise primitives. It is a slow second opinion on [`Bound::Tight`].
    Audit,
}

impl fmt::Display for Bound {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Tight => "tight",
            Self::Running => "running",
            Self::Estimate => "estimate",
            Self::Audit => "audit",
        })
    }
}

/// Derivatives that were taken at, or possibly at, a point where the function has none.
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Kink {
    /// The ReLU or maximum.
    pub place: Place,
    /// Elements that are exactly at the kink, where the derivative is PyTorch's convention.
    pub hit: usize,
    /// Elements whose side is not known. The bounds cover both sides.
    pub undecided: usize,
}

impl Kink {
    /// One entry for each place among `kinks`, with the elements of all that have it.
    pub(crate) fn merged(kinks: impl IntoIterator<Item = Self>) -> Vec<Self> {
        let (mut merged, mut entries) = (Vec::new(), HashMap::new());
        for Self { place, hit, undecided } in kinks {
            let entry = *entries.entry(place.clone()).or_insert_with(|| {
                merged.push(Self { place, hit: 0, undecided: 0 });
                merged.len() - 1
            });
            merged[entry].hit += hit;
            merged[entry].undecided += undecided;
        }
        merged
    }
}

/// What the scalar of `engine` computes for each of `wanted`.
pub(crate) fn compute(run: &Run, engine: Engine, wanted: &[NodeId]) -> Result<Vec<Approx>> {
    let data = run.compute(engine, wanted)?;
    let shaped = |(&id, data): (&NodeId, Data)| Approx::exact(run.graph[id].dims.to_vec(), data);
    Ok(wanted.iter().zip(data).map(shaped).collect())
}
