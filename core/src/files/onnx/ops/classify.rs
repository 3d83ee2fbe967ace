//! Tests for NaN and for infinity.

use super::Takes::Int;
use super::{Call, ElementType, Operator, Outcome, Value, op};
use crate::files::onnx::value::{Body, Origin};
use crate::graph::{Elementwise, Reduction, StandIn, Var};
use crate::models::tensor::not;

pub(super) const OPERATORS: &[Operator] = &[
    op("IsNaN", 1, is_nan),
    op("IsInf", 1, is_inf).with(&[Int("detect_negative"), Int("detect_positive")]),
];

/// A test of what a scalar holds. No real number passes it, and an undefined one stays undefined.
#[derive(Debug)]
struct IsNaN;

impl StandIn for IsNaN {
    fn name(&self) -> &'static str {
        "a test for NaN"
    }

    fn departures(&self, _: &[Vec<[f64; 2]>], len: usize) -> Vec<f64> {
        vec![0.0; len]
    }

    fn compute(&self, inputs: &[&[f32]], out: &mut [f32]) {
        out.iter_mut().zip(inputs[0]).for_each(|(out, x)| *out = x.is_nan().into());
    }
}

fn is_nan(call: &Call) -> Outcome<Value> {
    let x = call.input(0)?;
    if let Body::Known(data) = &x.body {
        let floats = data.rounded::<f64>();
        return Value::truths(&x.dims, |i| floats[i].is_nan());
    }
    if let Some(origin) = &x.origin
        && let Origin::Softmax(scores, axis) = **origin
    {
        let peak = scores.reduce(Reduction::Peak, axis..axis + 1).apply(Elementwise::Abs);
        let masked = not(Var::constant(f64::INFINITY).greater(peak)).broadcast(&x.dims);
        return Ok(Value::graph(ElementType::Bool, masked)?
            .with_origin(Origin::MaskedRows(origin.clone())));
    }
    let x = x.float()?;
    Value::graph(ElementType::Bool, x.greater(f64::INFINITY).stand_in(IsNaN, &[x]))
}

/// The same for an infinity, which in the reals is one that was stored.
#[derive(Debug)]
struct IsInf([bool; 2]);

impl StandIn for IsInf {
    fn name(&self) -> &'static str {
        "a test for infinity"
    }

    fn departures(&self, _: &[Vec<[f64; 2]>], len: usize) -> Vec<f64> {
        vec![0.0; len]
    }

    fn compute(&self, inputs: &[&[f32]], out: &mut [f32]) {
        // The inputs say where the value is above −∞ and where it is below ∞, or are NaN.
        for (i, out) in out.iter_mut().enumerate() {
            *out = (0..2).any(|side| self.0[side] && inputs[side][i] == 0.0).into();
        }
    }
}

fn is_inf(call: &Call) -> Outcome<Value> {
    let x = call.input(0)?;
    if x.is_empty() {
        return Value::empty(ElementType::Bool, &x.dims);
    }
    let x = x.float()?;
    let detects = ["detect_negative", "detect_positive"].map(|name| call.int(name) != Some(0));
    let inside = [x.greater(f64::NEG_INFINITY), Var::constant(f64::INFINITY).greater(x)];
    let [low, high] = [0, 1].map(|side| inside[side].select(0.0, f64::from(detects[side])));
    Value::graph(ElementType::Bool, (low + high).stand_in(IsInf(detects), &inside))
}
