//! Finds the initializers that have the name of a PyTorch weight, but no longer its meaning.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::OnnxModel;
use super::metadata::weight_key;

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
