//! Stored tensors: their elements, and the errors declared on them.

mod approx;
mod buffer;
mod convert;
mod elements;
#[cfg(feature = "files")]
mod file;
mod lanes;
mod signs;
#[cfg(feature = "files")]
pub(crate) mod stored;

pub use approx::Approx;
pub(crate) use buffer::{AnyBuffer, Buffer, Shared, empty_pool, map_into};
pub use elements::{Data, FloatElement, IntElement, Storable};
#[cfg(feature = "files")]
pub(crate) use file::TensorFile;
pub(crate) use lanes::{sum_in_lanes, update_with, zip_into};
pub(crate) use signs::Signs;

pub(crate) use crate::kernel::Element;
