//! How the budgets fared, as text and as JSON.

use serde_json::{Value, json};
use ulpine::certificate::Claim;
use ulpine::{Assessed, Budget, Key, Measure, Report, round_up};

use crate::budget::Budgets;
use crate::failure::{listed, quoted};
use crate::progress;

/// The most results over budget that are printed for one budget. JSON has all.
const SHOWN: usize = 10;

pub struct BudgetResults(Vec<BudgetResult>);

struct BudgetResult {
    budget: Budget,
    /// The results that it covers, the largest bound first.
    covered: Vec<Assessed>,
    /// Those of them whose bounds say nothing.
    untested: Vec<String>,
    blame: Vec<String>,
    /// Prints a bound.
    figure: fn(f64) -> String,
}

impl BudgetResults {
    pub fn on_report(budgets: &Budgets, report: &Report) -> Self {
        Self::new(budgets, round_up, |budget| {
            report.keyed().filter_map(|(key, own)| budget.assess(key, own)).collect()
        })
    }

    pub fn on_claims(budgets: &Budgets, claims: &[Claim]) -> Self {
        // A claim is a decimal that was rounded up already. Its f64 may lie just above it.
        let as_claimed = |x: f64| if x == 0.0 { "0".into() } else { format!("{x:.2e}") };
        Self::new(budgets, as_claimed, |budget| {
            claims
                .iter()
                .filter_map(|own| budget.assess_error(&own.key().into(), own.error()))
                .collect()
        })
    }

    fn new(
        budgets: &Budgets,
        figure: fn(f64) -> String,
        assess: impl Fn(&Budget) -> Vec<Assessed>,
    ) -> Self {
        let result = |budget| {
            let mut covered = assess(&budget);
            covered.sort_by(|a, b| b.bound.total_cmp(&a.bound));
            BudgetResult { budget, covered, untested: Vec::new(), blame: Vec::new(), figure }
        };
        Self(budgets.all().map(result).collect())
    }

    /// Fails each budget that covers one of the gradients that the cotangent left `untested`.
    pub fn without(mut self, untested: &[Key]) -> Self {
        for result in &mut self.0 {
            let keys = result.covered.iter().map(|own| &own.key);
            result.untested = keys.filter(|key| untested.contains(key)).map(String::from).collect();
        }
        self
    }

    /// Gives each failed budget the top three for its worst result, unless an earlier one has them.
    pub fn with_blame(mut self, report: &Report) -> Self {
        let mut blamed = Vec::new();
        for result in &mut self.0 {
            let worst = result.over().first().map(|own| own.key.clone());
            let Some(key) = worst.filter(|key| !blamed.contains(key)) else { continue };
            result.blame =
                progress::during("Finding what is to blame", || report.blame_summary(&key));
            blamed.push(key);
        }
        self
    }

    pub fn all_hold(&self) -> bool {
        self.0.iter().all(BudgetResult::holds)
    }

    pub fn to_text(&self) -> String {
        self.0.iter().flat_map(BudgetResult::lines).collect::<Vec<_>>().join("\n")
    }

    pub fn to_json(&self) -> Value {
        self.0.iter().map(BudgetResult::to_json).collect()
    }
}

impl BudgetResult {
    fn holds(&self) -> bool {
        self.over().is_empty() && self.untested.is_empty()
    }

    fn over(&self) -> Vec<&Assessed> {
        self.covered.iter().filter(|own| own.is_over).collect()
    }

    fn lines(&self) -> Vec<String> {
        let Budget { keys, limit, measure, .. } = &self.budget;
        let kind = if *measure == Measure::Relative { "relative budget" } else { "budget" };
        let name = format!("the {kind} {limit:e} on {}", quoted(keys));
        let (over, covered) = (self.over(), self.covered.len());
        if over.is_empty() && !self.untested.is_empty() {
            let keys = listed(&self.untested);
            return vec![format!(
                "FAILED: {name} tests nothing of {keys}, which the cotangent makes 0."
            )];
        }
        if over.is_empty() {
            let mut largest = (self.figure)(self.covered.first().map_or(0.0, |own| own.bound));
            // A limit of more than three digits can lie between the bound and its figure.
            if largest.parse().is_ok_and(|printed: f64| printed > *limit) {
                largest = "within 1% of it".into();
            }
            return vec![format!("Within {name}: the largest bound is {largest}.")];
        }
        let heading = format!("FAILED: {name}, by {} of {covered} results:", over.len());
        let line =
            |own: &&Assessed| format!("  {}: {}", quoted(&own.key), (self.figure)(own.bound));
        let more = (over.len() > SHOWN).then(|| format!("  and {} more", over.len() - SHOWN));
        let results = over.iter().take(SHOWN).map(line).chain(more);
        [heading].into_iter().chain(results).chain(self.blame.iter().cloned()).collect()
    }

    fn to_json(&self) -> Value {
        let over = self.over().into_iter();
        let over = over.map(|own| json!({ "name": own.key.as_str(), "bound": own.bound }));
        json!({
            "keys": self.budget.keys,
            "limit": self.budget.limit,
            "relative": self.budget.measure == Measure::Relative,
            "holds": self.holds(),
            "untested": self.untested,
            "over": over.collect::<Value>(),
            "blame": self.blame.iter().map(|line| line.trim()).collect::<Value>(),
        })
    }
}
