//! Operators that change a shape, or cut and join along axes.

use super::Takes::{Float, Int, Ints, Word};
use super::{ANY, Call, Operator, Outcome, Value, allowance, op, ops};
use crate::files::onnx::arrange::{common_shape, with_length};
use crate::files::onnx::value::distinct_axes;
use crate::graph::Property::RepeatsOperands;

pub(super) const OPERATORS: &[Operator] = &[
    ops("Dropout", [3, 2], dropout).with(&[Int("seed"), Float("ratio")]).moving(),
    op("Reshape", 2, reshape).with(&[Int("allowzero")]).moving(),
    op("Flatten", 1, flatten).with(&[Int("axis")]).moving(),
    op("Squeeze", 2, squeeze).with(&[Ints("axes")]).moving(),
    op("Unsqueeze", 2, unsqueeze).with(&[Ints("axes")]).moving(),
    op("Transpose", 1, transpose).with(&[Ints("perm")]).moving(),
    op("Expand", 2, expand).moving(),
    op("Tile", 2, tile).moving(),
    op("Concat", ANY, concat).having(&[RepeatsOperands]).with(&[Int("axis")]).moving(),
    ops("Split", [2, ANY], split).with(&[Int("axis"), Int("num_outputs"), Ints("split")]).moving(),
    op("Slice", 5, slice).with(&[Ints("starts"), Ints("ends"), Ints("axes")]).moving(),
    op("DepthToSpace", 1, depth_to_space)
        .with(&[Int("blocksize"), Word("mode", &["DCR", "CRD"])])
        .moving(),
    op("SpaceToDepth", 1, space_to_depth).with(&[Int("blocksize")]).moving(),
];

fn dropout(call: &Call) -> Outcome<Vec<Value>> {
    let x = call.input(0)?;
    if call.optional(2).map(Value::int).transpose()?.is_some_and(|training| training != 0) {
        return Err("`training_mode` is not supported: export the model in evaluation mode".into());
    }
    let mask = call.wants(1).then(|| Value::truths(&x.dims, |_| true)).transpose()?;
    Ok([x.clone()].into_iter().chain(mask).collect())
}

fn reshape(call: &Call) -> Outcome<Value> {
    let (x, asked) = (call.input(0)?, call.input(1)?.ints()?);
    allowance::check_rank(asked.len())?;
    let refusal = || format!("shape {:?} cannot be reshaped to {asked:?}", x.dims);
    let free = asked.iter().position(|&length| length == -1);
    let length = |(axis, &length): (usize, &i64)| match length {
        0 if !call.flag("allowzero") => x.dims.get(axis).copied(),
        _ if Some(axis) == free => Some(1),
        _ => length.try_into().ok(),
    };
    let mut dims =
        asked.iter().enumerate().map(length).collect::<Option<Vec<_>>>().ok_or_else(refusal)?;
    if let Some(free) = free {
        dims[free] = x.len().checked_div(allowance::count(&dims)?).ok_or_else(refusal)?;
    }
    if allowance::count(&dims)? == x.len() { x.reshape(&dims) } else { Err(refusal()) }
}

fn flatten(call: &Call) -> Outcome<Value> {
    let (x, axis) = (call.input(0)?, call.int("axis").unwrap_or(1));
    let (outer, inner) =
        x.dims.split_at(if axis == x.rank() as i64 { x.rank() } else { x.axis(axis)? });
    x.reshape(&[outer.iter().product(), inner.iter().product()])
}

