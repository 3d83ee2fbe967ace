//! Vectors made of plain arrays.

use super::{Element, Transpose, Vector};

/// `N` lanes, computed one at a time unless the compiler finds better.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Lanes<T, const N: usize>([T; N]);

// SAFETY: `Lanes` is a transparent wrapper of the array.
unsafe impl<T: Element, const N: usize> Vector for Lanes<T, N> {
    type Element = T;

    #[inline(always)]
    unsafe fn with_instructions(f: impl FnOnce()) {
        f();
    }

    #[inline(always)]
    unsafe fn splat(value: T) -> Self {
        Self([value; N])
    }

    #[inline(always)]
    unsafe fn add(self, other: Self) -> Self {
        Self(std::array::from_fn(|lane| self.0[lane] + other.0[lane]))
    }

    #[inline(always)]
    unsafe fn sub(self, other: Self) -> Self {
        Self(std::array::from_fn(|lane| self.0[lane] - other.0[lane]))
    }

    #[inline(always)]
    unsafe fn mul(self, other: Self) -> Self {
        Self(std::array::from_fn(|lane| self.0[lane] * other.0[lane]))
    }

    #[inline(always)]
    unsafe fn div(self, other: Self) -> Self {
        Self(std::array::from_fn(|lane| self.0[lane] / other.0[lane]))
    }

    #[inline(always)]
    unsafe fn min(self, other: Self) -> Self {
        Self(std::array::from_fn(|lane| self.0[lane].min(other.0[lane])))
    }

    #[inline(always)]
    unsafe fn sqrt(self) -> Self {
        Self(self.0.map(T::sqrt))
    }

    #[inline(always)]
    unsafe fn mul_add(self, factor: Self, addend: Self) -> Self {
        Self(std::array::from_fn(|lane| T::fma(self.0[lane], factor.0[lane], addend.0[lane])))
    }
}

impl<T: Element, const N: usize> Transpose for Lanes<T, N> {
    #[inline(always)]
    unsafe fn transpose(from: impl Fn(usize) -> *const T, to: impl Fn(usize) -> *mut T) {
        // SAFETY: the caller vouches for the addresses.
        unsafe {
            let rows: [Self; N] = std::array::from_fn(|row| Self::load(from(row)));
            for col in 0..N {
                Self(rows.map(|row| row.0[col])).store(to(col));
            }
        }
    }
}
