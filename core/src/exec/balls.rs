//! The two domains of balls. They share every rule, and differ in where a ball is centred.

use std::marker::PhantomData;

use super::{Domain, Machine, Site, Source, zip};
use crate::ball::{Ball, Grid, Known, larger, up};
use crate::data::{Buffer, Element, Shared};
use crate::kernel::{Accumulation, Matrix, gemm_f64};
use crate::primitive::{Enclosure, Rule, matmul, operands};
use crate::real::Real;
use crate::scalar::Scalar;

/// Centres each ball on the f64 result, so that it is as narrow as f64 allows.
pub(crate) struct Tight;

impl Domain for Tight {
    type Element = Ball;

    const COST: usize = 24;
    const ENCLOSES: bool = true;

    fn share(&self, source: &Source) -> Option<Shared<Ball>> {
        source.carried.clone()
    }

    fn load(&self, source: &Source, start: usize, out: &mut [Ball]) {
        source.stored.data.read(start, out, Ball::exact, Ball::around);
        add_declared_error(source, start, out);
    }

    fn constant(&self, value: &Real) -> Ball {
        Ball::around(value)
    }

    fn map<const N: usize, R: Rule<N>>(&self, site: &Site, args: [&[Ball]; N], out: &mut [Ball]) {
        enclose::<N, R>(
            true,
            site,
            args,
            out,
            #[inline(always)]
            |_, exact| Ball { mid: exact.value, rad: up::add(exact.rounding, exact.spread) },
        );
    }

    fn matmul(&self, a: Matrix<Ball>, b: Matrix<Ball>, out: &mut [Ball]) {
        multiply_midpoints(a, b, out, |a, b, out| gemm_f64(a, b, out, matmul::IN_BLOCKS));
        matmul::enclose(a, b, Grid::F64, matmul::IN_BLOCKS, out);
    }
}

/// Centres each ball on the value that `S` computes, so that its radius is the running error.
#[derive(Default)]
pub(crate) struct Running<S>(PhantomData<S>);

impl<S: Machine> Domain for Running<S> {
    type Element = Ball;

    const COST: usize = if S::NATIVE { 40 } else { 200 };
    const ENCLOSES: bool = true;

    fn share(&self, source: &Source) -> Option<Shared<Ball>> {
        source.carried.clone()
    }

    fn load(&self, source: &Source, start: usize, out: &mut [Ball]) {
        let binary = |x| Ball::exact(x).recentred(S::from_f64(x).to_f64());
        source.stored.data.read(start, out, binary, |x| self.constant(x));
        add_declared_error(source, start, out);
    }

    fn constant(&self, value: &Real) -> Ball {
        Ball::around(value).recentred(S::from_real(value).to_f64())
    }

    fn map<const N: usize, R: Rule<N>>(&self, site: &Site, args: [&[Ball]; N], out: &mut [Ball]) {
        enclose::<N, R>(
            S::NATIVE,
            site,
            args,
            out,
            #[inline(always)]
            |x, exact| {
                let computed = R::value(x.map(|x| S::from_f64(x.mid)).each_ref()).to_f64();
                Ball { mid: computed, rad: up::add(charge(S::GRID, computed, exact), exact.spread) }
            },
        );
    }

    fn matmul(&self, a: Matrix<Ball>, b: Matrix<Ball>, out: &mut [Ball]) {
        multiply_midpoints(a, b, out, S::matmul);
        matmul::enclose(a, b, S::GRID, Accumulation::Chain, out);
    }
}

/// What one operation adds to the running error.
///
/// An exact operation adds nothing. Any other is charged half an ulp, however lucky it was, or
/// its distance from the enclosure if that is more, as it can be for f64's elementary functions.
#[inline(always)]
fn charge(grid: Grid, computed: f64, exact: Enclosure) -> f64 {
    let distance = up::add(up::distance(computed, exact.value), exact.rounding);
    if distance == 0.0 { 0.0 } else { larger(grid.half_ulp(computed), distance) }
}

fn add_declared_error(source: &Source, start: usize, out: &mut [Ball]) {
    let Some(errors) = &source.stored.error else { return };
    for (ball, &error) in out.iter_mut().zip(&errors[start..]).filter(|(b, _)| b.mid.is_finite()) {
        ball.rad = up::add(ball.rad, error);
    }
}

#[inline(always)]
fn enclose<const N: usize, R: Rule<N>>(
    simd: bool,
    site: &Site,
    args: [&[Ball]; N],
    out: &mut [Ball],
    centre: impl Fn([Ball; N], Enclosure) -> Ball,
) {
    let known = operands(&site.known);
    zip(
        simd,
        args,
        out,
        #[inline(always)]
        |x| {
            let x = x.map(|&ball| ball);
            centre(x, R::enclose(x, known))
        },
    );
    if site.infinities && N <= 2 {
        for (i, out) in out.iter_mut().enumerate().filter(|(_, ball)| !ball.is_bounded()) {
            if at_infinity::<N, R>(args.map(|arg| arg[i.min(arg.len() - 1)])) == Some(out.mid) {
                out.rad = 0.0;
            }
        }
    }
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
    let at = |end: fn(Ball) -> f64| {
        R::value(x.map(|x| if x.mid.is_finite() { end(x) } else { x.mid }).each_ref())
    };
    let low = at(|x| x.low(Known::NOTHING).next_down());
    (low == at(|x| x.high(Known::NOTHING).next_up())).then_some(low)
}

fn multiply_midpoints<S: Scalar + Element>(
    a: Matrix<Ball>,
    b: Matrix<Ball>,
    out: &mut [Ball],
    multiply: impl Fn(Matrix<S>, Matrix<S>, &mut [S]),
) {
    let [left, right] = [a, b].map(|m| Buffer::mapped(m.data, |x| S::from_f64(x.mid)));
    let mut product = Buffer::scratch(out.len());
    multiply(matmul::over(a, &left), matmul::over(b, &right), &mut product);
    out.iter_mut().zip(&*product).for_each(|(ball, value)| ball.mid = value.to_f64());
}
