//! Sums and maxima, as trees of the elementwise primitives.
//!
//! The tree depends only on the length n. While n > 1, with h = ⌈n/2⌉, element i becomes
//! x\[i\] ∘ x\[i + h\] for each i < n − h, and n becomes h. A term meets ⌈log₂ n⌉ roundings at most,
//! and each level is one vector loop.

use super::{Domain, Site};
use crate::graph::Elementwise;

/// A level shorter than this costs more to start than to run, so several rows share one loop.
const SHORT: usize = 16;
const ROWS_AT_ONCE: usize = 64;

pub(super) struct Tree<'a, D> {
    pub domain: &'a D,
    pub op: Elementwise,
    pub site: Site,
}

impl<D: Domain> Tree<'_, D> {
    /// How many results one call of [`Tree::fold`] should give.
    pub fn outputs_at_once(inner: usize) -> usize {
        if inner == 1 { ROWS_AT_ONCE } else { inner }
    }

    /// Folds `input`, of shape \[`length`, `inner`\], or \[rows, `length`\] if `inner` is 1.
    pub fn fold(
        &self,
        input: &[D::Element],
        length: usize,
        inner: usize,
        scratch: &mut Vec<D::Element>,
        out: &mut [D::Element],
    ) {
        let rows = out.len() / inner;
        let half = (length.div_ceil(2) * inner).max(SHORT * rows);
        scratch.resize(scratch.len().max(2 * half + SHORT * rows), D::Element::default());
        let (levels, columns) = scratch.split_at_mut(2 * half);
        if rows == 1 {
            return out.clone_from_slice(self.shrink(input, inner, inner, levels));
        }
        let mut left = 0;
        for (row, terms) in input.chunks(length).enumerate() {
            let terms = self.shrink(terms, 1, SHORT, levels);
            terms.iter().enumerate().for_each(|(i, x)| columns[i * rows + row] = x.clone());
            left = terms.len();
        }
        out.clone_from_slice(self.shrink(&columns[..left * rows], rows, rows, levels));
    }

    /// Halves `input`, whose terms are runs of `inner` elements, until it is at most `limit` long.
    fn shrink<'a>(
        &self,
        input: &'a [D::Element],
        inner: usize,
        limit: usize,
        levels: &'a mut [D::Element],
    ) -> &'a [D::Element] {
        if input.len() <= limit {
            return input;
        }
        let (mut level, mut next) = levels.split_at_mut(levels.len() / 2);
        let mut len = self.halve(input, inner, level);
        while len > limit {
            len = self.halve(&level[..len], inner, next);
            std::mem::swap(&mut level, &mut next);
        }
        &level[..len]
    }

    fn halve(&self, from: &[D::Element], inner: usize, to: &mut [D::Element]) -> usize {
        let (kept, folded) = from.split_at((from.len() / inner).div_ceil(2) * inner);
        let (paired, odd) = kept.split_at(folded.len());
        let (sums, rest) = to[..kept.len()].split_at_mut(folded.len());
        self.domain.map(self.op, &self.site, &[paired, folded], sums);
        rest.clone_from_slice(odd);
        kept.len()
    }
}
