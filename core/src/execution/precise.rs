//! The domain of balls above f64.

use super::{Domain, Product, Site, Source, zip_loop};
use crate::graph::primitive::operands;
use crate::graph::{Elementwise, StandIn};
use crate::kernel::Matrix;
use crate::numbers::data::Shared;
use crate::numbers::float::BinaryFormat;
use crate::numbers::precise::{Arithmetic, Factor, Precise};
use crate::numbers::real::Real;

impl<const N: usize> Domain for Arithmetic<N> {
    type Element = Precise<N>;

    const COST: usize = 160 * N;
    const ENCLOSES: bool = true;
    const STORED_PRODUCT: Option<Product<Self>> =
        Some(|with, _, a, b, out| with.product(a, b, out));

    fn share(&self, _: Option<BinaryFormat>, source: Source) -> Option<Shared<Precise<N>>> {
        source.carried?.precise.clone()?.downcast().ok()
    }

    fn load(&self, _: Option<BinaryFormat>, source: Source, start: usize, out: &mut [Precise<N>]) {
        if let Some(carried) = source.carried {
            return out.iter_mut().zip(&carried.balls[start..]).for_each(|(to, &x)| *to = x.into());
        }
        source.stored.data.read(start, out, Precise::from, |x| self.real(x));
        let Some(errors) = &source.stored.error else { return };
        out.iter_mut().zip(&errors[start..]).for_each(|(x, &error)| *x = x.with_error(error));
    }

    fn constant(&self, _: Option<BinaryFormat>, value: &Real) -> Precise<N> {
        self.real(value)
    }

    fn map(&self, op: Elementwise, site: &Site, args: &[&[Precise<N>]], out: &mut [Precise<N>]) {
        let [first, second, _] = site.known;
        match op {
            Elementwise::Cast(_) => each(args, out, |[a]| *a),
            Elementwise::Neg => each(args, out, |[a]| -*a),
            Elementwise::Abs => each(args, out, |[a]| a.abs()),
            Elementwise::Add => each(args, out, |[a, b]| self.add(a, b)),
            Elementwise::Sub => each(args, out, |[a, b]| self.sub(a, b)),
            Elementwise::Mul => each(args, out, |[a, b]| self.mul(a, b)),
            Elementwise::Div => each_call(args, out, &|[a, b]| self.div(a, b, second)),
            Elementwise::Square => each(args, out, |[a]| self.mul(a, a)),
            Elementwise::Sqrt => each_call(args, out, &|[a]| self.sqrt(a, first)),
            Elementwise::Exp => each_call(args, out, &|[a]| self.exp(a, first)),
            Elementwise::Ln => each_call(args, out, &|[a]| self.ln(a, first)),
            Elementwise::ExpM1 => each_call(args, out, &|[a]| self.exp_m1(a, first)),
            Elementwise::Ln1p => each_call(args, out, &|[a]| self.ln_1p(a, first)),
            Elementwise::Tanh => each_call(args, out, &|[a]| self.tanh(a)),
            Elementwise::Erf => each_call(args, out, &|[a]| self.erf(a)),
            Elementwise::Erfc => each_call(args, out, &|[a]| self.erfc(a)),
            Elementwise::Sin => each_call(args, out, &|[a]| self.sin(a)),
            Elementwise::Cos => each_call(args, out, &|[a]| self.cos(a)),
            Elementwise::RoundEven => each_call(args, out, &|[a]| a.round_even()),
            Elementwise::Floor => each_call(args, out, &|[a]| a.floor(first)),
            Elementwise::Relu => each(args, out, |[a]| a.maximum(&Precise::ZERO)),
            Elementwise::Max => each(args, out, |[a, b]| a.maximum(b)),
            Elementwise::Greater => each(args, out, |[a, b]| a.greater(b)),
            Elementwise::Select => each(args, out, |[condition, a, b]| condition.select(a, b)),
        }
    }

    fn matmul(
        &self,
        _: Option<BinaryFormat>,
        a: Matrix<Precise<N>>,
        b: Matrix<Precise<N>>,
        out: &mut [Precise<N>],
    ) {
        self.product(Factor::Elements(a), Factor::Elements(b), out);
    }

    fn stand_in(&self, _: &dyn StandIn, args: &[&[Precise<N>]], out: &mut [Precise<N>]) {
        out.copy_from_slice(args[0]);
    }
}

fn each<const K: usize, T: Clone>(args: &[&[T]], out: &mut [T], f: impl Fn([&T; K]) -> T) {
    zip_loop(operands(args), out, f);
}

/// For operations that cost far more than a call, and so can share one loop.
fn each_call<const K: usize, T: Clone>(args: &[&[T]], out: &mut [T], f: &dyn Fn([&T; K]) -> T) {
    each(args, out, f);
}
