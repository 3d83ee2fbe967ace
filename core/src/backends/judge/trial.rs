//! Judges a candidate whole and piece by piece, and finds where it goes wrong.

use super::evidence::{Doubt, Verdict};
use super::hint::explanation;
use super::statistics::Rescaled;
use super::view::{Reach, View};
use super::{Candidate, Culprit, Gain, Judged, Judgement, Question, overflow};
use crate::backends::profile::{Profile, is_convolution};
use crate::bounds::{Bound, Enclosed, PrecisionSearch, Request};
use crate::explanation::report::Report;
use crate::graph::primitive::describe;
use crate::graph::{Node, Op, Pass};
use crate::numbers::ball::Ball;
use crate::numbers::data::{Approx, Shared};
use crate::numbers::scalar::Engine;
use crate::support::error::Result;
use crate::support::key::Key;

impl Question {
    /// Judges the `measured` tensors of a `candidate`, one for each result. `report` has them too.
    pub fn judge(
        &self,
        (candidate, measured): (&Candidate, Vec<(Key, Enclosed)>),
        report: Report,
        (profile, reach): (&Profile, Reach),
    ) -> Result<Judgement> {
        let (keys, measured): (Vec<Key>, Vec<Enclosed>) = measured.into_iter().unzip();
        let given: &[Approx] = &Vec::from_iter(measured.iter().map(|own| own.computed.clone()));
        let bounded: Vec<_> = measured.iter().map(|own| own.bounded.clone()).collect();
        let saved = &Vec::from_iter(keys.iter().map(|key| candidate.sixteen_bits_of(key)));
        let mut view =
            View { question: self, given, saved, exact: enclosures(measured), profile, reach };
        let cut = self.cut(&keys, given, &view.exact);
        let all = Vec::from_iter(0..keys.len());
        let is_compared = |&index: &usize| cut.is_none() || !self.is_update(index);
        let (whole, gain) =
            view.examine(&Vec::from_iter(all.iter().copied().filter(is_compared)))?;
        let mut gain = gain.map(|own| self.gain(own));
        let mut given_inputs = whole.clone();
        if let Some(cut) = &cut {
            view =
                View { question: cut, exact: cut.enclose(given, report.last_step.engine)?, ..view };
            let (evidence, nearer) = view.examine(&all)?;
            (given_inputs, gain) = (evidence, nearer.map(|own| cut.gain(own)).or(gain));
        }

        let mut order = all;
        order.sort_by_key(|&index| self.results[index]);
        let judged = |&index: &usize| Judged {
            key: keys[index].to_string(),
            role: keys[index].role(),
            measured: bounded[index].clone(),
            whole: whole[index].clone(),
            given_inputs: given_inputs[index].clone(),
        };
        let mut tensors = Vec::from_iter(order.iter().map(judged));
        excuse_intermediates(&mut tensors);
        excuse_other_branches(&mut tensors);
        let mut judgement = Judgement {
            profile: profile.clone(),
            report,
            tensors,
            gain,
            first_wrong: None,
            explained_by: None,
            non_finite: None,
            wrong_integers: Vec::new(),
            has_convolution: false,
            labels: Default::default(),
        };

        let pieces = view.question;
        let not_finite = order.iter().find(|&&index| {
            whole[index].doubt == Some(Doubt::NotFinite) && !given[index].data.is_finite()
        });
        if let Some(&index) = not_finite {
            judgement.non_finite = Some((
                keys[index].to_string(),
                overflow::origin(&pieces.about(&[index]), profile)?,
            ));
        }
        let wrong =
            order.iter().find(|&&index| given_inputs[index].verdict() >= Verdict::Suspicious);
        if let Some(&index) = wrong {
            let (piece, verdict) = (pieces.about(&[index]), given_inputs[index].verdict());
            let is_narrowed =
                self.is_update(index) || keys.iter().any(|key| key.role().is_intermediate());
            judgement.first_wrong =
                piece.culprit(&keys[index], verdict, judgement.gain.as_ref(), is_narrowed);
            judgement.explained_by =
                explanation(&piece, &given[index].data.rounded(), &view.exact[index], profile)?;
            judgement.has_convolution =
                piece.needed().into_iter().any(|id| is_convolution(&piece.graph[id]));
        }
        Ok(judgement)
    }

