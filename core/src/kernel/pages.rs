//! Asks the system for large pages, which take far less time to touch for the first time.

#![allow(unsafe_code)]

/// `len` copies of `value`.
#[inline]
pub(crate) fn in_large_pages<T: Clone>(value: T, len: usize) -> Vec<T> {
    let mut memory: Vec<T> = Vec::with_capacity(len);
    advise(memory.as_mut_ptr().cast(), len * size_of::<T>());
    memory.resize(len, value);
    memory
}

#[cfg(target_os = "linux")]
fn advise(start: *mut u8, bytes: usize) {
    use std::ffi::{c_int, c_void};

    const LARGE_PAGE: usize = 2 << 20;
    const MADV_HUGEPAGE: c_int = 14;
    unsafe extern "C" {
        fn madvise(start: *mut c_void, bytes: usize, advice: c_int) -> c_int;
    }
    let skipped = start.addr().wrapping_neg() % LARGE_PAGE;
    let whole = bytes.saturating_sub(skipped) / LARGE_PAGE * LARGE_PAGE;
    if whole > 0 {
        // SAFETY: these pages lie within the allocation, and the advice changes none of their
        // contents. A system that refuses it only stays slower.
        unsafe { madvise(start.wrapping_add(skipped).cast(), whole, MADV_HUGEPAGE) };
    }
}

#[cfg(not(target_os = "linux"))]
fn advise(_: *mut u8, _: usize) {}
