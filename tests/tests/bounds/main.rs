//! The guarantee, |computed − exact| ≤ bound, and the API that delivers it.

mod audit_mode;
mod bad_input;
mod budgets;
mod cases;
mod causes;
mod context;
mod contract;
mod exactness;
mod extremes;
mod folder;
mod fusion;
mod leaders;
mod models;
mod one_run;
mod pytorch;
mod random_graphs;
mod same_bits;
mod witnesses;
mod zeros;
