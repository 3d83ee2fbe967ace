//! Operators that pick elements by integer indices.

use super::Takes::Int;
use super::cast::cast;
use super::logic::choose;
use super::{Call, ElementType, Operator, Outcome, Value, allowance, op};
use crate::files::onnx::arrange::{around, strides};
use crate::files::onnx::value::position;
use crate::graph::Var;

pub(super) const OPERATORS: &[Operator] = &[
    op("Gather", 2, |c| gather(c.input(0)?, c.axis(0)?, &indices(c)?))
        .with(&[Int("axis")])
        .moving(),
    op("GatherElements", 2, gather_elements).with(&[Int("axis")]).moving(),
    op("GatherND", 2, gather_nd).with(&[Int("batch_dims")]).moving(),
    op("Compress", 2, compress).with(&[Int("axis")]).moving(),
    op("NonZero", 1, non_zero),
    op("ReverseSequence", 2, reverse_sequence)
        .with(&[Int("batch_axis"), Int("time_axis")])
        .moving(),
    op("Trilu", 2, trilu).with(&[Int("upper")]).moving(),
];

/// The second input, as a constant if it can be one: a computed index reads all its candidates.
pub(super) fn indices(call: &Call) -> Outcome<Value> {
    match call.input(1)? {
        given if given.element.is_integer() => call.evaluated(given),
        other => Err(format!("integers were expected, not {}", other.element)),
    }
}

fn checked(index: i64, length: usize) -> Outcome<usize> {
    position(index, length)
        .ok_or_else(|| format!("the index {index} is outside an axis of length {length}"))
}

/// Computed `indices`, with the negative ones counted from the end of `length`.
pub(super) fn from_start(indices: &Value, length: usize) -> Outcome<Var> {
    let at = indices.var()?;
    if at.extent()[0] >= 0.0 {
        return Ok(at);
    }
    Ok(Var::constant(-0.5).greater(at).select((at + length as f64).whole(), at).whole())
}

/// The same, and undefined where they are outside that axis.
pub(super) fn places(indices: &Value, length: usize) -> Outcome<Value> {
    let confined = indices.var()?.confined([-(length as i128), length as i128 - 1]);
    indices.like(from_start(&indices.like(confined)?, length)?)
}

/// The elements of `x` at computed `places` along `axis`. Those have the shape [outer, count, inner],
/// or length 1 in place of the first or the last.
fn chosen(x: &Value, axis: usize, places: &Value) -> Outcome<Value> {
    let [outer, length, inner] = around(&x.dims, axis);
    x.like(x.reshape(&[outer, 1, length, inner])?.var()?.chosen(2, places.var()?.unsqueeze(2)))
}

/// Replaces `axis` by the axes of `indices`.
pub(super) fn gather(x: &Value, axis: usize, indices: &Value) -> Outcome<Value> {
    let dims = [&x.dims[..axis], &indices.dims, &x.dims[axis + 1..]].concat();
    match indices.folded() {
        Some(all) => x.take(axis, all.len(), |at| checked(all[at], x.dims[axis])),
        None => chosen(x, axis, &places(indices, x.dims[axis])?.reshape(&[1, indices.len(), 1])?),
    }?
    .reshape(&dims)
}

/// The axis of `GatherElements` or `ScatterElements`, once its indices are seen to fit.
pub(super) fn axis_of_elements(call: &Call) -> Outcome<usize> {
    let (x, indices, along) = (call.input(0)?, call.input(1)?, call.axis(0)?);
    let fits = |axis| axis == along || indices.dims[axis] <= x.dims[axis];
    if indices.rank() != x.rank() || !(0..x.rank()).all(fits) {
        return Err(format!("indices of shape {:?} do not fit shape {:?}", indices.dims, x.dims));
    }
    Ok(along)
}

/// The element of `x` that each of those `indices` names.
pub(super) fn named_elements(x: &Value, along: usize, indices: &Value) -> Outcome<Value> {
    let (strides, dims, indices) = (strides(&x.dims), &indices.dims, indices.ints()?);
    Value::integers(ElementType::I64, dims, |at| {
        let (mut rest, mut source) = (at, checked(indices[at], x.dims[along])? * strides[along]);
        for axis in (0..dims.len()).rev() {
            source += if axis == along { 0 } else { rest % dims[axis] * strides[axis] };
            rest /= dims[axis];
        }
        Ok(source as i128)
    })
}

fn gather_elements(call: &Call) -> Outcome<Value> {
    let (x, along, indices) = (call.input(0)?, axis_of_elements(call)?, indices(call)?);
    if indices.folded().is_some() {
        return gather(&x.reshape(&[x.len()])?, 0, &named_elements(x, along, &indices)?);
    }
    let mut others = (0..x.rank()).filter(|&axis| axis != along);
    let x = others.try_fold(x.clone(), |x, axis| x.span(axis, 0, indices.dims[axis], 1))?;
    let places = places(&indices, x.dims[along])?.reshape(&around(&indices.dims, along))?;
    chosen(&x, along, &places)?.reshape(&indices.dims)
}

/// The data of `GatherND` or `ScatterND`, and its tuples of indices.
pub(super) struct Rows {
    /// [batches, rows, width]
    pub data: Value,
    /// [batches, count, 1]: the row of its batch that each tuple names.
    pub named: Value,
    /// The shape of those rows together.
    pub dims: Vec<usize>,
}

