//! Reads a candidate, and fits it to the keys that the judge takes.

use std::collections::BTreeSet;
use std::path::Path;

use ulpine::judge::Candidate;
use ulpine::{Of, Program, Role};

use crate::arrays::{Archive, Kind};
use crate::failure::{Failure, Result, listed, quoted};
use crate::misfit::{Misfit, Shapes, is_gradient};

/// A candidate with the keys that the judge takes.
pub struct Fitted {
    pub candidate: Candidate,
    pub notes: Vec<String>,
}

impl Fitted {
    pub fn read(
        path: &Path,
        (program, rewritten): (&Program, &BTreeSet<String>),
        grad: bool,
        partial: bool,
    ) -> Result<Self> {
        let folded = program.folded_outputs().iter();
        let folded = Vec::from_iter(folded.map(|(name, own)| (Role::Output.key(name), own)));
        let (empty, integers): (Vec<_>, Vec<_>) = (folded.iter())
            .map(|(key, exact)| (key, exact.shape()))
            .partition(|(_, shape)| shape.contains(&0));
        let mut results: Shapes =
            program.results().chain(integers).map(|(key, shape)| (key.clone(), shape)).collect();
        if results.is_empty() {
            return Err(Failure::bad_input(
                "the model's outputs are empty: there is nothing to judge",
            ));
        }
        let candidate = read(path, &results)?;
        // An output with no elements may be left out.
        results.extend(
            empty
                .into_iter()
                .filter(|(key, _)| candidate.get(key).is_some())
                .map(|(key, shape)| (key.clone(), shape)),
        );
        let mut misfit = Misfit::between(&candidate, &results);
        let mut fitted = Self { candidate, notes: vec![] };
        let has_gradient = |key: &str| is_gradient(key) && results.contains_key(key);
        if partial && fitted.candidate.keys().any(has_gradient) {
            fitted = fitted.allow_missing_gradients(&mut misfit);
        }
        if misfit.missing.is_empty() && misfit.unknown.is_empty() {
            match rewritten_weights(&fitted.candidate, rewritten) {
                Some(problem) if partial => return Err(Failure::in_file(path, problem)),
                warning => fitted.notes.extend(warning),
            }
            return Ok(fitted);
        }
        Err(Failure::in_file(path, misfit.explain(&fitted.candidate, &results, grad)))
    }

    /// Only the candidate may lack gradients. One that the file lacks is a weight that the exporter
    /// has rewritten, which would go unjudged and may have changed the meaning of others.
    fn allow_missing_gradients(mut self, misfit: &mut Misfit) -> Self {
        if misfit.unknown.iter().any(|key| is_gradient(key)) {
            return self;
        }
        let missing = Vec::from_iter(misfit.missing.extract_if(.., |key| is_gradient(key)));
        if !missing.is_empty() {
            // All of them: a forgotten weight must not hide behind a hundred buffers.
            let keys = Vec::from_iter(missing.iter().map(|key| quoted(key))).join(", ");
            self.notes.push(format!("NOT judged, since the candidate lacks them: {keys}."));
        }
        let candidate = missing.iter().fold(self.candidate, |own, key| own.allow_missing(key));
        Self { candidate, ..self }
    }
}

/// A warning, if `candidate` has gradients that PyTorch would give for other weights than the file's.
fn rewritten_weights(candidate: &Candidate, rewritten: &BTreeSet<String>) -> Option<String> {
    let has = |role: Role, name: &str| candidate.get(&role.key(name)).is_some();
    // A candidate that gives the weight too is about the file's own: the judge compares them.
    let names = rewritten.iter();
    let names = names.filter(|name| has(Role::Grad(Of::Param), name) && !has(Role::Param, name));
    let keys = Vec::from_iter(names.map(|name| Role::Grad(Of::Param).key(name).to_string()));
    (!keys.is_empty()).then(|| {
        format!(
            "PyTorch's gradients are not the file's for {}, since the exporter folded a batch norm \
             or merged an equal weight into each. Export with `optimize=False`, or leave those keys \
             out and give `--partial`.",
            listed(keys)
        )
    })
}

fn read(path: &Path, results: &Shapes) -> Result<Candidate> {
    let kind = Kind::of(path)?;
    if kind == Kind::Safetensors {
        return Ok(Candidate::load(path)?);
    }
    let only = results.keys().next().filter(|_| kind == Kind::Npy && results.len() == 1);
    let mut candidate = Candidate::new();
    Archive::open(path)?.each_npy(&mut |_| true, &mut |key, source, length| {
        candidate = std::mem::take(&mut candidate).with_npy(
            only.map_or(key, |only| only),
            source,
            length,
        )?;
        Ok(())
    })?;
    Ok(candidate)
}
