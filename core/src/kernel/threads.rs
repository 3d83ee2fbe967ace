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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_are_limited_by_the_work_and_by_the_pool() {
        let parts = |threads, work| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            pool.install(|| worth_splitting(work))
        };
        assert_eq!(parts(4, 0), 1);
        assert_eq!(parts(4, 2 * MIN_WORK_PER_PART - 1), 1);
        assert_eq!(parts(4, 3 * MIN_WORK_PER_PART), 3);
        assert_eq!(parts(4, usize::MAX), 4);
        assert_eq!(parts(1, usize::MAX), 1);
    }
}
