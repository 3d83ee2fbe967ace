//! The arrays that can fill a handle.

use ndarray::{ArrayBase, Data, Dimension};

use super::{Indices, Tensor};
use crate::numbers::data::{Approx, FloatElement, IntElement};

/// Values for the tensors `T`: an ndarray or an [`Approx`] for one, and a tuple for several.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot fill `{T}`",
    note = "give an ndarray or an `Approx` for each tensor, in a tuple if there are several"
)]
pub trait Feed<T> {
    #[doc(hidden)]
    fn feed(&self, found: &mut Vec<Approx>);
}

macro_rules! single {
    ($($handle:ident: $element:ident),*) => {$(
        impl<S, A: $element, R: Data<Elem = A>, D: Dimension> Feed<$handle<S>> for ArrayBase<R, D> {
            fn feed(&self, found: &mut Vec<Approx>) {
                found.push(Approx::new(self));
            }
        }

        impl<S> Feed<$handle<S>> for Approx {
            fn feed(&self, found: &mut Vec<Approx>) {
                found.push(self.clone());
            }
        }
    )*};
}

single!(Tensor: FloatElement, Indices: IntElement);

#[diagnostic::do_not_recommend]
impl Feed<()> for () {
    fn feed(&self, _: &mut Vec<Approx>) {}
}

impl<T, F: Feed<T>> Feed<T> for &F {
    fn feed(&self, found: &mut Vec<Approx>) {
        F::feed(self, found);
    }
}

macro_rules! tuples {
    ($($($values:ident $tensor:ident $index:tt)*;)*) => {$(
        impl<$($tensor, $values: Feed<$tensor>),*> Feed<($($tensor,)*)> for ($($values,)*) {
            fn feed(&self, found: &mut Vec<Approx>) {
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
