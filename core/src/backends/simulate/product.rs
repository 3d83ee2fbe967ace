//! Matrix products, in a style's order.

use std::ops::Range;

use super::rounding::{Rounder, cut};
use super::style::{Grouping, Splitting, Style};
use super::sums::add_to;
use crate::backends::operations::terms_of;
use crate::backends::profile::Direction;
use crate::graph::{Graph, NodeId, Op};
use crate::kernel::{Accumulation, Matrix, gemm_f32, gemm_f64, vectorized};
use crate::numbers::data::Buffer;
use crate::numbers::float::BinaryFormat;

/// A product of more multiplications than this takes at least [`SHORTEST_BLOCK`] terms at a time.
const LARGE: usize = 1 << 16;
const SHORTEST_BLOCK: usize = 16;

pub(super) struct Product<'a> {
    style: &'a Style<'a>,
    rounder: Rounder,
    grouping: Grouping,
    splitting: Option<Splitting>,
    transpose: [bool; 2],
    rows: usize,
    cols: usize,
}

impl<'a> Product<'a> {
    pub fn new(graph: &Graph, id: NodeId, style: &'a Style, rounder: Rounder) -> Self {
        let node = &graph[id];
        let (&Op::MatMul(transpose), Some(count)) = (&node.op, terms_of(graph, id)) else {
            unreachable!("not a matrix product")
        };
        let (rows, cols) = (node.dims[node.dims.len() - 2], node.dims[node.dims.len() - 1]);
        let mut grouping = style.grouping(id, count, true);
        if node.len().saturating_mul(count) > LARGE {
            grouping.block = grouping.block.max(SHORTEST_BLOCK);
        }
        let splitting = style.splitting(graph, id, count);
        Self { style, rounder, grouping, splitting, transpose, rows, cols }
    }

    /// Each matrix of `a` times its partner in `b`, added to `start`.
    pub fn compute(&self, a: &[f64], b: &[f64], start: Option<&[f64]>) -> Buffer<f64> {
        let (count, size) = (self.grouping.terms.len(), self.rows * self.cols);
        let mut out = Buffer::scratch(a.len() / count * self.cols);
        let pairs = a.chunks(self.rows * count).zip(b.chunks(count * self.cols));
        for (index, ((a, b), out)) in pairs.zip(out.chunks_mut(size)).enumerate() {
            let a = self.by_terms(a, self.rows, self.transpose[0]);
            let b = self.by_terms(b, self.cols, !self.transpose[1]);
            let start = start.map(|all| &all[index * size..][..size]);
            match self.splitting {
                Some(splitting) => self.add_in_parts([&a, &b], splitting, start, out),
                None => self.add_up([&a, &b], 0..count, start, out),
            }
        }
        out
    }

    /// One row of `width` for each term, in the order in which they are taken.
    fn by_terms(&self, matrix: &[f64], width: usize, has_term_rows: bool) -> Buffer<f64> {
        let terms = &self.grouping.terms;
        let mut rows = Buffer::scratch(matrix.len());
        for (row, &term) in rows.chunks_mut(width).zip(terms) {
            if has_term_rows {
                row.copy_from_slice(&matrix[term * width..][..width]);
            } else {
                let column = matrix[term..].iter().step_by(terms.len());
                row.iter_mut().zip(column).for_each(|(to, &x)| *to = x);
            }
        }
        rows
    }

    fn add_in_parts(
        &self,
        factors: [&[f64]; 2],
        Splitting { terms, in_place, storage }: Splitting,
        start: Option<&[f64]>,
        out: &mut [f64],
    ) {
        let (count, mut part) = (self.grouping.terms.len(), Buffer::scratch(out.len()));
        self.add_up(factors, 0..terms, start, out);
        for first in (terms..count).step_by(terms) {
            self.add_up(factors, first..count.min(first + terms), None, &mut part);
            if in_place || first == terms {
                storage.in_place(out);
            }
            if !in_place {
                storage.in_place(&mut part);
            }
            add_to(out, &part, self.rounder);
        }
    }

