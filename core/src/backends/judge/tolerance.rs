//! A tolerance for each element, for tests that do their own comparing.

use ndarray::ArrayD;

use super::Question;
use super::allowed::{reach, spans};
use crate::backends::profile::Profile;
use crate::execution::Tight;
use crate::numbers::data::{Approx, Buffer, Data};
use crate::support::error::Result;

/// Every execution that a profile allows gives |result − `expected`| ≤ `within`, in each element.
#[derive(Clone, PartialEq, Debug)]
#[non_exhaustive]
pub struct Tolerance {
    /// The result in f64.
    pub expected: ArrayD<f64>,
    /// Infinite where nothing is guaranteed, not even a finite result.
    pub within: ArrayD<f64>,
}

impl Question {
    /// One for each result.
    pub fn tolerances(&self, profile: &Profile) -> Result<Vec<Tolerance>> {
        let spans = spans(self, profile)?;
        let exact = self.run()?.watch(&Tight, &self.results, &[], &|_, _, _| {})?;
        let each = self.results.iter().zip(spans).zip(exact).map(|((&id, spans), exact)| {
            let mids = Data::F64(Buffer::mapped(&exact, |ball| ball.mid).into());
            let expected = Approx::exact(self.graph[id].dims.to_vec(), mids);
            let within = spans.iter().zip(exact.iter()).map(|(&span, &exact)| reach(span, exact));
            Tolerance {
                within: expected.arrange(&within.collect::<Vec<_>>()),
                expected: expected.values(),
            }
        });
        Ok(each.collect())
    }
}
