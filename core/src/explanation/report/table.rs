//! The report as text.

use std::collections::HashMap;
use std::fmt;

use super::Report;
use crate::bounds::{Bound, Bounded, Status};
use crate::numbers::figure;
use crate::support::key::{Of, Role};
use crate::support::order::Map;
use crate::support::text::{markdown_table, printable};

pub(crate) const PARAMETER_COLUMNS: [&str; 8] = [
    "parameter",
    "largest grad",
    "grad error",
    "rms",
    "relative",
    "update error",
    "of step",
    "status",
];
pub(crate) const TENSOR_COLUMNS: [&str; 6] =
    ["tensor", "largest", "error", "rms", "relative", "status"];

/// The results, as the text and the page group them.
pub(crate) struct Rows<'a> {
    /// The name, the gradient and the updated value of each parameter that has both.
    pub parameters: Vec<(&'a str, &'a Bounded, &'a Bounded)>,
    /// The optimizer's state, by key.
    pub state: Vec<(&'a str, &'a Bounded)>,
    pub others: Vec<(&'a str, &'a Bounded)>,
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.heading())?;
        let Rows { parameters, state, others } = self.rows();
        if self.updates > 0 {
            write!(f, "\n\n{}", self.parameter_table(&parameters))?;
        }
        let state = condensed(state, |tensor| (tensor.status(), tensor.error()));
        let others = others.into_iter().map(|(key, tensor)| (printable(key), tensor));
        let rows =
            others.chain(state).map(|(label, own)| row(label, figures(own, None), own.status()));
        write!(f, "\n\n{}", table(&TENSOR_COLUMNS, rows))?;
        if self.curve.len() > 1 {
            write!(f, "\n\n{}", self.curve_table())?;
        }
        let notes = [self.warnings(), self.remarks(), self.margin_lines()].concat();
        if !notes.is_empty() {
            write!(f, "\n\n{}", notes.join("\n"))?;
        }
        Ok(())
    }
}

impl Report {
    /// What was bounded, and how.
    pub(crate) fn heading(&self) -> String {
        let mut heading = match self.bound {
            Bound::Estimate => {
                format!("estimates, not bounds, of |computed − exact| in {}", self.scalar)
            }
            bound => format!("{bound} bounds on |computed − exact| in {}", self.scalar),
        };
        if let Some(profile) = &self.profile {
            heading += &format!(" and on every backend of profile `{}`", printable(profile));
        }
        if let Some((name, before)) = &self.optimizer {
            let (name, first) = (printable(name), before.saturating_add(1));
            if self.steps != self.updates {
                heading +=
                    &format!(", {} batch{}", self.steps, if self.steps == 1 { "" } else { "es" });
            }
            heading += &match self.updates {
                0 => format!(", no step of {name}"),
                1 => format!(", step {first} of {name}"),
                n => format!(", steps {first} to {} of {name}", before.saturating_add(n as u64)),
            };
        }
        heading
    }

