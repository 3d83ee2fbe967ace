//! The domain of running errors: balls centred on the values that a scalar computes.
//!
//! Each operation encloses its exact result by the tight rule, computes its value as the scalar
//! does, and moves the ball's centre to that value.

use super::tight::{Enclose, midpoints, multiply_midpoints};
use super::{Domain, Machine, Site, Source, Tight, Values, stand_in};
use crate::ball::{Ball, Grid, larger, up};
use crate::data::{Buffer, Shared};
use crate::float::BinaryFormat;
use crate::graph::{Elementwise, StandIn};
use crate::kernel::{Accumulation, Matrix, vectorized};
use crate::primitive::{dispatch, matmul};
use crate::real::Real;

#[derive(Default)]
pub(crate) struct Running<S>(Values<S>);

impl<S: Machine> Domain for Running<S> {
    type Element = Ball;

    const COST: usize = 2 * Tight::COST + Values::<S>::COST;
    const ENCLOSES: bool = true;

    fn share(&self, format: Option<BinaryFormat>, source: Source) -> Option<Shared<Ball>> {
        Tight.share(format, source)
    }

    fn load(&self, format: Option<BinaryFormat>, source: Source, start: usize, out: &mut [Ball]) {
        let mut computed = Buffer::scratch(out.len());
        self.0.load(format, source, start, &mut computed);
        Tight.load(format, source, start, out);
        recentre(out, &computed, |_| 0.0);
    }

    fn constant(&self, format: Option<BinaryFormat>, value: &Real) -> Ball {
        Ball::around(value).recentred(self.0.constant(format, value).to_f64())
    }

    fn map(&self, op: Elementwise, site: &Site, args: &[&[Ball]], out: &mut [Ball]) {
        let operands = [0, 1, 2].map(|k| args.get(k).map(|arg| midpoints::<S>(arg)));
        let operands = operands.each_ref().map(|operand| operand.as_deref().unwrap_or(&[]));
        let mut computed = Buffer::scratch(out.len());
        self.0.map(op, site, &operands, &mut computed);
        let grid = site.format.map_or(S::GRID, Grid::of);
        dispatch(op, Enclose { site, args, out, charged: Some(grid) });
        recentre(out, &computed, |value| grid.half_ulp(value));
    }

    fn matmul(
        &self,
        format: Option<BinaryFormat>,
        a: Matrix<Ball>,
        b: Matrix<Ball>,
        out: &mut [Ball],
    ) {
        multiply_midpoints(a, b, out, |a, b, out| S::matmul(format, a, b, out));
        matmul::enclose(a, b, format.map_or(S::GRID, Grid::of), Accumulation::Chain, out);
        // Clipping and flushed operands are not roundings, so what they cost is measured.
        if format.is_some_and(|format| format.saturates() || format.flushes_operands()) {
            let mut exact = Buffer::scratch(out.len());
            Tight.matmul(None, a, b, &mut exact);
            for (out, exact) in out.iter_mut().zip(&*exact).filter(|(out, _)| out.is_bounded()) {
                out.rad = larger(out.rad, exact.farthest_from(out.mid));
            }
        }
    }

    fn stand_in(&self, kernel: &dyn StandIn, args: &[&[Ball]], out: &mut [Ball]) {
        let computed = stand_in(kernel, &args[1..], out.len(), |ball| ball.mid);
        for (index, (out, &value)) in out.iter_mut().zip(&*computed).enumerate() {
            *out = moved(args[0][index], value.into(), kernel.usual_error(index));
        }
    }
}

#[inline(always)]
fn recentre<S: Machine>(balls: &mut [Ball], computed: &[S], charge: impl Fn(f64) -> f64) {
    vectorized(
        #[inline(always)]
        || {
            for (ball, value) in balls.iter_mut().zip(computed) {
                *ball = moved(*ball, value.to_f64(), charge(value.to_f64()));
            }
        },
    );
}

/// A ball about `computed` that holds `exact`.
///
/// An operation that rounds is charged in full, however lucky it was, or the distance that the
/// centre moves if that is more, as it is when a format clips. An exact one is charged nothing.
#[inline(always)]
fn moved(exact: Ball, computed: f64, charge: f64) -> Ball {
    let distance = up::distance(computed, exact.mid);
    let charged = if distance == 0.0 { 0.0 } else { larger(charge, distance) };
    Ball { mid: computed, rad: up::add(exact.rad, charged) }
}
