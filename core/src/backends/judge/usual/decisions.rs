//! The nodes whose results jump: comparisons, floors and roundings to an integer.
//!
//! A ReLU that flips changes a gradient far more than rounding does, and a run seldom flips the same
//! one as another run. So simulated runs magnify each operand's error before they decide.

use std::collections::HashMap;

use super::carrier::{Carrier, scramble};
use super::habits::{Branches, Habits};
use crate::backends::judge::question::{Question, is_comparison};
use crate::graph::{Elementwise, Graph, Kind, NodeId, Op, Pass, Role};
use crate::kernel::vectorized;
use crate::numbers::data::{Buffer, Shared};
use crate::support::error::Result;

/// A flip that one run in a thousand has, at 3 deviations, then comes in one run of four.
const MAGNIFIED: f64 = 4.0;

#[derive(Clone)]
pub(in crate::backends::judge) struct Decision {
    op: Elementwise,
    /// In f64, its operand, or for a comparison the difference of the two.
    exact: Shared<f64>,
    /// Whether a tie picks a subgradient, and so may go either way.
    has_open_ties: bool,
}

/// Which of its freedoms a run used.
#[derive(Clone, Copy, Default)]
pub(super) struct Flips {
    pub any: bool,
    pub ties: bool,
}

/// Those of `question`, by node.
pub(super) fn decisions(question: &Question) -> Result<HashMap<NodeId, Decision>> {
    let nodes = jumping(question);
    if nodes.is_empty() {
        return Ok(HashMap::new());
    }
    let mut exact = question.without_casts();
    let operand = |&(id, op): &(NodeId, Elementwise)| match &question.graph[id] {
        node if op == Elementwise::Greater => {
            exact.push_like(node, Op::Map(Elementwise::Sub), &node.args)
        }
        node => node.args[0],
    };
    exact.results = nodes.iter().map(operand).collect();
    let each = nodes.into_iter().zip(exact.values::<f64>()?).map(|((id, op), exact)| {
        let has_open_ties = question.graph[id].place.pass == Pass::Backward;
        (id, Decision { op, exact, has_open_ties })
    });
    // A comparison with an infinity, as in a test for a NaN or a masked row, is never close.
    Ok(each.filter(|(_, own)| own.exact.iter().any(|x| x.is_finite())).collect())
}

/// A comparison that only chooses between sides which meet, as in a sigmoid, makes nothing jump.
fn jumping(question: &Question) -> Vec<(NodeId, Elementwise)> {
    let (graph, readers) = (&question.graph, question.readers());
    let is_seamless = seamless_selections(graph);
    let jumps = |id: NodeId| match graph[id].op {
        Op::Map(op @ (Elementwise::Floor | Elementwise::RoundEven)) => Some((id, op)),
        _ if !is_comparison(&graph[id]) || graph[id].args[0] == graph[id].args[1] => None,
        // An index has no rounding error to magnify, and follows the decisions behind it.
        _ if graph[id].args.iter().any(|&arg| graph[arg].kind == Kind::Whole) => None,
        _ if !readers[id].is_empty() && readers[id].iter().all(|&own| is_seamless[own]) => None,
        _ => Some((id, Elementwise::Greater)),
    };
    question.needed().into_iter().filter_map(jumps).collect()
}

fn seamless_selections(graph: &Graph) -> Vec<bool> {
    let mut is_seamless = vec![false; graph.nodes.len()];
    for node in &graph.nodes {
        if matches!(node.op, Op::Composite(own) if own.role == Role::Seamless) {
            is_seamless[node.args[0]] = true;
        }
    }
    is_seamless
}

impl Decision {
    fn outcome(&self, operand: f64) -> f64 {
        match self.op {
            Elementwise::Floor => operand.floor(),
            Elementwise::RoundEven => operand.round_ties_even(),
            _ => f64::from(u8::from(operand > 0.0)),
        }
    }

    /// What exact arithmetic decides.
    pub fn exact_outcomes(&self) -> Buffer<f64> {
        Buffer::mapped(&self.exact, |&operand| self.outcome(operand))
    }

    /// Fills `out` with the elements from `start` on. `salt` settles the ties.
    pub(super) fn take<S: Carrier>(
        &self,
        (habits, salt): (&Habits, u32),
        start: usize,
        args: &[&[S]],
        out: &mut [S],
    ) -> Flips {
        let mut operands = Buffer::<f64>::mapped(args[0], |&x| x.into());
        match args.get(1) {
            Some(&&[only]) => operands.iter_mut().for_each(|a| *a -= only.into()),
            Some(right) => operands.iter_mut().zip(*right).for_each(|(a, &b)| *a -= b.into()),
            None => {}
        }
        let (mut flips, branches) = (Flips::default(), habits.branches);
        let each = out.iter_mut().zip(operands.iter().zip(&self.exact[start..])).enumerate();
        vectorized(
            #[inline(always)]
            || {
                for (at, (out, (&own, &exact))) in each {
                    let (natural, right) = (self.outcome(own), self.outcome(exact));
                    let is_tie = self.has_open_ties & (own == 0.0) & (exact == 0.0);
                    let magnified = exact + MAGNIFIED * (own - exact);
                    let taken = match branches {
                        Branches::Natural => natural,
                        Branches::Frozen { ties } if is_tie => f64::from(u8::from(ties)),
                        Branches::Frozen { .. } => right,
                        _ if is_tie => {
                            f64::from(u8::from(scramble((start + at) as u32 ^ salt) < 0))
                        }
                        _ if natural != right || !magnified.is_finite() => natural,
                        // A farther integer would magnify the errors anew in each layer.
                        _ => self.outcome(magnified).max(right - 1.0).min(right + 1.0),
                    };
                    flips.any |= is_tie | (taken != right);
                    flips.ties |= is_tie;
                    *out = S::from_f64(taken);
                }
            },
        );
        flips
    }
}
