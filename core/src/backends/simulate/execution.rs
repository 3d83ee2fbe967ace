//! Computes one node, in the formats that the profile gives it and its operands.

use std::f64::consts::LN_2;
use std::sync::Arc;

use ndarray::ArrayViewD;

use super::constant::in_steps;
use super::functions;
use super::product::Product;
use super::rounding::Rounder;
use super::style::Style;
use super::sums::{Adder, in_turn};
use crate::backends::operations::{copying, loading, row_of};
use crate::backends::profile::{Direction, Edges, Format, Saved, reads_saved};
use crate::execution::{Run, Values};
use crate::graph::formats::Storing;
use crate::graph::{Composite, Graph, Kind, Node, NodeId, Op, Pass, Reduction, Role};
use crate::numbers::data::{Buffer, Shared};
use crate::numbers::elementary::enclose::{exp, ln};
use crate::support::error::Result;

pub(super) struct Execution<'a> {
    run: &'a Run<'a>,
    style: Style<'a>,
    edges: Edges<'a>,
    /// What is still to be read, before it is rounded for storage.
    pub values: Vec<Option<Shared<f64>>>,
    ways: Vec<Option<Saved>>,
    /// What the backward pass of a built-in reads in place of some of its values.
    saved: Vec<Option<Shared<f64>>>,
}

impl<'a> Execution<'a> {
    pub fn new(run: &'a Run<'a>, style: Style<'a>) -> Self {
        let edges = Edges::new(run.graph, style.profile);
        let (ways, values) = (style.profile.saved(run.graph), vec![None; run.graph.nodes.len()]);
        Self { run, style, edges, ways, saved: values.clone(), values }
    }

    pub fn forget(&mut self, id: NodeId) {
        (self.values[id], self.saved[id]) = (None, None);
    }

    /// Keeps what the backward pass will get in place of `values`, which are those of `id`.
    pub fn save(&mut self, id: NodeId, values: &[f64]) -> Result<()> {
        let Some(way) = self.ways[id].filter(|_| self.style.stores_inside) else { return Ok(()) };
        let (node, plain) = (&self.run.graph[id], Values::<f64>::default());
        let saved = |arg: NodeId| self.saved[arg].clone().map_or_else(|| self.raw(arg), Ok);
        let each = |rule: &dyn Fn(usize) -> f64| {
            Arc::new(Buffer::collect(values.len(), (0..values.len()).map(rule)))
        };
        self.saved[id] = Some(match way {
            Saved::Normalised => self.by_stored_statistics(id)?,
            Saved::Reciprocal => {
                let reciprocals = self.stored(&each(&|i| 1.0 / values[i]));
                each(&|i| 1.0 / reciprocals[i])
            }
            Saved::Logarithm => {
                let peaks = self.raw(node.args[1])?;
                let results = self.stored(&each(&|i| ln(values[i]).0 + peaks[i]));
                each(&|i| exp(results[i] - peaks[i]).0)
            }
            Saved::Base => {
                let logarithms = self.stored(&each(&|i| ln(values[i]).0));
                each(&|i| exp(logarithms[i]).0)
            }
            Saved::Recomputed(op) => {
                let stored = node.args.iter().map(|&arg| Ok(self.stored(&saved(arg)?)));
                let stored = stored.collect::<Result<Vec<_>>>()?;
                let args = slices(&stored);
                Arc::new(functions::map(self.run, id, op, &args, &self.style, self.rounder(node))?)
            }
            Saved::Like(arg) if matches!(node.op, Op::Broadcast | Op::Permute(_)) => {
                Arc::new(self.run.apply(&plain, id, &[&saved(arg)?])?)
            }
            Saved::Like(arg) => saved(arg)?,
        });
        Ok(())
    }

    fn stored(&self, values: &[f64]) -> Shared<f64> {
        self.style.convert(values, self.style.profile.storage)
    }

    /// The normalisation `id`, from a stored mean and a stored reciprocal of the deviation.
    fn by_stored_statistics(&self, id: NodeId) -> Result<Shared<f64>> {
        let (graph, node) = (self.run.graph, &self.run.graph[id]);
        let (x, means) = (self.read(id, node.args[1])?, self.stored(&self.raw(node.args[4])?));
        let scales = self.stored(&Buffer::mapped(&self.raw(node.args[2])?, |&own| 1.0 / own));
        let y = x.iter().enumerate().map(|(i, x)| {
            let row = row_of(i, &node.dims, &graph[node.args[2]].dims);
            self.rounder(node).nearest((x - means[row]) * scales[row])
        });
        Ok(Arc::new(Buffer::collect(node.len(), y)))
    }

