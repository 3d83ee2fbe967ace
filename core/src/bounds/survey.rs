//! One enclosure of a graph at one precision. Each tensor is reduced as it is made, and dropped.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::meter::ErrorMeter;
use super::precision::F64_BITS;
use super::probe::{Forecast, Probe};
use crate::execution::{Carried, Given, Masked, Run, Running, SeePlanes, Tight};
use crate::graph::NodeId;
use crate::kernel::{Prefetch, vectorized};
use crate::numbers::ball::{Ball, Known, LANES, Planes, down, larger, smaller, taint};
use crate::numbers::data::{AnyBuffer, Buffer, Shared};
use crate::numbers::float::IEEE32Exec;
use crate::numbers::precise::{Arithmetic, Precise, with_capacity};
use crate::numbers::scalar::Engine;
use crate::support::error::Result;

/// What is kept of one node.
pub(super) enum Watch {
    Result(ErrorMeter),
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
    /// An operand of the next comparison.
    Operand(Probe),
    /// Shows how far into the graph the precision lasts.
    Depth(Probe),
    /// All of it, widened to f64.
    Kept(Buffer<Ball>),
}

impl Watch {
    fn add_precise(&mut self, start: usize, balls: &dyn LongBalls) {
        match self {
            Self::Result(meter) => {
                meter.add_finer(start, balls.count(), &|i, from| balls.offset(i, from))
            }
            Self::Operand(probe) | Self::Depth(probe) => balls.probe(probe),
            Self::Kept(all) => (0..balls.count()).for_each(|i| all[start + i] = balls.to_ball(i)),
            _ => {
                Planes::in_tiles(&in_f64(balls), &mut |offset, tile| self.add(start + offset, tile))
            }
        }
    }

    fn add(&mut self, start: usize, balls: Planes) {
        match self {
            Self::Result(meter) => meter.add(start, balls),
            Self::Margin { known, low } => *low = smaller(*low, least(balls, *known)),
            Self::Kink { hit, undecided } => {
                *hit += count(balls, |x| (x.mid == 0.0) & (x.rad == 0.0));
                *undecided +=
                    count(balls, |x| (x.mid.abs() <= x.rad) & (x.rad > 0.0) & x.is_bounded());
            }
            Self::Comparison { undecided, .. } => *undecided += count(balls, |x| x.rad != 0.0),
            Self::Operand(probe) | Self::Depth(probe) => probe.add(balls),
            Self::Kept(all) => balls.join(&mut all[start..][..balls.len()]),
        }
    }
}

/// Balls above f64, of any capacity.
trait LongBalls {
    fn count(&self) -> usize;
    fn to_ball(&self, index: usize) -> Ball;
    /// See [`Precise::offset_from`].
    fn offset(&self, index: usize, from: f64) -> Ball;
    fn probe(&self, probe: &mut Probe);
}

impl<const N: usize> LongBalls for &[Precise<N>] {
    fn count(&self) -> usize {
        self.len()
    }

    fn to_ball(&self, index: usize) -> Ball {
        self[index].to_ball()
    }

    fn offset(&self, index: usize, from: f64) -> Ball {
        self[index].offset_from(from)
    }

    fn probe(&self, probe: &mut Probe) {
        self.iter().for_each(|ball| probe.add_long(ball));
    }
}

fn in_f64(balls: &dyn LongBalls) -> Buffer<Ball> {
    Buffer::collect(balls.count(), (0..balls.count()).map(|index| balls.to_ball(index)))
}

#[inline(always)]
fn count(balls: Planes, test: impl Fn(Ball) -> bool) -> usize {
    vectorized(
        #[inline(always)]
        || balls.iter().map(|ball| usize::from(test(ball))).sum(),
    )
}

fn least(balls: Planes, known: Known) -> f64 {
    let low = |mid: f64, rad: f64| larger(mid - rad + taint(rad), f64::NEG_INFINITY);
    let least = vectorized(
        #[inline(always)]
        move || {
            let ((groups, rest), mut least) = (balls.in_lanes(), [f64::INFINITY; LANES]);
            for (mid, rad) in groups {
                for lane in 0..LANES {
                    least[lane] = smaller(least[lane], low(mid[lane], rad[lane]));
                }
            }
            let rest = rest.iter().map(|ball| low(ball.mid, ball.rad));
            smaller(
                least.into_iter().fold(f64::INFINITY, smaller),
                rest.fold(f64::INFINITY, smaller),
            )
        },
    );
    // Rounding outward keeps the order, so it is done once. An undefined element knows nothing.
    if least == f64::NEG_INFINITY { least } else { larger(known.low, down::sub(least, 0.0)) }
}

/// The watches of one survey, which its threads share.
struct Watches<'a> {
    all: Vec<Mutex<&'a mut Watch>>,
    forecast: Option<Mutex<&'a mut Forecast>>,
}

impl<'a> Watches<'a> {
    /// With their nodes.
    fn of(
        watches: &'a mut [(NodeId, Watch)],
        forecast: Option<&'a mut Forecast>,
    ) -> (Vec<NodeId>, Self) {
        let (nodes, all) = watches.iter_mut().map(|(id, watch)| (*id, Mutex::new(watch))).unzip();
        (nodes, Self { all, forecast: forecast.map(Mutex::new) })
    }

