//! Ranges over a box, certificates, their checker, and replays against them.

mod boxes;
mod budgets;
mod files;
mod gate;
mod models;
mod older;
mod replay;
mod same_bytes;
mod search;
mod searches;
mod subdivision;
mod tampering;
