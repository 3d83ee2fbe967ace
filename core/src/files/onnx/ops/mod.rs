//! The operators: for each, the attributes that it takes and what it means.

mod activation;
mod affine_grid;
mod arithmetic;
#[cfg(test)]
mod asserted_ranges;
mod attention;
mod cast;
mod classify;
mod control;
mod convolve;
mod extreme;
mod fourier;
mod function;
mod generate;
mod grid_sample;
mod index;
mod integer_product;
mod kernels;
mod linear;
mod logic;
mod loss;
mod normalize;
mod own;
mod pad;
mod pool;
mod quantize;
mod recurrent;
mod reduce;
mod resize;
mod running_product;
mod running_sum;
mod saturation;
mod scatter;
mod sequence;
mod shape;
mod sliding;
mod softmax;
mod stateful;

use std::collections::HashMap;
use std::sync::LazyLock;

pub(super) use control::FUNCTION;

use super::attribute::Takes;
use super::call::{Call, tensors};
use super::loader::Subgraph;
use super::value::{COMPUTED, Held, Value};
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
        affine_grid::OPERATORS,
        arithmetic::OPERATORS,
        attention::OPERATORS,
        cast::OPERATORS,
        classify::OPERATORS,
        control::OPERATORS,
        convolve::OPERATORS,
        extreme::OPERATORS,
        fourier::OPERATORS,
        function::OPERATORS,
        generate::OPERATORS,
        grid_sample::OPERATORS,
        index::OPERATORS,
        integer_product::OPERATORS,
        linear::OPERATORS,
        logic::OPERATORS,
        loss::OPERATORS,
        normalize::OPERATORS,
        own::OPERATORS,
        pad::OPERATORS,
        pool::OPERATORS,
        quantize::OPERATORS,
        recurrent::OPERATORS,
        reduce::OPERATORS,
        resize::OPERATORS,
        running_product::OPERATORS,
        running_sum::OPERATORS,
        scatter::OPERATORS,
        sequence::OPERATORS,
        shape::OPERATORS,
        softmax::OPERATORS,
        stateful::OPERATORS,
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
    General(fn(&Call, Runner) -> Outcome<Vec<Held>>),
}

/// Records a subgraph for these inputs, and gives its outputs.
type Runner<'a> = &'a mut dyn FnMut(&Subgraph, Vec<Option<Held>>) -> Outcome<Vec<Held>>;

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

/// An operator that may read or make sequences and run subgraphs, and computes nothing itself.
const fn general(
    name: &'static str,
    counts: [usize; 2],
    meaning: fn(&Call, Runner) -> Outcome<Vec<Held>>,
) -> Operator {
    Operator::new(name, counts, Meaning::General(meaning)).moving()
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

    /// What a backend runs as one kernel. The nodes inside a subgraph are kernels of their own.
    pub fn kernel(&self) -> Option<BuiltIn> {
        (!matches!(self.meaning, Meaning::General(_))).then_some(self.built_in)
    }

    /// Integers are evaluated only if it turns out to need their elements, so that the initializers
    /// behind any others keep their gradients.
    pub fn apply(&self, call: &Call, run: Runner) -> Outcome<Vec<Held>> {
        match self.meaning.of(call, run) {
            Err(cause) if cause == COMPUTED => {}
            outcome => return outcome,
        }
        let mut held = call.held.to_vec();
        for own in held.iter_mut().flatten() {
            if let Held::Tensor(value) = own
                && !value.element.is_float()
            {
                *value = call.evaluated(value)?;
            }
        }
        self.meaning.of(&Call { inputs: tensors(&held), held: &held, ..*call }, run)
    }
}

impl Meaning {
    fn of(self, call: &Call, run: Runner) -> Outcome<Vec<Held>> {
        let tensors = || call.held.iter().flatten().try_for_each(|own| own.tensor().map(drop));
        let results = match self {
            Self::General(meaning) => return meaning(call, run),
            Self::One(meaning) => tensors().and_then(|()| Ok(vec![meaning(call)?])),
            Self::Several(meaning) => tensors().and_then(|()| meaning(call)),
        };
        Ok(results?.into_iter().map(Held::Tensor).collect())
    }
}
