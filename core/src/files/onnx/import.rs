//! Records the nodes of a model, for given inputs.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::iter::repeat;
use std::sync::Arc;

use super::call::{Call, Remarks, tensors};
use super::evaluate::Evaluator;
use super::loader::{MAX_NODES, MAX_RUNS, Subgraph};
use super::node::Node;
use super::ops::Operator;
use super::stored::Stored;
use super::value::{Body, Held, Origin, Value};
use super::{ElementType, OnnxModel, Outcome, Port, all_quoted, allowance, quoted};
use crate::backends::profile::Format;
use crate::graph::trace::{self, Scope};
use crate::graph::{Provenance, Var};
use crate::numbers::data::Approx;
use crate::program::{Program, Upkeep};
use crate::support::error::{Error, Result};
use crate::support::key::Role;

/// The longest chain of views that is recorded without a copy. Each user of one walks all of it.
const MAX_VIEWS: usize = 32;

/// What the nodes show about a model's types.
#[derive(Default)]
struct Observed {
    /// The first 16-bit type that a value has.
    narrow: Option<Format>,
    /// Whether any value is a float32 that an operator computes.
    computes_f32: bool,
    /// The operators of float64 that ONNX or its runtime computes partly in float32.
    partly_f32: BTreeSet<&'static str>,
}

/// The values of one graph, by name. An input of a function that was left out has none.
type Names = HashMap<String, Option<Held>>;

/// Where the nodes of one graph stand.
#[derive(Clone, Copy)]
struct Within<'a> {
    opset: i64,
    /// The name and the provenance of the node that holds the graph, if any does.
    outer: Option<(&'a str, &'a Arc<Provenance>)>,
}

struct Import<'a> {
    model: &'a OnnxModel,
    program: &'a mut Program,
    /// The type that the graph is to be run in. Results of any other are rounded by a cast.
    scalar: ElementType,
    observed: Observed,
    remarks: &'a Remarks,
    evaluator: &'a Evaluator,
    /// The subgraphs that were run, and their nodes.
    runs: usize,
    inner_nodes: usize,
}

/// The program of `model`. For a `scalar` of f32, it is left unfinished once it is found to need f64.
pub(super) fn import(
    model: &OnnxModel,
    inputs: &[(String, Stored)],
    scalar: ElementType,
) -> Result<Program> {
    allowance::begin(model.elements + inputs.iter().map(|x| x.1.values.data.len()).sum::<usize>());
    let mut evaluator = Evaluator { is_in_f64: scalar == ElementType::F64, ..Evaluator::default() };
    for (name, stored) in &model.initializers {
        evaluator.weights.stored.insert(Role::Param.key(name), stored.values.clone());
    }
    let mut program = Program::default();
    program.extend(&mut |program| {
        let (observed, remarks, runs, inner_nodes) = Default::default();
        let (remarks, evaluator) = (&remarks, &evaluator);
        Import { model, program, scalar, observed, remarks, evaluator, runs, inner_nodes }
            .record(inputs)
    })?;
    Ok(program)
}

fn constants(all: &[(String, Stored)]) -> impl Iterator<Item = (String, Option<Held>)> {
    all.iter().map(|(name, stored)| (name.clone(), Some(Held::Tensor(Value::stored(stored)))))
}

