//! The domain of f64 balls, each centred on the f64 result so that it is as narrow as can be.

use super::planar::{self, Planar, zip};
use super::{Domain, Site, Source};
use crate::graph::Elementwise;
use crate::graph::primitive::{Rule, Scale, WithRule, dispatch, matmul, operands};
use crate::kernel::{Matrix, gemm_f64};
use crate::numbers::ball::{Ball, Grid, Known, Planes, PlanesMut, up};
use crate::numbers::data::{Data, Shared, map_into};
use crate::numbers::float::BinaryFormat;
use crate::numbers::precise::Factor;
use crate::numbers::real::Real;

pub(crate) struct Tight;

impl Domain for Tight {
    type Element = Ball;

    const COST: usize = 24;
    const ENCLOSES: bool = true;

    fn planar(&self) -> Option<&dyn Planar> {
        Some(self)
    }

    fn reads_in_place(&self, _: Option<BinaryFormat>, _: &Data) -> bool {
        true
    }

    fn is_zero(x: &Ball) -> bool {
        x.mid == 0.0 && x.rad == 0.0
    }

    fn share(&self, _: Option<BinaryFormat>, source: Source) -> Option<Shared<Ball>> {
        source.carried.map(|carried| carried.balls.clone())
    }

    fn load(&self, format: Option<BinaryFormat>, source: Source, start: usize, out: &mut [Ball]) {
        planar::load(self, format, source, start, out);
    }

    fn constant(&self, _: Option<BinaryFormat>, value: &Real) -> Ball {
        Ball::around(value)
    }

    fn map(&self, op: Elementwise, site: &Site, args: &[&[Ball]], out: &mut [Ball]) {
        planar::map(self, op, site, args, out);
    }

    fn matmul(&self, _: Option<BinaryFormat>, [a, b]: [Factor<Ball>; 2], out: &mut [Ball]) {
        product(a, b, out);
    }
}

impl Planar for Tight {
    fn load_planes(&self, _: Option<BinaryFormat>, source: Source, start: usize, out: PlanesMut) {
        let data = &source.stored.data;
        if !matches!(data, Data::F32(_) | Data::F64(_)) {
            data.read_with(start, out.mid, &|x| x, &|x| Ball::around(x).mid);
            data.read_with(start, out.rad, &|x| Ball::exact(x).rad, &|x| Ball::around(x).rad);
        } else if data.is_finite() {
            data.read(start, out.mid);
            out.rad.fill(0.0);
        } else {
            data.read(start, out.mid);
            map_into(out.mid, out.rad, |&x| Ball::exact(x).rad);
        }
        let Some(errors) = &source.stored.error else { return };
        for ((mid, rad), &error) in out.mid.iter().zip(out.rad).zip(&errors[start..]) {
            if mid.is_finite() {
                *rad = up::add(*rad, error);
            }
        }
    }

    fn map_planes(&self, op: Elementwise, site: &Site, args: &[Planes], out: PlanesMut) {
        struct Centred<'a>(Call<'a>);

        impl WithRule for Centred<'_> {
            type Output = ();

            fn run<const N: usize, R: Rule<N>>(self) {
                self.0.run::<N, R>(
                    #[inline(always)]
                    |x, known| {
                        let exact = R::enclose(x, known);
                        Ball { mid: exact.value, rad: up::add(exact.rounding, exact.spread) }
                    },
                );
            }
        }
        Call { site, args, out }.dispatch(op, Centred);
    }
}

pub(super) fn product(a: Factor<Ball>, b: Factor<Ball>, out: &mut [Ball]) {
    let multiply = |a: Matrix<f64>, b: Matrix<f64>, out: &mut _| {
        gemm_f64(a, b, out, matmul::IN_BLOCKS);
    };
    matmul::enclose(a, b, (Grid::F64, matmul::IN_BLOCKS), &multiply, out);
}

/// One elementwise operation on balls.
pub(super) struct Call<'a> {
    pub site: &'a Site,
    pub args: &'a [Planes<'a>],
    pub out: PlanesMut<'a>,
}

impl Call<'_> {
    /// Runs `kernel` with the cheapest rule that holds for these operands.
    pub fn dispatch<W: WithRule<Output = ()>>(self, op: Elementwise, kernel: impl Fn(Self) -> W) {
        let is_inexact_number = |b: Planes| b.len() < self.out.mid.len() && b.rad[0] > 0.0;
        if op == Elementwise::Mul && is_inexact_number(self.args[1]) {
            kernel(self).run::<2, Scale>();
        } else {
            dispatch(op, kernel(self));
        }
    }

    /// Fills the result with what `enclose` makes of each element's operands under the rule `R`.
    #[inline(always)]
    pub fn run<const N: usize, R: Rule<N>>(
        mut self,
        enclose: impl Fn([Ball; N], [Known; N]) -> Ball,
    ) {
        let (known, args) = (operands(&self.site.known), operands(self.args));
        zip(
            args,
            self.out.first(self.out.mid.len()),
            #[inline(always)]
            move |x| enclose(x, known),
        );
        self.settle(R::value);
    }

    /// The same in one loop for all rules, where a call costs little beside the operation.
    /// `value` is the primitive in f64.
    #[inline(never)]
    pub fn run_each<const N: usize>(
        mut self,
        enclose: &dyn Fn([Ball; N], [Known; N]) -> Ball,
        value: fn([&f64; N]) -> f64,
    ) {
        let (known, out) = (operands(&self.site.known), self.out.first(self.out.mid.len()));
        planar::zip_loop(operands(self.args), out, |x| enclose(x, known));
        self.settle(value);
    }

    #[inline(never)]
    fn settle<const N: usize>(self, value: fn([&f64; N]) -> f64) {
        let bounded = || self.out.rad.iter().filter(|&&rad| rad < f64::INFINITY).count();
        if self.site.infinities && N <= 2 && bounded() < self.out.rad.len() {
            settle_infinities(value, operands(self.args), self.out);
        }
    }
}

/// Makes exact the unbounded results that an exactly infinite operand decides.
fn settle_infinities<const N: usize>(
    value: fn([&f64; N]) -> f64,
    args: [Planes; N],
    out: PlanesMut,
) {
    for (i, (&mid, rad)) in out.mid.iter().zip(out.rad).enumerate() {
        if !(Ball { mid, rad: *rad }).is_bounded()
            && at_infinity(value, args.map(|arg| arg.get(i.min(arg.len() - 1)))) == Some(mid)
        {
            *rad = 0.0;
        }
    }
}

/// The exact result, if an operand is exactly infinite and that decides it.
///
/// Beside an infinity, a binary primitive depends only on the sign of its other operand. So it is
/// enough that both ends of that operand's ball, moved outward so that a 0 counts as both signs,
/// give the same result.
fn at_infinity<const N: usize>(value: fn([&f64; N]) -> f64, x: [Ball; N]) -> Option<f64> {
    if !x.iter().all(|x| x.is_bounded()) || x.iter().all(|x| x.mid.is_finite()) {
        return None;
    }
    let low = x.map(|x| x.low(Known::NOTHING).next_down());
    let high = x.map(|x| x.high(Known::NOTHING).next_up());
    let [low, high] = [low, high].map(|ends| {
        let end = |k: usize| if x[k].mid.is_finite() { &ends[k] } else { &x[k].mid };
        value(std::array::from_fn(end))
    });
    (low == high).then_some(low)
}
