//! Enlarges images by a whole factor.

use crate::graph::trace::Scope;
use crate::graph::{MAX_ELEMENTS, Var, trace};
use crate::models::tensor::{Shaped, Tensor};
use crate::numbers::data::{Approx, Data};
use crate::shape::{Axis, Shape, Spread};

/// PyTorch's `Upsample` with `scale_factor=FACTOR`, along every axis after the channels.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Upsample<const FACTOR: usize> {
    /// Repeats each element.
    Nearest,
    /// Interpolates along each axis in turn, as `linear` and `bilinear` do with
    /// `align_corners=False`.
    Linear,
}

impl<const FACTOR: usize> Upsample<FACTOR> {
    /// Enlarges `[batch, channels, height, width]`.
    #[track_caller]
    pub fn forward<N: Axis, C: Axis, H: Spread<FACTOR, FACTOR>, W: Spread<FACTOR, FACTOR>>(
        self,
        x: Tensor<(N, C, H, W)>,
    ) -> Tensor<(N, C, H::Out, W::Out)> {
        self.forward_dyn(x)
    }

    /// Like `forward`, where the caller names the result and tracing checks it. So it takes any
    /// number of axes, sizes above 4,096, const parameters and run-time axes.
    #[track_caller]
    pub fn forward_dyn<T: Shaped>(self, x: Tensor<impl Shape>) -> T {
        let _scope = Scope::built_in("upsample", &[]);
        let along = if self == Self::Nearest { repeated } else { interpolated };
        x.gives((2..x.var.dims().len()).rev().fold(x.var, |x, axis| along(x, axis, FACTOR)))
    }
}

fn repeated(x: Var, axis: usize, factor: usize) -> Var {
    let Some(mut dims) = x.dims_with(axis) else { return Var::DEAD };
    let copies =
        x.unsqueeze(axis + 1).broadcast(&[&dims[..=axis], &[factor], &dims[axis + 1..]].concat());
    dims[axis] = dims[axis].saturating_mul(factor);
    copies.reshape(&dims)
}

/// Position i of the result lies at (2i + 1 − F) / 2F of the input, or at the nearer end.
fn interpolated(x: Var, axis: usize, factor: usize) -> Var {
    let Some(dims) = x.dims_with(axis) else { return Var::DEAD };
    let (length, whole) = (dims[axis].saturating_mul(factor), factor.saturating_mul(2));
    if !(1..=MAX_ELEMENTS).contains(&length) {
        return Var::fail(format!("cannot enlarge an axis of {} by {factor}", dims[axis]));
    }
    if !trace::has_room_for(4 * (length * size_of::<f64>()) as u64) {
        return Var::DEAD;
    }
    let place = |i: usize| (2 * i + 1).saturating_sub(factor).min(whole * (dims[axis] - 1));
    let side = |step: usize| {
        let index = |i: usize| (place(i) / whole + step).min(dims[axis] - 1) as i64;
        let parts = |i: usize| [whole - place(i) % whole, place(i) % whole][step] as f64;
        let shape = [&[length], &vec![1; dims.len() - axis - 1][..]].concat();
        let weights = Var::literal(Approx::from_fn(&shape, Data::F64, &parts)) / whole as f64;
        x.gather(axis, Var::literal(Approx::from_fn(&[length], Data::Int, &index))) * weights
    };
    side(0) + side(1)
}
