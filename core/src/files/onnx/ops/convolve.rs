//! Convolutions.

use super::Takes::{self, Int, Ints};
use super::sliding::{Geometry, is_same, per_axis, window_and, windows};
use super::{Call, Operator, Outcome, Value, allowance, op};
use crate::graph::Property::{Convolution, StoresBatchSums};
use crate::graph::Var;
use crate::models::nn::conv::convolve;
use crate::models::nn::conv_transpose::convolve_transposed;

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

fn conv_transpose(call: &Call) -> Outcome<Value> {
    let (x, weights, groups) = (call.input(0)?, call.input(1)?, groups(call)?);
    let axes = Geometry::of(call, Some(weights))?;
    let channels = x.dims[1];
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

    let mut windows = Vec::new();
    for (axis, mut along) in axes.into_iter().enumerate() {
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
        windows.push((along.window(along.length), length));
    }
    let (images, kernels) = (x.float()?, weights.float()?);
    x.like(convolve_transposed(images, kernels, bias(call, out)?, &windows, groups))
}
