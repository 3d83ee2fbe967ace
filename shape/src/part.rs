//! Equal parts of an axis: attention's heads, and a convolution's groups.

use std::ops::Rem;

use typenum::{U1, UInt, Zero};

use crate::broadcast::NotOne;
use crate::table::ToNumber;
use crate::{Axis, Extent, FixedAxis, Size};

/// An axis of length `WHOLE / PARTS`.
///
/// The quotient is left unevaluated, so generic code can name it with no where-clause.
pub struct Part<const WHOLE: usize, const PARTS: usize>;

#[diagnostic::do_not_recommend]
impl<const WHOLE: usize, const PARTS: usize> Axis for Part<WHOLE, PARTS> {
    const EXTENT: Extent = Extent::Fixed(Self::LENGTH);
}

impl<const WHOLE: usize, const PARTS: usize> FixedAxis for Part<WHOLE, PARTS> {
    const LENGTH: usize = WHOLE / PARTS;
}

impl<const WHOLE: usize, const PARTS: usize> NotOne for Part<WHOLE, PARTS> {}

/// Widths that are a multiple of `HEADS`.
#[diagnostic::on_unimplemented(
    message = "cannot split `{Self}` features into {HEADS} heads",
    label = "the width must be a number up to 4096, and a multiple of {HEADS}",
    note = "`Heads::try_new` takes any width, and checks it at run time"
)]
pub trait IntoHeads<const HEADS: usize> {}

#[diagnostic::do_not_recommend]
impl<A, const HEADS: usize> IntoHeads<HEADS> for A where Size<HEADS>: ToNumber<Number: Divides<A>> {}

/// Numbers of channels that are a multiple of `GROUPS`.
#[diagnostic::on_unimplemented(
    message = "cannot split `{Self}` channels into {GROUPS} groups",
    label = "the channels must be a number up to 4096, and a multiple of {GROUPS}"
)]
pub trait IntoGroups<const GROUPS: usize> {}

#[diagnostic::do_not_recommend]
impl<A, const GROUPS: usize> IntoGroups<GROUPS> for A where
    Size<GROUPS>: ToNumber<Number: Divides<A>>
{
}

pub trait Divides<A> {}

impl<A> Divides<A> for U1 {}

impl<A, Rest, Second, Last> Divides<A> for UInt<UInt<Rest, Second>, Last> where
    A: ToNumber<Number: Rem<Self, Output: Zero>>
{
}
