//! Products and convolutions of quantized integers.

use super::Takes::{self, Int};
use super::arithmetic::{add, sub};
use super::cast::cast;
use super::linear::matmul;
use super::quantize::codes_of;
use super::sliding::{window_and, windows};
use super::{Call, ElementType, Operator, Outcome, Value, op};
use crate::files::onnx::arrange::with_length;
use crate::models::nn::conv::convolve;

pub(super) const OPERATORS: &[Operator] = &[
    op("MatMulInteger", 4, |c| product(c, [0, 2], [1, 3])),
    op("QLinearMatMul", 8, |c| {
        requantized(c, &product(c, [0, 2], [3, 5])?, [by_rows(c.input(1)?)?, c.input(4)?.clone()])
    }),
    op("ConvInteger", 4, |c| convolution(c, [0, 2], [1, 3])).with(window_and!(Int("group"))),
    op("QLinearConv", 9, linear_convolution).with(window_and!(Int("group"))),
];

/// The inputs that hold some codes and their zero point.
type Operand = [usize; 2];

/// The codes less their zero point, which `arranged` makes ready to broadcast against them.
fn steps(
    call: &Call,
    [codes, zero]: Operand,
    arranged: impl FnOnce(&Value) -> Outcome<Value>,
) -> Outcome<Value> {
    let codes = call.input(codes)?;
    if !matches!(codes.element, ElementType::Int(8) | ElementType::Uint(8)) {
        return Err(format!("codes of type {} are not supported", codes.element));
    }
    let wide = cast(call, codes, ElementType::I32)?;
    let Some(zero) = call.optional(zero) else { return Ok(wide) };
    codes.expect_like(zero)?;
    sub(&wide, &cast(call, &arranged(zero)?, ElementType::I32)?)?.broadcast(&codes.dims)
}

/// A vector has one number for each row.
fn by_rows(each: &Value) -> Outcome<Value> {
    match each.dims[..] {
        [1] => each.reshape(&[]),
        [rows] => each.reshape(&[rows, 1]),
        _ => Ok(each.clone()),
    }
}

/// `each` along the first of `rank` axes.
fn by_channels(each: &Value, rank: usize) -> Outcome<Value> {
    each.reshape(&with_length(&vec![1; rank.max(1)], 0, each.len()))
}

fn product(call: &Call, a: Operand, b: Operand) -> Outcome<Value> {
    matmul(&steps(call, a, by_rows)?, &steps(call, b, |zero| Ok(zero.clone()))?)
}

fn convolution(call: &Call, images: Operand, kernels: Operand) -> Outcome<Value> {
    let x = steps(call, images, |zero| zero.reshape(&[]))?;
    let weights = steps(call, kernels, |zero| by_channels(zero, x.rank()))?;
    let (_, windows) = windows(call, Some(&weights))?;
    let groups = call.int("group").map_or(Ok(1), |_| call.positive("group"))?;
    Value::computed(ElementType::I32, convolve(x.var()?, weights.var()?, None, &windows, groups))
}

fn linear_convolution(call: &Call) -> Outcome<Value> {
    let mut sums = convolution(call, [0, 2], [3, 5])?;
    let rank = sums.rank() - 1;
    if let Some(bias) = call.optional(8) {
        sums = add(&sums, &by_channels(bias, rank)?)?;
    }
    requantized(call, &sums, [call.input(1)?.reshape(&[])?, by_channels(call.input(4)?, rank)?])
}

/// The codes of `sums` of products, whose factors had these `scales`.
fn requantized(call: &Call, sums: &Value, [a, b]: [Value; 2]) -> Outcome<Value> {
    let (scale, zero) = (call.input(6)?.reshape(&[])?, call.input(7)?.reshape(&[])?);
    let steps = sums.var()? * (a.float()? * b.float()? / scale.float()?);
    codes_of(steps, Some(zero.var()?), zero.element)
}