    fn add_up(
        &self,
        factors: [&[f64]; 2],
        terms: Range<usize>,
        start: Option<&[f64]>,
        out: &mut [f64],
    ) {
        let Grouping { block, is_tree, .. } = self.grouping;
        if terms.len() <= block {
            let a = &factors[0][terms.start * self.rows..terms.end * self.rows];
            let b = &factors[1][terms.start * self.cols..terms.end * self.cols];
            return self.chain(a, b, start, out);
        }
        let step = if is_tree { terms.len().div_ceil(2 * block) * block } else { block };
        self.add_up(factors, terms.start..terms.start + step, start, out);
        let mut part = Buffer::scratch(out.len());
        for first in terms.clone().step_by(step).skip(1) {
            self.add_up(factors, first..terms.end.min(first + step), None, &mut part);
            add_to(out, &part, self.rounder);
        }
    }

    /// Adds the terms from left to right.
    fn chain(&self, a: &[f64], b: &[f64], start: Option<&[f64]>, out: &mut [f64]) {
        let (rounder, fuses) = (self.rounder, self.style.fuses);
        // Nearest is "more accurate than that", and is all that f64 can do.
        let truncates =
            self.style.profile.accumulation == Direction::TowardZero && rounder.binary.is_some();
        let is_gemm = fuses && !truncates && start.is_none();
        match start {
            Some(start) => out.copy_from_slice(start),
            None => out.fill(0.0),
        }
        let count = a.len() / self.rows;
        // Below f64, a product of two operands is exact in f64.
        let term = move |a: f64, b: f64| if fuses { a * b } else { rounder.nearest(a * b) };
        match rounder.binary {
            None if is_gemm => {
                let a = Matrix::row_major(a, count, self.rows).transposed();
                gemm_f64(a, Matrix::row_major(b, count, self.cols), out, Accumulation::Chain);
            }
            Some(BinaryFormat::F32) if !truncates && (is_gemm || !fuses) => {
                let [a, b, mut sums] = [a, b, out].map(|x| Buffer::mapped(x, |&x| x as f32));
                if is_gemm {
                    let a = Matrix::row_major(&a, count, self.rows).transposed();
                    let b = Matrix::row_major(&b, count, self.cols);
                    gemm_f32(a, b, &mut sums, Accumulation::Chain);
                } else {
                    self.each_term(&a, &b, &mut sums, |sum, a, b| sum + a * b);
                }
                out.iter_mut().zip(&*sums).for_each(|(to, &sum)| *to = sum.into());
            }
            _ if truncates && self.style.aligns => self.each_term(a, b, out, |sum, a, b| {
                let term = term(a, b);
                let place = rounder.ulp(sum.abs().max(term.abs()));
                rounder.truncate(cut(sum, place) + cut(term, place))
            }),
            _ if truncates => {
                self.each_term(a, b, out, |sum, a, b| rounder.truncate(sum + term(a, b)));
            }
            _ if !fuses => self.each_term(a, b, out, |sum, a, b| rounder.nearest(sum + term(a, b))),
            None => self.each_term(a, b, out, |sum, a, b| a.mul_add(b, sum)),
            Some(format) => self.each_term(a, b, out, |sum, a, b| {
                format.mul_add(a as f32, b as f32, sum as f32).into()
            }),
        }
        rounder.in_place(out);
    }

    #[inline(always)]
    fn each_term<T: Copy>(&self, a: &[T], b: &[T], out: &mut [T], step: impl Fn(T, T, T) -> T) {
        vectorized(
            #[inline(always)]
            move || {
                for (row, sums) in out.chunks_mut(self.cols).enumerate() {
                    for (&a, b) in a[row..].iter().step_by(self.rows).zip(b.chunks(self.cols)) {
                        sums.iter_mut().zip(b).for_each(|(sum, &b)| *sum = step(*sum, a, b));
                    }
                }
            },
        );
    }
}
