//! What a program says about other runtimes: simulations, verdicts and certificates.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Bounds, Options, Program};
use crate::backends::certificate::{
    Certificate, Checked, Computation, InputBox, Policy, Ranged, Ranges, RealExecution, Replay,
};
use crate::backends::judge::{Candidate, Judgement, Label, Question, Reach, Tolerance};
use crate::backends::profile::{Format, Profile};
use crate::backends::range::{Boxes, Span, analyse};
use crate::backends::simulate::simulate;
use crate::bounds::{Bound, Bounded, Enclosed};
use crate::explanation::report::Report;
use crate::graph::NodeId;
use crate::numbers::data::{Approx, Data};
use crate::numbers::scalar::Engine;
use crate::support::error::Result;
use crate::support::key::Key;
use crate::support::limits::reserving;

/// The true errors of a candidate's `results`, which are those of the `question`.
struct Measured {
    question: Question,
    profile: Profile,
    report: Report,
    results: Vec<(Key, Enclosed)>,
    wrong_integers: Vec<String>,
}

impl Program {
    /// The model's own format: f64 if it computes in that, or else the 16-bit type that it uses,
    /// or else f32. It is f32 for a model in Rust.
    pub fn format(&self) -> Format {
        if self.imported.has_f64 { Format::F64 } else { self.narrowest_format() }
    }

    /// The narrowest format that the model computes in. A profile for it must allow that format.
    pub fn narrowest_format(&self) -> Format {
        self.imported.narrowest.unwrap_or(Format::F32)
    }

    /// The profile of `options`, or the one for the format that `candidate` was computed in. Files
    /// have F32 wherever that holds the values, so that type says less than the model's own does.
    fn profile(&self, options: &Options, candidate: Option<&Candidate>) -> Profile {
        options.profile.clone().unwrap_or_else(|| {
            Profile::for_format(match candidate.and_then(Candidate::narrowest_format) {
                Some(own @ (Format::BF16 | Format::F16)) => own,
                Some(Format::F64) if self.format() == Format::F32 => Format::F64,
                _ => self.narrowest_format(),
            })
        })
    }

    /// See [`Evaluate::simulate`](crate::Evaluate::simulate).
    pub fn simulate(&self, seed: u64, options: &Options) -> Result<BTreeMap<Key, Approx>> {
        let (profile, (keys, nodes)) = (self.profile(options, None), self.keys_and_nodes());
        let results = options.limited(|| simulate(&self.prepared()?, &profile, seed, &nodes))?;
        let arrays = std::iter::zip(nodes, results)
            .map(|(id, values)| Approx::exact(self.graph[id].dims.to_vec(), Data::F64(values)));
        Ok(keys.into_iter().zip(arrays).collect())
    }

    /// Measures the true errors of results that were computed elsewhere, and says whether they are
    /// what sound implementations give in the formats of the profile.
    pub fn judge(&self, candidate: &Candidate, options: &Options) -> Result<Judgement> {
        options.limited(|| Ok(self.trial(candidate, options, Reach::Cheap)?.0))
    }

    /// [`judge`](Self::judge) for one piece of a larger computation, whose inputs and seeds are the
    /// candidate's own values. `labels` say, by key, what its tensors are in that computation.
    ///
    /// [`Summary::join`](crate::judge::Summary::join) then gives the verdict on all pieces.
    pub fn judge_piece(
        &self,
        candidate: &Candidate,
        labels: &BTreeMap<String, Label>,
        options: &Options,
    ) -> Result<Judgement> {
        options.limited(|| {
            let (judgement, question) = self.trial(candidate, options, Reach::Needed)?;
            judgement.of_piece(&question, labels)
        })
    }

    /// Measures the true errors of results that were computed elsewhere, and gives no verdict.
    pub fn measure(&self, candidate: &Candidate, options: &Options) -> Result<Report> {
        options.limited(|| Ok(self.measured(candidate, options, false)?.report))
    }

    fn trial(
        &self,
        candidate: &Candidate,
        options: &Options,
        reach: Reach,
    ) -> Result<(Judgement, Question)> {
        let Measured { question, profile, report, results, wrong_integers } =
            self.measured(candidate, options, true)?;
        let reach = if options.strict { Reach::Strict } else { reach };
        let mut judgement = reserving(question.held_bytes(), || {
            question.judge((candidate, results), report, (&profile, reach))
        })?;
        judgement.wrong_integers = wrong_integers;
        Ok((judgement, question))
    }

    fn measured(
        &self,
        candidate: &Candidate,
        options: &Options,
        is_on_trial: bool,
    ) -> Result<Measured> {
        let profile = self.profile(options, Some(candidate));
        profile.validate()?;
        let (profile, mut candidate) = (profile.honestly_named(), candidate.clone());
        let wrong_integers = candidate.take_exact(&self.imported.folded);
        let given = candidate.results(
            (&self.graph, &self.sources),
            &self.keyed,
            (&self.imported.integer_outputs, self.imported.has_f64),
            &self.keys_and_nodes().0.into_iter().collect(),
            &profile,
        )?;
        let mut program = self.clone();
        program.select(|key| given.contains_key(key));
        if is_on_trial {
            program.clone().question().check_room()?;
        }
        // The scalar only says how small an error is too small to measure.
        let engine = if profile.storage == Format::F64 { Engine::F64 } else { Engine::F32 };
        let (mut report, results) = program.bound_once(engine, Bound::Tight, Some(&given))?;
        report.scalar = "the candidate".into();
        Ok(Measured { question: program.question(), profile, report, results, wrong_integers })
    }