pub(super) fn rows(call: &Call, batch: usize) -> Outcome<Rows> {
    let (x, indices) = (call.input(0)?, indices(call)?);
    let fits = |&(&depth, tuples): &(&usize, &[usize])| {
        depth > 0
            && batch <= tuples.len()
            && batch + depth <= x.rank()
            && tuples[..batch] == x.dims[..batch]
    };
    let (&depth, tuples) = (indices.dims.split_last().filter(fits)).ok_or_else(|| {
        format!("indices of shape {:?} do not fit shape {:?}", indices.dims, x.dims)
    })?;
    let (lengths, row) = x.dims[batch..].split_at(depth);
    let [batches, count, rows, width] =
        [&tuples[..batch], &tuples[batch..], lengths, row].map(|dims| dims.iter().product());
    let named = match indices.folded() {
        Some(all) => Value::integers(ElementType::I64, &[batches, count, 1], |at| {
            let mut steps = all[at * depth..].iter().zip(lengths);
            steps.try_fold(0, |row, (&index, &length)| {
                Ok(row * length as i128 + checked(index, length)? as i128)
            })
        })?,
        None => {
            let (all, mut row) = (indices.reshape(&[batches, count, depth])?, Var::constant(0.0));
            for (k, &length) in lengths.iter().enumerate() {
                let own = places(&all.span(2, k, 1, 1)?, length)?.var()?;
                row = if k == 0 { own } else { ((row * length as f64).whole() + own).whole() };
            }
            Value::graph(ElementType::I64, row)?
        }
    };
    Ok(Rows { data: x.reshape(&[batches, rows, width])?, named, dims: [tuples, row].concat() })
}

fn gather_nd(call: &Call) -> Outcome<Value> {
    let batch =
        call.int("batch_dims").unwrap_or(0).try_into().map_err(|_| "`batch_dims` is negative")?;
    let Rows { data, named, dims } = rows(call, batch)?;
    let Some(all) = named.folded() else { return chosen(&data, 1, &named)?.reshape(&dims) };
    let ([batches, rows, width], count) = (around(&data.dims, 1), named.dims[1]);
    let matrix = data.reshape(&[batches * rows, width])?;
    matrix.take(0, all.len(), |at| Ok(at / count * rows + all[at] as usize))?.reshape(&dims)
}

/// The positions at which `x` is not 0.
fn where_true(x: &Value) -> Outcome<Vec<usize>> {
    allowance::spend(&x.dims)?;
    Ok((0..).zip(x.ints()?).filter(|(_, holds)| **holds != 0).map(|(at, _)| at).collect())
}

fn compress(call: &Call) -> Outcome<Value> {
    let (x, kept) = (call.input(0)?, where_true(call.input(1)?)?);
    let (x, axis) = match call.int("axis") {
        Some(axis) => (x.clone(), x.axis(axis)?),
        None => (x.reshape(&[x.len()])?, 0),
    };
    x.take(axis, kept.len(), |at| checked(kept[at] as i64, x.dims[axis]))
}

fn non_zero(call: &Call) -> Outcome<Value> {
    let x = call.evaluated(&cast(call, call.input(0)?, ElementType::Bool)?)?;
    let (found, strides) = (where_true(&x)?, strides(&x.dims));
    Value::integers(ElementType::I64, &[x.rank(), found.len()], |at| {
        let axis = at / found.len();
        Ok((found[at % found.len()] / strides[axis] % x.dims[axis]) as i128)
    })
}

fn reverse_sequence(call: &Call) -> Outcome<Value> {
    let x = call.input(0)?;
    let axes = [("batch_axis", 1), ("time_axis", 0)].map(|(name, or)| call.int(name).unwrap_or(or));
    let (Some(&[a, b]), [0, 1] | [1, 0]) = (x.dims.first_chunk(), axes) else {
        return Err("its batch and its time must be its first two axes".into());
    };
    let (batch, time) = (axes[0] as usize, axes[1] as usize);
    let lengths = call.input(1)?.reshape(&[x.dims[batch]])?;
    let (lengths, slices) = (lengths.ints()?, x.reshape(&[a * b, x.dims[2..].iter().product()])?);
    let source = |at: usize| {
        let mut place = [at / b, at % b];
        let length = lengths[place[batch]];
        if !(0..=x.dims[time] as i64).contains(&length) {
            return Err(format!("a length of {length} does not fit shape {:?}", x.dims));
        }
        place[time] = (length as usize).checked_sub(place[time] + 1).unwrap_or(place[time]);
        Ok(place[0] * b + place[1])
    };
    slices.take(0, a * b, source)?.reshape(&x.dims)
}

fn trilu(call: &Call) -> Outcome<Value> {
    let (x, diagonal) = (call.input(0)?, call.optional(1).map_or(Ok(0), Value::int)?);
    let &[rows, cols] = x.dims.last_chunk().ok_or("its input has fewer than 2 axes")?;
    let is_upper = call.int("upper") != Some(0);
    let kept = Value::truths(&[rows, cols], |at| {
        let own = (at % cols) as i64 - (at / cols) as i64;
        if is_upper { own >= diagonal } else { own <= diagonal }
    })?;
    choose(&kept, x, &Value::number(x.element, 0.0)?)
}
