//! The primitives of one operand, and the inverse trigonometric functions that are built on them.

use super::Tensor;
use crate::graph::primitive::operands;
use crate::graph::trace::Scope;
use crate::graph::{Composite, Constant, Elementwise, Property, Var};
use crate::numbers::float::BinaryFormat;
use crate::shape::{Broadcast, Shape};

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
        /// The arctangent, from −π/2 to π/2.
        atan: Atan;
    }

    /// The arcsine, from −π/2 to π/2. It is undefined outside \[−1, 1\].
    #[track_caller]
    pub fn asin(self) -> Self {
        static ASIN: Composite =
            Composite::PLAIN.derived_by(|x, g| vec![Some(g / cosine_of_asin(x[0]))]);
        let _scope = Scope::built_in("asin", &[Property::GradientInOtherSteps]);
        // Half of the angle has the tangent x / (1 + cos), in which nothing cancels.
        let angle = (self / (Self::new(cosine_of_asin(self.var)) + 1.0)).atan() * 2.0;
        Self::new(angle.var.composite(&ASIN, &[self.var]))
    }

    /// The arccosine, from 0 to π. It is undefined outside \[−1, 1\].
    #[track_caller]
    pub fn acos(self) -> Self {
        static ACOS: Composite =
            Composite::PLAIN.derived_by(|x, g| vec![Some(-(g / cosine_of_asin(x[0])))]);
        let _scope = Scope::built_in("acos", &[Property::GradientInOtherSteps]);
        // These are √2 times the sine and the cosine of half of the angle, which is halved once more.
        let (sine, cosine) = ((1.0 - self).sqrt(), (1.0 + self).sqrt());
        let angle = (sine / (cosine + Constant::from(2.0).sqrt())).atan() * 4.0;
        Self::new(angle.var.composite(&ACOS, &[self.var]))
    }

    /// The angle of the point (`x`, `self`), from −π to π.
    ///
    /// As in the reals, a zero has no sign: the angle is π on the negative x axis. At the origin it is
    /// 0, and so is its gradient. It is undefined where both coordinates are infinite, and its
    /// gradient is undefined where either is.
    #[track_caller]
    pub fn atan2<R, O>(self, x: Tensor<R>) -> Tensor<O>
    where
        S: Broadcast<R, Out = O>,
    {
        Tensor::new(atan2(self.var, x.var))
    }

    /// Rounds each element to `format`, and its gradient too. What follows is in the run's scalar.
    ///
    /// In the reals it is the identity, so the rounding counts as error.
    #[track_caller]
    pub fn cast(self, format: BinaryFormat) -> Self {
        Self::new(self.var.apply(Elementwise::Cast(format)))
    }
}

/// √(1 − x²), in a form that does not cancel. The derivatives take it anew from x, because other
/// runtimes do, and a profile can then cover their rounding of x².
#[track_caller]
fn cosine_of_asin(x: Var) -> Var {
    ((Var::constant(1.0) - x) * (x + 1.0)).apply(Elementwise::Sqrt)
}

/// Both coordinates are divided by the larger, so that nothing overflows or divides by 0.
#[track_caller]
pub(crate) fn atan2(y: Var, x: Var) -> Var {
    use Elementwise::{Abs, Atan, Max, Square};
    fn at_least_one(sum: Var) -> Var {
        Var::map(Max, [sum, 1.0.into()]).smooth_in(sum, |_, g| vec![Some(g)])
    }
    static ATAN2: Composite = Composite::PLAIN.derived_by(|saved, g| {
        let [_, _, v, u, scale] = operands(saved);
        // The sum is at least 1, except at the origin.
        let share = g / scale / at_least_one(u.apply(Square) + v.apply(Square));
        vec![Some(share * u), Some(-(share * v))]
    });
    let _scope = Scope::built_in("atan2", &[Property::GradientInOtherSteps]);
    let (height, width) = (y.apply(Abs), x.apply(Abs));
    let larger = Var::map(Max, [height, width]);
    let scale = larger.greater(0.0).select(larger, 1.0);
    let (v, u, is_below) = (y / scale, x / scale, (-y).greater(0.0));
    let half_turn = Var::constant(Constant::pi());

    let rise = v.apply(Atan);
    let flat = (-x).greater(0.0).select(is_below.select(-half_turn, half_turn) - rise, rise);
    let upright = half_turn * 0.5 - u.apply(Atan);
    // Where the sides meet, they differ only at the origin. A box about that has no bounded `v`.
    let angle = height.greater(width).select_seamless(is_below.select(-upright, upright), flat);
    let [y, x] = [y, x].map(|own| own.broadcast(&angle.dims()));
    angle.composite(&ATAN2, &[y, x, v, u, scale])
}
