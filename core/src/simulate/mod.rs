//! Runs a graph as one of the executions that a profile allows.
//!
//! It shares nothing with the range rules, so each checks the other. Every value is carried in
//! f64. Welford's method, online softmax and folded scales are allowed but never drawn.

mod functions;
mod noise;
mod product;
mod rounding;
mod style;
mod sums;

use std::sync::Arc;

use ndarray::ArrayViewD;

use self::product::Product;
use self::rounding::Rounder;
use self::style::Style;
use crate::data::{Buffer, Shared};
use crate::error::Result;
use crate::exec::{Run, Values};
use crate::graph::{Elementwise, Graph, Node, NodeId, Op, Pass, Reduction, Role};
use crate::limits::check_memory;
use crate::profile::{Direction, Format, Profile};

/// The elements of each of `wanted` in the execution that `seed` selects. The graph is not lowered.
pub(crate) fn simulate(
    run: &Run,
    profile: &Profile,
    seed: u64,
    wanted: &[NodeId],
) -> Result<Vec<Shared<f64>>> {
    execute(run, Style::new(profile, seed), wanted)
}

/// Like [`simulate`], with each rounding drawn afresh. The profile does not quite allow the
/// result. But where no sum is long, all that it allows may round alike, and be right by luck.
pub(crate) fn simulate_with_jitter(
    run: &Run,
    profile: &Profile,
    seed: u64,
    wanted: &[NodeId],
) -> Result<Vec<Shared<f64>>> {
    execute(run, Style::new(profile, seed).with_jitter(), wanted)
}

fn execute(run: &Run, style: Style, wanted: &[NodeId]) -> Result<Vec<Shared<f64>>> {
    let profile = style.profile;
    profile.validate()?;
    // An operation also holds rounded and reordered copies of its operands.
    check_memory(run.memory(wanted, size_of::<f64>()).saturating_mul(3))?;
    let graph = run.graph;
    let mut execution = Execution {
        run,
        profile,
        style,
        origins: origins(graph),
        values: vec![None; graph.nodes.len()],
    };
    let needed = graph.ancestors(wanted.iter().copied());
    let mut readers = vec![0_usize; graph.nodes.len()];
    let operands = needed.iter().flat_map(|&id| reads(graph, id));
    operands.chain(wanted.iter().copied()).for_each(|id| readers[id] += 1);

    // A product that starts from its bias is computed when the bias is there.
    let mut merged = vec![None; graph.nodes.len()];
    let mut is_skipped = vec![false; graph.nodes.len()];
    for &id in needed.iter().filter(|_| execution.style.starts_from_bias) {
        if let Some(path) = product_under_sum(graph, id, &readers) {
            path.iter().for_each(|&on_path| is_skipped[on_path] = true);
            merged[id] = path.last().copied();
        }
    }
    for id in needed.into_iter().filter(|&id| !is_skipped[id] && !graph[id].is_stored()) {
        let (values, read): (_, Vec<NodeId>) = match merged[id] {
            Some(product) => {
                let bias = execution.read(id, graph[id].args[1])?;
                let read = graph.operands(product).chain([graph[id].args[1]]);
                (Arc::new(execution.multiply(product, Some(&bias))?), read.collect())
            }
            None => (execution.evaluate(id)?, reads(graph, id).collect()),
        };
        execution.values[id] = Some(values);
        for operand in read {
            readers[operand] -= 1;
            execution.values[operand].take_if(|_| readers[operand] == 0);
        }
    }
    let stored = |&id: &NodeId| {
        let format = execution.stored_in(&graph[execution.origins[id]]);
        Ok(execution.style.convert(&execution.raw(id)?, format))
    };
    wanted.iter().map(stored).collect()
}

struct Execution<'a> {
    run: &'a Run<'a>,
    profile: &'a Profile,
    style: Style<'a>,
    /// The node whose elements each node is a view of.
    origins: Vec<NodeId>,
    /// What is still to be read, before it is rounded for storage.
    values: Vec<Option<Shared<f64>>>,
}

