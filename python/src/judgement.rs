//! Verdicts, with their arrays and without.

use pyo3::prelude::*;
use ulpine::judge;

use crate::failure::{invalid, reworded};
use crate::report::Tensor;

#[pyclass(frozen, module = "ulpine._native")]
pub struct Judgement(pub judge::Judgement);

#[pymethods]
impl Judgement {
    fn summary(&self) -> Summary {
        let mut summary = self.0.summary();
        let sentences = summary.problems.iter_mut().chain(&mut summary.notes);
        sentences.for_each(|own| *own = reworded(&own));
        Summary(summary)
    }

    fn tensor(&self, key: &str) -> Option<Tensor> {
        self.0.get(key).map(|own| Tensor(own.measured.clone()))
    }
}

#[pyclass(frozen, from_py_object, module = "ulpine._native")]
#[derive(Clone)]
pub struct Summary(judge::Summary);

#[pymethods]
impl Summary {
    #[new]
    fn new(json: &str) -> PyResult<Self> {
        serde_json::from_str(json).map(Self).map_err(invalid)
    }

    /// Lets it be pickled.
    fn __getnewargs__(&self) -> PyResult<(String,)> {
        Ok((self.to_json()?,))
    }

    #[staticmethod]
    fn join(pieces: Vec<Self>) -> PyResult<Self> {
        let all = judge::Summary::join(pieces.into_iter().map(|own| own.0).collect());
        all.map(Self).ok_or_else(|| invalid("there is nothing to judge"))
    }

    /// The same with more sentences, which a failed assertion shows too.
    fn with_notes(&self, notes: Vec<String>) -> Self {
        let mut summary = self.0.clone();
        let to = if summary.passes() { &mut summary.notes } else { &mut summary.problems };
        to.extend(notes.iter().map(|own| ulpine::printable(own)));
        Self(summary)
    }

    #[getter]
    fn headline(&self) -> String {
        self.0.headline()
    }

    fn to_json(&self) -> PyResult<String> {
        serde_json::to_string(&self.0).map_err(invalid)
    }

    fn to_html(&self) -> String {
        self.0.to_html()
    }

    fn __str__(&self) -> String {
        self.0.to_string()
    }
}
