//! Loads a model from a safetensors checkpoint, and saves one.

mod cycle;
mod load;
mod mapping;
mod matching;
mod save;

use std::path::{Path, PathBuf};

use mapping::Rule;

/// A safetensors file, and how its tensors correspond to a model's.
///
/// Loading is strict: every tensor of the model must be in the file with its shape, every tensor
/// of the file must be used, and every option must match something. Otherwise the error lists all
/// that is wrong, and nothing is changed.
///
/// The options that take a pattern apply in order, each to the names that the ones before it left.
/// In a pattern `*` stands for any text, and in a new name for the same text again.
///
/// ```no_run
/// # fn load(model: &mut impl ulpine::Model) -> ulpine::Result<()> {
/// ulpine::Checkpoint::new("gpt2.safetensors")
///     .strip_prefix("transformer.")
///     .ignore("h.*.attn.bias")
///     .transpose("h.*.c_*.weight")
///     .split("h.*.attn.c_attn.*", 0, &["h.*.attn.q.*", "h.*.attn.k.*", "h.*.attn.v.*"])
///     .tie("lm_head.weight", "wte.weight")
///     .load(model)
/// # }
/// ```
#[derive(Debug)]
#[must_use]
pub struct Checkpoint {
    path: PathBuf,
    rules: Vec<Rule>,
    /// A second name, and the model's name for the same tensor.
    ties: Vec<(String, String)>,
    kept: Vec<String>,
}

impl Checkpoint {
    /// The file at `path`, with the model's own names and layouts, which are PyTorch's.
    pub fn new(path: impl AsRef<Path>) -> Self {
        Self { path: path.as_ref().into(), rules: vec![], ties: vec![], kept: vec![] }
    }

    /// Takes `prefix` off the names that start with it.
    pub fn strip_prefix(self, prefix: &str) -> Self {
        self.rename(&format!("{prefix}*"), "*")
    }

    /// Gives the tensors that match `pattern` the name `to`.
    pub fn rename(self, pattern: &str, to: &str) -> Self {
        self.with(Rule::Rename { pattern: pattern.into(), to: to.into() })
    }

    /// Renames each tensor for which `rename` gives a name.
    pub fn rename_with(self, rename: impl Fn(&str) -> Option<String> + 'static) -> Self {
        self.with(Rule::RenameWith(Box::new(rename)))
    }

    /// Transposes the matrices that match `pattern`. No shape can show that a square one needs it.
    pub fn transpose(self, pattern: &str) -> Self {
        self.with(Rule::Transpose(pattern.into()))
    }

    /// Cuts the tensors that match `pattern` along `axis` into equal parts, named `parts`.
    pub fn split(self, pattern: &str, axis: usize, parts: &[&str]) -> Self {
        let parts = parts.iter().map(|&part| part.into()).collect();
        self.with(Rule::Split { pattern: pattern.into(), axis, parts })
    }

    /// Leaves out the file's tensors that match `pattern`.
    pub fn ignore(self, pattern: &str) -> Self {
        self.with(Rule::Ignore(pattern.into()))
    }

    /// Lets the file lack the model's tensors that match `pattern`. They keep their values.
    pub fn allow_missing(mut self, pattern: &str) -> Self {
        self.kept.push(pattern.into());
        self
    }

    /// Makes `alias` a second name of the model's tensor `name`.
    ///
    /// Loading takes either, after the other options, and if the file has both they must be equal.
    /// Saving writes both.
    pub fn tie(mut self, alias: &str, name: &str) -> Self {
        self.ties.push((alias.into(), name.into()));
        self
    }

    fn with(mut self, rule: Rule) -> Self {
        self.rules.push(rule);
        self
    }

    /// What is wrong with the ties, for a model with these `names`.
    fn misplaced_ties(&self, names: &[&str]) -> impl Iterator<Item = String> {
        let has = move |name: &String| names.contains(&name.as_str());
        let misplaced = self.ties.iter().filter(move |(alias, name)| has(alias) || !has(name));
        misplaced.map(|(alias, name)| {
            format!("tie({alias:?}, {name:?}) needs a model with the second name and not the first")
        })
    }
}
