//! Adds to a graph a node for each error that sound implementations make.
//!
//! The runs stand for the least accurate form that is still good practice: every step is stored, as
//! if each built-in were written out, and only sums have an accumulator. A fused form errs less,
//! except in the gradient of [`attention`].

mod attention;
mod built_ins;
mod operands;
mod results;
mod stored;

use std::collections::HashMap;

use super::ExactPass;
use super::corrections::Correction;
use super::decisions::Decision;
use super::formats::Formats;
use super::noise::{Cancelling, Jitter, ONE_ROUNDING, Rounding, StoredParts, Tail};
use super::numbers::FixedNumber;
use crate::backends::judge::question::Question;
use crate::backends::operations::{copying, loading, terms_of};
use crate::backends::profile::{Order, Profile, Saved, Underflow};
use crate::backends::range::varying;
use crate::graph::{Elementwise, Few, Graph, Kind, Node, NodeId, Op, Reduction};
use crate::numbers::ball::Grid;
use crate::numbers::float::BinaryFormat;
use crate::numbers::real::Real;

/// What a run does at a node, in place of the node's own operation.
#[derive(Clone)]
pub(super) enum Disturbance {
    Round(Rounding),
    /// If it [stores steps](super::Habits::stores_steps).
    RoundStep(Rounding),
    /// If it [flattens tails](super::Habits::flattens_tails).
    RoundTail(Tail),
    Jitter(Jitter),
    Cancel(Cancelling),
    /// One of a `group` of equal constants, and what half an ulp multiplies it by.
    Constant {
        group: usize,
        raised: f64,
    },
    StoreParts(StoredParts),
    /// See [`raise`](super::noise::raise).
    Raise(f64),
    /// Takes a [correction](super::corrections) as often as the run's habit is.
    Correct(Correction),
    /// Keeps a number that jitter has moved below 0 from a root or a logarithm.
    Reflect,
    /// See [`add_up`](super::sums::add_up).
    AddUp,
    RunningSum {
        reverse: bool,
    },
    Decide(Decision),
}

/// `question` with the new nodes, and what happens at each node.
pub(super) fn disturb(
    question: &Question,
    profile: &Profile,
    exact_pass: &ExactPass,
) -> (Question, HashMap<NodeId, Disturbance>) {
    let graph = &question.graph;
    let mut is_result = vec![false; graph.nodes.len()];
    question.results.iter().for_each(|&id| is_result[graph.origin(id)] = true);
    let formats = Formats::new(graph, profile);
    let is_wide =
        |&id: &NodeId| formats.grid_of(&graph[graph.origin(id)]).precision >= Grid::F32.precision;
    let mut disturber = Disturber {
        question,
        graph,
        profile,
        has_wide_results: question.results.iter().any(is_wide),
        formats,
        readers: question.readers(),
        is_result,
        numbers: &exact_pass.numbers,
        varies: varying(graph),
        saved: profile.saved(graph),
        constants: graph.constants.values(f64::MANTISSA_DIGITS).iter().map(Real::to_f64).collect(),
        may_flush: profile.underflow == Underflow::Flush,
        moved: Vec::new(),
        groups: Vec::new(),
        is_replaced: vec![false; graph.nodes.len()],
        logarithms: HashMap::new(),
        stored: HashMap::new(),
        disturbances: HashMap::new(),
    };
    let disturbed = question.rewritten(|to, id, node| {
        let node = disturber.with_stored_operands(to, id, node);
        let number =
            exact_pass.numbers.get(&id).and_then(|&own| disturber.number(to, id, &node, own));
        let mut value = match (number, exact_pass.decisions.get(&id)) {
            (Some(value), _) => value,
            (_, Some(decision)) => disturber.push(to, node, Disturbance::Decide(decision.clone())),
            _ => disturber.node(to, id, node),
        };
        if let Some(&correction) = exact_pass.corrections.get(&id) {
            value = disturber.after(to, value, Disturbance::Correct(correction));
        }
        disturber.moved.push(value);
        value
    });
    (disturbed, disturber.disturbances)
}

