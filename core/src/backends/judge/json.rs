//! A judgement in the run folder. `docs/judge-reference.md` describes the format.

use std::path::Path;

use serde_json::{Value, json};

use super::{Doubt, Evidence, Judgement, Test};
use crate::support::error::Result;

impl Judgement {
    /// Writes the run folder of the candidate's true errors, as [`Report::save`](crate::Report::save)
    /// does, with [`to_json`](Self::to_json) under `"judgement"` in `report.json`.
    pub fn save(&self, folder: impl AsRef<Path>) -> Result<()> {
        let mut summary = self.report.to_json();
        summary["judgement"] = self.to_json();
        self.report.save_as(folder.as_ref(), &summary)
    }

    /// The verdicts and their evidence. An infinite number is null.
    pub fn to_json(&self) -> Value {
        let tensors = self.tensors.iter().map(|tensor| {
            json!({
                "name": tensor.key,
                "verdict": tensor.verdict(),
                "out_of_reach": tensor.is_out_of_reach(),
                "error_lower": tensor.measured.error_lower(),
                "error_upper": tensor.measured.error(),
                "whole": evidence(&tensor.whole),
                "given_inputs": evidence(&tensor.given_inputs),
            })
        });
        let first_wrong = self.first_wrong.as_ref().map(|culprit| {
            json!({
                "name": culprit.key,
                "verdict": culprit.verdict,
                "operation": culprit.operation,
                "layer": &*culprit.place.layer,
                "module": culprit.place.module(),
                "place": culprit.place.to_string(),
                "inputs": culprit.inputs,
                "estimate": culprit.is_estimate,
            })
        });
        let gain = self.gain.as_ref().map(|gain| {
            json!({
                "subject": gain.subject,
                "operation": gain.operation,
                "layer": &*gain.place.layer,
                "module": gain.place.module(),
                "place": gain.place.to_string(),
                "share": gain.share,
            })
        });
        json!({
            "verdict": self.verdict(),
            "passes": self.passes(),
            "profile": self.profile,
            "tensors": tensors.collect::<Value>(),
            "first_wrong": first_wrong,
            "gain": gain,
            "non_finite_origin": self.non_finite_origin().map(ToString::to_string),
            "wrong_integers": self.wrong_integers,
            "notes": self.notes(),
            "explained_by": self.explained_by.as_ref().map(|profile| &profile.name),
        })
    }
}

fn evidence(evidence: &Evidence) -> Value {
    let tests = evidence.tests.iter().map(|Test { statistic, region, score, limit }| {
        let region = Vec::from_iter(region.iter().map(|along| [along.start, along.end]));
        json!({ "statistic": statistic, "region": region, "score": score, "limit": limit })
    });
    let doubt = evidence.doubt.map(|doubt| match doubt {
        Doubt::LostDigits(_) => "lost_digits",
        Doubt::Cotangent => "cotangent",
        Doubt::NotFinite => "not_finite",
    });
    json!({
        "verdict": evidence.verdict(),
        "tests": tests.collect::<Value>(),
        "sensitivity": evidence.sensitivity,
        "rescaled": evidence.rescaled,
        "doubt": doubt,
        "worst": evidence.worst,
        "bound_known": evidence.is_bound_known,
        "allowed_error": evidence.allowed_error,
        "out_of_reach": evidence.is_out_of_reach,
        "impossible_elements": evidence.impossible_elements,
        "times_honest": evidence.times_honest,
        "branch_allowance": evidence.branch_allowance,
        "worst_element": evidence.worst_element,
    })
}
