//! How the budgets fared, as text and as JSON.

use serde_json::{Value, json};
use ulpine::certificate::Claim;
use ulpine::{Bounded, Report, round_up};

use crate::budget::{Budget, Budgets};
use crate::failure::{listed, quoted};
use crate::progress;

/// The most results over budget that are printed for one budget. JSON has all.
const SHOWN: usize = 10;

pub struct Spending<'a>(Vec<Spent<'a>>);

struct Spent<'a> {
    budget: &'a Budget,
    /// The results that it covers and their bounds, the largest first.
    bounds: Vec<(&'a str, f64)>,
    /// Those of them whose bounds say nothing.
    untested: Vec<&'a str>,
    blame: Vec<String>,
}

impl<'a> Spending<'a> {
    pub fn on_report(budgets: &'a Budgets, report: &'a Report) -> Self {
        let bounds = |(key, own): (_, &Bounded)| (key, [own.error(), own.relative_error()]);
        Self::new(budgets, &Vec::from_iter(report.tensors().map(bounds)))
    }

    pub fn on_claims(budgets: &'a Budgets, claims: &'a [Claim]) -> Self {
        let bounds = claims.iter().map(|own| (own.key(), [own.error(), f64::INFINITY]));
        Self::new(budgets, &Vec::from_iter(bounds))
    }

    /// `results` has each key with its absolute and its relative bound.
    fn new(budgets: &'a Budgets, results: &[(&'a str, [f64; 2])]) -> Self {
        let spend = |budget: &'a Budget| {
            let covered = results.iter().filter(|(key, _)| budgets.applies(budget, key));
            let mut bounds: Vec<_> = covered
                .map(|&(key, bounds)| (key, bounds[usize::from(budget.is_relative)]))
                .collect();
            bounds.sort_by(|a, b| b.1.total_cmp(&a.1));
            Spent { budget, bounds, untested: Vec::new(), blame: Vec::new() }
        };
        Self(budgets.all().map(spend).collect())
    }

    /// Fails each budget that covers one of the gradients that the cotangent left `untested`.
    pub fn without(mut self, untested: &[String]) -> Self {
        for Spent { bounds, untested: own, .. } in &mut self.0 {
            own.extend(
                bounds.iter().map(|own| own.0).filter(|key| untested.iter().any(|x| x == key)),
            );
        }
        self
    }

    /// Gives each failed budget the top three for its worst result, unless an earlier one has them.
    pub fn with_blame(mut self, report: &Report) -> Self {
        let mut blamed = Vec::new();
        for spent in &mut self.0 {
            let worst = spent.over().first().filter(|(key, _)| !blamed.contains(key));
            let Some(&(key, _)) = worst else { continue };
            blamed.push(key);
            spent.blame = match progress::during("Finding what is to blame", || report.blame(key)) {
                Ok(blame) => blame.summary(3),
                Err(why) => vec![format!("  no blame: {why}")],
            };
        }
        self
    }

    pub fn all_hold(&self) -> bool {
        self.0.iter().all(Spent::holds)
    }

    pub fn to_text(&self) -> String {
        self.0.iter().flat_map(Spent::lines).collect::<Vec<_>>().join("\n")
    }

    pub fn to_json(&self) -> Value {
        self.0.iter().map(Spent::to_json).collect()
    }
}

impl<'a> Spent<'a> {
    fn holds(&self) -> bool {
        self.over().is_empty() && self.untested.is_empty()
    }

    fn over(&self) -> &[(&'a str, f64)] {
        let is_within = |&(_, bound): &(_, f64)| bound <= self.budget.limit;
        &self.bounds[..self.bounds.iter().rposition(|own| !is_within(own)).map_or(0, |at| at + 1)]
    }

    fn lines(&self) -> Vec<String> {
        let Budget { keys, limit, is_relative } = self.budget;
        let kind = if *is_relative { "relative budget" } else { "budget" };
        let name = format!("the {kind} {limit:e} on {}", quoted(keys));
        let (over, covered) = (self.over(), self.bounds.len());
        if over.is_empty() && !self.untested.is_empty() {
            let keys = listed(&self.untested);
            return vec![format!(
                "FAILED: {name} tests nothing of {keys}, which the cotangent makes 0."
            )];
        }
        if over.is_empty() {
            let largest = round_up(self.bounds.first().map_or(0.0, |&(_, bound)| bound));
            return vec![format!("Within {name}: the largest bound is {largest}.")];
        }
        let heading = format!("FAILED: {name}, by {} of {covered} results:", over.len());
        let line = |&(key, bound): &(&str, f64)| format!("  {}: {}", quoted(key), round_up(bound));
        let more = (over.len() > SHOWN).then(|| format!("  and {} more", over.len() - SHOWN));
        let results = over.iter().take(SHOWN).map(line).chain(more);
        [heading].into_iter().chain(results).chain(self.blame.iter().cloned()).collect()
    }

    fn to_json(&self) -> Value {
        let over = self.over().iter().map(|(key, bound)| json!({ "name": key, "bound": bound }));
        json!({
            "keys": self.budget.keys,
            "limit": self.budget.limit,
            "relative": self.budget.is_relative,
            "holds": self.holds(),
            "untested": self.untested,
            "over": over.collect::<Value>(),
            "blame": self.blame.iter().map(|line| line.trim()).collect::<Value>(),
        })
    }
}
