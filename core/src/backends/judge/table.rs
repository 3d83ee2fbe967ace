//! A judgement as text.

use std::fmt;

use super::{Entry, Judged, Judgement, Summary, Verdict};
use crate::explanation::report::table;
use crate::numbers::figure;
use crate::support::text::{printable, quoted};

pub(crate) const HEADER: [&str; 8] =
    ["tensor", "largest", "error from", "error to", "allowed", "× honest", "sees", "verdict"];

/// Of a model that was judged in pieces, so many rows are printed.
const SHOWN: usize = 30;

impl fmt::Display for Judgement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.summary().fmt(f)
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown = self.shown();
        let table = table(&HEADER, shown.iter().map(|own| own.cells.clone()));
        write!(f, "{}\n\n{table}\n", self.headline())?;
        if let more @ 1.. = self.tensors.len() - shown.len() {
            write!(f, "\nThe table leaves out {more} tensors, whose errors are more usual.")?;
        }
        self.problems.iter().chain(&self.notes).try_for_each(|note| write!(f, "\n{note}"))
    }
}

impl Summary {
    /// The verdict, in a sentence or two.
    pub fn headline(&self) -> String {
        let (verdict, profiles) = (self.verdict, self.named_profiles());
        let how = if self.pieces > 0 { " Each module was judged from its own inputs." } else { "" };
        format!("The candidate is {verdict} under {profiles}.{how}")
    }

    pub(crate) fn named_profiles(&self) -> String {
        let names = Vec::from_iter(self.profiles.iter().map(|name| quoted(name)));
        format!("the profile{} {}", if names.len() > 1 { "s" } else { "" }, names.join(" and "))
    }

    /// The tensors that fail come first, and then those with the most unusual errors.
    fn shown(&self) -> Vec<&Entry> {
        let mut shown = Vec::from_iter(&self.tensors);
        if self.pieces > 0 {
            shown.sort_by_key(|own| match own.verdict {
                Verdict::Consistent => (1, u64::MAX - own.times_honest.map_or(0, f64::to_bits)),
                _ => (0, 0),
            });
            shown.truncate(SHOWN);
            shown.sort_by_key(|own| own.order);
        }
        shown
    }
}

pub(super) fn row(tensor: &Judged) -> Vec<String> {
    let Judged { key, measured, whole, given_inputs, .. } = tensor;
    let verdict = match tensor.verdict() {
        verdict
            if verdict >= Verdict::Suspicious && given_inputs.verdict() < Verdict::Suspicious =>
        {
            format!("{verdict}, inherited")
        }
        verdict => verdict.to_string(),
    };
    let allowed = match whole.allowed_error {
        _ if !whole.is_bound_known => "-".into(),
        _ if whole.is_out_of_reach => "out of reach".into(),
        error => figure::up(error),
    };
    vec![
        printable(key),
        figure::nearest(measured.magnitude()),
        figure::down(measured.error_lower()),
        figure::up(measured.error()),
        allowed,
        times(tensor.times_honest()),
        tensor
            .sensitivity()
            .filter(|own| own.scale.is_finite())
            .map_or("-".into(), |own| percent(own.scale)),
        verdict,
    ]
}

pub(super) fn times(ratio: f64) -> String {
    if ratio < 1e3 { format!("{ratio:.1}") } else { figure::nearest(ratio) }
}

/// The size of `share`, in two digits or more.
pub(super) fn percent(share: f64) -> String {
    match 100.0 * share.abs() {
        own @ (..0.001 | 1e4..) => format!("{own:.1e}%"),
        own => {
            let decimals = [10.0, 1.0, 0.1, 0.01].iter().filter(|&&limit| own < limit).count();
            format!("{own:.decimals$}%")
        }
    }
}
