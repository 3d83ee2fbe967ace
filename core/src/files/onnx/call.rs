//! One node as its operator sees it: the operands and the attributes.

use std::cell::RefCell;
use std::collections::BTreeSet;

use super::attribute::Attribute;
use super::evaluate::Evaluator;
use super::loader::Subgraph;
use super::value::{Held, Origin, Value, stored_number};
use super::{ElementType, Outcome, allowance, quoted};
use crate::graph::Var;
use crate::numbers::data::Buffer;

pub(super) struct Call<'a> {
    pub opset: i64,
    pub attributes: &'a [(&'static str, Attribute)],
    /// Those that are tensors.
    pub inputs: Vec<Option<&'a Value>>,
    pub held: &'a [Option<Held>],
    pub input_names: &'a [String],
    pub output_names: &'a [String],
    pub remarks: &'a Remarks,
    pub evaluator: &'a Evaluator,
}

/// What the operators of one import have done that the user must know.
#[derive(Default)]
pub(super) struct Remarks {
    /// The initializers that they have read as constants.
    pub constants: RefCell<BTreeSet<String>>,
    pub notes: RefCell<BTreeSet<&'static str>>,
}

/// Defines the getter of an attribute that may be absent. Loading has checked its type.
macro_rules! getter {
    ($($method:ident: $variant:ident($x:ident) => $value:expr, $type:ty;)*) => {$(
        pub fn $method(&self, name: &str) -> Option<$type> {
            if let Attribute::$variant($x) = self.attribute(name)? { Some($value) } else { None }
        }
    )*};
}

impl<'a> Call<'a> {
    pub fn optional(&self, index: usize) -> Option<&'a Value> {
        self.inputs.get(index).copied().flatten()
    }

    pub fn input(&self, index: usize) -> Outcome<&'a Value> {
        self.any(index)?.tensor()
    }

    /// Input `index`, which may be a sequence.
    pub fn any(&self, index: usize) -> Outcome<&'a Held> {
        let held = self.held.get(index).and_then(Option::as_ref);
        held.ok_or_else(|| format!("its input {} is missing", index + 1))
    }

    pub fn graph(&self, name: &str) -> Outcome<&'a Subgraph> {
        match self.attribute(name) {
            Some(Attribute::Graph(graph)) => Ok(graph),
            _ => Err(format!("it has no `{name}`")),
        }
    }

    /// All inputs, of which there is at least one.
    pub fn all_inputs(&self) -> Outcome<Vec<&'a Value>> {
        (0..self.inputs.len().max(1)).map(|index| self.input(index)).collect()
    }

    /// Adds a note to the model's, once however many nodes give it.
    pub fn note(&self, note: &'static str) {
        self.remarks.notes.borrow_mut().insert(note);
    }

    /// Whether the node names the output at `index`.
    pub fn wants(&self, index: usize) -> bool {
        self.output_names.get(index).is_some_and(|name| !name.is_empty())
    }

    pub fn attribute(&self, name: &str) -> Option<&'a Attribute> {
        self.attributes.iter().find_map(|(own, value)| (*own == name).then_some(value))
    }

    getter! {
        int: Int(x) => *x, i64;
        ints: Ints(x) => x, &'a [i64];
        float: Float(x) => *x, f64;
        words: Words(x) => x, &'a [String];
        text: Text(x) => x, &'a str;
        element: Element(x) => *x, ElementType;
    }

    /// Whether an attribute that is 0 by default is set.
    pub fn flag(&self, name: &str) -> bool {
        self.int(name).is_some_and(|x| x != 0)
    }

    /// The axis of the first input that the attribute `axis` names.
    pub fn axis(&self, default: i64) -> Outcome<usize> {
        self.input(0)?.axis(self.int("axis").unwrap_or(default))
    }

    /// An attribute that has no default, and counts something.
    pub fn positive(&self, name: &str) -> Outcome<usize> {
        let count = self.int(name).and_then(|x| u32::try_from(x).ok()).filter(|&x| x > 0);
        Ok(count.ok_or_else(|| format!("its attribute `{name}` must be a positive count"))?
            as usize)
    }

    /// A float attribute in the graph, as the value stored.
    pub fn number(&self, name: &str, default: f32) -> Var {
        stored_number(self.float(name).unwrap_or(default.into()))
    }

    /// Integers that older opsets give as the attribute `name`, and newer ones as input `index`.
    pub fn list(&self, name: &str, index: usize) -> Outcome<Option<&'a [i64]>> {
        Ok(self.optional(index).map(Value::ints).transpose()?.or(self.ints(name)))
    }

    /// The elements of `value`, if it is a constant or an initializer.
    ///
    /// A float input is never read, since a certificate or a declared error lets it vary.
    pub fn read(&self, value: &Value) -> Outcome<Option<Buffer<f64>>> {
        let Some(data) = value.data() else { return Ok(None) };
        allowance::spend(&value.dims)?;
        if let Some(Origin::Initializer(name, _)) = value.origin.as_deref() {
            self.remarks.constants.borrow_mut().insert(name.clone());
        }
        Ok(Some(data.rounded()))
    }

    /// `value`, as a constant if it can be [evaluated](Evaluator::constant).
    pub fn evaluated(&self, value: &Value) -> Outcome<Value> {
        let Some((constant, weights)) = self.evaluator.constant(value)? else {
            return Ok(value.clone());
        };
        self.remarks.constants.borrow_mut().extend(weights);
        Ok(constant)
    }

    /// The elements of input `index`, which decide a shape.
    pub fn constant(&self, index: usize) -> Outcome<Buffer<f64>> {
        self.read(&self.evaluated(self.input(index)?)?)?.ok_or_else(|| {
            let name = quoted(&self.input_names[index]);
            format!(
                "it is only supported where {name} is a constant or an initializer, or \
                 follows from those with no rounding: export the model with that value fixed"
            )
        })
    }
}

pub(super) fn tensors(held: &[Option<Held>]) -> Vec<Option<&Value>> {
    held.iter().map(|own| own.as_ref()?.tensor().ok()).collect()
}
