//! The sentences under a judgement's table.

use std::fmt;

use super::table::{percent, times};
use super::{Culprit, Doubt, Evidence, Gain, Judged, Judgement, Label, Statistic, Test, Verdict};
use crate::backends::profile::Format;
use crate::graph::Pass;
use crate::numbers::figure;
use crate::support::text::{first_few, printable, quoted};

impl Judgement {
    /// The sentences under the table: what is wrong and where, and what the verdict means.
    pub fn notes(&self) -> Vec<String> {
        [self.problems(), self.other_notes()].concat()
    }

    pub(super) fn problems(&self) -> Vec<String> {
        let integers = self.wrong_integers.iter();
        let integers = integers.map(|key| format!("{} differs from its exact value.", quoted(key)));
        integers
            .chain(self.on_fault())
            .chain(self.on_non_finite())
            .chain(self.on_doubts())
            .collect()
    }

    /// Those of one piece must hold for the whole model, so they count no tensors.
    pub(super) fn other_notes(&self) -> Vec<String> {
        if !self.labels.is_empty() {
            return Vec::from_iter(self.on_sensitivity().filter(|_| self.passes()));
        }
        let looseness = self
            .report
            .looseness()
            .map(|why| format!("Not all errors are known within 1%: {why}."));
        let branches = self.count(|own| own.given_inputs.branch_allowance > 0.0).map(|tensors| {
            format!("Ties or close comparisons may go either way, which hides larger faults in {tensors}.")
        });
        let profile = self.on_profile().into_iter();
        profile.chain(self.on_sensitivity()).chain(branches).chain(looseness).collect()
    }

    /// Where the first wrong `tensor` is computed.
    fn on_place(&self, tensor: &Judged) -> Option<String> {
        let Some(Label { key, module, .. }) = self.labels.get(&tensor.key) else {
            return self.first_wrong.as_ref().map(ToString::to_string);
        };
        let pass = if tensor.role.is_gradient() { Pass::Backward } else { Pass::Forward }.name();
        let module = if module.is_empty() { "the model itself".into() } else { quoted(module) };
        let culprit =
            self.first_wrong.as_ref().filter(|own| own.key == *key && own.place.within.is_some());
        Some(format!(
            "First wrong: the {pass} of {module}, where {} is {} given that module's own inputs.{}",
            quoted(key),
            tensor.verdict(),
            culprit.map(|own| format!(" Its {} {}.", own.verb(), own.place)).unwrap_or_default(),
        ))
    }

    fn count(&self, test: impl Fn(&Judged) -> bool) -> Option<String> {
        let count = self.tensors.iter().filter(|own| test(own)).count();
        (count > 0).then(|| format!("{count} of {} tensors", self.tensors.len()))
    }

    /// The first tensor that is wrong given its own inputs, or else as a whole.
    pub(super) fn wrong(&self) -> Option<(&Judged, &Evidence)> {
        let pieces = self.tensors.iter().map(|own| (own, &own.given_inputs));
        let wholes = self.tensors.iter().map(|own| (own, &own.whole));
        pieces.chain(wholes).find(|(_, evidence)| evidence.verdict() >= Verdict::Suspicious)
    }

