//! Simulated executions, and the judge of other runtimes' results.

mod bad_input;
mod cases;
mod default_flags;
mod doubts;
mod faults;
mod hints;
mod models;
mod rewritings;
mod simulation;
mod sixteen_bits;
mod verdicts;
