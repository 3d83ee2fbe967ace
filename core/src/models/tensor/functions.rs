//! The primitives of one operand.

use super::Tensor;
use crate::graph::Elementwise;
use crate::numbers::float::BinaryFormat;
use crate::shape::Shape;

macro_rules! functions {
    ($($(#[$doc:meta])* $method:ident: $op:ident;)*) => {$(
        $(#[$doc])*
        #[track_caller]
        pub fn $method(self) -> Self {
            Self::new(self.var.apply(Elementwise::$op))
        }
    )*};
}

impl<S: Shape> Tensor<S> {
    functions! {
        /// max(x, 0). Its slope at 0 is 0.
        relu: Relu;
        /// |x|. Its slope at 0 is 0.
        abs: Abs;
        /// x².
        square: Square;
        /// √x.
        sqrt: Sqrt;
        /// eˣ.
        exp: Exp;
        /// eˣ − 1.
        exp_m1: ExpM1;
        /// The natural logarithm.
        ln: Ln;
        /// ln(1 + x).
        ln_1p: Ln1p;
        /// The hyperbolic tangent.
        tanh: Tanh;
        /// The error function.
        erf: Erf;
        /// 1 − erf x.
        erfc: Erfc;
        /// The sine.
        sin: Sin;
        /// The cosine.
        cos: Cos;
    }

    /// Rounds each element to `format`, and its gradient too. What follows is in the run's scalar.
    ///
    /// In the reals it is the identity, so the rounding counts as error.
    #[track_caller]
    pub fn cast(self, format: BinaryFormat) -> Self {
        Self::new(self.var.apply(Elementwise::Cast(format)))
    }
}