impl Execution<'_> {
    fn stored_in(&self, node: &Node) -> Format {
        let is_param = matches!(&node.op, Op::Source(key, _) if key.starts_with("param/"));
        if is_param || node.place.pass == Pass::Update {
            self.profile.master
        } else {
            self.profile.storage
        }
    }

    fn computed_in(&self, node: &Node) -> Format {
        match (&node.op, node.place.pass) {
            (Op::Source(..), _) => self.stored_in(node),
            (_, Pass::Update) => self.profile.master,
            _ => self.profile.accumulator,
        }
    }

    fn rounder(&self, node: &Node) -> Rounder {
        self.style.rounder(self.computed_in(node))
    }

    /// A stored tensor is converted for each reader, so that the weights are never all held.
    fn raw(&self, id: NodeId) -> Result<Shared<f64>> {
        if let Some(values) = &self.values[id] {
            return Ok(values.clone());
        }
        let mut values = self.run.apply(&Values::<f64>::default(), id, &[])?;
        self.rounder(&self.run.graph[id]).in_place(&mut values);
        Ok(Arc::new(values))
    }

    /// The operand `id` as it reaches `reader`.
    fn read(&self, reader: NodeId, id: NodeId) -> Result<Shared<f64>> {
        let (reader, origin) = (&self.run.graph[reader], &self.run.graph[self.origins[id]]);
        let is_handed_on =
            matches!(origin.op, Op::MatMul(_)) || origin.place.pass != reader.place.pass;
        let stays = match origin.op {
            Op::Constant(_) => true,
            Op::Source(..) => false,
            _ if is_handed_on && self.style.stores_inside => false,
            _ => origin.place.is_in_same_built_in(&reader.place),
        };
        let passage = match reader.place.pass {
            _ if stays => None,
            Pass::Update => Some(self.stored_in(origin)),
            _ => Some(self.profile.storage),
        };
        let arrival = (reader.place.pass == Pass::Update).then_some(self.profile.master);
        let (mut values, mut held) = (self.raw(id)?, self.computed_in(origin));
        for format in passage.into_iter().chain(arrival) {
            if std::mem::replace(&mut held, format) != format {
                values = self.style.convert(&values, format);
            }
        }
        Ok(values)
    }

    fn evaluate(&self, id: NodeId) -> Result<Shared<f64>> {
        let (graph, plain) = (self.run.graph, Values::<f64>::default());
        let (node, rounder) = (&graph[id], self.rounder(&graph[id]));
        match &node.op {
            Op::Reshape => return self.raw(node.args[0]),
            Op::Composite(composite) => return self.composite(id, composite.role),
            Op::Broadcast | Op::Permute(_) => {
                return Ok(Arc::new(self.run.apply(&plain, id, &[&self.raw(node.args[0])?])?));
            }
            Op::MatMul(_) => return Ok(Arc::new(self.multiply(id, None)?)),
            Op::Constant(index) => {
                return Ok(Arc::new(Buffer::collect(1, [rounder.real(self.run.constant(*index))])));
            }
            _ => {}
        }
        let held = graph.operands(id).map(|arg| self.read(id, arg)).collect::<Result<Vec<_>>>()?;
        let args: Vec<&[f64]> = held.iter().map(|values| &values[..]).collect();
        let adder = || sums::Adder { style: &self.style, id, rounder };
        Ok(Arc::new(match &node.op {
            Op::Map(op) => {
                let mut values = functions::map(self.run, id, *op, &args, &self.style, rounder)?;
                if self.style.jitters && rounds(*op) {
                    functions::jitter(&mut values, id, &self.style, rounder);
                }
                values
            }
            Op::Reduce(Reduction::Sum, axes) => {
                adder().reduce(args[0], &graph[node.args[0]].dims, axes)
            }
            Op::Fold(window) if window.taps > 1 => adder().fold(args[0], *window, &node.dims),
            Op::Scatter => {
                let indices = self.run.indices(node.args[1], node.dims[1], None)?;
                adder().scatter(args[0], indices, &node.dims)
            }
            _ => self.run.apply(&plain, id, &args)?,
        }))
    }

    fn composite(&self, id: NodeId, role: Role) -> Result<Shared<f64>> {
        let (graph, node) = (self.run.graph, &self.run.graph[id]);
        let values = self.raw(node.args[0])?;
        let scale = scale_of(graph, id).map(|scale| self.raw(scale)).transpose()?;
        let scale = (scale.as_ref())
            .and_then(|scale| ArrayViewD::from_shape(&graph[node.args[1]].dims[..], scale).ok());
        let own = (&values[..], &node.dims[..]);
        let spoilt = functions::approximate(own, role, scale, &self.style, self.rounder(node));
        Ok(spoilt.map_or(values, Arc::new))
    }

    /// The matrix product `id`, added to `start`.
    fn multiply(&self, id: NodeId, start: Option<&[f64]>) -> Result<Buffer<f64>> {
        let node = &self.run.graph[id];
        let operands = self.style.rounder(self.profile.operands);
        let operand = |index: usize| -> Result<Shared<f64>> {
            let values = self.read(id, node.args[index])?;
            Ok(match self.profile.operand_rounding {
                Direction::Nearest => self.style.convert(&values, self.profile.operands),
                Direction::TowardZero => {
                    Arc::new(Buffer::mapped(&values, |&x| operands.truncate(x)))
                }
            })
        };
        let product = Product::new(self.run.graph, id, &self.style, self.rounder(node));
        Ok(product.compute(&operand(0)?, &operand(1)?, start))
    }
}

fn reads(graph: &Graph, id: NodeId) -> impl Iterator<Item = NodeId> {
    graph.operands(id).chain(scale_of(graph, id))
}

/// What the stated accuracy of the composite `id` is relative to. Its expansion reads that too.
fn scale_of(graph: &Graph, id: NodeId) -> Option<NodeId> {
    let Op::Composite(composite) = graph[id].op else { return None };
    graph[id].args.get(1).copied().filter(|_| matches!(composite.role, Role::Approximated(_)))
}

fn rounds(op: Elementwise) -> bool {
    use Elementwise::{Abs, Cast, Greater, Max, Neg, Relu, RoundEven, Select};
    !matches!(op, Cast(_) | Neg | Abs | RoundEven | Relu | Max | Greater | Select)
}

fn origins(graph: &Graph) -> Vec<NodeId> {
    let mut origins = Vec::with_capacity(graph.nodes.len());
    for (id, node) in graph.nodes.iter().enumerate() {
        origins.push(if node.is_view() { origins[node.args[0]] } else { id });
    }
    origins
}

/// If `id` adds something to a product of the same built-in that nothing else reads: the reshapes
/// between them, and then the product.
fn product_under_sum(graph: &Graph, id: NodeId, readers: &[usize]) -> Option<Vec<NodeId>> {
    let Op::Map(Elementwise::Add) = graph[id].op else { return None };
    let below = |&at: &NodeId| matches!(graph[at].op, Op::Reshape).then(|| graph[at].args[0]);
    let path: Vec<NodeId> = std::iter::successors(Some(graph[id].args[0]), below).collect();
    let product = &graph[*path.last()?];
    let is_private = path.iter().all(|&on_path| readers[on_path] == 1);
    let is_inside = product.place.is_in_same_built_in(&graph[id].place)
        && product.place.pass == graph[id].place.pass;
    (matches!(product.op, Op::MatMul(_)) && is_private && is_inside).then_some(path)
}
