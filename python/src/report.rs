//! Bounded results.

use std::path::PathBuf;

use numpy::{IntoPyArray, PyArrayDyn};
use pyo3::prelude::*;
use ulpine::{Bounded, Limits, Quantity};

use crate::failure::{invalid, raised, reworded};

const QUANTITIES: [(&str, Quantity); 7] = [
    ("grad", Quantity::Grad),
    ("relative_grad", Quantity::RelativeGrad),
    ("update", Quantity::Update),
    ("relative_update", Quantity::RelativeUpdate),
    ("state", Quantity::State),
    ("loss", Quantity::Loss),
    ("output", Quantity::Output),
];

#[pyclass(frozen, module = "ulpine._native")]
pub struct Report(pub ulpine::Report, pub Limits);

impl Report {
    /// For whatever may evaluate the step again.
    fn look<T: Send>(&self, py: Python, work: impl FnOnce() -> T + Send) -> T {
        py.detach(|| self.1.apply(work))
    }
}

#[pymethods]
impl Report {
    #[getter]
    fn tensors(&self) -> Vec<(String, Tensor)> {
        self.0.tensors().map(|(key, own)| (key.into(), Tensor(own.clone()))).collect()
    }

    /// What is over its budget, if anything is.
    fn check(
        &self,
        py: Python,
        path: &str,
        budgets: Vec<(String, f64)>,
        exempt: Vec<String>,
    ) -> PyResult<Option<String>> {
        let budget = |(name, limit): &(String, f64)| {
            let found = QUANTITIES.iter().find(|own| own.0 == name);
            found
                .map(|own| (own.1, *limit))
                .ok_or_else(|| invalid(format!("there is no budget {name:?}")))
        };
        let budgets = budgets.iter().map(budget).collect::<PyResult<Vec<_>>>()?;
        let exempt = Vec::from_iter(exempt.iter().map(String::as_str));
        Ok(self.look(py, || self.0.check_except(path, &budgets, &exempt).err().map(reworded)))
    }

    fn blame(&self, py: Python, key: &str) -> PyResult<String> {
        self.look(py, || self.0.blame(key).map(reworded)).map_err(raised)
    }

    fn findings(&self, py: Python) -> PyResult<String> {
        self.look(py, || self.0.findings().map(reworded)).map_err(raised)
    }

    fn save(&self, py: Python, folder: PathBuf) -> PyResult<()> {
        let save =
            || self.0.save(&folder).and_then(|()| self.0.save_html(folder.join("report.html")));
        self.look(py, save).map_err(raised)
    }

    fn to_json(&self) -> String {
        self.0.to_json().to_string()
    }

    fn to_html(&self, py: Python) -> String {
        self.look(py, || reworded(self.0.to_html()))
    }

    fn to_text(&self, py: Python) -> String {
        self.look(py, || reworded(&self.0))
    }
}

#[pyclass(frozen, module = "ulpine._native")]
pub struct Tensor(pub Bounded);

#[pymethods]
impl Tensor {
    #[getter]
    fn error(&self) -> f64 {
        self.0.error()
    }

    #[getter]
    fn error_lower(&self) -> f64 {
        self.0.error_lower()
    }

    #[getter]
    fn rms_error(&self) -> f64 {
        self.0.rms_error()
    }

    #[getter]
    fn relative_error(&self) -> f64 {
        self.0.relative_error()
    }

    #[getter]
    fn error_relative_to_step(&self) -> Option<f64> {
        self.0.error_relative_to_step()
    }

    #[getter]
    fn status(&self) -> String {
        self.0.status().to_string()
    }

    #[getter]
    fn cause(&self) -> Option<String> {
        self.0.cause().map(ToString::to_string)
    }

    fn __repr__(&self) -> String {
        format!("<error {} ({})>", ulpine::round_up(self.0.error()), self.0.status())
    }

    #[getter]
    fn values<'py>(&self, py: Python<'py>) -> Bound<'py, PyArrayDyn<f64>> {
        self.0.values().into_pyarray(py)
    }

    #[getter]
    fn bounds<'py>(&self, py: Python<'py>) -> Bound<'py, PyArrayDyn<f64>> {
        self.0.bounds().into_pyarray(py)
    }
}
