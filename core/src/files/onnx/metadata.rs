//! What PyTorch's exporter notes on a node, and what that says about the weights.
//!
//! The notes change no result. So whatever is malformed or too long is passed over, not refused.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use prost::bytes::Bytes;

use super::{OnnxModel, proto};
use crate::graph::Provenance;

/// The most bytes of a module's path, a file's path or a weight's name.
const LONGEST: usize = 1024;
/// The most weights that are kept for one node.
const MOST_WEIGHTS: usize = 16;

#[derive(Default)]
pub(super) struct Metadata {
    pub provenance: Arc<Provenance>,
    /// The parameters and buffers that PyTorch's operation read, each as its [`weight_key`].
    pub weights: Vec<String>,
    /// Whether a batch norm was folded into the node's weights.
    pub has_folded_norm: bool,
}

impl Metadata {
    pub fn read(entries: &[Bytes]) -> Self {
        let (mut provenance, mut metadata) = (Provenance::default(), Self::default());
        for entry in entries.iter().filter_map(|own| proto::decode::<proto::Entry>(own).ok()) {
            let text = &*entry.value;
            match &*entry.key {
                "pkg.torch.onnx.name_scopes" => provenance.module = module(text),
                "pkg.torch.onnx.stack_trace" => provenance.line = users_line(text),
                "pkg.torch.onnx.fx_node" => metadata.weights = weights(text),
                "pkg.onnxscript.rewriter.rule_name" => {
                    metadata.has_folded_norm = text.contains("FuseBatchNorm");
                }
                _ => {}
            }
        }
        Self { provenance: Arc::new(provenance), ..metadata }
    }
}

impl OnnxModel {
    /// The initializers into which PyTorch's exporter folded a batch norm or merged an equal weight,
    /// as far as its notes show. Their gradients are not those of PyTorch's weights of the same name.
    pub fn rewritten_initializers(&self) -> BTreeSet<String> {
        let keys: HashMap<&str, String> =
            self.initializers.iter().map(|(name, _)| (&**name, weight_key(name))).collect();
        let kept: HashSet<&String> = keys.values().collect();
        let (mut folded, mut as_itself, mut as_another) =
            (HashSet::new(), HashSet::new(), HashSet::new());
        for node in &self.nodes {
            let meant = &node.metadata.weights;
            let lost_a_weight = meant.iter().any(|own| !kept.contains(own));
            for (&name, key) in node.inputs.iter().filter_map(|own| keys.get_key_value(&**own)) {
                if node.metadata.has_folded_norm {
                    folded.insert(name);
                } else if meant.contains(key) {
                    as_itself.insert(name);
                } else if lost_a_weight {
                    as_another.insert(name);
                }
            }
        }
        let merged = as_itself.intersection(&as_another);
        folded.iter().chain(merged).map(|&name| name.into()).collect()
    }
}

/// The innermost module of a Python list such as `['', 'blocks.0', 'blocks.0.fc', 'linear']`, whose
/// last item is the operation.
fn module(scopes: &str) -> Option<String> {
    let mut rest = scopes.strip_prefix('[')?.strip_suffix(']')?;
    let mut last_two = [None, None];
    while !rest.is_empty() {
        let (item, after) = string_literal(rest)?;
        last_two = [last_two[1], Some(item)];
        rest = after.trim_start_matches([',', ' ']);
    }
    // PyTorch gives this name to the scope of the operations that it adds itself.
    let is_module = |own: &&str| !own.starts_with("_empty_nn_module_stack");
    let module = last_two[0].filter(|own| own.len() <= LONGEST).filter(is_module)?;
    Some(module.replace(r"\'", "'").replace(r"\\", r"\"))
}

/// What stands between the quotes that `text` begins with, and what follows them.
fn string_literal(text: &str) -> Option<(&str, &str)> {
    let quote = text.chars().next().filter(|first| matches!(first, '\'' | '"'))?;
    let mut is_escaped = false;
    text[1..].char_indices().find_map(|(at, c)| {
        let is_end = c == quote && !is_escaped;
        is_escaped = c == '\\' && !is_escaped;
        is_end.then(|| (&text[1..=at], &text[at + 2..]))
    })
}

/// The innermost frame of a Python traceback that is not PyTorch's own.
fn users_line(traceback: &str) -> Option<(String, u32)> {
    traceback.lines().rev().find_map(|frame| {
        let (file, rest) = frame.trim_start().strip_prefix("File \"")?.rsplit_once("\", line ")?;
        let line = rest.split(',').next()?.parse().ok()?;
        (file.len() <= LONGEST && !is_pytorchs(file)).then(|| (file.into(), line))
    })
}

/// A user's own folder may be called `torch` too, so the name alone does not tell.
fn is_pytorchs(file: &str) -> bool {
    const MARKS: [&str; 5] =
        ["-packages/torch/", "/torch/nn/", "/torch/_", "/torch/functional.py", "<eval_with_key>"];
    let file = format!("/{}", file.replace('\\', "/"));
    MARKS.iter().any(|mark| file.contains(mark))
}

/// Of a call such as `…(args = (%x, %p_fc_weight, %b_norm_running_var), kwargs = {})`.
fn weights(call: &str) -> Vec<String> {
    let arguments = call.split_once("(args = ").map_or("", |(_, arguments)| arguments);
    let names = arguments.split('%').filter_map(|own| own.split([',', ')', ']', '}']).next());
    let stored = names.filter_map(|own| own.strip_prefix("p_").or(own.strip_prefix("b_")));
    stored.filter(|own| own.len() <= LONGEST).take(MOST_WEIGHTS).map(weight_key).collect()
}

/// What a weight's name and PyTorch's identifier for it share: `fc1weight` for `FC1.weight`.
fn weight_key(name: &str) -> String {
    name.chars().filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_lowercase()).collect()
}
