//! Adds to a graph a node for each error that sound implementations make.
//!
//! The runs stand for the least accurate form that is still good practice: every step is stored, as
//! if each built-in were written out, and only sums have an accumulator. A fused form errs less.

use std::collections::HashMap;

use super::decisions::Decision;
use super::formats::Formats;
use super::noise::{Jitter, Rounding};
use crate::data::Approx;
use crate::float::BinaryFormat;
use crate::graph::{Elementwise, Few, Function, Graph, Kind, Node, NodeId, Op, Pass};
use crate::graph::{Reduction, Role};
use crate::judge::question::{Question, given_key, stored_in};
use crate::profile::{Direction, Order, Profile, Underflow, image_size};
use crate::range::varying;
use crate::simulate::{constant_in_steps, function_of};

/// A result with no more significant bits than this is exact.
const FEW_DIGITS: u32 = 12;

/// What a run does at a node, in place of the node's own operation.
#[derive(Clone)]
pub(super) enum Disturbance {
    Round(Rounding),
    /// If it [stores steps](super::Habits::stores_steps).
    RoundStep(Rounding),
    /// If it [flattens tails](super::Habits::flattens_tails).
    RoundTail(Rounding),
    Jitter(Jitter),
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
    decisions: &HashMap<NodeId, Decision>,
) -> (Question, HashMap<NodeId, Disturbance>) {
    let graph = &question.graph;
    let mut is_result = vec![false; graph.nodes.len()];
    question.results.iter().for_each(|&id| is_result[graph.origin(id)] = true);
    let mut builder = Builder {
        question,
        graph,
        profile,
        formats: Formats::new(graph, profile),
        readers: question.readers(),
        is_result,
        varies: varying(graph),
        lost_in_steps: lost_in_steps(graph, profile),
        may_flush: profile.underflow == Underflow::Flush,
        stored: HashMap::new(),
        disturbances: HashMap::new(),
    };
    let disturbed = question.rewritten(|to, id, node| match decisions.get(&id) {
        Some(decision) => {
            let node = builder.with_stored_operands(to, id, node);
            builder.push(to, node, Disturbance::Decide(decision.clone()))
        }
        None => builder.node(to, id, node),
    });
    (disturbed, builder.disturbances)
}

struct Builder<'a> {
    question: &'a Question,
    graph: &'a Graph,
    profile: &'a Profile,
    formats: Formats<'a>,
    readers: Vec<Few<NodeId>>,
    is_result: Vec<bool>,
    varies: Vec<bool>,
    lost_in_steps: Vec<f64>,
    may_flush: bool,
    /// Each stored tensor in the new graph as it is read, in a narrow format or in the carrier.
    stored: HashMap<(NodeId, Option<BinaryFormat>), NodeId>,
    disturbances: HashMap<NodeId, Disturbance>,
}

