//! Holds every run-time axis of a model and of its inputs to one length.

use crate::models::model::Entry;
use crate::models::tensor::Argument;
use crate::shape::{Axis, Extent, Past};
use crate::support::error::{Error, Result};
use crate::support::key::Key;

/// The length of each run-time axis, and the tensor that set it.
#[derive(Clone, Default)]
pub(super) struct Axes(Vec<(Extent, usize, Key)>);

impl Axes {
    pub fn lengths(&self) -> Vec<(Extent, usize)> {
        self.0.iter().map(|own| (own.0, own.1)).collect()
    }

    pub fn bind_entry(&mut self, key: &Key, entry: &Entry) -> Result<()> {
        if let Some(at) = entry.stored.dims.iter().position(|&length| length == 0) {
            return Err(Error::Invalid(format!(
                "`{key}` has the axis {:?}, which was given no length: make the model inside \
                 `Sizes::build`",
                entry.axes[at]
            )));
        }
        for &(axis, length) in entry.sizes.all() {
            self.bind(key, &[axis], &[length])?;
        }
        match entry.axes {
            [] => Ok(()),
            axes => self.bind(key, axes, &entry.stored.dims),
        }
    }

    pub fn bind_input(&mut self, key: &Key, given: &Argument) -> Result<()> {
        given.values.expect_integer(key, given.integer)?;
        given.axes.map_or(Ok(()), |axes| self.bind(key, axes, &given.values.dims))
    }

    fn bind(&mut self, key: &Key, axes: &[Extent], dims: &[usize]) -> Result<()> {
        let mismatch = |note: String| Error::Shape {
            name: key.into(),
            expected: format!("{axes:?}{note}"),
            found: dims.into(),
        };
        if axes.len() != dims.len() {
            return Err(mismatch(String::new()));
        }
        for (&axis, &length) in axes.iter().zip(dims) {
            let mut reasons = Vec::new();
            let known = axis.length(&mut |part| {
                let bound = self.0.iter().find(|own| own.0 == part)?;
                reasons.push(bound);
                Some(bound.1)
            });
            if length == 0 && axis != Past::EXTENT && !matches!(axis, Extent::Fixed(_)) {
                return Err(Error::Empty { name: key.into(), axis: format!("{axis:?}") });
            } else if known.is_none() {
                self.0.push((axis, length, key.clone()));
            } else if known != Some(length) {
                let reason = |(part, length, by): &(Extent, usize, Key)| {
                    format!(" with {part:?} = {length}, as in `{by}`,")
                };
                return Err(mismatch(reasons.into_iter().map(reason).collect()));
            }
        }
        Ok(())
    }
}
