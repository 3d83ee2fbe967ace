//! Tensor memory that is reused from step to step.
//!
//! The allocator hands large blocks back to the system, and touching them again costs a page
//! fault for every 4 KiB: more than the arithmetic of an optimizer step.

use std::any::{Any, TypeId};
use std::collections::VecDeque;
use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use super::{Element, Signs};
use crate::kernel::{Slice, SliceMut, in_large_pages};

const CACHE_LINE: usize = 64;
const SMALLEST_POOLED_BYTES: usize = 16 << 10;
const POOL_BYTES: usize = 256 << 20;
const LENT_BYTES: usize = POOL_BYTES / 2;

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
    #[inline(never)]
    pub(crate) fn scratch(len: usize) -> Self {
        let slack = CACHE_LINE / size_of::<T>();
        let memory = if is_pooled::<T>(len + slack)
            && let Some(mut idle) =
                take_idle((len + slack) * size_of::<T>(), TypeId::of::<Vec<T>>())
        {
            std::mem::take(idle.downcast_mut().expect("it has that type"))
        } else {
            in_large_pages(T::default(), len + slack)
        };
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
        let mut items = items.into_iter();
        for to in &mut *buffer {
            let Some(item) = items.next() else { break };
            *to = item;
        }
        buffer
    }
}

#[inline(always)]
pub(crate) fn map_into<T, U>(from: &[T], out: &mut [U], f: impl Fn(&T) -> U) {
    crate::kernel::vectorized(
        #[inline(always)]
        move || {
            let (len, mut i) = (out.len().min(from.len()), 0);
            let (out, from) = (&mut out[..len], &from[..len]);
            while i < len {
                out[i] = f(&from[i]);
                i += 1;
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
    #[inline(never)]
    fn drop(&mut self) {
        if is_pooled::<T>(self.memory.len()) {
            let unused = self.memory.len() - self.len - CACHE_LINE / size_of::<T>();
            let sizes = [self.memory.len(), unused].map(|len| len * size_of::<T>());
            keep_idle(sizes, Box::new(std::mem::take(&mut self.memory)));
        }
    }
}

/// A [`Shared`] of any element type.
#[derive(Clone)]
pub(crate) struct AnyBuffer(Arc<dyn Elements>);

trait Elements: Any + Send + Sync {
    fn all(&self) -> Slice<'_>;
    fn all_mut(&mut self) -> SliceMut<'_>;
}

impl<T: Element> Elements for Buffer<T> {
    fn all(&self) -> Slice<'_> {
        Slice::new(self)
    }

    fn all_mut(&mut self) -> SliceMut<'_> {
        SliceMut::new(self)
    }
}

impl AnyBuffer {
    pub fn of<T: Element>(buffer: Buffer<T>) -> Self {
        Self(Arc::new(buffer))
    }

    pub fn shared<T: Element>(buffer: Shared<T>) -> Self {
        Self(buffer)
    }

    pub fn all(&self) -> Slice<'_> {
        self.0.all()
    }

    pub fn all_mut(&mut self) -> SliceMut<'_> {
        Arc::get_mut(&mut self.0).expect("a tensor is shared only once it is finished").all_mut()
    }

    /// Panics if the elements are of another type.
    pub fn typed<T: Element>(self) -> Shared<T> {
        let any: Arc<dyn Any + Send + Sync> = self.0;
        let Ok(typed) = any.downcast() else { panic!("a tensor has its domain's type") };
        typed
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
    /// The unused ends of the vectors that went to smaller tensors. They count as the pool's too.
    lent: usize,
}

fn pool() -> MutexGuard<'static, Pool> {
    static POOL: Mutex<Pool> = Mutex::new(Pool { idle: VecDeque::new(), bytes: 0, lent: 0 });
    POOL.lock().unwrap_or_else(PoisonError::into_inner)
}

fn take_idle(bytes: usize, kind: TypeId) -> Option<Box<dyn Any + Send>> {
    let fits = |idle: &Idle| idle.bytes == bytes && (*idle.memory).type_id() == kind;
    // Writing to what another core has cached is slow, so failing its own a thread takes the oldest.
    let (mut pool, thread) = (pool(), rayon::current_thread_index());
    let own = pool.idle.iter().rposition(|idle| idle.thread == thread && fits(idle));
    let found = own.or_else(|| pool.idle.iter().position(fits)).or_else(|| {
        let most = bytes + (3 * bytes).min(LENT_BYTES - pool.lent);
        let holds = |(_, idle): &(usize, &Idle)| {
            (bytes..=most).contains(&idle.bytes) && (*idle.memory).type_id() == kind
        };
        Some(pool.idle.iter().enumerate().filter(holds).min_by_key(|(_, idle)| idle.bytes)?.0)
    })?;
    let idle = pool.idle.remove(found)?;
    (pool.bytes, pool.lent) = (pool.bytes - idle.bytes, pool.lent + idle.bytes - bytes);
    Some(idle.memory)
}

/// Gives the idle memory back to the system, before work that has other elements.
pub(crate) fn empty_pool() {
    let mut pool = pool();
    pool.idle.clear();
    pool.bytes = 0;
}

fn keep_idle([bytes, unused]: [usize; 2], memory: Box<dyn Any + Send>) {
    let mut pool = pool();
    (pool.bytes, pool.lent) = (pool.bytes + bytes, pool.lent - unused);
    pool.idle.push_back(Idle { bytes, thread: rayon::current_thread_index(), memory });
    while pool.bytes + pool.lent > POOL_BYTES
        && let Some(oldest) = pool.idle.pop_front()
    {
        pool.bytes -= oldest.bytes;
    }
}
