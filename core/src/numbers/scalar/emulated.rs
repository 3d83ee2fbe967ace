//! Scalars for the formats that models are deployed in.

use std::cmp::Ordering;
use std::fmt;
use std::marker::PhantomData;
use std::ops::Neg;

use super::{Engine, Precision, Scalar};
use crate::numbers::elementary::for_each_function;
use crate::numbers::float::BinaryFormat;
use crate::numbers::operators;
use crate::numbers::real::Real;

/// Names a [`Precision`], so that [`Emulated`] can be a scalar for it.
///
/// ```
/// use ulpine::float::BinaryFormat;
/// use ulpine::formats::{Emulated, Policy, Precision};
/// use ulpine::Scalar;
///
/// struct E3M4;
///
/// impl Policy for E3M4 {
///     const PRECISION: Precision = match BinaryFormat::new(5, 3) {
///         Ok(format) => Precision::uniform(format),
///         Err(_) => panic!("not a valid format"),
///     };
/// }
///
/// assert_eq!(Emulated::<E3M4>::from_f64(0.7).to_f64(), 0.6875);
/// ```
pub trait Policy: 'static {
    /// The formats.
    const PRECISION: Precision;
}

impl Policy for f32 {
    const PRECISION: Precision = Precision::uniform(BinaryFormat::F32);
}

impl<P: Policy> Policy for Emulated<P> {
    const PRECISION: Precision = P::PRECISION;
}

macro_rules! named {
    ($($(#[$doc:meta])* $name:ident $(<$inner:ident>)? = $policy:ident: $precision:expr;)*) => {$(
        $(#[$doc])*
        pub type $name $(<$inner>)? = Emulated<$policy $(<$inner>)?>;

        #[doc(hidden)]
        pub struct $policy $(<$inner>(PhantomData<$inner>))?;

        impl $(<$inner: Policy>)? Policy for $policy $(<$inner>)? {
            const PRECISION: Precision = $precision;
        }
    )*};
}

named! {
    /// IEEE 754 binary16, for every operation.
    F16 = AllF16: Precision::uniform(BinaryFormat::F16);
    /// bfloat16, for every operation.
    BF16 = AllBF16: Precision::uniform(BinaryFormat::BF16);
    /// TensorFloat-32, for every operation. What a GPU calls TF32 is [`Products<TF32>`].
    TF32 = AllTF32: Precision::uniform(BinaryFormat::TF32);
    /// OCP FP8 E4M3, for every operation. Overflow gives NaN.
    E4M3 = AllE4M3: Precision::uniform(BinaryFormat::E4M3);
    /// OCP FP8 E5M2, for every operation.
    E5M2 = AllE5M2: Precision::uniform(BinaryFormat::E5M2);
    /// Storage in `S` with an f32 accumulator, like a PyTorch model converted to `S`.
    Accumulated<S> = WithAccumulator: S::PRECISION.with_f32_accumulator();
    /// Storage in `S` with an f32 accumulator and f32 master weights.
    Mixed<S> = WithMasterWeights: S::PRECISION.with_f32_accumulator().with_f32_master_weights();
    /// f32, except that matrix products round their operands to `S`, as tensor cores do.
    Products<S> = WithOperands: f32::PRECISION.with_product_operands(S::PRECISION.operands);
    /// `S` with subnormal operands and results flushed to 0. `S` may be `f32`.
    Flushing<S> = WithFlushing: S::PRECISION.flushing();
    /// `S` with overflow giving the largest finite number.
    Saturating<S> = WithSaturation: S::PRECISION.saturating();
}

/// The scalar of the policy `P`. A model in it runs on native floats, with a rounding after each
/// operation.
///
/// By itself it is a number in the format of `P`'s parameters, which holds every result of a run.
pub struct Emulated<P>(f32, PhantomData<fn() -> P>);

impl<P: Policy> Emulated<P> {
    const FORMAT: BinaryFormat = P::PRECISION.master;

    /// The number with this encoding.
    pub fn from_bits(bits: u32) -> Self {
        Self(Self::FORMAT.decode(bits), PhantomData)
    }

    /// The encoding.
    pub fn to_bits(self) -> u32 {
        Self::FORMAT.encode(self.0)
    }

    fn operand(self) -> f64 {
        Self::FORMAT.flush_operand(self.0).into()
    }
}

macro_rules! function {
    ($name:ident, $formula:literal) => {
        fn $name(&self) -> Self {
            Self::from_f64(if Self::FORMAT.has_f32_layout() {
                Scalar::$name(&(self.operand() as f32)).into()
            } else {
                Scalar::$name(&self.operand())
            })
        }
    };
}

impl<P: Policy> Scalar for Emulated<P> {
    const ENGINE: Engine = Engine::Emulated(P::PRECISION);
    for_each_function!(function!());

    fn from_f64(x: f64) -> Self {
        Self(Self::FORMAT.round(x) as f32, PhantomData)
    }
    fn from_real(x: &Real) -> Self {
        Self(Self::FORMAT.round_real(x), PhantomData)
    }
    fn to_f64(&self) -> f64 {
        self.0.into()
    }
    fn compare(&self, other: &Self) -> Option<Ordering> {
        self.operand().partial_cmp(&other.operand())
    }
    fn maximum(&self, other: &Self) -> Self {
        Self::from_f64(Scalar::maximum(&self.operand(), &other.operand()))
    }
    fn mul_add(&self, factor: &Self, addend: &Self) -> Self {
        Self(Self::FORMAT.mul_add(self.0, factor.0, addend.0), PhantomData)
    }
    fn sqrt(&self) -> Self {
        Self::from_f64(self.operand().sqrt())
    }
    fn floor(&self) -> Self {
        Self::from_f64(self.operand().floor())
    }
}

operators!(<P: Policy> |op, a: Emulated<P>, b: Self| -> Self {
    Self::from_f64(op(a.operand(), b.operand()))
});

impl<P> Neg for Emulated<P> {
    type Output = Self;

    fn neg(self) -> Self {
        Self(-self.0, PhantomData)
    }
}

impl<P> From<Emulated<P>> for f32 {
    fn from(x: Emulated<P>) -> Self {
        x.0
    }
}

// Deriving these would ask the same of `P`.
impl<P> Copy for Emulated<P> {}

impl<P> Clone for Emulated<P> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<P> Default for Emulated<P> {
    fn default() -> Self {
        Self(0.0, PhantomData)
    }
}

impl<P: Policy> PartialEq for Emulated<P> {
    fn eq(&self, other: &Self) -> bool {
        self.operand() == other.operand()
    }
}

impl<P: Policy> PartialOrd for Emulated<P> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        self.compare(other)
    }
}

impl<P> fmt::Debug for Emulated<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.0, f)
    }
}

impl<P> fmt::Display for Emulated<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.0, f)
    }
}
