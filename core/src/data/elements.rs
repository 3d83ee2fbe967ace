//! The element types that a stored tensor can have.

use std::cmp::Ordering;
use std::sync::Arc;

use ndarray::ArrayViewD;

use super::buffer::map_into;
use super::{Buffer, Element, Shared};
use crate::float::{FP32, IEEE32Exec};
use crate::real::Real;
use crate::scalar::{Emulated, Policy, Scalar};

/// A tensor's elements in row-major order, in the format that they were given or computed in.
#[doc(hidden)]
#[derive(Clone)]
pub enum Data {
    F32(Shared<f32>),
    F64(Shared<f64>),
    Real(Shared<Real>),
    Int(Shared<i64>),
}

impl Data {
    pub(crate) fn len(&self) -> usize {
        match self {
            Self::F32(x) => x.len(),
            Self::F64(x) => x.len(),
            Self::Real(x) => x.len(),
            Self::Int(x) => x.len(),
        }
    }

    /// Values with binary32's precision but no upper limit: as f32s if they all fit.
    pub(crate) fn of_binary32<S: Scalar>(values: &[S]) -> Self {
        let is_too_large = |x: &S| x.to_f64().abs() > f32::MAX.into() && x.to_real().is_finite();
        if values.iter().any(is_too_large) {
            Self::Real(Arc::new(Buffer::collect(values.len(), values.iter().map(S::to_real))))
        } else {
            Self::F32(Arc::new(Buffer::mapped(values, |x| x.to_f64() as f32)))
        }
    }

    /// Each element rounded once to `S`.
    pub(crate) fn rounded<S: Scalar>(&self) -> Buffer<S> {
        let mut rounded = Buffer::scratch(self.len());
        self.read(0, &mut rounded, S::from_f64, S::from_real);
        rounded
    }

    /// Converts the elements from `start` on, through whichever type holds them exactly.
    #[inline(always)]
    pub(crate) fn read<T>(
        &self,
        start: usize,
        out: &mut [T],
        binary: impl Fn(f64) -> T,
        real: impl Fn(&Real) -> T,
    ) {
        match self {
            Self::F32(x) => map_into(&x[start..], out, |&x| binary(x.into())),
            Self::F64(x) => map_into(&x[start..], out, |&x| binary(x)),
            Self::Real(x) => out.iter_mut().zip(&x[start..]).for_each(|(to, x)| *to = real(x)),
            Self::Int(x) => {
                out.iter_mut().zip(&x[start..]).for_each(|(to, &x)| *to = real(&x.into()));
            }
        }
    }

    pub(crate) fn is_finite(&self) -> bool {
        match self {
            Self::F32(x) => all_finite(x),
            Self::F64(x) => x.iter().all(|x| x.is_finite()),
            Self::Real(x) => x.iter().all(Real::is_finite),
            Self::Int(_) => true,
        }
    }

    pub(crate) fn has_negative(&self) -> bool {
        let below_zero = |x: &Real| x.compare(&Real::default()).is_some_and(Ordering::is_lt);
        crate::kernel::vectorized(
            #[inline(always)]
            || match self {
                // The negative numbers are encoded from just after −0 up to −∞.
                Self::F32(x) => {
                    let past_zero = |x: f32| x.to_bits().wrapping_sub((-0_f32).to_bits() + 1);
                    let first = x.iter().fold(u32::MAX, |first, &x| first.min(past_zero(x)));
                    first <= past_zero(f32::NEG_INFINITY)
                }
                Self::F64(x) => x.iter().fold(false, |any, &x| any | (x < 0.0)),
                Self::Real(x) => x.iter().any(below_zero),
                Self::Int(x) => x.iter().any(|&x| x < 0),
            },
        )
    }

    /// `parts` end to end, if all have one element type.
    pub(crate) fn concat(parts: &[&Self]) -> Option<Self> {
        macro_rules! joined {
            ($variant:ident) => {{
                let slices = parts.iter().map(|part| match part {
                    Self::$variant(x) => Some(&x[..]),
                    _ => None,
                });
                let all = slices.collect::<Option<Vec<_>>>()?.concat();
                Self::$variant(Arc::new(Buffer::collect(all.len(), all)))
            }};
        }
        Some(match parts {
            [] => return None,
            [only] => (*only).clone(),
            [Self::F32(_), ..] => joined!(F32),
            [Self::F64(_), ..] => joined!(F64),
            [Self::Real(_), ..] => joined!(Real),
            [Self::Int(_), ..] => joined!(Int),
        })
    }
}

pub(crate) fn all_finite(values: &[f32]) -> bool {
    // An integer maximum with no early exit vectorises.
    let top = crate::kernel::vectorized(
        #[inline(always)]
        || values.iter().fold(0, |top, x| x.abs().to_bits().max(top)),
    );
    top < f32::INFINITY.to_bits()
}

/// An element type of the arrays that Ulpine accepts.
pub trait Storable: Sized {
    #[doc(hidden)]
    fn store(array: ArrayViewD<'_, Self>) -> Data;
}

/// An element type that can fill a [`Tensor`](struct@crate::Tensor).
#[diagnostic::on_unimplemented(
    message = "a `Tensor` takes an array of floats, but this one holds `{Self}`",
    note = "integer inputs, such as labels, are `Indices`"
)]
pub trait FloatElement: Storable {}

/// An element type that can fill [`Indices`](struct@crate::Indices).
#[diagnostic::on_unimplemented(
    message = "`Indices` take an array of integers, but this one holds `{Self}`"
)]
pub trait IntElement: Storable {}

fn convert<A, B: Element>(array: ArrayViewD<'_, A>, f: impl Fn(&A) -> B) -> Shared<B> {
    Arc::new(match array.as_slice() {
        Some(contiguous) => Buffer::mapped(contiguous, f),
        None => Buffer::collect(array.len(), array.iter().map(f)),
    })
}

macro_rules! storable {
    ($marker:ident: $($element:ty => $variant:ident($convert:expr);)*) => {$(
        impl $marker for $element {}
        impl Storable for $element {
            fn store(array: ArrayViewD<'_, Self>) -> Data {
                Data::$variant(convert(array, $convert))
            }
        }
    )*};
}

storable! { FloatElement:
    f32 => F32(|&x| x);
    f64 => F64(|&x| x);
    IEEE32Exec => F32(|&x| x.into());
    Real => Real(Real::clone);
}

storable! { IntElement:
    u8 => Int(|&x| x.into());
    u16 => Int(|&x| x.into());
    u32 => Int(|&x| x.into());
    i32 => Int(|&x| x.into());
    i64 => Int(|&x| x);
    // An index this large is out of range whatever it indexes, and is refused there.
    usize => Int(|&x| x.try_into().unwrap_or(i64::MAX));
}

impl FloatElement for FP32 {}
impl Storable for FP32 {
    fn store(array: ArrayViewD<'_, Self>) -> Data {
        Data::of_binary32(&convert(array, |&x| x))
    }
}

impl<P: Policy> FloatElement for Emulated<P> {}
impl<P: Policy> Storable for Emulated<P> {
    fn store(array: ArrayViewD<'_, Self>) -> Data {
        Data::F32(convert(array, |&x| x.into()))
    }
}
