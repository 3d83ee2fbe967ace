//! Simulated executions, and the judge of other runtimes' results.

mod bad_input;
mod cases;
mod default_flags;
mod models;
mod simulation;
mod sixteen_bits;
mod verdicts;
