//! A count that `forward` keeps.

use ndarray::arr0;

use super::entry::{Entry, leaf};
use crate::graph::trace;
use crate::numbers::data::{Approx, Data};
use crate::program::Upkeep;

/// An integer that is saved with a model, such as the number of batches seen. It starts at 0.
#[derive(Clone)]
pub struct Counter {
    entry: Entry,
}

leaf!(Counter);

impl Default for Counter {
    fn default() -> Self {
        let upkeep = Upkeep::Buffer { nonnegative: true };
        Self { entry: Entry { stored: Approx::new(&arr0(0_i64)), upkeep } }
    }
}

impl Counter {
    /// The stored count. It changes only when a call that takes steps returns.
    pub fn count(&self) -> i64 {
        count(&self.entry)
    }

    /// In training mode, adds 1 if the step succeeds. In evaluation mode, does nothing.
    #[track_caller]
    pub fn increment(&self) {
        if let Some(source) = self.entry.source_in_training() {
            trace::with(|trace| trace.graph.effects.counted.push(source));
        }
    }
}

fn count(counter: &Entry) -> i64 {
    let Data::Int(count) = &counter.stored.data else { unreachable!("a counter holds an integer") };
    count[0]
}

impl Entry {
    /// Adds to the entry of a [`Counter`].
    pub(crate) fn count_up(&mut self, by: i64) {
        self.stored = Approx::new(&arr0(count(self).saturating_add(by)));
    }
}
