//! The domain of running errors: balls centred on the values that a scalar computes.
//!
//! Each operation encloses its exact result by the tight rule, computes its value as the scalar
//! does, and moves the ball's centre to that value.

use std::marker::PhantomData;

use super::planar::{self, Planar};
use super::tight::{self, Call};
use super::{Domain, Machine, Site, Source, Tight, Values, stand_in};
use crate::graph::primitive::{Enclosure, Kernel, Rule, WithRule, dispatch, matmul};
use crate::graph::{Elementwise, StandIn};
use crate::kernel::{Accumulation, Matrix, Slice, SliceMut, vectorized};
use crate::numbers::ball::{Ball, Grid, Known, Planes, PlanesMut, larger, up};
use crate::numbers::data::{Buffer, Data, Shared};
use crate::numbers::float::BinaryFormat;
use crate::numbers::precise::Factor;
use crate::numbers::real::Real;
use crate::numbers::scalar::Engine;

#[derive(Default)]
pub(crate) struct Running<S>(Values<S>);

impl<S: Machine> Domain for Running<S> {
    type Element = Ball;

    const COST: usize = Tight::COST + Values::<S>::COST;
    const ENCLOSES: bool = true;

    fn planar(&self) -> Option<&dyn Planar> {
        Some(self)
    }

    fn reads_in_place(&self, format: Option<BinaryFormat>, data: &Data) -> bool {
        format.is_none() && matches!(data, Data::F32(_))
    }

    fn share(&self, format: Option<BinaryFormat>, source: Source) -> Option<Shared<Ball>> {
        Tight.share(format, source)
    }

    fn load(&self, format: Option<BinaryFormat>, source: Source, start: usize, out: &mut [Ball]) {
        planar::load(self, format, source, start, out);
    }

    fn constant(&self, format: Option<BinaryFormat>, value: &Real) -> Ball {
        Ball::around(value).recentred(self.0.constant(format, value).to_f64())
    }

    fn map(&self, op: Elementwise, site: &Site, args: &[&[Ball]], out: &mut [Ball]) {
        planar::map(self, op, site, args, out);
    }

    fn matmul(&self, format: Option<BinaryFormat>, [a, b]: [Factor<Ball>; 2], out: &mut [Ball]) {
        let order = (format.map_or(S::GRID, Grid::of), Accumulation::Chain);
        if const { S::NATIVE } {
            matmul::enclose(a, b, order, &|a, b, out| S::matmul(format, a, b, out), out);
        } else {
            let multiply = |a: Matrix<f64>, b: Matrix<f64>, out: &mut [f64]| {
                let (left, right) = (narrowed::<S>(a.data), narrowed(b.data));
                let mut product = Buffer::scratch(out.len());
                S::matmul(format, a.over(&left), b.over(&right), &mut product);
                widen(&product, out);
            };
            matmul::enclose(a, b, order, &multiply, out);
        }
        // Clipping and flushed operands are not roundings, so what they cost is measured.
        if format.is_some_and(|format| format.saturates() || format.flushes_operands()) {
            cover_product(a, b, out);
        }
    }

    fn stand_in(&self, kernel: &dyn StandIn, args: &[Slice], out: SliceMut) {
        run_stand_in(kernel, args, out.typed());
    }
}

fn cover_product(a: Factor<Ball>, b: Factor<Ball>, out: &mut [Ball]) {
    let mut exact = Buffer::scratch(out.len());
    tight::product(a, b, &mut exact);
    for (out, exact) in out.iter_mut().zip(&*exact).filter(|(out, _)| out.is_bounded()) {
        out.rad = larger(out.rad, exact.farthest_from(out.mid));
    }
}

fn run_stand_in(kernel: &dyn StandIn, args: &[Slice], out: &mut [Ball]) {
    let computed = stand_in(kernel, &args[1..], out.len(), |balls| {
        Buffer::collect(balls.len(), balls.typed::<Ball>().iter().map(|ball| ball.mid as f32))
    });
    for (index, (out, &value)) in out.iter_mut().zip(&*computed).enumerate() {
        *out = moved(args[0].typed()[index], value.into(), kernel.usual_error(index));
    }
}

/// Centres, which the scalar holds exactly.
#[inline(never)]
fn narrowed<S: Machine>(centres: &[f64]) -> Buffer<S> {
    if const { S::NATIVE } {
        Buffer::mapped(centres, |&x| S::from_f64(x))
    } else {
        Buffer::collect(centres.len(), centres.iter().map(|&x| S::from_f64(x)))
    }
}

#[inline(never)]
fn widen<S: Machine>(values: &[S], out: &mut [f64]) {
    out.iter_mut().zip(values).for_each(|(to, x)| *to = x.to_f64());
}

impl<S: Machine> Planar for Running<S> {
    fn load_planes(
        &self,
        format: Option<BinaryFormat>,
        source: Source,
        start: usize,
        mut out: PlanesMut,
    ) {
        let len = out.mid.len();
        Tight.load_planes(format, source, start, out.first(len));
        if !self.reads_in_place(format, &source.stored.data) {
            let mut computed = Buffer::scratch(len);
            self.0.load(format, source, start, &mut computed);
            recentre(out, &computed, None);
        }
    }

