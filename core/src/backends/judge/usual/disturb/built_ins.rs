//! The errors of the formulas that runtimes use for built-ins, where Ulpine's own avoid them.

use super::{Cancelling, Disturbance, Disturber, Logarithm, Question, Rounding, Tail};
use crate::graph::{Elementwise, Function, Node, NodeId, Op, Reduction, Role};
use crate::numbers::data::Approx;

impl Disturber<'_> {
    /// The composite `node`, which was `id`, with the error of the usual formula where Ulpine's own
    /// avoids a cancellation.
    pub(super) fn textbook(
        &mut self,
        to: &mut Question,
        id: NodeId,
        role: Role,
        node: &Node,
    ) -> NodeId {
        let (format, value) = (self.formats.of(node), node.args[0]);
        let (unit, old) = (self.formats.unit(format), &self.graph[id]);
        let len = |id: NodeId| self.graph[id].len();
        let logarithm = match role {
            Role::LogSoftmax => Some((len(old.args[1]) / len(old.args[2]), None)),
            Role::CrossEntropy => Some((len(old.args[1]) / old.len(), None)),
            Role::SumOfPowers => {
                let terms = self.graph[self.graph.holder(id)].args.first();
                Some((terms.map_or(1, |&own| len(own) / old.len()), Some(node.args[1])))
            }
            _ => None,
        };
        self.logarithms
            .extend(logarithm.map(|(terms, peak)| (old.place.call, Logarithm { terms, peak })));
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
                let kind = match role {
                    Role::Softmax => Cancelling::Softmax,
                    _ => Cancelling::LogSoftmax,
                };
                // The log-sum-exp is rounded, and so is its product with log₂e.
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
        self.cancel(to, [value, size], cancelling)
    }

    /// The new node `value`, after an error that depends on the new node `size`. A maximum stands for it.
    pub(super) fn cancel(
        &mut self,
        to: &mut Question,
        [value, size]: [NodeId; 2],
        how: Cancelling,
    ) -> NodeId {
        let like = to.graph[value].clone();
        let sizes = to.push_like(&like, Op::Broadcast, &[size]);
        let both = to.push_like(&like, Op::Map(Elementwise::Max), &[value, sizes]);
        self.disturbances.insert(both, Disturbance::Cancel(how));
        both
    }

    pub(super) fn composite(&mut self, to: &mut Question, role: Role, node: Node) -> NodeId {
        use Function::{BinaryCrossEntropy, NormalCdf, Sigmoid, SigmoidSlope, Softplus, TanhSlope};
        let (format, value) = (self.formats.of(&node), node.args[0]);
        // These have formulas that take a small result from numbers of about this size.
        let taken_from = match role {
            Role::Approximated(Sigmoid | NormalCdf | SigmoidSlope) => 0.5,
            Role::Approximated(TanhSlope | Softplus | BinaryCrossEntropy) => 1.0,
            Role::LogSoftmax | Role::CrossEntropy => 1.0,
            Role::RunningSum { reverse } => {
                let sums = self.after_whole(to, node.args[1], Disturbance::RunningSum { reverse });
                let Some(format) = format else { return sums };
                return self.after(to, sums, Disturbance::Round(Rounding::to(format, false)));
            }
            _ => return value,
        };
        let disturbance = match format {
            Some(_) => {
                let spacing = 2.0 * taken_from * self.formats.unit(format);
                Disturbance::RoundTail(Tail { taken_from, spacing })
            }
            None => {
                let function = if let Role::Approximated(own) = role { Some(own) } else { None };
                let mut jitter = self.of_formula(function, value);
                jitter.absolute = jitter.absolute.max(taken_from * self.formats.unit(None));
                Disturbance::Jitter(jitter)
            }
        };
        self.after(to, value, disturbance)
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