fn squeeze(call: &Call) -> Outcome<Value> {
    let x = call.input(0)?;
    if call.optional(1).is_some_and(Value::is_empty) && x.dims.contains(&1) {
        return Err("an empty input of axes is not supported, because ONNX Runtime then removes \
                    every axis of length 1, and ONNX none: name the axes, or leave the input out"
            .into());
    }
    // An empty attribute counts as none.
    let axes = call.list("axes", 1)?.filter(|axes| !axes.is_empty());
    let axes = axes.map(|axes| distinct_axes(axes, x.rank())).transpose()?;
    if let Some(axis) = axes.iter().flatten().find(|&&axis| x.dims[axis] != 1) {
        return Err(format!("axis {axis} of shape {:?} does not have length 1", x.dims));
    }
    let stays =
        |axis: &usize| axes.as_ref().map_or(x.dims[*axis] != 1, |axes| !axes.contains(axis));
    x.reshape(&(0..x.rank()).filter(stays).map(|axis| x.dims[axis]).collect::<Vec<_>>())
}

fn unsqueeze(call: &Call) -> Outcome<Value> {
    let (x, axes) = (call.input(0)?, call.list("axes", 1)?.ok_or("it has no axes")?);
    allowance::check_rank(x.rank() + axes.len())?;
    let (mut axes, mut dims) = (distinct_axes(axes, x.rank() + axes.len())?, x.dims.clone());
    axes.sort_unstable();
    axes.into_iter().for_each(|axis| dims.insert(axis, 1));
    x.reshape(&dims)
}

fn transpose(call: &Call) -> Outcome<Value> {
    let x = call.input(0)?;
    let reversed = || Ok((0..x.rank()).rev().collect());
    x.permute(&call.ints("perm").map_or_else(reversed, |order| distinct_axes(order, x.rank()))?)
}

fn expand(call: &Call) -> Outcome<Value> {
    let (x, asked) = (call.input(0)?, allowance::shape(call.input(1)?.ints()?)?);
    x.broadcast(&common_shape([&x.dims, &asked])?)
}

fn tile(call: &Call) -> Outcome<Value> {
    let (x, repeats) = (call.input(0)?, allowance::shape(call.input(1)?.ints()?)?);
    if repeats.len() != x.rank() {
        return Err(format!("shape {:?} cannot be repeated {repeats:?} times", x.dims));
    }
    let dims: Vec<usize> =
        x.dims.iter().zip(&repeats).map(|(n, &times)| n.saturating_mul(times)).collect();
    allowance::count(&dims)?;
    (0..x.rank()).filter(|&axis| repeats[axis] != 1).try_fold(x.clone(), |x, axis| {
        let [outer, inner] = [&x.dims[..axis], &x.dims[axis..]].map(|dims| dims.iter().product());
        let repeated = x.reshape(&[outer, 1, inner])?.broadcast(&[outer, repeats[axis], inner])?;
        repeated.reshape(&with_length(&x.dims, axis, dims[axis]))
    })
}

fn concat(call: &Call) -> Outcome<Value> {
    let parts = call.all_inputs()?;
    Value::concat(&parts, parts[0].axis(call.int("axis").ok_or("it has no `axis`")?)?)
}

fn split(call: &Call) -> Outcome<Vec<Value>> {
    let (x, parts) = (call.input(0)?, call.output_names.len());
    let axis = call.axis(0)?;
    let whole = x.dims[axis];
    let lengths: Vec<i64> = match call.list("split", 1)? {
        Some(lengths) => lengths.iter().copied().take(parts + 1).collect(),
        None => {
            let each = whole.div_ceil(parts.max(1));
            (0..parts).map(|part| whole.saturating_sub(part * each).min(each) as i64).collect()
        }
    };
    if lengths.len() != parts || call.int("num_outputs").is_some_and(|n| n != parts as i64) {
        return Err(format!(
            "axis {axis} of shape {:?} cannot be split into these {parts} outputs",
            x.dims
        ));
    }
    cut(x, axis, &lengths)
}

/// Parts of these `lengths` along `axis`.
pub(super) fn cut(x: &Value, axis: usize, lengths: &[i64]) -> Outcome<Vec<Value>> {
    let total = lengths.iter().try_fold(0_usize, |sum, &n| sum.checked_add(n.try_into().ok()?));
    if total != Some(x.dims[axis]) {
        let parts = lengths.len();
        return Err(format!(
            "axis {axis} of shape {:?} cannot be split into these {parts} parts",
            x.dims
        ));
    }
    allowance::spend(&[lengths.len()])?;
    by_halves(x, axis, lengths)
}

