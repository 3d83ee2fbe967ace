//! The native half of the Python package. It only converts: every answer comes from the library.

mod arrays;
mod failure;
mod judgement;
mod model;
mod monitor;
mod optimizer;
mod program;
mod report;

#[pyo3::pymodule]
mod _native {
    use std::ffi::OsString;

    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{
        judgement::{Judgement, Summary},
        model::Model,
        monitor::Monitor,
        program::Program,
        report::{Report, Tensor},
    };

    /// Runs the `ulpine` command, and gives its exit code.
    #[pyfunction]
    fn command(py: Python, words: Vec<OsString>) -> u8 {
        py.detach(|| ulpine_cli::run(&words))
    }

    #[pyfunction]
    fn version() -> &'static str {
        env!("CARGO_PKG_VERSION")
    }
}
