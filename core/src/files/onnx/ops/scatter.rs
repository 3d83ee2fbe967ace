//! Operators that write elements at integer indices, or combine them with those that are there.

use super::Takes::{self, Int, Ints, Word};
use super::index::{Rows, axis_of_elements, indices, named_elements, places, rows};
use super::pad::extend;
use super::reduce::{Fold, MAX, MIN, PRODUCT, SUM};
use super::sliding::per_axis;
use super::{Call, ElementType, Operator, Outcome, Value, allowance, op};
use crate::files::onnx::arrange::{around, with_length};
use crate::graph::{Reduction, Var};
use crate::numbers::data::{Approx, Buffer, Data};

pub(super) const OPERATORS: &[Operator] = &[
    op("Scatter", 3, scatter_elements).with(&[Int("axis")]).moving(),
    op("ScatterElements", 3, scatter_elements).with(&[Int("axis"), REDUCTION]),
    op("ScatterND", 3, scatter_nd).with(&[REDUCTION]),
    op("TensorScatter", 3, into_cache)
        .with(&[Int("axis"), Word("mode", &["linear", "circular"])])
        .moving(),
    op("Col2Im", 3, columns_to_image).with(&[Ints("dilations"), Ints("pads"), Ints("strides")]),
];

const REDUCTION: Takes = Word("reduction", &["none", "add", "mul", "max", "min"]);

/// `old` with each row of `new` written to its row in `targets`. Of two for one row, the later counts.
fn replaced(old: &Value, new: &Value, targets: &[i64]) -> Outcome<Value> {
    let count = allowance::spend(&old.dims[..1])?;
    let mut sources: Vec<usize> = (0..count).collect();
    targets.iter().enumerate().for_each(|(at, &target)| sources[target as usize] = count + at);
    Value::concat(&[old, new], 0)?.take(0, count, |row| Ok(sources[row]))
}

/// A matrix of `length` rows, each the sum of the rows of `terms` that have it as their target.
pub(super) fn sums(
    terms: &Value,
    length: usize,
    targets: impl Iterator<Item = i64>,
) -> Outcome<Value> {
    let [_, count, width] = around(&terms.dims, 0);
    let targets = Buffer::collect(allowance::spend(&[count])?, targets);
    let targets = Var::literal(Approx::exact(vec![count], Data::Int(targets.into())));
    let sums = terms.reshape(&[1, count, width])?.float()?.scatter(targets, length);
    terms.like(sums)?.reshape(&[length, width])
}

/// The same as [`replaced`], but each row is folded with all that are written to it.
fn combined(old: &Value, new: &Value, targets: &[i64], fold: &Fold) -> Outcome<Value> {
    let [_, length, width] = around(&old.dims, 0);
    if fold.of_nothing == 0.0 && old.element.is_float() {
        let targets = (0..length as i64).chain(targets.iter().copied());
        return sums(&Value::concat(&[old, new], 0)?, length, targets);
    }
    allowance::spend(&[length, size_of::<Vec<usize>>() / size_of::<i64>()])?;
    let mut sources = Vec::from_iter((0..length).map(|row| vec![row]));
    targets.iter().zip(length..).for_each(|(&target, row)| sources[target as usize].push(row));
    let most = sources.iter().map(Vec::len).max().unwrap_or(1);
    let all = Value::concat(&[old, new, &neutral(old, fold)?.broadcast(&old.dims)?], 0)?;
    let stacked = all.take(0, allowance::count(&[most, length])?, |at| {
        let row = at % length;
        Ok(sources[row].get(at / length).copied().unwrap_or(length + targets.len() + row))
    })?;
    fold.over(&stacked.reshape(&[most, length, width])?, &[0])
}

/// What changes nothing if it is folded with `old`. An infinity would spoil an open choice.
fn neutral(old: &Value, fold: &Fold) -> Outcome<Value> {
    match fold.of_nothing.is_finite() {
        true => Value::number(old.element, fold.of_nothing),
        false => Ok(old.clone()),
    }
}

