//! Pairs what a model and an optimizer need with what a file has, and lists all that does not fit.

use std::collections::BTreeMap;

use super::Checkpoint;
use super::mapping::Item;
use crate::numbers::data::Approx;
use crate::numbers::data::stored::{Reader, encoding_of};
use crate::support::error::Failure;

/// What to look for.
pub(super) struct Wanted<'a> {
    pub key: &'a str,
    pub dims: &'a [usize],
    pub integer: bool,
    pub optional: bool,
}

/// The places in the file that hold one tensor: several if it is tied.
pub(super) struct Found(Vec<Item>);

pub(super) struct Matching<'a> {
    reader: &'a Reader,
    /// By destination.
    unclaimed: BTreeMap<String, Vec<Item>>,
    pub problems: Vec<String>,
}

impl<'a> Matching<'a> {
    /// Applies the options of `checkpoint`. Optimizer state counts only `with_state`.
    pub fn new(reader: &'a Reader, checkpoint: &Checkpoint, with_state: bool) -> Self {
        let mut problems = Vec::new();
        let items = reader.tensors.iter().map(|(key, info)| Item::new(key, &info.shape));
        let items = items.filter(|item| with_state || item.slot.is_none()).collect();
        let items = checkpoint.rules.iter().fold(items, |all, rule| rule.apply(all, &mut problems));

        let mut unclaimed: BTreeMap<String, Vec<Item>> = BTreeMap::new();
        let mut taken = BTreeMap::new();
        for mut item in items {
            let destination = item.destination();
            if let Some(other) = taken.insert(destination.clone(), item.key.clone()) {
                let key = &item.key;
                problems.push(format!("{other:?} and {key:?} both become {destination:?}"));
            }
            if let Some((_, name)) = checkpoint.ties.iter().find(|tie| tie.0 == item.name) {
                item.name.clone_from(name);
            }
            unclaimed.entry(item.destination()).or_default().push(item);
        }
        Self { reader, unclaimed, problems }
    }

    pub fn has(&self, key: &str) -> bool {
        self.unclaimed.contains_key(key)
    }

    /// Where `wanted` is, if it is there with the right shape and type.
    pub fn claim(&mut self, wanted: Wanted) -> Option<Found> {
        let Wanted { key, dims, integer, optional } = wanted;
        let Some(items) = self.unclaimed.remove(key) else {
            self.problems.extend((!optional).then(|| format!("missing: {key:?}")));
            return None;
        };
        let problems_before = self.problems.len();
        for item in &items {
            if item.dims != dims {
                let found = &item.dims;
                self.problems.push(format!("misshapen: {item} is {found:?}, not {dims:?}"));
            }
            let dtype = self.reader.tensors[&item.key].dtype;
            if !encoding_of(dtype).is_some_and(|encoding| encoding.is_integer() || !integer) {
                let fitting = if integer { "" } else { "F16, BF16, F32, F64 or " };
                self.problems
                    .push(format!("mistyped: {item} is {dtype:?}, not {fitting}an integer"));
            }
        }
        (self.problems.len() == problems_before).then_some(Found(items))
    }

    /// Fails unless all that was wanted was found, and nothing is left.
    pub fn finish(mut self) -> Result<(), Failure> {
        let unused = self.unclaimed.values().flatten();
        self.problems.extend(unused.map(|item| format!("unused: {item}")));
        if self.problems.is_empty() {
            return Ok(());
        }
        Err(format!("it does not fit the model:\n  {}", self.problems.join("\n  ")).into())
    }
}

impl Found {
    /// Reads the tensor, and gives it to `accept` to be converted and checked.
    pub fn read<T>(
        &self,
        reader: &Reader,
        accept: impl FnOnce(Approx) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let in_tensor = |item: &Item, error: Failure| format!("tensor {item}: {error}");
        let read = |item: &Item| match reader.read(&item.key) {
            Ok(whole) => Ok(item.views.iter().fold(whole, |tensor, view| view.apply(tensor))),
            Err(error) => Err(in_tensor(item, error)),
        };
        let (first, copies) = self.0.split_first().expect("something was found");
        let tensor = read(first)?;
        for copy in copies {
            if !read(copy)?.is_identical_to(&tensor) {
                let (one, other) = (&first.key, &copy.key);
                return Err(format!("{one:?} and {other:?} are tied, but they differ").into());
            }
        }
        Ok(accept(tensor).map_err(|error| in_tensor(first, error))?)
    }
}
