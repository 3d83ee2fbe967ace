//! The six arithmetic operations. Each finds its result exactly, or with a sticky bit, and
//! rounds once.

use std::hint::select_unpredictable;
use std::ops::{Add, Div, Mul, Sub};

use super::root::floor_root;
use super::round::{Unpacked, shift_right_sticky};
use super::{Flags, IEEE32Exec, Mode, Status};
use crate::numbers::float::Rounding;

impl IEEE32Exec {
    /// `self + other` in the given mode, with flags.
    #[inline]
    pub fn add_with(self, other: Self, mode: impl Into<Mode>) -> Status<Self> {
        /// Room for the smaller operand's bits, under a sum that still fits an `i64`.
        const GUARD_BITS: u32 = 38;

        let in_order = self.abs().0 >= other.abs().0;
        let large = select_unpredictable(in_order, self, other);
        let small = select_unpredictable(in_order, other, self);
        if !large.is_finite() {
            let no_value = large.is_nan() || large.0 == (-small).0;
            return if no_value { Self::nan_from([self, other]) } else { Status::exact(large) };
        }
        let (large, small) = (large.unpack(), small.unpack());
        // An operand that lies even lower is under a quarter ulp at either place, where only its
        // sign matters.
        let gap = ((large.exponent - small.exponent) as u32).min(GUARD_BITS);
        let large = Unpacked {
            significand: large.significand << GUARD_BITS,
            exponent: large.exponent - GUARD_BITS as i32,
            ..large
        };
        add_aligned(large, small.negative, small.significand << (GUARD_BITS - gap), mode.into())
    }

    /// `self - other` in the given mode, with flags.
    #[inline]
    pub fn sub_with(self, other: Self, mode: impl Into<Mode>) -> Status<Self> {
        self.add_with(other.negated_if(!other.is_nan()), mode)
    }

    /// `self * other` in the given mode, with flags.
    #[inline]
    pub fn mul_with(self, other: Self, mode: impl Into<Mode>) -> Status<Self> {
        if !self.is_finite() || !other.is_finite() {
            return mul_special(self, other);
        }
        exact_product(self, other).round(mode.into())
    }

    /// `self / other` in the given mode, with flags.
    #[inline]
    pub fn div_with(self, other: Self, mode: impl Into<Mode>) -> Status<Self> {
        if !self.is_finite() || !other.is_finite() || self.is_zero() || other.is_zero() {
            return div_special(self, other);
        }
        // 64 bits over at most 24 leave a quotient of at least 40.
        let (a, b) = (self.unpack().with_leading_bit(63), other.unpack());
        let sticky = u64::from(a.significand % b.significand != 0);
        Unpacked {
            negative: a.negative != b.negative,
            significand: (a.significand / b.significand) | sticky,
            exponent: a.exponent - b.exponent,
        }
        .round(mode.into())
    }

    /// `self * factor + addend` with one rounding, in the given mode, with flags.
    ///
    /// 0 · ∞ is invalid even if `addend` is a quiet NaN, a choice that IEEE 754 leaves open.
    #[inline]
    pub fn mul_add_with(self, factor: Self, addend: Self, mode: impl Into<Mode>) -> Status<Self> {
        let mode = mode.into();
        if !self.is_finite() || !factor.is_finite() || !addend.is_finite() {
            return mul_add_special(self, factor, addend);
        }
        let (product, addend) = (exact_product(self, factor), addend.unpack());
        if product.significand == 0 {
            return add_aligned(addend, product.negative, 0, mode);
        }
        if addend.significand == 0 {
            return product.round(mode);
        }
        // Both terms now end in 14 zeros or more. So bits are lost only across a gap so wide that
        // the sum keeps 61 bits, and the higher term is even, which keeps a sticky bit sticky.
        let (product, addend) = (product.with_leading_bit(61), addend.with_leading_bit(61));
        let in_order = product.exponent >= addend.exponent;
        let high = select_unpredictable(in_order, product, addend);
        let low = select_unpredictable(in_order, addend, product);
        let gap = (high.exponent - low.exponent) as u32;
        add_aligned(high, low.negative, shift_right_sticky(low.significand, gap), mode)
    }

