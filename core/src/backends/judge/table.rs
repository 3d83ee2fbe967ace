//! A judgement as text.

use std::fmt;

use super::{Judged, Judgement, Verdict};
use crate::explanation::report::table;
use crate::numbers::figure;
use crate::support::text::printable;

pub(crate) const HEADER: [&str; 8] =
    ["tensor", "largest", "error from", "error to", "allowed", "× honest", "sees", "verdict"];

impl fmt::Display for Judgement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (verdict, profile) = (self.verdict(), printable(&self.profile.name));
        let table = table(&HEADER, self.tensors.iter().map(row));
        write!(f, "The candidate is {verdict} under the profile `{profile}`.\n\n{table}\n")?;
        self.notes().iter().try_for_each(|note| write!(f, "\n{note}"))
    }
}

pub(crate) fn row(tensor: &Judged) -> Vec<String> {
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
    let honest =
        whole.times_honest.into_iter().chain(given_inputs.times_honest).fold(0.0, f64::max);
    vec![
        printable(key),
        figure::nearest(measured.magnitude()),
        figure::down(measured.error_lower()),
        figure::up(measured.error()),
        allowed,
        times(honest),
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
