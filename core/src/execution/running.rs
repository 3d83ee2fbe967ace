//! The domain of running errors: balls centred on the values that a scalar computes.
//!
//! Each operation encloses its exact result by the tight rule, computes its value as the scalar
//! does, and moves the ball's centre to that value.

use std::marker::PhantomData;

use super::planar::{self, Planar};
use super::tight::{self, Call};
use super::{Domain, InPlanes, Machine, Product, Site, Source, Tight, Values, stand_in};
use crate::graph::primitive::{Rule, WithRule, dispatch, matmul};
use crate::graph::{Elementwise, StandIn};
use crate::kernel::{Accumulation, Matrix, vectorized};
use crate::numbers::ball::{Ball, Grid, Planes, PlanesMut, larger, up};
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
    const PLANAR: Option<InPlanes<Self>> = Some(|domain, share| planar::evaluate(domain, share));
    const STORED_PRODUCT: Option<Product<Self>> = Some(Self::product);

    fn loads_unchanged(format: Option<BinaryFormat>, data: &Data) -> bool {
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

    fn matmul(
        &self,
        format: Option<BinaryFormat>,
        a: Matrix<Ball>,
        b: Matrix<Ball>,
        out: &mut [Ball],
    ) {
        self.product(format, Factor::Elements(a), Factor::Elements(b), out);
    }

    fn stand_in(&self, kernel: &dyn StandIn, args: &[&[Ball]], out: &mut [Ball]) {
        let computed = stand_in(kernel, &args[1..], out.len(), |ball| ball.mid);
        for (index, (out, &value)) in out.iter_mut().zip(&*computed).enumerate() {
            *out = moved(args[0][index], value.into(), kernel.usual_error(index));
        }
    }
}

impl<S: Machine> Running<S> {
    fn product(
        &self,
        format: Option<BinaryFormat>,
        a: Factor<Ball>,
        b: Factor<Ball>,
        out: &mut [Ball],
    ) {
        let grid = format.map_or(S::GRID, Grid::of);
        let multiply = |a: Matrix<S>, b: Matrix<S>, out: &mut _| S::matmul(format, a, b, out);
        matmul::enclose(a, b, (grid, Accumulation::Chain), multiply, out);
        // Clipping and flushed operands are not roundings, so what they cost is measured.
        if format.is_some_and(|format| format.saturates() || format.flushes_operands()) {
            let mut exact = Buffer::scratch(out.len());
            tight::product(a, b, &mut exact);
            for (out, exact) in out.iter_mut().zip(&*exact).filter(|(out, _)| out.is_bounded()) {
                out.rad = larger(out.rad, exact.farthest_from(out.mid));
            }
        }
    }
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
        if !Self::loads_unchanged(format, &source.stored.data) {
            let mut computed = Buffer::scratch(len);
            self.0.load(format, source, start, &mut computed);
            recentre(out, &computed, |_| 0.0);
        }
    }

    fn map_planes(&self, op: Elementwise, site: &Site, args: &[Planes], mut out: PlanesMut) {
        let (len, is_elementary) = (out.mid.len(), dispatch(op, IsElementary));
        if site.format.is_none() && !is_elementary {
            return Call { site, args, out }.dispatch(op, |call| Nearest(call, PhantomData::<S>));
        }
        let centres = |arg: &Planes| Buffer::mapped(arg.mid, |&mid| S::from_f64(mid));
        let operands = [0, 1, 2].map(|k| args.get(k).map(centres));
        let operands = operands.each_ref().map(|operand| operand.as_deref().unwrap_or(&[]));
        let mut computed = Buffer::scratch(len);
        self.0.map(op, site, &operands, &mut computed);
        let grid = site.format.map_or(S::GRID, Grid::of);
        if is_elementary {
            // Their rules charge a worst case already.
            Tight.map_planes(op, site, args, out.first(len));
        } else {
            dispatch(op, OnGrid(Call { site, args, out: out.first(len) }, grid));
        }
        recentre(out, &computed, move |value| grid.half_ulp(value));
    }
}

struct IsElementary;

impl WithRule for IsElementary {
    type Output = bool;

    fn run<const N: usize, R: Rule<N>>(self) -> bool {
        R::F32_SLICE.is_some()
    }
}

/// An operation of IEEE 754, or a choice, in the scalar's own format. It takes a single loop.
struct Nearest<'a, S>(Call<'a>, PhantomData<S>);

impl<S: Machine> WithRule for Nearest<'_, S> {
    type Output = ();

    // The centres are the scalar's operands, and it rounds their exact result to nearest. That
    // loses half an ulp at most, and nothing if f64 gave the same result without rounding.
    fn run<const N: usize, R: Rule<N>>(self) {
        if const { R::F32_SLICE.is_none() } {
            self.0.run::<N, R, S>(
                #[inline(always)]
                |x, known| {
                    let exact = R::enclose(x, known);
                    let mid = if S::NATIVE {
                        // f64 has over twice the bits of f32, so a second rounding changes nothing.
                        S::from_f64(exact.value).to_f64()
                    } else {
                        R::value(x.map(|x| S::from_f64(x.mid)).each_ref()).to_f64()
                    };
                    let shows = R::SHOWS_ROUNDING_IN_F32 && S::ENGINE == Engine::F32;
                    let rounds = (mid != exact.value) | (!shows & (exact.rounding != 0.0));
                    let charge = if rounds { S::GRID.half_ulp(mid) } else { 0.0 };
                    Ball { mid, rad: up::add(charge, exact.spread) }
                },
            );
        }
    }
}

/// The same operations enclosed in f64, for a format with this grid. An inexact result that lies on
/// the grid is charged half an ulp here, since the format's value will equal it and look exact.
struct OnGrid<'a>(Call<'a>, Grid);

impl WithRule for OnGrid<'_> {
    type Output = ();

    fn run<const N: usize, R: Rule<N>>(self) {
        let Self(call, grid) = self;
        if const { R::F32_SLICE.is_none() } {
            call.run::<N, R, f64>(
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

#[inline(always)]
fn recentre<S: Machine>(balls: PlanesMut, computed: &[S], charge: impl Fn(f64) -> f64) {
    vectorized(
        #[inline(always)]
        move || {
            for ((mid, rad), value) in balls.mid.iter_mut().zip(balls.rad).zip(computed) {
                let (exact, value) = (Ball { mid: *mid, rad: *rad }, value.to_f64());
                Ball { mid: *mid, rad: *rad } = moved(exact, value, charge(value));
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
