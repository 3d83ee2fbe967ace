//! The rules that choose between the two neighbours of a value.

use std::cmp::Ordering;

use num_bigint::BigInt;
use num_integer::Integer;
use num_rational::BigRational;
use num_traits::{Signed, Zero};

/// How a value that lies between two representable neighbours is rounded.
///
/// The first five are the rounding directions of IEEE 754. Every rule is monotone and leaves
/// representable values alone; the two nearest rules also move a value by at most half a step.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Rounding {
    /// To the nearer neighbour, and from a tie to the one whose mantissa is even.
    #[default]
    NearestEven,
    /// To the nearer neighbour, and from a tie away from zero.
    NearestAway,
    /// To the neighbour of smaller magnitude.
    TowardZero,
    /// Toward −∞.
    Down,
    /// Toward +∞.
    Up,
    /// To the neighbour whose mantissa is odd.
    ToOdd,
}

impl Rounding {
    /// Every rule.
    pub const ALL: [Self; 6] =
        [Self::NearestEven, Self::NearestAway, Self::TowardZero, Self::Down, Self::Up, Self::ToOdd];

    /// Whether the rule always picks a nearest neighbour.
    pub const fn is_nearest(self) -> bool {
        matches!(self, Self::NearestEven | Self::NearestAway)
    }

    /// The integer that the rule picks for `x`.
    pub fn to_integer(self, x: &BigRational) -> BigInt {
        let (floor, remainder) = x.numer().div_mod_floor(x.denom());
        if remainder.is_zero() {
            return floor;
        }
        let against_half = (remainder.magnitude() * 2u8).cmp(x.denom().magnitude());
        let up = match self {
            Self::NearestEven if against_half == Ordering::Equal => floor.is_odd(),
            Self::NearestAway if against_half == Ordering::Equal => !floor.is_negative(),
            Self::NearestEven | Self::NearestAway => against_half == Ordering::Greater,
            Self::TowardZero => floor.is_negative(),
            Self::Down => false,
            Self::Up => true,
            Self::ToOdd => floor.is_even(),
        };
        floor + u8::from(up)
    }
}
