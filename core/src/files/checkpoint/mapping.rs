//! The options that take a file's names and layouts to a model's. They read no data.

use std::fmt;

use crate::numbers::data::stored::View;
use crate::numbers::data::stored::format;
use crate::support::key::Role;
use crate::support::pattern::captures;

type Renaming = dyn Fn(&str) -> Option<String>;

pub(super) enum Rule {
    Rename { pattern: String, to: String },
    RenameWith(Box<Renaming>),
    Transpose(String),
    Split { pattern: String, axis: usize, parts: Vec<String> },
    Ignore(String),
}

/// A tensor of the file, or a part of one, on its way to a place in the model or the optimizer.
#[derive(Clone)]
pub(super) struct Item {
    /// Its key in the file.
    pub key: String,
    /// The name of the parameter or buffer.
    pub name: String,
    /// For optimizer state, its slot. State follows its parameter through every rule.
    pub slot: Option<String>,
    pub dims: Vec<usize>,
    pub views: Vec<View>,
}

impl Item {
    pub fn new(key: &str, dims: &[usize]) -> Self {
        let state = match Role::parse(key) {
            (Role::State, name) => name.rsplit_once('.'),
            _ => None,
        };
        let (name, slot) = state.map_or((key, None), |(name, slot)| (name, Some(slot.into())));
        Self { key: key.into(), name: name.into(), slot, dims: dims.into(), views: vec![] }
    }

    /// The key that a checkpoint saved here would give it.
    pub fn destination(&self) -> String {
        match &self.slot {
            Some(slot) => format::state_key(&self.name, slot),
            None => self.name.clone(),
        }
    }

    /// A step count is one number, whatever is done to its parameter.
    fn has_layout(&self) -> bool {
        self.slot.as_deref() != Some(format::STEP_SLOT)
    }

    fn named(&self, name: String) -> Self {
        Self { name, ..self.clone() }
    }

    fn viewed(mut self, view: View) -> Self {
        self.dims = view.dims(&self.dims);
        self.views.push(view);
        self
    }
}

impl fmt::Display for Item {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.destination() {
            same if same == self.key => write!(f, "{same:?}"),
            other => write!(f, "{:?} (as {other:?})", self.key),
        }
    }
}

impl Rule {
    /// What becomes of `items`. Whatever goes wrong is added to `problems`.
    pub fn apply(&self, items: Vec<Item>, problems: &mut Vec<String>) -> Vec<Item> {
        let (mut mapped, mut matched) = (Vec::new(), false);
        for item in items {
            let outcome = self.map(&item);
            matched |= outcome.is_some();
            match outcome {
                None => mapped.push(item),
                Some(Ok(results)) => mapped.extend(results),
                Some(Err(problem)) => problems.push(format!("{self:?} fails on {item}: {problem}")),
            }
        }
        if !matched {
            problems.push(format!("{self:?} matches no tensor of the file"));
        }
        mapped
    }

    /// What becomes of `item`, if the rule is about it.
    fn map(&self, item: &Item) -> Option<Result<Vec<Item>, String>> {
        let matched = |pattern| captures(pattern, &item.name);
        Some(match self {
            Self::Rename { pattern, to } => {
                fill(to, &matched(pattern)?).map(|name| vec![item.named(name)])
            }
            Self::RenameWith(rename) => Ok(vec![item.named(rename(&item.name)?)]),
            Self::Transpose(pattern) => matched(pattern).map(|_| transpose(item))?,
            Self::Split { pattern, axis, parts } => {
                let captured = matched(pattern)?;
                let names: Result<_, _> = parts.iter().map(|part| fill(part, &captured)).collect();
                names.and_then(|names| split(item, *axis, names))
            }
            Self::Ignore(pattern) => matched(pattern).map(|_| Ok(vec![]))?,
        })
    }
}

/// `template`, with the `captured` texts in place of its stars.
fn fill(template: &str, captured: &[&str]) -> Result<String, String> {
    if template.matches('*').count() != captured.len() {
        return Err(format!("{template:?} needs a `*` for each one in the pattern"));
    }
    let texts = captured.iter().copied().chain([""]);
    Ok(template.split('*').zip(texts).flat_map(<[&str; 2]>::from).collect())
}

fn transpose(item: &Item) -> Result<Vec<Item>, String> {
    match item.dims.len() {
        _ if !item.has_layout() => Ok(vec![item.clone()]),
        2 => Ok(vec![item.clone().viewed(View::Transposed)]),
        _ => Err(format!("shape {:?} is not that of a matrix", item.dims)),
    }
}

fn split(item: &Item, axis: usize, names: Vec<String>) -> Result<Vec<Item>, String> {
    let count = names.len();
    let parts = names.into_iter().map(|name| item.named(name));
    if !item.has_layout() {
        return Ok(parts.collect());
    }
    let Some(length) = item.dims.get(axis).filter(|length| length.checked_rem(count) == Some(0))
    else {
        return Err(format!("shape {:?} has no {count} equal parts along axis {axis}", item.dims));
    };
    let length = length / count;
    let view = |index: usize| View::Part { axis, range: index * length..(index + 1) * length };
    Ok(parts.enumerate().map(|(index, part)| part.viewed(view(index))).collect())
}

impl fmt::Debug for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Rename { pattern, to } => write!(f, "rename({pattern:?}, {to:?})"),
            Self::RenameWith(_) => f.write_str("rename_with(..)"),
            Self::Transpose(pattern) => write!(f, "transpose({pattern:?})"),
            Self::Split { pattern, .. } => write!(f, "split({pattern:?}, ..)"),
            Self::Ignore(pattern) => write!(f, "ignore({pattern:?})"),
        }
    }
}
