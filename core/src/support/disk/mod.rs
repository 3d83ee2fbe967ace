//! Writes files so that a kill, or a second writer, leaves nothing partial or mixed.
//!
//! Both rest on the system's file locks, which end with their process however it ends.

mod draft;
mod lock;
mod writable;

pub(crate) use draft::{Draft, stage};
pub(crate) use lock::FolderLock;
pub use writable::check_writable;
