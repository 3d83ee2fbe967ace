//! Budgets as flags. They go by keys, since a name in an ONNX file may be any text.

use clap::Args;
use ulpine::{Budget, Key, Measure};

use crate::failure::{Failure, Result, listed, quoted};
use crate::values::error_size;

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

pub fn absolute(text: &str) -> Result<Budget, String> {
    let (keys, limit) = text.rsplit_once('=').unwrap_or(("*", text));
    Ok(Budget {
        keys: keys.into(),
        exempt: vec![],
        measure: Measure::Error,
        limit: error_size(limit)?,
    })
}

fn relative(text: &str) -> Result<Budget, String> {
    Ok(Budget { measure: Measure::Relative, ..absolute(text)? })
}

impl Budgets {
    /// For a certificate, which has no values for an error to be relative to.
    pub fn only(budget: &[Budget]) -> Self {
        Self { budget: budget.into(), relative_budget: vec![], exempt: vec![] }
    }

    pub fn all(&self) -> impl Iterator<Item = Budget> {
        let all = self.budget.iter().chain(&self.relative_budget);
        all.map(|budget| Budget { exempt: self.exempt.clone(), ..budget.clone() })
    }

    /// Refuses a budget or an exemption that is about none of `keys`, as a misspelt one is.
    pub fn expect_use<'a>(&self, keys: impl Iterator<Item = &'a str>) -> Result<()> {
        let keys: Vec<Key> = keys.map(Key::from).collect();
        let budgets = self.all().filter(|budget| !keys.iter().any(|key| budget.covers(key)));
        let budgets = budgets.map(|budget| format!("the budget on {}", quoted(&budget.keys)));
        let exempt = self.exempt.iter().filter(|own| !keys.iter().any(|key| key.is_under(own)));
        let idle = budgets.chain(exempt.map(|own| format!("the exemption {}", quoted(own))));
        Failure::unless_none(idle.map(|what| what + " applies to no result").collect()).map_err(
            |failure| {
                failure
                    .advise(&format!("The results are {}.", listed(keys.iter().map(Key::as_str))))
            },
        )
    }
}
