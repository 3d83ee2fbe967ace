//! The list of the elementwise primitives, and the way from each to its [`Rule`].

use super::{Kernel, Rule};
use crate::numbers::float::BinaryFormat;

/// The types that implement [`Rule`], under the names of the list.
pub(crate) mod homes {
    pub(crate) use super::super::{arithmetic::*, branch::*, function::*};
}

// `$d` is a dollar sign, for the macro that this one defines.
macro_rules! primitives {
    ($d:tt $($name:ident)*) => {
        /// A certificate hashes these names.
        #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
        pub(crate) enum Elementwise {
            /// In the reals, the identity.
            Cast(BinaryFormat),
            $($name,)*
        }

        impl Elementwise {
            /// All but the casts.
            pub const ALL: &[Self] = &[$(Self::$name),*];
        }

        /// Evaluates `$body` with `$R` naming the rule of `$op`, so that each gets code of its own.
        macro_rules! with_rule {
            ($d op:expr, $d R:ident => $d body:expr) => {{
                #[allow(unused_imports)]
                use $crate::graph::primitive::{Elementwise as Listed, Rule as _, homes};
                match $d op {
                    Listed::Cast(_) => { type $d R = homes::Cast; $d body }
                    $(Listed::$name => { type $d R = homes::$name; $d body })*
                }
            }};
        }
        pub(crate) use with_rule;
    };
}

primitives! { $
    Neg Add Sub Mul Div Square Sqrt
    Abs RoundEven Floor Relu Max Greater Select
    Exp ExpM1 Ln Ln1p Tanh Erf Erfc Sin Cos Atan
}

impl Elementwise {
    pub fn name(self) -> &'static str {
        with_rule!(self, R => R::NAME)
    }

    pub fn kernel(self) -> Kernel {
        with_rule!(self, R => R::KERNEL)
    }

    /// See [`Rule::POLE`].
    pub fn pole(self) -> Option<f64> {
        with_rule!(self, R => R::POLE)
    }

    /// See [`Rule::LEAST`].
    pub fn least(self) -> f64 {
        with_rule!(self, R => R::LEAST)
    }

    pub fn cast_format(self) -> Option<BinaryFormat> {
        if let Self::Cast(format) = self { Some(format) } else { None }
    }

    /// Its value in f64.
    pub fn value(self, x: &[f64]) -> f64 {
        with_rule!(self, R => R::value(operands(x).each_ref()))
    }
}

/// Code that is generic over the primitive, so that each gets a loop of its own.
pub(crate) trait WithRule {
    type Output;

    fn run<const N: usize, R: Rule<N>>(self) -> Self::Output;
}

pub(crate) fn dispatch<W: WithRule>(op: Elementwise, with: W) -> W::Output {
    with_rule!(op, R => with.run::<_, R>())
}

/// The first `N` of `items`.
#[inline(always)]
pub(crate) fn operands<T: Copy, const N: usize>(items: &[T]) -> [T; N] {
    *items.first_chunk().expect("a node has as many operands as its primitive takes")
}
