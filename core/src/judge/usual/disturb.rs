//! Adds to a graph a node for each error that sound implementations make.
//!
//! The runs stand for the least accurate form that is still good practice: every step is stored, as
//! if each built-in were written out, and only sums have an accumulator. A fused form errs less.

use std::collections::HashMap;

use super::Survey;
use super::carrier::Carrier;
use super::decisions::Decision;
use super::formats::Formats;
use super::noise::{Cancelling, Jitter, Rounding};
use crate::ball::Grid;
use crate::data::Approx;
use crate::float::BinaryFormat;
use crate::graph::{Elementwise, Few, Function, Graph, Kind, Node, NodeId, Op, Pass};
use crate::graph::{Reduction, Role};
use crate::judge::question::{Question, given_key, stored_in};
use crate::profile::{Direction, Order, Profile, Underflow, image_size};
use crate::range::varying;
use crate::real::Real;
use crate::simulate::{constant_in_steps, function_of};

/// A result with no more significant bits than this is exact.
const FEW_DIGITS: u32 = 12;
/// Each group of constants costs a run. Further ones are taken for noise.
const MOST_GROUPS: usize = 12;

/// What a run does at a node, in place of the node's own operation.
#[derive(Clone)]
pub(super) enum Disturbance {
    Round(Rounding),
    /// If it [stores steps](super::Habits::stores_steps).
    RoundStep(Rounding),
    /// If it [flattens tails](super::Habits::flattens_tails).
    RoundTail(Rounding),
    Jitter(Jitter),
    Cancel(Cancelling),
    /// One of a `group` of equal constants, and what half an ulp multiplies it by.
    Constant {
        group: usize,
        raised: f64,
    },
    /// Leaves out a [correction](super::corrections).
    Omit,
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
    survey: &Survey,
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
        constants: graph.constants.values(f64::MANTISSA_DIGITS).iter().map(Real::to_f64).collect(),
        may_flush: profile.underflow == Underflow::Flush,
        moved: Vec::new(),
        groups: Vec::new(),
        stored: HashMap::new(),
        disturbances: HashMap::new(),
    };
    let disturbed = question.rewritten(|to, id, node| {
        let node = builder.with_stored_operands(to, id, node);
        let mut value = match survey.decisions.get(&id) {
            Some(decision) => builder.push(to, node, Disturbance::Decide(decision.clone())),
            None => builder.node(to, id, node),
        };
        if survey.corrections.contains(&id) {
            value = builder.after(to, value, Disturbance::Omit);
        }
        builder.moved.push(value);
        value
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
    constants: Vec<f64>,
    may_flush: bool,
    /// What each node has become.
    moved: Vec<NodeId>,
    /// The value of each group of constants.
    groups: Vec<f64>,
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
    fn before_broadcast(
        &mut self,
        to: &mut Question,
        id: NodeId,
        disturbance: Disturbance,
    ) -> NodeId {
        let view = to.graph[id].clone();
        let Op::Broadcast = view.op else { return self.after(to, id, disturbance) };
        let operand = self.before_broadcast(to, view.args[0], disturbance);
        to.push(Node { args: [operand][..].into(), ..view })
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

    fn stored_at(&self, id: NodeId) -> Option<&Approx> {
        match &self.graph[id].op {
            Op::Source(key, _) => self.question.sources.stored.get(key),
            Op::Literal(stored) => Some(stored),
            _ => None,
        }
    }

    fn any_stored(&self, id: NodeId, test: impl Fn(f64) -> bool) -> bool {
        let Some(stored) = self.stored_at(id) else { return true };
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

    /// A runtime may take 1 − β² one rounded operation at a time.
    fn constant(&mut self, to: &mut Question, index: usize, node: Node) -> NodeId {
        let (format, id) =
            (self.profile.steps_of_constants(self.profile.accumulator), to.push(node));
        let in_steps = format.map(|own| constant_in_steps(&self.graph.constants[index], own));
        let lost = in_steps.map_or(0.0, |own| (own / self.constants[index] - 1.0).abs());
        if !(self.formats.unit(None)..f64::INFINITY).contains(&lost) {
            return id;
        }
        // Uniform errors up to √3 have a root mean square of 1.
        self.after(to, id, Disturbance::Jitter(self.jitter(lost * 3_f64.sqrt(), 0)))
    }

    /// The composite `node`, which was `id`, with the error of the usual formula where Ulpine's own
    /// avoids a cancellation.
    fn textbook(&mut self, to: &mut Question, id: NodeId, role: Role, node: &Node) -> NodeId {
        let (format, value) = (self.formats.of(node), node.args[0]);
        let (unit, old) = (self.formats.unit(format), &self.graph[id]);
        let (cancelling, size) = match role {
            // In a narrow format, a kernel keeps its log-sum-exp in the accumulator's.
            Role::Softmax | Role::LogSoftmax | Role::CrossEntropy if format.is_none() => {
                let readers = self.readers[self.graph.origin(old.args[1])].iter();
                let is_peak = |&&reader: &&NodeId| {
                    let reader = &self.graph[reader];
                    matches!(reader.op, Op::Reduce(Reduction::Peak, _)) && reader.place == old.place
                };
                let Some(&peak) = readers.filter(is_peak).rfind(|&&peak| peak < id) else {
                    return value;
                };
                let kind = if role == Role::Softmax {
                    Cancelling::Softmax
                } else {
                    Cancelling::LogSoftmax
                };
                (kind(2.0 * unit), self.moved[peak])
            }
            // One that ends in a difference has that error already.
            Role::Approximated(Function::LogSoftmaxSlope)
                if !matches!(self.graph[old.args[0]].op, Op::Map(Elementwise::Sub)) =>
            {
                (Cancelling::Label(unit), node.args[1])
            }
            Role::Projection => return uncentred(to, node),
            _ => return value,
        };
        let sizes = to.push_like(node, Op::Broadcast, &[size]);
        let both =
            Node { op: Op::Map(Elementwise::Max), args: [value, sizes][..].into(), ..node.clone() };
        self.push(to, both, Disturbance::Cancel(cancelling))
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
            Op::Map(Add | Sub | Mul | Div) if !self.varies[node.args[arg]] && format.is_some() => {
                let Some(disturbance) = self.of_steady(node, node.args[arg]) else { return value };
                return self.before_broadcast(to, value, disturbance);
            }
            // A backward pass may start from stored results, so that equal terms need not cancel.
            Op::Map(Sub) if node.place.pass == Pass::Backward => {
                let stored = format.or(formats.narrow(self.profile.storage));
                self.jitter(formats.unit(stored) / 2.0, own_stream)
            }
            // They may be scaled first, as in x·s − mean·s and 2^(x·log₂e).
            Op::Map(Add | Sub | Exp | Sin | Cos) if format.is_none() => {
                self.jitter(1.5 * formats.unit(None), own_stream)
            }
            _ => return value,
        };
        self.before_broadcast(to, value, Disturbance::Jitter(jitter))
    }

    /// An operand that depends on no input may have been rounded when the model was saved, or be
    /// folded into another one.
    fn of_steady(&mut self, reader: &Node, mut operand: NodeId) -> Option<Disturbance> {
        let format = self.formats.of(reader)?;
        while self.graph[operand].is_view() || self.graph[operand].format.is_some() {
            operand = self.graph[operand].args[0];
        }
        let noise = Disturbance::Jitter(self.jitter(self.formats.unit(Some(format)) / 2.0, 0));
        let (value, grid) = match (&self.graph[operand].op, self.stored_at(operand)) {
            (&Op::Constant(index), _) => (self.constants[index], Grid::F64),
            (_, Some(stored)) if stored.data.len() == 1 => {
                (stored.data.rounded()[0], Grid::of(format))
            }
            _ => return Some(noise),
        };
        // A count is exact, though a gradient may be multiplied by its rounded reciprocal.
        let is_count = value.fract() == 0.0 && grid.half_ulp(value) < 1.0;
        if value.fits_in(1) || value.is_nan() || is_count && reader.place.pass != Pass::Backward {
            return None;
        }
        if !self.groups.contains(&value) && self.groups.len() < MOST_GROUPS {
            self.groups.push(value);
        }
        let share = if is_count {
            Grid::of(format).unit()
        } else {
            Grid::of(format).half_ulp(value) / value.abs()
        };
        let group = self.groups.iter().position(|&own| own == value);
        Some(group.map_or(noise, |group| Disturbance::Constant { group, raised: 1.0 + share }))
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
            // A mean is one kernel, and does not store its sum.
            [only] if is_inside(&only) && node.adds() && self.is_division_by_count(only) => {
                return value;
            }
            // A built-in that is written out may overflow or underflow where it does not, which is a fault.
            _ if readers.iter().all(is_inside) => Disturbance::RoundStep(Rounding {
                min_normal: f32::MIN_POSITIVE.into(),
                ..Rounding::to(format, false)
            }),
            _ => Disturbance::Round(Rounding::to(format, self.may_flush)),
        };
        self.after(to, value, disturbance)
    }

    fn is_division_by_count(&self, id: NodeId) -> bool {
        let node = &self.graph[id];
        matches!(node.op, Op::Map(Elementwise::Div)) && !self.varies[node.args[1]]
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
            Op::Fold(window) => window.taps,
            Op::Scatter => self.most_repeats(node.args[1]),
            Op::MatMul(_) => image_size(self.graph, id)
                .map_or(0, |size| terms / (node.len() / node.dims[node.dims.len() - 1]) / size),
            _ => 0,
        }
    }

    fn most_repeats(&self, indices: NodeId) -> usize {
        let Some(indices) = self.stored_at(self.graph.origin(indices)) else { return 0 };
        let mut indices = indices.data.rounded::<f64>();
        indices.sort_by(f64::total_cmp);
        indices.chunk_by(|a, b| a == b).map(<[f64]>::len).max().unwrap_or(0)
    }
}

/// The mean of g·y in a normalisation's gradient, from `projection`, which is that of (g − ḡ)·y.
/// They differ by ḡ·ȳ, and ȳ is the error of the stored mean.
fn uncentred(to: &mut Question, projection: &Node) -> NodeId {
    let &[centred, mean, mut sum] = &projection.args[..] else { return projection.args[0] };
    let count = to.graph[sum].len() / projection.len();
    for axis in (0..projection.dims.len()).filter(|&axis| projection.dims[axis] == 1) {
        let mut like = to.graph[sum].clone();
        like.dims[axis] = 1;
        sum = to.push_like(&like, Op::Reduce(Reduction::Sum, axis..axis + 1), &[sum]);
    }
    let counts = Approx::from_f32(projection.dims.to_vec(), || count as f32);
    let counts = to.push_like(projection, Op::Literal(counts), &[]);
    let steps = [(Elementwise::Div, counts), (Elementwise::Mul, mean), (Elementwise::Add, centred)];
    steps
        .into_iter()
        .fold(sum, |so_far, (op, other)| to.push_like(projection, Op::Map(op), &[so_far, other]))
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
