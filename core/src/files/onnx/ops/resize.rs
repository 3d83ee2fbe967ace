//! Resizing by the nearest element, linearly, or with a wider filter.

use super::Takes::{self, Float, Floats, Int, Ints, Word};
use super::arithmetic::{at_least, at_most};
use super::kernels::{cubic, hat};
use super::{Call, ElementType, Operator, Outcome, Value, allowance, op};
use crate::files::onnx::arrange::{around, with_length};
use crate::files::onnx::attribute::Attribute;
use crate::files::onnx::value::distinct_axes;
use crate::graph::Elementwise::{Abs, Relu};
use crate::graph::Property::Resize;
use crate::graph::{Constant, Role, Var};

pub(super) const OPERATORS: &[Operator] = &[
    op("Resize", 4, resize).having(&[Resize]).with(&[
        MODE,
        Word(
            TRANSFORMATION,
            &[
                "half_pixel",
                "half_pixel_symmetric",
                "pytorch_half_pixel",
                "align_corners",
                "asymmetric",
            ],
        ),
        Word("nearest_mode", &["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]),
        Word(POLICY, &["stretch", "not_larger", "not_smaller"]),
        Ints("axes"),
        Int("antialias"),
        Int("exclude_outside"),
        Float("cubic_coeff_a"),
        // It makes no difference in the modes above.
        Float("extrapolation_value"),
    ]),
    op("Upsample", 2, resize).having(&[Resize]).with(&[MODE, Floats("scales")]),
];

const MODE: Takes = Word("mode", &["nearest", "linear", "cubic"]);
const TRANSFORMATION: &str = "coordinate_transformation_mode";
const POLICY: &str = "keep_aspect_ratio_policy";

/// Along a shorter axis, rounding to f32 moves a position by less than 1/2.
const MAX_COVERED: i128 = 1 << 20;

/// An f32 that is at least 2⁻²⁴ is a multiple of the reciprocal of this.
const FINEST: f64 = (1_u64 << 47) as f64;

/// The new length of an axis, and its scale: `step` old elements become `whole` new ones.
#[derive(Clone, Copy)]
struct Scaling {
    length: usize,
    step: i128,
    whole: i128,
}

fn resize(call: &Call) -> Outcome<Value> {
    let x = call.input(0)?;
    if x.is_empty() {
        return Err("it is not supported for an empty tensor".into());
    }
    let all = || Ok((0..x.rank()).collect());
    let axes = call.ints("axes").map_or_else(all, |axes| distinct_axes(axes, x.rank()))?;
    let lengths = Vec::from_iter(axes.iter().map(|&axis| x.dims[axis]));
    let scalings = match call.optional(3).filter(|sizes| !sizes.is_empty()) {
        Some(sizes) => by_sizes(call, &lengths, &allowance::shape(sizes.ints()?)?),
        None => by_scales(call, &lengths),
    }?;
    let mut changed = axes.into_iter().zip(scalings).filter(|(_, own)| own.step != own.whole).rev();
    changed.try_fold(x.clone(), |x, (axis, scaling)| along(call, &x, axis, scaling))
}

fn expect_one_for_each(given: usize, axes: usize) -> Outcome<()> {
    match given == axes {
        true => Ok(()),
        false => Err(format!("it needs a scale or a size for each of {axes} axes")),
    }
}

fn by_sizes(call: &Call, old: &[usize], new: &[usize]) -> Outcome<Vec<Scaling>> {
    expect_one_for_each(new.len(), old.len())?;
    let each = old.iter().zip(new).map(|(&old, &new)| Scaling {
        length: new,
        step: old as i128,
        whole: new as i128,
    });
    let by_scale = |a: &Scaling, b: &Scaling| (a.whole * b.step).cmp(&(b.whole * a.step));
    let shared = match call.text(POLICY) {
        Some("not_larger") => each.clone().min_by(by_scale),
        Some("not_smaller") => each.clone().max_by(by_scale),
        _ => None,
    };
    let Some(shared @ Scaling { step, whole, .. }) = shared else { return Ok(each.collect()) };
    let nearest = |&old: &usize| (2 * old as i128 * whole + step) / (2 * step);
    Ok(old.iter().map(|old| Scaling { length: nearest(old) as usize, ..shared }).collect())
}

fn by_scales(call: &Call, old: &[usize]) -> Outcome<Vec<Scaling>> {
    let scales: Vec<f64> = match call.attribute("scales") {
        Some(Attribute::Floats(scales)) => scales.iter().map(|&scale| scale.into()).collect(),
        _ => call.constant(if call.opset < 11 { 1 } else { 2 })?.to_vec(),
    };
    expect_one_for_each(scales.len(), old.len())?;
    let scaling = |(scale, &old): (f64, &usize)| {
        // ONNX Runtime takes the product in f32. For a scale of 0.7, so it agrees with PyTorch.
        let length = (scale as f32 * old as f32).floor();
        let length =
            if scale * old as f64 % 1.0 == 0.0 { scale * old as f64 } else { length.into() };
        if !(1.0..=allowance::MAX_ELEMENTS as f64).contains(&length)
            || (scale * FINEST).fract() != 0.0
        {
            return Err(format!(
                "a scale of {scale} for a length of {old} is not supported: give sizes"
            ));
        }
        let (step, whole) = (FINEST as i128, (scale * FINEST) as i128);
        let twos = step.trailing_zeros().min(whole.trailing_zeros());
        Ok(Scaling { length: length as usize, step: step >> twos, whole: whole >> twos })
    };
    scales.into_iter().zip(old).map(scaling).collect()
}

fn along(call: &Call, x: &Value, axis: usize, scaling: Scaling) -> Outcome<Value> {
    let Scaling { length, step, whole } = scaling;
    if allowance::count(&[length])? == 0 {
        return Value::empty(x.element, &with_length(&x.dims, axis, 0));
    }
    let (old, new) = (x.dims[axis] as i128, length as i128);
    let (mode, transformation) =
        (call.text("mode").unwrap_or("nearest"), call.text(TRANSFORMATION));
    // Twice the distance, in `whole`ths, between the middles of the old and of the new elements.
    let excess = old * whole - new * step;
    let is_copied_elsewhere = old == new && call.text(POLICY).is_none_or(|own| own == "stretch");
    if excess != 0 && (is_copied_elsewhere || transformation == Some("align_corners")) {
        return Err(format!(
            "taking a length of {old} to {new} by a scale that does not give it exactly is not \
             supported here, because runtimes differ on where the elements then lie: give sizes"
        ));
    }
    let (step, whole, is_centred) = match transformation {
        Some("align_corners" | "pytorch_half_pixel") if new == 1 => (0, 1, false),
        Some("align_corners") => (old - 1, new - 1, false),
        Some("asymmetric") => (step, whole, false),
        _ => (step, whole, call.opset >= 11),
    };
    let offset = if transformation == Some("half_pixel_symmetric") { excess } else { 0 };
    let positions = Positions { length, last: old - 1, step, whole, is_centred, offset };
    let is_shrinking = scaling.step > scaling.whole;
    let is_antialiased = call.flag("antialias") && is_shrinking;
    match mode {
        "nearest" if call.opset < 11 => {
            nearest(x, axis, positions, if is_shrinking { "ceil" } else { "floor" })
        }
        "nearest" => {
            nearest(x, axis, positions, call.text("nearest_mode").unwrap_or("round_prefer_floor"))
        }
        "linear" if !is_antialiased && offset == 0 => linear(x, axis, positions),
        _ => filtered(call, x, axis, positions, is_antialiased.then_some(scaling)),
    }
}

/// Where each of `length` new elements lies among the old ones, from 0 to `last`.
///
/// Element i is at (i + h) · `step` / `whole` − h, where h is 1/2 if it `is_centred` and else 0.
/// To that, `offset` / (2 · `whole`) is added. Runtimes compute it in floats.
#[derive(Clone, Copy)]
struct Positions {
    length: usize,
    last: i128,
    step: i128,
    whole: i128,
    is_centred: bool,
    offset: i128,
}

impl Positions {
    fn denominator(self) -> i128 {
        2 * self.whole
    }

    fn numerator(self, at: usize) -> i128 {
        2 * at as i128 * self.step
            + i128::from(self.is_centred) * (self.step - self.whole)
            + self.offset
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

    /// Each of them as floats give it, from the numbers `all` of the new elements.
    fn in_graph(self, all: Var) -> Var {
        let shift = f64::from(self.shift());
        let position = match self.step {
            0 => all * 0.0,
            step => {
                (all + shift) / Var::constant(Constant::from(self.whole as f64) / step as f64)
                    - shift
            }
        };
        match self.offset {
            0 => position,
            offset => {
                position + Var::number(offset as f64) / Var::number(self.denominator() as f64)
            }
        }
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
    if y.folded().is_some() || positions.offset == 0 && (0..positions.length).all(is_certain) {
        return Ok(y);
    }
    y.by_own_formula(y.var()?)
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
        let position = positions.in_graph(each(&|at| at as i128)?);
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

/// The weight of an old element is a kernel of its distance from the position. Against aliasing,
/// the kernel is `widened` as far as the axis shrinks.
fn filtered(
    call: &Call,
    x: &Value,
    axis: usize,
    positions: Positions,
    widened: Option<Scaling>,
) -> Outcome<Value> {
    let (is_cubic, Positions { length, last, .. }) =
        (call.text("mode") == Some("cubic"), positions);
    let (step, whole) = widened.map_or((1, 1), |own| (own.step, own.whole));
    let reach = (if is_cubic { 2 * step } else { step } + whole - 1) / whole;
    let taps = allowance::count(&[2 * reach as usize])?;
    let element = |at: usize| {
        let below = positions.numerator(at / taps).div_euclid(positions.denominator());
        below + 1 - reach + (at % taps) as i128
    };
    let dims = [length, taps, 1];
    let elements = Value::integers(ElementType::I64, &dims, |at| Ok(element(at)))?.var()?;
    let mut distance = positions.in_graph(Var::positions(length, 0, 3)) - elements;
    if widened.is_some() {
        distance = distance * Var::constant(Constant::from(whole as f64) / step as f64);
    }
    let mut weights =
        if is_cubic { cubic(distance, call.number("cubic_coeff_a", -0.75)) } else { hat(distance) };
    if call.flag("exclude_outside") {
        let is_inside = Value::truths(&dims, |at| (0..=last).contains(&element(at)))?;
        weights = is_inside.var()?.select(weights, 0.0);
    }
    if call.flag("exclude_outside") || widened.is_some() {
        weights = weights / weights.sum(1..2);
    }
    let [outer, _, inner] = around(&x.dims, axis);
    let read = x.take(axis, length * taps, |at| Ok(element(at).clamp(0, last) as usize))?;
    let terms = read.reshape(&[outer, length, taps, inner])?.float()? * weights;
    x.by_own_formula(terms.sum(2..3))?.reshape(&with_length(&x.dims, axis, length))
}
