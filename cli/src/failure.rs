//! Why a command gave no result.

use std::fmt::Display;
use std::path::Path;

use ulpine::{Error, printable};

pub type Result<T, E = Failure> = std::result::Result<T, E>;

pub struct Failure {
    pub message: String,
    /// Whether the answer is no, as opposed to the question being wrong.
    pub is_verdict: bool,
}

impl Failure {
    pub fn bad_input(message: impl Into<String>) -> Self {
        Self { message: message.into(), is_verdict: false }
    }

    pub fn in_file(path: &Path, cause: impl Display) -> Self {
        Self::bad_input(format!("{path:?}: {cause}"))
    }

    /// All of `problems` at once, if there are any.
    pub fn unless_none(problems: Vec<String>) -> Result<()> {
        if problems.is_empty() { Ok(()) } else { Err(Self::bad_input(problems.join("\n"))) }
    }

    /// The same, with another line.
    pub fn advise(self, advice: &str) -> Self {
        Self { message: format!("{}\n{advice}", self.message), ..self }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let is_verdict =
            matches!(error, Error::Hazard { .. } | Error::Policy { .. } | Error::Check { .. });
        Self { message: error.to_string(), is_verdict }
    }
}

/// A user's name, as messages show it.
pub fn quoted(name: &str) -> String {
    format!("`{}`", printable(name))
}

/// The first few of `names`.
pub fn listed(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    const SHOWN: usize = 8;
    let mut names = names.into_iter();
    let shown: Vec<_> = names.by_ref().take(SHOWN).map(|name| quoted(name.as_ref())).collect();
    match names.count() {
        _ if shown.is_empty() => "nothing".into(),
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}
