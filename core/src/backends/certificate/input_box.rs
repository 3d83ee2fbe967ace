//! The inputs that a bound is to hold for.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use ndarray::{ArrayD, ArrayRef, Dimension, arr0};

use super::source::Ends;
use crate::numbers::data::Approx;
use crate::support::error::{Error, Result};
use crate::support::key::{Key, Role};
use crate::support::pattern::covers;

/// A range for some of the tensors that a model reads. Every other one keeps its stored values.
///
/// The box holds every `f32` in its ranges, or every `f64` if the profile stores those.
///
/// A name is an input's (`x`), or a key such as `param/hidden.weight`, `seed/output/prediction` or
/// `state/hidden.weight.exp_avg`. A layer's path covers its parameters, and `*` stands for any
/// text. Where several names cover a tensor, the last one holds.
///
/// ```
/// use ulpine::certificate::InputBox;
///
/// let inputs = InputBox::new().range("x", -1.0..=1.0).range("param/*.bias", -0.25..=0.25);
/// ```
#[derive(Clone, Default, Debug)]
#[must_use]
pub struct InputBox {
    ranges: Vec<(String, [ArrayD<f64>; 2])>,
    pub(super) cells: Option<usize>,
}

impl InputBox {
    /// The box in which everything is fixed.
    pub fn new() -> Self {
        Self::default()
    }

    /// Lets each element of `name` be anywhere in `range`.
    pub fn range(self, name: &str, range: RangeInclusive<f64>) -> Self {
        self.each(name, &arr0(*range.start()), &arr0(*range.end()))
    }

    /// Gives each element of `name` a range of its own. The ends are broadcast to its shape.
    pub fn each<A: Copy + Into<f64>, D: Dimension>(
        mut self,
        name: &str,
        low: &ArrayRef<A, D>,
        high: &ArrayRef<A, D>,
    ) -> Self {
        self.ranges.push((name.into(), [low, high].map(|end| end.mapv(A::into).into_dyn())));
        self
    }

    /// Cuts the box into at most this many cells, always halving the one with the worst bound.
    ///
    /// By default, a small graph with up to 8 free elements gets up to 256 cells, and any other
    /// gets 1. More than 1 needs at most 64 free elements.
    pub fn cells(self, most: usize) -> Self {
        Self { cells: Some(most), ..self }
    }

    /// The ends of each of the `stored` tensors that has a range.
    pub(super) fn resolve(&self, stored: &BTreeMap<Key, Approx>) -> Result<BTreeMap<Key, Ends>> {
        let (mut resolved, mut seen) = (BTreeMap::new(), BTreeSet::new());
        for (name, [low, high]) in &self.ranges {
            if !seen.insert(name) {
                return Err(Error::Invalid(format!("{name:?} is given two ranges")));
            }
            for key in keys_called(name, stored)? {
                let dims = &stored[key].dims;
                let [low, high] = [spread(low, key, dims)?, spread(high, key, dims)?];
                resolved.insert(key.clone(), Ends::new(low, high));
            }
        }
        Ok(resolved)
    }
}

/// One end for all elements, or one for each.
fn spread(end: &ArrayD<f64>, key: &str, dims: &[usize]) -> Result<Vec<f64>> {
    let Some(all) = end.broadcast(dims) else {
        return Err(Error::Invalid(format!(
            "a range of shape {:?} does not fit {key:?}, which has shape {dims:?}",
            end.shape()
        )));
    };
    Ok(all.iter().copied().take(if end.len() == 1 { 1 } else { usize::MAX }).collect())
}

fn keys_called<'a>(name: &str, stored: &'a BTreeMap<Key, Approx>) -> Result<Vec<&'a Key>> {
    let spellings = [Role::Input.key(name), name.into()];
    if let Some((key, _)) = spellings.iter().find_map(|key| stored.get_key_value(key)) {
        return Ok(vec![key]);
    }
    let floats = || stored.iter().filter(|(_, tensor)| !tensor.is_integer()).map(|(key, _)| key);
    for pattern in &spellings {
        let keys: Vec<&Key> = floats().filter(|key| covers(pattern, key)).collect();
        if !keys.is_empty() {
            return Ok(keys);
        }
    }
    let inputs: Vec<&str> = floats().filter_map(|key| key.name_as(Role::Input)).collect();
    Err(Error::Invalid(format!(
        "there is no {name:?} to give a range: the float inputs are {inputs:?}, and a parameter \
         is `param/NAME`"
    )))
}