    fn is_update(&self, index: usize) -> bool {
        self.graph[self.results[index]].place.pass == Pass::Update
    }

    /// Encloses each result finely enough to measure the error of its `given` values.
    fn enclose(&self, given: &[Approx], engine: Engine) -> Result<Vec<Shared<Ball>>> {
        let request = Request {
            run: &self.run()?,
            engine,
            method: Bound::Tight,
            results: &self.results,
            margins: &[],
            carried: &Vec::from_iter(0..given.len()),
        };
        Ok(enclosures(request.measure(given.to_vec(), &mut PrecisionSearch::new())?.results))
    }

    fn gain(&self, Rescaled { node, share }: Rescaled) -> Gain {
        let own = &self.graph[node];
        // A constant has a place only in what reads it.
        let reader = self.readers()[node].first().map(|&id| &self.graph[id]);
        let reader = reader.filter(|_| own.args.is_empty());
        let subject = match &own.op {
            Op::Source(key, _) => format!("`{}`", key.given().unwrap_or(key)),
            _ if own.args.is_empty() => "the constant that is added".into(),
            op => format!("the result of {}", describe(op)),
        };
        let node = reader.unwrap_or(own);
        Gain { subject, operation: operation(node), place: node.place.clone(), share }
    }

    /// What is to blame for the only result. With many operations before it, its last one is not,
    /// unless the candidate's other tensors have `narrowed` them down.
    fn culprit(
        &self,
        key: &str,
        verdict: Verdict,
        gain: Option<&Gain>,
        is_narrowed: bool,
    ) -> Option<Culprit> {
        let (graph, needed) = (&self.graph, self.needed());
        let computing = needed.iter().map(|&id| &graph[id]);
        let computing = Vec::from_iter(
            computing
                .filter(|node| !node.is_view() && !node.args.is_empty() && node.format.is_none()),
        );
        // A view of an earlier tensor has only itself to blame.
        let last = computing.last().copied().unwrap_or(&graph[self.results[0]]);
        let is_alone = computing.len() == 1
            || computing.iter().all(|node| node.place.is_in_same_built_in(&last.place));
        let gain =
            gain.filter(|gain| !is_alone && computing.iter().any(|node| node.place == gain.place));
        let (operation, place) = match gain {
            Some(gain) => (gain.operation.clone(), gain.place.clone()),
            None if is_alone || is_narrowed => (operation(last), last.place.clone()),
            None => return None,
        };
        let (inputs, is_estimate) = (self.inputs_of(0), gain.is_some());
        Some(Culprit { key: key.into(), verdict, operation, place, inputs, is_estimate })
    }
}

fn operation(node: &Node) -> String {
    node.place.within.unwrap_or(describe(&node.op)).into()
}

/// Intermediates are there to decide the other tensors. If those need no help, one that shows
/// nothing does no harm.
fn excuse_intermediates(tensors: &mut [Judged]) {
    let (intermediates, others): (Vec<_>, Vec<_>) =
        tensors.iter_mut().partition(|own| own.role.is_intermediate());
    if !others.is_empty() && others.iter().all(|own| own.whole.verdict() == Verdict::Consistent) {
        for view in
            intermediates.into_iter().flat_map(|own| [&mut own.whole, &mut own.given_inputs])
        {
            view.doubt.take_if(|doubt| *doubt != Doubt::NotFinite);
        }
    }
}

/// Runs do not show every flip of a close comparison, but intermediates say which way each went. If all
/// is right given those, a tensor behind such a comparison needs no tests as a whole.
fn excuse_other_branches(tensors: &mut [Judged]) {
    let has_no_fault = tensors.iter().all(|own| own.given_inputs.verdict() < Verdict::Suspicious);
    if has_no_fault && tensors.iter().any(|own| own.role.is_intermediate()) {
        for Judged { whole, given_inputs, .. } in tensors {
            let is_decided = given_inputs.verdict() == Verdict::Consistent;
            if is_decided && whole.is_unusual() && whole.branch_allowance > 0.0 {
                whole.tests.clear();
            }
        }
    }
}

fn enclosures(results: Vec<Enclosed>) -> Vec<Shared<Ball>> {
    let balls = |result: Enclosed| result.carried.expect("every result is carried").balls;
    results.into_iter().map(balls).collect()
}
