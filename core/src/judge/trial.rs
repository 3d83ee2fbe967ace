//! Gathers the evidence on a candidate, whole and piece by piece.

use super::allowed::{excludes, reach, spans};
use super::hint::explanation;
use super::honest::Honest;
use super::{Culprit, Evidence, Judged, Judgement, Question, Verdict};
use crate::ball::Ball;
use crate::bound::{Bound, Enclosed, Ladder, Request};
use crate::data::{Approx, Shared};
use crate::error::Result;
use crate::graph::{Node, NodeId, Op, Pass};
use crate::primitive::describe;
use crate::profile::{Profile, is_convolution};
use crate::range::Span;
use crate::report::Report;
use crate::scalar::Engine;

impl Question {
    /// Judges the `measured` tensors of a candidate, one for each result. `report` has them too.
    pub fn judge(
        &self,
        measured: Vec<(String, Enclosed)>,
        report: Report,
        profile: &Profile,
    ) -> Result<Judgement> {
        let (keys, measured): (Vec<String>, Vec<Enclosed>) = measured.into_iter().unzip();
        let given: Vec<Approx> = measured.iter().map(|own| own.computed.clone()).collect();
        let bounded: Vec<_> = measured.iter().map(|own| own.bounded.clone()).collect();
        let mut exact = enclosures(measured);
        let cut = self.cut(&keys, &given, &exact);
        let is_compared = |id| cut.is_none() || self.graph[id].place.pass != Pass::Update;
        let whole = self.evidence(&given, &exact, &is_compared, profile)?;
        let given_inputs = match &cut {
            Some(cut) => {
                exact = cut.enclose(&given, report.subject.engine)?;
                cut.evidence(&given, &exact, &|_| true, profile)?
            }
            None => whole.clone(),
        };

        let mut order: Vec<usize> = (0..keys.len()).collect();
        order.sort_by_key(|&index| self.results[index]);
        let wrong =
            order.iter().find(|&&index| given_inputs[index].verdict() > Verdict::Consistent);
        let pieces = cut.as_ref().unwrap_or(self);
        let explain = |&index: &usize| {
            explanation(pieces, index, &given[index].data.rounded(), &exact[index], profile)
        };
        let judged = |&index: &usize| Judged {
            key: keys[index].clone(),
            measured: bounded[index].clone(),
            whole: whole[index].clone(),
            given_inputs: given_inputs[index].clone(),
        };
        let behind = wrong.map_or(&pieces.results[..], |&index| &pieces.results[index..=index]);
        let behind = pieces.graph.ancestors(behind.iter().copied());
        Ok(Judgement {
            profile: profile.clone(),
            report,
            tensors: order.iter().map(judged).collect(),
            first_wrong: wrong
                .map(|&index| pieces.culprit(index, &keys[index], given_inputs[index].verdict())),
            explained_by: wrong.map(explain).transpose()?.flatten(),
            has_convolution: behind.iter().any(|&id| is_convolution(&pieces.graph[id])),
        })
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
        Ok(enclosures(request.measure(given.to_vec(), &mut Ladder::new())?.results))
    }

    /// Only the results whose nodes are `compared` are compared with honest runs.
    fn evidence(
        &self,
        given: &[Approx],
        exact: &[Shared<Ball>],
        compared: &dyn Fn(NodeId) -> bool,
        profile: &Profile,
    ) -> Result<Vec<Evidence>> {
        let (results, their_exact): (Vec<_>, Vec<_>) = std::iter::zip(&self.results, exact)
            .filter(|(id, _)| compared(**id))
            .map(|(&id, exact)| (id, exact.clone()))
            .unzip();
        let mut honest =
            Honest::of(&Self { results, ..self.clone() }, &their_exact, profile)?.into_iter();
        let each = spans(self, profile)?.into_iter().enumerate().map(|(index, spans)| {
            let id = self.results[index];
            let honest = compared(id).then(|| honest.next()).flatten();
            weigh(&self.graph[id], &given[index], &exact[index], &spans, honest)
        });
        Ok(each.collect())
    }

    fn culprit(&self, index: usize, key: &str, verdict: Verdict) -> Culprit {
        let result = &self.graph[self.results[index]];
        let maker = &self.graph[self.graph.holder(self.results[index])];
        // A view of an earlier tensor has only itself to blame.
        let node = if matches!(maker.op, Op::Source(..)) { result } else { maker };
        Culprit {
            key: key.into(),
            verdict,
            operation: node.place.within.unwrap_or(describe(&node.op)).into(),
            place: node.place.clone(),
            inputs: self.inputs_of(index),
        }
    }
}

fn enclosures(results: Vec<Enclosed>) -> Vec<Shared<Ball>> {
    let balls = |result: Enclosed| result.carried.expect("every result is carried").balls;
    results.into_iter().map(balls).collect()
}

fn weigh(
    node: &Node,
    given: &Approx,
    exact: &[Ball],
    spans: &[Span],
    honest: Option<Honest>,
) -> Evidence {
    let values = given.data.rounded::<f64>();
    let mut impossible = (0..values.len()).filter(|&i| excludes(spans[i], exact[i], values[i]));
    let first_impossible = impossible.next();
    let farthest = honest.as_ref().and_then(|honest| {
        let times = values.iter().enumerate().map(|(i, &value)| (i, honest.times(i, value)));
        times.rev().max_by(|a, b| a.1.total_cmp(&b.1))
    });
    let errors =
        spans.iter().map(|span| if span.is_bounded() { span.error } else { f64::INFINITY });
    let reaches = spans.iter().zip(exact).map(|(&span, &exact)| reach(span, exact));
    let sizes = exact.iter().map(|exact| exact.mid.abs()).filter(|size| size.is_finite());
    Evidence {
        allowed_error: errors.fold(0.0, f64::max),
        is_out_of_reach: reaches.fold(0.0, f64::max)
            > sizes.fold(f32::MIN_POSITIVE.into(), f64::max),
        impossible_elements: first_impossible.map_or(0, |_| 1 + impossible.count()),
        times_honest: farthest.map(|(_, times)| times),
        branch_allowance: honest.map_or(0.0, |honest| honest.branch_allowance),
        worst_element: node.position(first_impossible.or(farthest.map(|own| own.0)).unwrap_or(0)),
    }
}
