//! The element types that a stored tensor can have.

use std::cmp::Ordering;
use std::sync::Arc;

use ndarray::ArrayViewD;

use super::buffer::map_into;
use super::{Buffer, Element, Shared, Signs};
use crate::kernel::Prefetch;
use crate::numbers::float::{FP32, IEEE32Exec};
use crate::numbers::real::Real;
use crate::numbers::scalar::{Emulated, Engine, Policy, Scalar};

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
            Self::F32(Arc::new(Buffer::collect(
                values.len(),
                values.iter().map(|x| x.to_f64() as f32),
            )))
        }
    }

    /// The element at `index`, rounded to f64.
    #[inline]
    pub(crate) fn at(&self, index: usize) -> f64 {
        match self {
            Self::F32(x) => x[index].into(),
            Self::F64(x) => x[index],
            Self::Real(x) => x[index].to_f64(),
            Self::Int(x) => x[index] as f64,
        }
    }

    /// The same if it has f32s or f64s, and otherwise rounded to f64s.
    pub(crate) fn into_native(self) -> Self {
        match self {
            Self::F32(_) | Self::F64(_) => self,
            other => Self::F64(Arc::new(other.rounded())),
        }
    }

    /// Each element rounded once to `S`.
    pub(crate) fn rounded<S: Scalar>(&self) -> Buffer<S> {
        let mut rounded = Buffer::scratch(self.len());
        self.read(0, &mut rounded);
        rounded
    }

    /// The same for the elements from `start` on.
    #[inline(never)]
    pub(crate) fn read<S: Scalar>(&self, start: usize, out: &mut [S]) {
        if const { matches!(S::ENGINE, Engine::F32 | Engine::F64 | Engine::Emulated(_)) } {
            self.read_in_vectors(start, out, S::from_f64, &S::from_real);
        } else {
            self.read_with(start, out, &S::from_f64, &S::from_real);
        }
    }

    /// Converts the elements from `start` on, through whichever type holds them exactly.
    pub(crate) fn read_with<T>(
        &self,
        start: usize,
        out: &mut [T],
        binary: &dyn Fn(f64) -> T,
        real: &dyn Fn(&Real) -> T,
    ) {
        for (index, to) in out.iter_mut().enumerate() {
            *to = match self {
                Self::F32(x) => binary(x[start + index].into()),
                Self::F64(x) => binary(x[start + index]),
                Self::Real(x) => real(&x[start + index]),
                Self::Int(x) => real(&x[start + index].into()),
            };
        }
    }

    /// The same, for a `binary` that vectorises.
    #[inline(always)]
    pub(crate) fn read_in_vectors<T>(
        &self,
        start: usize,
        out: &mut [T],
        binary: impl Fn(f64) -> T,
        real: &dyn Fn(&Real) -> T,
    ) {
        match self {
            Self::F32(x) => map_into(&x[start..], out, |&x| binary(x.into())),
            Self::F64(x) => map_into(&x[start..], out, |&x| binary(x)),
            Self::Real(_) | Self::Int(_) => self.read_with(start, out, &binary, real),
        }
    }

    pub(crate) fn is_finite(&self) -> bool {
        !self.signs().not_finite
    }

    pub(crate) fn has_negative(&self) -> bool {
        self.signs().negative
    }

    /// Spares a later pass over floats whose `signs` were found as they were made.
    pub(crate) fn remember(&self, signs: Signs) {
        match self {
            Self::F32(x) => _ = x.signs.set(signs),
            Self::F64(x) => _ = x.signs.set(signs),
            Self::Real(_) | Self::Int(_) => {}
        }
    }

    fn signs(&self) -> Signs {
        let below_zero = |x: &Real| x.compare(&Real::default()).is_some_and(Ordering::is_lt);
        match self {
            Self::F32(x) => *x.signs.get_or_init(|| Signs::of_f32(x)),
            Self::F64(x) => *x.signs.get_or_init(|| Signs::of_f64(x)),
            Self::Real(x) => *x.signs.get_or_init(|| Signs {
                not_finite: !x.iter().all(Real::is_finite),
                negative: x.iter().any(below_zero),
            }),
            Self::Int(x) => Signs { not_finite: false, negative: x.iter().any(|&x| x < 0) },
        }
    }

    /// Brings the elements from `start` on into the cache as they are needed.
    pub(crate) fn announce(&self, start: usize, prefetch: &mut Prefetch) {
        match self {
            Self::F32(x) => prefetch.follow(&x[start..]),
            Self::F64(x) => prefetch.follow(&x[start..]),
            Self::Real(_) | Self::Int(_) => {}
        }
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

pub(super) fn convert<A, B: Element>(array: ArrayViewD<'_, A>, f: impl Fn(&A) -> B) -> Shared<B> {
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
