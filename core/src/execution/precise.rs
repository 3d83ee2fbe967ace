//! The domain of balls above f64.

use super::{Domain, Site, Source, zip_loop};
use crate::graph::Elementwise;
use crate::graph::primitive::{operands, with_rule};
use crate::numbers::data::{Data, Shared};
use crate::numbers::float::BinaryFormat;
use crate::numbers::precise::{Arithmetic, Factor, Known, Precise};
use crate::numbers::real::Real;

impl<const N: usize> Domain for Arithmetic<N> {
    type Element = Precise<N>;

    const COST: usize = 160 * N;
    const ENCLOSES: bool = true;

    fn reads_in_place(&self, _: Option<BinaryFormat>, _: &Data) -> bool {
        true
    }

    fn is_zero(x: &Precise<N>) -> bool {
        x.is_zero()
    }

    fn share(&self, _: Option<BinaryFormat>, source: Source) -> Option<Shared<Precise<N>>> {
        let carried = source.carried?.precise.as_ref()?;
        carried.all().holds::<Precise<N>>().then(|| carried.clone().typed())
    }

    fn load(&self, _: Option<BinaryFormat>, source: Source, start: usize, out: &mut [Precise<N>]) {
        let errors = source.stored.error.as_ref().filter(|_| source.carried.is_none());
        if let Some(carried) = source.carried {
            (0..out.len()).for_each(|i| out[i] = carried.balls[start + i].into());
        } else {
            source.stored.data.read_with(start, out, &Precise::from, &|x| self.real(x));
        }
        if let Some(errors) = errors {
            (0..out.len()).for_each(|i| out[i] = out[i].with_error(errors[start + i]));
        }
    }

    fn constant(&self, _: Option<BinaryFormat>, value: &Real) -> Precise<N> {
        self.real(value)
    }

    fn map(&self, op: Elementwise, site: &Site, args: &[&[Precise<N>]], out: &mut [Precise<N>]) {
        let known = &site.known;
        if let (Elementwise::Div, &[dividends, divisors]) = (op, args) {
            return divide(self, dividends, (divisors, known[1]), out);
        }
        with_rule!(op, R => each(args, out, &|x| R::precise(self, x, operands(known))));
    }

    fn matmul(
        &self,
        _: Option<BinaryFormat>,
        [a, b]: [Factor<Precise<N>>; 2],
        out: &mut [Precise<N>],
    ) {
        self.product(a, b, out);
    }
}

/// A norm or a softmax divides a whole row by one number, which is then inverted only once.
fn divide<const N: usize>(
    with: &Arithmetic<N>,
    dividends: &[Precise<N>],
    (divisors, known): (&[Precise<N>], Known),
    out: &mut [Precise<N>],
) {
    let mut start = 0;
    for same in divisors.chunk_by(PartialEq::eq) {
        let end = if divisors.len() == 1 { out.len() } else { start + same.len() };
        with.div_each(&dividends[start..end], (&same[0], known), &mut out[start..end]);
        start = end;
    }
}

/// These operations cost far more than a call, so they share one loop.
#[inline(never)]
fn each<const K: usize, T: Clone>(args: &[&[T]], out: &mut [T], f: &dyn Fn([&T; K]) -> T) {
    // `&dyn Fn` would itself be called through one more function.
    #[allow(clippy::redundant_closure)]
    zip_loop(operands(args), out, |x| f(x));
}
