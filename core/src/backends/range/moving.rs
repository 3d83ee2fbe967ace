//! Lends the interpreter's layout and its tree of additions to spans and to sums.

use crate::execution::{Domain, Site, Source};
use crate::graph::Elementwise;
use crate::numbers::data::Element;
use crate::numbers::float::BinaryFormat;
use crate::numbers::precise::Factor;
use crate::numbers::real::Real;

/// A domain for the nodes that only move elements or fold them pairwise.
pub(super) struct Moving<'a, E> {
    pub fold: &'a (dyn Fn(Elementwise, &E, &E) -> E + Sync),
    /// An element that is exactly this number.
    pub exactly: fn(f64) -> E,
}

impl<E: Element> Domain for Moving<'_, E> {
    type Element = E;

    const COST: usize = 400;
    const ENCLOSES: bool = false;

    fn constant(&self, _: Option<BinaryFormat>, truth: &Real) -> E {
        (self.exactly)(truth.to_f64())
    }

    fn map(&self, op: Elementwise, _: &Site, args: &[&[E]], out: &mut [E]) {
        let pairs = args[0].iter().zip(args[1]);
        out.iter_mut().zip(pairs).for_each(|(out, (a, b))| *out = (self.fold)(op, a, b));
    }

    fn load(&self, _: Option<BinaryFormat>, _: Source, _: usize, _: &mut [E]) {
        unreachable!("the walk loads sources itself")
    }

    fn matmul(&self, _: Option<BinaryFormat>, _: [Factor<E>; 2], _: &mut [E]) {
        unreachable!("products have a rule of their own")
    }
}
