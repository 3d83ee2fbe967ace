//! Makes a certificate.

use std::collections::HashMap;

use super::analysis::{BoxAnalysis, Computation, hull};
use super::digest::Digest;
use super::document::{Certificate, Claim, Document, Identity, Row};
use super::file::check_question;
use super::gate::{Audit, Policy};
use super::input_box::InputBox;
use super::number::{Number, unsigned_zero};
use super::plan::kernel;
use super::source::Source;
use super::vacuity::in_three_digits;
use super::{FORMAT, RULE_SET};
use crate::backends::profile::Profile;
use crate::backends::range::Span;
use crate::graph::primitive::describe;
use crate::graph::{Node, NodeId, Op, Pass};
use crate::support::error::{Error, Result};
use crate::support::key::Role;

impl Computation<'_> {
    pub fn certify(
        &self,
        inputs: &InputBox,
        profile: &Profile,
        policy: &Policy,
    ) -> Result<Certificate> {
        if self.results().is_empty() {
            return Err(Error::Invalid("the model has no floating-point result to certify".into()));
        }
        let profile = profile.honestly_named();
        let analysis = BoxAnalysis::new(self, inputs.resolve(&self.sources.stored)?, &profile)?;
        analysis.document(inputs.cells, policy).map(Certificate)
    }
}

impl BoxAnalysis<'_> {
    pub fn identity(&self) -> Result<Identity> {
        let (listed, weights): (Vec<_>, Vec<_>) = (self.sources.stored.iter())
            .partition(|(key, _)| key.role() == Role::Input || self.ends.contains_key(*key));
        let sources = listed.into_iter().map(|(key, stored)| match self.ends.get(key) {
            Some(ends) => Ok(Source::ranged(key, &stored.dims, ends)),
            None => Source::fixed(key, stored),
        });
        Ok(Identity {
            graph_sha256: Digest::new()
                .graph(self.computation.graph, &self.computation.results())
                .finish(),
            weights_sha256: Digest::new()
                .tensors(weights.into_iter().map(|(key, own)| (&**key, own)))
                .tensors(self.computation.folded.iter().map(|(name, own)| (&**name, own)))
                .finish(),
            sources: sources.collect::<Result<_>>()?,
        })
    }

    pub fn document(&self, cells: Option<usize>, policy: &Policy) -> Result<Document> {
        let (graph, results) = (self.computation.graph, self.computation.results());
        let Identity { graph_sha256, weights_sha256, sources } = self.identity()?;
        check_question(self.profile, &sources)?;
        let audit = Audit::of(graph, &self.computation.nodes(), self.profile, policy)?;
        let wanted = self.computation.result_nodes();
        let mut nodes = Vec::new();
        let cells = self.sweep(cells, &wanted, &mut |id, spans| nodes.push(self.row(id, spans)))?;
        let rows: HashMap<NodeId, &Row> = nodes.iter().map(|row| (row.node, row)).collect();
        let mut document = Document {
            format: FORMAT,
            rule_set: RULE_SET,
            claims: Vec::new(),
            results: results
                .into_iter()
                .map(|(key, id)| claim(key.to_string(), rows[&id]))
                .collect(),
            graph_sha256,
            weights_sha256,
            profile: self.profile.clone(),
            audit,
            cells,
            sources,
            nodes,
        };
        document.claims = document.in_words();
        Ok(document)
    }

    fn row(&self, id: NodeId, spans: &[Span]) -> Row {
        let node = &self.computation.graph[id];
        let (kernel, assumes) = kernel(self.computation.graph, id, self.profile);
        let hull = hull(spans);
        let [low, high, error] = [hull.low, hull.high, hull.error].map(unsigned_zero).map(Number);
        let (label, shape) = (label(node), node.dims.to_vec());
        let sha256 = Digest::new().spans(spans).finish();
        Row { node: id, label, shape, kernel, assumes, low, high, error, sha256 }
    }
}

/// Names a node without its file or line, which differ between checkouts.
fn label(node: &Node) -> String {
    if let Op::Source(key, _) = &node.op {
        return key.into();
    }
    let within = node.place.within.map_or_else(String::new, |name| format!(" in {name}"));
    let layer = match &*node.place.layer {
        "" => String::new(),
        layer => format!(" of {layer}"),
    };
    let pass = match node.place.pass {
        Pass::Forward => "",
        Pass::Backward => ", backward",
        Pass::Update => ", update",
    };
    format!("{}{within}{layer}{pass}", describe(&node.op))
}

fn claim(key: String, row: &Row) -> Claim {
    let stated = in_three_digits(Span { low: row.low.0, high: row.high.0, error: row.error.0 });
    let [low, high, error] = [stated.low, stated.high, stated.error].map(Number);
    Claim { key, shape: row.shape.clone(), low, high, error }
}
