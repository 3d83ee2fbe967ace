//! The operators: for each, the attributes that it takes and what it means.

mod activation;
mod arithmetic;
#[cfg(test)]
mod asserted_ranges;
mod attention;
mod cast;
mod classify;
mod convolve;
mod extreme;
mod function;
mod generate;
mod index;
mod linear;
mod logic;
mod loss;
mod normalize;
mod own;
mod pad;
mod pool;
mod quantize;
mod reduce;
mod resize;
mod running_sum;
mod saturation;
mod shape;
mod sliding;
mod softmax;

use std::collections::HashMap;
use std::sync::LazyLock;

use super::attribute::Takes;
use super::call::Call;
use super::value::Value;
use super::{ElementType, Outcome, allowance};
use crate::graph::{BuiltIn, Property};

pub(super) fn find(name: &str) -> Option<&'static Operator> {
    static BY_NAME: LazyLock<HashMap<&str, &Operator>> =
        LazyLock::new(|| all().map(|operator| (operator.built_in.name, operator)).collect());
    BY_NAME.get(name).copied()
}

fn all() -> impl Iterator<Item = &'static Operator> {
    let families = [
        activation::OPERATORS,
        arithmetic::OPERATORS,
        attention::OPERATORS,
        cast::OPERATORS,
        classify::OPERATORS,
        convolve::OPERATORS,
        extreme::OPERATORS,
        function::OPERATORS,
        generate::OPERATORS,
        index::OPERATORS,
        linear::OPERATORS,
        logic::OPERATORS,
        loss::OPERATORS,
        normalize::OPERATORS,
        own::OPERATORS,
        pad::OPERATORS,
        pool::OPERATORS,
        quantize::OPERATORS,
        reduce::OPERATORS,
        resize::OPERATORS,
        running_sum::OPERATORS,
        shape::OPERATORS,
        softmax::OPERATORS,
    ];
    families.into_iter().flatten()
}

/// The number of inputs or outputs of an operator that has as many as it is given.
const ANY: usize = usize::MAX;

pub(super) struct Operator {
    pub built_in: BuiltIn,
    /// The most inputs and outputs that are supported.
    pub inputs: usize,
    pub outputs: usize,
    /// The attributes of all its versions. Any other is refused.
    pub attributes: &'static [Takes],
    /// Whether its results may need rounding to their type.
    pub computes: bool,
    /// Whether runtimes may use float32 inside it, even for operands of float64.
    pub is_partly_f32: bool,
    meaning: Meaning,
}

#[derive(Clone, Copy)]
enum Meaning {
    One(fn(&Call) -> Outcome<Value>),
    Several(fn(&Call) -> Outcome<Vec<Value>>),
}

/// An operator with one output.
const fn op(name: &'static str, inputs: usize, meaning: fn(&Call) -> Outcome<Value>) -> Operator {
    Operator::new(name, [inputs, 1], Meaning::One(meaning))
}

/// An operator with several outputs. It may leave out those after the last that is wanted.
const fn ops(
    name: &'static str,
    [inputs, outputs]: [usize; 2],
    meaning: fn(&Call) -> Outcome<Vec<Value>>,
) -> Operator {
    Operator::new(name, [inputs, outputs], Meaning::Several(meaning))
}

impl Operator {
    const fn new(name: &'static str, [inputs, outputs]: [usize; 2], meaning: Meaning) -> Self {
        let (built_in, attributes) = (BuiltIn { name, properties: &[] }, &[]);
        Self {
            built_in,
            inputs,
            outputs,
            attributes,
            computes: true,
            is_partly_f32: false,
            meaning,
        }
    }

    const fn with(self, attributes: &'static [Takes]) -> Self {
        Self { attributes, ..self }
    }

    /// Says how backends depart from running it as one kernel.
    const fn having(self, properties: &'static [Property]) -> Self {
        Self { built_in: BuiltIn { properties, ..self.built_in }, ..self }
    }

    /// Says that its results already fit their type.
    const fn moving(self) -> Self {
        Self { computes: false, ..self }
    }

    const fn partly_f32(self) -> Self {
        Self { is_partly_f32: true, ..self }
    }

    pub fn apply(&self, call: &Call) -> Outcome<Vec<Value>> {
        match self.meaning {
            Meaning::One(meaning) => Ok(vec![meaning(call)?]),
            Meaning::Several(meaning) => meaning(call),
        }
    }
}
