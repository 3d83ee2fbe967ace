//! Other runtimes: what they may do, ranges and certificates under that, and verdicts on their results.

pub mod certificate;
pub mod judge;
mod operations;
pub mod profile;
pub mod range;
pub mod simulate;
