//! One input in the box of a checked certificate.

use super::analysis::{BoxAnalysis, Computation};
use super::check::Checked;
use super::difference::Differences;
use super::digest::Digest;
use super::document::Row;
use super::source::Floats;
use crate::backends::range::Span;
use crate::execution::Sources;
use crate::graph::NodeId;
use crate::support::error::{Error, Result};
use crate::support::text::printable;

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
        let analysis = BoxAnalysis::new(computation, document.ends(), &document.profile)?;
        let mut differences = Differences::default();
        analysis.compare_identity(document, &mut differences)?;
        differences.verdict()?;

        let floats = Floats::of(&document.profile);
        let mut sources = analysis.sources.clone();
        for (key, ends) in &analysis.ends {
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

        if checked.spans.get().is_none() {
            // A span, a ball and a value for each element.
            computation.check_room(&computation.nodes())?;
            let results = computation.result_nodes();
            let mut all = Vec::new();
            analysis
                .sweep(Some(document.cells), &results, &mut |_, spans| all.push(spans.into()))?;
            checked.spans.get_or_init(|| all);
        }
        let values = analysis.ends.keys().map(|key| sources.stored[key].data.rounded::<f64>());
        let sha256 =
            values.fold(Digest::default(), |digest, values| digest.floats(&values)).finish();
        Ok(Self { checked: checked.clone(), sources, sha256 })
    }

    pub fn rows(&self) -> impl Iterator<Item = (&Row, &[Span])> {
        let spans = self.checked.spans.get().into_iter().flatten();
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
