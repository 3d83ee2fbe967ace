//! The floats of 8 and 4 bits, in which ONNX only stores.

use crate::graph::{StandIn, Var};
use crate::numbers::ball::{Grid, power_of_two, up};
use crate::numbers::low_bit::spacing::Spacing;

/// A float type of 8 or 4 bits.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub enum SmallFloat {
    /// `float8e4m3fn`, which reaches 448.
    E4M3,
    /// `float8e4m3fnuz`, which reaches 240.
    E4M3Fnuz,
    /// `float8e5m2`, which reaches 57,344 and has infinities.
    E5M2,
    /// `float8e5m2fnuz`, which reaches 57,344.
    E5M2Fnuz,
    /// `float4e2m1`, which reaches 6 and has no NaN.
    E2M1,
    /// `float8e8m0`, a power of two that scales a block.
    E8M0,
}

struct Layout {
    name: &'static str,
    fraction_bits: i32,
    /// The exponent of the least normal number.
    least: i32,
    largest: f64,
}

impl SmallFloat {
    fn layout(self) -> Layout {
        let (name, fraction_bits, least, largest) = match self {
            Self::E4M3 => ("float8e4m3fn", 3, -6, 448.0),
            Self::E4M3Fnuz => ("float8e4m3fnuz", 3, -7, 240.0),
            Self::E5M2 => ("float8e5m2", 2, -14, 57_344.0),
            Self::E5M2Fnuz => ("float8e5m2fnuz", 2, -15, 57_344.0),
            Self::E2M1 => ("float4e2m1", 1, 0, 6.0),
            Self::E8M0 => ("float8e8m0", 0, -127, power_of_two(127)),
        };
        Layout { name, fraction_bits, least, largest }
    }

    pub(super) fn name(self) -> &'static str {
        self.layout().name
    }

    pub(super) fn bits(self) -> u32 {
        if self == Self::E2M1 { 4 } else { 8 }
    }

    /// The number that the lowest bits of `code` encode.
    pub(super) fn decode(self, code: u8) -> f32 {
        let Layout { fraction_bits, least, largest, .. } = self.layout();
        let sign = 1 << (self.bits() - 1);
        let size = i32::from(code & (sign - 1));
        let binades = ((size >> fraction_bits) - 1).max(0);
        let steps = f64::from(size - (binades << fraction_bits));
        let number = steps * power_of_two(least - fraction_bits + binades);
        (match (self, code) {
            (Self::E8M0, 0xff) | (Self::E4M3Fnuz | Self::E5M2Fnuz, 0x80) => f64::NAN,
            (Self::E8M0, _) => power_of_two(i32::from(code) + least),
            (Self::E5M2, 0x7c) => f64::INFINITY,
            (Self::E5M2, 0xfc) => f64::NEG_INFINITY,
            _ if number > largest => f64::NAN,
            _ if code & sign == 0 => number,
            _ => -number,
        }) as f32
    }

    /// The distance between its numbers at `size`, which is at most the largest of them.
    fn spacing(self, size: f64) -> f64 {
        let Layout { fraction_bits, least, .. } = self.layout();
        Spacing { fraction_bits, least }.step(size)
    }

    /// `x` rounded to nearest-even, as ONNX's `Cast` does it.
    pub(super) fn round(self, x: f64, saturates: bool) -> f64 {
        let largest = self.layout().largest;
        let spacing = self.spacing(x.abs().min(largest));
        let rounded = (x / spacing).round_ties_even() * spacing;
        match self {
            Self::E2M1 if x.is_nan() => 0.0,
            Self::E8M0 if rounded <= 0.0 => f64::NAN,
            Self::E4M3Fnuz | Self::E5M2Fnuz if rounded == 0.0 => 0.0,
            _ if rounded.abs() <= largest || x.is_nan() => rounded,
            _ if saturates || self == Self::E2M1 => largest.copysign(x),
            Self::E5M2 => f64::INFINITY.copysign(x),
            _ => f64::NAN,
        }
    }

    /// `x` after a cast to this type. In the reals that is the identity.
    pub(super) fn cast(self, x: Var, saturates: bool) -> Var {
        x.stand_in(Narrowing { to: self, saturates: saturates || self == Self::E2M1 }, &[x])
    }
}

#[derive(Debug)]
struct Narrowing {
    to: SmallFloat,
    saturates: bool,
}

