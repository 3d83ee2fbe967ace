//! Decides when a loop is worth sharing among threads.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

/// Handing a part to a worker that is awake takes a few microseconds. This lasts about ten.
const MIN_WORK_PER_PART: usize = 30_000;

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

/// Calls `body`, on a thread of the pool if its `work` is worth sharing.
///
/// Such a thread stays awake while it waits for its helpers. Any other would sleep after each loop.
pub(crate) fn in_pool<R: Send>(work: usize, body: &mut (dyn FnMut() -> R + Send)) -> R {
    if worth_splitting(work) > 1 { rayon::scope(|_| body()) } else { body() }
}

/// Calls `work` with each number below `count`, each on a thread of its own if there are several.
pub(crate) fn for_each_part(count: usize, work: &(dyn Fn(usize) + Sync)) {
    if count <= 1 {
        return (0..count).for_each(work);
    }
    // The caller comes first, and takes the first part as it does of a matrix product. So a thread
    // finds in its own cache what the last loop made.
    let taken = AtomicUsize::new(0);
    let next = || work(taken.fetch_add(1, Relaxed));
    rayon::in_place_scope(|scope| {
        (1..count).for_each(|_| scope.spawn(|_| next()));
        next();
    });
}

/// [`for_each_part`] for parts that own something.
pub(crate) fn share_out<J: Send>(mut jobs: Vec<J>, work: impl Fn(J) + Sync) {
    jobs.reverse();
    let (count, jobs) = (jobs.len(), Mutex::new(jobs));
    for_each_part(count, &|_| {
        let job = jobs.lock().unwrap_or_else(PoisonError::into_inner).pop();
        work(job.expect("there is a job for each part"));
    });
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
