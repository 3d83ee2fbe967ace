//! The activations that live on in a quantizer's saturation.
//!
//! ONNX Runtime's quantizer drops each `Relu` and `Clip`, and ends the next quantizer's range at the
//! activation's limits. The file does not say so. But a range that was calibrated on values with no
//! limit neither ends at exactly 0 nor has a round width.

use super::arithmetic::{at_least, at_most};
use super::{Call, ElementType, Value};
use crate::files::onnx::value::stored_number;
use crate::graph::{Elementwise, Op, Var, trace};
use crate::numbers::data::Data;

const NOTE: &str = "A quantizer's range ends at 0 or has a round width, as it does in place of a \
    Relu or a Clip. Its saturation there is part of the exact model, and is not counted as error.";

/// `x`, after the activation that the `DequantizeLinear` of `call` and its quantizer stand for.
/// That changes none of its codes.
pub(super) fn with_dropped_activation(call: &Call, x: Var) -> Var {
    let Some([low, high]) = limits(call).filter(|_| !is_given(x)) else { return x };
    if low.or(high).is_some() {
        call.note(NOTE);
    }
    let x = match low {
        Some(0.0) => x.apply(Elementwise::Relu),
        Some(low) => at_least(x, stored_number(low)),
        None => x,
    };
    high.map_or(x, |high| at_most(x, stored_number(high)))
}

/// The ends of the range that are an activation's limits, if one stored grid serves all elements.
fn limits(call: &Call) -> Option<[Option<f32>; 2]> {
    let (codes, scale) = (call.optional(0)?.element.range(), call.optional(1)?);
    let (&[zero], Data::F32(scales)) =
        (call.optional(2).map_or(Some(&[0][..]), Value::folded)?, scale.data()?)
    else {
        return None;
    };
    let &[step @ f32::MIN_POSITIVE..=f32::MAX] = &scales[..] else { return None };
    let steps = [*codes.start(), *codes.end()].map(|code| (code - i128::from(zero)) as f32);
    let width = f64::from(steps[1] - steps[0]) * f64::from(step);
    // A narrower scale has too few digits to tell, and a round one was chosen and not calibrated.
    let is_clip = scale.element == ElementType::F32 && is_round(width) && !is_round(step.into());
    Some(steps.map(|steps| Some(steps * step).filter(|&end| is_clip || end == 0.0)))
}

/// Whether `x` has two decimal digits, but for the roundings of the limits, of their difference and
/// of the scale to f32. One calibrated range in 70,000 has such a width by chance.
fn is_round(x: f64) -> bool {
    let unit = f64::from(f32::EPSILON) / 2.0;
    format!("{x:.1e}").parse().is_ok_and(|round: f64| (x - round).abs() <= 3.0 * unit * round)
}

/// Whether `x` is an input or a weight, before which no activation stood.
fn is_given(x: Var) -> bool {
    let id = x.id();
    let is_stored = trace::with(|trace| match &trace.graph[id] {
        // The import casts each 16-bit tensor to its own type.
        node if matches!(node.op, Op::Map(Elementwise::Cast(_))) => {
            trace.graph[node.args[0]].is_stored()
        }
        node => node.is_stored(),
    });
    is_stored == Some(true)
}
