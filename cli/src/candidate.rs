//! Reads a candidate, and says what to write if its keys are not the model's.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use ulpine::Approx;
use ulpine::judge::Candidate;
use ulpine::onnx::OnnxContext;

use crate::arrays::{Archive, Kind};
use crate::failure::{Failure, Result, listed, quoted};

/// The groups of a run folder's keys that are not results. The library compares those.
const OTHER_GROUPS: [&str; 4] = ["input/", "param/", "seed/", "named/"];
/// The most lines for each kind of problem.
const SHOWN: usize = 8;

type Shapes<'a> = BTreeMap<&'a str, &'a [usize]>;

/// A candidate with the keys that the judge takes.
pub struct Fitted {
    pub candidate: Candidate,
    pub notes: Vec<String>,
    /// Whether it differs in an output that is an exact integer.
    pub wrong_integers: bool,
}

impl Fitted {
    pub fn read(path: &Path, context: &OnnxContext, grad: bool, partial: bool) -> Result<Self> {
        let folded = context.folded_outputs().iter();
        let folded = Vec::from_iter(folded.map(|(name, own)| (format!("output/{name}"), own)));
        let (empty, integers): (Shapes, Shapes) = (folded.iter())
            .map(|(key, exact)| (key.as_str(), exact.shape()))
            .partition(|(_, shape)| shape.contains(&0));
        let mut results: Shapes = context.results().chain(integers).collect();
        if results.is_empty() {
            return Err(Failure::bad_input(
                "the model's outputs are empty: there is nothing to judge",
            ));
        }
        let candidate = read(path, &results)?;
        // An output with no elements may be left out.
        results.extend(empty.into_iter().filter(|(key, _)| candidate.get(key).is_some()));
        let mut misfit = Misfit::between(&candidate, &results);
        let mut fitted = Self { candidate, notes: vec![], wrong_integers: false };
        let has_gradient = |key: &str| is_gradient(key) && results.contains_key(key);
        if partial && fitted.candidate.keys().any(has_gradient) {
            fitted = fitted.without_gradients_of(&mut misfit);
        }
        if misfit.missing.is_empty() && misfit.unknown.is_empty() {
            fitted.compare_integers(&folded);
            return Ok(fitted);
        }
        Err(Failure::in_file(path, misfit.explain(&fitted.candidate, &results, grad)))
    }

    /// The outputs that no float affects have no bound, and must simply be equal.
    fn compare_integers(&mut self, folded: &[(String, &Approx)]) {
        for (key, exact) in folded {
            let Some(given) = self.candidate.get(key) else { continue };
            if given.values::<ulpine::Real>() != exact.values() {
                self.wrong_integers = true;
                self.notes.push(format!("FAILED: {} differs from its exact value.", quoted(key)));
            }
            self.candidate = std::mem::take(&mut self.candidate).filter(|own| own != key);
        }
    }

    fn without_gradients_of(mut self, misfit: &mut Misfit) -> Self {
        let [missing, unknown] = [&mut misfit.missing, &mut misfit.unknown]
            .map(|keys| keys.extract_if(.., |key| is_gradient(key)).collect::<BTreeSet<_>>());
        for (keys, side) in [(&missing, "candidate"), (&unknown, "ONNX file")] {
            if !keys.is_empty() {
                self.notes
                    .push(format!("NOT judged, since the {side} lacks them: {}.", listed(keys)));
            }
        }
        let shared = self.candidate.filter(|key| !unknown.contains(key.trim_end_matches(".bound")));
        Self { candidate: missing.iter().fold(shared, |own, key| own.allow_missing(key)), ..self }
    }
}

fn read(path: &Path, results: &Shapes) -> Result<Candidate> {
    let kind = Kind::of(path)?;
    if kind == Kind::Safetensors {
        return Ok(Candidate::load(path)?);
    }
    let only = results.keys().next().filter(|_| kind == Kind::Npy && results.len() == 1);
    let arrays = Archive::open(path)?.read(&mut |_| true)?;
    let add = |all: Candidate, (key, array): (&String, _)| {
        all.with_stored(only.unwrap_or(&&**key), array)
    };
    Ok(arrays.iter().fold(Candidate::new(), add))
}

fn is_gradient(key: &str) -> bool {
    key.starts_with("grad/")
}

