//! Formats of the outside world: checkpoints, ONNX models and the HTML page.

#[cfg(feature = "files")]
pub mod checkpoint;
#[cfg(feature = "onnx")]
pub mod onnx;
#[cfg(feature = "html")]
pub mod page;
