//! What `certify` and `check` share: budgets on a certificate's claims, and what they print.

use clap::Args;
use serde_json::json;
use ulpine::certificate::{Certificate, Claim};

use crate::budget::{self, Budget, Budgets};
use crate::failure::{Result, listed};
use crate::outcome::{Outcome, paragraphs};
use crate::spending::Spending;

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

    /// What to print: `text`, the `notes`, and how the budgets fared.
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
        let budgets = Spending::on_claims(&budgets, certificate.results());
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
            "notes": notes,
            "budgets": budgets.to_json(),
        });
        let text = paragraphs([text, notes.join("\n"), budgets.to_text()]);
        Ok(Outcome { passes: budgets.all_hold(), text, json, page: None })
    }
}
