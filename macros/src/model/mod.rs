//! `#[derive(Model)]` and `#[derive(Init)]`.

mod budgets;
mod emit;
mod exemptions;
mod options;
mod parse;
mod range_budgets;
mod test_module;

pub use budgets::budget_tests;
pub use emit::{implement, implement_init};
pub use parse::Struct;
pub use range_budgets::range_budget_tests;