impl Builder<'_> {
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

    /// The same before any broadcast, where there are fewer elements.
    fn before_broadcast(&mut self, to: &mut Question, id: NodeId, jitter: Jitter) -> NodeId {
        let view = to.graph[id].clone();
        let Op::Broadcast = view.op else { return self.after(to, id, Disturbance::Jitter(jitter)) };
        let operand = self.before_broadcast(to, view.args[0], jitter);
        to.push(Node { args: [operand][..].into(), ..view })
    }

    /// Moves every number but a power of two by up to `relative`.
    fn jitter(&self, relative: f64, stream: usize) -> Jitter {
        Jitter { relative, exact_digits: 1, stream, may_flush: self.may_flush, ..Jitter::default() }
    }

    /// Adds `node`, which was `id`, and gives what its readers read.
    fn node(&mut self, to: &mut Question, id: NodeId, node: Node) -> NodeId {
        let mut node = self.with_stored_operands(to, id, node);
        match node.op {
            _ if node.kind != Kind::Float => to.push(node),
            Op::Composite(composite) => self.composite(to, composite.role, node),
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
                self.result(to, id, result)
            }
        }
    }

    /// A stored tensor is rounded just before its first reader, so that all are never held twice.
    fn with_stored_operands(&mut self, to: &mut Question, id: NodeId, mut node: Node) -> Node {
        for (arg, &old) in node.args.iter_mut().zip(&self.graph[id].args) {
            if self.graph[old].is_stored() && self.graph[old].kind == Kind::Float {
                let (new, format) = (*arg, self.formats.of_stored(&self.graph[id]));
                let known = self.stored.get(&(old, format)).copied();
                *arg = known.unwrap_or_else(|| self.load(to, [old, new], format));
                self.stored.insert((old, format), *arg);
            }
        }
        node
    }

    fn load(
        &mut self,
        to: &mut Question,
        [old, new]: [NodeId; 2],
        format: Option<BinaryFormat>,
    ) -> NodeId {
        let node = &self.graph[old];
        if matches!(&node.op, Op::Source(key, _) if given_key(key).is_some()) {
            // Its readers may have had it before its last rounding.
            let saved = self.formats.narrow(stored_in(node, self.profile));
            let saved = saved.filter(|&own| self.holds(old, own));
            let jitter = self.jitter(self.formats.unit(saved), old);
            return self.after(to, new, Disturbance::Jitter(jitter));
        }
        match format {
            Some(format) if !self.holds(old, format) => {
                self.after(to, new, Disturbance::Round(Rounding::to(format, self.may_flush)))
            }
            None if self.may_flush && self.any_stored(old, |x| (x as f32).is_subnormal()) => {
                self.after(to, new, Disturbance::Jitter(self.jitter(0.0, old)))
            }
            _ => new,
        }
    }

    fn any_stored(&self, id: NodeId, test: impl Fn(f64) -> bool) -> bool {
        let stored: &Approx = match &self.graph[id].op {
            Op::Source(key, _) => &self.question.sources.stored[key],
            Op::Literal(stored) => stored,
            _ => return true,
        };
        let (len, mut tile) = (stored.data.len(), [false; 1024]);
        (0..len).step_by(tile.len()).any(|start| {
            let found = &mut tile[..1024.min(len - start)];
            stored.data.read(start, found, &test, |_| true);
            found.iter().fold(false, |any, own| any | own)
        })
    }

    /// Whether `id` is stored, and `format` changes none of it. A literal of integers has positions,
    /// which no runtime keeps in floats.
    fn holds(&self, id: NodeId, format: BinaryFormat) -> bool {
        let is_literal = matches!(self.graph[id].op, Op::Literal(_));
        !self.any_stored(id, |x| format.round(x) != x)
            || is_literal && !self.any_stored(id, |x| x.fract() != 0.0)
    }

    fn cast(&mut self, to: &mut Question, id: NodeId, format: BinaryFormat, node: Node) -> NodeId {
        if !self.formats.is_narrow(format) || self.holds(self.graph[id].args[0], format) {
            return node.args[0];
        }
        let may_flush = self.may_flush && format.exponent_bits() == 8 || format.flushes_results();
        let rounded =
            self.after(to, node.args[0], Disturbance::Round(Rounding::to(format, may_flush)));
        to.graph.nodes[rounded].place = node.place.clone();
        // A model that asks for saturation means it.
        if format.saturates() {
            to.push(Node { args: [rounded][..].into(), ..node })
        } else {
            rounded
        }
    }

    fn constant(&mut self, to: &mut Question, index: usize, node: Node) -> NodeId {
        let (lost, id) = (self.lost_in_steps[index], to.push(node));
        if !(self.formats.unit(None)..f64::INFINITY).contains(&lost) {
            return id;
        }
        // Uniform errors up to √3 have a root mean square of 1.
        self.after(to, id, Disturbance::Jitter(self.jitter(lost * 3_f64.sqrt(), 0)))
    }

    fn composite(&mut self, to: &mut Question, role: Role, node: Node) -> NodeId {
        use Function::{BinaryCrossEntropy, NormalCdf, Sigmoid, SigmoidSlope, Softplus, TanhSlope};
        let (format, value) = (self.formats.of(&node), node.args[0]);
        // These have formulas that take a small result from numbers of about this size.
        let taken_from = match role {
            Role::Approximated(Sigmoid | NormalCdf | SigmoidSlope | TanhSlope) => 0.5,
            Role::Approximated(Softplus | BinaryCrossEntropy) => 1.0,
            Role::LogSoftmax | Role::CrossEntropy => 1.0,
            Role::RunningSum { reverse } => {
                // A copy of the terms stands for it, since that is evaluated whole.
                let copy = Node { op: Op::Concat(0), args: node.args[1..].into(), ..node };
                let sums = self.push(to, copy, Disturbance::RunningSum { reverse });
                let Some(format) = format else { return sums };
                return self.after(to, sums, Disturbance::Round(Rounding::to(format, false)));
            }
            _ => return value,
        };
        let disturbance = match format {
            Some(format) => Disturbance::RoundTail(Rounding {
                min_normal: taken_from,
                ..Rounding::to(format, false)
            }),
            None => {
                let function = if let Role::Approximated(own) = role { Some(own) } else { None };
                let mut jitter = self.of_formula(function, value);
                jitter.absolute = jitter.absolute.max(2.0 * taken_from * self.formats.unit(None));
                Disturbance::Jitter(jitter)
            }
        };
        self.after(to, value, disturbance)
    }

    /// The error of a result in the carrier. A library uses about half of its stated accuracy.
    fn of_formula(&self, function: Option<Function>, stream: usize) -> Jitter {
        let unit = self.formats.unit(None);
        let stated = function.and_then(|own| self.profile.accuracy.get(&own));
        let (ulps, absolute) = stated.map_or((0.0, 0.0), |own| (own.ulps, own.absolute));
        // As 1 − 2/(e²ˣ + 1), it is off by an ulp of 1 everywhere.
        let from_exponentials = if function == Some(Function::Tanh) { 2.0 * unit } else { 0.0 };
        Jitter {
            absolute: from_exponentials.max(absolute / 2.0),
            together: 0.5,
            exact_digits: FEW_DIGITS,
            ..self.jitter(unit * ulps.max(1.5), stream)
        }
    }

    /// The new node `value` as it is the operand `arg` of what was `id`.
    fn operand(&mut self, to: &mut Question, id: NodeId, arg: usize, value: NodeId) -> NodeId {
        use Elementwise::{Add, Cos, Div, Exp, Ln, Mul, Sin, Sqrt, Sub};
        let (node, formats) = (&self.graph[id], &self.formats);
        let (format, own_stream) = (formats.of(node), to.graph.nodes.len());
        let jitter = match node.op {
            Op::MatMul(_) => {
                let (operands, direction) = self.profile.operand_format(node);
                let narrower =
                    formats.narrow(operands).filter(|_| operands != self.profile.storage);
                let Some(format) = narrower else { return value };
                let may_truncate = direction == Direction::TowardZero;
                let rounding = Rounding { may_truncate, ..Rounding::to(format, self.may_flush) };
                return self.after(to, value, Disturbance::Round(rounding));
            }
            Op::Map(Sqrt | Ln) => return self.after(to, value, Disturbance::Reflect),
            // A backward pass may start from stored results, so that equal terms need not cancel.
            Op::Map(Sub) if node.place.pass == Pass::Backward => self
                .jitter(formats.unit(format.or(formats.narrow(self.profile.storage))), own_stream),
            // A constant may have been rounded when the model was saved, or be folded into another.
            Op::Map(Add | Sub | Mul | Div) if format.is_some() && !self.varies[node.args[arg]] => {
                self.jitter(formats.unit(format) / 2.0, 0)
            }
            // They may be scaled first, as in x·s − mean·s and 2^(x·log₂e).
            Op::Map(Add | Sub | Exp | Sin | Cos) if format.is_none() => {
                self.jitter(1.5 * formats.unit(None), own_stream)
            }
            _ => return value,
        };
        self.before_broadcast(to, value, jitter)
    }

    /// The new node `value` as it is the result of what was `id`.
    fn result(&mut self, to: &mut Question, id: NodeId, mut value: NodeId) -> NodeId {
        let (node, readers) = (&self.graph[id], self.readers[id].clone());
        if let parts @ 2.. = self.stored_parts(id) {
            // On average, half of the sum is there when a part of it is rounded.
            let unit = self.formats.unit(self.profile.storage.binary());
            let jitter = self.jitter(unit * (parts as f64 / 2.0).sqrt(), value);
            value = self.after(to, value, Disturbance::Jitter(jitter));
        }
        let Some(format) = self.formats.of(node) else {
            let function = if let Op::Map(op) = node.op { function_of(op) } else { None };
            let mut jitter = self.of_formula(function, value);
            jitter.together += self.truncations(id) / 1.5;
            return self.after(to, value, Disturbance::Jitter(jitter));
        };
        let is_inside = |&reader: &NodeId| {
            let place = &self.graph[reader].place;
            place.is_in_same_built_in(&node.place) && place.pass == node.place.pass
        };
        let disturbance = match readers[..] {
            _ if self.is_result[id] => Disturbance::Round(Rounding::to(format, self.may_flush)),
            [only] if self.graph[only].format == Some(format) => return value,
            // A built-in that is written out may overflow or underflow where it does not, which is a fault.
            _ if readers.iter().all(is_inside) => Disturbance::RoundStep(Rounding {
                min_normal: f32::MIN_POSITIVE.into(),
                ..Rounding::to(format, false)
            }),
            _ => Disturbance::Round(Rounding::to(format, self.may_flush)),
        };
        self.after(to, value, disturbance)
    }

    /// How many ulps a product on tensor cores loses by cutting each sum of 8 terms short.
    fn truncations(&self, id: NodeId) -> f64 {
        let node = &self.graph[id];
        let truncates = matches!(node.op, Op::MatMul(_))
            && self.profile.accumulation == Direction::TowardZero
            && self.profile.operand_format(node).0 != self.profile.storage;
        let terms =
            || self.graph[node.args[0]].len() / (node.len() / node.dims[node.dims.len() - 1]);
        if truncates { terms() as f64 / 8.0 } else { 0.0 }
    }

    /// How many terms are added into a stored gradient, where the profile says that kernels do so.
    /// Their roundings are usual, but that they stall the sum is not.
    fn stored_parts(&self, id: NodeId) -> usize {
        let node = &self.graph[id];
        let is_stored = self.profile.stored_part(self.graph, id).is_some();
        let terms = self.graph[node.args[0]].len();
        match node.op {
            _ if !is_stored || node.place.pass != Pass::Backward => 0,
            Op::Reduce(..) => terms / node.len(),
            Op::Scatter => self.most_repeats(node.args[1]),
            Op::MatMul(_) => image_size(self.graph, id)
                .map_or(0, |size| terms / (node.len() / node.dims[node.dims.len() - 1]) / size),
            _ => 0,
        }
    }

    fn most_repeats(&self, indices: NodeId) -> usize {
        let mut indices = match &self.graph[self.graph.origin(indices)].op {
            Op::Source(key, _) => self.question.sources.stored[key].data.rounded::<f64>(),
            Op::Literal(stored) => stored.data.rounded(),
            _ => return 0,
        };
        indices.sort_by(f64::total_cmp);
        indices.chunk_by(|a, b| a == b).map(<[f64]>::len).max().unwrap_or(0)
    }
}

/// Whether the result of `node` can have more digits than its operands.
fn rounds(node: &Node) -> bool {
    use Elementwise::{Abs, Cast, Floor, Greater, Max, Neg, Relu, RoundEven, Select};
    match node.op {
        Op::Map(Cast(_) | Neg | Abs | RoundEven | Floor | Relu | Max | Greater | Select) => false,
        Op::Fold(window) => window.taps > 1,
        Op::Map(_) | Op::MatMul(_) | Op::Reduce(Reduction::Sum, _) | Op::Scatter => true,
        _ => false,
    }
}

/// What each constant loses, relatively, if a runtime takes it one rounded operation at a time.
fn lost_in_steps(graph: &Graph, profile: &Profile) -> Vec<f64> {
    let format = profile.steps_of_constants(profile.accumulator);
    let pairs = graph.constants.iter().zip(graph.constants.values(f64::MANTISSA_DIGITS));
    let lost = pairs.map(|(constant, exact)| {
        format.map_or(0.0, |own| (constant_in_steps(constant, own) / exact.to_f64() - 1.0).abs())
    });
    lost.collect()
}
