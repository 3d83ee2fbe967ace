//! Hands a program to the certificate module.

use super::program::Program;
use super::views::Leaf;
use crate::backends::certificate::{Computation, Ranged};
use crate::support::key::Key;

impl Leaf for Ranged {
    type Optional = Option<Self>;

    fn optional(leaf: Option<Self>) -> Option<Self> {
        leaf
    }
}

impl Program {
    pub(super) fn computation(&self, wants: fn(&Key) -> bool) -> Computation<'_> {
        let wanted = self.keyed.iter().filter(|(key, _)| wants(key)).cloned().collect();
        Computation {
            graph: &self.graph,
            sources: &self.sources,
            built_in: &self.built_in,
            folded: &self.folded,
            wanted,
        }
    }
}
