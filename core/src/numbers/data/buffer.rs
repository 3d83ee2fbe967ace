//! Tensor memory that is reused from step to step.
//!
//! The allocator hands large blocks back to the system, and touching them again costs a page
//! fault for every 4 KiB: more than the arithmetic of an optimizer step.

use std::any::{Any, TypeId};
use std::collections::VecDeque;
use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use super::{Element, Signs};

const CACHE_LINE: usize = 64;
const SMALLEST_POOLED_BYTES: usize = 16 << 10;
const POOL_BYTES: usize = 256 << 20;

/// A finished tensor's elements.
pub type Shared<T> = Arc<Buffer<T>>;

/// A slice that starts on a cache line where it can, and goes back to a pool when dropped.
pub struct Buffer<T: Element> {
    memory: Vec<T>,
    start: usize,
    len: usize,
    /// Those of the elements, if they were looked for since the last write.
    pub(crate) signs: OnceLock<Signs>,
}

impl<T: Element> Buffer<T> {
    /// `len` elements of unspecified value, to be overwritten.
    pub(crate) fn scratch(len: usize) -> Self {
        let slack = CACHE_LINE / size_of::<T>();
        let reused = if is_pooled::<T>(len + slack) { pool().take(len + slack) } else { None };
        let memory = reused.unwrap_or_else(|| vec![T::default(); len + slack]);
        let start = memory.as_ptr().align_offset(CACHE_LINE).min(slack);
        Self { memory, start, len, signs: OnceLock::new() }
    }

    /// The image of `from` under `f`, in a loop that vectorises if `f` is inlined.
    #[inline(always)]
    pub(crate) fn mapped<U>(from: &[U], f: impl Fn(&U) -> T) -> Self {
        let mut buffer = Self::scratch(from.len());
        map_into(from, &mut buffer, f);
        buffer
    }

    /// The first `len` of `items`, which must have that many.
    pub(crate) fn collect(len: usize, items: impl IntoIterator<Item = T>) -> Self {
        let mut buffer = Self::scratch(len);
        buffer.iter_mut().zip(items).for_each(|(to, item)| *to = item);
        buffer
    }
}

#[inline(always)]
pub(crate) fn map_into<T, U>(from: &[T], out: &mut [U], f: impl Fn(&T) -> U) {
    crate::kernel::vectorized(
        #[inline(always)]
        move || {
            for (to, from) in out.iter_mut().zip(from) {
                *to = f(from);
            }
        },
    );
}

impl<T: Element> Deref for Buffer<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        &self.memory[self.start..][..self.len]
    }
}

impl<T: Element> DerefMut for Buffer<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        self.signs.take();
        &mut self.memory[self.start..][..self.len]
    }
}

impl<T: Element> Drop for Buffer<T> {
    fn drop(&mut self) {
        if is_pooled::<T>(self.memory.len()) {
            pool().put(size_of_val(&self.memory[..]), Box::new(std::mem::take(&mut self.memory)));
        }
    }
}

fn is_pooled<T>(len: usize) -> bool {
    !std::mem::needs_drop::<T>()
        && (SMALLEST_POOLED_BYTES..=POOL_BYTES).contains(&(len * size_of::<T>()))
}

struct Idle {
    bytes: usize,
    /// The thread of rayon's pool that dropped it, in whose cache it may be.
    thread: Option<usize>,
    memory: Box<dyn Any + Send>,
}

/// Idle vectors, the most recently used (and so the warmest) last.
struct Pool {
    idle: VecDeque<Idle>,
    bytes: usize,
}

fn pool() -> MutexGuard<'static, Pool> {
    static POOL: Mutex<Pool> = Mutex::new(Pool { idle: VecDeque::new(), bytes: 0 });
    POOL.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Pool {
    fn take<T: Element>(&mut self, len: usize) -> Option<Vec<T>> {
        let memory = self.take_any(len * size_of::<T>(), TypeId::of::<Vec<T>>())?;
        Some(*memory.downcast().ok()?)
    }

    fn take_any(&mut self, wanted: usize, kind: TypeId) -> Option<Box<dyn Any + Send>> {
        let fits = |idle: &Idle| idle.bytes == wanted && (*idle.memory).type_id() == kind;
        // Writing to what another core has cached is slow, so failing its own a thread takes the oldest.
        let thread = rayon::current_thread_index();
        let own = self.idle.iter().rposition(|idle| idle.thread == thread && fits(idle));
        let found = own.or_else(|| self.idle.iter().position(fits))?;
        self.bytes -= wanted;
        Some(self.idle.remove(found)?.memory)
    }

    fn put(&mut self, bytes: usize, memory: Box<dyn Any + Send>) {
        self.bytes += bytes;
        self.idle.push_back(Idle { bytes, thread: rayon::current_thread_index(), memory });
        while self.bytes > POOL_BYTES
            && let Some(oldest) = self.idle.pop_front()
        {
            self.bytes -= oldest.bytes;
        }
    }
}
