//! Fills in the template, and makes the small pieces that its macros take.

use minijinja::value::Serde;
use minijinja::{Environment, escape_formatter};
use serde_json::{Value, json};

use crate::support::error::Result;
use crate::support::text::printable;

pub(super) fn render(data: &Value) -> String {
    let mut engine = Environment::new();
    // Escaping for HTML would leave the characters that reorder or hide text.
    engine.set_formatter(|out, state, value| match value.as_str().filter(|_| !value.is_safe()) {
        Some(text) => escape_formatter(out, state, &printable(text).into()),
        None if value.is_none() => Ok(()),
        None => escape_formatter(out, state, value),
    });
    const TEMPLATE: &str = concat!(
        include_str!("parts.html"),
        "{% set style %}{% raw %}",
        include_str!("style.css"),
        "{% endraw %}{% endset %}",
        include_str!("page.html"),
    );
    engine.render_named_str("page.html", TEMPLATE, Serde(data)).expect("the template is valid")
}

/// A part of the page, or the reason why it is missing.
pub(super) fn or_why(part: Result<Value, impl ToString>) -> Value {
    part.unwrap_or_else(|why| json!({ "missing": prose(&why.to_string()) }))
}

/// A sentence, cut at its backticks: every second piece is a name.
pub(super) fn prose(text: &str) -> Value {
    text.split('`').collect()
}

pub(super) fn card(label: &str, figure: String, detail: &str, tone: &str) -> Value {
    json!({ "label": label, "figure": figure, "detail": detail, "tone": tone })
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
