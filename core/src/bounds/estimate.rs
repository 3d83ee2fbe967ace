//! Errors against a plain pass in f64, which has rounding errors of its own. They are no bounds.

use super::request::{Enclosed, Outcome, Request};
use super::{Bounded, compute};
use crate::execution::{Run, Values};
use crate::graph::{Elementwise, Graph, Op};
use crate::numbers::ball::Planes;
use crate::numbers::data::Approx;
use crate::numbers::scalar::Engine;
use crate::support::error::{Error, Result};
use crate::support::limits::check_memory;

impl Request<'_> {
    pub(super) fn estimate(&self) -> Result<Outcome> {
        let refusal = match self.engine {
            Engine::F64 | Engine::Real => Some("says nothing of a run in f64 or finer"),
            _ if !self.carried.is_empty() => Some("is about one step, and not a run of several"),
            _ if self.run.sources.declare_errors() => Some("cannot count declared errors"),
            _ => None,
        };
        if let Some(why) = refusal {
            let message =
                format!("an estimate compares with f64, and {why}: ask for a tight bound");
            return Err(Error::Invalid(message));
        }
        // Each result has its values, its reference and its errors.
        let elements: usize = self.results.iter().map(|&id| self.run.graph[id].len()).sum();
        check_memory(self.run.memory(self.results, size_of::<f64>()) + 20 * elements as u64)?;
        let (computed, plain) =
            (compute(self.run, self.engine, self.results)?, unrounded(self.run.graph));
        let wide = Run::new(&plain, self.run.sources, f64::MANTISSA_DIGITS)?;
        let references = wide.watch(&Values::<f64>::default(), self.results, &[], &|_, _, _| {})?;
        let each =
            computed.into_iter().zip(references).enumerate().map(|(index, (computed, wide))| {
                let bounded = self.distances(index, &computed, &wide);
                Enclosed { computed, bounded, carried: None }
            });
        Ok(Outcome { results: each.collect(), margins: vec![], kinks: vec![], shortfall: None })
    }

    fn distances(&self, index: usize, computed: &Approx, reference: &[f64]) -> Bounded {
        const TILE: usize = 1024;
        let mut meter = self.meter(index, computed);
        for (start, mid) in (0..).step_by(TILE).zip(reference.chunks(TILE)) {
            meter.add(start, Planes { mid, rad: &[0.0; TILE][..mid.len()] });
        }
        meter.finish().into_estimate()
    }
}

/// `graph` with none of its own roundings. Each node keeps its id.
fn unrounded(graph: &Graph) -> Graph {
    let mut plain = graph.clone();
    for node in &mut plain.nodes {
        if matches!(node.op, Op::Map(Elementwise::Cast(_)) | Op::StandIn(_)) {
            node.op = Op::Reshape;
            node.args.truncate(1);
        }
        node.format = None;
    }
    plain
}