    /// The elements of `id`, rounded for storage.
    pub fn result(&self, id: NodeId) -> Result<Shared<f64>> {
        let origin = self.edges.origin(id);
        if origin.kind != Kind::Float {
            return self.raw(id);
        }
        let format = self.style.profile.format(origin.stored_in());
        Ok(self.style.convert(&self.raw(id)?, format))
    }

    fn computed_in(&self, node: &Node) -> Format {
        self.style.profile.format(node.computed_in())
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
    pub fn read(&self, reader: NodeId, id: NodeId) -> Result<Shared<f64>> {
        let saved = self.saved[id].clone().filter(|_| reads_saved(self.run.graph, reader, id));
        let (origin, pass) = (self.edges.origin(id), self.run.graph[reader].place.pass);
        let least = if self.style.stores_inside { Storing::Maybe } else { Storing::Always };
        let is_stored = self.edges.storing(id, reader) >= least
            && origin.kind == Kind::Float
            && !matches!(origin.op, Op::Constant(_));
        let stored = is_stored.then(|| origin.read_in(pass));
        let tiers = stored.into_iter().chain((pass == Pass::Update).then(|| pass.computes_in()));
        let (mut values, mut held) =
            (saved.map_or_else(|| self.raw(id), Ok)?, self.computed_in(origin));
        for format in tiers.map(|tier| self.style.profile.format(tier)) {
            if std::mem::replace(&mut held, format) != format {
                values = self.style.convert(&values, format);
            }
        }
        Ok(values)
    }

    pub fn evaluate(&self, id: NodeId) -> Result<Shared<f64>> {
        let (graph, node, plain) = (self.run.graph, &self.run.graph[id], Values::<f64>::default());
        let operands =
            || graph.operands(id).map(|arg| self.read(id, arg)).collect::<Result<Vec<_>>>();
        let storage = self.style.storage_of_parts(graph, id);
        let is_loss = matches!(node.op, Op::Reduce(..)) && node.place.pass == Pass::Forward;
        let (rounder, cascades) =
            (storage.unwrap_or(self.rounder(node)), storage.is_some() && is_loss);
        let adder = Adder { style: &self.style, id, rounder, cascades };
        Ok(Arc::new(match &node.op {
            Op::Reshape => return self.raw(node.args[0]),
            Op::Composite(composite) => return self.composite(id, composite.role),
            Op::Constant(index) => Buffer::collect(1, [self.constant(node, *index)]),
            Op::Broadcast | Op::Permute(_) => {
                self.run.apply(&plain, id, &[&self.raw(node.args[0])?])?
            }
            Op::MatMul(_) => self.multiply(id, None)?,
            Op::Map(op) => {
                functions::map(self.run, id, *op, &slices(&operands()?), &self.style, rounder)?
            }
            Op::Reduce(Reduction::Sum, axes) => {
                adder.reduce(&operands()?[0], &graph[node.args[0]].dims, axes)
            }
            Op::Fold(window) if window.taps > 1 => adder.fold(&operands()?[0], *window, &node.dims),
            Op::Scatter => {
                let indices = self.run.indices(node.args[1], node.dims[1], None)?;
                adder.scatter(&operands()?[0], indices, &node.dims)
            }
            #[allow(unreachable_patterns, reason = "some of each kind have an arm above")]
            loading!() | copying!() | Op::Fold(_) | Op::StandIn(_) => {
                self.run.apply(&plain, id, &slices(&operands()?))?
            }
        }))
    }

    fn constant(&self, node: &Node, index: usize) -> f64 {
        let steps = self.style.profile.steps_of_constants(self.computed_in(node));
        let stepwise = (steps.filter(|_| self.style.has_stepwise_constants))
            .map(|format| in_steps(&self.run.graph.constants[index], self.style.rounder(format)));
        self.rounder(node).real(stepwise.as_ref().unwrap_or(self.run.constant(index)))
    }

    fn composite(&self, id: NodeId, role: Role) -> Result<Shared<f64>> {
        let (graph, node) = (self.run.graph, &self.run.graph[id]);
        let stores = self.style.stores_inside && self.style.profile.stores_steps();
        match role {
            Role::OtherFormula if self.style.takes_other_formulas => {
                return Ok(Arc::new(Buffer::collect(1, [1.0])));
            }
            Role::RunningSum { reverse } if self.style.adds_in_turn() => {
                let (terms, length) =
                    (self.read(id, node.args[1])?, node.dims[node.dims.len() - 1]);
                let rounder = self.style.storage_of_parts(graph, id).unwrap_or(self.rounder(node));
                return Ok(Arc::new(in_turn(&terms, length, reverse, rounder)));
            }
            _ if stores && self.style.profile.normalises_by_stored(node) => {
                return self.by_stored_statistics(id);
            }
            // A result below ln 2 is that of the peak, and so is the logarithm of the total. In a
            // larger one, the stored total loses no more than its own rounding does.
            Role::LogSoftmax | Role::CrossEntropy if stores => {
                let y = self.raw(node.args[0])?;
                let totals = self.stored(&Buffer::mapped(&y, |y| exp(y.abs()).0));
                let each = y.iter().zip(totals.iter()).map(|(&y, &total)| {
                    if y.abs() < LN_2 { ln(total.max(1.0)).0.copysign(y) } else { y }
                });
                return Ok(self.rounder(node).all(&Buffer::collect(node.len(), each)));
            }
            Role::Projection if stores => {
                let (means, y) = (self.raw(node.args[1])?, self.read(id, node.args[2])?);
                let mut uncentred = Buffer::mapped(&self.raw(node.args[0])?, |&own| own);
                for (i, own) in y.iter().enumerate() {
                    let row = row_of(i, &graph[node.args[2]].dims, &node.dims);
                    uncentred[row] += means[row] * own / (y.len() / node.len()) as f64;
                }
                return Ok(self.rounder(node).all(&uncentred));
            }
            _ => {}
        }
        let values = self.raw(node.args[0])?;
        let scale = scale_of(graph, id).map(|scale| self.raw(scale)).transpose()?;
        let scale = (scale.as_ref())
            .and_then(|scale| ArrayViewD::from_shape(&graph[node.args[1]].dims[..], scale).ok());
        let own = (&values[..], &node.dims[..]);
        let spoilt = functions::approximate(own, role, scale, &self.style, self.rounder(node));
        Ok(spoilt.map_or(values, Arc::new))
    }

    /// The matrix product `id`, added to `start`.
    pub fn multiply(&self, id: NodeId, start: Option<&[f64]>) -> Result<Buffer<f64>> {
        let node = &self.run.graph[id];
        let (format, direction) = self.style.profile.operand_format(node);
        let operands = self.style.rounder(format);
        let operand = |index: usize| -> Result<Shared<f64>> {
            let values = self.read(id, node.args[index])?;
            Ok(match direction {
                _ if self.edges.origin(node.args[index]).kind != Kind::Float => values,
                Direction::Nearest => self.style.convert(&values, format),
                Direction::TowardZero => {
                    Arc::new(Buffer::mapped(&values, |&x| operands.truncate(x)))
                }
            })
        };
        let product = Product::new(self.run.graph, id, &self.style, self.rounder(node));
        Ok(product.compute(&operand(0)?, &operand(1)?, start))
    }
}

/// The operands of `id`, and what else some style computes it from.
pub(super) fn reads(graph: &Graph, id: NodeId) -> impl Iterator<Item = NodeId> {
    let of_role = match graph[id].op {
        Op::Composite(Composite {
            role: Role::RunningSum { .. } | Role::Normalised | Role::Projection | Role::SumOfPowers,
            ..
        }) => &graph[id].args[1..],
        _ => &[],
    };
    graph.operands(id).chain(scale_of(graph, id)).chain(of_role.iter().copied())
}

fn slices(tensors: &[Shared<f64>]) -> Vec<&[f64]> {
    tensors.iter().map(|values| &values[..]).collect()
}

/// What the stated accuracy of the composite `id` is relative to. Its expansion reads that too.
fn scale_of(graph: &Graph, id: NodeId) -> Option<NodeId> {
    let Op::Composite(composite) = graph[id].op else { return None };
    graph[id].args.get(1).copied().filter(|_| matches!(composite.role, Role::Approximated(_)))
}