/// The gradient of each part is padded to the whole that it was cut from. So many parts are cut in
/// halves first, or their cost would be quadratic.
fn by_halves(x: &Value, axis: usize, lengths: &[i64]) -> Outcome<Vec<Value>> {
    const FEW: usize = 8;
    let (mut parts, mut start) = (Vec::new(), 0);
    for group in lengths.chunks(if lengths.len() > FEW { lengths.len().div_ceil(2) } else { 1 }) {
        let length = group.iter().sum::<i64>() as usize;
        let own = x.span(axis, start, length, 1)?;
        parts.extend(if group.len() > 1 { by_halves(&own, axis, group)? } else { vec![own] });
        start += length;
    }
    Ok(parts)
}

fn slice(call: &Call) -> Outcome<Value> {
    let mut x = call.input(0)?.clone();
    let (starts, ends) =
        call.list("starts", 1)?.zip(call.list("ends", 2)?).ok_or("it needs starts and ends")?;
    allowance::check_rank(starts.len())?;
    let first: Vec<i64> = (0..starts.len() as i64).collect();
    let axes = distinct_axes(call.list("axes", 3)?.unwrap_or(&first), x.rank())?;
    let steps = call.optional(4).map(Value::ints).transpose()?;
    if [ends.len(), axes.len(), steps.unwrap_or(starts).len()] != [starts.len(); 3] {
        return Err("its starts, ends, axes and steps differ in number".into());
    }
    for (i, axis) in axes.into_iter().enumerate() {
        let (length, step) = (x.dims[axis] as i64, steps.map_or(1, |steps| steps[i]));
        let [start, end] = [starts[i], ends[i]].map(|at| if at < 0 { at + length } else { at });
        let stride = step.unsigned_abs().min(length as u64) as usize;
        x = match step {
            0 => return Err("a step is 0".into()),
            _ if length == 0 => continue,
            1.. => {
                let (start, end) = (start.clamp(0, length) as usize, end.clamp(0, length) as usize);
                x.span(axis, start, end.saturating_sub(start).div_ceil(stride), stride)?
            }
            _ => {
                let (start, end) = (start.clamp(0, length - 1), end.clamp(-1, length - 1));
                let count = ((start - end).max(0) as usize).div_ceil(stride);
                x.take(axis, count, |at| Ok(start as usize - at * stride))?
            }
        };
    }
    Ok(x)
}

fn image(call: &Call) -> Outcome<([usize; 4], usize)> {
    let dims = &call.input(0)?.dims;
    let four = dims[..].try_into().map_err(|_| format!("shape {dims:?} does not have 4 axes"))?;
    Ok((four, call.positive("blocksize")?))
}

fn depth_to_space(call: &Call) -> Outcome<Value> {
    let ([n, c, h, w], b) = image(call)?;
    let blocks = match call.text("mode") {
        Some("CRD") => {
            call.input(0)?.reshape(&[n, c / b / b, b, b, h, w])?.permute(&[0, 1, 4, 2, 5, 3])
        }
        _ => call.input(0)?.reshape(&[n, b, b, c / b / b, h, w])?.permute(&[0, 3, 4, 1, 5, 2]),
    };
    blocks?.reshape(&[n, c / b / b, h * b, w * b])
}

fn space_to_depth(call: &Call) -> Outcome<Value> {
    let ([n, c, h, w], b) = image(call)?;
    let blocks =
        call.input(0)?.reshape(&[n, c, h / b, b, w / b, b])?.permute(&[0, 3, 5, 1, 2, 4])?;
    blocks.reshape(&[n, c * b * b, h / b, w / b])
}
