//! Convolutions.

use super::Takes::{self, Int, Ints};
use super::sliding::{Geometry, is_same, per_axis, window_and, windows};
use super::{Call, Operator, Outcome, Value, allowance, op};
use crate::files::onnx::arrange::with_length;
use crate::graph::Property::{Convolution, StoresBatchSums};
use crate::graph::Var;
use crate::models::nn::conv::convolve;

pub(super) const OPERATORS: &[Operator] = &[
    op("Conv", 3, conv).having(&[Convolution, StoresBatchSums]).with(window_and!(Int("group"))),
    op("ConvTranspose", 3, conv_transpose)
        .having(&[Convolution, StoresBatchSums])
        .with(window_and!(Int("group"), Ints("output_padding"), Ints("output_shape"))),
];

fn groups(call: &Call) -> Outcome<usize> {
    call.int("group").map_or(Ok(1), |_| call.positive("group"))
}

fn bias(call: &Call, channels: usize) -> Outcome<Option<Var>> {
    call.inputs.iter().flatten().try_for_each(|x| call.input(0)?.expect_like(x))?;
    call.optional(2).map(|bias| bias.reshape(&[channels])?.float()).transpose()
}

fn conv(call: &Call) -> Outcome<Value> {
    let (x, weights) = (call.input(0)?, call.input(1)?);
    let (_, windows) = windows(call, Some(weights))?;
    let (images, kernels) = (x.float()?, weights.float()?);
    x.like(convolve(images, kernels, bias(call, weights.dims[0])?, &windows, groups(call)?))
}

/// The derivative of a convolution by its input: a matrix product, then each window in reverse.
fn conv_transpose(call: &Call) -> Outcome<Value> {
    let (x, weights, groups) = (call.input(0)?, call.input(1)?, groups(call)?);
    let axes = Geometry::of(call, Some(weights))?;
    let (batch, channels) = (x.dims[0], x.dims[1]);
    if channels != weights.dims[0] || channels % groups != 0 || x.is_empty() {
        return Err(format!(
            "weights of shape {:?} in {groups} group(s) do not fit shape {:?}",
            weights.dims, x.dims
        ));
    }
    let (out, extra) = (weights.dims[1] * groups, per_axis(call, "output_padding", axes.len(), 0)?);
    let asked = call
        .ints("output_shape")
        .map(|_| per_axis(call, "output_shape", axes.len(), 1))
        .transpose()?;

    let (seen, terms, positions) =
        (channels / groups, weights.len() / channels, x.len() / batch / channels);
    let kernels =
        weights.reshape(&[groups, seen, terms])?.broadcast(&[batch, groups, seen, terms])?;
    let mut y = kernels
        .float()?
        .matmul(x.reshape(&[batch, groups, seen, positions])?.float()?, [true, false]);
    // It is [batch, out, taps of the axes still to do, positions], and the last taps go first.
    let mut lengths = x.dims[2..].to_vec();
    for (axis, mut along) in axes.into_iter().enumerate().rev() {
        let full = (along.length - 1) * along.stride + along.span() + extra[axis];
        let same = is_same(call).then(|| along.length * along.stride);
        if let Some(length) = asked.as_ref().map(|asked| asked[axis]).or(same) {
            along = along.padded(call, full - length);
            // An `output_shape` beyond the last window only adds to the end.
            if asked.is_some() && length > full {
                along.pads = [0, full - length];
            }
        }
        let length = allowance::shape(&[full - along.pads[0] - along.pads[1]])?[0];
        let outer = allowance::count(&[&[batch, out], &weights.dims[2..2 + axis]].concat())?;
        let [before, after] = [&lengths[..axis], &lengths[axis + 1..]].map(allowance::count);
        let parts = [outer, along.taps as usize, before?, lengths[axis], after?];
        y = x.like(y.reshape(&parts))?.float()?.fold(along.window(along.length), length);
        lengths[axis] = length;
    }
    let y = x.like(y)?.reshape(&[&[batch, out], &lengths[..]].concat())?;
    let Some(bias) = bias(call, out)? else { return Ok(y) };
    x.like(y.float()? + bias.reshape(&with_length(&vec![1; x.rank() - 1], 0, out)))
}
