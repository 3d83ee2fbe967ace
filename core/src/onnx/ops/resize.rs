//! Resizing by the nearest element, or linearly. Positions are exact fractions.

use super::Takes::{Float, Int, Ints, Only, Word};
use super::{Operator, op};
use crate::onnx::arrange::with_length;
use crate::onnx::call::Call;
use crate::onnx::value::{Value, distinct_axes};
use crate::onnx::{ElementType, Outcome, allowance};

pub(super) const OPERATORS: &[Operator] = &[op("Resize", 4, resize).with(&[
    Word("mode", &["nearest", "linear"]),
    Word(TRANSFORMATION, &["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"]),
    Word("nearest_mode", &["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]),
    Word("keep_aspect_ratio_policy", &["stretch"]),
    Ints("axes"),
    Only("antialias", 0),
    // These make no difference in the modes above.
    Int("exclude_outside"),
    Float("cubic_coeff_a"),
    Float("extrapolation_value"),
])];

const TRANSFORMATION: &str = "coordinate_transformation_mode";

fn resize(call: &Call) -> Outcome<Value> {
    let x = call.input(0)?;
    if call.opset < 11 || x.is_empty() {
        return Err("it is not supported before opset 11, or for an empty tensor".into());
    }
    let all = || Ok((0..x.rank()).collect());
    let axes = call.ints("axes").map_or_else(all, |axes| distinct_axes(axes, x.rank()))?;
    let lengths = lengths(call, &axes)?;
    let mut changed = axes.into_iter().zip(lengths).filter(|&(axis, to)| x.dims[axis] != to).rev();
    changed.try_fold(x.clone(), |x, (axis, length)| along(call, &x, axis, length))
}

/// The new length of each of `axes`.
fn lengths(call: &Call, axes: &[usize]) -> Outcome<Vec<usize>> {
    let (x, sizes) = (call.input(0)?, call.optional(3).filter(|sizes| !sizes.is_empty()));
    if sizes.map_or_else(|| call.input(2), Ok)?.len() != axes.len() {
        return Err(format!("it needs a scale or a size for each of {} axes", axes.len()));
    }
    if let Some(sizes) = sizes {
        return allowance::shape(sizes.ints()?);
    }
    let scaled = |(&scale, &axis): (&f64, &usize)| match scale * x.dims[axis] as f64 {
        length if length >= 1.0 && length.fract() == 0.0 => Ok(length as i64),
        // Runtimes differ on where the elements then lie.
        length => Err(format!("a scale that gives the length {length} is not supported")),
    };
    allowance::shape(&call.constant(2)?.iter().zip(axes).map(scaled).collect::<Outcome<Vec<_>>>()?)
}

fn along(call: &Call, x: &Value, axis: usize, length: usize) -> Outcome<Value> {
    let (old, new) = (x.dims[axis] as i128, length as i128);
    // New position i lies at (step · i + start) / whole, or at the end that it would be beyond.
    let (step, start, whole) = match call.text(TRANSFORMATION) {
        Some("align_corners" | "pytorch_half_pixel") if new == 1 => (0, 0, 1),
        Some("align_corners") => (old - 1, 0, new - 1),
        Some("asymmetric") => (old, 0, new),
        _ => (2 * old, old - new, 2 * new),
    };
    let place = |at: usize| (step * at as i128 + start).clamp(0, (old - 1) * whole);
    // The element that each position rounds down to, after adding `bias` / (2 · whole).
    let taken =
        |bias: i128| x.take(axis, length, |at| Ok(((2 * place(at) + bias) / (2 * whole)) as usize));
    if call.text("mode") != Some("linear") {
        return taken(match call.text("nearest_mode") {
            Some("floor") => 0,
            Some("ceil") => 2 * whole - 1,
            Some("round_prefer_ceil") => whole,
            _ => whole - 1,
        });
    }
    // Runtimes compute the positions in floats, which are exact if the scale is a power of two.
    let (fine, coarse) = (step.min(whole).max(1), step.max(whole));
    let has_exact_positions = coarse % fine == 0 && (coarse / fine).count_ones() == 1;
    let dims = with_length(&vec![1; x.rank()], axis, length);
    let weights = |parts: fn(i128, i128) -> i128| -> Outcome<_> {
        let parts =
            Value::integers(ElementType::I64, &dims, |at| Ok(parts(place(at) % whole, whole)))?;
        let weights =
            parts.var()? / Value::integers(ElementType::I64, &[], |_| Ok(whole))?.var()?;
        Ok(if has_exact_positions { weights } else { weights.by_own_formula() })
    };
    let (below, above) = (taken(0)?.float()?, taken(2 * whole - 1)?.float()?);
    x.like(below * weights(|past, whole| whole - past)? + above * weights(|past, _| past)?)
}
