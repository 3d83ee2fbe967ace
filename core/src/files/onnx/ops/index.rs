//! Operators that pick elements by integer indices.

use super::Takes::{Int, Word};
use super::logic::choose;
use super::{Call, Operator, Outcome, Value, allowance, op};
use crate::files::onnx::arrange::strides;
use crate::files::onnx::value::position;

pub(super) const OPERATORS: &[Operator] = &[
    op("Gather", 2, |c| gather(c.input(0)?, c.axis(0)?, c.input(1)?)).with(&[Int("axis")]).moving(),
    op("GatherElements", 2, |c| c.input(0)?.pick(&c.input(1)?.dims, element_sources(c)?))
        .with(&[Int("axis")])
        .moving(),
    op("GatherND", 2, gather_nd).with(&[Int("batch_dims")]).moving(),
    op("ScatterElements", 3, scatter_elements)
        .with(&[Int("axis"), Word("reduction", &["none"])])
        .moving(),
    op("ScatterND", 3, scatter_nd).with(&[Word("reduction", &["none"])]).moving(),
    op("Compress", 2, compress).with(&[Int("axis")]).moving(),
    op("Trilu", 2, trilu).with(&[Int("upper")]).moving(),
];

fn checked(index: i64, length: usize) -> Outcome<usize> {
    position(index, length)
        .ok_or_else(|| format!("the index {index} is outside an axis of length {length}"))
}

/// Replaces `axis` by the axes of `indices`.
pub(super) fn gather(x: &Value, axis: usize, indices: &Value) -> Outcome<Value> {
    let (dims, indices) =
        ([&x.dims[..axis], &indices.dims, &x.dims[axis + 1..]].concat(), indices.ints()?);
    x.take(axis, indices.len(), |at| checked(indices[at], x.dims[axis]))?.reshape(&dims)
}

/// For each index of `GatherElements` or `ScatterElements`, the element of the data that it names.
fn element_sources<'a>(call: &Call<'a>) -> Outcome<impl Fn(usize) -> Outcome<usize> + use<'a>> {
    let (x, indices) = (call.input(0)?, call.input(1)?);
    let (along, strides) = (call.axis(0)?, strides(&x.dims));
    let fits = |axis| axis == along || indices.dims[axis] <= x.dims[axis];
    if indices.rank() != x.rank() || !(0..x.rank()).all(fits) {
        return Err(format!("indices of shape {:?} do not fit shape {:?}", indices.dims, x.dims));
    }
    let (dims, indices) = (&indices.dims, indices.ints()?);
    Ok(move |at: usize| {
        let (mut rest, mut source) = (at, checked(indices[at], x.dims[along])? * strides[along]);
        for axis in (0..dims.len()).rev() {
            source += if axis == along { 0 } else { rest % dims[axis] * strides[axis] };
            rest /= dims[axis];
        }
        Ok(source)
    })
}

/// The data of `GatherND` or `ScatterND` as a matrix, the row of it that each tuple of indices
/// names, and the shape of those rows together.
fn rows(call: &Call, batch: usize) -> Outcome<(Value, Vec<usize>, Vec<usize>)> {
    let (x, indices) = (call.input(0)?, call.input(1)?);
    let fits = |&(&depth, tuples): &(&usize, &[usize])| {
        depth > 0
            && batch <= tuples.len()
            && batch + depth <= x.rank()
            && tuples[..batch] == x.dims[..batch]
    };
    let (&depth, tuples) = (indices.dims.split_last().filter(fits)).ok_or_else(|| {
        format!("indices of shape {:?} do not fit shape {:?}", indices.dims, x.dims)
    })?;
    let (indexed, row) = x.dims.split_at(batch + depth);
    let in_each_batch: usize = tuples[batch..].iter().product();
    allowance::spend(&indices.dims)?;
    let named = indices.ints()?.chunks(depth).enumerate().map(|(at, tuple)| {
        let mut steps = tuple.iter().zip(&indexed[batch..]);
        steps.try_fold(at / in_each_batch, |row, (&index, &length)| {
            Ok(row * length + checked(index, length)?)
        })
    });
    let matrix = x.reshape(&[indexed.iter().product(), row.iter().product()])?;
    Ok((matrix, named.collect::<Outcome<_>>()?, [tuples, row].concat()))
}

fn gather_nd(call: &Call) -> Outcome<Value> {
    let batch =
        call.int("batch_dims").unwrap_or(0).try_into().map_err(|_| "`batch_dims` is negative")?;
    let (matrix, named, dims) = rows(call, batch)?;
    matrix.take(0, named.len(), |at| Ok(named[at]))?.reshape(&dims)
}

/// `old` with row `targets[i]` replaced by row `i` of `new`. Of two for one row, the later counts.
fn replace(old: &Value, new: &Value, targets: &[usize]) -> Outcome<Value> {
    let count = allowance::spend(&old.dims[..1])?;
    let mut sources: Vec<usize> = (0..count).collect();
    targets.iter().enumerate().for_each(|(at, &target)| sources[target] = count + at);
    Value::concat(&[old, new], 0)?.take(0, count, |row| Ok(sources[row]))
}

fn updates<'a>(call: &Call<'a>, dims: &[usize]) -> Outcome<&'a Value> {
    let updates = call.input(2)?;
    if updates.dims != dims {
        return Err(format!(
            "its updates have shape {:?}, but {dims:?} was expected",
            updates.dims
        ));
    }
    Ok(updates)
}

fn scatter_elements(call: &Call) -> Outcome<Value> {
    let (x, new) = (call.input(0)?, updates(call, &call.input(1)?.dims)?);
    let targets = (0..allowance::spend(&new.dims)?)
        .map(element_sources(call)?)
        .collect::<Outcome<Vec<_>>>()?;
    replace(&x.reshape(&[x.len()])?, &new.reshape(&[new.len()])?, &targets)?.reshape(&x.dims)
}

fn scatter_nd(call: &Call) -> Outcome<Value> {
    let (matrix, named, dims) = rows(call, 0)?;
    let new = updates(call, &dims)?.reshape(&[named.len(), matrix.dims[1]])?;
    replace(&matrix, &new, &named)?.reshape(&call.input(0)?.dims)
}

fn compress(call: &Call) -> Outcome<Value> {
    let (x, condition) = (call.input(0)?, call.input(1)?);
    let (x, axis) = match call.int("axis") {
        Some(axis) => (x.clone(), x.axis(axis)?),
        None => (x.reshape(&[x.len()])?, 0),
    };
    allowance::spend(&condition.dims)?;
    let kept: Vec<i64> =
        (0..).zip(condition.ints()?).filter(|(_, keep)| **keep != 0).map(|(at, _)| at).collect();
    x.take(axis, kept.len(), |at| checked(kept[at], x.dims[axis]))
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
