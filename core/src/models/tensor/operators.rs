//! `+`, `-`, `*` and `/` on tensors and constants.

use std::ops::{Add, Div, Mul, Neg, Sub};

use super::Tensor;
use crate::graph::{Constant, Var};
use crate::shape::{Broadcast, Shape};

impl<S: Shape> Neg for Tensor<S> {
    type Output = Self;

    #[track_caller]
    fn neg(self) -> Self {
        Self::new(-self.var)
    }
}

macro_rules! with_constants {
    ($op:ident $method:ident: $($constant:ty),*) => {$(
        impl<S: Shape> $op<$constant> for Tensor<S> {
            type Output = Self;
            #[track_caller]
            fn $method(self, rhs: $constant) -> Self {
                Self::new(self.var.$method(Var::constant(rhs)))
            }
        }

        impl<S: Shape> $op<Tensor<S>> for $constant {
            type Output = Tensor<S>;
            #[track_caller]
            fn $method(self, rhs: Tensor<S>) -> Tensor<S> {
                Tensor::new(Var::constant(self).$method(rhs.var))
            }
        }
    )*};
}

macro_rules! operators {
    ($($op:ident $method:ident),*) => {$(
        impl<S: Broadcast<R>, R> $op<Tensor<R>> for Tensor<S> {
            type Output = Tensor<S::Out>;
            #[track_caller]
            fn $method(self, rhs: Tensor<R>) -> Self::Output {
                Tensor::new(self.var.$method(rhs.var))
            }
        }

        with_constants!($op $method: f64, Constant, &Constant);
    )*};
}

operators!(Add add, Sub sub, Mul mul, Div div);
