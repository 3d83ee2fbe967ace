//! Each thread's small buffers, kept so that a kernel allocates nothing in the steady state.

use std::cell::RefCell;

use bytemuck::Pod;

/// In bytes.
pub(super) const CACHE_LINE: usize = 64;

thread_local! {
    /// One block of memory for each level of nested calls.
    static IDLE: RefCell<Vec<Vec<u64>>> = const { RefCell::new(Vec::new()) };
}

/// Lends `f` buffers of the given lengths, with stale contents, each starting on a cache line.
pub(crate) fn with_buffers<T: Pod, const N: usize>(
    lens: [usize; N],
    f: impl FnOnce([&mut [T]; N]),
) {
    let mut words = idle_words();
    f(buffers(&mut words, lens));
    keep(words);
}

// These three are apart so that they are not compiled again for each `f`.
fn idle_words() -> Vec<u64> {
    IDLE.with_borrow_mut(Vec::pop).unwrap_or_default()
}

fn keep(words: Vec<u64>) {
    IDLE.with_borrow_mut(|idle| idle.push(words));
}

#[inline]
fn buffers<T: Pod, const N: usize>(words: &mut Vec<u64>, lens: [usize; N]) -> [&mut [T]; N] {
    let line = CACHE_LINE / size_of::<T>();
    let lens = lens.map(|len| len.next_multiple_of(line));
    let bytes = (line + lens.iter().sum::<usize>()) * size_of::<T>();

    words.resize(words.len().max(bytes / size_of::<u64>()), 0);
    let misalignment = words.as_ptr().addr() % CACHE_LINE / size_of::<T>();
    let mut rest = &mut bytemuck::cast_slice_mut(words)[line - misalignment..];
    lens.map(|len| rest.split_off_mut(..len).expect("the buffers were counted above"))
}
