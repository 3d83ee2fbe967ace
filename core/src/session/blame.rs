//! Blame, straight from the bounds.

use super::Bounds;
use crate::blame::Blame;
use crate::error::Result;

impl<V> Bounds<V> {
    /// Where the error of the worst element of the result `key` came from. See
    /// [`Report::blame`](crate::Report::blame).
    pub fn blame(&self, key: &str) -> Result<Blame> {
        self.report.blame(key)
    }

    /// The same for the element with this position along each axis.
    pub fn blame_element(&self, key: &str, index: &[usize]) -> Result<Blame> {
        self.report.blame_element(key, index)
    }
}
