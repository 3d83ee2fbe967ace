//! The lengths that convolution and pooling give.

use std::marker::PhantomData;
use std::ops::{Add, BitAnd, Div, Mul, Sub};

use typenum::{Add1, And, B1, Eq, False, IsEqual, Prod, Sub1, Sum, True, U1, U2};

use crate::table::{ToNumber, ToSize};
use crate::{Axis, Size};

/// The axis that holds `N` channels.
#[diagnostic::on_unimplemented(
    message = "this layer takes {N} input channels, but the tensor has `{Self}`",
    label = "the second axis must be {N}"
)]
pub trait Channels<const N: usize>: Axis {}

#[diagnostic::do_not_recommend]
impl<const N: usize> Channels<N> for Size<N> {}

/// Axes that a window of `KERNEL` taps can slide along.
///
/// A window that keeps every length, such as 3 taps with stride 1 and padding 1, takes any axis:
/// generic and run-time ones too. Any other needs a number up to 4,096.
#[diagnostic::on_unimplemented(
    message = "cannot slide a window of {KERNEL} (stride {STRIDE}, padding {PADDING}, dilation {DILATION}) along `{Self}`",
    label = "the axis must be a number up to 4096, and with its padding must hold the window",
    note = "`forward_dyn` takes any shapes, and checks them while the model is traced"
)]
pub trait Slide<
    const KERNEL: usize,
    const STRIDE: usize = 1,
    const PADDING: usize = 0,
    const DILATION: usize = 1,
>: Axis
{
    /// The positions of the window.
    type Out: Axis;
}

#[diagnostic::do_not_recommend]
impl<A: Axis, Rule: Apply<A>, const K: usize, const S: usize, const P: usize, const D: usize>
    Slide<K, S, P, D> for A
where
    (Size<K>, Size<S>, Size<P>, Size<D>): Geometry<Rule = Rule>,
{
    type Out = Rule::Out;
}

/// Chooses the rule before it looks at the axis, so that a generic axis is no obstacle.
pub trait Geometry {
    type Rule;
}

impl<K, S, P, D, Gaps, Span, Padding> Geometry for (K, S, P, D)
where
    K: ToNumber<Number: Sub<B1, Output = Gaps>>,
    S: ToNumber<Number: IsEqual<U1>>,
    P: ToNumber<Number: Mul<U2, Output = Padding>>,
    D: ToNumber,
    Gaps: Mul<D::Number, Output = Span>,
    Span: Add<B1> + IsEqual<Padding>,
    Eq<Span, Padding>: BitAnd<Eq<S::Number, U1>>,
{
    type Rule = Window<And<Eq<Span, Padding>, Eq<S::Number, U1>>, Add1<Span>, S::Number, Padding>;
}

/// A window that covers `Width` positions, with `Padding` in all.
pub struct Window<KeepsLength, Width, Stride, Padding>(
    PhantomData<(KeepsLength, Width, Stride, Padding)>,
);

pub trait Apply<A> {
    type Out: Axis;
}

impl<A: Axis, Width, Stride, Padding> Apply<A> for Window<True, Width, Stride, Padding> {
    type Out = A;
}

impl<A, Width, Stride, Padding, Room, Moves> Apply<A> for Window<False, Width, Stride, Padding>
where
    A: ToNumber<Number: Add<Padding>>,
    Sum<A::Number, Padding>: Sub<Width, Output = Room>,
    Room: Div<Stride, Output = Moves>,
    Moves: Add<B1, Output: ToSize<Size: Axis>>,
{
    type Out = <Add1<Moves> as ToSize>::Size;
}

/// Axes that a transposed convolution can spread over a longer one: numbers up to 4,096.
#[diagnostic::on_unimplemented(
    message = "cannot spread `{Self}` by a window of {KERNEL} (stride {STRIDE}, padding {PADDING})",
    label = "the axis must be a number up to 4096, and the padding must leave some of the result",
    note = "`forward_dyn` takes any shapes, and checks them while the model is traced"
)]
pub trait Spread<
    const KERNEL: usize,
    const STRIDE: usize = 1,
    const PADDING: usize = 0,
    const EXTRA: usize = 0,
    const DILATION: usize = 1,
>: Axis
{
    /// An axis of (n − 1) · `STRIDE` + (`KERNEL` − 1) · `DILATION` + `EXTRA` − 2 · `PADDING` + 1.
    type Out: Axis;
}

#[diagnostic::do_not_recommend]
impl<
    A,
    Moves,
    Span,
    Last,
    const K: usize,
    const S: usize,
    const P: usize,
    const E: usize,
    const D: usize,
> Spread<K, S, P, E, D> for A
where
    A: Axis + Steps<Size<S>, Length = Moves>,
    Size<K>: Steps<Size<D>, Length = Span>,
    Size<E>: ToNumber,
    Size<P>: ToNumber<Number: Mul<U2>>,
    Moves: Add<Span, Output: Add<Number<E>, Output: Sub<Prod<Number<P>, U2>, Output = Last>>>,
    Last: Add<B1, Output: ToSize<Size: Axis>>,
{
    type Out = <Add1<Last> as ToSize>::Size;
}

type Number<const N: usize> = <Size<N> as ToNumber>::Number;

/// How far it is from the first of these positions to the last, if they are `Step` apart.
pub trait Steps<Step> {
    type Length;
}

impl<A: ToNumber<Number: Sub<B1, Output: Mul<Step::Number>>>, Step: ToNumber> Steps<Step> for A {
    type Length = Prod<Sub1<A::Number>, Step::Number>;
}