impl Import<'_> {
    fn record(mut self, inputs: &[(String, Stored)]) -> Result<()> {
        let mut names: Names = constants(&self.model.constants).collect();
        let given: HashSet<&String> = inputs.iter().map(|own| &own.0).collect();
        for (name, stored) in self.model.initializers.iter().filter(|own| !given.contains(&own.0)) {
            let value = match stored.element.is_float() {
                true => (self.source(Role::Param, name, stored)?)
                    .with_origin(Origin::Initializer(name.into(), stored.values.data.clone())),
                false => Value::stored(stored),
            };
            names.insert(name.clone(), Some(Held::Tensor(value)));
        }
        for (name, stored) in inputs {
            names.insert(name.clone(), Some(Held::Tensor(self.source(Role::Input, name, stored)?)));
        }
        let within = Within { opset: self.model.opset, outer: None };
        for node in &self.model.nodes {
            self.node(node, within, &mut names).map_err(Error::Invalid)?;
            if self.program.imported.has_f64 && self.scalar != ElementType::F64 {
                return Ok(());
            }
        }
        for Port { name, element, .. } in &self.model.outputs {
            self.output(name, *element, &names)
                .map_err(|cause| Error::Invalid(format!("output {}: {cause}", quoted(name))))?;
        }
        self.observed.conclude(self.remarks, self.program);
        Ok(())
    }

    /// Stores a tensor for the run folder. Only floats are read from there: integers are folded.
    fn source(&mut self, role: Role, name: &str, stored: &Stored) -> Result<Value> {
        let known = Value::stored(stored);
        if known.is_empty() {
            return Ok(known);
        }
        let _scope = Scope::imported(name.into(), None, Default::default());
        let is_frozen = self.model.frozen.contains(name);
        let upkeep = if is_frozen { Upkeep::Frozen } else { Upkeep::Trainable };
        let (key, upkeep) = (role.key(name), (role == Role::Param).then_some(upkeep));
        self.program.imported.formats.extend(stored.element.binary().map(|own| (key.clone(), own)));
        let var = self.program.store(key, stored.values.clone(), upkeep)?;
        // The cast changes no value, and gives the gradient the tensor's own type.
        Ok(if stored.element.is_float() {
            self.settled(Value { body: Body::Graph(var), ..known }, !is_frozen)
        } else {
            known
        })
    }

    fn node(&mut self, node: &Node, within: Within, names: &mut Names) -> Outcome<()> {
        self.apply(node, within, names).map_err(|cause| {
            format!("node {} ({}): {cause}", quoted(&node.name), node.operator.built_in.name)
        })
    }

    fn apply(&mut self, node: &Node, within: Within, names: &mut Names) -> Outcome<()> {
        let own = &node.metadata.provenance;
        let (name, provenance) = match within.outer {
            None => (node.name.clone(), own),
            Some((outer, its)) => {
                let is_noted = **own != Provenance::default();
                (format!("{outer}/{}", node.name).into(), if is_noted { own } else { its })
            }
        };
        let _scope = Scope::imported(name.clone(), node.operator.kernel(), provenance.clone());
        let input = |name: &String| names.get(name).filter(|_| !name.is_empty())?.clone();
        let held: Vec<_> = node.inputs.iter().map(input).collect();
        let (remarks, evaluator) = (self.remarks, self.evaluator);
        let call = Call {
            opset: within.opset,
            attributes: &node.attributes,
            inputs: tensors(&held),
            held: &held,
            input_names: &node.inputs,
            output_names: &node.outputs,
            remarks,
            evaluator,
        };
        let mut run = |graph: &Subgraph, inputs: Vec<Option<Held>>| {
            let within = Within { opset: graph.opset, outer: Some((&name, provenance)) };
            self.subgraph(graph, inputs, within, names)
        };
        let mut results = node.operator.apply(&call, &mut run)?.into_iter();

        let reads_f64 = call.inputs.iter().flatten().any(|value| value.element == ElementType::F64);
        for (index, name) in node.outputs.iter().enumerate() {
            let result = results.next();
            if name.is_empty() {
                continue;
            }
            let mut result = result.ok_or_else(|| format!("it has no output {}", index + 1))?;
            if let Held::Tensor(value) = result {
                self.observe(node.operator, &value, reads_f64);
                let value = self.settled(value, node.operator.computes);
                if within.outer.is_none() && value.element.is_float() && !value.is_empty() {
                    self.program.keyed.push((Role::Named.key(name), value.var()?.id()));
                }
                result = Held::Tensor(value);
            }
            names.insert(name.clone(), Some(result));
        }
        Ok(())
    }

    /// The outputs of `graph`, which stands among the values `around`.
    fn subgraph(
        &mut self,
        graph: &Subgraph,
        inputs: Vec<Option<Held>>,
        within: Within,
        around: &Names,
    ) -> Outcome<Vec<Held>> {
        self.runs += 1;
        self.inner_nodes += graph.nodes.len() + graph.constants.len() + graph.captured.len();
        self.inner_nodes += graph.inputs.len() + graph.outputs.len();
        if self.runs > MAX_RUNS || self.inner_nodes > MAX_NODES {
            return Err(format!(
                "loops and calls are over the limit of {MAX_RUNS} rounds, or {MAX_NODES} nodes"
            ));
        }
        if inputs.len() > graph.inputs.len() {
            return Err(format!(
                "its graph takes {} inputs, not {}",
                graph.inputs.len(),
                inputs.len()
            ));
        }
        let mut names: Names = constants(&graph.constants).collect();
        names.extend(graph.captured.iter().map(|name| (name.clone(), around[name].clone())));
        names.extend(graph.inputs.iter().cloned().zip(inputs.into_iter().chain(repeat(None))));
        for node in &graph.nodes {
            self.node(node, within, &mut names)?;
        }
        graph.outputs.iter().map(|name| value_of(name, &names).cloned()).collect()
    }

    fn observe(&mut self, operator: &Operator, result: &Value, reads_f64: bool) {
        if operator.computes && matches!(result.body, Body::Graph(_)) {
            let is_wide = result.element == ElementType::F64;
            // An f64 exponent or scale of narrower floats is only read.
            self.program.imported.has_f64 |= is_wide || (reads_f64 && !result.element.is_float());
            self.observed.computes_f32 |= result.element == ElementType::F32;
            if is_wide && operator.is_partly_f32 && self.model.is_file {
                self.observed.partly_f32.insert(operator.built_in.name);
            }
        }
    }

    /// `value` as later nodes read it: rounded to its type if it `may_be_finer`.
    fn settled(&mut self, mut value: Value, may_be_finer: bool) -> Value {
        if let ElementType::Float(format @ (Format::F16 | Format::BF16)) = value.element {
            self.observed.narrow.get_or_insert(format);
        }
        if let Body::Graph(var) = &mut value.body
            && ends_long_chain_of_views(*var)
        {
            *var =
                Var::concat(&[var.reshape(&[value.dims.iter().product()])], 0).reshape(&value.dims);
        }
        if may_be_finer && value.element != self.scalar { value.rounded() } else { value }
    }

    fn output(&mut self, name: &str, declared: ElementType, names: &Names) -> Outcome<()> {
        let value = value_of(name, names)?.tensor()?;
        if value.element != declared {
            return Err(format!("it is declared {declared}, but is {}", value.element));
        }
        let _scope = Scope::imported(name.into(), None, Default::default());
        let var = match &value.body {
            Body::Known(data) if value.is_empty() || !declared.is_float() => {
                let values = Approx::exact(value.dims.clone(), data.clone());
                self.program.imported.folded.insert(name.into(), values);
                return Ok(());
            }
            _ if declared == ElementType::Bool => value.var()?.select(1.0, 0.0),
            _ => value.var()?.alias(),
        };
        self.program.imported.has_f64 |= declared == ElementType::F64;
        let key = Role::Output.key(name);
        self.program.imported.integer_outputs.extend((!declared.is_float()).then(|| key.clone()));
        self.program.keyed.push((key, var.id()));
        Ok(())
    }
}

