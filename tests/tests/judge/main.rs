//! Simulated executions, and the judge of other runtimes' results.

mod bad_input;
mod cases;
mod models;
mod simulation;
mod sixteen_bits;
mod verdicts;
