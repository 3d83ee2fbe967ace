//! What an elementwise primitive must say of itself.

use crate::graph::{Function, Var};
use crate::numbers::ball::{Ball, Known};
use crate::numbers::precise::{Arithmetic, Precise};
use crate::numbers::scalar::Scalar;
use crate::numbers::span::Span;

pub(crate) type SliceFn<T> = fn(&[T], &mut [T]);

/// An elementwise primitive of `N` operands.
pub(crate) trait Rule<const N: usize> {
    /// The name in messages.
    const NAME: &'static str;
    const KERNEL: Kernel;

    /// The value of the last operand at which the result is infinite.
    const POLE: Option<f64> = None;
    /// The result is undefined where the last operand is below this.
    const LEAST: f64 = f64::NEG_INFINITY;
    /// Whether its slopes are the same everywhere.
    const IS_LINEAR: bool = false;

    /// A vectorised loop with the bits of [`Rule::value`], where that would not vectorise.
    const F32_SLICE: Option<SliceFn<f32>> = None;

    /// Whether its only effect is to round to another format.
    const IS_CAST: bool = matches!(Self::KERNEL, Kernel::Cast);

    /// Whether, for finite operands that are f32s, an enclosure's value is an f32 only if it is exact.
    ///
    /// f64 holds the 48 bits of their product. Where such a product differs from an f32, it does so
    /// by over 2^-49 of itself. So no inexact quotient or root is within an f64's rounding of one.
    /// An infinite product or quotient needs no charge, since its spread is not finite.
    const SHOWS_ROUNDING_IN_F32: bool =
        matches!(Self::KERNEL, Kernel::Product | Kernel::Quotient | Kernel::Root);

    /// The result, rounded once.
    fn value<S: Scalar>(x: [&S; N]) -> S;

    /// The cotangent of each operand, given the result `y` and its cotangent `g`.
    fn derivative(x: [Var; N], y: Var, g: Var) -> [Option<Var>; N];

    /// Where the exact result lies. Written without branches, so that loops over it vectorise.
    fn enclose(x: [Ball; N], known: [Known; N]) -> Enclosure;

    /// The same above f64.
    fn precise<const L: usize>(
        with: &Arithmetic<L>,
        x: [&Precise<L>; N],
        known: [Known; N],
    ) -> Precise<L>;

    /// What holds of the exact result whatever the inputs are.
    fn known(_x: [Known; N]) -> Known {
        Known::NOTHING
    }

    /// The result over a box, before a backend rounds it. Only a selection is given unbounded spans.
    fn range(x: [Span; N]) -> Span;

    /// Fills `out` with the [secant](super::secant) slopes along the operand `arg`, between the
    /// computed operands `c` and the exact ones `x`. Blame estimates with them.
    fn secants(arg: usize, c: [&[f64]; N], x: [&[f64]; N], out: &mut [f64]);

    /// Which of two sides it takes, if it has a kink or makes a choice.
    fn side(_x: [f64; N]) -> bool {
        false
    }
}

/// Writes [`Rule::precise`], whose signature is longer than any of its bodies.
macro_rules! precise {
    ($N:literal, |$with:pat_param, $x:pat_param, $known:pat_param| $body:expr) => {
        fn precise<const L: usize>(
            $with: &Arithmetic<L>,
            $x: [&Precise<L>; $N],
            $known: [Known; $N],
        ) -> Precise<L> {
            $body
        }
    };
}
pub(super) use precise;

/// The exact result is within `rounding + spread` of `value`.
#[derive(Clone, Copy)]
pub(crate) struct Enclosure {
    /// The primitive at the midpoints, rounded to f64.
    pub value: f64,
    /// What that rounding lost, at most; 0 if it was exact.
    pub rounding: f64,
    /// How far the operands' radii can move the result.
    pub spread: f64,
}

/// How another runtime computes a primitive. Ranges, simulated runs and backend plans go by this.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kernel {
    /// The result fits the operands' format. A backend plan has this name for it.
    Exact(&'static str),
    Cast,
    Sum,
    Product,
    Quotient,
    Root,
    Library(Library),
}

/// A function that a runtime takes from its math library.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Library {
    pub function: Function,
    /// What the shipped profiles allow it in ulps, and as an absolute term.
    pub accuracy: (f64, f64),
    /// If there is one, every profile assumes that no result is below it, and that f(0) is exact.
    pub floor: Option<f64>,
}

impl Kernel {
    /// The name under which a profile may state its accuracy.
    pub fn function(self) -> Option<Function> {
        match self {
            Self::Exact(_) | Self::Cast | Self::Sum | Self::Product => None,
            Self::Quotient => Some(Function::Divide),
            Self::Root => Some(Function::Sqrt),
            Self::Library(library) => Some(library.function),
        }
    }

    pub fn is_exact(self) -> bool {
        matches!(self, Self::Exact(_))
    }
}
