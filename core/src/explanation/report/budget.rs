//! Limits on errors.

use std::fmt;

use super::Report;
use crate::bounds::{Bound, Bounded, Status};
use crate::numbers::figure;
use crate::support::key::{Key, Of, Role};
use crate::support::pattern::covers;
use crate::support::text::quoted;

/// A limit on the errors of some results. Every kind of budget is decided by this.
#[derive(Clone, PartialEq, Debug)]
pub struct Budget {
    /// It is for the results [under](Key::is_under) this pattern, such as `grad/blocks.*.weight`.
    pub keys: String,
    /// It is not for those under any of these.
    pub exempt: Vec<String>,
    /// What is limited.
    pub measure: Measure,
    /// The most that is allowed.
    pub limit: f64,
}

/// How the error of a tensor is measured.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Measure {
    /// The largest bound of any element.
    Error,
    /// That over the tensor's largest value.
    Relative,
    /// That over the largest change that the step made.
    OfStep,
}

/// A result that a [`Budget`] is for.
#[derive(Clone, PartialEq, Debug)]
pub struct Assessed {
    /// Its key.
    pub key: Key,
    /// Its bound, in the budget's measure.
    pub bound: f64,
    /// Whether it fails the budget, as an estimate and one that is unbounded always do.
    pub is_over: bool,
}

impl Budget {
    /// Whether it is for the result `key`.
    pub fn covers(&self, key: &Key) -> bool {
        key.is_under(&self.keys) && !self.exempt.iter().any(|pattern| key.is_under(pattern))
    }

    /// How the result `key` fares, if the budget is for it.
    pub fn assess(&self, key: &Key, tensor: &Bounded) -> Option<Assessed> {
        self.covers(key).then(|| match self.measure {
            _ if tensor.status() > Status::Loose => self.compare(key, None),
            Measure::Error => self.compare(key, Some(tensor.error())),
            Measure::Relative => self.compare(key, Some(tensor.relative_error())),
            Measure::OfStep => self.compare(key, tensor.error_relative_to_step()),
        })
    }

    /// The same for a bound over a box of inputs, which has no value to be relative to.
    pub fn assess_error(&self, key: &Key, error: f64) -> Option<Assessed> {
        let bound = (self.measure == Measure::Error).then_some(error);
        self.covers(key).then(|| self.compare(key, bound))
    }

    fn compare(&self, key: &Key, bound: Option<f64>) -> Assessed {
        let is_over = !bound.is_some_and(|bound| bound <= self.limit);
        Assessed { key: key.clone(), bound: bound.unwrap_or(f64::INFINITY), is_over }
    }
}

/// What a budget on a model's parameters or outputs limits.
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
    /// The role that it is about, its measure, and its name in messages.
    fn describe(self) -> (Role, Measure, &'static str) {
        let grad = Role::Grad(Of::Param);
        match self {
            Self::Grad => (grad, Measure::Error, "gradient error"),
            Self::RelativeGrad => (grad, Measure::Relative, "relative gradient error"),
            Self::Update => (Role::Updated, Measure::Error, "update error"),
            Self::RelativeUpdate => {
                (Role::Updated, Measure::OfStep, "update error relative to the step")
            }
            Self::State => (Role::UpdatedState, Measure::Error, "state error"),
            Self::Loss | Self::Output => (Role::Output, Measure::Error, "error"),
        }
    }
}

/// Some budgets, and the names that are exempt from them.
pub type BudgetGroup<'a> = (&'a [(Quantity, f64)], &'a [&'a str]);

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
        let failures = self.unmet(path, &[(budgets, exempt)], &[]);
        if failures.is_empty() { Ok(()) } else { Err(BudgetError(failures)) }
    }

    /// A line for each failure of `groups` under `path`. The names in `exempt` are the whole model's.
    pub(crate) fn unmet(&self, path: &str, groups: &[BudgetGroup], exempt: &[&str]) -> Vec<String> {
        if self.bound == Bound::Estimate {
            return vec![
                "an estimate cannot show that a budget holds: ask for a tight bound".into(),
            ];
        }
        let mut lines = self.idle_exemptions("", exempt);
        for &(budgets, own) in groups {
            lines.extend(self.idle_exemptions(path, own));
            let exempt = [own, exempt].concat();
            lines.extend(budgets.iter().flat_map(|&budget| self.failures(path, budget, &exempt)));
        }
        lines
    }

    /// A line for each of `exempt` that names no parameter under `path`.
    fn idle_exemptions(&self, path: &str, exempt: &[&str]) -> Vec<String> {
        let names = || self.start.keys().filter_map(|key| key.name_as(Role::Param));
        let is_idle = |pattern: &&&str| {
            !names().any(|name| (path.is_empty() || covers(path, name)) && covers(pattern, name))
        };
        let scope = if path.is_empty() { String::new() } else { format!(" under {path:?}") };
        let advice = "write its full name, as in the table";
        let line = |name| format!("the exemption {name:?} names no parameter{scope}: {advice}");
        exempt.iter().filter(is_idle).map(line).collect()
    }

    fn failures(
        &self,
        path: &str,
        (quantity, limit): (Quantity, f64),
        exempt: &[&str],
    ) -> Vec<String> {
        let (role, measure, what) = quantity.describe();
        // An imported model has no loss but its outputs, whatever they are called.
        let is_imported = self.last_step.graph.nodes.iter().any(|node| node.place.is_imported());
        let (names, exempt) = match quantity {
            Quantity::Loss => ("loss", &[][..]),
            Quantity::Output => ("*", if is_imported { &[][..] } else { &["loss"] }),
            _ => (if path.is_empty() { "*" } else { path }, exempt),
        };
        let pattern = |names: &&str| role.key(names).to_string();
        let exempt = exempt.iter().map(pattern).collect();
        let budget = Budget { keys: pattern(&names), exempt, measure, limit };
        let in_role = self.keyed().filter(|(key, _)| key.role() == role);
        let covered: Vec<_> =
            in_role.filter_map(|(key, own)| Some((budget.assess(key, own)?, own))).collect();
        let is_covered = |name: &&String| role != Role::Output && budget.covers(&role.key(name));
        let mut failures: Vec<String> = (self.no_gradient.iter().filter(is_covered))
            .map(|name| {
                format!(
                    "{}: it gets no gradient, so its {what} budget {limit:e} fails",
                    quoted(name)
                )
            })
            .collect();
        if covered.is_empty() && failures.is_empty() {
            let frozen = self.frozen.iter().find(is_covered).map(|name| quoted(name));
            let reason = frozen.map_or_else(String::new, |name| format!(": {name} is frozen"));
            failures.push(format!(
                "the {what} budget {limit:e} on {path:?} applies to no tensor{reason}"
            ));
        }
        let over = || covered.iter().filter(|(own, _)| own.is_over);
        for (Assessed { key, bound, .. }, tensor) in over() {
            let (name, status) = (quoted(key.name()), tensor.status());
            failures.push(if status == Status::Unbounded {
                // A NaN that was computed elsewhere has no known cause.
                let cause = tensor.cause().map_or_else(String::new, |cause| format!(": {cause}"));
                format!("{name}: {what} is unbounded, over its budget {limit:e}{cause}")
            } else {
                let (note, bound) = (below_one_rounding(tensor, limit, *bound), figure::up(*bound));
                format!(
                    "{name}: {what} bound {bound} ({status}) is over its budget {limit:e}{note}"
                )
            });
        }
        let worst = over().max_by(|a, b| a.0.bound.total_cmp(&b.0.bound));
        failures.extend(worst.into_iter().flat_map(|(own, _)| self.blame_summary(&own.key)));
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
