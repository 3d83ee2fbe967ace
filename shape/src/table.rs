//! The way from a const generic to a typenum number, and back.
//!
//! Stable Rust cannot compute with const generics, and typenum's numbers are unreadable in an
//! error message. So shapes hold [`Size<N>`], and only their arithmetic is done in typenum.
//!
//! The compiler compares every pair of implementations of a trait, which limits the way there to
//! 4,096. The way back has two levels, 1,024 rows of 64 sizes, and so reaches 65,535. `build.rs`
//! writes both. They are why shapes are a crate of their own, which is compiled once.

use std::ops::{BitAnd, Shr};

use typenum::{And, Shright, U6, U16, U63, UInt, UTerm};

use crate::Size;

/// A result of arithmetic on sizes that is above 65,535.
pub struct TooLarge;

/// `Size<0>` to `Size<4096>`.
pub trait ToNumber {
    type Number;
}

/// Every unsigned typenum number, since a missing implementation would print the number's type.
pub trait ToSize {
    /// A [`Size`], or [`TooLarge`].
    type Size;
}

impl<N: Shr<U16, Output: Find<N>>> ToSize for N {
    type Size = <Shright<N, U16> as Find<N>>::Size;
}

/// Looks `N` up, where `Self` is the part of it above 16 bits.
pub trait Find<N> {
    type Size;
}

impl<N, Rest, Bit> Find<N> for UInt<Rest, Bit> {
    type Size = TooLarge;
}

impl<N, Sizes> Find<N> for UTerm
where
    N: Shr<U6, Output: PickRow<Row = Sizes>> + BitAnd<U63>,
    Sizes: PickColumn<And<N, U63>>,
{
    type Size = Sizes::Size;
}

pub trait PickRow {
    type Row;
}

pub trait PickColumn<Column> {
    type Size;
}

include!(concat!(env!("OUT_DIR"), "/tables.rs"));
