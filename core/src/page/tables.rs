//! The summary and the tables of bounds.

use std::collections::{HashMap, HashSet};

use serde_json::{Value, json};

use super::chart::bar;
use crate::bound::{Bounded, Status};
use crate::findings::Findings;
use crate::report::{PARAMETER_COLUMNS, Report, figure};

/// The keys of the results that come from gradients which are only noise.
pub(super) type Noise = HashSet<String>;

pub(super) fn card(label: &str, figure: String, detail: &str, tone: &str) -> Value {
    json!({ "label": label, "figure": figure, "detail": detail, "tone": tone })
}

pub(super) fn cards(report: &Report, findings: Option<&Findings>, noise: &Noise) -> Vec<Value> {
    let all = report.tensors().count();
    let status = report.tensors().map(|(_, tensor)| tensor.status()).max().unwrap_or(Status::Tight);
    let count = report.tensors().filter(|(_, tensor)| tensor.status() == status).count();
    let share = format!("{count} of {all} tensors");
    let mut cards = vec![card("Bounds", status.to_string(), &share, tone(status))];
    cards.extend(findings.map(|findings| {
        let alarming = findings.alarming().len();
        let others = format!("{} informative", findings.len() - alarming);
        let tone = if alarming > 0 { "bad" } else { "good" };
        card("Findings", format!("{alarming} alarming"), &others, tone)
    }));
    for (label, group) in [("Worst output", "output/"), ("Worst gradient", "grad/")] {
        cards.extend(worst(report, group, noise).map(|(key, tensor)| {
            let detail = format!("relative error of {}", &key[group.len()..]);
            card(label, figure::up(tensor.relative_error()), &detail, "")
        }));
    }
    cards
}

/// The result under `group` with the largest relative error.
pub(super) fn worst<'a>(
    report: &'a Report,
    group: &str,
    noise: &Noise,
) -> Option<(&'a str, &'a Bounded)> {
    let relative = |own: &Bounded| own.error_relative_to_step().unwrap_or(own.relative_error());
    let all = report.tensors().filter(|(key, _)| key.starts_with(group) && !noise.contains(*key));
    let all = all.map(|(key, tensor)| (relative(tensor), (key, tensor)));
    all.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, worst)| worst)
}

pub(super) fn of_report(report: &Report, noise: &Noise) -> Vec<Value> {
    let mut rest: HashMap<&str, &Bounded> = report.tensors().collect();
    let names = report.tensors().filter_map(|(key, _)| Some((key, key.strip_prefix("grad/")?)));
    let parameters = names.filter_map(|(key, name)| {
        let updated = rest.remove(&*format!("updated/{name}"))?;
        let grad = rest.remove(key)?;
        let update = [
            number(figure::up(updated.error())),
            updated.error_relative_to_step().map_or_else(|| json!({}), relative),
            status(grad.status().max(updated.status()), noise.contains(key)),
        ];
        Some(row(name, [&figures(grad)[..], &update].concat()))
    });
    let mut parameters: Vec<Value> = parameters.collect();
    if !parameters.is_empty() {
        let blank = [vec![json!({}); 5], vec![status(Status::NoGradient, false)]].concat();
        parameters.extend(report.no_gradient().iter().map(|name| row(name, blank.clone())));
    }
    let rows = |is_state: bool| -> Vec<Value> {
        let own = report.tensors().filter(|(key, _)| {
            rest.contains_key(key) && key.starts_with("updated_state/") == is_state
        });
        let cells = |key, tensor: &Bounded| {
            [&figures(tensor)[..], &[status(tensor.status(), noise.contains(key))]].concat()
        };
        own.map(|(key, tensor)| row(key, cells(key, tensor))).collect()
    };
    let of_tensors = ["tensor", "largest", "error", "relative", "status"];

    let tables = [
        ("Parameters", &PARAMETER_COLUMNS[..], parameters, false),
        ("Results", &of_tensors, rows(false), false),
        ("Optimizer state", &of_tensors, rows(true), true),
    ];
    let table = |(title, header, rows, is_folded): (&str, &[&str], Vec<Value>, bool)| json!({ "title": title, "header": header, "rows": rows, "is_folded": is_folded });
    tables.into_iter().filter(|table| !table.2.is_empty()).map(table).collect()
}

pub(super) fn row(name: &str, cells: Vec<Value>) -> Value {
    json!({ "name": name, "cells": cells })
}

pub(super) fn number(text: String) -> Value {
    json!({ "text": text })
}

pub(super) fn badge(text: &str, tone: &str) -> Value {
    json!({ "badges": [{ "text": text, "tone": tone }] })
}

fn relative(error: f64) -> Value {
    json!({ "text": figure::up(error), "bar": bar(error) })
}

fn figures(tensor: &Bounded) -> [Value; 3] {
    [
        number(figure::nearest(tensor.magnitude())),
        number(figure::up(tensor.error())),
        relative(tensor.relative_error()),
    ]
}

fn status(status: Status, is_noise: bool) -> Value {
    let own = json!({ "text": status.to_string(), "tone": tone(status) });
    let noise = is_noise.then(|| json!({ "text": "noise", "tone": "" }));
    json!({ "badges": Vec::from_iter([own].into_iter().chain(noise)) })
}

fn tone(status: Status) -> &'static str {
    match status {
        Status::Tight => "good",
        Status::Loose => "fair",
        Status::Unbounded => "bad",
        Status::NoGradient => "",
    }
}