    /// The square root in the given mode, with flags. The root of −0 is −0.
    #[inline]
    pub fn sqrt_with(self, mode: impl Into<Mode>) -> Status<Self> {
        if self.is_zero() || self.0 == Self::INFINITY.0 {
            return Status::exact(self);
        }
        if self.is_nan() || self.is_sign_negative() {
            return Self::nan_from([self]);
        }
        let x = self.unpack().with_leading_bit(50);
        let square = x.significand << (x.exponent & 1);
        let root = floor_root(square);
        let sticky = u64::from(root * root != square);
        Unpacked { negative: false, significand: root | sticky, exponent: x.exponent >> 1 }
            .round(mode.into())
    }

    /// `self * factor + addend`, rounded once to nearest-even.
    #[inline]
    pub fn mul_add(self, factor: Self, addend: Self) -> Self {
        self.mul_add_with(factor, addend, Rounding::NearestEven).value
    }

    /// The square root, rounded to nearest-even.
    #[inline]
    pub fn sqrt(self) -> Self {
        self.sqrt_with(Rounding::NearestEven).value
    }
}

macro_rules! operators {
    ($($operator:ident :: $method:ident => $with:ident),*) => {$(
        impl $operator for IEEE32Exec {
            type Output = Self;

            #[inline]
            fn $method(self, other: Self) -> Self {
                self.$with(other, Rounding::NearestEven).value
            }
        }
    )*};
}

operators!(Add::add => add_with, Sub::sub => sub_with, Mul::mul => mul_with, Div::div => div_with);

#[inline]
fn exact_product(a: IEEE32Exec, b: IEEE32Exec) -> Unpacked {
    let (a, b) = (a.unpack(), b.unpack());
    Unpacked {
        negative: a.negative != b.negative,
        significand: a.significand * b.significand,
        exponent: a.exponent + b.exponent,
    }
}

/// Rounds the sum of `a` and a term with the same exponent. Both significands are below 2⁶².
#[inline(always)]
fn add_aligned(a: Unpacked, negative: bool, significand: u64, mode: Mode) -> Status<IEEE32Exec> {
    let (opposed, term) = (a.negative != negative, significand as i64);
    let sum = a.significand as i64 + select_unpredictable(opposed, -term, term);
    if sum == 0 {
        let negative = if opposed { mode.rounding == Rounding::Down } else { negative };
        return Status::exact(IEEE32Exec::ZERO.negated_if(negative));
    }
    Unpacked { negative: a.negative != (sum < 0), significand: sum.unsigned_abs(), ..a }.round(mode)
}

/// A product with an operand that is not finite.
#[cold]
fn mul_special(a: IEEE32Exec, b: IEEE32Exec) -> Status<IEEE32Exec> {
    if a.is_nan() || b.is_nan() || a.is_zero() || b.is_zero() {
        return IEEE32Exec::nan_from([a, b]);
    }
    Status::exact(IEEE32Exec::INFINITY.negated_if(a.is_sign_negative() != b.is_sign_negative()))
}

/// A quotient with an operand that is zero or not finite.
#[cold]
fn div_special(a: IEEE32Exec, b: IEEE32Exec) -> Status<IEEE32Exec> {
    // Equal magnitudes are 0/0 or ∞/∞ here.
    if a.is_nan() || b.is_nan() || a.abs() == b.abs() {
        return IEEE32Exec::nan_from([a, b]);
    }
    let magnitude = if a.abs() > b.abs() { IEEE32Exec::INFINITY } else { IEEE32Exec::ZERO };
    Status {
        value: magnitude.negated_if(a.is_sign_negative() != b.is_sign_negative()),
        flags: Flags::DIVIDE_BY_ZERO.when(a.is_finite() && b.is_zero()),
    }
}

/// A fused multiply-add with an operand that is not finite.
#[cold]
fn mul_add_special(a: IEEE32Exec, b: IEEE32Exec, c: IEEE32Exec) -> Status<IEEE32Exec> {
    // A finite product vanishes beside `c`, however large it is.
    let finite = a.is_finite() && b.is_finite();
    let product = if finite { Status::exact(IEEE32Exec::ZERO) } else { mul_special(a, b) };
    let sum = if product.value.is_nan() {
        IEEE32Exec::nan_from([a, b, c])
    } else {
        product.value.add_with(c, Rounding::NearestEven)
    };
    Status { value: sum.value, flags: product.flags | sum.flags }
}