/// `old`, which is [outer, length, inner], with `new`, which is [outer, count, inner], written to
/// computed `places` along the middle axis.
fn at_computed(old: &Value, new: &Value, places: &Value, fold: Option<&Fold>) -> Outcome<Value> {
    let ([outer, length, inner], count) = (around(&old.dims, 1), new.dims[1]);
    let (old, new) =
        (old.reshape(&[outer, 1, length, inner])?, new.reshape(&[outer, count, 1, inner])?);
    allowance::spend(&[length + count])?;
    let hits = places.var()?.unsqueeze(2).hits(2, length);
    let Some(fold) = fold else {
        let numbers = (Var::positions(count, 1, 4) + 1.0).whole();
        let latest = hits.select(numbers, 0.0).whole().reduce(Reduction::Peak, 1..2).whole();
        let all = Value::concat(&[&old, &new.broadcast(&[outer, count, length, inner])?], 1)?;
        return old.like(all.var()?.chosen(1, latest));
    };
    let written = old.like(hits.select(new.var()?, neutral(&old, fold)?.var()?))?;
    fold.over(&Value::concat(&[&old, &written], 1)?, &[1])
}

/// The updates, which must have the shape `dims`, and how they are combined.
fn updates<'a>(call: &Call<'a>, dims: &[usize]) -> Outcome<(&'a Value, Option<&'static Fold>)> {
    let new = call.input(2)?;
    call.input(0)?.expect_like(new)?;
    if new.dims != dims {
        return Err(format!("its updates have shape {:?}, but {dims:?} was expected", new.dims));
    }
    let folds = [("add", &SUM), ("mul", &PRODUCT), ("max", &MAX), ("min", &MIN)];
    let fold = folds.into_iter().find(|own| Some(own.0) == call.text("reduction"));
    Ok((new, fold.map(|own| own.1).filter(|_| !new.is_empty())))
}

fn at_known(old: &Value, new: &Value, targets: &[i64], fold: Option<&Fold>) -> Outcome<Value> {
    fold.map_or_else(|| replaced(old, new, targets), |fold| combined(old, new, targets, fold))
}

fn scatter_elements(call: &Call) -> Outcome<Value> {
    let (x, along, indices) = (call.input(0)?, axis_of_elements(call)?, indices(call)?);
    let (new, fold) = updates(call, &indices.dims)?;
    if indices.folded().is_some() {
        let (old, new) = (x.reshape(&[x.len()])?, new.reshape(&[new.len()])?);
        let y = at_known(&old, &new, named_elements(x, along, &indices)?.ints()?, fold)?;
        return y.reshape(&x.dims);
    }
    // Where the indices end before the data does, −1 names no position.
    let filled = |own: &Value, fill: f64| {
        let mut others = (0..x.rank()).filter(|&axis| axis != along);
        let fill = Value::number(own.element, fill)?;
        let own = others.try_fold(own.clone(), |own, axis| {
            extend(&own, axis, [0, x.dims[axis] - own.dims[axis]], "constant", &fill)
        })?;
        own.reshape(&around(&own.dims, along))
    };
    let places = Value::graph(ElementType::I64, places(&indices, x.dims[along])?.var()?)?;
    let old = x.reshape(&around(&x.dims, along))?;
    at_computed(&old, &filled(new, 0.0)?, &filled(&places, -1.0)?, fold)?.reshape(&x.dims)
}

fn scatter_nd(call: &Call) -> Outcome<Value> {
    let Rows { data, named, dims } = rows(call, 0)?;
    let (new, fold) = updates(call, &dims)?;
    let new = new.reshape(&[1, named.len(), data.dims[2]])?;
    let y = match named.folded() {
        Some(all) => {
            at_known(&data.reshape(&data.dims[1..])?, &new.reshape(&new.dims[1..])?, all, fold)
        }
        None => at_computed(&data, &new, &named, fold),
    };
    y?.reshape(&call.input(0)?.dims)
}

