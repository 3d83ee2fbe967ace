//! What a type says of an axis's length.

use std::fmt;

/// How long an axis is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    /// This long.
    Fixed(usize),
    /// As long as the data or the model says, and the same for all axes of this name.
    Named(&'static str),
    /// The product of two lengths.
    Times(&'static [Extent; 2]),
    /// The sum of two lengths.
    Plus(&'static [Extent; 2]),
}

impl Extent {
    /// The length, if it follows from those that are `known`. One that overflows is the greatest.
    pub fn length(self, known: &mut dyn FnMut(Self) -> Option<usize>) -> Option<usize> {
        let mut of_parts = |[a, b]: &[Self; 2], join: fn(usize, usize) -> usize| {
            a.length(known).zip(b.length(known)).map(|(a, b)| join(a, b))
        };
        match self {
            Self::Fixed(length) => Some(length),
            Self::Named(_) => None,
            Self::Times(parts) => of_parts(parts, usize::saturating_mul),
            Self::Plus(parts) => of_parts(parts, usize::saturating_add),
        }
        .or_else(|| known(self))
    }
}

impl fmt::Debug for Extent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fixed(length) => write!(f, "{length}"),
            Self::Named(name) => f.write_str(name),
            Self::Times([a, b]) => write!(f, "Times<{a:?}, {b:?}>"),
            Self::Plus([a, b]) => write!(f, "Plus<{a:?}, {b:?}>"),
        }
    }
}
