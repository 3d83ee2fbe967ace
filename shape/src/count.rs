//! Counting elements, for `flatten` and `reshape`.

use std::ops::Mul;

use typenum::{Prod, U1};

use crate::prepend::Prepend;
use crate::table::{ToNumber, ToSize};
use crate::{Axis, RunTime, Shape, Size, TooLarge};

/// Shapes whose elements the compiler can count: each size is a number up to 4,096.
#[diagnostic::on_unimplemented(
    message = "the compiler cannot count the elements of shape `{Self}`",
    label = "each size must be a number up to 4096, and not generic",
    note = "`reshape_dyn` takes any shapes, and checks them while the model is traced"
)]
pub trait Count: Shape {
    /// The run-time axes, in order.
    type RunTime;
    /// The product of the sizes: a [`Size`] up to 65,535, and then [`TooLarge`].
    type Elements;
}

#[diagnostic::do_not_recommend]
impl<S: Shape + Factors<Product: ToSize>> Count for S {
    type RunTime = S::Named;
    type Elements = <S::Product as ToSize>::Size;
}

/// Products of sizes that are equal. Tracing compares two that are both [`TooLarge`].
#[diagnostic::on_unimplemented(
    message = "cannot reshape `{Self}` elements into `{Other}`",
    label = "the sizes must have the same product before and after"
)]
pub trait SameCount<Other> {}

#[diagnostic::do_not_recommend]
impl<Elements> SameCount<Elements> for Elements {}

/// Lists of run-time axes that are equal.
#[diagnostic::on_unimplemented(
    message = "cannot reshape run-time axes `{Self}` into `{Other}`",
    label = "the same run-time axes must stay, in the same order"
)]
pub trait SameAxes<Other> {}

#[diagnostic::do_not_recommend]
impl<Axes> SameAxes<Axes> for Axes {}

/// With one implementation to choose from, the compiler would take the equality for granted, and
/// then blame the arithmetic in typenum's terms.
pub enum Decoy {}

#[diagnostic::do_not_recommend]
impl<Elements: Counted> SameCount<Decoy> for Elements {}

#[diagnostic::do_not_recommend]
impl<Axes: Shape> SameAxes<Decoy> for Axes {}

pub trait Counted {}

impl<const N: usize> Counted for Size<N> {}
impl Counted for TooLarge {}

/// Shapes whose axes after the first can be merged into one.
#[diagnostic::on_unimplemented(
    message = "cannot flatten shape `{Self}`",
    label = "the first axis must be followed by numbers up to 4096, with a product up to 65535",
    note = "`reshape_dyn` takes any shapes, and checks them while the model is traced"
)]
pub trait Flatten: Shape {
    /// The first axis, and the product of the others.
    type Out: Shape;
}

/// [`Count`] with the product still a typenum number, which must never reach a message.
pub trait Factors {
    type Named;
    type Product;
}

impl Factors for () {
    type Named = ();
    type Product = U1;
}

/// The run-time axes and the elements of a shape that fits one `Size`.
pub trait OneSize {
    type Size: Axis;
}

impl<const N: usize> OneSize for ((), Size<N>) {
    type Size = Size<N>;
}

macro_rules! factors {
    ($($($rest:ident)*;)*) => {$(
        impl<A: RunTime, Named: Prepend<A>, $($rest),*> Factors for (A, $($rest,)*)
        where
            ($($rest,)*): Factors<Named = Named>,
        {
            type Named = Named::Longer;
            type Product = <($($rest,)*) as Factors>::Product;
        }

        impl<const N: usize, Product, $($rest),*> Factors for (Size<N>, $($rest,)*)
        where
            Size<N>: ToNumber<Number: Mul<Product>>,
            ($($rest,)*): Factors<Product = Product>,
        {
            type Named = <($($rest,)*) as Factors>::Named;
            type Product = Prod<<Size<N> as ToNumber>::Number, Product>;
        }
    )*};
}

factors! { ; B; B C; B C D; B C D E; B C D E F; }

#[diagnostic::do_not_recommend]
impl<A: Axis, B: Axis> Flatten for (A, B) {
    type Out = Self;
}

macro_rules! flatten {
    ($($($rest:ident)*;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<A: Axis, Named, Elements, $($rest: Axis),*> Flatten for (A, $($rest,)*)
        where
            ($($rest,)*): Count<RunTime = Named, Elements = Elements>,
            (Named, Elements): OneSize,
        {
            type Out = (A, <(Named, Elements) as OneSize>::Size);
        }
    )*};
}

flatten! { B C; B C D; B C D E; B C D E F; }
