//! Tests the size of the standardised errors in each region of a tensor, from the whole to one element.

use std::ops::Range;

use super::limits::Limits;
use crate::judge::evidence::{Statistic, Test};
use crate::kernel::vectorized;

/// Kernels work on tiles of this side, or of a multiple of it.
const TILE: usize = 16;

/// One way to cut a tensor into regions.
struct Partition {
    statistic: Statistic,
    /// A region's length along each axis.
    extent: Vec<usize>,
    /// For each region, the sum over the runs of its root mean square, and of the square of that.
    seen: Vec<[f32; 2]>,
}

/// The regions of one tensor, and their errors in sound runs.
pub(super) struct Regions {
    dims: Vec<usize>,
    partitions: Vec<Partition>,
    runs: usize,
}

impl Regions {
    pub fn new(dims: &[usize]) -> Self {
        let rank = dims.len();
        let extent = |length: &dyn Fn(usize) -> usize| {
            Vec::from_iter((0..rank).map(|axis| length(axis).min(dims[axis])))
        };
        let all = usize::MAX;
        let blocks =
            (1..rank).map(|k| (Statistic::Row, extent(&|at| if at < k { 1 } else { all })));
        let slices =
            (1..rank).map(|k| (Statistic::Column, extent(&|at| if at == k { 1 } else { all })));
        let tiles = (Statistic::Tile, extent(&|at| if at + 2 < rank { 1 } else { TILE }));
        let mut partitions: Vec<Partition> = Vec::new();
        for (statistic, extent) in [(Statistic::Tensor, dims.to_vec())]
            .into_iter()
            .chain(blocks)
            .chain(slices)
            .chain([tiles])
        {
            let is_element = extent.iter().all(|&length| length == 1);
            if !is_element && partitions.iter().all(|own| own.extent != extent) {
                let count = dims.iter().zip(&extent).map(|(all, own)| all.div_ceil(*own)).product();
                partitions.push(Partition { statistic, extent, seen: vec![[0.0; 2]; count] });
            }
        }
        Self { dims: dims.into(), partitions, runs: 0 }
    }

    /// Takes in the standardised errors of a sound run.
    pub fn see(&mut self, scores: &[f32]) {
        self.runs += 1;
        let sizes = self.sizes(scores);
        for (partition, sizes) in self.partitions.iter_mut().zip(sizes) {
            for ([sum, squares], size) in partition.seen.iter_mut().zip(sizes) {
                (*sum, *squares) = (*sum + size, *squares + size * size);
            }
        }
    }

    /// For each partition, its worst region in `scores`, and last the `worst` element. A judgement
    /// tests so many `tensors`.
    pub fn test(
        &self,
        scores: &[f32],
        worst: usize,
        (limits, tensors): (Limits, usize),
    ) -> Vec<Test> {
        let kinds = tensors * (self.partitions.len() + 1);
        let of_partition = |(partition, sizes): (&Partition, Vec<f32>)| {
            let limit = limits.of_sizes(kinds * sizes.len());
            let runs = self.runs as f64;
            let variance = |&[sum, squares]: &[f32; 2]| {
                (f64::from(squares) - f64::from(sum).powi(2) / runs).max(0.0) / (runs - 1.0)
            };
            let pooled = partition.seen.iter().map(variance).sum::<f64>() / sizes.len() as f64;
            let each = sizes.iter().zip(&partition.seen).zip(self.lengths(&partition.extent));
            let tests = each.map(|((&size, seen), length)| {
                let spread = variance(seen).max(pooled).max(independent_variance(length)).sqrt();
                (f64::from(size), limit(spread))
            });
            let (index, (score, limit)) = (tests.enumerate())
                .max_by(|(_, a), (_, b)| (a.0 / a.1).total_cmp(&(b.0 / b.1)))
                .expect("a tensor has elements");
            let region = self.region(&partition.extent, index);
            Test { statistic: partition.statistic, region, score, limit }
        };
        let element = Test {
            statistic: Statistic::Element,
            region: self.region(&vec![1; self.dims.len()], worst),
            score: scores[worst].abs().into(),
            limit: limits.of_sizes(kinds * scores.len())(independent_variance(1.0).sqrt()),
        };
        self.partitions.iter().zip(self.sizes(scores)).map(of_partition).chain([element]).collect()
    }

