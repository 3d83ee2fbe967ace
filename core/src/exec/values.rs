//! The domain of a scalar's own values.

use std::marker::PhantomData;

use super::native::{halve_rows, scaled_sum};
use super::{Domain, HalveRows, Machine, ScaledSum, Site, Source, stand_in};
use crate::data::Shared;
use crate::float::BinaryFormat;
use crate::graph::{Elementwise, StandIn};
use crate::kernel::Matrix;
use crate::primitive::{Rule, WithRule, dispatch, operands};
use crate::real::Real;
use crate::scalar::Engine;

/// Computes what the scalar `S` computes.
#[derive(Default)]
pub(crate) struct Values<S>(PhantomData<S>);

impl<S: Machine> Domain for Values<S> {
    type Element = S;

    const COST: usize = if S::NATIVE { size_of::<S>() / 2 } else { 100 };
    const ENCLOSES: bool = false;
    const SCALED_SUM: Option<ScaledSum<S>> = if S::NATIVE { Some(scaled_sum) } else { None };
    const HALVE_ROWS: Option<HalveRows<S>> = if S::NATIVE { Some(halve_rows) } else { None };

    fn share(&self, format: Option<BinaryFormat>, source: Source) -> Option<Shared<S>> {
        S::share(&source.stored.data).filter(|_| format.is_none())
    }

    fn load(&self, format: Option<BinaryFormat>, source: Source, start: usize, out: &mut [S]) {
        let (data, real) = (&source.stored.data, |x: &Real| self.constant(format, x));
        match format {
            Some(format) => data.read(start, out, |x| S::from_f64(round_stored(format, x)), real),
            None => data.read(start, out, S::from_f64, real),
        }
    }

    fn constant(&self, format: Option<BinaryFormat>, value: &Real) -> S {
        match format {
            Some(format) if value.is_finite() => S::from_f64(format.round_real(value).into()),
            _ => S::from_real(value),
        }
    }

    fn map(&self, op: Elementwise, site: &Site, args: &[&[S]], out: &mut [S]) {
        struct Call<'a, S>(Option<BinaryFormat>, &'a [&'a [S]], &'a mut [S]);

        impl<S: Machine> WithRule for Call<'_, S> {
            type Output = ();

            fn run<const N: usize, R: Rule<N>>(self) {
                S::map::<N, R>(self.0, operands(self.1), self.2);
            }
        }
        dispatch(op, Call(site.format, args, out));
    }

    fn matmul(&self, format: Option<BinaryFormat>, a: Matrix<S>, b: Matrix<S>, out: &mut [S]) {
        S::matmul(format, a, b, out);
    }

    fn stand_in(&self, kernel: &dyn StandIn, args: &[&[S]], out: &mut [S]) {
        if S::ENGINE == Engine::Real {
            return out.clone_from_slice(args[0]);
        }
        let computed = stand_in(kernel, &args[1..], out.len(), S::to_f64);
        out.iter_mut().zip(&*computed).for_each(|(to, &x)| *to = S::from_f64(x.into()));
    }
}

/// A stored infinity, as in a mask, is exact in every format.
#[inline(always)]
fn round_stored(format: BinaryFormat, x: f64) -> f64 {
    if x.is_infinite() { x } else { format.round(x) }
}
