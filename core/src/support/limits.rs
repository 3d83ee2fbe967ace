//! How much memory and precision one call may use.

use std::cell::Cell;

use crate::support::error::{Error, Result};

thread_local! {
    static CURRENT: Cell<Limits> = const { Cell::new(Limits::DEFAULT) };
}

/// The limits on each call that this thread makes.
///
/// ```
/// use ulpine::Limits;
///
/// let small = Limits { memory: 1 << 30, ..Limits::default() };
/// assert_eq!(small.apply(Limits::current), small);
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Limits {
    /// The most bytes of tensors that an evaluation may hold at once; 16 GiB by default.
    ///
    /// That includes the model's weights and inputs. An evaluation that would need more is refused before it starts.
    pub memory: u64,
    /// The most bits that enclosures are raised to; 4,096 by default, which is also the most there
    /// is. It counts in whole multiples of 64, and with less they stay in f64.
    pub bits: u32,
}

impl Limits {
    const DEFAULT: Self = Self { memory: 16 << 30, bits: 4096 };

    /// The limits in force.
    pub fn current() -> Self {
        CURRENT.get()
    }

    /// Runs `body` with these limits in force.
    pub fn apply<T>(self, body: impl FnOnce() -> T) -> T {
        struct Restore(Limits);

        impl Drop for Restore {
            fn drop(&mut self) {
                CURRENT.set(self.0);
            }
        }
        let _outer =
            Restore(CURRENT.replace(Self { bits: self.bits.min(Self::DEFAULT.bits), ..self }));
        body()
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self::DEFAULT
    }
}

/// Refuses work that would hold `needed` bytes, if that is over the limit.
pub(crate) fn check_memory(needed: u64) -> Result<()> {
    let limit = Limits::current().memory;
    if needed > limit { Err(Error::Memory { needed, limit }) } else { Ok(()) }
}

/// Runs `work` within what is left of the memory limit, while the caller holds `held` bytes.
pub(crate) fn reserving<T>(held: u64, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let all = Limits::current();
    check_memory(held)?;
    Limits { memory: all.memory - held, ..all }.apply(work).map_err(|error| match error {
        Error::Memory { needed, .. } => {
            Error::Memory { needed: needed.saturating_add(held), limit: all.memory }
        }
        error => error,
    })
}
