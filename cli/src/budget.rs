//! Budgets as flags. They go by keys, since a name in an ONNX file may be any text.

use clap::Args;
use serde_json::{Value, json};
use ulpine::certificate::Claim;
use ulpine::{Bounded, Report, round_up};
use wildmatch::WildMatchPattern;

use crate::arguments::error_size;
use crate::failure::{Failure, Result, listed, quoted};
use crate::progress;

/// The most results over budget that are printed for one budget. JSON has all.
const SHOWN: usize = 10;

#[derive(Args)]
#[command(next_help_heading = "Budgets")]
pub struct Budgets {
    /// Fail if an error may be over LIMIT. KEYS is `output`, `grad`, a key such as `output/y`, a
    /// layer such as `grad/blocks.0`, or a pattern with `*`; without it, all results
    #[arg(long, value_name = "[KEYS=]LIMIT", value_parser = absolute)]
    budget: Vec<Budget>,
    /// The same, for the error over the tensor's largest value
    #[arg(long, value_name = "[KEYS=]LIMIT", value_parser = relative)]
    relative_budget: Vec<Budget>,
    /// Leave these results out of every budget, as in `grad/*.key.bias`
    #[arg(long, value_name = "KEYS")]
    exempt: Vec<String>,
}

#[derive(Clone)]
pub struct Budget {
    keys: String,
    limit: f64,
    is_relative: bool,
}

pub fn absolute(text: &str) -> Result<Budget, String> {
    let (keys, limit) = text.rsplit_once('=').unwrap_or(("*", text));
    Ok(Budget { keys: keys.into(), limit: error_size(limit)?, is_relative: false })
}

fn relative(text: &str) -> Result<Budget, String> {
    Ok(Budget { is_relative: true, ..absolute(text)? })
}

/// Whether `pattern` matches `key`, or the group or the layer that holds it.
fn covers(pattern: &str, key: &str) -> bool {
    let matches =
        |rest| WildMatchPattern::<'*', '\0'>::new(&format!("{pattern}{rest}")).matches(key);
    ["", "/*", ".*"].into_iter().any(matches)
}

/// How one budget fared.
pub struct Spent<'a> {
    budget: &'a Budget,
    /// The results that it covers and their bounds, the largest first.
    bounds: Vec<(&'a str, f64)>,
    blame: Vec<String>,
}

impl Budgets {
    /// For a certificate, which has no values for an error to be relative to.
    pub fn only(budget: &[Budget]) -> Self {
        Self { budget: budget.into(), relative_budget: vec![], exempt: vec![] }
    }

    fn all(&self) -> impl Iterator<Item = &Budget> {
        self.budget.iter().chain(&self.relative_budget)
    }

    fn applies(&self, budget: &Budget, key: &str) -> bool {
        covers(&budget.keys, key) && !self.exempt.iter().any(|pattern| covers(pattern, key))
    }

    /// Refuses a budget or an exemption that is about none of `keys`, as a misspelt one is.
    pub fn expect_use(&self, keys: &[&str]) -> Result<()> {
        let budgets = self.all().filter(|budget| !keys.iter().any(|key| self.applies(budget, key)));
        let budgets = budgets.map(|budget| format!("the budget on {}", quoted(&budget.keys)));
        let exempt = self.exempt.iter().filter(|own| !keys.iter().any(|key| covers(own, key)));
        let idle = budgets.chain(exempt.map(|own| format!("the exemption {}", quoted(own))));
        Failure::unless_none(idle.map(|what| what + " applies to no result").collect())
            .map_err(|failure| failure.advise(&format!("The results are {}.", listed(keys))))
    }

    /// `results` has each key with its absolute and its relative bound.
    fn spend<'a>(&'a self, results: &[(&'a str, [f64; 2])]) -> Vec<Spent<'a>> {
        let spend = |budget: &'a Budget| {
            let covered = results.iter().filter(|(key, _)| self.applies(budget, key));
            let mut bounds: Vec<_> = covered
                .map(|&(key, bounds)| (key, bounds[usize::from(budget.is_relative)]))
                .collect();
            bounds.sort_by(|a, b| b.1.total_cmp(&a.1));
            Spent { budget, bounds, blame: Vec::new() }
        };
        self.all().map(spend).collect()
    }

    pub fn on_report<'a>(&'a self, report: &'a Report) -> Vec<Spent<'a>> {
        let bounds =
            |(key, tensor): (_, &Bounded)| (key, [tensor.error(), tensor.relative_error()]);
        self.spend(&Vec::from_iter(report.tensors().map(bounds)))
    }

    pub fn on_claims<'a>(&'a self, claims: &'a [Claim]) -> Vec<Spent<'a>> {
        self.spend(&Vec::from_iter(
            claims.iter().map(|own| (own.key(), [own.error(), f64::INFINITY])),
        ))
    }
}

/// Gives each failed budget the top three for its worst result. Each result is blamed only once,
/// since that evaluates the model again.
pub fn blame(budgets: &mut [Spent], report: &Report) {
    let mut blamed = Vec::new();
    for spent in budgets {
        let Some(&(key, _)) = spent.over().first().filter(|(key, _)| !blamed.contains(key)) else {
            continue;
        };
        blamed.push(key);
        spent.blame = match progress::during("Finding what is to blame", || report.blame(key)) {
            Ok(blame) => blame.summary(3),
            Err(why) => vec![format!("  no blame: {why}")],
        };
    }
}

impl<'a> Spent<'a> {
    fn over(&self) -> &[(&'a str, f64)] {
        let is_within = |&(_, bound): &(_, f64)| bound <= self.budget.limit;
        &self.bounds[..self.bounds.iter().rposition(|own| !is_within(own)).map_or(0, |at| at + 1)]
    }

    fn holds(&self) -> bool {
        self.over().is_empty()
    }

    fn lines(&self) -> Vec<String> {
        let Budget { keys, limit, is_relative } = self.budget;
        let kind = if *is_relative { "relative budget" } else { "budget" };
        let name = format!("the {kind} {limit:e} on {}", quoted(keys));
        let (over, covered) = (self.over(), self.bounds.len());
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
}

pub fn all_hold(budgets: &[Spent]) -> bool {
    budgets.iter().all(Spent::holds)
}

pub fn to_text(budgets: &[Spent]) -> String {
    budgets.iter().flat_map(Spent::lines).collect::<Vec<_>>().join("\n")
}

pub fn to_json(budgets: &[Spent]) -> Value {
    let one = |spent: &Spent| {
        let over = spent.over().iter().map(|(key, bound)| json!({ "name": key, "bound": bound }));
        json!({
            "keys": spent.budget.keys,
            "limit": spent.budget.limit,
            "relative": spent.budget.is_relative,
            "holds": spent.holds(),
            "over": over.collect::<Value>(),
            "blame": spent.blame.iter().map(|line| line.trim()).collect::<Value>(),
        })
    };
    budgets.iter().map(one).collect()
}
