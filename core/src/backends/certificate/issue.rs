//! Makes a certificate.

use std::collections::HashMap;

use super::analysis::{BoxAnalysis, Computation, hull};
use super::difference::Differences;
use super::digest::Digest;
use super::document::{Certificate, Claim, Document, Row};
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
use crate::support::key::{Key, Role};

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
    /// Notes where `stated` is about another model, other weights or other inputs.
    pub fn compare_identity(&self, stated: &Document, differences: &mut Differences) -> Result<()> {
        differences.compare("graph_sha256", &stated.graph_sha256, &self.graph_sha256());
        differences.compare("weights_sha256", &stated.weights_sha256, &self.weights_sha256());
        differences.compare("sources", &stated.sources, &self.listed_sources()?);
        Ok(())
    }

    fn graph_sha256(&self) -> String {
        Digest::default().graph(self.computation.graph, &self.computation.results()).finish()
    }

    fn weights_sha256(&self) -> String {
        let weights = self.sources.stored.iter().filter(|(key, _)| !self.is_listed(key));
        let folded = self.computation.folded.iter().map(|(name, own)| (&**name, own));
        Digest::default().tensors(weights.map(|(key, own)| (&**key, own)).chain(folded)).finish()
    }

    fn listed_sources(&self) -> Result<Vec<Source>> {
        let listed = self.sources.stored.iter().filter(|(key, _)| self.is_listed(key));
        let sources = listed.map(|(key, stored)| match self.ends.get(key) {
            Some(ends) => Ok(Source::ranged(key, &stored.dims, ends)),
            None => Source::fixed(key, stored),
        });
        sources.collect()
    }

    fn is_listed(&self, key: &Key) -> bool {
        key.role() == Role::Input || self.ends.contains_key(key)
    }

    pub fn document(&self, cells: Option<usize>, policy: &Policy) -> Result<Document> {
        let (graph, results) = (self.computation.graph, self.computation.results());
        let sources = self.listed_sources()?;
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
            results: results.iter().map(|(key, id)| claim(key, rows[id])).collect(),
            graph_sha256: self.graph_sha256(),
            weights_sha256: self.weights_sha256(),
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
        let sha256 = Digest::default().spans(spans).finish();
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

fn claim(key: &str, row: &Row) -> Claim {
    let stated = in_three_digits(Span { low: row.low.0, high: row.high.0, error: row.error.0 });
    let [low, high, error] = [stated.low, stated.high, stated.error].map(Number);
    Claim { key: key.into(), shape: row.shape.clone(), low, high, error }
}
