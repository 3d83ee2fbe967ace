//! The domain of dependence: each element is the set of marked elements that it comes from.

use crate::execution::{Domain, Site, Source};
use crate::graph::Elementwise;
use crate::kernel::Matrix;
use crate::numbers::float::BinaryFormat;
use crate::numbers::precise::Factor;
use crate::numbers::real::Real;

/// An element has one bit for each mark.
pub(super) struct Marks;

impl Domain for Marks {
    type Element = u64;

    const COST: usize = 4;
    const ENCLOSES: bool = false;

    fn load(&self, _: Option<BinaryFormat>, _: Source, _: usize, out: &mut [u64]) {
        out.fill(0);
    }

    fn constant(&self, _: Option<BinaryFormat>, _: &Real) -> u64 {
        0
    }

    fn map(&self, _: Elementwise, _: &Site, args: &[&[u64]], out: &mut [u64]) {
        for (i, out) in out.iter_mut().enumerate() {
            *out = union(args.iter().map(|arg| arg[i.min(arg.len() - 1)]));
        }
    }

    fn matmul(&self, _: Option<BinaryFormat>, [a, b]: [Factor<u64>; 2], out: &mut [u64]) {
        let (a, b) = (a.elements(), b.elements());
        let of_row = |m: Matrix<u64>, row| union((0..m.cols).map(|k| *m.at(row, k)));
        let columns: Vec<u64> = (0..b.cols).map(|col| of_row(b.transposed(), col)).collect();
        for (row, out) in out.chunks_mut(b.cols).enumerate() {
            let own = of_row(a, row);
            out.iter_mut().zip(&columns).for_each(|(out, column)| *out = own | column);
        }
    }
}

fn union(marks: impl Iterator<Item = u64>) -> u64 {
    marks.fold(0, |all, own| all | own)
}
