//! The ball itself, and how a result is rounded into one.

use std::ops::{Deref, Neg};

use num_traits::float::FloatCore;

use super::magnitude::{EXPONENT_LIMIT, Magnitude};
use super::natural;

/// The exponent of an exact infinity.
const INFINITE: i32 = i32::MAX;

/// A midpoint keeps this many bits below its radius. What it drops is then no more than the
/// radius's own rounding.
const GUARD_BITS: i64 = 32;

/// Up to this capacity, sums, products and rounding loop over all limbs. The loops then unroll and
/// stay in registers, which beats skipping any.
pub(super) const UNROLLED: usize = 4;

/// A ball whose midpoint has up to `N` limbs of 64 bits. The default is an exact 0.
pub type Precise<const N: usize> = LongBall<[u64; N]>;

/// A ball of any capacity. Every [`Precise`] dereferences to one, whose code is compiled once.
///
/// It may also be an exact infinity, or *unbounded*, which says nothing, not even that the value
/// is defined. `==` and `Hash` compare representations, and each ball has only one.
#[derive(PartialEq, Eq, Hash, Debug)]
pub struct LongBall<Limbs: ?Sized = [u64]> {
    pub(crate) rad: Magnitude,
    exponent: i32,
    /// The number of limbs from the last one down to the lowest that is not 0.
    len: u8,
    pub(super) negative: bool,
    /// The midpoint is ±0.`limbs` · 2^`exponent`. Unless it is 0, the last limb's top bit is set.
    limbs: Limbs,
}

/// Everything within `rad` of ±`digits.0` · 2^`digits.1`.
pub(super) struct Unrounded<'a> {
    pub negative: bool,
    pub digits: (&'a [u64], i64),
    pub rad: Magnitude,
}

impl Unrounded<'_> {
    pub fn around_zero(rad: Magnitude) -> Self {
        Self { negative: false, digits: (&[], 0), rad }
    }

    /// A ball that holds this, in at most `limbs` limbs.
    #[inline(never)]
    pub fn rounded<const N: usize>(&self, limbs: usize) -> Precise<N> {
        self.rounded_inline(limbs)
    }

    #[inline(always)]
    pub fn rounded_inline<const N: usize>(&self, limbs: usize) -> Precise<N> {
        let mut ball = Precise::ZERO;
        self.round(limbs, &mut ball);
        ball
    }

    /// Overwrites an exact 0. The midpoint is cut toward 0. If that loses anything, it is less than
    /// its last place.
    #[inline(always)]
    fn round(&self, limbs: usize, out: &mut LongBall) {
        let Self { negative, digits: (digits, unit), rad } = *self;
        let length = natural::bit_length(digits);
        let exponent = unit + length;
        if length == 0 || exponent.abs() > EXPONENT_LIMIT {
            out.rad = if length == 0 { rad } else { rad + Magnitude::power_of_two(exponent) };
            return;
        }
        let kept = meaningful_limbs(exponent, rad, limbs);
        let dropped = length - 64 * kept as i64;
        out.rad =
            rad.plus(Magnitude::lost(natural::has_bits_below(digits, dropped), unit + dropped));
        if out.rad.is_infinite() {
            return;
        }
        let (capacity, looped) = (out.limbs.len(), out.looped_limbs(kept));
        natural::shift_down(
            digits,
            length - 64 * looped as i64,
            &mut out.limbs[capacity - looped..],
        );
        let mut len = 0;
        for count in 1..looped + 1 {
            let limb = &mut out.limbs[capacity - count];
            *limb = if count <= kept { *limb } else { 0 };
            len = if *limb != 0 { count as u8 } else { len };
        }
        (out.exponent, out.len, out.negative) = (exponent as i32, len, negative);
    }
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

    /// ±0.`limbs` · 2^`exponent`, whose top bit is set and whose exponent is in range.
    #[inline(always)]
    pub(super) fn normal(negative: bool, exponent: i64, limbs: [u64; N], rad: Magnitude) -> Self {
        let mut len = 1;
        for count in 2..N + 1 {
            len = if limbs[N - count] != 0 { count as u8 } else { len };
        }
        Self { limbs, rad, exponent: exponent as i32, len, negative }
    }

    /// ±2^(`exponent` − 1).
    const fn power_of_two(negative: bool, exponent: i32) -> Self {
        let mut limbs = [0; N];
        limbs[N - 1] = 1 << 63;
        Self { limbs, rad: Magnitude::ZERO, exponent, len: 1, negative }
    }

    #[inline(always)]
    pub(crate) fn midpoint(&self) -> Self {
        Self { rad: Magnitude::ZERO, ..*self }
    }

    /// The same midpoint, with `extra` more radius. An infinity must get none.
    #[inline(never)]
    pub(crate) fn widened(&self, extra: Magnitude) -> Self {
        let rad = self.rad.plus(extra);
        if rad.is_infinite() { Self::UNBOUNDED } else { Self { rad, ..*self } }
    }

    /// A finite ball times 2^`power`.
    #[inline(never)]
    pub(super) fn scaled(&self, power: i64) -> Self {
        let ((digits, unit), rad) = (self.digits(), self.rad.scaled(power));
        Unrounded { negative: self.negative, digits: (digits, unit + power), rad }.rounded(N)
    }
}

