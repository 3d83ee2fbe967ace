//! Convolutions.

use super::sliding::{Sliding, unfold};
use crate::graph::trace::Scope;
use crate::graph::{Property, Var, Window};
use crate::models::model::{Init, Param, Rng};
use crate::models::tensor::{Shaped, Tensor};
use crate::shape::{Axis, Channels, IntoGroups, Part, Shape, Size, Slide};
use crate::{Model, forward};

/// Defines a layer and its alias with no bias. Each spatial axis comes with the name of its result
/// and the size of the kernel along it.
macro_rules! convolution {
    (
        $(#[$doc:meta])* $layer:ident, $no_bias:ident, $name:literal,
        $($axis:ident => $out:ident by $taps:ty),*
    ) => {
        $(#[$doc])*
        ///
        /// It has PyTorch's names, layout and initialisation, and pads with zeros. The channels
        /// are split into `GROUPS` groups that do not mix.
        #[derive(Model, Clone, Debug)]
        pub struct $layer<
            const IN: usize,
            const OUT: usize,
            const KERNEL: usize,
            const STRIDE: usize = 1,
            const PADDING: usize = 0,
            const DILATION: usize = 1,
            const GROUPS: usize = 1,
            const BIAS: bool = true,
        > {
            /// One kernel for each output channel and each input channel of its group.
            pub weight: Param<(Size<OUT>, Part<IN, GROUPS>, $($taps),*)>,
            /// One number for each output channel. [`Init`] draws it if `BIAS` is true.
            pub bias: Option<Param<(Size<OUT>,)>>,
        }

        #[doc = concat!("A [`", stringify!($layer), "`] with no bias, as before a batch norm.")]
        pub type $no_bias<
            const IN: usize,
            const OUT: usize,
            const KERNEL: usize,
            const STRIDE: usize = 1,
            const PADDING: usize = 0,
            const DILATION: usize = 1,
            const GROUPS: usize = 1,
        > = $layer<IN, OUT, KERNEL, STRIDE, PADDING, DILATION, GROUPS, false>;

        impl<
            const IN: usize, const OUT: usize, const KERNEL: usize, const STRIDE: usize,
            const PADDING: usize, const DILATION: usize, const GROUPS: usize, const BIAS: bool,
        > Init for $layer<IN, OUT, KERNEL, STRIDE, PADDING, DILATION, GROUPS, BIAS>
        where
            Size<IN>: IntoGroups<GROUPS>,
            Size<OUT>: IntoGroups<GROUPS>,
        {
            fn init(rng: &mut Rng) -> Self {
                let weight = Param::by_fan_in(rng);
                Self { bias: BIAS.then(|| Param::uniform(weight.fan_in_limit(), rng)), weight }
            }
        }

        #[forward]
        impl<
            const IN: usize, const OUT: usize, const KERNEL: usize, const STRIDE: usize,
            const PADDING: usize, const DILATION: usize, const GROUPS: usize, const BIAS: bool,
        > $layer<IN, OUT, KERNEL, STRIDE, PADDING, DILATION, GROUPS, BIAS> {
            /// Applies the layer. The bias is added to the finished sum.
            #[track_caller]
            pub fn forward<N: Axis, C: Channels<IN>, $($axis, $out: Axis),*>(
                &self,
                x: Tensor<(N, C, $($axis),*)>,
            ) -> Tensor<(N, Size<OUT>, $($out),*)>
            where
                $($axis: Slide<KERNEL, STRIDE, PADDING, DILATION, Out = $out>,)*
            {
                self.forward_dyn(x)
            }

            /// Like `forward`, where the caller names the result and tracing checks it. So it
            /// takes sizes above 4,096, const parameters and run-time axes.
            #[track_caller]
            pub fn forward_dyn<T: Shaped>(&self, x: Tensor<impl Shape>) -> T {
                let _scope = Scope::built_in($name, &[Property::Convolution, Property::StoresBatchSums]);
                let sliding = Sliding {
                    kernel: KERNEL,
                    stride: STRIDE,
                    padding: PADDING,
                    dilation: DILATION,
                };
                let bias = self.bias.as_ref().map(|bias| bias.tensor().var);
                x.gives(slide(x.var, self.weight.tensor().var, bias, &[$(stringify!($axis)),*].map(|_| sliding), GROUPS))
            }
        }
    };
}

convolution! {
    /// A convolution over `[batch, IN, length]`, with kernels of `KERNEL` taps.
    Conv1d, Conv1dNoBias, "conv1d", L => OutL by Size<KERNEL>
}

convolution! {
    /// A convolution over `[batch, IN, height, width]`, with kernels of `KERNEL` × `KERNEL` taps.
    Conv2d, Conv2dNoBias, "conv2d", H => OutH by Size<KERNEL>, W => OutW by Size<KERNEL>
}

pub(super) fn slide(
    x: Var,
    weight: Var,
    bias: Option<Var>,
    sliding: &[Sliding],
    groups: usize,
) -> Var {
    Sliding::windows(sliding, x)
        .map_or(Var::DEAD, |windows| convolve(x, weight, bias, &windows, groups))
}

/// Each output is one row of a matrix product, whose terms are in the order of the weight's
/// elements.
pub(crate) fn convolve(
    x: Var,
    weight: Var,
    bias: Option<Var>,
    windows: &[Window],
    groups: usize,
) -> Var {
    let (dims, kernels) = (x.dims(), weight.dims());
    let (&[batch, channels, ..], &[out, seen, ..]) = (&dims[..], &kernels[..]) else {
        return Var::DEAD;
    };
    if channels != seen * groups || out % groups != 0 {
        return Var::fail(format!(
            "weights of shape {kernels:?} in {groups} group(s) do not fit an input of shape {dims:?}"
        ));
    }
    let lengths: Vec<usize> = windows.iter().map(|window| window.count).collect();
    let positions = lengths.iter().copied().fold(1, usize::saturating_mul);
    let (rows, terms) = (out / groups, kernels[1..].iter().product());
    let columns = unfold(x, windows).reshape(&[batch, groups, terms, positions]);
    let product = if batch > 1 && rows > positions {
        // Moving the batch into the columns copies less than repeating the weights would.
        let columns = columns.permute(&[1, 2, 0, 3]);
        let columns = columns.reshape(&[groups, terms, batch.saturating_mul(positions)]);
        let product = weight.reshape(&[groups, rows, terms]).matmul(columns, [false; 2]);
        product.reshape(&[groups, rows, batch, positions]).permute(&[2, 0, 1, 3])
    } else {
        let weight = weight.reshape(&[1, groups, rows, terms]);
        weight.broadcast(&[batch, groups, rows, terms]).matmul(columns, [false; 2])
    };
    let product = product.reshape(&[batch, out, positions]);
    let y = bias.map_or(product, |bias| product + bias.unsqueeze(1));
    y.reshape(&[&[batch, out], &lengths[..]].concat())
}
