//! Arithmetic that is so much finer than the scalar's that it can stand for the reals.
//!
//! Both domains ignore formats, take a stand-in's exact expression, and start from the exact
//! values that earlier steps hand on. Neither encloses anything: blame gives estimates.

use std::sync::Arc;

use crate::execution::{Domain, Run, Site, Source, Values};
use crate::graph::{Elementwise, NodeId};
use crate::kernel::Slice;
use crate::numbers::data::{Buffer, Shared};
use crate::numbers::float::BinaryFormat;
use crate::numbers::precise::{Arithmetic, Factor, LongBall, Precise, with_capacity};
use crate::numbers::real::Real;
use crate::support::error::Result;

type Operands<'a, T = f64> = &'a [&'a [T]];

pub(super) trait Reference: Domain + Sized {
    /// Calls `f` with the same numbers as elements of this domain.
    fn lifted<T>(args: Operands, f: impl FnOnce(Operands<Self::Element>) -> T) -> T;
    fn rounded(exact: Shared<Self::Element>) -> Shared<f64>;
    /// `computed` − `exact`, accurate however small it is.
    fn error(computed: f64, exact: &Self::Element) -> f64;
}

/// What was `computed` from `args`, less the exact result on them. It is all that a sweep asks.
pub(super) trait LocalErrors {
    fn of_node(
        &self,
        run: &Run,
        id: NodeId,
        args: Operands,
        computed: &[f64],
    ) -> Result<Buffer<f64>>;
    /// Fills `out`, for some elements of an elementwise node.
    fn of_tile(
        &self,
        op: Elementwise,
        site: &Site,
        args: Operands,
        computed: &[f64],
        out: &mut [f64],
    );
}

impl<R: Reference> LocalErrors for R {
    fn of_node(
        &self,
        run: &Run,
        id: NodeId,
        args: Operands,
        computed: &[f64],
    ) -> Result<Buffer<f64>> {
        let exact = R::lifted(args, |args| run.apply(self, id, args))?;
        let errors = computed.iter().zip(&*exact).map(|(&c, x)| R::error(c, x));
        Ok(Buffer::collect(computed.len(), errors))
    }

    fn of_tile(
        &self,
        op: Elementwise,
        site: &Site,
        args: Operands,
        computed: &[f64],
        out: &mut [f64],
    ) {
        let mut exact = Buffer::scratch(out.len());
        R::lifted(args, |args| self.map(op, site, args, &mut exact));
        for (out, (&c, x)) in out.iter_mut().zip(computed.iter().zip(&*exact)) {
            *out = R::error(c, x);
        }
    }
}

/// f64, for every scalar that is narrower.
pub(super) struct Double;

impl Domain for Double {
    type Element = f64;

    const COST: usize = Values::<f64>::COST;
    const ENCLOSES: bool = false;

    fn share(&self, _: Option<BinaryFormat>, source: Source) -> Option<Shared<f64>> {
        Values::default().share(None, source).filter(|_| source.carried.is_none())
    }

    fn load(&self, _: Option<BinaryFormat>, source: Source, start: usize, out: &mut [f64]) {
        match source.carried {
            Some(exact) => {
                out.iter_mut().zip(&exact.balls[start..]).for_each(|(to, x)| *to = x.mid)
            }
            None => Values::default().load(None, source, start, out),
        }
    }

    fn constant(&self, _: Option<BinaryFormat>, value: &Real) -> f64 {
        Values::default().constant(None, value)
    }

    fn map(&self, op: Elementwise, site: &Site, args: &[&[f64]], out: &mut [f64]) {
        Values::default().map(op, &Site { format: None, ..*site }, args, out);
    }

    fn matmul(&self, _: Option<BinaryFormat>, [a, b]: [Factor<f64>; 2], out: &mut [f64]) {
        Values::default().matmul(None, [a, b], out);
    }
}

impl Reference for Double {
    fn lifted<T>(args: Operands, f: impl FnOnce(Operands) -> T) -> T {
        f(args)
    }

    fn rounded(exact: Shared<f64>) -> Shared<f64> {
        exact
    }

    #[inline(always)]
    fn error(computed: f64, exact: &f64) -> f64 {
        if computed == *exact { 0.0 } else { computed - exact }
    }
}

const LIMBS: usize = 4;
type Long = Precise<LIMBS>;

/// Long floats: the midpoints of balls above f64. Radii would swamp them in a deep network.
pub(super) struct Fine {
    arithmetic: Arithmetic<LIMBS>,
    /// The precision of what earlier steps hand on.
    carried_bits: u32,
}

impl Fine {
    pub const LEAST_BITS: u32 = 128;
    pub const MOST_BITS: u32 = 64 * LIMBS as u32;

    pub fn new(bits: u32, carried_bits: u32) -> Self {
        Self { arithmetic: Arithmetic::new(bits), carried_bits }
    }
}

fn drop_radii(balls: &mut [Long]) {
    balls.iter_mut().for_each(|ball| *ball = ball.without_radius());
}

impl Domain for Fine {
    type Element = Long;

    const COST: usize = Arithmetic::<LIMBS>::COST;
    const ENCLOSES: bool = false;

    fn load(&self, _: Option<BinaryFormat>, source: Source, start: usize, out: &mut [Long]) {
        self.arithmetic.load(None, source, start, out);
        if let Some(finer) = source.carried.and_then(|carried| carried.precise.as_ref())
            && with_capacity!(self.carried_bits, N => finer.all().holds::<Precise<N>>())
        {
            let ball: fn(Slice<'_>, usize) -> &LongBall =
                with_capacity!(self.carried_bits, N => |all, i| &all.typed::<Precise<N>>()[i]);
            for (index, to) in out.iter_mut().enumerate() {
                *to = self.arithmetic.convert(ball(finer.all(), start + index));
            }
        }
        drop_radii(out);
    }

    fn constant(&self, _: Option<BinaryFormat>, value: &Real) -> Long {
        self.arithmetic.real(value).without_radius()
    }

    fn map(&self, op: Elementwise, site: &Site, args: &[&[Long]], out: &mut [Long]) {
        self.arithmetic.map(op, site, args, out);
        drop_radii(out);
    }

    fn matmul(&self, _: Option<BinaryFormat>, [a, b]: [Factor<Long>; 2], out: &mut [Long]) {
        self.arithmetic.product(a, b, out);
        drop_radii(out);
    }
}

impl Reference for Fine {
    fn lifted<T>(args: Operands, f: impl FnOnce(Operands<Long>) -> T) -> T {
        let lift = |arg: &&[f64]| Buffer::collect(arg.len(), arg.iter().map(|&x| x.into()));
        let args: Vec<Buffer<Long>> = args.iter().map(lift).collect();
        f(&args.iter().map(|arg| &arg[..]).collect::<Vec<_>>())
    }

    fn rounded(exact: Shared<Long>) -> Shared<f64> {
        Arc::new(Buffer::collect(exact.len(), exact.iter().map(|x| x.to_ball().mid)))
    }

    fn error(computed: f64, exact: &Long) -> f64 {
        0.0 - exact.offset_from(computed).mid
    }
}
