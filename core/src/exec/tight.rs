//! The domain of f64 balls, each centred on the f64 result so that it is as narrow as can be.

use super::{Domain, Site, Source, zip};
use crate::ball::{Ball, Grid, Known, larger, up};
use crate::data::{Buffer, Shared};
use crate::float::BinaryFormat;
use crate::graph::{Elementwise, StandIn};
use crate::kernel::{Matrix, gemm_f64};
use crate::primitive::{Enclosure, Rule, WithRule, dispatch, matmul, operands};
use crate::real::Real;
use crate::scalar::Scalar;

pub(crate) struct Tight;

impl Domain for Tight {
    type Element = Ball;

    const COST: usize = 24;
    const ENCLOSES: bool = true;

    fn share(&self, _: Option<BinaryFormat>, source: Source) -> Option<Shared<Ball>> {
        source.carried.map(|carried| carried.balls.clone())
    }

    fn load(&self, _: Option<BinaryFormat>, source: Source, start: usize, out: &mut [Ball]) {
        source.stored.data.read(start, out, Ball::exact, Ball::around);
        let Some(errors) = &source.stored.error else { return };
        for (ball, &error) in out.iter_mut().zip(&errors[start..]) {
            if ball.mid.is_finite() {
                ball.rad = up::add(ball.rad, error);
            }
        }
    }

    fn constant(&self, _: Option<BinaryFormat>, value: &Real) -> Ball {
        Ball::around(value)
    }

    fn map(&self, op: Elementwise, site: &Site, args: &[&[Ball]], out: &mut [Ball]) {
        dispatch(op, Enclose { site, args, out, charged: None });
    }

    fn matmul(&self, _: Option<BinaryFormat>, a: Matrix<Ball>, b: Matrix<Ball>, out: &mut [Ball]) {
        multiply_midpoints(a, b, out, |a, b, out| gemm_f64(a, b, out, matmul::IN_BLOCKS));
        matmul::enclose(a, b, Grid::F64, matmul::IN_BLOCKS, out);
    }

    fn stand_in(&self, _: &dyn StandIn, args: &[&[Ball]], out: &mut [Ball]) {
        out.copy_from_slice(args[0]);
    }
}

pub(super) struct Enclose<'a> {
    pub site: &'a Site,
    pub args: &'a [&'a [Ball]],
    pub out: &'a mut [Ball],
    /// For a running error, the scalar's grid. An inexact f64 result that lies on it is charged
    /// half an ulp here, since the scalar's value will equal it and look exact.
    pub charged: Option<Grid>,
}

impl WithRule for Enclose<'_> {
    type Output = ();

    fn run<const N: usize, R: Rule<N>>(self) {
        let (known, args) = (operands(&self.site.known), operands(self.args));
        // A loop for each case, since a choice inside it would keep it from vectorising. The
        // rounding of an elementary function is a worst case already.
        match self.charged {
            Some(grid) if const { R::F32_SLICE.is_none() } => enclose::<N, R>(
                args,
                known,
                self.out,
                #[inline(always)]
                |exact| {
                    let on_grid = (exact.rounding > 0.0) & grid.has_digits_for(exact.value);
                    larger(if on_grid { grid.half_ulp(exact.value) } else { 0.0 }, exact.rounding)
                },
            ),
            _ => enclose::<N, R>(
                args,
                known,
                self.out,
                #[inline(always)]
                |exact| exact.rounding,
            ),
        }
        if self.site.infinities && N <= 2 {
            for (i, out) in self.out.iter_mut().enumerate().filter(|(_, ball)| !ball.is_bounded()) {
                if at_infinity::<N, R>(args.map(|arg| arg[i.min(arg.len() - 1)])) == Some(out.mid) {
                    out.rad = 0.0;
                }
            }
        }
    }
}

#[inline(always)]
fn enclose<const N: usize, R: Rule<N>>(
    args: [&[Ball]; N],
    known: [Known; N],
    out: &mut [Ball],
    rounding: impl Fn(Enclosure) -> f64,
) {
    zip(
        true,
        args,
        out,
        #[inline(always)]
        move |x: [&Ball; N]| {
            let exact = R::enclose(x.map(|&ball| ball), known);
            Ball { mid: exact.value, rad: up::add(rounding(exact), exact.spread) }
        },
    );
}

/// The exact result, if an operand is exactly infinite and that decides it.
///
/// Beside an infinity, a binary primitive depends only on the sign of its other operand. So it is
/// enough that both ends of that operand's ball, moved outward so that a 0 counts as both signs,
/// give the same result.
fn at_infinity<const N: usize, R: Rule<N>>(x: [Ball; N]) -> Option<f64> {
    if !x.iter().all(|x| x.is_bounded()) || x.iter().all(|x| x.mid.is_finite()) {
        return None;
    }
    let low = x.map(|x| x.low(Known::NOTHING).next_down());
    let high = x.map(|x| x.high(Known::NOTHING).next_up());
    let [low, high] = [low, high].map(|ends| {
        let end = |k: usize| if x[k].mid.is_finite() { &ends[k] } else { &x[k].mid };
        R::value(std::array::from_fn(end))
    });
    (low == high).then_some(low)
}

/// Sets the midpoints of `out` to the product that `multiply` gives for those of `a` and `b`.
pub(super) fn multiply_midpoints<S: Scalar>(
    a: Matrix<Ball>,
    b: Matrix<Ball>,
    out: &mut [Ball],
    multiply: impl Fn(Matrix<S>, Matrix<S>, &mut [S]),
) {
    let [left, right] = [a, b].map(|m| midpoints(m.data));
    let mut product = Buffer::scratch(out.len());
    multiply(matmul::over(a, &left), matmul::over(b, &right), &mut product);
    out.iter_mut()
        .zip(&*product)
        .for_each(|(ball, value)| *ball = Ball { mid: value.to_f64(), rad: 0.0 });
}

pub(crate) fn midpoints<S: Scalar>(balls: &[Ball]) -> Buffer<S> {
    Buffer::mapped(balls, |x| S::from_f64(x.mid))
}
