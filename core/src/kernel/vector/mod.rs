//! The few SIMD operations that the kernels need, for each instruction set.

#![allow(unsafe_code)]

#[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
mod neon;
mod portable;
#[cfg(target_arch = "x86_64")]
mod x86;

pub(super) use portable::Lanes;

use super::mul_add_f32;

/// `f32` or `f64`.
pub(super) trait Element: num_traits::Float + bytemuck::Pod + Send + Sync {
    /// A signed integer of the same size. The least one is the encoding of −0.
    type Bits: num_traits::PrimInt + bytemuck::Pod;

    /// `a * b + c`, rounded once on any CPU.
    fn fma(a: Self, b: Self, c: Self) -> Self;
}

impl Element for f32 {
    type Bits = i32;

    #[inline(always)]
    fn fma(a: f32, b: f32, c: f32) -> f32 {
        mul_add_f32(a, b, c)
    }
}

impl Element for f64 {
    type Bits = i64;

    #[inline(always)]
    fn fma(a: f64, b: f64, c: f64) -> f64 {
        a.mul_add(b, c)
    }
}

/// A SIMD register.
///
/// # Safety
///
/// An implementor must have the layout of `[Element; LANES]`, alignment aside. Its methods may be
/// called only on a CPU that has its instructions.
pub(super) unsafe trait Vector: Copy {
    type Element: Element;
    const LANES: usize = size_of::<Self>() / size_of::<Self::Element>();

    /// Runs `f`, with whatever is inlined into it compiled for this vector's instruction set.
    unsafe fn with_instructions(f: impl FnOnce());

    unsafe fn splat(value: Self::Element) -> Self;

    unsafe fn add(self, other: Self) -> Self;
    unsafe fn sub(self, other: Self) -> Self;
    unsafe fn mul(self, other: Self) -> Self;
    unsafe fn div(self, other: Self) -> Self;
    unsafe fn sqrt(self) -> Self;
    /// `other`, where this is a quiet NaN.
    unsafe fn min(self, other: Self) -> Self;

    /// `self * factor + addend`, rounded once.
    unsafe fn mul_add(self, factor: Self, addend: Self) -> Self;

    /// `from` must be valid for reading `LANES` elements.
    #[inline(always)]
    unsafe fn load(from: *const Self::Element) -> Self {
        // SAFETY: the caller vouches for the memory, and the implementor for the layout.
        unsafe { from.cast::<Unaligned<Self>>().read().0 }
    }

    /// `to` must be valid for writing `LANES` elements.
    #[inline(always)]
    unsafe fn store(self, to: *mut Self::Element) {
        // SAFETY: the caller vouches for the memory, and the implementor for the layout.
        unsafe { to.cast::<Unaligned<Self>>().write(Unaligned(self)) }
    }
}

/// Unlike `read_unaligned`, going through this costs nothing in a build with debug assertions.
#[repr(C, packed)]
struct Unaligned<V>(V);

/// A vector whose instruction set can transpose a square of `LANES` × `LANES` elements.
pub(super) trait Transpose: Vector {
    /// Reads the vectors at `from(0)`, `from(1)`, …, and writes their columns to `to(0)`, `to(1)`, ….
    ///
    /// # Safety
    ///
    /// As for [`Vector::load`] and [`Vector::store`] at each of those addresses.
    unsafe fn transpose(
        from: impl Fn(usize) -> *const Self::Element,
        to: impl Fn(usize) -> *mut Self::Element,
    );
}

/// Implements [`Vector`] for a register type by naming its intrinsics.
#[cfg(any(target_arch = "x86_64", all(target_arch = "aarch64", target_feature = "neon")))]
macro_rules! impl_vector {
    ($vector:ty, $element:ty, $with:path, $splat:path, $mul_add:expr, $sqrt:path, $($name:ident: $binary:path),*) => {
        // SAFETY: SIMD registers are laid out as arrays of their lanes.
        unsafe impl Vector for $vector {
            type Element = $element;

            #[inline(always)]
            unsafe fn with_instructions(f: impl FnOnce()) {
                // SAFETY: the caller has checked the CPU.
                unsafe { $with(f) }
            }

            #[inline(always)]
            unsafe fn splat(value: $element) -> Self {
                // SAFETY: the caller has checked the CPU.
                unsafe { $splat(value) }
            }

            $(#[inline(always)]
            unsafe fn $name(self, other: Self) -> Self {
                // SAFETY: the caller has checked the CPU.
                unsafe { $binary(self, other) }
            })*

            #[inline(always)]
            unsafe fn sqrt(self) -> Self {
                // SAFETY: the caller has checked the CPU.
                unsafe { $sqrt(self) }
            }

            #[inline(always)]
            unsafe fn mul_add(self, factor: Self, addend: Self) -> Self {
                // SAFETY: the caller has checked the CPU.
                unsafe { $mul_add(self, factor, addend) }
            }
        }
    };
}
#[cfg(any(target_arch = "x86_64", all(target_arch = "aarch64", target_feature = "neon")))]
use impl_vector;
