//! Padding.

use super::Takes::{Float, Ints, Word};
use super::cast::float_as;
use super::{Call, Operator, Outcome, Value, allowance, op};
use crate::files::onnx::arrange::with_length;
use crate::files::onnx::value::distinct_axes;

pub(super) const OPERATORS: &[Operator] = &[
    op("Pad", 4, pad)
        .with(&[
            Word("mode", &["constant", "reflect", "edge", "wrap"]),
            Ints("pads"),
            Float("value"),
        ])
        .moving(),
    op("CenterCropPad", 2, centre).with(&[Ints("axes")]).moving(),
];

/// An odd element is cut from the end, or added there.
fn centre(call: &Call) -> Outcome<Value> {
    let (x, lengths) = (call.input(0)?, allowance::shape(call.input(1)?.ints()?)?);
    let all = || Ok((0..x.rank()).collect());
    let axes = call.ints("axes").map_or_else(all, |axes| distinct_axes(axes, x.rank()))?;
    if axes.len() != lengths.len() {
        return Err(format!("it has {} lengths for {} axes", lengths.len(), axes.len()));
    }
    let zero = Value::number(x.element, 0.0)?;
    axes.into_iter().zip(lengths).try_fold(x.clone(), |x, (axis, length)| {
        match length.checked_sub(x.dims[axis]) {
            Some(more) => extend(&x, axis, [more / 2, more.div_ceil(2)], "constant", &zero),
            None => x.span(axis, (x.dims[axis] - length) / 2, length, 1),
        }
    })
}

fn pad(call: &Call) -> Outcome<Value> {
    let (mut x, pads) = (call.input(0)?.clone(), call.list("pads", 1)?.ok_or("it has no pads")?);
    let axes = match call.optional(3) {
        Some(axes) => distinct_axes(axes.ints()?, x.rank())?,
        None => (0..x.rank()).collect(),
    };
    if pads.len() != 2 * axes.len() {
        return Err(format!("it has {} pads for {} axes", pads.len(), axes.len()));
    }
    let fill = match call.optional(2).filter(|fill| !fill.is_empty()) {
        Some(fill) => fill.reshape(&[])?,
        None => float_as(call, call.float("value").unwrap_or(0.0), x.element)?,
    };
    for (i, &axis) in axes.iter().enumerate() {
        let sides = [pads[i], pads[i + axes.len()]];
        let [cut, cut_end] = sides.map(|pad| pad.min(0).unsigned_abs() as usize);
        let kept = x.dims[axis].checked_sub(cut.saturating_add(cut_end));
        let kept = kept.ok_or_else(|| {
            format!("axis {axis} of shape {:?} is too short for pads {sides:?}", x.dims)
        })?;
        x = x.span(axis, cut, kept, 1)?;
        if sides.iter().any(|&pad| pad > 0) {
            let [before, after] = sides.map(|pad| allowance::count(&[pad.max(0) as usize]));
            let sides = [before?, after?];
            x = extend(&x, axis, sides, call.text("mode").unwrap_or("constant"), &fill)?;
        }
    }
    Ok(x)
}

/// `x` with more positions before and after `axis`.
pub(super) fn extend(
    x: &Value,
    axis: usize,
    [before, after]: [usize; 2],
    mode: &str,
    fill: &Value,
) -> Outcome<Value> {
    if mode == "constant" {
        let filled = |length| fill.broadcast(&with_length(&x.dims, axis, length));
        return Value::concat(&[&filled(before)?, x, &filled(after)?], axis);
    }
    let last = x.dims[axis].checked_sub(1).ok_or("an empty axis has nothing to repeat")? as i64;
    x.take(axis, before + x.dims[axis] + after, |at| {
        let at = at as i64 - before as i64;
        Ok(match mode {
            "edge" => at.clamp(0, last),
            "wrap" => at.rem_euclid(last + 1),
            "symmetric" => at.rem_euclid(2 * last + 2).min((-1 - at).rem_euclid(2 * last + 2)),
            _ => last - (at.rem_euclid((2 * last).max(1)) - last).abs(),
        } as usize)
    })
}
