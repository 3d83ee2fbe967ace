//! Fourier transforms, as products with a matrix of cosines, and their windows.

use super::Takes::{Element, Int};
use super::arithmetic::mul;
use super::{Call, ElementType, Operator, Outcome, Takes, Value, allowance, op};
use crate::files::onnx::arrange::with_length;
use crate::graph::Elementwise::Sin;
use crate::graph::{Constant, Var};

pub(super) const OPERATORS: &[Operator] = &[
    op("DFT", 3, dft).with(&[Int("axis"), Int("inverse"), Int("onesided")]),
    op("STFT", 4, stft).with(&[Int("onesided")]),
    op("HannWindow", 1, |c| window(c, &[1.0, -1.0], 2.0)).with(WINDOW),
    op("HammingWindow", 1, |c| window(c, &[25.0, -21.0], 46.0)).with(WINDOW),
    op("BlackmanWindow", 1, |c| window(c, &[42.0, -50.0, 8.0], 100.0)).with(WINDOW),
];

const WINDOW: &[Takes] = &[Element("output_datatype"), Int("periodic")];

fn length_from(given: &Value) -> Outcome<usize> {
    match allowance::shape(&[given.int()?])?[0] {
        0 => Err("a length or a step is 0".into()),
        length => Ok(length),
    }
}

/// The cosines of `angle(i)` steps, where a right angle has `quarter` of them.
///
/// Each is ± a sine in the first quadrant, so that zeros and symmetries are exact.
fn cosines(quarter: usize, dims: &[usize], angle: impl Fn(usize) -> usize) -> Outcome<Var> {
    let step = Var::constant(Constant::pi() / (2 * quarter) as f64);
    let sines = (Var::positions(quarter + 1, 0, 1) * step).apply(Sin);
    let table = Value::graph(ElementType::F64, Var::concat(&[sines, -sines], 0))?;
    let source = |at| {
        let from_zero = (angle(at) % (4 * quarter)).abs_diff(2 * quarter);
        from_zero.abs_diff(quarter) + if from_zero < quarter { quarter + 1 } else { 0 }
    };
    table.pick(dims, |at| Ok(source(at)))?.var()
}

/// The transform of `length` along the last axis but one. The last holds one part or both.
fn transform(x: &Value, length: usize, is_inverse: bool, is_onesided: bool) -> Outcome<Value> {
    let (outer, &[given, parts @ (1 | 2)]) = x.dims.split_last_chunk().unwrap_or((&[], &[0; 2]))
    else {
        return Err(format!("the last axis of shape {:?} is neither real nor complex", x.dims));
    };
    let half = length / 2 + 1;
    let (read, count, made) = match (is_onesided, is_inverse) {
        (false, _) => (given.min(length), length, 2),
        (true, false) => (given.min(length), half, 2),
        (true, true) => (given.min(half), length, 1),
    };
    let mut terms = x.span(outer.len(), 0, read, 1)?.float()?;
    if made == 1 {
        // Each frequency but the first and the middle one stands for its mirror image too.
        let times = |k| if k == 0 || 2 * k == length { 1.0 } else { 2.0 };
        terms = terms * Value::numbers(x.element, &[read, 1], times)?.inner_var()?;
    }
    // Part q of iᵖ·exp(iφ) is cos(φ + (p − q)π/2).
    let matrix = cosines(length, &[read * parts, count * made], |at| {
        let (row, col) = (at / (count * made), at % (count * made));
        let turns = row / parts * (col / made) % length;
        4 * if is_inverse { turns } else { length - turns }
            + (4 + row % parts - col % made) * length
    })?;
    let y = terms.reshape(&[outer.iter().product(), read * parts]).matmul(matrix, [false; 2]);
    x.by_own_formula(if is_inverse { y / length as f64 } else { y })?
        .reshape(&[outer, &[count, made]].concat())
}

fn dft(call: &Call) -> Outcome<Value> {
    let (x, is_inverse, is_onesided) =
        (call.input(0)?, call.flag("inverse"), call.flag("onesided"));
    let default = call.int("axis").unwrap_or(if call.opset < 20 { 1 } else { -2 });
    let axis = x.axis(call.optional(2).map_or(Ok(default), Value::int)?)?;
    if axis + 1 == x.rank() || x.is_empty() {
        return Err(format!("shape {:?} has no signal along axis {axis}", x.dims));
    }
    let length = match call.optional(1) {
        Some(length) => length_from(length)?,
        None if is_inverse && is_onesided => (2 * (x.dims[axis] - 1)).max(1),
        None => x.dims[axis],
    };
    let mut order = Vec::from_iter(0..x.rank());
    order.swap(axis, x.rank() - 2);
    transform(&x.permute(&order)?, length, is_inverse, is_onesided)?.permute(&order)
}

fn stft(call: &Call) -> Outcome<Value> {
    let (signal, step, window) = (call.input(0)?, length_from(call.input(1)?)?, call.optional(2));
    // PyTorch exports a real signal with no last axis.
    let signal = match signal.dims[..] {
        [batch, samples] => signal.reshape(&[batch, samples, 1])?,
        [_, _, _] => signal.clone(),
        _ => return Err(format!("shape {:?} is not a batch of signals", signal.dims)),
    };
    let samples = signal.dims[1];
    let length = call.optional(3).map_or(Ok(window.map_or(samples, Value::len)), length_from)?;
    let room = samples.checked_sub(length).filter(|_| length > 0);
    let room = room.ok_or_else(|| format!("{samples} samples hold no frame of {length}"))?;
    let count = room / step + 1;
    let frames = signal
        .take(1, allowance::count(&[count, length])?, |at| Ok(at / length * step + at % length))?;
    let mut dims = with_length(&signal.dims, 1, count);
    dims.insert(2, length);
    let mut frames = frames.reshape(&dims)?;
    if let Some(window) = window {
        frames = mul(&frames, &window.reshape(&[length, 1])?)?;
    }
    transform(&frames, length, false, call.int("onesided") != Some(0))
}

/// Σ `terms[k]` · cos(2πkn / period), over `whole`.
fn window(call: &Call, terms: &[f64], whole: f64) -> Outcome<Value> {
    let length = length_from(call.input(0)?)?;
    let period = length - usize::from(call.int("periodic") == Some(0));
    let element = call.element("output_datatype").unwrap_or(ElementType::F32);
    if period == 0 || !matches!(element, ElementType::Float(_)) {
        return Err(format!("a window of {element} with the period {period} is not supported"));
    }
    let mut sum = Var::constant(terms[0]);
    for (k, &term) in terms.iter().enumerate().skip(1) {
        sum = sum + cosines(period, &[length], |n| 4 * k * n)? * term;
    }
    Value::number(element, 0.0)?.by_own_formula(sum / whole)
}
