//! Finds where a candidate's NaN or infinity may have begun.

use super::question::Question;
use super::usual::{ExactPass, Habits, Simulation};
use crate::backends::profile::Profile;
use crate::bounds::{Cause, Fault};
use crate::graph::{Elementwise, NodeId, Op};
use crate::support::error::Result;

/// Where the only result of `question` stops being finite, in a run with the formats of `profile`:
/// with each built-in fused, or else written out. `None` if it stays finite in both.
pub(super) fn origin(question: &Question, profile: &Profile) -> Result<Option<Cause>> {
    let simulation = Simulation::new(question, profile, &ExactPass::default());
    let (graph, nodes) = (&simulation.disturbed.graph, simulation.disturbed.needed());
    for stores_steps in [false, true] {
        let found = simulation.non_finite(Habits { stores_steps, ..Habits::literal() }, &nodes)?;
        let at = |id: NodeId| found[nodes.binary_search(&id).expect("an operand is needed too")];
        // A mask's −∞ is no fault, so a NaN is followed first, and then the infinities that made it.
        let mut id = simulation.disturbed.results[0];
        let mut nan = None;
        while at(id).nan {
            nan = Some(id);
            let Some(earlier) = graph.operands(id).find(|&arg| at(arg).nan) else { break };
            id = earlier;
        }
        let begins = |&own: &NodeId| {
            at(own).infinity
                && graph.operands(own).count() > 0
                && !graph.operands(own).any(|arg| at(arg).infinity)
        };
        let is_infected = nan.is_some() || at(id).infinity;
        let infinity = graph.ancestors([id]).into_iter().find(begins).filter(|_| is_infected);
        let Some(mut first) = infinity.or(nan) else { continue };
        // A rounding that overflows belongs to the operation whose result it rounds.
        while matches!(graph[first].op, Op::Map(Elementwise::Cast(_))) {
            first = graph.origin(graph[first].args[0]);
        }
        let fault = match graph[first].op {
            _ if infinity.is_none() => Fault::NaN,
            Op::Map(op) if op.pole().is_some() => Fault::DivisionByZero,
            _ => Fault::Overflow,
        };
        return Ok(Some(Cause::at(&graph[first], fault)));
    }
    Ok(None)
}
