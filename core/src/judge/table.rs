//! A judgement as text.

use std::fmt;

use super::{Culprit, Evidence, Judged, Judgement, Verdict};
use crate::bound::Status;
use crate::figure;
use crate::profile::Format;
use crate::report::table;
use crate::text::printable;

pub(crate) const HEADER: [&str; 7] =
    ["tensor", "largest", "error from", "error to", "allowed", "× honest", "verdict"];

impl fmt::Display for Judgement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (verdict, profile) = (self.verdict(), printable(&self.profile.name));
        let table = table(&HEADER, self.tensors.iter().map(row));
        write!(f, "The candidate is {verdict} under the profile `{profile}`.\n\n{table}\n")?;
        self.notes().iter().try_for_each(|note| write!(f, "\n{note}"))
    }
}

pub(crate) fn row(tensor: &Judged) -> Vec<String> {
    let Judged { key, measured, whole, given_inputs } = tensor;
    let verdict = match (tensor.verdict(), given_inputs.verdict()) {
        (Verdict::Consistent, _) if measured.status() == Status::Unbounded => "unbounded".into(),
        (verdict @ Verdict::Consistent, _) => verdict.to_string(),
        (verdict, Verdict::Consistent) => format!("{verdict}, inherited"),
        (verdict, _) => verdict.to_string(),
    };
    let times = whole.times_honest.into_iter().chain(given_inputs.times_honest).fold(0.0, f64::max);
    vec![
        printable(key),
        figure::nearest(measured.magnitude()),
        figure::down(measured.error_lower()),
        figure::up(measured.error()),
        if whole.is_out_of_reach { "out of reach".into() } else { figure::up(whole.allowed_error) },
        if times < 1e3 { format!("{times:.1}") } else { figure::nearest(times) },
        verdict,
    ]
}

impl Judgement {
    /// The sentences under the table: where the candidate goes wrong, and what the verdicts mean.
    pub fn notes(&self) -> Vec<String> {
        let count = |test: fn(&Judged) -> bool| self.tensors.iter().filter(|own| test(own)).count();
        let mut notes = Vec::new();
        if let Some(culprit) = &self.first_wrong {
            let element = self.get(&culprit.key).map(|own| &own.given_inputs.worst_element[..]);
            notes.push(format!("{culprit} See element {:?}.", element.unwrap_or_default()));
        }
        notes.extend(self.explained_by.iter().map(|profile| {
            let name = printable(&profile.name);
            format!("Hint: its errors look like those of the profile `{name}`.")
        }));
        if self.verdict() == Verdict::Impossible {
            notes.push(
                "`impossible` is a guarantee: the profile allows no such value. The runtime has a \
                 fault, or uses an algorithm that the profile excludes, such as a one-pass variance."
                    .into(),
            );
        }
        if self.has_convolution && self.verdict() > Verdict::Consistent {
            let in_tf32 = match self.profile.operands {
                Format::F32 => " By default it also uses TF32, which the profile `cuda` covers.",
                _ => "",
            };
            notes.push(format!(
                "A convolution is involved. No profile covers Winograd's method or an FFT, which \
                 cuDNN may choose with `cudnn.benchmark` on or TF32 off.{in_tf32}"
            ));
        }
        notes.push(format!(
            "`suspicious` is a heuristic: an error over {} times that of simulated honest runs.",
            Evidence::SUSPICIOUS_ABOVE
        ));
        if let tensors @ 1.. = count(Judged::is_out_of_reach) {
            notes.push(format!(
                "`impossible` was out of reach for {tensors} of {} tensors, where the profile's \
                 bound exceeds the values. Intermediate tensors bring it within reach.",
                self.tensors.len()
            ));
        }
        let is_lenient = |own: &Judged| own.given_inputs.branch_allowance > 0.0;
        if let tensors @ 1.. = count(is_lenient) {
            notes.push(format!(
                "Ties or close comparisons may go either way, which loosens the heuristic for \
                 {tensors} of {} tensors.",
                self.tensors.len()
            ));
        }
        let unbounded = self.tensors.iter().find(|own| own.measured.status() == Status::Unbounded);
        notes.extend(unbounded.map(|Judged { key, measured, .. }| match measured.cause() {
            Some(cause) => format!("Unbounded: `{}`, from {cause}.", printable(key)),
            None => format!("Unbounded: `{}` holds a NaN or an infinity.", printable(key)),
        }));
        let looseness = self.report.looseness();
        notes.extend(looseness.map(|why| format!("Not all errors are known within 1%: {why}.")));
        notes
    }
}

impl fmt::Display for Culprit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 4;
        let Self { key, verdict, operation, place, inputs } = self;
        let operation = printable(operation);
        write!(f, "First wrong: `{}` is {verdict} given ", printable(key))?;
        let nearest = inputs.iter().rev().take(SHOWN);
        let names: Vec<String> = nearest.map(|key| format!("`{}`", printable(key))).collect();
        match inputs.len() {
            0 => f.write_str("the model's weights"),
            1..=SHOWN => write!(f, "{}", names.join(", ")),
            all => write!(f, "{} and {} more", names.join(", "), all - SHOWN),
        }?;
        write!(f, ". Its last operation is {operation}, at {place}.")
    }
}
