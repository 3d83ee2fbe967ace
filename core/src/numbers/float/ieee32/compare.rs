//! Order: comparisons, minima and maxima, and neighbours.

use std::cmp::Ordering;

use super::{Flags, IEEE32Exec, SIGN, Status};

impl IEEE32Exec {
    /// The comparison behind IEEE 754's `=` and `≠`: only a signalling NaN is invalid.
    pub fn compare_quiet(self, other: Self) -> Status<Option<Ordering>> {
        Status { value: self.partial_cmp(&other), flags: signalled(self, other) }
    }

    /// The comparison behind IEEE 754's `<`, `≤`, `>` and `≥`: any NaN is invalid.
    pub fn compare_signalling(self, other: Self) -> Status<Option<Ordering>> {
        let value = self.partial_cmp(&other);
        Status { value, flags: Flags::INVALID.when(value.is_none()) }
    }

    /// IEEE 754's total order: −NaN < −∞ < … < −0 < +0 < … < +∞ < +NaN.
    #[inline]
    pub fn total_cmp(&self, other: &Self) -> Ordering {
        self.rank().cmp(&other.rank())
    }

    /// The larger operand, with −0 below +0, or a NaN if there is one (IEEE 754-2019).
    #[inline]
    pub fn maximum(self, other: Self) -> Self {
        self.maximum_with(other, NanPolicy::Propagate).value
    }

    /// The smaller operand, with −0 below +0, or a NaN if there is one (IEEE 754-2019).
    #[inline]
    pub fn minimum(self, other: Self) -> Self {
        self.minimum_with(other, NanPolicy::Propagate).value
    }

    /// The larger operand, with flags.
    #[inline]
    pub fn maximum_with(self, other: Self, nans: NanPolicy) -> Status<Self> {
        nans.choose(self, other, self.rank() >= other.rank())
    }

    /// The smaller operand, with flags.
    #[inline]
    pub fn minimum_with(self, other: Self, nans: NanPolicy) -> Status<Self> {
        nans.choose(self, other, self.rank() <= other.rank())
    }

    /// The operand of larger magnitude, or the larger of two with the same, with flags.
    pub fn maximum_magnitude_with(self, other: Self, nans: NanPolicy) -> Status<Self> {
        nans.choose(self, other, (self.abs().0, self.rank()) >= (other.abs().0, other.rank()))
    }

    /// The operand of smaller magnitude, or the smaller of two with the same, with flags.
    pub fn minimum_magnitude_with(self, other: Self, nans: NanPolicy) -> Status<Self> {
        nans.choose(self, other, (self.abs().0, self.rank()) <= (other.abs().0, other.rank()))
    }

    /// The least number above this one. +∞ stays, and a NaN is quieted.
    pub fn next_up(self) -> Self {
        if self.is_nan() {
            Self::nan_from([self]).value
        } else if self.is_zero() {
            Self(1)
        } else if self.is_sign_negative() {
            Self(self.0 - 1)
        } else {
            Self((self.0 + 1).min(Self::INFINITY.0))
        }
    }

    /// The greatest number below this one. −∞ stays, and a NaN is quieted.
    pub fn next_down(self) -> Self {
        -(-self).next_up()
    }

    /// The place in the total order.
    #[inline]
    fn rank(self) -> u32 {
        if self.is_sign_negative() { !self.0 } else { self.0 | SIGN }
    }
}

/// What a minimum or maximum makes of one NaN and one number. This is all that tells IEEE 754's
/// families apart: in each, −0 is below +0 and a signalling NaN raises invalid.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum NanPolicy {
    /// The NaN wins: `maximum` and `maximumMagnitude` of IEEE 754-2019.
    Propagate,
    /// The number wins: `maximumNumber` and `maximumMagnitudeNumber` of IEEE 754-2019.
    Ignore,
    /// The number wins over a quiet NaN only: `maxNum` and `maxNumMag` of IEEE 754-2008.
    IgnoreQuiet,
}

impl NanPolicy {
    /// `prefer_a` decides between two numbers, and the policy decides the rest.
    #[inline]
    fn choose(self, a: IEEE32Exec, b: IEEE32Exec, prefer_a: bool) -> Status<IEEE32Exec> {
        let flags = signalled(a, b);
        let number_wins = match self {
            Self::Propagate => false,
            Self::Ignore => true,
            Self::IgnoreQuiet => flags == Flags::NONE,
        };
        match (a.is_nan(), b.is_nan()) {
            (false, false) => Status::exact(if prefer_a { a } else { b }),
            (false, true) if number_wins => Status { value: a, flags },
            (true, false) if number_wins => Status { value: b, flags },
            _ => IEEE32Exec::nan_from([a, b]),
        }
    }
}

#[inline]
fn signalled(a: IEEE32Exec, b: IEEE32Exec) -> Flags {
    Flags::INVALID.when(a.is_signalling() || b.is_signalling())
}

impl PartialEq for IEEE32Exec {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.partial_cmp(other) == Some(Ordering::Equal)
    }
}

impl PartialOrd for IEEE32Exec {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        if self.is_nan() || other.is_nan() {
            None
        } else if self.is_zero() && other.is_zero() {
            Some(Ordering::Equal)
        } else {
            Some(self.total_cmp(other))
        }
    }
}
