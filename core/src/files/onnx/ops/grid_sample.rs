//! Sampling an image at computed positions.
//!
//! Each position gets a weight for every element of each axis, and the image is multiplied by those.
//! That needs no index, and so no choice that rounding could change.

use super::Takes::{Int, Word};
use super::arithmetic::{at_least, at_most};
use super::cast::round_even;
use super::kernels::{cubic, hat};
use super::pad::extend;
use super::{Call, Operator, Outcome, Value, allowance, op};
use crate::graph::Elementwise::Abs;
use crate::graph::Var;

pub(super) const OPERATORS: &[Operator] = &[op("GridSample", 2, grid_sample).with(&[
    Int("align_corners"),
    Word("mode", &["nearest", "linear", "bilinear", "cubic", "bicubic"]),
    Word("padding_mode", &["zeros", "border", "reflection"]),
])];

/// How far beyond the image a cubic reads, from a position inside it.
const MARGIN: usize = 2;

fn grid_sample(call: &Call) -> Outcome<Value> {
    let (x, grid) = (call.input(0)?, call.input(1)?);
    let (&[batch, channels, ref lengths @ ..], &[own_batch, ref points @ .., axes]) =
        (&x.dims[..], &grid.dims[..])
    else {
        return Err(format!("shapes {:?} and {:?} have too few axes", x.dims, grid.dims));
    };
    if own_batch != batch || axes != lengths.len() || axes == 0 || x.is_empty() {
        return Err(format!("a grid of shape {:?} does not fit shape {:?}", grid.dims, x.dims));
    }
    let count = points.iter().product();
    let grid = grid.reshape(&[batch, count, axes])?;
    let mut image = x.permute(&Vec::from_iter([0].into_iter().chain(2..x.rank()).chain([1])))?;
    let mut weights = Vec::new();
    for (axis, &length) in lengths.iter().enumerate() {
        let coordinate = grid.span(2, axes - 1 - axis, 1, 1)?.float()?;
        let (own, margin) = weights_along(call, coordinate, length)?;
        if margin > 0 {
            let mode = if call.flag("align_corners") { "reflect" } else { "symmetric" };
            image = extend(&image, 1 + axis, [margin; 2], mode, x)?;
        }
        weights.push(own);
    }
    let rest = |axis: usize| image.dims[2 + axis..].iter().product();
    let mut y =
        weights[0].matmul(image.reshape(&[batch, image.dims[1], rest(0)])?.float()?, [false; 2]);
    for (axis, own) in weights.iter().enumerate().skip(1) {
        let lines = y.reshape(&[batch, count, image.dims[1 + axis], rest(axis)]);
        y = own.unsqueeze(2).matmul(lines, [false; 2]);
    }
    let y = x.by_own_formula(y)?.reshape(&[batch, count, channels])?;
    y.permute(&[0, 2, 1])?.reshape(&[&[batch, channels], points].concat())
}

/// The weights of the elements of an axis of `length`, and how many more they cover at each end.
fn weights_along(call: &Call, coordinate: Var, length: usize) -> Outcome<(Var, usize)> {
    let (mode, padding) = (call.text("mode").unwrap_or("linear"), call.text("padding_mode"));
    let (is_cubic, last) = (mode.ends_with("cubic"), length as f64 - 1.0);
    // The coordinates −1 and 1 stand for `start` and `start + width`.
    let (start, width) = if call.flag("align_corners") { (0.0, last) } else { (-0.5, last + 1.0) };
    let mut position = (coordinate + 1.0) * (width / 2.0) + start;
    if mode == "nearest" {
        position = round_even(position);
    }
    if padding == Some("reflection") && width > 0.0 {
        let (along, period) = (position - start, 2.0 * width);
        position = (along - round_even(along / period) * period).apply(Abs) + start;
    }
    let mut margin = 0;
    match (padding, is_cubic) {
        (None | Some("zeros"), _) => {}
        (_, false) => position = at_least(at_most(position, last.into()), 0.0.into()),
        (Some("reflection"), true) => margin = MARGIN,
        // PyTorch moves each element that it reads to the border, and ONNX the position too.
        _ => {
            return Err(
                "cubic sampling with a `border` is not supported, because runtimes differ \
                        on it: pad the image, and sample with `zeros`"
                    .into(),
            );
        }
    }
    let elements = Var::positions(allowance::spend(&[length + 2 * margin])?, 2, 3) - margin as f64;
    let distance = position - elements.whole();
    let weights = match mode {
        "nearest" => Var::constant(0.5).greater(distance.apply(Abs)).select(1.0, 0.0),
        _ if is_cubic => cubic(distance, Var::constant(-0.75)),
        _ => hat(distance),
    };
    Ok((weights, margin))
}
