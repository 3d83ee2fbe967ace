//! Decides when a loop is worth sharing among threads.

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

/// Calls `work` with each of `jobs`, each on a thread of its own if there are several.
pub(crate) fn share_out<J: Send>(mut jobs: Vec<J>, work: impl Fn(J) + Sync) {
    let count = jobs.len();
    if count <= 1 {
        return jobs.pop().into_iter().for_each(work);
    }
    // The caller comes first, and takes the first part as it does of a matrix product. So a thread
    // finds in its own cache what the last loop made.
    let jobs = Mutex::new(jobs.into_iter());
    repeat(count, &|| {
        let job = jobs.lock().unwrap_or_else(PoisonError::into_inner).next();
        job.into_iter().for_each(&work);
    });
}

/// Not generic, so that rayon's machinery is compiled once. The calling thread takes a share.
fn repeat(count: usize, work: &(dyn Fn() + Sync)) {
    rayon::in_place_scope(|scope| {
        (1..count).for_each(|_| scope.spawn(|_| work()));
        work();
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
