//! Sequences of tensors and optional values, whose lengths are known on import.

use super::Takes::{Element, Graph, Int};
use super::shape::cut;
use super::{ANY, Call, ElementType, Held, Operator, Outcome, Runner, Value, allowance, general};
use crate::files::onnx::value::position;

pub(super) const OPERATORS: &[Operator] = &[
    general("Identity", [1, 1], itself),
    general("Optional", [1, 1], itself),
    general("OptionalGetElement", [1, 1], itself),
    general("OptionalHasElement", [1, 1], |c, _| tensor(Value::truths(&[], |_| c.any(0).is_ok()))),
    general("SequenceEmpty", [0, 1], |_, _| made(Vec::new())).with(&[Element("dtype")]),
    general("SequenceConstruct", [ANY, 1], |c, _| {
        made(c.all_inputs()?.into_iter().cloned().collect())
    }),
    general("SequenceLength", [1, 1], |c, _| {
        tensor(Value::number(ElementType::I64, items(c)?.len() as f64))
    }),
    general("SequenceAt", [2, 1], |c, _| {
        tensor(Ok(items(c)?[place(c, c.input(1)?.int()?)?].clone()))
    }),
    general("SequenceInsert", [3, 1], insert),
    general("SequenceErase", [2, 1], erase),
    general("SplitToSequence", [2, 1], split).with(&[Int("axis"), Int("keepdims")]),
    general("ConcatFromSequence", [1, 1], join).with(&[Int("axis"), Int("new_axis")]),
    general("SequenceMap", [ANY; 2], map).with(&[Graph("body")]),
];

/// What one tensor in a sequence counts as, in folded elements.
const COST_OF_ITEM: usize = 16;

fn made(items: Vec<Value>) -> Outcome<Vec<Held>> {
    allowance::spend(&[items.len(), COST_OF_ITEM])?;
    items.iter().try_for_each(|item| items[0].expect_like(item))?;
    Ok(vec![Held::Sequence(items.into())])
}

/// An optional value that is there stands for its content.
fn itself(call: &Call, _: Runner) -> Outcome<Vec<Held>> {
    Ok(vec![call.any(0)?.clone()])
}

fn tensor(value: Outcome<Value>) -> Outcome<Vec<Held>> {
    Ok(vec![Held::Tensor(value?)])
}

fn items<'a>(call: &Call<'a>) -> Outcome<&'a [Value]> {
    match call.any(0)? {
        Held::Sequence(items) => Ok(items),
        Held::Tensor(_) => Err("a sequence was expected, not a tensor".into()),
    }
}

fn place(call: &Call, index: i64) -> Outcome<usize> {
    let length = items(call)?.len();
    position(index, length)
        .ok_or_else(|| format!("the index {index} is outside a sequence of length {length}"))
}

fn insert(call: &Call, _: Runner) -> Outcome<Vec<Held>> {
    let (mut all, index) = (items(call)?.to_vec(), call.optional(2).map(Value::int).transpose()?);
    let at = index.filter(|&index| index != all.len() as i64);
    all.insert(at.map_or(Ok(all.len()), |index| place(call, index))?, call.input(1)?.clone());
    made(all)
}

fn erase(call: &Call, _: Runner) -> Outcome<Vec<Held>> {
    let mut all = items(call)?.to_vec();
    all.remove(place(call, call.optional(1).map_or(Ok(-1), Value::int)?)?);
    made(all)
}

fn split(call: &Call, _: Runner) -> Outcome<Vec<Held>> {
    let (x, axis) = (call.input(0)?, call.axis(0)?);
    made(match call.optional(1) {
        None if call.int("keepdims") == Some(0) => unstack(x, axis)?,
        None => in_lengths_of(x, axis, 1)?,
        Some(each) if each.rank() == 0 => in_lengths_of(x, axis, each.int()?)?,
        Some(lengths) => cut(x, axis, lengths.ints()?)?,
    })
}

/// The last part may be shorter.
fn in_lengths_of(x: &Value, axis: usize, each: i64) -> Outcome<Vec<Value>> {
    let each = usize::try_from(each).ok().filter(|&each| each > 0);
    let (each, whole) = (each.ok_or("the length of its parts must be positive")?, x.dims[axis]);
    allowance::spend(&[whole.div_ceil(each), COST_OF_ITEM])?;
    let lengths = (0..whole).step_by(each).map(|start| each.min(whole - start) as i64);
    cut(x, axis, &Vec::from_iter(lengths))
}

/// The slices of `x` along `axis`, without that axis.
pub(super) fn unstack(x: &Value, axis: usize) -> Outcome<Vec<Value>> {
    let dims = [&x.dims[..axis], &x.dims[axis + 1..]].concat();
    in_lengths_of(x, axis, 1)?.iter().map(|part| part.reshape(&dims)).collect()
}

/// `parts` side by side along a new `axis`.
pub(super) fn stack(parts: &[Value], axis: i64) -> Outcome<Value> {
    let rank = parts.first().ok_or("there is nothing to stack")?.rank();
    let axis = position(axis, rank + 1).ok_or_else(|| format!("it has no axis {axis}"))?;
    let widened = |part: &Value| {
        let (outer, inner) = part.dims.split_at(axis.min(part.rank()));
        part.reshape(&[outer, &[1], inner].concat())
    };
    let parts = parts.iter().map(widened).collect::<Outcome<Vec<_>>>()?;
    Value::concat(&Vec::from_iter(&parts), axis)
}

fn join(call: &Call, _: Runner) -> Outcome<Vec<Held>> {
    let (parts, axis) = (items(call)?, call.int("axis").ok_or("it has no `axis`")?);
    let first = parts.first().ok_or("its sequence is empty")?;
    allowance::spend(&[parts.len(), COST_OF_ITEM])?;
    tensor(match call.flag("new_axis") {
        true => stack(parts, axis),
        false => Value::concat(&Vec::from_iter(parts), first.axis(axis)?),
    })
}

/// A further input that is a tensor goes to every round.
fn map(call: &Call, run: Runner) -> Outcome<Vec<Held>> {
    let (body, length) = (call.graph("body")?, items(call)?.len());
    let mut results = vec![Vec::new(); body.outputs.len()];
    for round in 0..length {
        let item = |held: &Option<Held>| match held {
            Some(Held::Sequence(all)) if all.len() != length => {
                Err("its sequences differ in length")
            }
            Some(Held::Sequence(all)) => Ok(Some(Held::Tensor(all[round].clone()))),
            other => Ok(other.clone()),
        };
        let outputs = run(body, call.held.iter().map(item).collect::<Result<_, _>>()?)?;
        for (all, own) in results.iter_mut().zip(outputs) {
            all.push(own.tensor()?.clone());
        }
    }
    Ok(results.into_iter().map(made).collect::<Outcome<Vec<_>>>()?.concat())
}
