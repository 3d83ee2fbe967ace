//! The arrays that can fill a handle.

use ndarray::{ArrayBase, Data, Dimension};

use super::{Indices, Tensor};
use crate::numbers::data::{Approx, FloatElement, IntElement};
use crate::shape::{Extent, Shape};

/// An array, with what the type of the handle that it fills says about it.
#[doc(hidden)]
pub struct Argument {
    pub(crate) values: Approx,
    pub(crate) axes: Option<&'static [Extent]>,
    pub(crate) integer: bool,
}

/// Values for the tensors `T`: an ndarray or an [`Approx`] for one, and a tuple for several.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot fill `{T}`",
    note = "give an ndarray or an `Approx` for each tensor, in a tuple if there are several"
)]
pub trait Feed<T> {
    #[doc(hidden)]
    fn feed(&self, found: &mut Vec<Argument>);
}

macro_rules! single {
    ($($handle:ident: $element:ident, $integer:literal);*) => {$(
        impl<S: Shape, A: $element, R: Data<Elem = A>, D: Dimension> Feed<$handle<S>>
            for ArrayBase<R, D>
        {
            fn feed(&self, found: &mut Vec<Argument>) {
                found.push(Argument { values: Approx::new(self), axes: S::AXES, integer: $integer });
            }
        }

        impl<S: Shape> Feed<$handle<S>> for Approx {
            fn feed(&self, found: &mut Vec<Argument>) {
                found.push(Argument { values: self.clone(), axes: S::AXES, integer: $integer });
            }
        }
    )*};
}

single!(Tensor: FloatElement, false; Indices: IntElement, true);

#[diagnostic::do_not_recommend]
impl Feed<()> for () {
    fn feed(&self, _: &mut Vec<Argument>) {}
}

impl<T, F: Feed<T>> Feed<T> for &F {
    fn feed(&self, found: &mut Vec<Argument>) {
        F::feed(self, found);
    }
}

macro_rules! tuples {
    ($($($values:ident $tensor:ident $index:tt)*;)*) => {$(
        impl<$($tensor, $values: Feed<$tensor>),*> Feed<($($tensor,)*)> for ($($values,)*) {
            fn feed(&self, found: &mut Vec<Argument>) {
                $(self.$index.feed(found);)*
            }
        }
    )*};
}

tuples! {
    A TA 0 B TB 1;
    A TA 0 B TB 1 C TC 2;
    A TA 0 B TB 1 C TC 2 D TD 3;
    A TA 0 B TB 1 C TC 2 D TD 3 E TE 4;
    A TA 0 B TB 1 C TC 2 D TD 3 E TE 4 F TF 5;
}