    fn on_fault(&self) -> Vec<String> {
        use Statistic::{Column, Element, Row, Tensor, Tile};
        let Some((tensor, evidence)) = self.wrong() else { return Vec::new() };
        let key = quoted(&tensor.key);
        // The size of the errors is easier to picture than a pattern in them.
        let is_size =
            |test: &Test| matches!(test.statistic, Tensor | Row | Column | Tile | Element);
        let failing = evidence.tests.iter().filter(|test| test.excess() > 1.0);
        let failed = failing.max_by_key(|test| (is_size(test), test.excess().to_bits()));
        let mut notes = Vec::from_iter(self.on_place(tensor));
        notes.extend(
            failed
                .filter(|_| evidence.worst.value.is_finite())
                .map(|test| format!("In {key}, {}.", symptom(test))),
        );
        notes.push(worst_element(&key, evidence));
        notes.extend(match (&self.gain, evidence.rescaled) {
            (Some(gain), _) => Some(format!("Estimate: {gain}.")),
            (None, Some(share)) => {
                Some(format!("Estimate: {key} is as if it were {}.", change(share)))
            }
            (None, None) => None,
        });
        if let Some(profile) = &self.explained_by {
            let advice = match profile.operands {
                Format::TF32 => {
                    " Its products round their operands to TF32, as ONNX Runtime and TensorRT do on a \
                     GPU by default. If that is meant, judge it under that profile."
                }
                _ => "",
            };
            notes.push(format!(
                "Hint: its errors are those of the profile {}.{advice}",
                quoted(&profile.name)
            ));
        } else if self.has_convolution && self.gain.is_none() && evidence.rescaled.is_none() {
            notes.push(
                "A convolution is involved. Winograd's method and FFTs, which cuDNN may choose, lose more \
                 than sums of products do, and no profile covers them."
                    .into(),
            );
        }
        if self.first_wrong.is_none() && self.labels.is_empty() {
            notes.push(
                "To find the operation that is at fault, give intermediates as `named/…`.".into(),
            );
        }
        notes.push(
            match self.verdict() {
                Verdict::Suspicious if !evidence.is_bound_known => {
                    "`suspicious` is an estimate: simulated sound runs have no such errors. \
                     `judge_strictly` takes longer, and may show that the profile allows none."
                }
                Verdict::Impossible => {
                    "`impossible` is a guarantee: the profile allows no such value."
                }
                _ => "`suspicious` is an estimate: simulated sound runs have no such errors.",
            }
            .into(),
        );
        notes
    }

    fn on_non_finite(&self) -> Option<String> {
        let (key, origin) = self.non_finite.as_ref()?;
        let start = format!("{} is the first tensor with a NaN or an infinity.", quoted(key));
        Some(match origin {
            Some(cause) => {
                format!("{start} In a run with the same formats, that begins with {cause}.")
            }
            None => format!(
                "{start} The model's own formulas give none in the same formats, so it began in a \
                 formula of the runtime's."
            ),
        })
    }

    /// One sentence for each kind of doubt, on the first tensor that has it.
    fn on_doubts(&self) -> Vec<String> {
        let mut seen = Vec::new();
        let doubtful = self.tensors.iter().filter(|own| own.verdict() == Verdict::Inconclusive);
        let sentence = |tensor: &Judged| {
            let doubt = tensor.whole.doubt?;
            let kind = std::mem::discriminant(&doubt);
            (!seen.contains(&kind)).then(|| seen.push(kind))?;
            let key = quoted(&tensor.key);
            Some(match doubt {
                Doubt::LostDigits(share) => format!(
                    "{key} has lost its digits: its errors are {} its exact values. Rounding can \
                     do that here, so a wrong result would look the same. Intermediates or a wider \
                     format would decide it.",
                    if share < 1.0 {
                        format!("{} of", percent(share))
                    } else {
                        "larger than".into()
                    }
                ),
                Doubt::Cotangent => format!(
                    "The cotangent makes {key} 0, as one of all ones does before a softmax or a \
                     normalisation, so it tests nothing. A random cotangent would decide it."
                ),
                Doubt::NotFinite => match tensor.measured.cause() {
                    Some(cause) => {
                        format!("{key} has no exact value to compare with, from {cause}.")
                    }
                    None => format!(
                        "{key} is not finite, as sound runs may not be. A wider format would decide it."
                    ),
                },
            })
        };
        doubtful.filter_map(sentence).collect()
    }

    fn on_profile(&self) -> Vec<String> {
        let leaves = self.count(|own| {
            own.verdict() < Verdict::Suspicious
                && own.whole.impossible_elements + own.given_inputs.impossible_elements > 0
        });
        let leaves = leaves.map(|tensors| {
            format!(
                "The profile does not allow the values of {tensors}, but their errors have the usual size, \
                 as those of a sound rewriting do. Certificates under this profile do not cover that \
                 runtime, and `judge_strictly` fails it."
            )
        });
        let is_strict = self.tensors.iter().any(|own| own.whole.is_strict);
        let out_of_reach = self
            .count(Judged::is_out_of_reach)
            .filter(|_| is_strict || self.verdict() == Verdict::Suspicious);
        let out_of_reach = out_of_reach.map(|tensors| {
            format!(
                "`impossible` was out of reach for {tensors}, where the profile's bound exceeds the \
                 values. Intermediates bring it within reach."
            )
        });
        leaves.into_iter().chain(out_of_reach).collect()
    }

