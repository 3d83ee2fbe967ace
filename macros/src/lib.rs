//! The macros of the `ulpine` crate.
