//! The convolution whose channels are any axes, and whose window may differ between its two axes.

use super::conv::slide;
use super::sliding::Sliding;
use crate::graph::Property;
use crate::graph::trace::Scope;
use crate::models::model::{Init, Param, Rng};
use crate::models::tensor::{Shaped, Tensor};
use crate::shape::{Axis, Shape, Size, Slide};
use crate::{Model, forward};

/// A window along one axis of a [`Conv2dOf`].
#[derive(Clone, Copy, Debug)]
pub struct Taps<
    const KERNEL: usize,
    const STRIDE: usize = 1,
    const PADDING: usize = 0,
    const DILATION: usize = 1,
>;

/// A [`Taps`].
pub trait Kernel: 'static {
    /// The axis of its taps.
    type Axis: Axis;
    #[doc(hidden)]
    const GEOMETRY: [usize; 4];
}

impl<const K: usize, const S: usize, const P: usize, const D: usize> Kernel for Taps<K, S, P, D> {
    type Axis = Size<K>;
    const GEOMETRY: [usize; 4] = [K, S, P, D];
}

/// [`Slide`], for a window that is a type.
#[diagnostic::on_unimplemented(
    message = "cannot slide `{T}` along `{Self}`",
    label = "the axis must be a number up to 4096, and with its padding must hold the window",
    note = "`forward_dyn` takes any shapes, and checks them while the model is traced"
)]
pub trait SlideBy<T>: Axis {
    /// The positions of the window.
    type Out: Axis;
}

#[diagnostic::do_not_recommend]
impl<A: Slide<K, S, P, D>, const K: usize, const S: usize, const P: usize, const D: usize>
    SlideBy<Taps<K, S, P, D>> for A
{
    type Out = A::Out;
}

/// A convolution over `[batch, In, height, width]`, with the window `Down` along the height and
/// `Across` along the width. It has PyTorch's names, layout and initialisation.
#[derive(Model, Clone, Debug)]
pub struct Conv2dOf<In: Axis, Out: Axis, Down: Kernel, Across: Kernel = Down> {
    /// One kernel for each output channel and each input channel.
    pub weight: Param<(Out, In, Down::Axis, Across::Axis)>,
    /// One number for each output channel. [`Init`] draws it.
    pub bias: Option<Param<(Out,)>>,
}

#[diagnostic::do_not_recommend]
impl<In: Axis, Out: Axis, Down: Kernel, Across: Kernel> Init for Conv2dOf<In, Out, Down, Across> {
    fn init(rng: &mut Rng) -> Self {
        let weight = Param::by_fan_in(rng);
        Self { bias: Some(Param::uniform(weight.fan_in_limit(), rng)), weight }
    }
}

#[forward]
impl<In: Axis, Out: Axis, Down: Kernel, Across: Kernel> Conv2dOf<In, Out, Down, Across> {
    /// Applies the layer. The bias is added to the finished sum.
    #[track_caller]
    pub fn forward<N: Axis, H: SlideBy<Down>, W: SlideBy<Across>>(
        &self,
        x: Tensor<(N, In, H, W)>,
    ) -> Tensor<(N, Out, H::Out, W::Out)> {
        self.forward_dyn(x)
    }

    /// Like `forward`, where the caller names the result and tracing checks it. So it takes sizes
    /// above 4,096, const parameters and run-time axes.
    #[track_caller]
    pub fn forward_dyn<T: Shaped>(&self, x: Tensor<impl Shape>) -> T {
        let _scope = Scope::built_in("conv2d", &[Property::Convolution, Property::StoresBatchSums]);
        let sliding =
            [Down::GEOMETRY, Across::GEOMETRY].map(|[kernel, stride, padding, dilation]| Sliding {
                kernel,
                stride,
                padding,
                dilation,
            });
        let bias = self.bias.as_ref().map(|bias| bias.tensor().var);
        x.gives(slide(x.var, self.weight.tensor().var, bias, &sliding, 1))
    }
}