    fn on_sensitivity(&self) -> Option<String> {
        let each = self.tensors.iter().filter_map(|own| Some((&own.key, own.sensitivity()?)));
        let bluntest = each
            .filter(|own| own.1.scale.is_finite())
            .max_by(|a, b| a.1.scale.total_cmp(&b.1.scale));
        bluntest.map(|(key, own)| {
            format!(
                "Estimate: a fault would show if it changed the scale of {} by {}, or one typical element by {}.{}",
                quoted(key),
                percent(own.scale),
                figure::nearest(own.element),
                if self.tensors.len() > 1 { " The other tensors show smaller changes of scale." } else { "" }
            )
        })
    }
}

fn change(share: f64) -> String {
    format!("{} {}", percent(share), if share < 0.0 { "smaller" } else { "larger" })
}

fn symptom(&Test { statistic, ref region, score, limit }: &Test) -> String {
    let along = region.iter().map(|own| match own.len() {
        1 => own.start.to_string(),
        _ => format!("{}:{}", own.start, own.end),
    });
    let (region, size) = (along.collect::<Vec<_>>().join(", "), times(score.abs()));
    let lean = |up: &'static str, down: &'static str| if score > 0.0 { up } else { down };
    let what = match statistic {
        Statistic::Tensor => "the root mean square of the errors is".into(),
        Statistic::Element => format!("the error at [{region}] is"),
        Statistic::Row | Statistic::Column | Statistic::Tile => {
            format!("the root mean square of the errors in [{region}] is")
        }
        Statistic::RegionScale => format!("the errors in [{region}] follow the values by"),
        Statistic::RegionScales => format!("the scales of regions such as [{region}] vary by"),
        Statistic::Offset => format!("the errors lean {} by", lean("upward", "downward")),
        Statistic::Truncation => {
            format!("the last rounding leans {} 0 by", lean("toward", "away from"))
        }
        Statistic::Scale => "the errors follow the values by".into(),
        Statistic::Gain => "the errors follow the scale of an earlier value by".into(),
    };
    format!("{what} {size} times what is usual, where the limit is {}", times(limit))
}

fn worst_element(key: &str, evidence: &Evidence) -> String {
    let (worst, at) = (evidence.worst, &evidence.worst_element);
    // Enough digits to tell two f32s apart, or two f64s if it takes that.
    let digits = if worst.value as f32 == worst.exact as f32 { 16 } else { 8 };
    let mut sentence = format!(
        "The most unusual element of {key}, at {at:?}, is {:.digits$e}, and its exact value is {:.digits$e}.",
        worst.value, worst.exact
    );
    if worst.allowance.is_finite() {
        sentence +=
            &format!(" Sound runs stay within {} of that.", figure::nearest(worst.allowance));
    }
    if evidence.verdict() == Verdict::Impossible {
        sentence += &format!(
            " The profile allows this element an error of {}.",
            figure::up(worst.allowed_error)
        );
    }
    sentence
}

impl fmt::Display for Gain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (subject, change) = (printable(&self.subject), change(self.share));
        write!(f, "the errors are as if {subject} at {} were {change}", self.place)
    }
}

impl Culprit {
    fn verb(&self) -> &'static str {
        if self.is_estimate { "errors point to" } else { "last operation is" }
    }
}

impl fmt::Display for Culprit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { key, verdict, operation, place, inputs, .. } = self;
        let given = first_few(inputs.iter().rev()).unwrap_or("the model's weights".into());
        write!(f, "First wrong: {} is {verdict} given {given}", quoted(key))?;
        write!(f, ". Its {} {}, at {place}.", self.verb(), printable(operation))
    }
}
