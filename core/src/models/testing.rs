//! What the tests that `#[budgets]` generates call.

use std::fmt::Display;
use std::sync::OnceLock;

use crate::bounds::Bounded;
use crate::explanation::report::{BudgetGroup, Report};
use crate::models::model::Forward;
use crate::models::session::{Gradients, Nodes, Stepped};
use crate::program::Bounds;

/// What a `case` function of the model `M` may return.
pub trait Case<M> {
    fn into_report(self) -> Result<Report, String>;
}

macro_rules! cases {
    ($($view:ident),*) => {$(
        impl<M: Forward> Case<M> for Bounds<$view<M, Bounded>> {
            fn into_report(self) -> Result<Report, String> {
                Ok(self.report)
            }
        }
    )*};
}

cases!(Stepped, Gradients, Nodes);

impl<M, C: Case<M>, E: Display> Case<M> for Result<C, E> {
    fn into_report(self) -> Result<Report, String> {
        self.map_err(|error| error.to_string())?.into_report()
    }
}

/// A function that returns a `Case`.
#[diagnostic::on_unimplemented(
    message = "a budget's `case` must be a function with no arguments that returns `Step<{M}>`, \
               or a `Result` of it"
)]
pub trait CaseFn<M> {
    /// Calls it.
    fn run(self) -> Result<Report, String>;
}

#[diagnostic::do_not_recommend]
impl<M, C: Case<M>, F: FnOnce() -> C> CaseFn<M> for F {
    fn run(self) -> Result<Report, String> {
        self().into_report()
    }
}

/// Lets a model's tests share one run of its case.
pub type CaseCache = OnceLock<Result<Report, String>>;

/// Panics, as a failed test should, unless `budgets` hold under `path`. The names in `exempt` are
/// the whole model's.
#[track_caller]
pub fn assert_budgets<M>(
    cache: &CaseCache,
    case: impl CaseFn<M>,
    path: &str,
    budgets: &[BudgetGroup],
    exempt: &[&str],
) {
    assert_within(cache.get_or_init(|| case.run()), path, budgets, exempt);
}

#[track_caller]
fn assert_within(
    report: &Result<Report, String>,
    path: &str,
    budgets: &[BudgetGroup],
    exempt: &[&str],
) {
    let report = match report {
        Ok(report) => report,
        Err(error) => panic!("the budgets' case failed: {error}"),
    };
    let failures = report.unmet(path, budgets, exempt);
    assert!(failures.is_empty(), "{}\n\n{report}", failures.join("\n"));
}
