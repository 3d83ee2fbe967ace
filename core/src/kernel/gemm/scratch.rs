//! Each thread's packing buffers, kept so that a product allocates nothing in the steady state.

use std::cell::Cell;

use super::Element;

/// In bytes.
pub(super) const CACHE_LINE: usize = 64;

thread_local! {
    static WORDS: Cell<Vec<u64>> = const { Cell::new(Vec::new()) };
}

/// Lends `f` buffers of the given lengths, with stale contents, each starting on a cache line.
pub(super) fn with_buffers<T: Element, const N: usize>(
    lens: [usize; N],
    f: impl FnOnce([&mut [T]; N]),
) {
    let line = CACHE_LINE / size_of::<T>();
    let lens = lens.map(|len| len.next_multiple_of(line));
    let bytes = (line + lens.iter().sum::<usize>()) * size_of::<T>();

    // The memory is taken rather than borrowed, so a nested call would simply get its own.
    let mut words = WORDS.take();
    words.resize(words.len().max(bytes / size_of::<u64>()), 0);
    let misalignment = words.as_ptr().addr() % CACHE_LINE / size_of::<T>();
    let mut rest = &mut bytemuck::cast_slice_mut(&mut words)[line - misalignment..];
    f(lens.map(|len| rest.split_off_mut(..len).expect("the buffers were counted above")));
    WORDS.set(words);
}
