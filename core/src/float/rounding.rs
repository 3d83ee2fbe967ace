//! The rules that choose between the two neighbours of a value.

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
}