    fn region(&self, extent: &[usize], mut index: usize) -> Vec<Range<usize>> {
        let mut region = vec![0..0; extent.len()];
        for ((range, &own), &all) in region.iter_mut().zip(extent).zip(&self.dims).rev() {
            let start = index % all.div_ceil(own) * own;
            (*range, index) = (start..all.min(start + own), index / all.div_ceil(own));
        }
        region
    }

    /// The number of elements in each region. The last ones along an axis may be short.
    fn lengths(&self, extent: &[usize]) -> Vec<f32> {
        self.dims.iter().zip(extent).fold(vec![1.0], |outer, (&all, &own)| {
            let along = || (0..all).step_by(own).map(move |start| own.min(all - start) as f32);
            outer.into_iter().flat_map(|outer| along().map(move |length| outer * length)).collect()
        })
    }

    /// For each partition, the root mean square of `scores` in each region.
    fn sizes(&self, scores: &[f32]) -> Vec<Vec<f32>> {
        let Some((&width, leading)) = self.dims.split_last() else { return Vec::new() };
        let mut all: Vec<Vec<f32>> =
            self.partitions.iter().map(|own| vec![0.0; own.seen.len()]).collect();
        let (mut squares, mut position) = (vec![0.0; width], vec![0; leading.len()]);
        let mut pieces = vec![0.0; width.div_ceil(TILE)];
        for row in scores.chunks(width) {
            let total = square_in_pieces(row, &mut squares, &mut pieces);
            for (partition, sums) in self.partitions.iter().zip(&mut all) {
                let along = position.iter().zip(leading).zip(&partition.extent);
                let line =
                    along.fold(0, |line, ((at, all), own)| line * all.div_ceil(*own) + at / own);
                let parts = match partition.extent[leading.len()] {
                    own if own == width => std::slice::from_ref(&total),
                    1 => &squares[..],
                    _ => &pieces[..],
                };
                sums[line * parts.len()..]
                    .iter_mut()
                    .zip(parts)
                    .for_each(|(sum, part)| *sum += part);
            }
            for (at, &all) in position.iter_mut().zip(leading).rev() {
                *at = (*at + 1) % all;
                if *at > 0 {
                    break;
                }
            }
        }
        for (partition, sums) in self.partitions.iter().zip(&mut all) {
            let lengths = self.lengths(&partition.extent);
            sums.iter_mut().zip(lengths).for_each(|(sum, length)| *sum = (*sum / length).sqrt());
        }
        all
    }
}

/// Of the root mean square of `count` independent scores. Normal numbers would have half of it, but
/// their deviations are estimates too.
fn independent_variance(count: f32) -> f64 {
    1.0 / f64::from(count)
}

/// Fills `squares` with those of `row`, and `pieces` with their sums by tile. Gives their total.
fn square_in_pieces(row: &[f32], squares: &mut [f32], pieces: &mut [f32]) -> f32 {
    vectorized(
        #[inline(always)]
        || {
            squares.iter_mut().zip(row).for_each(|(square, x)| *square = x * x);
            let (whole, rest) = squares.as_chunks::<TILE>();
            for (piece, tile) in pieces.iter_mut().zip(whole) {
                let quarters: [f32; 4] =
                    std::array::from_fn(|k| (tile[k] + tile[k + 4]) + (tile[k + 8] + tile[k + 12]));
                *piece = (quarters[0] + quarters[2]) + (quarters[1] + quarters[3]);
            }
            pieces[whole.len()..].fill(rest.iter().sum());
            pieces.iter().sum()
        },
    )
}
