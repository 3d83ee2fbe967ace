//! What an operation reads besides its operands, and what it reports besides its value.

use std::fmt;
use std::ops::{BitOr, BitOrAssign};

use crate::numbers::float::Rounding;

/// When a result is judged to be below the smallest normal number. IEEE 754 allows both, and the
/// choice affects only [`Flags::UNDERFLOW`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Tininess {
    /// After rounding to 24 bits with no limit on the exponent, as on x86 and RISC-V.
    #[default]
    AfterRounding,
    /// On the exact result, as on Arm.
    BeforeRounding,
}

/// How an operation rounds. A bare [`Rounding`] converts into it, with the default tininess.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Mode {
    /// The rounding direction.
    pub rounding: Rounding,
    /// When underflow is detected.
    pub tininess: Tininess,
}

impl From<Rounding> for Mode {
    #[inline]
    fn from(rounding: Rounding) -> Self {
        Self { rounding, tininess: Tininess::default() }
    }
}

/// A set of IEEE 754 exception flags. Join sets with `|`.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
#[must_use]
pub struct Flags(u8);

impl Flags {
    /// No exception.
    pub const NONE: Self = Self(0);
    /// The result differs from the exact one.
    pub const INEXACT: Self = Self(1);
    /// The result is both tiny and inexact.
    pub const UNDERFLOW: Self = Self(2);
    /// The rounded result would exceed the largest finite number.
    pub const OVERFLOW: Self = Self(4);
    /// Finite operands gave an exact infinity.
    pub const DIVIDE_BY_ZERO: Self = Self(8);
    /// The operation has no meaningful result, or an operand is a signalling NaN.
    pub const INVALID: Self = Self(16);

    /// Whether every flag of `other` is raised here.
    pub const fn contains(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }

    /// The set as a byte: inexact is bit 0, then underflow, overflow, divide by zero and invalid.
    pub const fn to_bits(self) -> u8 {
        self.0
    }

    #[inline]
    pub(super) const fn when(self, raised: bool) -> Self {
        if raised { self } else { Self::NONE }
    }
}

impl BitOr for Flags {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitOrAssign for Flags {
    #[inline]
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

impl fmt::Debug for Flags {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = [
            (Self::INVALID, "INVALID"),
            (Self::DIVIDE_BY_ZERO, "DIVIDE_BY_ZERO"),
            (Self::OVERFLOW, "OVERFLOW"),
            (Self::UNDERFLOW, "UNDERFLOW"),
            (Self::INEXACT, "INEXACT"),
        ];
        let raised = names.into_iter().filter(|&(flag, _)| self.contains(flag));
        f.debug_set().entries(raised.map(|(_, name)| name)).finish()
    }
}

/// A result with the flags that computing it raised.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use = "the flags say whether the value is what was asked for"]
pub struct Status<T> {
    /// The result that IEEE 754 delivers by default.
    pub value: T,
    /// The exceptions of this operation alone.
    pub flags: Flags,
}

impl<T> Status<T> {
    /// Adds the flags to `sticky` and returns the value, to collect them over many operations.
    #[inline]
    pub fn record(self, sticky: &mut Flags) -> T {
        *sticky |= self.flags;
        self.value
    }

    #[inline]
    pub(super) const fn exact(value: T) -> Self {
        Self { value, flags: Flags::NONE }
    }
}