impl<const N: usize> From<f64> for Precise<N> {
    /// Exactly that value. NaN is unbounded.
    #[inline(never)]
    fn from(x: f64) -> Self {
        let (digits, unit, sign) = x.integer_decode();
        if !x.is_finite() {
            return if x.is_nan() {
                Self::UNBOUNDED
            } else {
                Self::power_of_two(sign < 0, INFINITE)
            };
        }
        if x == 0.0 {
            return Self::ZERO;
        }
        let zeros = digits.leading_zeros();
        let mut ball = Self::power_of_two(sign < 0, i32::from(unit) + 64 - zeros as i32);
        ball.limbs[N - 1] = digits << zeros;
        ball
    }
}

impl LongBall {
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
        (&self.limbs[self.limbs.len() - count..], self.exponent() - 64 * count as i64)
    }

    /// How many limbs to loop over, if only `needed` matter.
    #[inline(always)]
    pub(super) fn looped_limbs(&self, needed: usize) -> usize {
        if self.limbs.len() <= UNROLLED { self.limbs.len() } else { needed }
    }

    /// An upper bound on |midpoint|.
    #[inline(always)]
    pub(super) fn mid_above(&self) -> Magnitude {
        if self.is_centred() {
            return Magnitude::ZERO;
        }
        // Restating the top bit spares a search for it. A low bit rounds up as lower limbs would.
        let top = self.top_limbs(1).0[0] | 1 << 63 | u64::from(self.len > 1);
        Magnitude::above(top, self.exponent() - 64)
    }

    /// A lower bound on |midpoint|.
    #[inline(always)]
    pub(crate) fn mid_below(&self) -> Magnitude {
        Magnitude::below(self.top_limbs(1).0[0], self.exponent() - 64)
    }

    /// An upper bound on |x| over the ball.
    #[inline(never)]
    pub(super) fn greatest_size(&self) -> Magnitude {
        self.mid_above().plus(self.rad)
    }

    /// A lower bound on |x| over the ball.
    #[inline(never)]
    pub(crate) fn least_size(&self) -> Magnitude {
        self.mid_below().excess_below(self.rad)
    }

    /// The result where an operand is not finite, from `limit`, which is the operation in f64.
    ///
    /// Beside an infinity, only the sign of the other operand matters. If that may be 0, both signs
    /// must give the same result.
    #[cold]
    pub(super) fn at_infinity(a: &Self, b: &Self, limit: fn(f64, f64) -> f64) -> f64 {
        let [low, high] = [-1.0, 1.0].map(|doubt| limit(a.sign_or(doubt), b.sign_or(doubt)));
        if low == high { low } else { f64::NAN }
    }

    /// ±∞, ±1, `doubt` if this may be 0, or NaN if it is unbounded.
    pub(crate) fn sign_or(&self, doubt: f64) -> f64 {
        let sign = if self.negative { -1.0 } else { 1.0 };
        match self {
            _ if !self.is_bounded() => f64::NAN,
            _ if !self.is_finite() => sign * f64::INFINITY,
            _ if self.least_size().is_zero() => doubt,
            _ => sign,
        }
    }
}

/// How many limbs, up to `limit`, are worth keeping of a midpoint below 2^`exponent`.
#[inline(always)]
pub(super) fn meaningful_limbs(exponent: i64, rad: Magnitude, limit: usize) -> usize {
    let bits = exponent - rad.exponent() + GUARD_BITS;
    if rad.is_zero() { limit } else { (bits.max(0) as usize / 64 + 1).min(limit) }
}

impl<const N: usize> Copy for Precise<N> {}

// A derived one would copy field by field.
impl<const N: usize> Clone for Precise<N> {
    #[inline(always)]
    fn clone(&self) -> Self {
        *self
    }
}

impl<const N: usize> Deref for Precise<N> {
    type Target = LongBall;

    #[inline(always)]
    fn deref(&self) -> &LongBall {
        self
    }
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
