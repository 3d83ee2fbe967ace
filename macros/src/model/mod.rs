//! `#[derive(Model)]` and `#[derive(Init)]`.

mod budgets;
mod emit;
mod exemptions;
mod parse;
mod range_budgets;

pub use budgets::budget_tests;
pub use emit::{implement, implement_init};
pub use parse::Struct;
pub use range_budgets::range_budget_tests;
