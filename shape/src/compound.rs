//! Axes whose length follows from those of two others.

use std::marker::PhantomData;

use crate::{Axis, Extent, RunTime};

/// The axis that holds `A` groups of `B`, as attention's heads are held in a projection's output.
#[derive(Clone, Copy, Debug)]
pub struct Times<A, B>(PhantomData<(A, B)>);

/// The axis that holds `A` and then `B`, as a cache does once a step has been appended to it.
#[derive(Clone, Copy, Debug)]
pub struct Plus<A, B>(PhantomData<(A, B)>);

#[diagnostic::do_not_recommend]
impl<A: Axis, B: Axis> Axis for Times<A, B> {
    const EXTENT: Extent = Extent::Times(&[A::EXTENT, B::EXTENT]);
}

#[diagnostic::do_not_recommend]
impl<A: Axis, B: Axis> Axis for Plus<A, B> {
    const EXTENT: Extent = Extent::Plus(&[A::EXTENT, B::EXTENT]);
}

#[diagnostic::do_not_recommend]
impl<A: Axis, B: Axis> RunTime for Times<A, B> {}

#[diagnostic::do_not_recommend]
impl<A: Axis, B: Axis> RunTime for Plus<A, B> {}
