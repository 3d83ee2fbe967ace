//! The ways to cut a tensor into regions, and sums over each region.

use std::ops::Range;

use crate::backends::judge::evidence::Statistic;
use crate::kernel::vectorized;

/// Kernels work on tiles of this side, or of a multiple of it.
const TILE: usize = 16;

/// One way to cut a tensor.
pub(super) struct Partition {
    pub statistic: Statistic,
    /// A region's length along each axis.
    extent: Vec<usize>,
    /// The number of elements in each region. The last ones along an axis may be short.
    pub lengths: Vec<f32>,
}

/// The whole tensor, its rows and columns along each axis, and its tiles. No two are the same, and
/// none has single elements.
pub(super) struct Partitions {
    dims: Vec<usize>,
    pub all: Vec<Partition>,
}

impl Partitions {
    pub fn new(dims: &[usize]) -> Self {
        let (rank, whole) = (dims.len(), usize::MAX);
        let extent = |length: &dyn Fn(usize) -> usize| {
            Vec::from_iter((0..rank).map(|axis| length(axis).min(dims[axis])))
        };
        let rows =
            (1..rank).map(|k| (Statistic::Row, extent(&|at| if at < k { 1 } else { whole })));
        let columns =
            (1..rank).map(|k| (Statistic::Column, extent(&|at| if at == k { 1 } else { whole })));
        let tiles = (Statistic::Tile, extent(&|at| if at + 2 < rank { 1 } else { TILE }));
        let mut all: Vec<Partition> = Vec::new();
        for (statistic, extent) in [(Statistic::Tensor, dims.to_vec())]
            .into_iter()
            .chain(rows)
            .chain(columns)
            .chain([tiles])
        {
            if extent.iter().any(|&length| length > 1) && all.iter().all(|own| own.extent != extent)
            {
                all.push(Partition { statistic, lengths: lengths(dims, &extent), extent });
            }
        }
        Self { dims: dims.into(), all }
    }

    /// The positions along each axis of region `index` of `partition`, or of that element.
    pub fn region(&self, partition: Option<&Partition>, mut index: usize) -> Vec<Range<usize>> {
        let mut region = vec![0..0; self.dims.len()];
        for (axis, (range, &all)) in region.iter_mut().zip(&self.dims).enumerate().rev() {
            let own = partition.map_or(1, |partition| partition.extent[axis]);
            let start = index % all.div_ceil(own) * own;
            (*range, index) = (start..all.min(start + own), index / all.div_ceil(own));
        }
        region
    }

    /// For each partition, the sum of `a`·`b` over each region.
    pub fn sums(&self, a: &[f32], b: &[f32]) -> Vec<Vec<f32>> {
        let mut all = Vec::from_iter(self.all.iter().map(|own| vec![0.0; own.lengths.len()]));
        let Some((&width, leading)) = self.dims.split_last() else { return all };
        let (mut products, mut position) = (vec![0.0; width], vec![0; leading.len()]);
        let mut pieces = vec![0.0; width.div_ceil(TILE)];
        vectorized(
            #[inline(always)]
            || {
                for (a, b) in a.chunks(width).zip(b.chunks(width)) {
                    let total = multiply_in_pieces([a, b], &mut products, &mut pieces);
                    for (partition, sums) in self.all.iter().zip(&mut all) {
                        let parts = match partition.extent[leading.len()] {
                            own if own == width => std::slice::from_ref(&total),
                            1 => &products[..],
                            _ => &pieces[..],
                        };
                        let first = partition.line(leading, &position) * parts.len();
                        for (sum, part) in sums[first..].iter_mut().zip(parts) {
                            *sum += part;
                        }
                    }
                    advance(&mut position, leading);
                }
            },
        );
        all
    }
}

impl Partition {
    /// The index, along the `leading` axes, of the regions that the row at `position` is in.
    fn line(&self, leading: &[usize], position: &[usize]) -> usize {
        let along = position.iter().zip(leading).zip(&self.extent);
        along.fold(0, |line, ((&at, &all), &own)| match own {
            _ if own == all => line,
            1 => line * all + at,
            _ => line * all.div_ceil(TILE) + at / TILE,
        })
    }
}

fn lengths(dims: &[usize], extent: &[usize]) -> Vec<f32> {
    dims.iter().zip(extent).fold(vec![1.0], |outer, (&all, &own)| {
        let along = || (0..all).step_by(own).map(move |start| own.min(all - start) as f32);
        outer.into_iter().flat_map(|outer| along().map(move |length| outer * length)).collect()
    })
}

fn advance(position: &mut [usize], dims: &[usize]) {
    for (at, &all) in position.iter_mut().zip(dims).rev() {
        *at = if *at + 1 < all { *at + 1 } else { 0 };
        if *at > 0 {
            return;
        }
    }
}

/// Fills `products` with those of `a` and `b`, and `pieces` with their sums by tile. Gives their total.
#[inline(always)]
fn multiply_in_pieces([a, b]: [&[f32]; 2], products: &mut [f32], pieces: &mut [f32]) -> f32 {
    for (product, (a, b)) in products.iter_mut().zip(a.iter().zip(b)) {
        *product = a * b;
    }
    let (whole, rest) = products.as_chunks::<TILE>();
    for (piece, tile) in pieces.iter_mut().zip(whole) {
        let quarter = |k: usize| (tile[k] + tile[k + 4]) + (tile[k + 8] + tile[k + 12]);
        *piece = (quarter(0) + quarter(2)) + (quarter(1) + quarter(3));
    }
    pieces[whole.len()..].fill(rest.iter().sum());
    pieces.iter().sum()
}
