//! What can go wrong.

use std::path::{Path, PathBuf};

use crate::support::text::{printable, printable_lines, size};

/// The result of a fallible Ulpine call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call was refused. The model and the optimizer are as they were before it.
#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A tensor's run-time shape is not the one that its type or its role asks for.
    #[error("`{}` has shape {found:?}, but {} was expected", printable(name), printable(expected))]
    Shape {
        /// The tensor.
        name: String,
        /// The shape that it should have.
        expected: String,
        /// The shape that it has.
        found: Vec<usize>,
    },
    /// A batch, or another axis, has no elements.
    #[error("`{}` is empty: its axis {} has length 0", printable(name), printable(axis))]
    Empty {
        /// The tensor.
        name: String,
        /// The axis.
        axis: String,
    },
    /// A class label or another index is out of range.
    #[error(
        "`{}` holds {found} at position {position}, but only 0 to {} are valid",
        printable(name), count - 1
    )]
    Index {
        /// The tensor of indices.
        name: String,
        /// Where the index stands, in row-major order.
        position: usize,
        /// The index.
        found: i64,
        /// How many indices are valid.
        count: usize,
    },
    /// A hyperparameter is outside its domain.
    #[error("`{name}` is {value:?}, but it must be {expected}")]
    Hyperparameter {
        /// The hyperparameter.
        name: String,
        /// Its value.
        value: f64,
        /// Its domain.
        expected: String,
    },
    /// A declared error is negative, infinite or NaN.
    #[error("a declared error must be finite and at least 0, but {0:?} was given")]
    DeclaredError(f64),
    /// An argument is wrong in another way, which the message names.
    #[error("{}", printable_lines(.0))]
    Invalid(String),
    /// A file uses what cannot be imported. Each entry names one thing, and where it first occurs.
    #[error(
        "the model uses what is not supported:\n  {}\nExport it without these, or cut out the rest \
         with `onnx.utils.extract_model`.",
        printable_lines(&.0.join("\n  "))
    )]
    Unsupported(Vec<String>),
    /// An operation could not be recorded.
    #[error("{}, at {place}", printable_lines(message))]
    Trace {
        /// What is wrong.
        message: String,
        /// The layer, file and line.
        place: String,
    },
    /// A step would have stored a NaN or an infinity, and was not taken.
    #[error("the step was not taken, because `{}` is not finite: {cause}", printable(name))]
    NotFinite {
        /// The first result that is not finite.
        name: String,
        /// What happened, and where.
        cause: String,
    },
    /// An evaluation would need more memory than [`Limits`](crate::Limits) allow, and was not begun.
    #[error(
        "this would hold about {} of tensors, over the limit of {}: use a smaller batch, or raise \
         `Limits::memory`", size(*needed), size(*limit)
    )]
    Memory {
        /// The estimate, in bytes.
        needed: u64,
        /// The limit, in bytes.
        limit: u64,
    },
    /// For some inputs in a box, a node may overflow, divide by zero or leave its domain.
    #[error("no bound holds over the whole box, since node {node} may meet {}", printable(cause))]
    Hazard {
        /// The first such node.
        node: usize,
        /// What may happen, and where.
        cause: String,
    },
    /// A backend plan assumes more than a [`Policy`](crate::backends::certificate::Policy) allows.
    #[error(
        "the policy does not allow `{assumption}`, which the plan assumes of node {node}: {}",
        printable(operation)
    )]
    Policy {
        /// The first node that assumes too much.
        node: usize,
        /// What it computes, and where.
        operation: String,
        /// What is assumed.
        assumption: String,
    },
    /// A certificate does not agree with what was recomputed.
    #[error("the certificate fails its check:\n{}", printable_lines(&differences.join("\n")))]
    Check {
        /// What differs, causes first.
        differences: Vec<String>,
    },
    /// Other code has changed the CPU's floating-point mode.
    #[error("this thread flushes subnormals or does not round to nearest, so no bound would hold")]
    FloatMode,
    /// A [`Monitor`](crate::Monitor) stopped the work.
    #[error("the work was stopped before it was done")]
    Stopped,
    /// A file could not be read or written.
    #[error("{path:?}: {}", printable_lines(&source.to_string()))]
    File {
        /// The file or folder.
        path: PathBuf,
        /// The cause.
        source: Box<dyn std::error::Error + Send + Sync>,
    },
}

// `main` and `#[test]` print a returned error with `Debug`; the sentence is what a reader needs.
impl std::fmt::Debug for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        std::fmt::Display::fmt(self, f)
    }
}

/// What went wrong with a file, before its name is put to it.
pub(crate) type Failure = Box<dyn std::error::Error + Send + Sync>;

pub(crate) fn in_file<T>(path: &Path, outcome: Result<T, Failure>) -> Result<T> {
    outcome.map_err(|source| Error::File { path: path.into(), source })
}
