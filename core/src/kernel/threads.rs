//! Decides when a loop is worth sharing among threads.

/// Waking a sleeping worker takes some tens of microseconds, so a part must last about as long.
const MIN_WORK_PER_PART: usize = 100_000;

/// Into how many parts to split `work`, counted in operations of roughly one cycle each.
///
/// 1 means that the work should stay on this thread, which it always does in a pool of one.
pub(crate) fn worth_splitting(work: usize) -> usize {
    match work / MIN_WORK_PER_PART {
        // Asking rayon for its thread count would start the global pool.
        0 | 1 => 1,
        parts => parts.min(rayon::current_num_threads()),
    }
}
