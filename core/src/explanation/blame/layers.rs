//! How the error grows from layer to layer.

use super::reference::{Double, Fine, Reference};
use super::tape;
use crate::execution::{KeptStep, Run};
use crate::graph::{Elementwise, Graph, Kind, NodeId, Op, Pass, Place};
use crate::numbers::scalar::Engine;
use crate::support::error::Result;
use crate::support::order::sort;

/// The error in what a layer hands on. These are *estimates*, not bounds.
///
/// There is one for each stretch of the forward or the backward pass that a layer runs without
/// calling another, so an activation between two layers has its own.
#[derive(Clone, PartialEq, Debug)]
#[cfg_attr(feature = "files", derive(serde::Serialize))]
#[non_exhaustive]
pub struct LayerError {
    /// The layer, the pass, and the line that made the tensor with the largest error.
    pub place: Place,
    /// The largest |computed − exact| of any element, with stored values taken as exact. It is
    /// infinite if the two are not both finite, and differ.
    pub error: f64,
    /// The largest finite computed value of that tensor, in absolute terms.
    pub magnitude: f64,
}

/// In the order of execution, for the layers that `results` depend on. `bits` is the precision
/// that the report needed.
pub(crate) fn error_by_layer(
    kept_step: &KeptStep,
    bits: u32,
    results: &[NodeId],
) -> Result<Vec<LayerError>> {
    let run = kept_step.run(Fine::LEAST_BITS)?;
    let stretches = handed_on(run.graph, results);
    let nodes = stretches.concat();
    let mut each = match kept_step.engine {
        Engine::F64 => measure(&run, Engine::F64, &Fine::new(Fine::LEAST_BITS, bits), &nodes)?,
        engine => measure(&run, engine, &Double, &nodes)?,
    }
    .into_iter();
    let worst = |own: &Vec<NodeId>| {
        each.by_ref().take(own.len()).max_by(|a, b| a.error.total_cmp(&b.error))
    };
    Ok(stretches.iter().filter_map(worst).collect())
}

fn measure<R: Reference>(
    run: &Run,
    engine: Engine,
    reference: &R,
    nodes: &[NodeId],
) -> Result<Vec<LayerError>> {
    let (computed, exact) =
        (tape::computed(run, engine, nodes)?, tape::evaluate(run, reference, nodes)?);
    let each = nodes.iter().zip(computed).zip(exact).map(|((&id, computed), exact)| {
        let computed = computed.rounded::<f64>();
        let errors = computed.iter().zip(exact.iter()).map(|(&c, x)| R::error(c, x).abs());
        LayerError {
            place: run.graph[id].place.clone(),
            error: errors.map(|e| if e.is_nan() { f64::INFINITY } else { e }).fold(0.0, f64::max),
            magnitude: computed
                .iter()
                .map(|c| c.abs())
                .filter(|c| c.is_finite())
                .fold(0.0, f64::max),
        }
    });
    Ok(each.collect())
}

/// For each stretch, the nodes that a later one of the same pass reads, or else its `results`.
fn handed_on(graph: &Graph, results: &[NodeId]) -> Vec<Vec<NodeId>> {
    // The node that computed each node's elements, and the stretch of each that computes.
    let mut maker: Vec<NodeId> = (0..graph.nodes.len()).collect();
    let mut stretch: Vec<Option<usize>> = vec![None; graph.nodes.len()];
    let (mut read, mut current): (Vec<Vec<NodeId>>, Option<&Place>) = (Vec::new(), None);
    for id in graph.ancestors(results.iter().copied()) {
        let (node, place) = (&graph[id], &graph[id].place);
        if node.is_view() {
            maker[id] = maker[node.args[0]];
        } else if matches!(node.op, Op::Map(Elementwise::Cast(_)))
            && let stored = maker[node.args[0]]
            && stretch[stored].is_some()
            && graph[stored].place == *place
        {
            // A cast that stores a result is made only when it is needed, which may be far later.
            stretch[id] = stretch[stored];
        } else if node.kind == Kind::Float && !node.args.is_empty() && place.pass != Pass::Update {
            if current.is_none_or(|own| (&own.layer, own.pass) != (&place.layer, place.pass)) {
                read.push(Vec::new());
            }
            (current, stretch[id]) = (Some(place), Some(read.len() - 1));
            for operand in graph.operands(id).map(|arg| maker[arg]) {
                if let Some(from) = stretch[operand]
                    && Some(from) != stretch[id]
                    && graph[operand].place.pass == place.pass
                {
                    read[from].push(operand);
                }
            }
        }
    }
    let is_last: Vec<bool> = read.iter().map(Vec::is_empty).collect();
    for result in results.iter().map(|&id| maker[id]) {
        if let Some(own) = stretch[result].filter(|&own| is_last[own]) {
            read[own].push(result);
        }
    }
    for nodes in &mut read {
        sort(nodes, |&id| id as i64);
        nodes.dedup();
    }
    read
}
