//! Watches how fast balls widen, to tell early what precision a graph needs. No bound rests on this.

use std::ops::Range;

use crate::graph::{Graph, Kind, NodeId, Op};
use crate::kernel::vectorized;
use crate::numbers::ball::Planes;
use crate::numbers::precise::LongBall;
use crate::support::order::stable_order;

const PROBES: usize = 64;
/// With fewer bits than this left, radii soon grow faster than before, and say nothing of the rate.
const EXHAUSTED: i64 = 8;

/// Some of `nodes`, evenly spaced in depth; none if the graph is not deeper than `least_depth`.
pub(super) fn probed(graph: &Graph, nodes: &[NodeId], least_depth: usize) -> Vec<NodeId> {
    let mut depth = vec![0; graph.nodes.len()];
    let mut first_at_depth = Vec::new();
    for &id in nodes {
        let node = &graph[id];
        let computes = node.kind == Kind::Float && matches!(node.op, Op::Map(_) | Op::MatMul(_));
        depth[id] =
            node.args.iter().map(|&arg| depth[arg]).max().unwrap_or(0) + usize::from(computes);
        // A product that is far larger than its factors is best left to the plan, which may defer it.
        let swells = node.args.iter().all(|&arg| 2 * graph[arg].len() < node.len());
        if depth[id] > first_at_depth.len() && !swells {
            first_at_depth.push(id);
        }
    }
    if first_at_depth.len() <= least_depth {
        return Vec::new();
    }
    first_at_depth.iter().copied().step_by(first_at_depth.len().div_ceil(PROBES)).collect()
}

/// How wide the balls of one node are beside their midpoints.
#[derive(Clone, Copy, Default)]
pub(super) struct Probe {
    pub is_seen: bool,
    has_unbounded: bool,
    /// The greatest exponents among the bounded balls that are not exact.
    widest: Option<i64>,
    largest: Option<i64>,
}

impl Probe {
    pub fn add(&mut self, balls: Planes) {
        let field = |x: f64| (x.to_bits() << 1 >> 53) as i32;
        let infinite = field(f64::INFINITY);
        let [mut any, mut widest, mut largest] = [0; 3];
        vectorized(
            #[inline(always)]
            || {
                for ball in balls.iter() {
                    let (rad, mid) = (field(ball.rad), field(ball.mid));
                    let counts = (rad > 0) & (rad < infinite);
                    any = any.max(rad);
                    widest = widest.max(if counts { rad } else { 0 });
                    largest = largest.max(if counts { mid } else { 0 });
                }
            },
        );
        let exponent = |field: i32| (field > 0).then_some(field.into());
        self.take(any == infinite, exponent(widest), exponent(largest));
    }

    #[inline(always)]
    pub fn add_long(&mut self, ball: &LongBall) {
        let counts = ball.is_bounded() && !ball.is_exact();
        let [widest, largest] = [ball.rad, ball.mid_below()].map(|x| counts.then(|| x.exponent()));
        self.take(!ball.is_bounded(), widest, largest);
    }

    #[inline(always)]
    fn take(&mut self, is_unbounded: bool, widest: Option<i64>, largest: Option<i64>) {
        (self.is_seen, self.has_unbounded) = (true, self.has_unbounded | is_unbounded);
        (self.widest, self.largest) = (self.widest.max(widest), self.largest.max(largest));
    }

    /// By how many bits the largest midpoint exceeds the widest radius, unless there is no radius.
    pub fn bits_left(self) -> Option<i64> {
        Some(self.largest.unwrap_or(0) - self.widest?)
    }

    /// Whether the radii have caught up with the values.
    pub fn is_exhausted(self) -> bool {
        self.has_unbounded || self.bits_left().is_some_and(|left| left < EXHAUSTED)
    }
}

/// Extrapolates from the probes so far to the end of the graph.
///
/// Radii lose about the same number of bits in each layer. A tie or a NaN loses them all at once,
/// which no precision helps. So only the probes that have bits left count.
pub(super) struct Forecast {
    bits: i64,
    /// The places among a survey's watches of the probes that are still to come.
    pub awaited: Range<usize>,
    count: usize,
    /// The number of each probe that had bits left, and how many it had lost.
    losses: Vec<[i64; 2]>,
    /// The bits that the whole graph will lose, once that is clearly more than there are.
    pub excessive_loss: Option<u32>,
}

impl Forecast {
    /// `None` if the `probes` are too few to show a trend.
    pub fn new(bits: u32, probes: Range<usize>) -> Option<Self> {
        let (bits, count) = (bits.into(), probes.len());
        let new = Self { bits, awaited: probes, count, losses: Vec::new(), excessive_loss: None };
        (count >= PROBES / 2).then_some(new)
    }

    /// Takes the first of the awaited probes.
    pub fn take(&mut self, probe: Probe) {
        self.awaited.start += 1;
        let seen = self.count - self.awaited.len();
        let left = probe.bits_left().filter(|&left| left >= EXHAUSTED);
        self.losses.extend(left.map(|left| [seen as i64, self.bits - left]));
        // The first layers may be unlike the rest, and the last ones cost little to finish.
        let is_time = probe.is_exhausted() && left.is_none() || 4 * seen >= self.count;
        if is_time && 4 * seen <= 3 * self.count && self.losses.len() >= 3 {
            let loss = self.extrapolated();
            self.excessive_loss = (loss > self.bits).then_some(loss as u32);
        }
    }

    /// The end of Theil and Sen's line, which a few masked or cancelling nodes do not move.
    fn extrapolated(&self) -> i64 {
        let (losses, count) = (&self.losses, self.count as i64);
        let mut rises = Vec::new();
        for (index, [first, from]) in losses.iter().enumerate() {
            let later = losses[index + 1..].iter();
            rises.extend(later.map(|[last, to]| (to - from) * count / (last - first)));
        }
        let rise = median(&rises);
        median(&Vec::from_iter(losses.iter().map(|[at, loss]| loss + rise * (count - at) / count)))
    }
}

fn median(values: &[i64]) -> i64 {
    values[stable_order(values.len(), &|index| values[index])[values.len() / 2]]
}

#[cfg(test)]
mod tests {
    use super::*;

    /// After how many probes with these bits `left` of 53 an attempt ends, and with what forecast.
    fn ending(left: impl Fn(i64) -> i64) -> Option<(i64, u32)> {
        let mut forecast = Forecast::new(53, 0..PROBES).unwrap();
        (1..=PROBES as i64).find_map(|at| {
            forecast.take(Probe { widest: Some(-left(at)), ..Probe::default() });
            Some((at, forecast.excessive_loss?))
        })
    }

    #[test]
    fn a_steady_loss_ends_an_attempt_early_despite_a_stray_probe() {
        assert_eq!(ending(|at| 53 - 5 * at), Some((10, 320)));
        assert_eq!(ending(|at| if at == 6 { 53 } else { 53 - 5 * at }), Some((10, 320)));
        assert_eq!(ending(|at| 53 - at), Some((16, 64)));
    }

    #[test]
    fn a_slow_or_a_sudden_loss_does_not() {
        assert_eq!(ending(|at| 53 - at / 2), None);
        assert_eq!(ending(|at| if at < 20 { 50 } else { 0 }), None);
    }
}
