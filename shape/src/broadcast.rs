//! NumPy's broadcasting.
//!
//! Implementations must not overlap, and "1 goes with anything" overlaps "anything goes with
//! itself". So a 1 stretches only to an axis that is known not to be 1, and equal axes need no
//! such knowledge. That is what keeps generic code free of where-clauses.

use typenum::{Bit, UInt};

use crate::prepend::Prepend;
use crate::table::ToNumber;
use crate::{Axis, Dyn, RunTime, Shape, Size};

/// Shapes that can be combined element by element.
///
/// As in NumPy, they are aligned at their last axes, and each pair of axes must be equal or hold
/// a 1. The 1 stretches to a run-time axis or to a number up to 4,096. For a larger size or a
/// const parameter, use `Tensor::expand`.
#[diagnostic::on_unimplemented(
    message = "shapes `{Self}` and `{Rhs}` cannot be broadcast together",
    label = "counted from the last, each pair of axes must be equal or hold a 1",
    note = "a 1 stretches to a const parameter, or past 4096, only with `.expand::<AXIS, N>()`"
)]
pub trait Broadcast<Rhs> {
    /// The shape of the result.
    type Out: Shape;
}

/// [`Broadcast`], where `Rhs` has no more axes than `Self`.
pub trait Align<Rhs> {
    type Aligned: Shape;
}

/// [`Broadcast`], for different shapes with the same number of axes.
pub trait Stretch<Rhs> {
    type Stretched: Shape;
}

/// An axis that is known not to be `Size<1>`.
pub trait NotOne: Axis {}

impl<A: RunTime> NotOne for A {}
impl<const N: usize> NotOne for Size<N> where Size<N>: ToNumber<Number: SeveralBits> {}

pub trait SeveralBits {}

impl<Rest, Second: Bit, Last: Bit> SeveralBits for UInt<UInt<Rest, Second>, Last> {}

#[diagnostic::do_not_recommend]
impl<Rhs: Shape> Broadcast<Rhs> for Dyn {
    type Out = Dyn;
}

impl<Rhs: Shape> Align<Rhs> for Dyn {
    type Aligned = Dyn;
}

#[diagnostic::do_not_recommend]
impl<Rhs: Align<()>> Broadcast<Rhs> for () {
    type Out = Rhs::Aligned;
}

impl Align<()> for () {
    type Aligned = ();
}

/// The rules for `(A, rest..)`. `other` names as many axes as `rest`.
macro_rules! ranks {
    ([$($rest:ident)*] [$($other:ident)*]) => {
        // The shape of higher rank leads, or the right one if the ranks are equal.
        #[diagnostic::do_not_recommend]
        impl<A, $($rest,)* Rhs, Out: Shape> Broadcast<Rhs> for (A, $($rest,)*)
        where
            Rhs: Align<Self, Aligned = Out>,
        {
            type Out = Out;
        }

        impl<A: Axis, $($rest: Axis),*> Align<Self> for (A, $($rest,)*) {
            type Aligned = Self;
        }

        impl<A, Z, $($rest, $other),*> Align<(Z, $($other,)*)> for (A, $($rest,)*)
        where
            Self: Stretch<(Z, $($other,)*)>,
        {
            type Aligned = <Self as Stretch<(Z, $($other,)*)>>::Stretched;
        }

        stretch!([A: NotOne] (Size<1>, A) by Align::Aligned, [$($rest)*] [$($other)*]);
        stretch!([A: NotOne] (A, Size<1>) by Align::Aligned, [$($rest)*] [$($other)*]);
        stretch!(later [$($rest)*] [$($other)*]);
        shorter!([$($rest)*] [$($other)*]);
    };
}

/// First axes that give `A`, followed by axes that go together by `rule`.
macro_rules! stretch {
    (later [] []) => {};
    (later $rest:tt $other:tt) => {
        stretch!([A: Axis] (A, A) by Stretch::Stretched, $rest $other);
    };
    (
        [A: $bound:ident] ($left:ty, $right:ty) by $rule:ident::$out:ident,
        [$($rest:ident)*] [$($other:ident)*]
    ) => {
        impl<A: $bound, Tail: Prepend<A>, $($rest, $other),*> Stretch<($right, $($other,)*)>
            for ($left, $($rest,)*)
        where
            ($($rest,)*): $rule<($($other,)*), $out = Tail>,
        {
            type Stretched = Tail::Longer;
        }
    };
}

/// `(A, rest..)` with `(other..)` and with each shape of lower rank: `A` is kept as it is.
macro_rules! shorter {
    ([$($rest:ident)*] [$($other:ident)*]) => {
        #[diagnostic::do_not_recommend]
        impl<A, $($rest,)* $($other),*> Broadcast<($($other,)*)> for (A, $($rest,)*)
        where
            Self: Align<($($other,)*)>,
        {
            type Out = <Self as Align<($($other,)*)>>::Aligned;
        }

        impl<A, Tail: Prepend<A>, $($rest,)* $($other),*> Align<($($other,)*)> for (A, $($rest,)*)
        where
            ($($rest,)*): Align<($($other,)*), Aligned = Tail>,
        {
            type Aligned = Tail::Longer;
        }

        shorter!(next [$($rest)*] [$($other)*]);
    };
    (next $rest:tt []) => {};
    (next $rest:tt [$dropped:ident $($other:ident)*]) => {
        shorter!($rest [$($other)*]);
    };
}

ranks!([] []);
ranks!([B][U]);
ranks!([B C] [U V]);
ranks!([B C D] [U V W]);
ranks!([B C D E] [U V W X]);
ranks!([B C D E F] [U V W X Y]);
