//! The ball itself, and how a result is rounded into one.

use std::ops::Neg;

use super::magnitude::{EXPONENT_LIMIT, Magnitude};
use super::natural;

/// The exponent of an exact infinity.
const INFINITE: i32 = i32::MAX;

/// A midpoint keeps this many bits below its radius. What it drops is then no more than the
/// radius's own rounding.
const GUARD_BITS: i64 = 32;

/// A ball whose midpoint has up to `N` limbs of 64 bits. The default is an exact 0.
///
/// It may also be an exact infinity, or *unbounded*, which says nothing, not even that the value
/// is defined. `==` and `Hash` compare representations, and each ball has only one.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Precise<const N: usize> {
    /// The midpoint is ±0.`limbs` · 2^`exponent`. Unless it is 0, the last limb's top bit is set.
    limbs: [u64; N],
    pub(super) rad: Magnitude,
    exponent: i32,
    /// The number of limbs from the last one down to the lowest that is not 0.
    len: u8,
    pub(super) negative: bool,
}

impl<const N: usize> Precise<N> {
    /// Exactly 0.
    pub const ZERO: Self = Self::around_zero(Magnitude::ZERO);
    /// Exactly 1.
    pub const ONE: Self = Self::power_of_two(false, 1);
    /// Any value, or none.
    pub const UNBOUNDED: Self = Self::around_zero(Magnitude::INFINITY);

    pub(super) const fn around_zero(rad: Magnitude) -> Self {
        Self { limbs: [0; N], rad, exponent: 0, len: 0, negative: false }
    }

    pub(super) const fn infinity(negative: bool) -> Self {
        Self::power_of_two(negative, INFINITE)
    }

    /// ±2^(`exponent` − 1).
    const fn power_of_two(negative: bool, exponent: i32) -> Self {
        let mut limbs = [0; N];
        limbs[N - 1] = 1 << 63;
        Self { limbs, rad: Magnitude::ZERO, exponent, len: 1, negative }
    }

    /// A ball that holds everything within `rad` of ±`digits` · 2^`unit`, in at most `limbs` limbs.
    ///
    /// The midpoint is cut toward 0. If that loses anything, it is less than its last place.
    #[inline(always)]
    pub(super) fn rounded(
        negative: bool,
        (digits, unit): (&[u64], i64),
        rad: Magnitude,
        limbs: usize,
    ) -> Self {
        let length = natural::bit_length(digits);
        let exponent = unit + length;
        if length == 0 {
            return Self::around_zero(rad);
        }
        if exponent.abs() > EXPONENT_LIMIT {
            return Self::around_zero(rad + Magnitude::power_of_two(exponent));
        }
        let kept = meaningful_limbs(exponent, rad, limbs);
        let looped = looped_limbs::<N>(kept);
        let mut limbs = [0; N];
        natural::shift_down(digits, length - 64 * looped as i64, &mut limbs[N - looped..]);
        let mut len = 0;
        for count in 1..=looped {
            let limb = &mut limbs[N - count];
            *limb = if count <= kept { *limb } else { 0 };
            len = if *limb != 0 { count as u8 } else { len };
        }
        let dropped = length - 64 * kept as i64;
        let rad = rad + Magnitude::lost(natural::has_bits_below(digits, dropped), unit + dropped);
        if rad.is_infinite() {
            return Self::UNBOUNDED;
        }
        Self { limbs, rad, exponent: exponent as i32, len, negative }
    }

    /// Whether this says anything about the value.
    #[inline(always)]
    pub fn is_bounded(&self) -> bool {
        !self.rad.is_infinite()
    }

    /// Whether this is bounded, and not an infinity.
    #[inline(always)]
    pub fn is_finite(&self) -> bool {
        self.is_bounded() && self.exponent != INFINITE
    }

    /// Whether the radius is 0.
    #[inline(always)]
    pub fn is_exact(&self) -> bool {
        self.rad.is_zero()
    }

    /// Whether this is exactly 0.
    #[inline(always)]
    pub fn is_zero(&self) -> bool {
        self.is_centred() && self.is_exact()
    }

    /// Whether the midpoint is 0.
    #[inline(always)]
    pub(super) fn is_centred(&self) -> bool {
        self.len == 0
    }

