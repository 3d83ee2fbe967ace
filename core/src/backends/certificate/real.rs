//! Encloses one input's real execution within a checked certificate's ranges.

use std::fmt;
use std::sync::Arc;

use super::analysis::Computation;
use super::check::Checked;
use super::point::{Point, breach};
use crate::backends::range::Span;
use crate::execution::{Run, Tight};
use crate::graph::NodeId;
use crate::numbers::ball::{Ball, Known, down};
use crate::numbers::data::{Buffer, Shared};
use crate::numbers::precise::Arithmetic;
use crate::support::error::Result;

/// For the nodes that f64 leaves in doubt.
const FINE_LIMBS: usize = 4;
const FINE_BITS: u32 = 64 * FINE_LIMBS as u32;

/// One input's execution in the real numbers, enclosed and compared with the checked ranges at
/// every element of every node. It comes from ball arithmetic, and not from the range rules.
pub struct RealExecution {
    pub(super) point: Point,
    /// Row by row.
    pub(super) balls: Vec<Shared<Ball>>,
    undecided: usize,
}

impl RealExecution {
    /// The number of elements whose 256-bit enclosure holds an end of their range, so that they
    /// are shown to be neither inside nor outside. Every other element is inside.
    ///
    /// No precision decides a value that is exactly at an end but was reached through irrational
    /// ones, as the largest power in a softmax is.
    pub fn undecided(&self) -> usize {
        self.undecided
    }
}

impl fmt::Debug for RealExecution {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (nodes, undecided) = (self.balls.len(), self.undecided);
        write!(f, "a real execution of {nodes} nodes, with {undecided} elements undecided")
    }
}

impl Computation<'_> {
    pub fn enclose(&self, checked: &Checked) -> Result<RealExecution> {
        let point = Point::new(self, checked)?;
        let (rows, nodes): (Vec<_>, _) = (point.rows().collect(), point.nodes());
        let run = Run::new(self.graph, &point.sources, FINE_BITS)?;
        let mut balls = run.watch(&Tight, &nodes, &[], &|_, _, _| {})?;
        let is_in_doubt = |&at: &usize| {
            let mut elements = balls[at].iter().zip(rows[at].1);
            let known = run.known(nodes[at]);
            elements.any(|(&x, &span)| is_inside(span, known, |end| offset(x, end)) != Some(true))
        };
        let doubtful: Vec<usize> = (0..nodes.len()).filter(is_in_doubt).collect();
        let wanted: Vec<NodeId> = doubtful.iter().map(|&at| nodes[at]).collect();
        let domain = Arithmetic::<FINE_LIMBS>::new(FINE_BITS);
        let mut undecided = 0;
        for (at, finer) in
            doubtful.into_iter().zip(run.watch(&domain, &wanted, &[], &|_, _, _| {})?)
        {
            let (row, spans) = rows[at];
            for (index, (exact, &span)) in finer.iter().zip(spans).enumerate() {
                match is_inside(span, run.known(row.node), |end| exact.offset_from(end)) {
                    Some(true) => {}
                    None => undecided += 1,
                    Some(false) => {
                        let (x, Span { low, high, .. }) = (exact.to_ball().mid, span);
                        let problem = format!("is {x:e} in the reals, outside [{low:e}, {high:e}]");
                        return Err(breach(row, index, &problem));
                    }
                }
            }
            balls[at] = Arc::new(Buffer::collect(finer.len(), finer.iter().map(|x| x.to_ball())));
        }
        Ok(RealExecution { point, balls, undecided })
    }
}

/// Whether a value is in `span`, if a ball about its `offset` from each end decides that.
fn is_inside(span: Span, known: Known, offset: impl Fn(f64) -> Ball) -> Option<bool> {
    let ends = [(span.low, 1.0, span.low <= known.low), (span.high, -1.0, span.high >= known.high)];
    let sides = ends.map(|(end, inward, is_known)| match offset(end) {
        _ if is_known => Some(true),
        Ball { mid, rad } if rad.is_finite() && inward * mid >= rad => Some(true),
        Ball { mid, rad } => (inward * mid < -rad).then_some(false),
    });
    if sides.contains(&Some(false)) { Some(false) } else { sides[0].and(sides[1]) }
}

/// A ball that is clear of 0 only if `ball` is clear of `end`, on the same side.
fn offset(ball: Ball, end: f64) -> Ball {
    Ball { mid: down::distance(ball.mid, end).copysign(ball.mid - end), rad: ball.rad }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ball_is_inside_outside_or_undecided() {
        let span = Span { low: 1.0, high: 2.0, error: 0.0 };
        let place = |mid, rad, known| is_inside(span, known, |end| offset(Ball { mid, rad }, end));
        let balls =
            [(1.5, 0.25), (2.0, 0.0), (2.0, 1e-300), (2.5, 0.25), (0.5, 0.0), (1.5, f64::NAN)];
        let places = balls.map(|(mid, rad)| place(mid, rad, Known::NOTHING));
        assert_eq!(places, [Some(true), Some(true), None, Some(false), Some(false), None]);
        assert_eq!(place(1.0, 0.25, Known::at_least(1.0)), Some(true));
    }
}