impl StandIn for Narrowing {
    fn name(&self) -> &'static str {
        "a cast"
    }

    fn compute(&self, inputs: &[&[f32]], out: &mut [f32]) {
        for (out, &x) in out.iter_mut().zip(inputs[0]) {
            *out = self.to.round(x.into(), self.saturates) as f32;
        }
    }

    // An operand of size at most m is first rounded to f32, which moves it by half an ulp at m, to a
    // size of at most m′. Up to the largest number L it then moves by half the spacing, which grows
    // with the size. Beyond L it moves by at most m′ − L, if it saturates.
    fn departures(&self, inputs: &[Vec<[f64; 2]>], _: usize) -> Vec<f64> {
        let largest = self.to.layout().largest;
        let departure = |&[low, high]: &[f64; 2]| {
            let first = Grid::F32.half_ulp(high.max(-low));
            let size = up::add(high.max(-low), first);
            let within = self.to.spacing(size.min(largest)) / 2.0;
            let second = match size <= largest {
                true => within,
                false if self.saturates => within.max(up::distance(size, largest)),
                false => f64::INFINITY,
            };
            up::add(first, second)
        };
        inputs[0].iter().map(departure).collect()
    }
}

/// Which way a cast to float8e8m0 goes.
#[derive(Clone, Copy, Debug)]
pub(super) enum Toward {
    Up,
    Down,
    /// A tie goes up.
    Nearest,
}

/// `x` after a cast to float8e8m0. In the reals that is the identity.
pub(super) fn to_power_of_two(x: Var, toward: Toward, saturates: bool) -> Var {
    x.stand_in(ToPower { toward, saturates }, &[x])
}

#[derive(Debug)]
struct ToPower {
    toward: Toward,
    saturates: bool,
}

impl StandIn for ToPower {
    fn name(&self) -> &'static str {
        "a cast"
    }

    // The type has no sign, and ONNX's own cast drops it.
    fn compute(&self, inputs: &[&[f32]], out: &mut [f32]) {
        let (least, largest) = (power_of_two(-127), power_of_two(127));
        for (out, &x) in out.iter_mut().zip(inputs[0]) {
            let size = f64::from(x.abs());
            let below = SmallFloat::E8M0.spacing(size.min(largest));
            let rises = match self.toward {
                Toward::Up => size > below,
                Toward::Down => size >= 2.0 * below,
                Toward::Nearest => size >= 1.5 * below,
            };
            let power = if rises { 2.0 * below } else { below };
            let is_held = self.saturates || (size >= least && power <= largest);
            *out = if is_held && !x.is_nan() { power.min(largest) as f32 } else { f32::NAN };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::SmallFloat::{E2M1, E4M3, E4M3Fnuz, E5M2, E5M2Fnuz};
    use super::*;
    use crate::numbers::float::BinaryFormat;

    const SIGNED: [SmallFloat; 5] = [E4M3, E4M3Fnuz, E5M2, E5M2Fnuz, E2M1];

    fn numbers(own: SmallFloat) -> Vec<f64> {
        let all = (0..1_u32 << own.bits()).map(|code| f64::from(own.decode(code as u8)));
        all.filter(|x| x.is_finite()).collect()
    }

    #[test]
    fn the_two_that_the_library_has_decode_alike() {
        for (own, format) in [(E4M3, BinaryFormat::E4M3), (E5M2, BinaryFormat::E5M2)] {
            for code in 0..=255 {
                let (ours, theirs) = (own.decode(code), format.decode(code.into()));
                assert!(ours.to_bits() == theirs.to_bits() || ours.is_nan() && theirs.is_nan());
            }
        }
    }

    #[test]
    fn a_cast_gives_the_nearest_number_and_its_departure_is_reached() {
        for to in SIGNED {
            let (all, kernel) = (numbers(to), Narrowing { to, saturates: true });
            let mut nearest_miss = 0.0_f64;
            let middles = all.iter().flat_map(|a| all.iter().map(move |b| (a + b) / 2.0));
            for x in middles.step_by(7).chain([1e6, -1e6]) {
                let moved = (to.round(x, true) - x).abs();
                assert!(all.iter().all(|y| moved <= (y - x).abs()), "{to:?} of {x}");
                let departure = kernel.departures(&[vec![[x, x]]], 1)[0];
                assert!(moved <= departure, "{to:?} of {x}");
                assert!(x.abs() < 1e6 || moved > 0.99 * departure, "{to:?} of {x}");
                nearest_miss =
                    nearest_miss.max(if x.abs() < 1e6 { moved / departure } else { 0.0 });
            }
            assert!(nearest_miss > 0.99, "{to:?}");
        }
    }
}
