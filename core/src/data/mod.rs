//! Stored tensors: their elements, and the errors declared on them.

mod approx;
mod buffer;
mod convert;
mod elements;
mod file;
mod signs;

pub use approx::Approx;
pub(crate) use buffer::{Buffer, Element, Shared, map_into};
pub use elements::{Data, FloatElement, IntElement, Storable};
pub(crate) use file::{TensorFile, stage};
pub(crate) use signs::Signs;
