//! The summary and the tables of bounds.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::chart::bar;
use super::template::{card, number, row};
use crate::bounds::{Bound, Bounded, Status};
use crate::explanation::findings::Findings;
use crate::explanation::report::{
    Figure, PARAMETER_COLUMNS, Report, Rows, TENSOR_COLUMNS, figures,
};
use crate::numbers::figure;
use crate::support::key::{Key, Of, Role};

/// The keys of the results that come from gradients which are only noise.
pub(super) type Noise = HashSet<String>;

pub(super) fn cards(report: &Report, findings: Option<&Findings>, noise: &Noise) -> Vec<Value> {
    let all = report.tensors().count();
    let status = report.tensors().map(|(_, tensor)| tensor.status()).max().unwrap_or(Status::Tight);
    let count = report.tensors().filter(|(_, tensor)| tensor.status() == status).count();
    let share = format!("{count} of {all} tensors");
    let mut cards = vec![card(
        if report.bound == Bound::Estimate { "Errors" } else { "Bounds" },
        status.to_string(),
        &share,
        tone(status),
    )];
    cards.extend(findings.map(|findings| {
        let alarming = findings.alarming().len();
        let others = format!("{} informative", findings.len() - alarming);
        let tone = if alarming > 0 { "bad" } else { "good" };
        card("Findings", format!("{alarming} alarming"), &others, tone)
    }));
    for (label, group) in [("Worst output", OUTPUTS), ("Worst gradient", Role::is_gradient)] {
        cards.extend(worst(report, group, noise).map(|(key, tensor)| {
            let detail = format!("relative error of {}", key.subject());
            card(label, figure::up(tensor.relative_error()), &detail, "")
        }));
    }
    cards
}

pub(super) const OUTPUTS: fn(Role) -> bool = |role| role == Role::Output;

/// The result in `group` with the largest relative error.
pub(super) fn worst<'a>(
    report: &'a Report,
    group: fn(Role) -> bool,
    noise: &Noise,
) -> Option<(&'a Key, &'a Bounded)> {
    let relative = |own: &Bounded| own.error_relative_to_step().unwrap_or(own.relative_error());
    let all = report.keyed().filter(|(key, _)| group(key.role()) && !noise.contains(key.as_str()));
    let all = all.map(|(key, tensor)| (relative(tensor), (key, tensor)));
    all.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, worst)| worst)
}

pub(super) fn of_report(report: &Report, noise: &Noise) -> Vec<Value> {
    let Rows { parameters, state, others } = report.rows();
    let parameters = parameters.into_iter().map(|(name, grad, updated)| {
        let is_noise = noise.contains(&*Role::Grad(Of::Param).key(name));
        line(name, figures(grad, Some(updated)), grad.status().max(updated.status()), is_noise)
    });
    let mut parameters: Vec<Value> = parameters.collect();
    if !parameters.is_empty() {
        let blank = |name: &String| {
            line(
                name,
                vec![Figure::default(); PARAMETER_COLUMNS.len() - 2],
                Status::NoGradient,
                false,
            )
        };
        parameters.extend(report.no_gradient().iter().map(blank));
    }
    let of_tensor = |(key, tensor): (&str, &Bounded)| {
        line(key, figures(tensor, None), tensor.status(), noise.contains(key))
    };
    let about = match report.bound {
        Bound::Estimate => "Errors are estimates from a pass in f64, and are no bounds.",
        Bound::Tight | Bound::Running | Bound::Audit => "Errors are guaranteed bounds, rounded up.",
    };
    let about = format!(
        "{about} A relative error is over the tensor's largest value. Bars run from 1e-9 to 1."
    );
    let table = |title: &str, header: &[&str], rows: Vec<Value>, is_folded: bool| {
        (!rows.is_empty()).then(|| {
            json!({ "title": title, "about": about, "header": header, "rows": rows, "is_folded": is_folded })
        })
    };
    let tables = [
        table("Parameters", &PARAMETER_COLUMNS, parameters, false),
        table("Results", &TENSOR_COLUMNS, others.into_iter().map(of_tensor).collect(), false),
        table("Optimizer state", &TENSOR_COLUMNS, state.into_iter().map(of_tensor).collect(), true),
    ];
    tables.into_iter().flatten().collect()
}

fn line(name: &str, figures: Vec<Figure>, status: Status, is_noise: bool) -> Value {
    let cells = figures.into_iter().map(|(text, relative)| match relative {
        Some(error) => json!({ "text": text, "bar": bar(error) }),
        None => number(text),
    });
    let mut badges = vec![json!({ "text": status.to_string(), "tone": tone(status) })];
    badges.extend(is_noise.then(|| json!({ "text": "noise", "tone": "" })));
    row(name, cells.chain([json!({ "badges": badges })]).collect())
}

fn tone(status: Status) -> &'static str {
    match status {
        Status::Tight => "good",
        Status::Loose | Status::Estimate => "fair",
        Status::Unbounded => "bad",
        Status::NoGradient => "",
    }
}
