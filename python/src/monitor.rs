//! What lets Python show progress, and stop the work at a Ctrl-C.

use pyo3::prelude::*;

#[pyclass(frozen, module = "ulpine._native")]
pub struct Monitor(ulpine::Monitor);

#[pymethods]
impl Monitor {
    #[new]
    fn new() -> Self {
        Self(ulpine::Monitor::new())
    }

    fn run<'py>(&self, work: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        self.0.apply(|| work.call0())
    }

    fn stop(&self) {
        self.0.stop();
    }

    #[getter]
    fn steps(&self) -> u64 {
        self.0.steps()
    }
}
