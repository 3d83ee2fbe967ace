//! Chooses the precision of tight bounds: f64 first, then as much as the radii ask for.

use std::fmt;

use crate::support::limits::Limits;

pub(super) const F64_BITS: u32 = f64::MANTISSA_DIGITS;
/// Higher precisions are multiples of this.
const LIMB: u32 = 64;
/// Those that a forecast chooses need only be multiples of this, which is about a slice of a product.
const SLICE: u32 = 16;
/// The least precision above f64.
const FIRST_RAISED: u32 = 128;
/// Up to here, precision is raised even when the last step showed no gain.
const ALWAYS_TRIED: u32 = 256;
/// A small graph is tried once more with this many, which span the numbers up to the largest f64.
const LAST_TRIED: u32 = 1024;
/// What a tight f32 result needs to have left: its own 24 bits, 16 below them, and some to spare.
const BITS_TO_SPARE: f64 = 56.0;

/// Why some tight bounds are not within 1% of the true error.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub enum Looseness {
    /// The declared errors make the exact values uncertain, and precision cannot help that.
    DeclaredErrors,
    /// More precision decided nothing new, as at a tie that only algebra could show.
    NoGain,
    /// The precision has reached [`Limits::bits`].
    PrecisionLimit,
    /// The next precision would need this many bytes, over [`Limits::memory`].
    MemoryLimit(u64),
}

impl fmt::Display for Looseness {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::DeclaredErrors => {
                f.write_str("the declared errors leave the exact values uncertain")
            }
            Self::NoGain => f.write_str("more precision decided nothing new"),
            Self::PrecisionLimit => f.write_str("the precision is at its limit"),
            Self::MemoryLimit(bytes) => {
                write!(
                    f,
                    "more precision would need {}, over the memory limit",
                    crate::support::text::size(*bytes)
                )
            }
        }
    }
}

/// How far one attempt was from being tight.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Shortfall {
    /// The results that more precision might make tight.
    pub pending: usize,
    /// By how many bits the widest of them is too wide.
    pub missing_bits: f64,
    pub undecided: usize,
    /// The share of the computation that the precision lasted for.
    pub reached: f64,
    /// All the steps of a training run, over those that were taken.
    pub horizon: f64,
    /// Whether some result is not tight because of declared errors.
    pub declared: bool,
}

fn most_bits() -> u32 {
    Limits::current().bits / LIMB * LIMB
}

fn fits(bytes: u64) -> bool {
    bytes <= Limits::current().memory
}

/// The precisions tried so far.
#[derive(Clone)]
pub(crate) struct PrecisionSearch {
    pub bits: u32,
    pub looseness: Option<Looseness>,
    /// Whether declared errors are in the enclosures that steps hand on, where they look like any
    /// other width.
    pub carries_declared: bool,
    last: Option<Shortfall>,
}

impl PrecisionSearch {
    pub fn new() -> Self {
        Self { bits: F64_BITS, looseness: None, carries_declared: false, last: None }
    }

    /// Moves to a higher precision if that may help. `memory` gives the bytes that one would need.
    pub fn raise(&mut self, shortfall: Shortfall, memory: impl FnOnce(u32) -> u64) -> bool {
        if shortfall.pending == 0 || self.looseness.is_some() {
            self.looseness =
                self.looseness.or(shortfall.declared.then_some(Looseness::DeclaredErrors));
            return false;
        }
        let next = self.predict(shortfall).min(most_bits());
        self.looseness = if next <= self.bits {
            Some(Looseness::PrecisionLimit)
        } else if self.bits >= ALWAYS_TRIED && !self.gained(shortfall) {
            Some(if self.carries_declared { Looseness::DeclaredErrors } else { Looseness::NoGain })
        } else {
            Some(memory(next)).filter(|&bytes| !fits(bytes)).map(Looseness::MemoryLimit)
        };
        if self.looseness.is_none() {
            (self.bits, self.last) = (next, Some(shortfall));
        }
        self.looseness.is_none()
    }

    /// Moves to a precision that leaves results of `result_bits` bits tight after a `loss`, or as
    /// near to that as it may, unless that is no higher or would not fit.
    pub fn skip(&mut self, loss: u32, result_bits: u32, memory: impl FnOnce(u32) -> u64) -> bool {
        // Falling short costs a whole attempt, and a few bits too many cost little.
        // The guard bits of the products make up the last 1%.
        let needed = loss.saturating_add(loss / 16 + result_bits).min(most_bits());
        let next = needed.max(FIRST_RAISED).next_multiple_of(SLICE).min(most_bits());
        let moves = next > self.bits && self.looseness.is_none() && fits(memory(next));
        self.bits = if moves { next } else { self.bits };
        moves
    }

    /// If the search has ended for lack of gain, a far higher precision to try if that is cheap.
    /// A term that a sum absorbs shows no gain until it is reached.
    pub fn last_try(&self, memory: impl FnOnce(u32) -> u64) -> Option<Self> {
        let bits = LAST_TRIED.min(most_bits());
        let is_open = self.looseness == Some(Looseness::NoGain) && self.bits < bits;
        (is_open && fits(memory(bits))).then_some(Self { bits, looseness: None, ..*self })
    }

    /// Whether a higher precision is allowed.
    pub fn may_rise(&self) -> bool {
        self.bits < most_bits()
    }

    /// Whether the last step of precision showed any gain.
    pub fn gained(&self, now: Shortfall) -> bool {
        self.last.is_none_or(|last| {
            now.pending < last.pending
                || now.missing_bits < last.missing_bits - 4.0
                || now.undecided < last.undecided
                || now.reached > last.reached
                || now.horizon < last.horizon
        })
    }

    /// Radii lose about the same number of bits in each layer and each step. Once they pass the
    /// values they grow faster than that and say nothing, so then the rate is taken from how far
    /// the precision lasted.
    fn predict(&self, shortfall: Shortfall) -> u32 {
        let bits = f64::from(self.bits);
        let needed = if shortfall.reached < 0.9 {
            (bits - 8.0) / shortfall.reached.max(1.0 / 16.0) + BITS_TO_SPARE
        } else {
            bits + (shortfall.missing_bits + 16.0).min(bits)
        };
        let needed = BITS_TO_SPARE + (needed - BITS_TO_SPARE) * shortfall.horizon.min(16.0);
        let least = if self.gained(shortfall) { bits * 1.25 } else { bits * 2.0 };
        (needed.max(least) as u32).max(FIRST_RAISED).next_multiple_of(LIMB)
    }
}
