//! How accurate a backend's functions are.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::graph::Function;

/// A result is within `ulps` units in the last place of the exact one, plus `absolute`.
#[derive(Clone, Copy, PartialEq, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Accuracy {
    /// In the format that the operation computes in.
    pub ulps: f64,
    /// What matters in a tail, where a result may have no correct digit.
    pub absolute: f64,
}

/// Its key in JSON.
impl fmt::Display for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
