//! What a seed chooses, among all that a profile allows.

use rand::rngs::ChaCha8Rng;
use rand::seq::SliceRandom;
use rand::{Rng as _, SeedableRng};

use super::rounding::Rounder;
use crate::backends::profile::{Format, MultiplyAdd, Order, Profile, Underflow, image_size};
use crate::graph::{Graph, NodeId};
use crate::numbers::data::Shared;

#[derive(Clone, Copy)]
enum Pattern {
    LeftToRight,
    Reversed,
    Shuffled,
    Lanes,
    Blocks,
    Tree,
}

const PATTERNS: [Pattern; 6] = {
    use Pattern::*;
    [LeftToRight, Reversed, Shuffled, Lanes, Blocks, Tree]
};

/// How one sum is added up.
pub(super) struct Grouping {
    /// The terms, in the order in which they are taken.
    pub terms: Vec<usize>,
    /// This many at a time are added from left to right.
    pub block: usize,
    /// Whether the blocks' sums then meet in a tree, or from left to right.
    pub is_tree: bool,
}

/// How the parts of a matrix product's sums are rounded to the storage format.
#[derive(Clone, Copy)]
pub(super) struct Splitting {
    /// The terms in a part.
    pub terms: usize,
    /// Whether each part is added to the stored sum of those before it, or is stored by itself.
    pub in_place: bool,
    pub storage: Rounder,
}

/// The habits of one backend.
pub(super) struct Style<'a> {
    pub profile: &'a Profile,
    pub seed: u64,
    /// `None` draws one for each sum.
    pattern: Option<Pattern>,
    pub fuses: bool,
    flushes: bool,
    /// Whether a product's accumulator starts from the bias that is added to it.
    pub starts_from_bias: bool,
    /// Whether a truncating accumulator cuts both terms before it adds them.
    pub aligns: bool,
    pub takes_reciprocals: bool,
    /// Whether functions use up their stated accuracy, or are correctly rounded.
    pub has_function_errors: bool,
    /// Whether a built-in stores its products, what it saves for its backward pass, and the steps of
    /// a derivative.
    pub stores_inside: bool,
    /// Whether it takes the other formula where an operator has one.
    pub takes_other_formulas: bool,
    /// Whether it stores every partial sum that the profile lets it.
    stores_parts: bool,
    /// Whether it rounds after each operation on constants, if the profile lets it.
    pub has_stepwise_constants: bool,
}

impl<'a> Style<'a> {
    /// Any seven consecutive seeds have every pattern, and each habit both ways.
    pub fn new(profile: &'a Profile, seed: u64) -> Self {
        Self {
            profile,
            seed,
            pattern: PATTERNS.get((seed % 7) as usize).copied(),
            fuses: match profile.multiply_add {
                MultiplyAdd::Either => seed % 4 != 1,
                stated => stated == MultiplyAdd::Fused,
            },
            flushes: profile.underflow == Underflow::Flush && seed % 5 != 4,
            starts_from_bias: profile.order == Order::Any && seed % 4 == 1,
            aligns: seed % 3 == 2,
            takes_reciprocals: profile.algorithms.reciprocal && seed % 3 == 1,
            has_function_errors: seed % 2 == 1,
            stores_inside: seed % 4 >= 2,
            takes_other_formulas: profile.order != Order::Ulpine && !seed.is_multiple_of(8),
            stores_parts: seed % 4 == 3 || seed % 16 == 9,
            has_stepwise_constants: seed % 2 == 1,
        }
    }

    /// Whether every sum goes from left to right.
    pub fn adds_in_turn(&self) -> bool {
        match self.profile.order {
            Order::Any => matches!(self.pattern, Some(Pattern::LeftToRight)),
            order => order == Order::LeftToRight,
        }
    }

    pub fn rounder(&self, format: Format) -> Rounder {
        Rounder::new(format, self.flushes)
    }

    /// What each partial sum of `id` is rounded to, if that is the storage format.
    pub fn storage_of_parts(&self, graph: &Graph, id: NodeId) -> Option<Rounder> {
        self.profile.stored_part(graph, id).filter(|_| self.stores_parts)?;
        Some(self.rounder(self.profile.storage))
    }

    /// For the matrix product `id`, whose sums have `count` terms.
    pub fn splitting(&self, graph: &Graph, id: NodeId, count: usize) -> Option<Splitting> {
        // cuBLAS was seen to add up to this many in place.
        const USUAL_PARTS: usize = 16;
        let storage = self.storage_of_parts(graph, id)?;
        let shortest = self.profile.stored_part(graph, id)?;
        let usual = image_size(graph, id).unwrap_or(count.div_ceil(USUAL_PARTS));
        let terms = if self.seed % 16 == 3 { usual.max(shortest) } else { shortest };
        (terms < count).then_some(Splitting { terms, in_place: self.seed % 8 != 7, storage })
    }

    /// `values` in `format`.
    pub fn convert(&self, values: &[f64], format: Format) -> Shared<f64> {
        self.rounder(format).all(values)
    }

    /// For `count` terms of the node `id`.
    pub fn grouping(&self, id: NodeId, count: usize, is_product: bool) -> Grouping {
        let chain = Grouping { terms: (0..count).collect(), block: count, is_tree: false };
        match self.profile.order {
            Order::Ulpine if !is_product => Grouping { block: 1, is_tree: true, ..chain },
            Order::Ulpine | Order::LeftToRight => chain,
            Order::Any => self.regroup(id, chain),
        }
    }

    fn regroup(&self, id: NodeId, mut grouping: Grouping) -> Grouping {
        let mut rng = ChaCha8Rng::seed_from_u64(self.seed);
        rng.set_stream(id as u64);
        let [pattern, size] = [(); 2].map(|()| rng.next_u32() as usize);
        match self.pattern.unwrap_or(PATTERNS[pattern % PATTERNS.len()]) {
            Pattern::LeftToRight => {}
            Pattern::Reversed => grouping.terms.reverse(),
            Pattern::Shuffled => grouping.terms.shuffle(&mut rng),
            Pattern::Lanes => {
                let lanes = 4 << (size % 3);
                grouping.terms.sort_by_key(|term| term % lanes);
                (grouping.block, grouping.is_tree) = (grouping.block.div_ceil(lanes), true);
            }
            Pattern::Blocks => grouping.block = 8 << (size % 6),
            Pattern::Tree => (grouping.block, grouping.is_tree) = (1, true),
        }
        grouping
    }
}
