//! The domain of balls above f64.

use super::{Domain, Product, Site, Source, zip_loop};
use crate::graph::primitive::{operands, with_rule};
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
        let known = &site.known;
        with_rule!(op, R => each(args, out, &|x| R::precise(self, x, operands(known))));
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

/// These operations cost far more than a call, so they share one loop.
fn each<const K: usize, T: Clone>(args: &[&[T]], out: &mut [T], f: &dyn Fn([&T; K]) -> T) {
    zip_loop(operands(args), out, f);
}
