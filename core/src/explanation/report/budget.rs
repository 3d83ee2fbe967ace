//! Limits on errors.

use std::fmt;

use super::Report;
use crate::bounds::{Bounded, Status};
use crate::numbers::figure;
use crate::support::key::{Of, Role};
use crate::support::pattern;
use crate::support::text::printable;

/// What a budget limits.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub enum Quantity {
    /// The error of a parameter's gradient.
    Grad,
    /// That error over the gradient's largest value.
    RelativeGrad,
    /// The error of an updated parameter.
    Update,
    /// That error over the largest change that the step made.
    RelativeUpdate,
    /// The error of a parameter's updated optimizer state.
    State,
    /// The error of the loss.
    Loss,
    /// The error of the model's output.
    Output,
}

impl Quantity {
    /// The role that it is about, and its name in messages.
    fn describe(self) -> (Role, &'static str) {
        match self {
            Self::Grad => (Role::Grad(Of::Param), "gradient error"),
            Self::RelativeGrad => (Role::Grad(Of::Param), "relative gradient error"),
            Self::Update => (Role::Updated, "update error"),
            Self::RelativeUpdate => (Role::Updated, "update error relative to the step"),
            Self::State => (Role::UpdatedState, "state error"),
            Self::Loss | Self::Output => (Role::Output, "error"),
        }
    }

    fn of(self, tensor: &Bounded) -> f64 {
        match self {
            Self::RelativeGrad => tensor.relative_error(),
            Self::RelativeUpdate => tensor.error_relative_to_step().unwrap_or(f64::INFINITY),
            _ => tensor.error(),
        }
    }
}

/// Budgets that were not shown to hold: one line for each tensor, with its bound and its budget.
#[derive(Clone, PartialEq, Eq, thiserror::Error)]
#[error("{}", .0.join("\n"))]
pub struct BudgetError(Vec<String>);

impl fmt::Debug for BudgetError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Report {
    /// Checks `budgets` for the parameter or layer at `path`, or for all if it is empty.
    ///
    /// A budget fails on a tensor that is unbounded, on a parameter that gets no gradient, and if
    /// it applies to nothing, as when all that it covers is frozen.
    pub fn check(&self, path: &str, budgets: &[(Quantity, f64)]) -> Result<(), BudgetError> {
        self.check_except(path, budgets, &[])
    }

    /// [`check`](Self::check), but for the parameters and layers that are `exempt`.
    ///
    /// Those go by their full names, in which `*` stands for any text: `blocks.*.key.bias`. A name
    /// that matches no parameter under `path` is a failure.
    pub fn check_except(
        &self,
        path: &str,
        budgets: &[(Quantity, f64)],
        exempt: &[&str],
    ) -> Result<(), BudgetError> {
        let mut failures = self.idle_exemptions(path, exempt);
        failures.extend(self.budget_failures(path, budgets, exempt));
        if failures.is_empty() { Ok(()) } else { Err(BudgetError(failures)) }
    }

    /// A line for each of `exempt` that names no parameter under `path`.
    pub(crate) fn idle_exemptions(&self, path: &str, exempt: &[&str]) -> Vec<String> {
        let names = || self.start.keys().filter_map(|key| key.name_as(Role::Param));
        let is_idle = |pattern: &&&str| {
            !names().any(|name| is_within(name, path) && pattern::covers(pattern, name))
        };
        let scope = if path.is_empty() { String::new() } else { format!(" under {path:?}") };
        let advice = "write its full name, as in the table";
        let line = |name| format!("the exemption {name:?} names no parameter{scope}: {advice}");
        exempt.iter().filter(is_idle).map(line).collect()
    }

    pub(crate) fn budget_failures(
        &self,
        path: &str,
        budgets: &[(Quantity, f64)],
        exempt: &[&str],
    ) -> Vec<String> {
        budgets.iter().flat_map(|&budget| self.failures(path, budget, exempt)).collect()
    }

    fn failures(
        &self,
        path: &str,
        (quantity, limit): (Quantity, f64),
        exempt: &[&str],
    ) -> Vec<String> {
        let (role, what) = quantity.describe();
        // An imported model has no loss but its outputs, whatever they are called.
        let is_imported = self.subject.graph.nodes.iter().any(|node| node.place.is_imported());
        let is_exempt = |name: &str| exempt.iter().any(|pattern| pattern::covers(pattern, name));
        let covers = |name: &str| match quantity {
            Quantity::Loss => name == "loss",
            Quantity::Output => name != "loss" || is_imported,
            _ => is_within(name, path) && !is_exempt(name),
        };
        let covered: Vec<(&str, &Bounded)> = (self.keyed())
            .filter_map(|(key, tensor)| Some((key.name_as(role).filter(|n| covers(n))?, tensor)))
            .collect();
        let mut failures: Vec<String> = (self.no_gradient.iter())
            .filter(|name| role != Role::Output && covers(name))
            .map(|name| {
                let name = printable(name);
                format!("`{name}`: it gets no gradient, so its {what} budget {limit:e} fails")
            })
            .collect();
        if covered.is_empty() && failures.is_empty() {
            let frozen = self.frozen.iter().find(|name| covers(name)).map(|name| printable(name));
            let reason = frozen.map_or_else(String::new, |name| format!(": `{name}` is frozen"));
            failures.push(format!(
                "the {what} budget {limit:e} on {path:?} applies to no tensor{reason}"
            ));
        }
        let over = covered.iter().map(|&(name, tensor)| (name, quantity.of(tensor)));
        let worst = over.filter(|&(_, bound)| bound > limit).max_by(|a, b| a.1.total_cmp(&b.1));
        let blame = worst.map(|(name, _)| self.top_three(&role.key(name)));
        for (name, tensor) in covered {
            let (name, bound) = (printable(name), quantity.of(tensor));
            if tensor.status() == Status::Unbounded {
                // A NaN that was computed elsewhere has no known cause.
                let cause = tensor.cause().map_or_else(String::new, |cause| format!(": {cause}"));
                failures.push(format!(
                    "`{name}`: {what} is unbounded, over its budget {limit:e}{cause}"
                ));
            } else if limit.is_nan() || bound > limit {
                let note = below_one_rounding(tensor, limit, bound);
                let (bound, status) = (figure::up(bound), tensor.status());
                failures.push(format!(
                    "`{name}`: {what} bound {bound} ({status}) is over its budget {limit:e}{note}"
                ));
            }
        }
        failures.extend(blame.into_iter().flatten());
        failures
    }
}

/// Says so if even the correctly rounded exact value could fail. `bound` is in the budget's units.
fn below_one_rounding(tensor: &Bounded, limit: f64, bound: f64) -> String {
    let half_ulp = tensor.half_ulp() * (bound / tensor.error());
    if limit < half_ulp && half_ulp.is_finite() {
        let half_ulp = figure::nearest(half_ulp);
        format!(
            ", which is below half an ulp of the largest value ({half_ulp}): one correct rounding \
             can exceed it"
        )
    } else {
        String::new()
    }
}

fn is_within(name: &str, path: &str) -> bool {
    path.is_empty()
        || name.strip_prefix(path).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}
