//! Checks the arrays that a caller gives against the inputs that a model declares.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::stored::Stored;
use super::value::float_data;
use super::{Dimension, ElementType, Outcome, Port, all_quoted, allowance, quoted};
use crate::numbers::ball::up;
use crate::numbers::data::{Approx, Buffer, Data};
use crate::support::error::{Error, Result};

/// The array for each of `ports`, in its element type. The error lists every problem.
pub(super) fn bind(
    ports: &[Port],
    mut given: BTreeMap<String, Approx>,
    notes: &mut Vec<String>,
) -> Result<Vec<Stored>> {
    let (mut bound, mut problems, mut lengths) = (Vec::new(), Vec::new(), HashMap::new());
    for port in ports {
        let checked = given.remove(&port.name).ok_or("is missing".into()).and_then(|values| {
            check_shape(port, &values.dims, &mut lengths)?;
            if port.element.is_float() {
                floats(port, &values, notes)
            } else {
                integers(port, values)
            }
        });
        match checked {
            Ok(values) => bound.push(Stored { element: port.element, values }),
            Err(problem) => problems.push(format!(
                "the input {} {problem}: {} was expected",
                quoted(&port.name),
                port.signature()
            )),
        }
    }
    if !given.is_empty() {
        let unknown = all_quoted(given.keys());
        let known = all_quoted(ports.iter().map(|port| &port.name));
        let known = if known.is_empty() { "none" } else { &known };
        problems.push(format!("the model has no input {unknown}: it takes {known}"));
    }
    if problems.is_empty() { Ok(bound) } else { Err(Error::Invalid(problems.join("\n"))) }
}

/// `lengths` has each symbolic axis so far, with the input that set it.
fn check_shape<'a>(
    port: &'a Port,
    dims: &[usize],
    lengths: &mut HashMap<&'a str, (usize, &'a str)>,
) -> Outcome<()> {
    let mismatch = format!("has shape {dims:?}");
    allowance::count(dims).map_err(|cause| format!("is too large, since {cause}"))?;
    let Some(axes) = &port.axes else { return Ok(()) };
    if axes.len() != dims.len() {
        return Err(mismatch);
    }
    for (axis, &length) in axes.iter().zip(dims) {
        match axis {
            Dimension::Fixed(fixed) if *fixed != length => return Err(mismatch),
            Dimension::Symbolic(name) => {
                let (set, by) = *lengths.entry(name).or_insert((length, &port.name));
                if set != length {
                    return Err(format!("{mismatch}, but {axis} is {set} in {}", quoted(by)));
                }
            }
            _ => {}
        }
    }
    Ok(())
}

fn integers(port: &Port, values: Approx) -> Outcome<Approx> {
    let Data::Int(integers) = &values.data else { return Err("holds floats".into()) };
    let range = port.element.range();
    match integers.iter().find(|&&x| !range.contains(&x.into())) {
        Some(x) => Err(format!("holds {x}")),
        None => Ok(values),
    }
}

/// Rounds `values` to the port's type. A declared error grows to cover the same exact values.
fn floats(port: &Port, values: &Approx, notes: &mut Vec<String>) -> Outcome<Approx> {
    let values = values.to_floats().map_err(|cause| format!("cannot be read, since {cause}"))?;
    let Approx { dims, data, error } = values.in_binary();
    let element = port.element;
    if matches!(
        (&data, element),
        (Data::F32(_), ElementType::F32) | (Data::F64(_), ElementType::F64)
    ) {
        return Ok(Approx { dims, data, error });
    }
    let given = data.rounded::<f64>();
    if let Some(x) = given.iter().find(|&&x| x.is_finite() && !element.round(x).is_finite()) {
        return Err(format!("holds {x:e}, which overflows"));
    }
    let moved = |x: f64| if x.is_finite() { up::distance(x, element.round(x)) } else { 0.0 };
    let changed = given.iter().filter(|&&x| moved(x) > 0.0).count();
    if changed > 0 || (matches!(data, Data::F64(_)) && element.binary().is_some()) {
        notes.push(format!(
            "The input {} was rounded to {element}, which changed {changed} of its {} elements. \
             The bounds start from the rounded values.",
            quoted(&port.name),
            given.len()
        ));
    }
    let error = error.map(|errors| {
        let grown = errors.iter().zip(&*given).map(|(&error, &x)| up::add(error, moved(x)));
        Arc::new(Buffer::collect(errors.len(), grown))
    });
    let rounded = Buffer::mapped(&given, |&x| element.round(x));
    Ok(Approx { dims, data: float_data(element, Data::F64(rounded.into())), error })
}
