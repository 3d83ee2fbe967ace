//! `#[derive(Model)]` and `#[derive(Init)]`.

mod budgets;
mod emit;
mod exemptions;
mod parse;

pub use budgets::budget_tests;
pub use emit::{implement, implement_init};
pub use parse::Struct;
