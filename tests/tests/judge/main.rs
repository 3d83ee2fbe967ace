//! Simulated executions, and the judge of other runtimes' results.

mod models;
mod simulation;
