//! Says where an error came from, and reports it.

pub mod blame;
pub mod findings;
pub mod report;
