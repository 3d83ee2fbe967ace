//! The limits on shapes, and on the work that an import does outside the graph.

use std::cell::Cell;

use super::Outcome;
use crate::support::limits::Limits;

pub(super) const MAX_RANK: usize = 32;
pub(super) const MAX_ELEMENTS: usize = 1 << 32;

/// The elements that any import may fold, and how many more for each that it was given.
const FOLDED: usize = 1 << 26;
const FOLDED_FOR_EACH_STORED: usize = 8;

thread_local! {
    /// The elements folded so far, and the most that may be.
    static SPENT: Cell<(usize, usize)> = const { Cell::new((0, 0)) };
}

/// Starts the count for a model whose initializers, constants and inputs have `stored` elements.
pub(super) fn begin(stored: usize) {
    let in_memory = Limits::current().memory / size_of::<i64>() as u64;
    let limit = stored.saturating_mul(FOLDED_FOR_EACH_STORED).saturating_add(FOLDED);
    SPENT.set((0, limit.min(in_memory.try_into().unwrap_or(usize::MAX))));
}

/// Counts a tensor of shape `dims` before it is made, and gives its number of elements.
pub(super) fn spend(dims: &[usize]) -> Outcome<usize> {
    let (len, (spent, limit)) = (count(dims)?, SPENT.get());
    if len > limit - spent {
        return Err(format!(
            "a constant of shape {dims:?} takes the folded elements over the limit of {limit}"
        ));
    }
    SPENT.set((spent + len, limit));
    Ok(len)
}

/// The elements of shape `dims`. No product of its lengths overflows, even if one of them is 0.
pub(super) fn count(dims: &[usize]) -> Outcome<usize> {
    check_rank(dims.len())?;
    match dims.iter().try_fold(1_usize, |count, &length| count.checked_mul(length.max(1))) {
        Some(..=MAX_ELEMENTS) => Ok(dims.iter().product()),
        _ => Err(format!("shape {dims:?} is over the limit of 2^32 elements")),
    }
}

pub(super) fn check_rank(rank: usize) -> Outcome<()> {
    if rank > MAX_RANK {
        return Err(format!("{rank} axes are over the limit of {MAX_RANK}"));
    }
    Ok(())
}

/// `lengths` as a shape within the limits.
pub(super) fn shape(lengths: &[i64]) -> Outcome<Vec<usize>> {
    check_rank(lengths.len())?;
    let dims: Result<Vec<usize>, _> = lengths.iter().map(|&length| length.try_into()).collect();
    let dims = dims.map_err(|_| format!("shape {lengths:?} has a negative length"))?;
    count(&dims).map(|_| dims)
}
