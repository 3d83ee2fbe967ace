//! A program, and the analyses of it. Each runs without the GIL.

use std::collections::{BTreeMap, HashSet};

use pyo3::prelude::*;
use ulpine::judge::{Candidate, Label};
use ulpine::onnx::ElementType;
use ulpine::profile::Profile;
use ulpine::{Bound, Limits, Options};

use crate::arrays::Array;
use crate::failure::{invalid, raised};
use crate::judgement::Judgement;
use crate::optimizer::{Group, optimizer};
use crate::report::Report;

#[pyclass(module = "ulpine._native")]
pub struct Program(pub ulpine::Program);

/// A `ulpine._jobs.Choices`.
#[derive(FromPyObject)]
struct Choices {
    /// A shipped profile's name, or a profile in JSON.
    profile: Option<String>,
    has_narrow_weights: bool,
    strict: bool,
    scalar: Option<String>,
    bound: Option<String>,
    memory: Option<u64>,
}

impl Choices {
    fn options(&self) -> PyResult<Options> {
        let bound = |name: &str| match name {
            "tight" => Ok(Bound::Tight),
            "running" => Ok(Bound::Running),
            "estimate" => Ok(Bound::Estimate),
            "audit" => Ok(Bound::Audit),
            _ => Err(invalid(format!(
                "there is no bound {name:?}: choose tight, running, estimate or audit"
            ))),
        };
        Ok(Options {
            arithmetic: self.scalar.as_deref().map(str::parse).transpose().map_err(raised)?,
            bound: self.bound.as_deref().map(bound).transpose()?,
            profile: self.profile.as_deref().map(|own| self.profile(own)).transpose()?,
            strict: self.strict,
            limits: Some(limits(self.memory)),
            ..Options::default()
        })
    }

    fn profile(&self, text: &str) -> PyResult<Profile> {
        if text.starts_with('{') {
            return serde_json::from_str(text)
                .map_err(|cause| invalid(format!("the profile: {cause}")));
        }
        let profile = Profile::named(text).map_err(raised)?;
        if !self.has_narrow_weights || profile.master == profile.storage {
            return Ok(profile);
        }
        Ok(Profile { name: format!("{text}, weights too"), master: profile.storage, ..profile })
    }
}

#[pymethods]
impl Program {
    /// The key and the shape of each result.
    #[getter]
    fn results(&self) -> Vec<(String, Vec<usize>)> {
        self.0.results().map(|(key, shape)| (key.to_string(), shape.into())).collect()
    }

    fn backward(&mut self, seeds: Vec<(String, Array)>) -> PyResult<()> {
        let seeds = Vec::from_iter(seeds.iter().map(|(key, seed)| (&**key, seed.values.clone())));
        self.0 = self.0.backward(&seeds).map_err(raised)?;
        Ok(())
    }

    fn update(&mut self, groups: Vec<Group>, state: Vec<(String, Array)>) -> PyResult<()> {
        self.0 = self.0.update(&optimizer(&groups, state)?).map_err(raised)?;
        Ok(())
    }

    fn select(&mut self, keys: HashSet<String>) {
        self.0.select(|key| keys.contains(key.as_str()));
    }

    /// The report, and the gradients that say nothing because the cotangent makes them 0.
    fn bound(&self, py: Python, choices: Choices) -> PyResult<(Report, Vec<String>)> {
        let (options, limits) = (choices.options()?, limits(choices.memory));
        let bound = || {
            let report = self.0.bound(&options)?.into_report();
            let untested = self.0.hidden_gradients(&report)?;
            Ok((Report(report, limits), untested.iter().map(String::from).collect()))
        };
        py.detach(|| limits.apply(bound)).map_err(raised)
    }

    fn measure(
        &self,
        py: Python,
        results: Vec<(String, Array)>,
        choices: Choices,
    ) -> PyResult<Report> {
        let (candidate, options) = (candidate(results), choices.options()?);
        let report = py.detach(|| self.0.measure(&candidate, &options)).map_err(raised)?;
        Ok(Report(report, limits(choices.memory)))
    }

    /// With `labels`, the program is one piece of a model.
    fn judge(
        &self,
        py: Python,
        results: Vec<(String, Array)>,
        labels: BTreeMap<String, (String, String, i64)>,
        choices: Choices,
    ) -> PyResult<Judgement> {
        let (candidate, options) = (candidate(results), choices.options()?);
        let label = |(own, (key, module, order))| (own, Label { key, module, order });
        let labels = BTreeMap::from_iter(labels.into_iter().map(label));
        let judge = || match labels.is_empty() {
            true => self.0.judge(&candidate, &options),
            false => self.0.judge_piece(&candidate, &labels, &options),
        };
        py.detach(judge).map(Judgement).map_err(raised)
    }
}

pub fn limits(memory: Option<u64>) -> Limits {
    let usual = Limits::default();
    Limits { memory: memory.unwrap_or(usual.memory), ..usual }
}

fn candidate(results: Vec<(String, Array)>) -> Candidate {
    results.iter().fold(Candidate::new(), |all, (key, array)| match array.element {
        ElementType::Float(format) => all.with_format(key, &array.values, format),
        _ => all.with_stored(key, &array.values),
    })
}
