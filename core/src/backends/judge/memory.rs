//! The memory that a verdict takes, beside that of the evaluations which it makes.

use super::question::{Question, is_comparison};
use crate::graph::Op;
use crate::support::error::Result;
use crate::support::limits::check_memory;

/// For each element of a result: the candidate's value (4), its bound (8) and its exact ball (16);
/// the centre, the weights and the sum of squares of sound runs (28); one run (4); and five arrays
/// of scores and patterns (20).
const PER_RESULT: u64 = 80;
/// The largest result also has two arrays of f64 while it is worked on.
const PER_LARGEST: u64 = 16;
/// For each comparison: its exact difference (8) and outcome (4).
const PER_COMPARISON: u64 = 12;

impl Question {
    /// The bytes that the tests hold.
    pub(crate) fn held_bytes(&self) -> u64 {
        let results = || self.results.iter().map(|&id| self.graph[id].len() as u64);
        let needed = self.needed().into_iter().map(|id| &self.graph[id]);
        let compared: usize = needed.filter(|own| is_comparison(own)).map(|own| own.len()).sum();
        PER_RESULT * results().sum::<u64>()
            + PER_LARGEST * results().max().unwrap_or(0)
            + PER_COMPARISON * compared as u64
    }

    /// Refuses a trial that cannot fit, before the exact results are sought.
    ///
    /// A simulated run keeps an error beside each value, and both may be in f64. The search for a
    /// wrong scale takes a backward pass, which keeps about half of the values, in f32.
    pub(crate) fn check_room(&self) -> Result<()> {
        let (run, needed) = (self.run()?, self.needed().into_iter().map(|id| &self.graph[id]));
        let computed = needed.filter(|own| matches!(own.op, Op::Map(_) | Op::MatMul(_)));
        let kept = computed.map(|own| (own.len() * size_of::<f32>() / 2) as u64).sum::<u64>();
        let in_runs = run.memory(&self.results, size_of::<[f64; 2]>());
        check_memory(self.held_bytes() + in_runs + kept)
    }
}