    fn get(&self, index: usize) -> MutexGuard<'_, &'a mut Watch> {
        self.all[index].lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl SeePlanes for Watches<'_> {
    fn see(&self, index: usize, start: usize, balls: Planes) {
        self.get(index).add(start, balls);
    }

    fn announce(&self, index: usize, start: usize, prefetch: &mut Prefetch) {
        if let Watch::Result(meter) = &**self.get(index) {
            meter.announce(start, prefetch);
        }
    }

    fn has_seen_enough(&self) -> bool {
        let Some(forecast) = &self.forecast else { return false };
        let mut forecast = forecast.lock().unwrap_or_else(PoisonError::into_inner);
        while forecast.excessive_loss.is_none()
            && let Some(next) = forecast.awaited.clone().next()
            && let Watch::Depth(probe @ Probe { is_seen: true, .. }) = **self.get(next)
        {
            forecast.take(probe);
        }
        forecast.excessive_loss.is_some()
    }
}

/// Which balls a survey uses.
#[derive(Clone, Copy)]
pub(super) enum Balls {
    /// Centred on the exact values, with this many bits.
    Tight(u32),
    /// The same, from [the plainest evaluation](Run::audit).
    Audited(u32),
    /// Centred on what a scalar computes.
    Running(Engine),
}

/// Fills each watch from its node, and returns the enclosures of `kept`. If a forecast finds an
/// excessive loss, it stops there, and returns none.
pub(super) fn survey(
    run: &Run,
    balls: Balls,
    (watches, forecast): (&mut [(NodeId, Watch)], Option<&mut Forecast>),
    kept: &[NodeId],
) -> Result<Vec<Carried>> {
    let (watched, watches) = Watches::of(watches, forecast);
    let kept = match balls {
        Balls::Tight(bits) | Balls::Audited(bits) if bits > F64_BITS => {
            let see =
                |index, start, balls: &dyn LongBalls| watches.get(index).add_precise(start, balls);
            let (mut carried, enough) = (Vec::new(), || watches.has_seen_enough());
            with_capacity!(bits, N => {
                let see = |index, start, balls: &[Precise<N>]| see(index, start, &balls);
                let domain = Arithmetic::<N>::new(bits);
                let kept = match balls {
                    Balls::Audited(_) => run.audit(&domain, kept, &watched, &see),
                    _ => run.watch_until(&domain, kept, &watched, (&see, &enough)),
                };
                for all in kept? {
                    let balls = Arc::new(in_f64(&&all[..]));
                    carried.push(Carried { balls, precise: Some(AnyBuffer::shared(all)) });
                }
            });
            return Ok(carried);
        }
        Balls::Audited(_) => run.audit(&Tight, kept, &watched, &|index, start, one| {
            watches.see(index, start, Planes::of(&one[0]));
        }),
        // `Real` rounds nothing, so its running balls are the tight ones.
        Balls::Tight(_) | Balls::Running(Engine::Real) => {
            run.watch_planes(&Tight, kept, &watched, &watches)
        }
        Balls::Running(Engine::FP32) => {
            run.watch_planes(&Running::<Masked>::default(), kept, &watched, &watches)
        }
        Balls::Running(Engine::IEEE32Exec) => {
            run.watch_planes(&Running::<IEEE32Exec>::default(), kept, &watched, &watches)
        }
        Balls::Running(Engine::F32 | Engine::Emulated(_)) => {
            run.watch_planes(&Running::<f32>::default(), kept, &watched, &watches)
        }
        Balls::Running(Engine::F64) => {
            run.watch_planes(&Running::<f64>::default(), kept, &watched, &watches)
        }
    }?;
    Ok(kept.into_iter().map(|balls| Carried { balls, precise: None }).collect())
}

/// Fills each watch in f64, from the balls that are `given` for some nodes.
pub(super) fn survey_from(run: &Run, given: Given, watches: &mut [(NodeId, Watch)]) -> Result<()> {
    let (watched, watches) = Watches::of(watches, None);
    run.watch_planes_from(&Tight, given, &watched, &watches)
}

/// The bytes of one tight ball of `bits` bits.
pub(super) fn ball_size(bits: u32) -> usize {
    if bits > F64_BITS {
        with_capacity!(bits, N => size_of::<Precise<N>>())
    } else {
        size_of::<Ball>()
    }
}

/// Encloses each of `nodes` to `bits` bits, and widens the enclosures to f64 balls.
pub(crate) fn enclose(run: &Run, bits: u32, nodes: &[NodeId]) -> Result<Vec<Shared<Ball>>> {
    let kept = survey(run, Balls::Tight(bits), (&mut [], None), nodes)?;
    Ok(kept.into_iter().map(|kept| kept.balls).collect())
}

/// The bytes that [`enclose`] needs for each element.
pub(crate) fn enclosure_size(bits: u32) -> usize {
    size_of::<Ball>() + if bits > F64_BITS { ball_size(bits) } else { 0 }
}
