//! Records the nodes of a model, for given inputs.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::call::Call;
use super::node::Node;
use super::stored::Stored;
use super::value::{Body, Origin, Value};
use super::{ElementType, OnnxModel, Outcome, allowance, quoted};
use crate::backends::profile::Format;
use crate::graph::Var;
use crate::graph::trace::{self, Scope};
use crate::numbers::data::Approx;
use crate::program::{Program, Upkeep};
use crate::support::error::{Error, Result};
use crate::support::key::Role;

/// The longest chain of views that is recorded without a copy. Each user of one walks all of it.
const MAX_VIEWS: usize = 32;

/// What an import finds beside its graph.
#[derive(Default)]
pub(super) struct Byproducts {
    /// Whether an operator or an output needs f64.
    pub needs_f64: bool,
    /// The first 16-bit type that a value has.
    pub narrow: Option<Format>,
    /// Whether any value is a float32 that an operator computes.
    pub computes_f32: bool,
    /// The operators of float64 that ONNX or its runtime computes partly in float32.
    pub partly_f32: BTreeSet<&'static str>,
    /// The initializers that some operator reads as constants.
    pub constants: BTreeSet<String>,
    /// The notes that operators have given.
    pub of_operators: BTreeSet<&'static str>,
    /// The outputs that are integers known on import, or empty.
    pub folded: BTreeMap<String, Approx>,
}

pub(super) struct Import<'a> {
    model: &'a OnnxModel,
    /// The type that the graph is to be run in. Results of any other are rounded by a cast.
    scalar: ElementType,
    values: HashMap<&'a str, Value>,
    byproducts: Byproducts,
}

impl<'a> Import<'a> {
    /// Records `model` into `program`. For a `scalar` of f32, it stops once it finds it needs f64.
    pub fn record(
        program: &mut Program,
        model: &'a OnnxModel,
        inputs: &[Stored],
        scalar: ElementType,
    ) -> Result<Byproducts> {
        allowance::begin(
            model.elements + inputs.iter().map(|x| x.values.data.len()).sum::<usize>(),
        );
        let mut import =
            Self { model, scalar, values: HashMap::new(), byproducts: Byproducts::default() };
        for (name, stored) in &model.initializers {
            import.initializer(program, name, stored)?;
        }
        for (port, stored) in model.inputs.iter().zip(inputs) {
            let value = import.source(program, Role::Input, &port.name, stored)?;
            import.values.insert(&port.name, value);
        }
        for node in &model.nodes {
            let (name, operator) = (quoted(&node.name), node.operator.built_in.name);
            (import.node(program, node))
                .map_err(|cause| Error::Invalid(format!("node {name} ({operator}): {cause}")))?;
            if import.byproducts.needs_f64 && scalar != ElementType::F64 {
                return Ok(import.byproducts);
            }
        }
        for port in &model.outputs {
            (import.output(program, &port.name, port.element)).map_err(|cause| {
                Error::Invalid(format!("output {}: {cause}", quoted(&port.name)))
            })?;
        }
        Ok(import.byproducts)
    }

    fn initializer(&mut self, program: &mut Program, name: &'a str, stored: &Stored) -> Result<()> {
        let value = match stored.element {
            ElementType::Float(_) => (self.source(program, Role::Param, name, stored)?)
                .with_origin(Origin::Initializer(name.into(), stored.values.data.clone())),
            _ => Value::stored(stored),
        };
        self.values.insert(name, value);
        Ok(())
    }

    /// Stores a tensor for the run folder. Only floats are read from there: integers are folded.
    fn source(
        &mut self,
        program: &mut Program,
        role: Role,
        name: &str,
        stored: &Stored,
    ) -> Result<Value> {
        let known = Value::stored(stored);
        if known.is_empty() {
            return Ok(known);
        }
        let _scope = Scope::imported(name.into(), None, Default::default());
        let (key, upkeep) = (role.key(name), (role == Role::Param).then_some(Upkeep::Trainable));
        program.imported.formats.extend(stored.element.binary().map(|own| (key.clone(), own)));
        let var = program.store(key, stored.values.clone(), upkeep)?;
        // The cast changes no value, and gives the gradient the tensor's own type.
        Ok(if stored.element.is_float() {
            self.settled(Value { body: Body::Graph(var), ..known }, true)
        } else {
            known
        })
    }

    fn node(&mut self, program: &mut Program, node: &'a Node) -> Outcome<()> {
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
            constants: Default::default(),
            notes: Default::default(),
        };
        let mut results = node.operator.apply(&call)?.into_iter();
        self.byproducts.constants.extend(call.constants.into_inner());
        self.byproducts.of_operators.extend(call.notes.into_inner());

        let computes = node.operator.computes;
        for (index, name) in node.outputs.iter().enumerate() {
            let result = results.next();
            if name.is_empty() {
                continue;
            }
            let value = result.ok_or_else(|| format!("it has no output {}", index + 1))?;
            if computes && matches!(value.body, Body::Graph(_)) {
                // An f64 exponent or scale of narrower floats is only read.
                self.byproducts.needs_f64 |=
                    is_wide(&value) || (reads_f64 && !value.element.is_float());
                self.byproducts.computes_f32 |= value.element == ElementType::F32;
                if is_wide(&value) && node.operator.is_partly_f32 {
                    self.byproducts.partly_f32.insert(node.operator.built_in.name);
                }
            }
            let value = self.settled(value, computes);
            if value.element.is_float() && !value.is_empty() {
                program.keyed.push((Role::Named.key(name), value.var()?.id()));
            }
            self.values.insert(name, value);
        }
        Ok(())
    }

    /// `value` as later nodes read it: rounded to its type if it `may_be_finer`.
    fn settled(&mut self, mut value: Value, may_be_finer: bool) -> Value {
        if let ElementType::Float(format @ (Format::F16 | Format::BF16)) = value.element {
            self.byproducts.narrow.get_or_insert(format);
        }
        if let Body::Graph(var) = &mut value.body
            && ends_long_chain_of_views(*var)
        {
            *var =
                Var::concat(&[var.reshape(&[value.dims.iter().product()])], 0).reshape(&value.dims);
        }
        if may_be_finer && value.element != self.scalar { value.rounded() } else { value }
    }

    fn output(&mut self, program: &mut Program, name: &str, declared: ElementType) -> Outcome<()> {
        let value = &self.values[name];
        if value.element != declared {
            return Err(format!("it is declared {declared}, but is {}", value.element));
        }
        let _scope = Scope::imported(name.into(), None, Default::default());
        let var = match &value.body {
            Body::Known(data) if value.is_empty() || !declared.is_float() => {
                self.byproducts
                    .folded
                    .insert(name.into(), Approx::exact(value.dims.clone(), data.clone()));
                return Ok(());
            }
            _ if declared == ElementType::Bool => value.var()?.select(1.0, 0.0),
            _ => value.var()?.alias(),
        };
        self.byproducts.needs_f64 |= declared == ElementType::F64;
        let key = Role::Output.key(name);
        program.imported.integer_outputs.extend((!declared.is_float()).then(|| key.clone()));
        program.keyed.push((key, var.id()));
        Ok(())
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
