//! The domain of a scalar's own values.

use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::domain::HalveRows;
use super::halve::halve_rows;
use super::{Domain, Machine, Run, Site, Source, stand_in, with_machine};
use crate::graph::primitive::{operands, with_rule};
use crate::graph::{Elementwise, NodeId, StandIn};
use crate::kernel::{RunFormula, Slice, SliceMut};
use crate::numbers::data::{AnyBuffer, Buffer, Data, Shared, Signs};
use crate::numbers::float::BinaryFormat;
use crate::numbers::precise::Factor;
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
    const HALVE_ROWS: Option<HalveRows> = if S::NATIVE { Some(halve_rows::<S>) } else { None };

    fn is_zero(x: &S) -> bool {
        S::NATIVE && x.to_f64().to_bits() == 0
    }

    fn share(&self, format: Option<BinaryFormat>, source: Source) -> Option<Shared<S>> {
        S::share(&source.stored.data).filter(|_| format.is_none())
    }

    fn load(&self, format: Option<BinaryFormat>, source: Source, start: usize, out: &mut [S]) {
        let (data, real) = (&source.stored.data, &|x: &Real| self.constant(format, x));
        let Some(format) = format else { return data.read(start, out) };
        let rounded = move |x| S::from_f64(round_stored(format, x));
        if const { matches!(S::ENGINE, Engine::F32) } {
            data.read_in_vectors(start, out, rounded, real);
        } else {
            data.read_with(start, out, &rounded, real);
        }
    }

    fn constant(&self, format: Option<BinaryFormat>, value: &Real) -> S {
        match format {
            Some(format) if value.is_finite() => S::from_f64(format.round_real(value).into()),
            _ => S::from_real(value),
        }
    }

    fn map(&self, op: Elementwise, site: &Site, args: &[&[S]], out: &mut [S]) {
        with_rule!(op, R => S::map::<_, R>(site.format, operands(args), out));
    }

    fn matmul(&self, format: Option<BinaryFormat>, [a, b]: [Factor<S>; 2], out: &mut [S]) {
        let (a, b) = (a.elements(), b.elements());
        S::matmul(format, a, b, out);
    }

    fn stand_in(&self, kernel: &dyn StandIn, args: &[Slice], mut out: SliceMut) {
        if const { Self::READS_EXACT } {
            return out.write(0, args[0]);
        }
        let computed = stand_in(kernel, &args[1..], out.len(), |x| {
            Buffer::collect(x.len(), x.typed::<S>().iter().map(|x| x.to_f64() as f32))
        });
        Data::F32(Arc::new(computed)).read::<S>(0, out.typed());
    }
}

/// What the interpreter needs of any [`Machine`].
struct AnyMachine {
    values: &'static dyn super::AnyDomain,
    into_data: fn(AnyBuffer) -> Data,
    /// Finds the signs of some values, if the data keeps them as they are.
    signs: Option<fn(Slice) -> Signs>,
}

impl AnyMachine {
    fn of(engine: Engine) -> Self {
        with_machine!(engine, S => Self {
            values: &Values::<S>(PhantomData),
            into_data: |values| S::into_data(values.typed()),
            signs: if S::NATIVE { Some(signs::<S>) } else { None },
        })
    }
}

fn signs<S: Machine>(values: Slice) -> Signs {
    S::SIGNS.expect("native floats are kept as they are")(values.typed())
}

impl Run<'_> {
    /// What `engine` computes for each of `nodes`, which may be most of the graph.
    pub fn values(&self, engine: Engine, nodes: &[NodeId]) -> Result<Vec<Data>> {
        let AnyMachine { values, into_data, .. } = AnyMachine::of(engine);
        Ok(self.watch_any(values, nodes, &[], &|_, _, _| {})?.into_iter().map(into_data).collect())
    }

    /// The same for a few results. Their signs are found while they are in the cache.
    pub fn compute(&self, engine: Engine, wanted: &[NodeId]) -> Result<Vec<Data>> {
        let AnyMachine { values, into_data, signs } = AnyMachine::of(engine);
        let found: Vec<[AtomicBool; 2]> = wanted.iter().map(|_| Default::default()).collect();
        let see = |index: usize, _, values: Slice| {
            let signs = signs.map(|of| of(values)).unwrap_or_default();
            for (flag, seen) in found[index].iter().zip([signs.not_finite, signs.negative]) {
                // Anything more than a plain store would wait for the tile to reach memory.
                if seen {
                    flag.store(true, Relaxed);
                }
            }
        };
        let results: Vec<Data> =
            self.evaluate(values, wanted, &see)?.into_iter().map(into_data).collect();
        for (data, flags) in results.iter().zip(found).filter(|_| signs.is_some()) {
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
