//! Resizing by the nearest element, or linearly.

use super::Takes::{Float, Int, Ints, Only, Word};
use super::arithmetic::{at_least, at_most};
use super::{Call, ElementType, Operator, Outcome, Value, allowance, op};
use crate::files::onnx::arrange::with_length;
use crate::files::onnx::value::distinct_axes;
use crate::graph::Elementwise::{Abs, Relu};
use crate::graph::Property::Resize;
use crate::graph::{Constant, Role, Var};

pub(super) const OPERATORS: &[Operator] = &[op("Resize", 4, resize).having(&[Resize]).with(&[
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

/// Along a shorter axis, rounding to f32 moves a position by less than 1/2.
const MAX_COVERED: i128 = 1 << 20;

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
    let (step, whole, is_centred) = match call.text(TRANSFORMATION) {
        Some("align_corners" | "pytorch_half_pixel") if new == 1 => (0, 1, false),
        Some("align_corners") => (old - 1, new - 1, false),
        Some("asymmetric") => (old, new, false),
        _ => (old, new, true),
    };
    let positions = Positions { length, last: old - 1, step, whole, is_centred };
    if call.text("mode") == Some("linear") {
        return linear(x, axis, positions);
    }
    nearest(x, axis, positions, call.text("nearest_mode").unwrap_or("round_prefer_floor"))
}

/// Where each of `length` new elements lies among the old ones, from 0 to `last`.
///
/// Element i is at (i + h) · `step` / `whole` − h, where h is 1/2 if it `is_centred` and else 0.
/// Runtimes compute that in floats.
#[derive(Clone, Copy)]
struct Positions {
    length: usize,
    last: i128,
    step: i128,
    whole: i128,
    is_centred: bool,
}

impl Positions {
    fn denominator(self) -> i128 {
        2 * self.whole
    }

    fn numerator(self, at: usize) -> i128 {
        2 * at as i128 * self.step + i128::from(self.is_centred) * (self.step - self.whole)
    }

    /// The numerator, or that of the end that it is beyond.
    fn inside(self, at: usize) -> i128 {
        self.numerator(at).clamp(0, self.last * self.denominator())
    }

    /// The old element that it rounds down to, once `bias` is added to its numerator.
    fn element(self, at: usize, bias: i128) -> i128 {
        (self.inside(at) + bias) / self.denominator()
    }

    fn shift(self) -> f32 {
        if self.is_centred { 0.5 } else { 0.0 }
    }

    /// Whether floats give it too, with a division, or with a product that may be fused.
    fn is_exact_in_f32(self, at: usize) -> bool {
        let (step, whole, shift) = (self.step as f32, self.whole as f32, self.shift());
        let shifted = at as f32 + shift;
        let quotient = shifted / (whole / step) - shift;
        let products = [shifted * (step / whole) - shift, shifted.mul_add(step / whole, -shift)];
        let exact = self.numerator(at) as f64 / self.denominator() as f64;
        let is_exact = |position: f32| f64::from(position) == exact;
        is_exact(quotient) && products.into_iter().all(is_exact)
    }
}

fn nearest(x: &Value, axis: usize, positions: Positions, mode: &str) -> Outcome<Value> {
    let (one, half) = (positions.denominator(), positions.whole);
    let (bias, boundary) = match mode {
        "floor" => (0, 0),
        "ceil" => (one - 1, 0),
        "round_prefer_ceil" => (half, half),
        _ => (half - 1, half),
    };
    let y = x.take(axis, positions.length, |at| Ok(positions.element(at, bias) as usize))?;
    // Four roundings move a position p by less than (p + 1) / 2²¹.
    let is_certain = |at: usize| {
        let own = positions.numerator(at);
        match (own - boundary).rem_euclid(one) {
            0 => positions.is_exact_in_f32(at),
            past => past.min(one - past) << 21 > own + one,
        }
    };
    if y.folded().is_some() || (0..positions.length).all(is_certain) {
        return Ok(y);
    }
    y.like(y.var()?.playing(Role::OwnFormula, &[]))
}

/// The weight of an old element is 1 less its distance from the position, and at least 0.
fn linear(x: &Value, axis: usize, positions: Positions) -> Outcome<Value> {
    let Positions { length, last, step, whole, .. } = positions;
    let dims = with_length(&vec![1; x.rank()], axis, length);
    let each = |at: &dyn Fn(usize) -> i128| {
        Value::integers(ElementType::I64, &dims, |index| Ok(at(index)))?.var()
    };
    let (fine, coarse) = (step.min(whole).max(1), step.max(whole));
    let is_rounded = step > 0 && (coarse % fine != 0 || (coarse / fine).count_ones() > 1);
    // A rounded position may fall on either side of the element that is nearest to it.
    let centre = |at| positions.element(at, if is_rounded { whole } else { 0 });
    let offset = if is_rounded {
        let (shift, scale) =
            (f64::from(positions.shift()), Constant::from(whole as f64) / step as f64);
        let position = (each(&|at| at as i128)? + shift) / Var::constant(scale) - shift;
        at_least(at_most(position, (last as f64).into()), 0.0.into()) - each(&centre)?
    } else {
        let one = positions.denominator();
        each(&|at| positions.inside(at) % one)? / one as f64
    };
    let term = |side: i128, weight: Var| -> Outcome<Var> {
        let neighbour = |at| Ok((centre(at) + side).clamp(0, last) as usize);
        Ok(x.take(axis, length, neighbour)?.float()? * weight)
    };
    let mut terms =
        vec![term(0, Var::constant(1.0) - offset.apply(Abs))?, term(1, offset.apply(Relu))?];
    if is_rounded {
        terms.push(term(-1, (-offset).apply(Relu))?);
    }
    let sum = terms[1..].iter().fold(terms[0], |sum, &term| sum + term);
    let y = sum.playing(Role::Interpolation, &terms);
    x.like(if last.max(length as i128) < MAX_COVERED {
        y
    } else {
        y.playing(Role::OwnFormula, &[])
    })
}
