//! What `certify` and `check` share: budgets on a certificate's claims, and what they print.

use clap::Args;
use serde_json::json;
use ulpine::Budget;
use ulpine::certificate::{Certificate, Claim};

use crate::budget::{self, Budgets};
use crate::budget_results::BudgetResults;
use crate::failure::{Result, listed};
use crate::outcome::{Outcome, paragraphs};

#[derive(Args)]
pub struct Claims {
    /// Fail if the error of these outputs, or of any, may be over LIMIT
    #[arg(long, value_name = "[KEYS=]LIMIT", value_parser = budget::absolute)]
    budget: Vec<Budget>,
}

impl Claims {
    pub fn budgets(&self) -> Budgets {
        Budgets::only(&self.budget)
    }

    /// What to print: `text`, the `notes`, how the budgets fared, and which claims are vacuous.
    pub fn outcome(
        &self,
        certificate: &Certificate,
        text: String,
        mut notes: Vec<String>,
    ) -> Result<Outcome> {
        let budgets = self.budgets();
        // Integer outputs have no claim, and no budget may pass on nothing.
        budgets.expect_use(certificate.results().iter().map(Claim::key))?;
        let fixed: Vec<&str> = certificate.fixed_inputs().collect();
        if !fixed.is_empty() {
            notes.push(format!("No range, so covered at one value only: {}.", listed(&fixed)));
        }
        let vacuous = certificate.results().iter().filter(|claim| claim.is_vacuous());
        let vacuous: Vec<&str> = vacuous.map(Claim::key).collect();
        let verdict = vacuity(&vacuous);
        let budgets = BudgetResults::on_claims(&budgets, certificate.results());
        let inputs = certificate.inputs().map(|(name, example)| {
            let is_fixed = fixed.contains(&name);
            json!({ "name": name, "shape": example.shape(), "fixed": is_fixed })
        });
        let json = json!({
            "claims": certificate.claims(),
            "results": certificate.results(),
            "inputs": Vec::from_iter(inputs),
            "profile": certificate.profile(),
            "assumptions": Vec::from_iter(certificate.assumptions()),
            "rule_set": certificate.rule_set(),
            "cells": certificate.cells(),
            "notes": Vec::from_iter(notes.iter().chain(&verdict)),
            "vacuous": vacuous,
            "budgets": budgets.to_json(),
        });
        let failure = verdict.map_or_else(String::new, |verdict| format!("FAILED: {verdict}"));
        let text = paragraphs([text, notes.join("\n"), budgets.to_text(), failure]);
        Ok(Outcome { passes: vacuous.is_empty() && budgets.all_hold(), text, json, page: None })
    }
}

/// Why a certificate fails whose results with these `keys` are vacuous.
fn vacuity(keys: &[&str]) -> Option<String> {
    (!keys.is_empty()).then(|| {
        format!(
            "The certificate is true, but says nothing about the round-off of {}: the error that it \
             allows is as wide as the whole range. Certify a smaller box or fewer layers, or use \
             `ulpine bound` on real inputs.",
            listed(keys)
        )
    })
}