fn value_of<'a>(name: &str, names: &'a Names) -> Outcome<&'a Held> {
    names[name].as_ref().ok_or_else(|| format!("the output {} was not given", quoted(name)))
}

impl Observed {
    /// Gives a recorded `program` its notes and its format.
    fn conclude(self, remarks: &Remarks, program: &mut Program) {
        let Program { notes, imported, .. } = program;
        let constants = remarks.constants.take();
        if let Some(element) = self.narrow.map(ElementType::Float) {
            notes.push(format!("Each {element} operator is computed in the run's scalar, then rounded to {element}."));
        }
        if imported.has_f64 && self.computes_f32 {
            notes.push("The model mixes float64 and float32. Each float32 operator is computed in the run's scalar, then rounded to float32.".into());
        }
        notes.extend(self.partly_f32.iter().map(|name| {
            format!("Runtimes may compute a float64 {name} partly in float32, so a profile must allow that.")
        }));
        notes.extend(remarks.notes.take().into_iter().map(String::from));
        if !constants.is_empty() {
            let names = all_quoted(&constants);
            notes.push(format!(
                "Read as constants where they give an exponent, a size or an integer: {names}."
            ));
        }
        if !imported.folded.is_empty() {
            let names = all_quoted(imported.folded.keys());
            notes.push(format!(
                "Outputs that are empty or exact integers, and so have no bound: {names}."
            ));
        }
        let has_f32 = self.computes_f32 || !self.partly_f32.is_empty();
        let widest = if imported.has_f64 && !has_f32 { Format::F64 } else { Format::F32 };
        imported.narrowest = self.narrow.or(Some(widest));
        imported.built_in = constants.iter().map(|name| Role::Param.key(name)).collect();
        imported.is_import = true;
    }
}

fn ends_long_chain_of_views(var: Var) -> bool {
    let last = var.id();
    let is_long = trace::with(|trace| {
        let viewed = |&id: &usize| {
            let node = &trace.graph[id];
            node.is_view().then(|| node.args[0])
        };
        std::iter::successors(Some(last), viewed).nth(MAX_VIEWS).is_some()
    });
    is_long == Some(true)
}
