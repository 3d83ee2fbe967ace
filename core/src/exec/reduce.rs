//! Sums and maxima, as trees of the elementwise primitives.
//!
//! The tree depends only on the length n. While n > 1, with h = ⌈n/2⌉, element i becomes
//! x\[i\] ∘ x\[i + h\] for each i < n − h, and n becomes h. A term meets ⌈log₂ n⌉ roundings at most,
//! and each level is one vector loop.

use super::{Domain, Site};
use crate::data::Buffer;
use crate::graph::Elementwise;

/// Folds the middle axis of `input`, whose shape is \[any, `length`, `inner`\].
pub(super) fn fold<D: Domain>(
    domain: &D,
    (op, site): (Elementwise, &Site),
    input: &[D::Element],
    (length, inner): (usize, usize),
    out: &mut [D::Element],
) {
    let halve = |from: &[D::Element], to: &mut [D::Element]| {
        let (kept, folded) = from.split_at((from.len() / inner).div_ceil(2) * inner);
        let (paired, odd) = kept.split_at(folded.len());
        let (sums, rest) = to[..kept.len()].split_at_mut(folded.len());
        super::map(domain, op, site, &[paired, folded], sums);
        rest.clone_from_slice(odd);
        kept.len()
    };
    let half = length.div_ceil(2) * inner;
    let mut scratch = Buffer::scratch(2 * half);
    let (mut level, mut next) = scratch.split_at_mut(half);
    for (block, out) in input.chunks(length * inner).zip(out.chunks_mut(inner)) {
        let mut len = halve(block, level);
        while len > inner {
            len = halve(&level[..len], next);
            std::mem::swap(&mut level, &mut next);
        }
        out.clone_from_slice(&level[..inner]);
    }
}
