//! Operations that move elements, and so never round them.

use std::marker::PhantomData;

use super::{Indices, Mask, Shaped, Tensor};
use crate::graph::trace::Addresses;
use crate::graph::{Var, trace};
use crate::shape::{
    Along, Axis, Concat, Expand, Extent, Gather, Matrices, Permute, Position, Shape, Size, Swap,
    Unsqueeze,
};

/// The length that the axis `A` has in the computation being traced.
pub struct Length<A>(usize, PhantomData<A>);

impl<A: Axis> Length<A> {
    /// That of a size, or of an axis that the model or an input has. Tracing fails for any other.
    #[track_caller]
    pub fn known() -> Self {
        Self(known_length(A::EXTENT), PhantomData)
    }
}

#[track_caller]
pub(super) fn known_length(axis: Extent) -> usize {
    let known = trace::try_with(|trace| {
        let Addresses { of_model, of_inputs, .. } = &*trace.addresses;
        let mut look_up =
            |part| Some(of_model.iter().chain(of_inputs).find(|own| own.0 == part)?.1);
        let unknown = || format!("neither the model nor an input gives the axis {axis:?} a length");
        axis.length(&mut look_up).ok_or_else(unknown)
    });
    known.unwrap_or(0)
}

impl<A> Length<A> {
    /// The number. It is 0 once tracing has failed.
    pub fn get(self) -> usize {
        self.0
    }
}

impl<A> Clone for Length<A> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<A> Copy for Length<A> {}

#[track_caller]
fn length(x: Var, axis: usize) -> usize {
    x.dims().get(axis).copied().unwrap_or(0)
}

macro_rules! lengths {
    ($($handle:ident),*) => {$(
        impl<S: Shape> $handle<S> {
            /// The length of the axis at position `AXIS`.
            #[track_caller]
            pub fn length<const AXIS: usize>(self) -> Length<S::At>
            where
                S: Position<AXIS>,
            {
                Length(length(self.var, AXIS), PhantomData)
            }
        }
    )*};
}

lengths!(Tensor, Indices, Mask);

macro_rules! rearrangements {
    ($($handle:ident),*) => {$(
        impl<S: Shape> $handle<S> {
            /// Adds an axis of length 1 at position `AXIS`.
            #[track_caller]
            pub fn unsqueeze<const AXIS: usize>(self) -> $handle<<S as Unsqueeze<AXIS>>::Out>
            where
                S: Unsqueeze<AXIS>,
            {
                $handle::new(self.var.unsqueeze(AXIS))
            }

            /// Removes the axis at position `AXIS`, which has length 1.
            #[track_caller]
            pub fn squeeze<const AXIS: usize>(self) -> $handle<S::Without>
            where
                S: Expand<AXIS>,
            {
                $handle::new(self.var.squeeze(AXIS))
            }

            /// Swaps the axes at positions `I` and `J`.
            #[track_caller]
            pub fn swap_axes<const I: usize, const J: usize>(self) -> $handle<<S as Swap<I, J>>::Out>
            where
                S: Swap<I, J>,
            {
                $handle::new(self.var.swap_axes(I, J))
            }

            /// Swaps the last two axes.
            #[track_caller]
            pub fn transpose(self) -> $handle<S::Transposed>
            where
                S: Matrices,
            {
                let last = self.var.last_axis().start;
                $handle::new(self.var.swap_axes(last.saturating_sub(1), last))
            }
        }
    )*};
}

rearrangements!(Tensor, Mask);

macro_rules! permutations {
    ($($($axis:ident $position:ident)*;)*) => {$(
        impl<$($axis: Axis),*> Tensor<($($axis,)*)> {
            /// The axes at these positions, in this order: `x.permute::<2, 0, 1>()` has the last
            /// axis first.
            #[track_caller]
            #[allow(clippy::type_complexity)]
            pub fn permute<$(const $position: usize),*>(
                self,
            ) -> Tensor<<($($axis,)*) as Permute<($(Size<$position>,)*)>>::Out>
            where
                ($($axis,)*): Permute<($(Size<$position>,)*)>,
            {
                Tensor::new(self.var.permute(&[$($position),*]))
            }
        }
    )*};
}

permutations! { A I B J C K; A I B J C K D L; A I B J C K D L E M; A I B J C K D L E M F N; }

impl<S: Shape> Tensor<S> {
    /// `N` positions of the axis at position `AXIS`, from `start` on. Tracing checks the range.
    #[track_caller]
    pub fn slice<const AXIS: usize, const N: usize>(
        self,
        start: usize,
    ) -> Tensor<S::Replace<Size<N>>>
    where
        S: Position<AXIS>,
    {
        self.narrow(Along::<AXIS>, start, Length(N, PhantomData))
    }

    /// Like [`Tensor::slice`], with the length of another tensor's axis, which may be a run-time
    /// one: `positions.narrow(Along::<0>, 0, ids.length::<1>())`.
    #[track_caller]
    pub fn narrow<const AXIS: usize, A: Axis>(
        self,
        _: Along<AXIS>,
        start: usize,
        length: Length<A>,
    ) -> Tensor<S::Replace<A>>
    where
        S: Position<AXIS>,
    {
        Tensor::new(self.var.slice(AXIS, start..start.saturating_add(length.get())))
    }

    /// This tensor and then `other`, along one axis: `a.concat(Along::<1>, b)`.
    #[track_caller]
    pub fn concat<const AXIS: usize, R, O>(self, _: Along<AXIS>, other: Tensor<R>) -> Tensor<O>
    where
        S: Concat<AXIS, R, Out = O>,
    {
        Tensor::new(Var::concat(&[self.var, other.var], AXIS))
    }

    /// Like [`Tensor::concat`], where the caller names the result and tracing checks it. So it
    /// joins sizes above 4,096, const parameters and run-time axes.
    #[track_caller]
    pub fn concat_dyn<T: Shaped>(self, axis: usize, other: Tensor<impl Shape>) -> T {
        self.gives(Var::concat(&[self.var, other.var], axis))
    }

    /// The positions of one axis that `indices` hold, with the axes of `indices` in its place.
    ///
    /// An index out of range is an error. The gradients of a repeated position are summed.
    #[track_caller]
    pub fn gather<const AXIS: usize, I, O>(self, _: Along<AXIS>, indices: Indices<I>) -> Tensor<O>
    where
        S: Gather<AXIS, I, Out = O>,
    {
        Tensor::new(self.var.gather(AXIS, indices.var))
    }
}
