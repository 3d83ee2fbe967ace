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

/// Shapes with room for the axes `Tail` behind them.
pub trait Join<Tail> {
    type Joined: Shape;
}

impl<Tail: Shape> Join<Tail> for () {
    type Joined = Tail;
}

macro_rules! join {
    ($($($rest:ident)*;)*) => {$(
        impl<First, Tail, Rest: Prepend<First>, $($rest),*> Join<Tail> for (First, $($rest,)*)
        where
            ($($rest,)*): Join<Tail, Joined = Rest>,
        {
            type Joined = Rest::Longer;
        }
    )*};
}

join! { ; A; A B; A B C; A B C D; A B C D E; }
