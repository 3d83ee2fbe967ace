//! Running products.

use super::Takes::Int;
use super::arithmetic::mul;
use super::pad::extend;
use super::{Call, Operator, Outcome, Value, op};

pub(super) const OPERATORS: &[Operator] =
    &[op("CumProd", 2, running_product).with(&[Int("exclusive"), Int("reverse")])];

/// Each element is multiplied by the one 1, then 2, then 4 … places before it.
fn running_product(call: &Call) -> Outcome<Value> {
    let x = call.input(0)?;
    let (axis, one) = (x.axis(call.input(1)?.int()?)?, Value::number(x.element, 1.0)?);
    let length = x.dims[axis];
    let shifted = |x: &Value, by: usize| {
        let (start, sides) = if call.flag("reverse") { (by, [0, by]) } else { (0, [by, 0]) };
        extend(&x.span(axis, start, length - by, 1)?, axis, sides, "constant", &one)
    };
    let first = shifted(x, usize::from(call.flag("exclusive")).min(length))?;
    let mut levels = 0..length.next_power_of_two().ilog2();
    let y = levels.try_fold(first, |x, level| mul(&x, &shifted(&x, 1 << level)?))?;
    if y.element.is_float() && !y.is_empty() { y.by_own_formula(y.float()?) } else { Ok(y) }
}
