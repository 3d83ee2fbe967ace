//! The domain of a scalar's own values.

use std::marker::PhantomData;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::halve::halve_rows;
use super::{Domain, HalveRows, Machine, Run, Site, Source, stand_in};
use crate::graph::primitive::{Rule, WithRule, dispatch, operands};
use crate::graph::{Elementwise, NodeId, StandIn};
use crate::kernel::{Matrix, RunFormula};
use crate::numbers::data::{Data, Shared, Signs};
use crate::numbers::float::BinaryFormat;
use crate::numbers::real::Real;
use crate::numbers::scalar::Engine;
use crate::support::error::Result;

/// Computes what the scalar `S` computes.
#[derive(Default)]
pub(crate) struct Values<S>(PhantomData<S>);

impl<S: Machine> Domain for Values<S> {
    type Element = S;

    const COST: usize = if S::NATIVE { size_of::<S>() / 2 } else { 100 };
    const ENCLOSES: bool = false;
    const READS_EXACT: bool = matches!(S::ENGINE, Engine::Real);
    const FORMULA: Option<RunFormula<S>> = S::FORMULA;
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
        if Self::READS_EXACT {
            return out.clone_from_slice(args[0]);
        }
        let computed = stand_in(kernel, &args[1..], out.len(), S::to_f64);
        out.iter_mut().zip(&*computed).for_each(|(to, &x)| *to = S::from_f64(x.into()));
    }
}

impl Run<'_> {
    /// What `S` computes for each of `wanted`. Their signs are found while they are in the cache.
    pub fn compute<S: Machine>(&self, wanted: &[NodeId]) -> Result<Vec<Data>> {
        let found: Vec<[AtomicBool; 2]> = wanted.iter().map(|_| Default::default()).collect();
        let see = |index: usize, _, values: &[S]| {
            let signs = S::SIGNS.map(|of| of(values)).unwrap_or_default();
            for (flag, seen) in found[index].iter().zip([signs.not_finite, signs.negative]) {
                // Anything more than a plain store would wait for the tile to reach memory.
                if seen {
                    flag.store(true, Relaxed);
                }
            }
        };
        let results = self.evaluate(&Values::<S>::default(), wanted, &see)?;
        let results: Vec<Data> = results.into_iter().map(S::into_data).collect();
        for (data, flags) in results.iter().zip(found).filter(|_| S::SIGNS.is_some()) {
            let [not_finite, negative] = flags.map(AtomicBool::into_inner);
            data.remember(Signs { not_finite, negative });
        }
        Ok(results)
    }
}

/// A stored infinity, as in a mask, is exact in every format.
#[inline(always)]
fn round_stored(format: BinaryFormat, x: f64) -> f64 {
    if x.is_infinite() { x } else { format.round(x) }
}
