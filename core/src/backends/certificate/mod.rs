//! Ranges and round-off for every input in a box, and files that let someone else check them.
//!
//! [`Evaluate::ranges`](crate::Evaluate::ranges) bounds each element over an [`InputBox`].
//! [`Evaluate::certify`](crate::Evaluate::certify) puts that into a [`Certificate`], and
//! [`Evaluate::check`](crate::Evaluate::check) recomputes one to give a [`Checked`]. A single input
//! can then be run against it: a [`Replay`] and a [`RealExecution`] make an [`ErrorTrace`].

mod analysis;
mod check;
mod difference;
mod digest;
mod document;
mod file;
mod gate;
mod input_box;
mod issue;
mod number;
mod plan;
mod point;
mod ranged;
mod real;
mod replay;
mod source;
mod subdivide;
mod trace;
mod vacuity;
mod words;

pub(crate) use analysis::Computation;
pub use check::Checked;
pub use document::{Certificate, Claim};
pub use gate::Policy;
pub use input_box::InputBox;
pub use plan::Assumption;
pub use ranged::{Ranged, Ranges};
pub use real::RealExecution;
pub use replay::Replay;
pub use trace::{ErrorTrace, TraceRow};

/// The version of the file format that this library writes and reads.
pub const FORMAT: u32 = 1;

/// The version of the range rules, and of the graphs that layers expand to.
pub const RULE_SET: u32 = crate::backends::range::RULE_SET;
