//! Transposed convolutions.

use crate::graph::trace::Scope;
use crate::graph::{Property, Var, Window};
use crate::models::model::{Init, Param, Rng};
use crate::models::tensor::{Shaped, Tensor};
use crate::shape::{Axis, Channels, Shape, Size, Spread};
use crate::{Model, forward};

/// Defines a layer. Each spatial axis comes with the name of its result and the kernel's size.
macro_rules! transposed {
    ($(#[$doc:meta])* $layer:ident, $name:literal, $($axis:ident => $out:ident by $taps:ty),*) => {
        $(#[$doc])*
        ///
        /// It has PyTorch's names, layout and initialisation. `PADDING` takes positions off each
        /// end of the result, and `OUTPUT_PADDING` gives some back to the last end.
        #[derive(Model, Clone, Debug)]
        pub struct $layer<
            const IN: usize,
            const OUT: usize,
            const KERNEL: usize,
            const STRIDE: usize = 1,
            const PADDING: usize = 0,
            const OUTPUT_PADDING: usize = 0,
            const DILATION: usize = 1,
        > {
            /// One kernel for each input channel and each output channel.
            pub weight: Param<(Size<IN>, Size<OUT>, $($taps),*)>,
            /// One number for each output channel. [`Init`] draws it.
            pub bias: Option<Param<(Size<OUT>,)>>,
        }

        impl<
            const IN: usize, const OUT: usize, const KERNEL: usize, const STRIDE: usize,
            const PADDING: usize, const OUTPUT_PADDING: usize, const DILATION: usize,
        > Init for $layer<IN, OUT, KERNEL, STRIDE, PADDING, OUTPUT_PADDING, DILATION> {
            fn init(rng: &mut Rng) -> Self {
                let weight = Param::by_fan_in(rng);
                Self { bias: Some(Param::uniform(weight.fan_in_limit(), rng)), weight }
            }
        }

        #[forward]
        impl<
            const IN: usize, const OUT: usize, const KERNEL: usize, const STRIDE: usize,
            const PADDING: usize, const OUTPUT_PADDING: usize, const DILATION: usize,
        > $layer<IN, OUT, KERNEL, STRIDE, PADDING, OUTPUT_PADDING, DILATION> {
            /// Applies the layer.
            #[track_caller]
            pub fn forward<N: Axis, C: Channels<IN>, $($axis, $out: Axis),*>(
                &self,
                x: Tensor<(N, C, $($axis),*)>,
            ) -> Tensor<(N, Size<OUT>, $($out),*)>
            where
                $($axis: Spread<KERNEL, STRIDE, PADDING, OUTPUT_PADDING, DILATION, Out = $out>,)*
            {
                self.forward_dyn(x)
            }

            /// Like `forward`, where the caller names the result and tracing checks it. So it
            /// takes sizes above 4,096, const parameters and run-time axes.
            #[track_caller]
            pub fn forward_dyn<T: Shaped>(&self, x: Tensor<impl Shape>) -> T {
                let _scope = Scope::built_in($name, &[Property::Convolution, Property::StoresBatchSums]);
                let bias = self.bias.as_ref().map(|bias| bias.tensor().var);
                let geometry = [STRIDE, PADDING, OUTPUT_PADDING, DILATION];
                x.gives(spread(x.var, self.weight.tensor().var, bias, geometry))
            }
        }
    };
}

transposed! {
    /// The transposition of a convolution over `[batch, IN, length]`.
    ConvTranspose1d, "conv_transpose1d", L => OutL by Size<KERNEL>
}

transposed! {
    /// The transposition of a convolution over `[batch, IN, height, width]`.
    ConvTranspose2d, "conv_transpose2d", H => OutH by Size<KERNEL>, W => OutW by Size<KERNEL>
}

fn spread(x: Var, weight: Var, bias: Option<Var>, geometry: [usize; 4]) -> Var {
    let ([stride, padding, extra, dilation], dims, kernels) = (geometry, x.dims(), weight.dims());
    let along = |(&count, &taps): (&usize, &usize)| {
        let reach =
            (count - 1).checked_mul(stride)?.checked_add((taps - 1).checked_mul(dilation)?)?;
        let last = reach.checked_add(extra)?.checked_sub(padding.checked_mul(2)?)?;
        let offset = -isize::try_from(padding).ok()?;
        Some((Window { taps, dilation, count, stride, offset }, last.checked_add(1)?))
    };
    let fits = dims.len() == kernels.len() && dims.get(1) == kernels.first() && !dims.contains(&0);
    let is_valid = stride.min(dilation) > 0 && extra < stride.max(dilation);
    let windows =
        (fits && is_valid).then(|| dims.iter().zip(&kernels).skip(2).map(along).collect());
    match windows.flatten() as Option<Vec<_>> {
        Some(windows) => convolve_transposed(x, weight, bias, &windows, 1),
        None => Var::fail(format!(
            "cannot spread shape {dims:?} by weights of shape {kernels:?} (stride {stride}, \
             padding {padding}, output padding {extra}, dilation {dilation})"
        )),
    }
}

/// The derivative of a convolution by its input: a matrix product, then each window in reverse.
/// Each of `windows` comes with the length of the result along its axis.
pub(crate) fn convolve_transposed(
    x: Var,
    weight: Var,
    bias: Option<Var>,
    windows: &[(Window, usize)],
    groups: usize,
) -> Var {
    let (dims, kernels) = (x.dims(), weight.dims());
    let (&[batch, channels, ref space @ ..], &[_, each, ref taps @ ..]) = (&dims[..], &kernels[..])
    else {
        return Var::DEAD;
    };
    let count = |dims: &[usize]| dims.iter().copied().fold(1, usize::saturating_mul);
    let (out, seen, terms) = (each * groups, channels / groups, count(&kernels[1..]));
    let weight = weight.reshape(&[groups, seen, terms]).broadcast(&[batch, groups, seen, terms]);
    let mut y = weight.matmul(x.reshape(&[batch, groups, seen, count(space)]), [true, false]);
    // It is [batch, out, taps of the axes still to do, positions], and the last taps go first.
    let mut lengths = space.to_vec();
    for (axis, &(window, length)) in windows.iter().enumerate().rev() {
        let outer = count(&[&[batch, out], &taps[..axis]].concat());
        let [before, after] = [&lengths[..axis], &lengths[axis + 1..]].map(count);
        y = y.reshape(&[outer, window.taps, before, lengths[axis], after]).fold(window, length);
        lengths[axis] = length;
    }
    let y = y.reshape(&[&[batch, out], &lengths[..]].concat());
    bias.map_or(y, |bias| y + bias.reshape(&[&[out], &vec![1; space.len()][..]].concat()))
}