    /// The least e such that a nonzero midpoint is below 2^e in magnitude.
    #[inline(always)]
    pub(super) fn exponent(&self) -> i64 {
        self.exponent.into()
    }

    /// The midpoint's magnitude as digits · 2^unit, with no zero limb at either end.
    #[inline(always)]
    pub(super) fn digits(&self) -> (&[u64], i64) {
        self.top_limbs(self.len.into())
    }

    /// The top `count` limbs, and their unit.
    #[inline(always)]
    pub(super) fn top_limbs(&self, count: usize) -> (&[u64], i64) {
        (&self.limbs[N - count..], self.exponent() - 64 * count as i64)
    }

    #[inline(always)]
    pub(super) fn midpoint(&self) -> Self {
        Self { rad: Magnitude::ZERO, ..*self }
    }

    /// The same midpoint, with `extra` more radius. An infinity must get none.
    #[inline(always)]
    pub(super) fn widened(self, extra: Magnitude) -> Self {
        let rad = self.rad + extra;
        if rad.is_infinite() { Self::UNBOUNDED } else { Self { rad, ..self } }
    }

    /// A finite ball times 2^`power`.
    pub(super) fn scaled(&self, power: i64) -> Self {
        let (digits, unit) = self.digits();
        Self::rounded(self.negative, (digits, unit + power), self.rad.scaled(power), N)
    }

    /// An upper bound on |midpoint|.
    #[inline(always)]
    pub(super) fn mid_above(&self) -> Magnitude {
        if self.is_centred() {
            return Magnitude::ZERO;
        }
        // Restating the top bit spares a search for it. A low bit rounds up as lower limbs would.
        let top = self.limbs[N - 1] | 1 << 63 | u64::from(self.len > 1);
        Magnitude::above(top, self.exponent() - 64)
    }

    /// A lower bound on |midpoint|.
    #[inline(always)]
    pub(super) fn mid_below(&self) -> Magnitude {
        Magnitude::below(self.limbs[N - 1], self.exponent() - 64)
    }

    /// An upper bound on |x| over the ball.
    #[inline(always)]
    pub(super) fn greatest_size(&self) -> Magnitude {
        self.mid_above() + self.rad
    }

    /// A lower bound on |x| over the ball.
    #[inline(always)]
    pub(super) fn least_size(&self) -> Magnitude {
        self.mid_below().excess_below(self.rad)
    }

    /// The result where an operand is not finite, from `limit`, which is the operation in f64.
    ///
    /// Beside an infinity, only the sign of the other operand matters. If that may be 0, both signs
    /// must give the same result.
    #[cold]
    pub(super) fn at_infinity(a: &Self, b: &Self, limit: fn(f64, f64) -> f64) -> Self {
        let [low, high] = [-1.0, 1.0].map(|doubt| limit(a.sign_or(doubt), b.sign_or(doubt)));
        if low == high { Self::from(low) } else { Self::UNBOUNDED }
    }

    /// ±∞, ±1, `doubt` if this may be 0, or NaN if it is unbounded.
    pub(super) fn sign_or(&self, doubt: f64) -> f64 {
        let sign = if self.negative { -1.0 } else { 1.0 };
        match self {
            _ if !self.is_bounded() => f64::NAN,
            _ if !self.is_finite() => sign * f64::INFINITY,
            _ if self.least_size().is_zero() => doubt,
            _ => sign,
        }
    }
}

/// How many limbs to loop over, if only `needed` matter. In a small ball, a loop over all of them
/// unrolls and stays in registers, which beats skipping any.
#[inline(always)]
pub(super) fn looped_limbs<const N: usize>(needed: usize) -> usize {
    if N <= 4 { N } else { needed }
}

/// How many limbs, up to `limit`, are worth keeping of a midpoint below 2^`exponent`.
#[inline(always)]
pub(super) fn meaningful_limbs(exponent: i64, rad: Magnitude, limit: usize) -> usize {
    let bits = exponent - rad.exponent() + GUARD_BITS;
    if rad.is_zero() { limit } else { (bits.max(0) as usize / 64 + 1).min(limit) }
}

impl<const N: usize> Default for Precise<N> {
    fn default() -> Self {
        Self::ZERO
    }
}

impl<const N: usize> Neg for Precise<N> {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        Self { negative: !self.negative && !self.is_centred(), ..self }
    }
}
