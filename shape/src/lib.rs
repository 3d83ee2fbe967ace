//! Shapes as types.
//!
//! A shape is a tuple of axes: [`Size<N>`] for a length known at compile time, and named axes
//! such as [`Batch`] for one that the data decides. Shapes match when their types are equal, so a size
//! may be any number or a const parameter. Only arithmetic on sizes has limits: see [`Count`].

#![warn(missing_docs)]

mod broadcast;
mod compound;
mod count;
mod extent;
mod last;
mod part;
mod position;
mod prepend;
mod slide;
mod table;

use broadcast::Align;
pub use broadcast::Broadcast;
pub use compound::{Plus, Times};
pub use count::{Count, Flatten, SameAxes, SameCount};
pub use extent::Extent;
pub use last::{EndsWith, Features, FeaturesOf, Last, MatMul, Matrices, Prefix, With, WithAxis};
use ndarray::{Dimension, Ix0, Ix1, Ix2, Ix3, Ix4, Ix5, Ix6, IxDyn};
pub use part::{IntoGroups, IntoHeads, Part};
pub use position::{Along, At, Concat, Expand, Gather, Permute, Position, Swap, Unsqueeze};
pub use slide::{Channels, Slide, Spread};
pub use table::TooLarge;

/// One axis of a shape.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an axis",
    label = "expected a size, or a run-time axis such as `Batch`",
    note = "`ulpine::axis!(Name)` declares a run-time axis"
)]
pub trait Axis: 'static {
    /// Its length.
    const EXTENT: Extent;
}

/// An axis of length `N`.
#[derive(Clone, Copy, Debug)]
pub struct Size<const N: usize>;

#[diagnostic::do_not_recommend]
impl<const N: usize> Axis for Size<N> {
    const EXTENT: Extent = Extent::Fixed(N);
}

/// An axis whose length is known at compile time.
pub trait FixedAxis: Axis {
    /// That length.
    const LENGTH: usize;
}

impl<const N: usize> FixedAxis for Size<N> {
    const LENGTH: usize = N;
}

/// An axis whose length the data or the model decides. [`axis!`] declares one.
pub trait RunTime: Axis {}

/// Declares a run-time axis, like [`Batch`].
#[macro_export]
macro_rules! axis {
    ($(#[$attribute:meta])* $visibility:vis $name:ident) => {
        $(#[$attribute])*
        #[derive(Clone, Copy, Debug)]
        $visibility struct $name;

        #[diagnostic::do_not_recommend]
        impl $crate::Axis for $name {
            const EXTENT: $crate::Extent = $crate::Extent::Named(stringify!($name));
        }

        #[diagnostic::do_not_recommend]
        impl $crate::RunTime for $name {}
    };
}

axis! {
    /// The run-time axis of a batch's rows.
    pub Batch
}

axis! {
    /// The run-time axis of a sequence's positions.
    pub Seq
}

axis! {
    /// The run-time axis of the positions in a cache. It is the only one that may be empty.
    pub Past
}

/// A tuple of up to six axes, or [`Dyn`].
///
/// The supertraits let generic code combine a tensor with its like and with scalars.
#[diagnostic::on_unimplemented(message = "`{Self}` is not a shape")]
pub trait Shape:
    Broadcast<Self, Out = Self>
    + Broadcast<(), Out = Self>
    + Align<(), Aligned = Self>
    + Sized
    + 'static
{
    /// The axes, if the type says what they are.
    const AXES: Option<&'static [Extent]>;
    /// The dimension type of an ndarray of this shape.
    type Dim: Dimension;
}

/// A shape with no run-time axis.
#[diagnostic::on_unimplemented(message = "this shape must have only sizes, but `{Self}` does not")]
pub trait Fixed: Shape {
    /// The length of each axis.
    fn dims() -> Vec<usize>;
}

/// A shape that is checked while tracing, not at compile time. Optimizers see parameters so.
pub struct Dyn;

#[diagnostic::do_not_recommend]
impl Shape for Dyn {
    const AXES: Option<&'static [Extent]> = None;
    type Dim = IxDyn;
}

macro_rules! tuples {
    ($($dim:ty: $($axis:ident)*;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($axis: Axis),*> Shape for ($($axis,)*) {
            const AXES: Option<&'static [Extent]> = Some(&[$($axis::EXTENT),*]);
            type Dim = $dim;
        }

        #[diagnostic::do_not_recommend]
        impl<$($axis: FixedAxis),*> Fixed for ($($axis,)*) {
            fn dims() -> Vec<usize> {
                vec![$($axis::LENGTH),*]
            }
        }
    )*};
}

tuples! { Ix0: ; Ix1: A; Ix2: A B; Ix3: A B C; Ix4: A B C D; Ix5: A B C D E; Ix6: A B C D E F; }
