//! Balls with their midpoints and their radii apart.
//!
//! A tensor holds them in turn, and sorting those into vector registers and back costs about as
//! much as a rule. So a tile is split once, and stays so for all the rules that it meets.

use std::ops::Range;

use super::Ball;
use crate::kernel::{vectorized, with_buffers};

/// A maximum or a sum of floats vectorises only if each of these keeps its own.
pub(crate) const LANES: usize = 8;
type Lanes = [f64; LANES];

/// Some balls. Both slices have one length.
#[derive(Clone, Copy, Default)]
pub(crate) struct Planes<'a> {
    pub mid: &'a [f64],
    pub rad: &'a [f64],
}

/// Room for some balls. Both slices have one length.
#[derive(Default)]
pub(crate) struct PlanesMut<'a> {
    pub mid: &'a mut [f64],
    pub rad: &'a mut [f64],
}

impl<'a> Planes<'a> {
    /// The balls in a tile. Fewer would not repay the start of a loop.
    pub const TILE: usize = 512;

    pub fn of(ball: &'a Ball) -> Self {
        Self { mid: std::slice::from_ref(&ball.mid), rad: std::slice::from_ref(&ball.rad) }
    }

    /// Shows `balls` a tile at a time, each with its offset.
    pub fn in_tiles(balls: &[Ball], see: &mut dyn FnMut(usize, Planes)) {
        with_buffers([Self::TILE; 2], |[mid, rad]| {
            let mut room = PlanesMut { mid, rad };
            for (offset, tile) in (0..).step_by(Self::TILE).zip(balls.chunks(Self::TILE)) {
                room.first(tile.len()).split(tile);
                see(offset, room.view(tile.len()));
            }
        });
    }

    #[inline(always)]
    pub fn len(self) -> usize {
        self.mid.len()
    }

    #[inline(always)]
    pub fn get(self, index: usize) -> Ball {
        Ball { mid: self.mid[index], rad: self.rad[index] }
    }

    #[inline(always)]
    pub fn part(self, range: Range<usize>) -> Self {
        Self { mid: &self.mid[range.clone()], rad: &self.rad[range] }
    }

    #[inline(always)]
    pub fn iter(self) -> impl Iterator<Item = Ball> {
        self.mid.iter().zip(self.rad).map(|(&mid, &rad)| Ball { mid, rad })
    }

    /// The midpoints and the radii of each whole group of balls, and then the balls left over.
    #[inline(always)]
    pub fn in_lanes(self) -> (impl Iterator<Item = (&'a Lanes, &'a Lanes)>, Self) {
        let ((mids, mid), (rads, rad)) = (self.mid.as_chunks(), self.rad.as_chunks());
        (mids.iter().zip(rads), Self { mid, rad })
    }

    pub fn join(self, out: &mut [Ball]) {
        vectorized(
            #[inline(always)]
            move || out.iter_mut().zip(self.iter()).for_each(|(to, ball)| *to = ball),
        );
    }
}

impl PlanesMut<'_> {
    /// The room for the first `len` balls.
    #[inline(always)]
    pub fn first(&mut self, len: usize) -> PlanesMut<'_> {
        PlanesMut { mid: &mut self.mid[..len], rad: &mut self.rad[..len] }
    }

    /// The first `len` balls.
    #[inline(always)]
    pub fn view(&self, len: usize) -> Planes<'_> {
        Planes { mid: &self.mid[..len], rad: &self.rad[..len] }
    }

    pub fn split(self, balls: &[Ball]) {
        vectorized(
            #[inline(always)]
            move || {
                for ((mid, rad), ball) in self.mid.iter_mut().zip(self.rad).zip(balls) {
                    (*mid, *rad) = (ball.mid, ball.rad);
                }
            },
        );
    }
}
