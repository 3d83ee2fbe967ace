//! Makes a [`Rule`] from the few facts that tell one elementary function from another.

use super::rule::precise;
use super::secant::{each, middle};
use super::{Enclosure, Kernel, Library, Rule, SliceFn};
use crate::graph::Var;
use crate::numbers::ball::{Ball, Known, down, larger, power_of_two, smaller, taint};
use crate::numbers::elementary::enclose;
use crate::numbers::precise::{Arithmetic, Magnitude, Precise};
use crate::numbers::real::Real;
use crate::numbers::scalar::Scalar;
use crate::numbers::span::Span;
use crate::numbers::span::outward::{ends, sum};
use crate::numbers::upward::{Up, Upward};

/// A function of one operand, with a slope everywhere in its domain.
pub(crate) trait Smooth: Numerics {
    const LIBRARY: Library;
    /// The least and the greatest of its values.
    const RANGE: [f64; 2];
    /// It is defined only above this.
    const POLE: Option<f64> = None;
    /// Whether it rises everywhere. If not, it falls everywhere or has its own `image` and `slope`.
    const RISES: bool = true;
    /// Whether it is at least 2^a for all a ≥ 2.
    const OUTGROWS_POWERS_OF_TWO: bool = false;

    /// The cotangent of `a`, given the result `y` and its cotangent `g`.
    fn gradient(a: Var, y: Var, g: Var) -> Var;

    /// At least the size of the slope, anywhere between the two numbers of `a`.
    fn steepest<P: Pair>(a: P) -> P::Size;

    /// At least |f(a) − f(â)|. By the mean value theorem that is the steepest slope times the
    /// distance, and it is no more than the width of the range.
    #[inline(always)]
    fn spread<P: Pair>(a: P) -> P::Size {
        let width = P::Size::above(sum(Self::RANGE[1], -Self::RANGE[0])[1]);
        (Self::steepest(a) * a.distance()).at_most(width)
    }

    /// Its values over a span, before any rounding.
    fn image(a: Span) -> Span {
        let [first, last] = if Self::RISES { [a.low, a.high] } else { [a.high, a.low] };
        Span::finite(
            ends(Self::at(first))[0],
            ends(Self::at(last))[1],
            Self::spread(a).0 + taint(a.error),
        )
    }

    /// An estimate of the slope at `a`.
    #[inline(always)]
    fn slope(a: f64) -> f64 {
        let Up(size) = Self::steepest((Ball { mid: a, rad: 0.0 }, Known::NOTHING));
        if Self::RISES { size } else { -size }
    }

    /// The slope changes little over a small part of this distance from `a`.
    fn scale(a: f64) -> f64 {
        Self::POLE.map_or(1.0, |pole| a - pole)
    }
}

/// Where a function's values come from. [`numerics!`] finds them by its name.
pub(crate) trait Numerics {
    const NAME: &'static str;
    const F32_SLICE: SliceFn<f32>;

    fn rounded<S: Scalar>(a: &S) -> S;
    fn enclosed(a: f64) -> (f64, f64);
    fn at_point<const L: usize>(with: &Arithmetic<L>, a: &Precise<L>) -> Precise<L>;

    /// [`Numerics::enclosed`] outside a hot loop, so that it is not compiled again.
    #[inline(never)]
    fn at(a: f64) -> (f64, f64) {
        Self::enclosed(a)
    }
}

/// Declares the type of the function that has these names in [`crate::numbers`].
macro_rules! numerics {
    ($Type:ident, $function:ident, $slice:ident) => {
        pub(crate) struct $Type;

        impl super::smooth::Numerics for $Type {
            const NAME: &'static str = stringify!($function);
            const F32_SLICE: super::SliceFn<f32> = $crate::numbers::elementary::binary32::$slice;

            #[inline(always)]
            fn rounded<S: $crate::numbers::scalar::Scalar>(a: &S) -> S {
                a.$function()
            }
            #[inline(always)]
            fn enclosed(a: f64) -> (f64, f64) {
                $crate::numbers::elementary::enclose::$function(a)
            }
            fn at_point<const L: usize>(with: &Arithmetic<L>, a: &Precise<L>) -> Precise<L> {
                with.$function(a)
            }
        }
    };
}
pub(super) use numerics;

impl<F: Smooth> Rule<1> for F {
    const NAME: &'static str = <F as Numerics>::NAME;
    const KERNEL: Kernel = Kernel::Library(F::LIBRARY);
    const POLE: Option<f64> = <F as Smooth>::POLE;
    const LEAST: f64 = if let Some(pole) = <F as Smooth>::POLE { pole } else { f64::NEG_INFINITY };
    const F32_SLICE: Option<SliceFn<f32>> = Some(<F as Numerics>::F32_SLICE);

    #[inline(always)]
    fn value<S: Scalar>([a]: [&S; 1]) -> S {
        F::rounded(a)
    }

    fn derivative([a]: [Var; 1], y: Var, g: Var) -> [Option<Var>; 1] {
        [Some(F::gradient(a, y, g))]
    }

    #[inline(always)]
    fn enclose([a]: [Ball; 1], [known]: [Known; 1]) -> Enclosure {
        let (value, rounding) = F::enclosed(a.mid);
        Enclosure { value, rounding, spread: F::spread((a, known)).0 + taint(a.rad) }
    }

