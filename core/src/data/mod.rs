//! Stored tensors: their elements, and the errors declared on them.

mod approx;
mod buffer;
mod convert;
mod elements;
mod file;

pub use approx::Approx;
pub(crate) use buffer::{Buffer, Element, Shared, map_into};
pub(crate) use elements::all_finite;
pub use elements::{Data, FloatElement, IntElement, Storable};
pub(crate) use file::{TensorFile, stage};
