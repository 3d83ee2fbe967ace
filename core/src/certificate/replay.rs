//! Runs one input in `IEEE32Exec` against a checked certificate.

use std::fmt;

use super::check::Checked;
use super::difference::Differences;
use super::digest::Digest;
use super::document::Row;
use super::source::Floats;
use super::survey::{Computation, Survey};
use crate::bound::compute;
use crate::data::Approx;
use crate::error::{Error, Result};
use crate::exec::{Run, Sources};
use crate::graph::NodeId;
use crate::limits::check_memory;

use crate::range::Span;
use crate::scalar::Engine;
use crate::text::printable;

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

/// An input that is in the box of a checked certificate, for the model that it is about.
pub(super) struct Point {
    pub checked: Checked,
    /// The stored values, without their declared errors.
    pub sources: Sources,
    /// Of the tensors that have a range.
    pub sha256: String,
}

impl Point {
    pub fn new(computation: &Computation, checked: &Checked) -> Result<Self> {
        let document = checked.document();
        let survey = Survey::new(computation, document.ends(), &document.profile)?;
        let mut differences = Differences::default();
        differences.compare("", &document.identity(), &survey.identity()?);
        differences.verdict()?;

        let floats = Floats::of(&document.profile);
        let mut sources = survey.sources.clone();
        for (key, ends) in &survey.ends {
            let stored = computation.sources.stored[key].in_binary();
            for (index, &x) in stored.data.rounded::<f64>().iter().enumerate() {
                let ([low, high], float) = (ends.at(index), floats.name());
                let is_rounded = stored.error.as_ref().is_some_and(|errors| errors[index] > 0.0);
                if !(low..=high).contains(&x) || floats.ceil(x) != x || is_rounded {
                    return Err(Error::Invalid(format!(
                        "element {index} of {key:?} is {x:?}, which is outside the certificate's \
                         box: that has each {float} in [{low:?}, {high:?}]"
                    )));
                }
            }
            sources.stored.insert(key.clone(), stored);
        }
        sources.stored.values_mut().for_each(|stored| stored.error = None);

        if checked.spans().get().is_none() {
            let nodes = computation.nodes();
            // A span, a ball and a value for each element.
            check_memory(
                computation.elements(&nodes).saturating_mul(2 * size_of::<Span>() as u64),
            )?;
            let results: Vec<NodeId> =
                computation.results().iter().map(|result| result.1).collect();
            let mut all = Vec::new();
            survey.sweep(Some(document.cells), &results, &mut |_, spans| all.push(spans.into()))?;
            checked.spans().get_or_init(|| all);
        }
        let values = survey.ends.keys().map(|key| sources.stored[key].data.rounded::<f64>());
        let sha256 = values.fold(Digest::new(), |digest, values| digest.floats(&values)).finish();
        Ok(Self { checked: checked.clone(), sources, sha256 })
    }

    pub fn rows(&self) -> impl Iterator<Item = (&Row, &[Span])> {
        let spans = self.checked.spans().get().into_iter().flatten();
        self.checked.document().nodes.iter().zip(spans.map(Vec::as_slice))
    }

    pub fn nodes(&self) -> Vec<NodeId> {
        self.rows().map(|(row, _)| row.node).collect()
    }
}

/// Says that element `index` of `row` has a `problem`.
pub(super) fn breach(row: &Row, index: usize, problem: &str) -> Error {
    let text = format!("element {index} of node {} ({}) {problem}", row.node, row.label);
    Error::Check { differences: vec![printable(&text)] }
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
        let (values, _) = compute(&run, Engine::IEEE32Exec, &point.nodes())?;
        for ((row, spans), values) in point.rows().zip(&values) {
            let values = values.data.rounded::<f64>();
            for (index, (x, Span { low, high, .. })) in values.iter().zip(spans).enumerate() {
                if !(low..=high).contains(&x) {
                    return Err(breach(
                        row,
                        index,
                        &format!("is {x:e}, outside [{low:e}, {high:e}]"),
                    ));
                }
            }
        }
        Ok(Replay { point, values })
    }
}
