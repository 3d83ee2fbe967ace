//! Ulpine's own operators: what PyTorch has, and ONNX lacks or can only say with a loss of digits.

use super::Takes::{Float, Int, Ints};
use super::arithmetic::{combine, each_float};
use super::reduce::{mean, reduced_shape, sum};
use super::scatter::sums;
use super::{Call, ElementType, Operator, Outcome, Value, op};
use crate::files::onnx::value::{distinct_axes, position};
use crate::graph::Elementwise::{Erfc, ExpM1, Ln1p, Square};
use crate::graph::Property::{GradientInOtherSteps, GradientInSteps, GradientRecomputes};
use crate::graph::primitive::operands;
use crate::graph::{Composite, Var};
use crate::models::tensor::{Tensor, atan2};
use crate::shape::Dyn;

pub(super) const OPERATORS: &[Operator] = &[
    op("ulpine.Detach", 1, |c| each_float(c.input(0)?, |x| Tensor::<Dyn>::new(x).detach().var))
        .moving(),
    op("ulpine.Log1p", 1, |c| each_float(c.input(0)?, |x| x.apply(Ln1p))),
    op("ulpine.Expm1", 1, |c| each_float(c.input(0)?, exp_m1)).having(&[GradientInOtherSteps]),
    op("ulpine.Erfc", 1, |c| each_float(c.input(0)?, |x| x.apply(Erfc))).having(&[GradientInSteps]),
    op("ulpine.Atan2", 2, angle).having(&[GradientInOtherSteps]),
    op("ulpine.Variance", 1, variance).having(&[GradientRecomputes]).with(&[
        Ints("axes"),
        Int("keepdims"),
        Float("correction"),
    ]),
    op("ulpine.SumByIndex", 2, sum_by_index).with(&[Int("length")]),
];

fn angle(call: &Call) -> Outcome<Value> {
    match call.input(0)? {
        y if y.element.is_float() => combine(y, call.input(1)?, |_, _| None, atan2),
        y => Err(format!("it is not supported for {}", y.element)),
    }
}

/// Its slope is taken from its result, as PyTorch's is. Far below 0, that leaves it no digits.
fn exp_m1(x: Var) -> Var {
    static EXP_M1: Composite = Composite::PLAIN.derived_by(|saved, g| {
        let [_, y] = operands(saved);
        vec![Some(g * (y + 1.0))]
    });
    let y = x.apply(ExpM1);
    y.composite(&EXP_M1, &[x, y])
}

fn variance(call: &Call) -> Outcome<Value> {
    let x = call.input(0)?;
    let mut axes = distinct_axes(call.ints("axes").ok_or("it has no `axes`")?, x.rank())?;
    axes.sort_unstable();
    let count = axes.iter().map(|&axis| x.dims[axis]).product::<usize>() as f64;
    let freedom = Var::constant(count) - call.number("correction", 0.0);
    let squares = (x.float()? - mean(x.float()?, &axes)).apply(Square);
    x.like(sum(squares, &axes) / freedom)?.reshape(&reduced_shape(call, x, &axes))
}

/// A vector of `length` sums, to which each element is added at its index.
fn sum_by_index(call: &Call) -> Outcome<Value> {
    let (terms, length) = (call.input(0)?, call.positive("length")?);
    let indices = call.input(1)?.ints()?;
    if indices.len() != terms.len() {
        return Err(format!("it has {} indices for {} terms", indices.len(), terms.len()));
    }
    let places = Value::integers(ElementType::I64, &[terms.len()], |at| {
        let outside = || format!("the index {} is outside a length of {length}", indices[at]);
        Ok(position(indices[at], length).ok_or_else(outside)? as i128)
    })?;
    sums(&terms.reshape(&[terms.len()])?, length, places.ints()?.iter().copied())?
        .reshape(&[length])
}