/// Each element of the batch writes its new positions from a start of its own.
fn into_cache(call: &Call) -> Outcome<Value> {
    let (cache, new, axis) = (call.input(0)?, call.input(1)?, call.axis(-2)?);
    let ([outer, length, inner], count) = (around(&cache.dims, axis), new.dims.get(axis).copied());
    let fits =
        |&count: &usize| count <= length && new.dims == with_length(&cache.dims, axis, count);
    let count = count.filter(|count| axis > 0 && fits(count)).ok_or_else(|| {
        format!("shape {:?} cannot be written along axis {axis} of {:?}", new.dims, cache.dims)
    })?;
    let starts = call.optional(2).map(|own| own.reshape(&cache.dims[..1])).transpose()?;
    let starts = starts.as_ref().map(Value::ints).transpose()?;
    let targets = Value::integers(ElementType::I64, &[outer, count], |at| {
        let start = starts.map_or(0, |all| all[at / count / (outer / all.len())]);
        let place = i128::from(start) + (at % count) as i128;
        let place =
            if call.text("mode") == Some("circular") { place % length as i128 } else { place };
        if !(0..length as i128).contains(&place) {
            return Err(format!("the position {place} is outside a cache of length {length}"));
        }
        Ok((at / count * length) as i128 + place)
    })?;
    let (old, new) =
        (cache.reshape(&[outer * length, inner])?, new.reshape(&[outer * count, inner])?);
    replaced(&old, &new, targets.ints()?)?.reshape(&cache.dims)
}

/// The reverse of a convolution's windows: each tap goes back where it came from, and is added there.
fn columns_to_image(call: &Call) -> Outcome<Value> {
    let x = call.input(0)?;
    let (image, block) =
        (allowance::shape(call.input(1)?.ints()?)?, allowance::shape(call.input(2)?.ints()?)?);
    let axes = image.len();
    let (strides, dilations) =
        (per_axis(call, "strides", axes, 1)?, per_axis(call, "dilations", axes, 1)?);
    let (pads, taps) = (per_axis(call, "pads", 2 * axes, 0)?, block.iter().product::<usize>());
    let misfit =
        || format!("shape {:?} does not hold blocks {block:?} of an image {image:?}", x.dims);
    let (&[batch, rows, positions], true) = (&x.dims[..], block.len() == axes && taps > 0) else {
        return Err(misfit());
    };
    let windows = |axis: usize| {
        let span = (block[axis] as i64 - 1) * dilations[axis] + 1;
        (image[axis] as i64 + pads[axis] + pads[axis + axes] - span).div_euclid(strides[axis]) + 1
    };
    let counts = allowance::shape(&Vec::from_iter((0..axes).map(windows)))?;
    if rows % taps != 0 || counts.iter().product::<usize>() != positions {
        return Err(misfit());
    }
    // The taps in the padding go to one more row.
    let size: usize = image.iter().product();
    let target = |at: usize| {
        let (mut tap, mut window, mut target, mut stride) = (at / positions, at % positions, 0, 1);
        for axis in (0..axes).rev() {
            let place = (window % counts[axis]) as i64 * strides[axis] - pads[axis]
                + (tap % block[axis]) as i64 * dilations[axis];
            if !(0..image[axis] as i64).contains(&place) {
                return size as i64;
            }
            (tap, window) = (tap / block[axis], window / counts[axis]);
            (target, stride) = (target + place * stride, stride * image[axis] as i64);
        }
        target
    };
    let terms = x.reshape(&[batch * (rows / taps), taps * positions])?.permute(&[1, 0])?;
    let pixels = sums(&terms, size + 1, (0..taps * positions).map(target))?.span(0, 0, size, 1)?;
    pixels.permute(&[1, 0])?.reshape(&[&[batch, rows / taps], &image[..]].concat())
}
