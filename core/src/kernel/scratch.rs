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
    let line = CACHE_LINE / size_of::<T>();
    let lens = lens.map(|len| len.next_multiple_of(line));
    let bytes = (line + lens.iter().sum::<usize>()) * size_of::<T>();

    let mut words = IDLE.with_borrow_mut(Vec::pop).unwrap_or_default();
    words.resize(words.len().max(bytes / size_of::<u64>()), 0);
    let misalignment = words.as_ptr().addr() % CACHE_LINE / size_of::<T>();
    let mut rest = &mut bytemuck::cast_slice_mut(&mut words)[line - misalignment..];
    f(lens.map(|len| rest.split_off_mut(..len).expect("the buffers were counted above")));
    IDLE.with_borrow_mut(|idle| idle.push(words));
}