    precise!(1, |with, [a], [known]| {
        if !a.is_finite() {
            let end = a.sign_or(f64::NAN);
            return limit(with, end, F::at(end), F::rounded);
        }
        // Moving the midpoint up to a known lower end only brings it nearer to the exact value.
        let is_outside =
            |pole: f64| known.low > pole && a.midpoint().greater(&pole.into()).is_zero();
        let a = match <F as Smooth>::POLE.is_some_and(is_outside) {
            true => Precise::from(known.low).widened(a.rad),
            false => *a,
        };
        let spread = F::spread((&a, known));
        if spread.is_infinite() {
            return if F::OUTGROWS_POWERS_OF_TWO {
                a.above_power_of_two()
            } else {
                Precise::UNBOUNDED
            };
        }
        with.around(F::at_point, &a, spread)
    });

    // An enclosure that overflows or leaves the domain has the lower end NaN, which `max` ignores.
    // The one at 0 is exact, where one just above 0 may reach below it.
    fn known([a]: [Known; 1]) -> Known {
        let from = |x: f64| if F::RISES { ends(F::at(x))[0] } else { f64::NAN };
        let lowest = F::RANGE[0].max(from(a.low));
        Known::at_least(if a.low > 0.0 { lowest.max(from(0.0)) } else { lowest })
    }

    fn range([a]: [Span; 1]) -> Span {
        F::image(a).clamped(F::RANGE[0], F::RANGE[1])
    }

    fn secants(_: usize, [c]: [&[f64]; 1], [x]: [&[f64]; 1], out: &mut [f64]) {
        // Over a shorter step, the slope at the middle is within about 2^-22 of the secant, and
        // the secant's numerator would begin to cancel.
        const SHORT_STEP: f64 = power_of_two(-10);
        each(
            [c, x],
            out,
            #[inline(always)]
            |[c, x]| F::slope(middle(c, x)),
        );
        for ((slope, &c), &x) in out.iter_mut().zip(c).zip(x) {
            if (c - x).abs() > SHORT_STEP * F::scale(x) {
                *slope = (F::at(c).0 - F::at(x).0) / (c - x);
            }
        }
    }
}

/// A function at the infinite or undefined `end`. Most limits are exact in f64, and masks make
/// them common.
fn limit<const L: usize>(
    with: &Arithmetic<L>,
    end: f64,
    (value, error): (f64, f64),
    function: fn(&Real) -> Real,
) -> Precise<L> {
    if error == 0.0 || !value.is_finite() {
        return value.into();
    }
    with.real(&function(&Real::from_f64(end).with_precision(with.real_bits())))
}

#[cfg(any(test, feature = "internals"))]
impl<const L: usize> Arithmetic<L> {
    /// The primitive of one operand that has this name in messages.
    pub fn function(&self, name: &str, a: &Precise<L>, known: Known) -> Precise<L> {
        use super::{Elementwise, operands, with_rule};
        let is_named = |op: &&Elementwise| op.name() == name;
        let op = Elementwise::ALL.iter().find(is_named).expect("a primitive has that name");
        with_rule!(*op, R => R::precise(self, operands(&[a]), operands(&[known])))
    }
}

/// An operand's two numbers, `a` and `â`, as far as an inequality needs to know them.
pub(crate) trait Pair: Copy {
    type Size: Upward;

    /// At least |a − â|.
    fn distance(self) -> Self::Size;
    /// At most |x|, for every x between them.
    fn least_size(self) -> Self::Size;
    /// At most min(a, â) − `pole`, or 0.
    fn clearance(self, pole: f64) -> Self::Size;
    /// At least e^max(a, â).
    fn greatest_exp(self) -> Self::Size;
}

impl Pair for (Ball, Known) {
    type Size = Up;

    #[inline(always)]
    fn distance(self) -> Up {
        Up(self.0.rad)
    }
    #[inline(always)]
    fn least_size(self) -> Up {
        Up(larger(down::sub(self.0.mid.abs(), self.0.rad), 0.0))
    }
    #[inline(always)]
    fn clearance(self, pole: f64) -> Up {
        let least = smaller(self.0.mid, self.0.low(self.1));
        Up(larger(if pole == 0.0 { least } else { down::sub(least, pole) }, 0.0))
    }
    #[inline(always)]
    fn greatest_exp(self) -> Up {
        Up::end(enclose::exp(larger(self.0.mid, self.0.high(self.1))))
    }
}

impl<const L: usize> Pair for (&Precise<L>, Known) {
    type Size = Magnitude;

    fn distance(self) -> Magnitude {
        self.0.rad
    }
    fn least_size(self) -> Magnitude {
        self.0.least_size()
    }
    fn clearance(self, pole: f64) -> Magnitude {
        self.0.clearance(pole, self.1)
    }
    fn greatest_exp(self) -> Magnitude {
        self.0.greatest_exp(self.1)
    }
}

impl Pair for Span {
    type Size = Up;

    fn distance(self) -> Up {
        Up(self.error)
    }
    fn least_size(self) -> Up {
        Up(self.least())
    }
    fn clearance(self, pole: f64) -> Up {
        Up(larger(sum(self.low, -pole)[0], 0.0))
    }
    fn greatest_exp(self) -> Up {
        Up::end(enclose::exp(self.high))
    }
}
