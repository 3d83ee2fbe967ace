//! Pooling.

use super::sliding::{Sliding, unfold};
use crate::graph::trace::Scope;
use crate::graph::{Property, Var, Window};
use crate::models::tensor::{Shaped, Tensor, first_maximum, largest_along};
use crate::shape::{Axis, Shape, Slide};
use crate::{Init, Model};

/// Defines a layer. Each spatial axis comes with the name of its result.
macro_rules! pooling {
    (
        $(#[$doc:meta])* $layer:ident, $name:literal $properties:tt, $pool:ident,
        $($axis:ident => $out:ident),*
    ) => {
        $(#[$doc])*
        ///
        /// The padding may be at most half of the kernel. The layer has no parameters, so it can
        #[doc = concat!("be used in place: `", stringify!($layer), "::<2>.forward(x)`.")]
        #[derive(Model, Init, Clone, Copy, Debug)]
        pub struct $layer<const KERNEL: usize, const STRIDE: usize = KERNEL, const PADDING: usize = 0>;

        impl<const KERNEL: usize, const STRIDE: usize, const PADDING: usize>
            $layer<KERNEL, STRIDE, PADDING>
        {
            /// Applies the layer.
            #[track_caller]
            pub fn forward<N: Axis, C: Axis, $($axis, $out: Axis),*>(
                &self,
                x: Tensor<(N, C, $($axis),*)>,
            ) -> Tensor<(N, C, $($out),*)>
            where
                $($axis: Slide<KERNEL, STRIDE, PADDING, Out = $out>,)*
            {
                self.forward_dyn(x)
            }

            /// Like `forward`, where the caller names the result and tracing checks it. So it
            /// takes sizes above 4,096, const parameters and run-time axes.
            #[track_caller]
            pub fn forward_dyn<T: Shaped>(&self, x: Tensor<impl Shape>) -> T {
                let _layer = Scope::layer(self);
                let _scope = Scope::built_in($name, &$properties);
                let axes = [$(stringify!($axis)),*].len();
                let sliding =
                    Sliding { kernel: KERNEL, stride: STRIDE, padding: PADDING, dilation: 1 };
                x.gives(pool(x.var, sliding, axes, $pool))
            }
        }
    };
}

pooling! {
    /// The largest of each window along `[batch, channels, length]`. The first one gets the
    /// gradient.
    MaxPool1d, "max_pool1d" [Property::MaxPool], largest, L => OutL
}

pooling! {
    /// The largest of each square window over `[batch, channels, height, width]`. The first one,
    /// row by row, gets the gradient.
    MaxPool2d, "max_pool2d" [Property::MaxPool], largest, H => OutH, W => OutW
}

pooling! {
    /// The mean of each window along `[batch, channels, length]`. Padding counts as zeros.
    AvgPool1d, "avg_pool1d" [], average, L => OutL
}

pooling! {
    /// The mean of each square window over `[batch, channels, height, width]`. Padding counts as
    /// zeros.
    AvgPool2d, "avg_pool2d" [], average, H => OutH, W => OutW
}

impl<N: Axis, C: Axis, H: Axis, W: Axis> Tensor<(N, C, H, W)> {
    /// The mean of each channel of each image.
    #[track_caller]
    pub fn global_avg_pool(self) -> Tensor<(N, C)> {
        let _scope = Scope::built_in("global_avg_pool", &[]);
        Tensor::new(self.var.mean(2..4).squeeze(3).squeeze(2))
    }

    /// The largest of each channel of each image. The first one, row by row, gets the gradient.
    #[track_caller]
    pub fn global_max_pool(self) -> Tensor<(N, C)> {
        let _scope = Scope::built_in("global_max_pool", &[]);
        Tensor::new(largest_along(largest_along(self.var, 3), 2).squeeze(3).squeeze(2))
    }
}

fn pool(x: Var, sliding: Sliding, axes: usize, fold: fn(Var, &[Window]) -> Var) -> Var {
    let Sliding { kernel, padding, .. } = sliding;
    if padding > kernel / 2 {
        return Var::fail(format!("a padding of {padding} is over half of the kernel, {kernel}"));
    }
    Sliding::windows(&vec![sliding; axes], x).map_or(Var::DEAD, |windows| fold(x, &windows))
}

/// Within each row and then among the rows, so the first maximum is that of a scan row by row.
fn largest(x: Var, windows: &[Window]) -> Var {
    windows.iter().enumerate().rev().fold(x, |x, (spatial, &window)| {
        let tap = |tap: usize| {
            let alone = Window { taps: 1, offset: window.offset + tap as isize, ..window };
            x.pick(2 + spatial, alone, f64::NEG_INFINITY)
        };
        (1..window.taps).fold(tap(0), |best, later| first_maximum(best, tap(later)))
    })
}

fn average(x: Var, windows: &[Window]) -> Var {
    let mean = unfold(x, windows).mean(2..2 + windows.len());
    windows.iter().fold(mean, |mean, _| mean.squeeze(2))
}
