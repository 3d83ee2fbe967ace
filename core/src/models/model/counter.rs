//! A count that `forward` keeps.

use ndarray::arr0;

use super::Sizes;
use super::entry::{Entry, leaf};
use crate::graph::trace;
use crate::numbers::data::Approx;
use crate::program::Upkeep;
use crate::program::training::count_in;

/// An integer that is saved with a model, such as the number of batches seen. It starts at 0.
#[derive(Clone)]
pub struct Counter {
    entry: Entry,
}

leaf!(Counter);

impl Default for Counter {
    fn default() -> Self {
        let upkeep = Upkeep::Buffer { nonnegative: true };
        Self {
            entry: Entry {
                stored: Approx::new(&arr0(0_i64)),
                upkeep,
                axes: &[],
                sizes: Sizes::new(),
            },
        }
    }
}

impl Counter {
    /// The stored count. It changes only when a call that takes steps returns.
    pub fn count(&self) -> i64 {
        count_in(&self.entry.stored)
    }

    /// In training mode, adds 1 if the step succeeds. In evaluation mode, does nothing.
    #[track_caller]
    pub fn increment(&self) {
        if let Some(source) = self.entry.source_in_training() {
            trace::with(|trace| trace.graph.effects.counted.push(source));
        }
    }
}
