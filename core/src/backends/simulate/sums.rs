//! Sums, in a style's order.

use std::ops::Range;

use super::rounding::Rounder;
use super::style::{Grouping, Style};
use crate::graph::primitive::window::Lines;
use crate::graph::{NodeId, Window};
use crate::kernel::{Slice, SliceMut};
use crate::numbers::data::{Buffer, update_with};

/// The terms that PyTorch's losses add in turn.
const CASCADE: usize = 16;

/// Adds up the sums of the node `id`.
pub(super) struct Adder<'a> {
    pub style: &'a Style<'a>,
    pub id: NodeId,
    pub rounder: Rounder,
    /// Whether it adds short blocks in a tree whatever the style, as a loss in 16 bits is added.
    pub cascades: bool,
}

impl Adder<'_> {
    pub fn reduce(&self, terms: &[f64], dims: &[usize], axes: &Range<usize>) -> Buffer<f64> {
        let count: usize = dims[axes.clone()].iter().product();
        let inner: usize = dims[axes.end..].iter().product();
        self.sums(count, terms.len() / count, |term, row| {
            let runs = terms[term * inner..].chunks(count * inner);
            row.chunks_mut(inner).zip(runs).for_each(|(to, run)| to.copy_from_slice(&run[..inner]));
        })
    }

    /// The result has the shape `dims`.
    pub fn fold(&self, seen: &[f64], window: Window, dims: &[usize]) -> Buffer<f64> {
        let lines = Lines::new(window, dims);
        self.sums(window.taps, dims.iter().product(), |tap, row| {
            for (block, whole) in row.chunks_mut(lines.whole_size()).enumerate() {
                let seen = Slice::new(&seen[(block * window.taps + tap) * lines.tap_size()..]);
                lines.spread(seen, tap, Slice::new(&[0.0]), SliceMut::new(whole));
            }
        })
    }

    /// The result has the shape `dims`.
    pub fn scatter(&self, rows: &[f64], indices: &[i64], dims: &[usize]) -> Buffer<f64> {
        let (outer, length, inner) = (dims[0], dims[1], dims[2]);
        let mut out = Buffer::collect(outer * length * inner, std::iter::repeat(0.0));
        let mut order: Vec<usize> = (0..indices.len()).collect();
        order.sort_by_key(|&row| indices[row]);
        for same in order.chunk_by(|&a, &b| indices[a] == indices[b]) {
            let sums = self.sums(same.len(), outer * inner, |term, row| {
                let runs = rows[same[term] * inner..].chunks(indices.len() * inner);
                let pairs = row.chunks_mut(inner).zip(runs);
                pairs.for_each(|(to, run)| to.copy_from_slice(&run[..inner]));
            });
            let targets = out[indices[same[0]] as usize * inner..].chunks_mut(length * inner);
            targets.zip(sums.chunks(inner)).for_each(|(to, sum)| to[..inner].copy_from_slice(sum));
        }
        out
    }

    /// `width` sums of `count` terms. `fetch` writes one term of each.
    fn sums(&self, count: usize, width: usize, fetch: impl Fn(usize, &mut [f64])) -> Buffer<f64> {
        let Grouping { terms, block, is_tree } = self.style.grouping(self.id, count, false);
        let (block, is_tree) = if self.cascades { (CASCADE, true) } else { (block, is_tree) };
        let mut left = count.div_ceil(block);
        let (mut parts, mut next) = (Buffer::scratch(left * width), Buffer::scratch(width));
        for (part, terms) in parts.chunks_mut(width).zip(terms.chunks(block)) {
            fetch(terms[0], part);
            for &term in &terms[1..] {
                fetch(term, &mut next);
                add_to(part, &next, self.rounder);
            }
        }
        // Folding the second half onto the first is Ulpine's own tree.
        while is_tree && left > 1 {
            let (kept, folded) = parts[..left * width].split_at_mut(left.div_ceil(2) * width);
            add_to(kept, folded, self.rounder);
            left = left.div_ceil(2);
        }
        let (total, rest) = parts[..left * width].split_at_mut(width);
        rest.chunks(width).for_each(|part| add_to(total, part, self.rounder));
        Buffer::mapped(total, |&x| x)
    }
}

/// f64 has over twice the bits of any other format, so rounding its sum is rounding once.
pub(super) fn add_to(sums: &mut [f64], terms: &[f64], rounder: Rounder) {
    update_with(
        sums,
        terms,
        #[inline(always)]
        move |sum, term| rounder.nearest(sum + term),
    );
}

/// The running sums of each `length` terms, from the first term on or in `reverse`.
pub(super) fn in_turn(
    terms: &[f64],
    length: usize,
    reverse: bool,
    rounder: Rounder,
) -> Buffer<f64> {
    let mut sums = Buffer::mapped(terms, |&x| x);
    for row in sums.chunks_mut(length) {
        let place = |step: usize| if reverse { length - 1 - step } else { step };
        for step in 1..length {
            row[place(step)] = rounder.nearest(row[place(step - 1)] + row[place(step)]);
        }
    }
    sums
}
