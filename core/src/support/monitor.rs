//! Lets one thread watch and stop the work of another.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use crate::support::error::{Error, Result};

thread_local! {
    static CURRENT: RefCell<Option<Monitor>> = const { RefCell::new(None) };
}

/// A handle on the calls that some thread makes. Its clones are the same handle.
///
/// ```
/// use ulpine::{Error, Monitor, Options, Program};
///
/// # fn stop(program: Program) {
/// let monitor = Monitor::new();
/// monitor.stop(); // Usually on another thread.
/// let outcome = monitor.apply(|| program.run(&Options::default()));
/// assert!(matches!(outcome, Err(Error::Stopped)));
/// # }
/// ```
#[derive(Clone, Default, Debug)]
pub struct Monitor(Arc<State>);

#[derive(Default, Debug)]
struct State {
    is_stopped: AtomicBool,
    steps: AtomicU64,
}

impl Monitor {
    /// One that has seen no work yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Runs `body` under this monitor, which then takes the place of the progress bars.
    pub fn apply<T>(&self, body: impl FnOnce() -> T) -> T {
        struct Restore(Option<Monitor>);

        impl Drop for Restore {
            fn drop(&mut self) {
                CURRENT.set(self.0.take());
            }
        }
        let _outer = Restore(CURRENT.replace(Some(self.clone())));
        body()
    }

    /// Makes each call under it end with [`Error::Stopped`], once its current operation is done.
    pub fn stop(&self) {
        self.0.is_stopped.store(true, Relaxed);
    }

    /// How many operations on tensors have been done under it.
    pub fn steps(&self) -> u64 {
        self.0.steps.load(Relaxed)
    }

    pub(crate) fn current() -> Option<Self> {
        CURRENT.with_borrow(Clone::clone)
    }

    pub(crate) fn count_step(&self) -> Result<()> {
        self.0.steps.fetch_add(1, Relaxed);
        if self.0.is_stopped.load(Relaxed) { Err(Error::Stopped) } else { Ok(()) }
    }
}
