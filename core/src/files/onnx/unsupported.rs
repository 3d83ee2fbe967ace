//! Collects all that a model uses and Ulpine does not support, with what to do instead.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use super::quoted;

const OPSETS: RangeInclusive<i64> = 7..=27;

/// For the refusals that begin with one of these words. The error itself ends with general advice.
const ADVICE: &[(&[&str], &str)] = &[
    (
        &["the operator `Random", "the operator `Bernoulli", "the operator `Multinomial"],
        "draw the numbers outside the model, and give them as an input",
    ),
    (
        &["the operator `com.microsoft."],
        "use the file as it was before ONNX Runtime's optimiser fused its nodes",
    ),
    (&["a value that is not a tensor"], "give or return each tensor by itself"),
    (&["the element type complex"], "hold the two parts along a last axis, as `view_as_real` does"),
    (&["the element type string"], "turn the text into integers outside the model"),
    (&["sparse initializers"], "store them as dense tensors"),
];

/// Each thing that is not supported, with where it first occurs and how often it does.
#[derive(Default)]
pub(super) struct Unsupported(BTreeMap<String, (String, usize)>);

impl Unsupported {
    pub fn add(&mut self, what: String, place: Option<(&str, &str)>) {
        let first = || {
            place.map_or_else(String::new, |(kind, name)| format!(", in {kind} {}", quoted(name)))
        };
        self.0.entry(what).or_insert_with(|| (first(), 0)).1 += 1;
    }

    pub fn check_opset(&mut self, opset: i64) {
        if !OPSETS.contains(&opset) {
            let (first, last) = OPSETS.into_inner();
            let what = format!("opset {opset}: export with one from {first} to {last}");
            self.0.insert(what, (String::new(), 1));
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn lines(&self) -> Vec<String> {
        let line = |(what, (first, count)): (&String, &(String, usize))| {
            let more = if *count > 1 { format!(" and {} more", count - 1) } else { String::new() };
            match ADVICE.iter().find(|own| own.0.iter().any(|start| what.starts_with(start))) {
                Some((_, advice)) => format!("{what}{first}{more}: {advice}"),
                None => format!("{what}{first}{more}"),
            }
        };
        self.0.iter().map(line).collect()
    }
}
