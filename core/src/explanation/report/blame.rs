//! Asks a report where its errors came from.

use std::sync::PoisonError;

use super::Report;
use crate::bounds::Bounded;
use crate::explanation::blame::{self, Blame, LayerError, Question};
use crate::support::error::{Error, Result};
use crate::support::limits::reserving;

impl Report {
    /// Ranks the operations by the error that each introduced into the worst element of the result
    /// `key`, which is the one with the largest bound.
    ///
    /// The first call for a key evaluates the step again; of a training run, the last step.
    pub fn blame(&self, key: &str) -> Result<Blame> {
        let blamed = || self.blamed.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = blamed().get(key) {
            return Ok(known.clone());
        }
        let tensor = self.result(key)?;
        let worst = tensor.bounds.iter().position(|&bound| bound == tensor.error());
        let blame = self.blame_at(key, tensor, worst.unwrap_or(0))?;
        blamed().insert(key.into(), blame.clone());
        Ok(blame)
    }

    /// The same as [`Report::blame`], for the element with this position along each axis.
    pub fn blame_element(&self, key: &str, index: &[usize]) -> Result<Blame> {
        let tensor = self.result(key)?;
        let dims = tensor.computed.shape();
        if index.len() != dims.len()
            || index.iter().zip(dims).any(|(along, length)| along >= length)
        {
            return Err(Error::Invalid(format!(
                "{key:?} has shape {dims:?}, so it has no element {index:?}"
            )));
        }
        let element =
            index.iter().zip(dims).fold(0, |element, (along, length)| element * length + along);
        self.blame_at(key, tensor, element)
    }

    /// Estimates of the error in what each layer hands on, through the forward pass and then the
    /// backward pass. It evaluates the step again; of a training run, the last step.
    pub fn error_by_layer(&self) -> Result<Vec<LayerError>> {
        let results: Vec<_> = self.nodes.values().copied().collect();
        reserving(self.bytes(), || blame::error_by_layer(&self.last_step, self.bits, &results))
    }

    /// The lines that a failed budget prints about the result `key`.
    pub fn blame_summary(&self, key: &str) -> Vec<String> {
        self.blame(key)
            .map_or_else(|why| vec![format!("  no blame: {why}")], |blame| blame.summary(3))
    }

    fn result(&self, key: &str) -> Result<&Bounded> {
        self.get(key).ok_or_else(|| {
            let some: Vec<&str> = self.tensors().take(4).map(|(key, _)| key).collect();
            Error::Invalid(format!("the report has no result {key:?}; its keys begin {some:?}"))
        })
    }

    fn blame_at(&self, key: &str, tensor: &Bounded, element: usize) -> Result<Blame> {
        let earlier = || Error::Invalid(format!("the last step computed no element of {key:?}"));
        let node = *self.nodes.get(key).ok_or_else(earlier)?;
        let (kept_step, method, bits) = (&*self.last_step, self.bound, self.bits);
        let question = Question { kept_step, method, bits, key, node, tensor, element };
        reserving(self.bytes(), || question.answer())
    }
}