/// The keys that the judge needs and a candidate lacks, and the reverse.
struct Misfit {
    missing: Vec<String>,
    unknown: Vec<String>,
}

impl Misfit {
    fn between(candidate: &Candidate, results: &Shapes) -> Self {
        let keys: BTreeSet<&str> = candidate.keys().collect();
        let is_missing = |key: &&str| !keys.contains(key) && !key.starts_with("grad/input/");
        let is_known = |key: &str| {
            results.contains_key(key)
                || OTHER_GROUPS.iter().any(|group| key.starts_with(group))
                || key.strip_suffix(".bound").is_some_and(|stem| keys.contains(stem))
        };
        Self {
            missing: results.keys().copied().filter(is_missing).map(String::from).collect(),
            unknown: keys.iter().copied().filter(|key| !is_known(key)).map(String::from).collect(),
        }
    }

    fn explain(&self, candidate: &Candidate, results: &Shapes, grad: bool) -> String {
        let missing = self.missing.iter();
        let missing =
            missing.map(|key| format!("{} {:?} is missing", quoted(key), results[&**key]));
        let unknown = self.unknown.iter().map(|key| match self.meant_by(key, candidate, results) {
            _ if key.is_empty() => "an .npy file has one array, and no keys".into(),
            Some(meant) => format!("{} is not a result: call it {}", quoted(key), quoted(meant)),
            None => format!("{} is not a result", quoted(key)),
        });
        let mut lines = vec!["its keys do not fit the model:".into()];
        lines.extend(indented(missing).into_iter().chain(indented(unknown)));
        if !grad && self.unknown.iter().any(|key| is_gradient(key)) {
            lines.push("To judge gradients, add `--grad`.".into());
        }
        if self.missing.iter().any(|key| !is_gradient(key)) {
            lines.extend(how_to_save_outputs(results));
        }
        if grad && self.missing.iter().chain(&self.unknown).any(|key| is_gradient(key)) {
            lines.push(HOW_TO_SAVE_GRADIENTS.into());
        }
        lines.join("\n")
    }

    /// The result that `key` is probably for: one of that name, or the only missing one of its shape.
    fn meant_by<'a>(
        &self,
        key: &str,
        candidate: &Candidate,
        results: &Shapes<'a>,
    ) -> Option<&'a str> {
        let name = key.trim_start_matches("grad/").trim_end_matches(".grad");
        let groups =
            if name == key { &["output/", "grad/"][..] } else { &["grad/", "grad/input/"] };
        let by_name =
            groups.iter().find_map(|group| results.get_key_value(&*format!("{group}{name}")));
        let by_shape = || {
            let shape = candidate.get(key).filter(|_| name == key)?.shape();
            let mut fitting =
                self.missing.iter().filter(|own| !is_gradient(own) && results[&***own] == shape);
            results.get_key_value(&**fitting.next().filter(|_| fitting.next().is_none())?)
        };
        by_name.or_else(by_shape).map(|(&key, _)| key)
    }
}

const HOW_TO_SAVE_GRADIENTS: &str = r#"Gradients go by the names of the ONNX file's initializers. From PyTorch:
  results |= {f"grad/{name}": p.grad for name, p in model.named_parameters()}
The exporter renames some weights, and makes initializers of constants. With `--partial`, the
gradients that both sides have are judged."#;

fn how_to_save_outputs(results: &Shapes) -> [String; 2] {
    let outputs: Vec<_> = results.keys().filter(|key| !is_gradient(key)).collect();
    let entries = match outputs[..] {
        [only] => format!("{{{}: output}}", serde_json::Value::from(*only)),
        _ => r#"{f"output/{name}": array for name, array in outputs.items()}"#.into(),
    };
    [
        "Save each output as `output/NAME`, with the name that it has in the ONNX file:".into(),
        format!(r#"  safetensors.numpy.save_file({entries}, "results.safetensors")"#),
    ]
}

fn indented(mut lines: impl ExactSizeIterator<Item = String>) -> Vec<String> {
    let mut shown: Vec<_> = lines.by_ref().take(SHOWN).map(|line| format!("  {line}")).collect();
    shown.extend((lines.len() > 0).then(|| format!("  and {} more", lines.len())));
    shown
}