    pub(crate) fn rows(&self) -> Rows<'_> {
        let mut rest: HashMap<&str, &Bounded> = self.tensors().collect();
        let parameters = self.keyed().filter_map(|(key, grad)| {
            let name = key.name_as(Role::Grad(Of::Param))?;
            let updated = rest.remove(&*Role::Updated.key(name))?;
            rest.remove(&**key);
            Some((name, grad, updated))
        });
        let parameters = parameters.collect();
        let [state, others] = [true, false].map(|is_state| {
            let own = self.keyed().filter(|own| (own.0.role() == Role::UpdatedState) == is_state);
            own.filter_map(|(key, _)| rest.remove_entry(key.as_str())).collect()
        });
        Rows { parameters, state, others }
    }

    fn parameter_table(&self, parameters: &[(&str, &Bounded, &Bounded)]) -> String {
        let updated = parameters.iter().map(|&(name, grad, updated)| {
            row(printable(name), figures(grad, Some(updated)), grad.status().max(updated.status()))
        });
        let blank = |name: &String| {
            row(
                printable(name),
                vec![Figure::default(); PARAMETER_COLUMNS.len() - 2],
                Status::NoGradient,
            )
        };
        table(&PARAMETER_COLUMNS, updated.chain(self.no_gradient.iter().map(blank)))
    }

    /// About ten of the steps, the last among them.
    fn curve_table(&self) -> String {
        let (steps, spacing) = (self.curve.len(), self.curve.len().div_ceil(10));
        let shown = (1..)
            .zip(&self.curve)
            .filter(|&(step, _)| step == 1 || step == steps || step % spacing == 0);
        let rows = shown.map(|(step, drift)| {
            vec![step.to_string(), figure::up(drift.error), drift.status.to_string()]
        });
        let unit = if self.steps == self.updates { "after step" } else { "after batch" };
        table(&[unit, "parameter error", "status"], rows)
    }

    /// The sentences under the table.
    pub(crate) fn remarks(&self) -> Vec<String> {
        let mut notes = self.notes.clone();
        if self.bits > f64::MANTISSA_DIGITS {
            notes.push(format!("Enclosures were raised to {} bits.", self.bits));
        }
        notes.extend(self.looseness.map(|why| format!("Not all bounds are tight: {why}.")));
        if self.refused {
            let outcome = "The model and the optimizer were left as they were";
            notes.push(format!("Refused, because a result is not finite. {outcome}."));
        }
        let mut causes: Map<String, Vec<&str>> = Map::default();
        for (key, tensor) in self.tensors() {
            if let Some(cause) = tensor.cause() {
                causes.entry(cause.to_string(), Vec::new).push(key);
            }
        }
        notes.extend(causes.iter().map(|(cause, keys)| match keys.len() {
            1 => format!("Unbounded: {}, from {cause}.", printable(keys[0])),
            n => format!("Unbounded: {} and {} more, from {cause}.", printable(keys[0]), n - 1),
        }));
        if !self.no_gradient.is_empty() {
            notes.push(format!("No gradient reaches {}.", printable(&self.no_gradient.join(", "))));
        }
        notes.extend(self.kinks.iter().map(|kink| {
            format!(
                "Kink at {}: {} elements on it, {} undecided.",
                kink.place, kink.hit, kink.undecided
            )
        }));
        notes
    }

    pub(crate) fn margin_lines(&self) -> Vec<String> {
        let margins = self.margins.iter().map(|(name, margin)| (name.as_str(), *margin));
        let margins = condensed(margins.collect(), |margin| -margin).into_iter();
        margins
            .map(|(label, margin)| format!("Margin: the exact {label} ≥ {}", figure::down(margin)))
            .collect()
    }
}

/// Each of `items` with its label, or if they are many, the worst of those whose names end alike.
fn condensed<T: Copy, B: PartialOrd>(
    items: Vec<(&str, T)>,
    badness: fn(T) -> B,
) -> Vec<(String, T)> {
    const MANY: usize = 16;
    if items.len() <= MANY {
        return items.into_iter().map(|(name, item)| (printable(name), item)).collect();
    }
    let mut worst: Map<Option<&str>, (&str, T, usize)> = Map::default();
    for (name, item) in items {
        let group = worst.entry(name.rsplit('.').next(), || (name, item, 0));
        if badness(item) > badness(group.1) {
            (group.0, group.1) = (name, item);
        }
        group.2 += 1;
    }
    let labelled = |(name, item, count): (&str, T, usize)| {
        (format!("{} (worst of {count})", printable(name)), item)
    };
    worst.iter().map(|group| labelled(group.1)).collect()
}

/// A cell's text, and its value if it is a relative error.
pub(crate) type Figure = (String, Option<f64>);

/// The columns between the name and the status: of a tensor, or of a gradient and its update.
pub(crate) fn figures(tensor: &Bounded, updated: Option<&Bounded>) -> Vec<Figure> {
    let error = |own: &Bounded| (figure::up(own.error()), None);
    let relative = |share| (figure::up(share), Some(share));
    let largest = (figure::nearest(tensor.magnitude()), None);
    let mut all = vec![
        largest,
        error(tensor),
        (figure::up(tensor.rms_error()), None),
        relative(tensor.relative_error()),
    ];
    if let Some(own) = updated {
        all.extend([error(own), own.error_relative_to_step().map(relative).unwrap_or_default()]);
    }
    all
}

fn row(label: String, figures: Vec<Figure>, status: Status) -> Vec<String> {
    let figures = figures.into_iter().map(|(text, _)| text);
    [label].into_iter().chain(figures).chain([status.to_string()]).collect()
}

pub(crate) fn table(header: &[&str], rows: impl Iterator<Item = Vec<String>>) -> String {
    markdown_table(header, 1..header.len() - 1, rows.collect())
}
