//! One enclosure of a graph at one precision. Each tensor is reduced as it is made, and dropped.

use std::sync::{Mutex, PoisonError};

use super::gauge::Gauge;
use crate::ball::{Ball, Known, larger, power_of_two, smaller};
use crate::error::Result;
use crate::exec::{Carried, Masked, Run, Running, Tight};
use crate::float::IEEE32Exec;
use crate::graph::NodeId;
use crate::kernel::vectorized;
use crate::scalar::Engine;

/// What is kept of one node.
pub(super) enum Tally {
    Result(Gauge),
    /// A lower bound on the smallest element.
    Margin {
        known: Known,
        low: f64,
    },
    /// The elements that are exactly 0, and those that may be.
    Kink {
        hit: usize,
        undecided: usize,
    },
    /// The comparisons that were not decided.
    Comparison {
        node: NodeId,
        undecided: usize,
    },
    /// Shows how far into the graph the precision lasts.
    Probe {
        widest: f64,
        largest: f64,
    },
}

impl Tally {
    /// Whether this is a probe whose radii have caught up with its values.
    pub fn is_exhausted(&self) -> bool {
        matches!(*self, Self::Probe { widest, largest } if widest > largest * power_of_two(-8))
    }

    pub fn add(&mut self, start: usize, balls: &[Ball]) {
        let count = |test: fn(&Ball) -> bool| balls.iter().filter(|ball| test(ball)).count();
        match self {
            Self::Result(gauge) => gauge.add(start, balls),
            Self::Margin { known, low } => *low = smaller(*low, least(balls, *known)),
            Self::Kink { hit, undecided } => {
                *hit += count(|x| (x.mid == 0.0) & (x.rad == 0.0));
                *undecided += count(|x| (x.mid.abs() <= x.rad) & (x.rad > 0.0) & x.is_bounded());
            }
            Self::Comparison { undecided, .. } => *undecided += count(|x| x.rad != 0.0),
            Self::Probe { widest, largest } => {
                for ball in balls.iter().filter(|ball| ball.rad != 0.0) {
                    *widest = larger(*widest, smaller(ball.rad, f64::INFINITY));
                    *largest = larger(smaller(ball.mid.abs(), f64::MAX), *largest);
                }
            }
        }
    }
}

fn least(balls: &[Ball], known: Known) -> f64 {
    // Flipping the other bits of a negative number orders all numbers as integers, whose minimum
    // vectorises. Flipping again undoes it.
    let flip = |bits: i64| bits ^ ((bits >> 63).cast_unsigned() >> 1).cast_signed();
    let least = vectorized(
        #[inline(always)]
        || {
            balls.iter().fold(f64::INFINITY.to_bits().cast_signed(), |least, &ball| {
                let low = larger(ball.low(known) + 0.0 * ball.rad, f64::NEG_INFINITY);
                least.min(flip(low.to_bits().cast_signed()))
            })
        },
    );
    f64::from_bits(flip(least).cast_unsigned())
}

/// Which balls a survey uses.
#[derive(Clone, Copy)]
pub(super) enum Balls {
    /// Centred on the exact values, with this many bits.
    Tight(u32),
    /// Centred on what a scalar computes.
    Running(Engine),
}

/// Fills each tally from its node, and returns the enclosures of `kept`.
pub(super) fn survey(
    run: &Run,
    balls: Balls,
    tallies: &mut [(NodeId, Tally)],
    kept: &[NodeId],
) -> Result<Vec<Carried>> {
    let (watched, tallies): (Vec<NodeId>, Vec<Mutex<&mut Tally>>) =
        tallies.iter_mut().map(|(id, tally)| (*id, Mutex::new(tally))).unzip();
    let tally = |index: usize| tallies[index].lock().unwrap_or_else(PoisonError::into_inner);
    let see = |index, start, balls: &[Ball]| tally(index).add(start, balls);
    let kept = match balls {
        // `Real` rounds nothing, so its running balls are the tight ones.
        Balls::Tight(_) | Balls::Running(Engine::Real) => run.watch(&Tight, kept, &watched, &see),
        Balls::Running(Engine::FP32) => {
            run.watch(&Running::<Masked>::default(), kept, &watched, &see)
        }
        Balls::Running(Engine::IEEE32Exec) => {
            run.watch(&Running::<IEEE32Exec>::default(), kept, &watched, &see)
        }
        Balls::Running(Engine::F32 | Engine::Emulated(_)) => {
            run.watch(&Running::<f32>::default(), kept, &watched, &see)
        }
        Balls::Running(Engine::F64) => run.watch(&Running::<f64>::default(), kept, &watched, &see),
    }?;
    Ok(kept.into_iter().map(|balls| Carried { balls, precise: None }).collect())
}

/// The bytes of one tight ball of `bits` bits.
pub(super) fn ball_size(_bits: u32) -> usize {
    size_of::<Ball>()
}
