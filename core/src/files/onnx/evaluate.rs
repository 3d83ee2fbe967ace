//! Evaluates a value during the import, where a shape or a condition needs its elements.

use std::collections::BTreeSet;

use super::value::{Body, Value};
use super::{Outcome, allowance};
use crate::execution::{Run, Sources, Tight};
use crate::graph::{Graph, Node, NodeId, Op, trace};
use crate::numbers::scalar::Engine;

/// Shapes come from few and small nodes.
const MAX_NODES: usize = 1 << 10;
const MAX_ELEMENTS: usize = 1 << 22;

/// All that an import knows of its floats. An input is not among it, since that may vary.
#[derive(Default)]
pub(super) struct Evaluator {
    pub weights: Sources,
    pub is_in_f64: bool,
}

impl Evaluator {
    /// `value` as a constant and the initializers that it follows from, if it follows from no input,
    /// and the model's arithmetic gives exactly what the reals do.
    pub fn constant(&self, value: &Value) -> Outcome<Option<(Value, Vec<String>)>> {
        let Body::Graph(var) = value.body else { return Ok(None) };
        let id = var.id();
        let Some(part) = trace::with(|trace| self.part(&trace.graph, id)).flatten() else {
            return Ok(None);
        };
        allowance::spend(&[part.nodes.iter().map(Node::len).sum::<usize>() + MAX_NODES])?;
        let (last, engine) =
            ([part.nodes.len() - 1], if self.is_in_f64 { Engine::F64 } else { Engine::F32 });
        let both = Run::new(&part, &self.weights, f64::MANTISSA_DIGITS).and_then(|run| {
            Ok((run.compute(engine, &last)?, run.watch(&Tight, &last, &[], &|_, _, _| {})?))
        });
        let (computed, exact) = both.map_err(|cause| cause.to_string())?;
        let computed = computed[0].rounded::<f64>();
        if !computed.iter().zip(exact[0].iter()).all(|(&x, ball)| ball.rad == 0.0 && ball.mid == x)
        {
            return Ok(None);
        }
        let name = |node: &Node| match &node.op {
            Op::Source(key, _) => Some(key.name().to_owned()),
            _ => None,
        };
        let constant = Value::numbers(value.element, &value.dims, |at| computed[at])?;
        Ok(Some((constant, part.nodes.iter().filter_map(name).collect())))
    }

    /// The nodes that `last` depends on, unless they are too many or one is an input.
    fn part(&self, graph: &Graph, last: NodeId) -> Option<Graph> {
        let (mut found, mut open, mut elements) = (BTreeSet::from([last]), vec![last], 0);
        while let Some(id) = open.pop() {
            elements += graph[id].len();
            let is_input = matches!(&graph[id].op, Op::Source(key, _) if !self.weights.stored.contains_key(key));
            if is_input || elements > MAX_ELEMENTS || found.len() > MAX_NODES {
                return None;
            }
            open.extend(graph[id].args.iter().filter(|&&arg| found.insert(arg)));
        }
        let (found, mut part) = (Vec::from_iter(found), Graph::default());
        for &id in &found {
            let mut node = graph[id].clone();
            node.args.iter_mut().for_each(|arg| *arg = found.partition_point(|own| own < arg));
            if let Op::Constant(index) = &mut node.op {
                *index = part.constants.insert(graph.constants[*index].clone());
            }
            part.nodes.push(node);
        }
        Some(part)
    }
}