    /// See [`Evaluate::tolerances`](crate::Evaluate::tolerances).
    pub fn tolerances(&self, options: &Options) -> Result<BTreeMap<Key, Tolerance>> {
        let profile = self.profile(options, None);
        let tolerances = options.limited(|| self.clone().question().tolerances(&profile))?;
        Ok(self.keys_and_nodes().0.into_iter().zip(tolerances).collect())
    }

    /// The gradients in its `report` that the seeds make 0, and that others would not. Their errors
    /// say nothing. A seed of ones does that to all before a softmax.
    pub fn hidden_gradients(&self, report: &Report) -> Result<Vec<Key>> {
        let zeros =
            report.keyed().filter(|(key, own)| key.role().is_gradient() && may_be_zero(own));
        let zeros: BTreeMap<&Key, &Bounded> = zeros.collect();
        if zeros.is_empty() {
            return Ok(Vec::new());
        }
        let mut program = self.clone();
        program.select(|key| zeros.contains_key(key));
        let keys = program.keys_and_nodes().0.into_iter();
        let hidden = keys.zip(program.question().hidden_by_cotangents()?);
        Ok(hidden.filter_map(|(key, is_hidden)| is_hidden.then_some(key)).collect())
    }

    fn question(self) -> Question {
        let results: Vec<NodeId> = self.keys_and_nodes().1;
        Question { graph: self.graph, sources: self.sources, results }
    }

    /// Running bounds, made to hold for every execution that `profile` allows.
    pub(super) fn bound_under(
        &self,
        engine: Engine,
        profile: &Profile,
    ) -> Result<Bounds<BTreeMap<Key, Bounded>>> {
        let (keys, nodes) = self.keys_and_nodes();
        let analysis = analyse(&self.prepared()?, &Boxes::new(), profile, &nodes, &mut |_, _| {})?;
        let hazard = analysis.hazard.map(|(_, cause)| Arc::new(cause));
        // Even where the profile covers the scalar, this pass gives the values, the kinks and the
        // margins.
        let (mut report, own) = self.bound_once(engine, Bound::Running, None)?;
        let is_allowed = matches!(engine, Engine::F32 | Engine::IEEE32Exec)
            && profile.leaves_out_ulpine().is_none();
        let raised = own.iter().zip(&analysis.results).map(|((_, own), spans)| {
            let bound = |(span, &own): (&Span, &f64)| {
                if is_allowed { span.error } else { span.error.max(own) }
            };
            let bounds = spans.iter().zip(own.bounded.bounds.iter()).map(bound);
            own.bounded.with_bounds(bounds, hazard.as_ref())
        });
        let values: BTreeMap<Key, Bounded> = keys.into_iter().zip(raised).collect();
        report.tensors.iter_mut().for_each(|(key, tensor)| *tensor = values[key].clone());
        report.profile = Some(profile.honestly_named().name);
        Ok(Bounds { values, report })
    }

    /// See [`Evaluate::ranges`](crate::Evaluate::ranges).
    pub fn ranges(
        &self,
        inputs: &InputBox,
        options: &Options,
    ) -> Result<Ranges<BTreeMap<Key, Ranged>>> {
        options.limited(|| self.computation().ranges(inputs, &self.profile(options, None)))
    }

    /// The [`ranges`](Self::ranges) as a certificate that someone else can [`check`](Self::check).
    pub fn certify(&self, inputs: &InputBox, options: &Options) -> Result<Certificate> {
        let policy = options.policy.clone().unwrap_or_else(Policy::any);
        options
            .limited(|| self.computation().certify(inputs, &self.profile(options, None), &policy))
    }

    /// Recomputes `certificate`, says what differs if anything does, and applies any policy.
    pub fn check(&self, certificate: &Certificate, options: &Options) -> Result<Checked> {
        let checked = options.limited(|| self.computation().check(certificate))?;
        options.policy.as_ref().map_or(Ok(()), |policy| checked.accept(policy))?;
        Ok(checked)
    }

    /// See [`Evaluate::replay`](crate::Evaluate::replay).
    pub fn replay(&self, checked: &Checked, options: &Options) -> Result<Replay> {
        options.limited(|| self.computation().replay(checked))
    }

    /// See [`Evaluate::enclose`](crate::Evaluate::enclose).
    pub fn enclose(&self, checked: &Checked, options: &Options) -> Result<RealExecution> {
        options.limited(|| self.computation().enclose(checked))
    }

    fn computation(&self) -> Computation<'_> {
        Computation {
            graph: &self.graph,
            sources: &self.sources,
            built_in: &self.imported.built_in,
            folded: &self.imported.folded,
            wanted: self.selection().cloned().collect(),
        }
    }
}

fn may_be_zero(tensor: &Bounded) -> bool {
    tensor.error().is_finite()
        && tensor.magnitude() <= tensor.error()
        && tensor.values().iter().zip(tensor.bounds.iter()).all(|(x, &bound)| x.abs() <= bound)
}
