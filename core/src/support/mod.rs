//! What every layer needs: errors, limits, names, and files that are complete or absent.

#[cfg(feature = "files")]
pub mod disk;
pub mod error;
pub mod key;
pub mod limits;
pub mod mirror;
pub mod monitor;
pub mod order;
pub mod pattern;
pub mod progress;
pub mod text;
