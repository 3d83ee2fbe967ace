//! Runs one input in `IEEE32Exec` against a checked certificate.

use std::fmt;

use super::analysis::Computation;
use super::check::Checked;
use super::point::{Point, breach};
use crate::backends::range::Span;
use crate::bounds::compute;
use crate::execution::Run;
use crate::numbers::data::Approx;
use crate::numbers::scalar::Engine;
use crate::support::error::{Error, Result};

/// Evidence that one input's execution in [`IEEE32Exec`](crate::IEEE32Exec) stayed in the checked
/// ranges, at every element of every node.
pub struct Replay {
    pub(super) point: Point,
    /// Row by row.
    pub(super) values: Vec<Approx>,
}

impl fmt::Debug for Replay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "an IEEE replay within the ranges of {} nodes", self.values.len())
    }
}

impl Computation<'_> {
    pub fn replay(&self, checked: &Checked) -> Result<Replay> {
        let profile = checked.certificate().profile();
        if let Some(reason) = profile.leaves_out_ulpine() {
            return Err(Error::Invalid(format!(
                "the profile {:?} does not include Ulpine's own f32 execution, since it {reason}: \
                 a replay would show nothing",
                profile.name
            )));
        }
        let point = Point::new(self, checked)?;
        let run = Run::new(self.graph, &point.sources, f64::MANTISSA_DIGITS)?;
        let values = compute(&run, Engine::IEEE32Exec, &point.nodes())?;
        for ((row, spans), values) in point.rows().zip(&values) {
            let values = values.data.rounded::<f64>();
            for (index, (x, Span { low, high, .. })) in values.iter().zip(spans).enumerate() {
                if !(low..=high).contains(&x) {
                    let problem = format!("is {x:e}, outside [{low:e}, {high:e}]");
                    return Err(breach(row, index, &problem));
                }
            }
        }
        Ok(Replay { point, values })
    }
}