    fn map_planes(&self, op: Elementwise, site: &Site, args: &[Planes], mut out: PlanesMut) {
        let (len, is_elementary) = (out.mid.len(), matches!(op.kernel(), Kernel::Library(_)));
        if site.format.is_none() && !is_elementary {
            return Call { site, args, out }.dispatch(op, |call| Nearest(call, PhantomData::<S>));
        }
        let centres = |k: usize| narrowed(args.get(k).map_or(&[], |arg| arg.mid));
        let mut computed = Buffer::scratch(len);
        match args.len() {
            1 => self.0.map(op, site, &[&centres(0)], &mut computed),
            _ => self.0.map(op, site, &[&centres(0), &centres(1), &centres(2)], &mut computed),
        }
        let grid = site.format.map_or(S::GRID, Grid::of);
        if is_elementary {
            // Their rules charge a worst case already.
            Tight.map_planes(op, site, args, out.first(len));
        } else {
            on_grid(op, Call { site, args, out: out.first(len) }, grid);
        }
        recentre(out, &computed, Some(grid));
    }
}

fn on_grid(op: Elementwise, call: Call, grid: Grid) {
    dispatch(op, OnGrid(call, grid));
}

/// An operation of IEEE 754, or a choice, in the scalar's own format. It takes a single loop.
struct Nearest<'a, S>(Call<'a>, PhantomData<S>);

impl<S: Machine> WithRule for Nearest<'_, S> {
    type Output = ();

    fn run<const N: usize, R: Rule<N>>(self) {
        if const { R::F32_SLICE.is_some() } {
            unreachable!("an elementary function takes two loops");
        } else if const { S::NATIVE } {
            self.0.run::<N, R>(
                #[inline(always)]
                |x, known| {
                    let exact = R::enclose(x, known);
                    let shows = R::SHOWS_ROUNDING_IN_F32 && matches!(S::ENGINE, Engine::F32);
                    // f64 has over twice the bits of f32, so a second rounding changes nothing.
                    nearest(exact, S::from_f64(exact.value).to_f64(), shows, S::GRID)
                },
            );
        } else {
            in_software::<N, S>(self.0, R::enclose, R::value, R::value);
        }
    }
}

#[inline(never)]
fn in_software<const N: usize, S: Machine>(
    call: Call,
    enclose: fn([Ball; N], [Known; N]) -> Enclosure,
    value: fn([&S; N]) -> S,
    in_f64: fn([&f64; N]) -> f64,
) {
    let ball = |x: [Ball; N], known| {
        let mid = value(x.map(|x| S::from_f64(x.mid)).each_ref()).to_f64();
        nearest(enclose(x, known), mid, false, S::GRID)
    };
    call.run_each(&ball, in_f64);
}

/// The centres are the scalar's operands, and it rounds their exact result to nearest, to `mid`.
/// That loses half an ulp at most, and nothing if f64 gave the same result without rounding.
#[inline(always)]
fn nearest(exact: Enclosure, mid: f64, shows_rounding: bool, grid: Grid) -> Ball {
    let rounds = (mid != exact.value) | (!shows_rounding & (exact.rounding != 0.0));
    let charge = if rounds { grid.half_ulp(mid) } else { 0.0 };
    Ball { mid, rad: up::add(charge, exact.spread) }
}

/// The same operations enclosed in f64, for a format with this grid. An inexact result that lies on
/// the grid is charged half an ulp here, since the format's value will equal it and look exact.
struct OnGrid<'a>(Call<'a>, Grid);

impl WithRule for OnGrid<'_> {
    type Output = ();

    fn run<const N: usize, R: Rule<N>>(self) {
        let Self(call, grid) = self;
        if const { R::F32_SLICE.is_none() } {
            call.run::<N, R>(
                #[inline(always)]
                move |x, known| {
                    let exact = R::enclose(x, known);
                    let on_grid = (exact.rounding > 0.0) & grid.has_digits_for(exact.value);
                    let charge = if on_grid { grid.half_ulp(exact.value) } else { 0.0 };
                    let rad = up::add(larger(charge, exact.rounding), exact.spread);
                    Ball { mid: exact.value, rad }
                },
            );
        }
    }
}

/// Moves the centres to `computed`. If there is a `grid`, each move is a rounding to it.
#[inline(never)]
fn recentre<S: Machine>(balls: PlanesMut, computed: &[S], grid: Option<Grid>) {
    if const { !S::NATIVE } {
        let mut wide = Buffer::scratch(computed.len());
        widen(computed, &mut wide);
        return recentre::<f64>(balls, &wide, grid);
    }
    let (rounds, grid) = (grid.is_some(), grid.unwrap_or(S::GRID));
    vectorized(
        #[inline(always)]
        move || {
            for ((mid, rad), value) in balls.mid.iter_mut().zip(balls.rad).zip(computed) {
                let (exact, value) = (Ball { mid: *mid, rad: *rad }, value.to_f64());
                let charge = if rounds { grid.half_ulp(value) } else { 0.0 };
                Ball { mid: *mid, rad: *rad } = moved(exact, value, charge);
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
