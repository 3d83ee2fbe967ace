//! Records the nodes of a model, for given inputs.

use std::collections::{BTreeSet, HashMap};

use super::call::{Call, Remarks};
use super::node::Node;
use super::stored::Stored;
use super::value::{Body, Origin, Value};
use super::{ElementType, OnnxModel, Outcome, Port, all_quoted, allowance, quoted};
use crate::backends::profile::Format;
use crate::graph::Var;
use crate::graph::trace::{self, Scope};
use crate::numbers::data::Approx;
use crate::program::{Program, Upkeep};
use crate::support::error::{Error, Result};
use crate::support::key::Role;

/// The longest chain of views that is recorded without a copy. Each user of one walks all of it.
const MAX_VIEWS: usize = 32;

/// What the nodes show about a model's types, and what they have to tell the user.
#[derive(Default)]
struct Observed {
    /// The first 16-bit type that a value has.
    narrow: Option<Format>,
    /// Whether any value is a float32 that an operator computes.
    computes_f32: bool,
    /// The operators of float64 that ONNX or its runtime computes partly in float32.
    partly_f32: BTreeSet<&'static str>,
    remarks: Remarks,
}

struct Import<'a> {
    model: &'a OnnxModel,
    program: &'a mut Program,
    /// The type that the graph is to be run in. Results of any other are rounded by a cast.
    scalar: ElementType,
    values: HashMap<&'a str, Value>,
    observed: Observed,
}

/// The program of `model`. For a `scalar` of f32, it is left unfinished once it is found to need f64.
pub(super) fn import(model: &OnnxModel, inputs: &[Stored], scalar: ElementType) -> Result<Program> {
    allowance::begin(model.elements + inputs.iter().map(|x| x.values.data.len()).sum::<usize>());
    let mut program = Program::default();
    program.extend(&mut |program| {
        let (values, observed) = Default::default();
        Import { model, program, scalar, values, observed }.record(inputs)
    })?;
    Ok(program)
}

impl<'a> Import<'a> {
    fn record(mut self, inputs: &[Stored]) -> Result<()> {
        for (name, stored) in &self.model.initializers {
            let value = match stored.element {
                ElementType::Float(_) => (self.source(Role::Param, name, stored)?)
                    .with_origin(Origin::Initializer(name.into(), stored.values.data.clone())),
                _ => Value::stored(stored),
            };
            self.values.insert(name, value);
        }
        let constants = self.model.constants.iter();
        self.values.extend(constants.map(|(name, stored)| (&**name, Value::stored(stored))));
        for (port, stored) in self.model.inputs.iter().zip(inputs) {
            let value = self.source(Role::Input, &port.name, stored)?;
            self.values.insert(&port.name, value);
        }
        for node in &self.model.nodes {
            let (name, operator) = (quoted(&node.name), node.operator.built_in.name);
            self.node(node)
                .map_err(|cause| Error::Invalid(format!("node {name} ({operator}): {cause}")))?;
            if self.program.imported.has_f64 && self.scalar != ElementType::F64 {
                return Ok(());
            }
        }
        for Port { name, element, .. } in &self.model.outputs {
            self.output(name, *element)
                .map_err(|cause| Error::Invalid(format!("output {}: {cause}", quoted(name))))?;
        }
        self.observed.conclude(self.program);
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

    fn node(&mut self, node: &'a Node) -> Outcome<()> {
        let provenance = node.metadata.provenance.clone();
        let _scope = Scope::imported(node.name.clone(), Some(node.operator.built_in), provenance);
        let input = |name: &String| self.values.get(&**name).filter(|_| !name.is_empty());
        let inputs: Vec<_> = node.inputs.iter().map(input).collect();
        let is_wide = |value: &Value| value.element == ElementType::F64;
        let reads_f64 = inputs.iter().flatten().any(|value| is_wide(value));
        let call = Call {
            opset: self.model.opset,
            attributes: &node.attributes,
            inputs,
            input_names: &node.inputs,
            output_names: &node.outputs,
            remarks: &self.observed.remarks,
        };
        let mut results = node.operator.apply(&call)?.into_iter();

        let computes = node.operator.computes;
        for (index, name) in node.outputs.iter().enumerate() {
            let result = results.next();
            if name.is_empty() {
                continue;
            }
            let value = result.ok_or_else(|| format!("it has no output {}", index + 1))?;
            if computes && matches!(value.body, Body::Graph(_)) {
                // An f64 exponent or scale of narrower floats is only read.
                self.program.imported.has_f64 |=
                    is_wide(&value) || (reads_f64 && !value.element.is_float());
                self.observed.computes_f32 |= value.element == ElementType::F32;
                if is_wide(&value) && node.operator.is_partly_f32 && self.model.is_file {
                    self.observed.partly_f32.insert(node.operator.built_in.name);
                }
            }
            let value = self.settled(value, computes);
            if value.element.is_float() && !value.is_empty() {
                self.program.keyed.push((Role::Named.key(name), value.var()?.id()));
            }
            self.values.insert(name, value);
        }
        Ok(())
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

    fn output(&mut self, name: &str, declared: ElementType) -> Outcome<()> {
        let value = &self.values[name];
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

impl Observed {
    /// Gives a recorded `program` its notes and its format.
    fn conclude(self, program: &mut Program) {
        let Program { notes, imported, .. } = program;
        let constants = self.remarks.constants.into_inner();
        if let Some(element) = self.narrow.map(ElementType::Float) {
            notes.push(format!("Each {element} operator is computed in the run's scalar, then rounded to {element}."));
        }
        if imported.has_f64 && self.computes_f32 {
            notes.push("The model mixes float64 and float32. Each float32 operator is computed in the run's scalar, then rounded to float32.".into());
        }
        notes.extend(self.partly_f32.iter().map(|name| {
            format!("Runtimes may compute a float64 {name} partly in float32, so a profile must allow that.")
        }));
        notes.extend(self.remarks.notes.into_inner().into_iter().map(String::from));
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
