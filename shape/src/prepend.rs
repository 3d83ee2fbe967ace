//! Building a shape from the right.

use crate::{Axis, Shape};

/// Shapes with room for an axis in front.
pub trait Prepend<A> {
    type Longer: Shape;
}

macro_rules! prepend {
    ($($($axis:ident)*;)*) => {$(
        impl<First: Axis, $($axis: Axis),*> Prepend<First> for ($($axis,)*) {
            type Longer = (First, $($axis,)*);
        }
    )*};
}

prepend! { ; A; A B; A B C; A B C D; A B C D E; }
