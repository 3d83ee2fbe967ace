//! Bounded results, with their report.

use std::fmt;
use std::ops::Deref;
use std::path::Path;

use crate::explanation::blame::Blame;
use crate::explanation::report::Report;
use crate::support::error::Result;

/// Bounded results: `V`'s fields, and the [`Report`] that prints and saves them.
pub struct Bounds<V> {
    pub(crate) values: V,
    pub(crate) report: Report,
}

impl<V> Bounds<V> {
    /// The same results by name, with what else was found.
    pub fn report(&self) -> &Report {
        &self.report
    }

    /// The report alone.
    pub fn into_report(self) -> Report {
        self.report
    }

    /// Writes the run folder. See [`Report::save`].
    #[cfg(feature = "files")]
    pub fn save(&self, folder: impl AsRef<Path>) -> Result<()> {
        self.report.save(folder)
    }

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

impl<V> Deref for Bounds<V> {
    type Target = V;

    fn deref(&self) -> &V {
        &self.values
    }
}

impl<V> AsRef<Report> for Bounds<V> {
    fn as_ref(&self) -> &Report {
        &self.report
    }
}

impl<V> fmt::Display for Bounds<V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.report.fmt(f)
    }
}

impl<V> fmt::Debug for Bounds<V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.report.fmt(f)
    }
}
