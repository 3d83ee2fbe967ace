//! The single numbers that a model computes from no input, such as attention's scale.

use std::collections::HashMap;

use crate::backends::judge::question::Question;
use crate::backends::range::varying;
use crate::graph::{Kind, NodeId};
use crate::support::error::Result;

#[derive(Clone, Copy)]
pub(super) struct FixedNumber {
    pub exact: f64,
    /// With the model's own casts on its way.
    pub cast: f64,
}

/// Those that anything but another such number is computed from.
pub(super) fn numbers(question: &Question) -> Result<HashMap<NodeId, FixedNumber>> {
    let (graph, readers, varies) = (&question.graph, question.readers(), varying(&question.graph));
    let is_number =
        |id: NodeId| !varies[id] && graph[id].len() == 1 && graph[id].kind == Kind::Float;
    let is_last =
        |&id: &NodeId| is_number(id) && !readers[id].iter().all(|&reader| is_number(reader));
    let numbers = Question {
        results: question.needed().into_iter().filter(is_last).collect(),
        ..question.clone()
    };
    let values = std::iter::zip(numbers.without_casts().values::<f64>()?, numbers.values::<f64>()?);
    Ok(numbers
        .results
        .into_iter()
        .zip(values.map(|(exact, cast)| FixedNumber { exact: exact[0], cast: cast[0] }))
        .collect())
}