/// The logarithm of a sum of exponentials, which a runtime stores for the backward pass.
#[derive(Clone, Copy)]
struct Logarithm {
    terms: usize,
    /// The new node that is added to it before that, if any.
    peak: Option<NodeId>,
}

struct Disturber<'a> {
    question: &'a Question,
    graph: &'a Graph,
    profile: &'a Profile,
    formats: Formats<'a>,
    readers: Vec<Few<NodeId>>,
    is_result: Vec<bool>,
    numbers: &'a HashMap<NodeId, FixedNumber>,
    has_wide_results: bool,
    varies: Vec<bool>,
    saved: Vec<Option<Saved>>,
    constants: Vec<f64>,
    may_flush: bool,
    /// What each node has become.
    moved: Vec<NodeId>,
    /// The value of each group of constants.
    groups: Vec<f64>,
    /// Whether each node is a single number that has become its exact value.
    is_replaced: Vec<bool>,
    /// By the call of their built-in.
    logarithms: HashMap<usize, Logarithm>,
    /// Each stored tensor in the new graph as it is read, in a narrow format or in the carrier.
    stored: HashMap<(NodeId, Option<BinaryFormat>), NodeId>,
    disturbances: HashMap<NodeId, Disturbance>,
}

impl Disturber<'_> {
    fn push(&mut self, to: &mut Question, node: Node, disturbance: Disturbance) -> NodeId {
        let id = to.push(node);
        self.disturbances.insert(id, disturbance);
        id
    }

    /// The new node `id` after `disturbance`, which a cast stands for.
    fn after(&mut self, to: &mut Question, id: NodeId, disturbance: Disturbance) -> NodeId {
        let op = Op::Map(Elementwise::Cast(BinaryFormat::F32));
        let node = Node { op, args: [id][..].into(), format: None, ..to.graph[id].clone() };
        self.push(to, node, disturbance)
    }

    /// The same for one that needs the whole tensor, which a concatenation of it alone stands for.
    fn after_whole(&mut self, to: &mut Question, id: NodeId, disturbance: Disturbance) -> NodeId {
        let node =
            Node { op: Op::Concat(0), args: [id][..].into(), format: None, ..to.graph[id].clone() };
        self.push(to, node, disturbance)
    }

    /// Moves every number but a power of two by up to `relative`.
    fn jitter(&self, relative: f64, stream: usize) -> Jitter {
        Jitter { relative, exact_digits: 1, stream, may_flush: self.may_flush, ..Jitter::default() }
    }

    /// Adds `node`, which was `id`, and gives what its readers read.
    fn node(&mut self, to: &mut Question, id: NodeId, mut node: Node) -> NodeId {
        match node.op {
            _ if node.kind != Kind::Float => to.push(node),
            Op::Composite(composite) => {
                node.args[0] = self.textbook(to, id, composite.role, &node);
                self.composite(to, composite.role, node)
            }
            Op::Map(Elementwise::Cast(format)) => self.cast(to, id, format, node),
            Op::Constant(index) => self.constant(to, index, node),
            _ if !rounds(&node) => to.push(node),
            _ => {
                for arg in 0..node.args.len() {
                    node.args[arg] = self.operand(to, id, arg, node.args[arg]);
                }
                // In a narrow format, the order of a sum in the accumulator does not show.
                let order_matters = self.formats.of(&node).is_none()
                    && match node.op {
                        Op::Reduce(..) | Op::Scatter => self.profile.order != Order::Ulpine,
                        _ => matches!(node.op, Op::MatMul(_)),
                    };
                let result = match order_matters {
                    true => self.push(to, node, Disturbance::AddUp),
                    false => to.push(node),
                };
                let result = self.result(to, id, result);
                self.by_stored_output(to, id, result)
            }
        }
    }
}

/// Whether the result of `node` can have more digits than its operands.
fn rounds(node: &Node) -> bool {
    match node.op {
        Op::Map(op) => !op.kernel().is_exact() && op.cast_format().is_none(),
        Op::Fold(window) => window.taps > 1,
        Op::MatMul(_) | Op::Reduce(Reduction::Sum, _) | Op::Scatter => true,
        loading!() | copying!() | Op::Composite(_) | Op::StandIn(_) => false,
    }
}
