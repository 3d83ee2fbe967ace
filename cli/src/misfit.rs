//! Says what to write, if a candidate's keys are not the model's.

use std::collections::{BTreeMap, BTreeSet};

use ulpine::judge::Candidate;
use ulpine::{Key, Of, Role};

use crate::failure::quoted;

/// The most lines for each kind of problem.
const SHOWN: usize = 8;

/// The shape of each result, by key.
pub type Shapes<'a> = BTreeMap<Key, &'a [usize]>;

pub fn is_gradient(key: &str) -> bool {
    Role::parse(key).0.is_gradient()
}

/// The keys that the judge needs and a candidate lacks, and the reverse.
pub struct Misfit {
    pub missing: Vec<String>,
    pub unknown: Vec<String>,
}

impl Misfit {
    pub fn between(candidate: &Candidate, results: &Shapes) -> Self {
        let keys: BTreeSet<&str> = candidate.keys().collect();
        let is_missing =
            |key: &&Key| !keys.contains(key.as_str()) && key.role() != Role::Grad(Of::Input);
        // The library compares these.
        let is_compared =
            |role| matches!(role, Role::Input | Role::Param | Role::Seed(_) | Role::Named);
        let is_known = |key: &str| {
            results.contains_key(key)
                || is_compared(Role::parse(key).0)
                || candidate.is_companion(key)
        };
        Self {
            missing: results.keys().filter(is_missing).map(String::from).collect(),
            unknown: keys.iter().copied().filter(|key| !is_known(key)).map(String::from).collect(),
        }
    }

    pub fn explain(&self, candidate: &Candidate, results: &Shapes, grad: bool) -> String {
        let missing = self.missing.iter();
        let missing =
            missing.map(|key| format!("{} {:?} is missing", quoted(key), results[&**key]));
        let unknown = self.unknown.iter().map(|key| match self.meant_by(key, candidate, results) {
            _ if key.is_empty() => "an .npy file has one array, and no keys".into(),
            Some(meant) => format!("{} is not a result: call it {}", quoted(key), quoted(meant)),
            None if grad && is_gradient(key) => {
                format!("{} is the gradient of no initializer in the file", quoted(key))
            }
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
        results: &'a Shapes,
    ) -> Option<&'a str> {
        let (role, name) = Some(Role::parse(key)).filter(|own| own.0.is_gradient()).unzip();
        let name = name.unwrap_or(key).trim_end_matches(".grad");
        let of_param = Role::Grad(Of::Param);
        let roles = match role {
            None if name == key => [Role::Output, of_param],
            _ => [role.unwrap_or(of_param), Role::Grad(Of::Input)],
        };
        let by_name = roles.iter().find_map(|role| results.get_key_value(&role.key(name)));
        let by_shape = || {
            let shape = candidate.get(key).filter(|_| name == key)?.shape();
            let mut fitting =
                self.missing.iter().filter(|own| !is_gradient(own) && results[&***own] == shape);
            results.get_key_value(&**fitting.next().filter(|_| fitting.next().is_none())?)
        };
        by_name.or_else(by_shape).map(|(key, _)| key.as_str())
    }
}

const HOW_TO_SAVE_GRADIENTS: &str = r#"Gradients go by the names of the ONNX file's initializers. From PyTorch:
  results |= {f"grad/{name}": p.grad for name, p in model.named_parameters() if p.grad is not None}
By default the exporter transposes, merges, folds and renames weights: export with `optimize=False`.
Even then, a tied weight has only one of its names in the file: give its gradient that name.
Leave out any other key that the file lacks. With `--partial`, the candidate may lack gradients that
the file has, such as those of frozen weights, buffers and constants."#;

fn how_to_save_outputs(results: &Shapes) -> [String; 2] {
    let outputs: Vec<_> = results.keys().filter(|key| !is_gradient(key)).collect();
    let entries = match outputs[..] {
        [only] => format!("{{{}: output}}", serde_json::Value::from(only.as_str())),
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
