//! Gathers the evidence on a candidate's tensors, as the results of one question.

use super::allowed::{excludes, reach, spans};
use super::doubt::{lost_digits, vanishes};
use super::evidence::{Doubt, Element, Evidence, Statistic, Test};
use super::question::{Question, stored_in};
use super::statistics::{self, Rescaled, Tested};
use super::usual::{Deviations, Usual};
use crate::backends::operations::terms_of;
use crate::backends::profile::Profile;
use crate::backends::range::Span;
use crate::graph::{NodeId, Pass};
use crate::numbers::ball::Ball;
use crate::numbers::data::{Approx, Buffer, Shared};
use crate::numbers::float::BinaryFormat;
use crate::support::error::{Error, Result};

/// Up to this many operations on spans, the profile's bound takes about a tenth of a second.
const CHEAP: usize = 1 << 20;
/// A product's terms are added in vector lanes, and so many cost as much as one other operation.
const TERMS_PER_OPERATION: usize = 32;

/// A question, with the candidate's answer and the exact one.
pub(super) struct View<'a> {
    pub question: &'a Question,
    pub given: &'a [Approx],
    /// The 16-bit format that each was saved in, if any.
    pub saved: &'a [Option<BinaryFormat>],
    pub exact: Vec<Shared<Ball>>,
    pub profile: &'a Profile,
    pub reach: Reach,
}

/// Which results are held to the profile's bound, which costs far more than the other tests.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Reach {
    /// All, and to leave it is a fault.
    Strict,
    /// All if that is cheap, for the table's sake. Otherwise the first one that is unusual.
    Cheap,
    /// Only those whose verdict it may change. What is cheap once is not so for each piece of a model.
    Needed,
}

impl View<'_> {
    /// The evidence on each result, and a node whose scale explains the errors. Only the results at
    /// the places `compared` are compared with sound runs.
    pub fn examine(&self, compared: &[usize]) -> Result<(Vec<Evidence>, Option<Rescaled>)> {
        let mut all = Vec::from_iter((0..self.given.len()).map(|index| self.untested(index)));
        let mut by_ties = vec![0.0; all.len()];
        let question =
            self.question.about(compared).saved_in(compared.iter().map(|&at| self.saved[at]));
        let exact = Vec::from_iter(compared.iter().map(|&index| self.exact[index].clone()));
        let usual = Usual::of(&question, &exact, self.profile)?;
        let scores = Vec::from_iter(compared.iter().zip(&usual.deviations).map(|(&index, own)| {
            own.standardise(&self.given[index].data, own.may_be_non_finite || self.overflows(index))
        }));
        let (tested, rescaled) = statistics::test(&question, &usual, &scores)?;

        let mut worst = vec![0; all.len()];
        for (at, (&index, tested)) in compared.iter().zip(&tested).enumerate() {
            let (evidence, branches) = (&mut all[index], usual.branches[at]);
            (evidence.tests, evidence.rescaled) = (tested.tests.clone(), tested.rescaled);
            evidence.sensitivity = Some(tested.sensitivity);
            evidence.times_honest = Some(scores[at][tested.worst].abs().into());
            (evidence.branch_allowance, by_ties[index]) = (branches.largest, branches.of_ties);
            worst[index] = tested.worst;
        }
        self.find_doubts(&mut all, &by_ties)?;

        let spans = self.spans(&all, !usual.without_ties.is_empty())?;
        for (index, evidence) in all.iter_mut().enumerate() {
            let at = compared.binary_search(&index).ok();
            let spans = spans[index].as_deref().map(|own| &own[..]);
            if let Some(spans) = spans {
                let beyond = at.and_then(|at| {
                    self.beyond_ties(index, spans, usual.without_ties.get(at)?, &tested[at])
                });
                evidence.tests.extend(beyond);
                let excluded =
                    self.hold_to_profile(index, spans, at.map(|at| &scores[at]), evidence);
                let is_impossible = self.is_strict() || evidence.is_unusual();
                worst[index] = excluded.filter(|_| is_impossible).unwrap_or(worst[index]);
            }
            let worst = worst[index];
            let allowance =
                at.map(|at| tested[at].element_limit / usual.deviations[at].weights[worst]);
            let exact = self.exact[index][worst];
            evidence.worst_element =
                self.question.graph[self.question.results[index]].position(worst);
            evidence.worst = Element {
                value: self.given[index].data.at(worst),
                exact: exact.mid,
                allowance: allowance.unwrap_or(f64::INFINITY),
                allowed_error: spans.map_or(f64::INFINITY, |spans| reach(spans[worst], exact)),
            };
        }
        Ok((all, rescaled))
    }

    fn is_strict(&self) -> bool {
        self.reach == Reach::Strict
    }

    fn untested(&self, index: usize) -> Evidence {
        let infinite = f64::INFINITY;
        let is_finite = |(&value, ball): (&f64, &Ball)| {
            ball.rad.is_finite() && ((value - ball.mid).is_finite() || value == ball.mid)
        };
        let values = self.given[index].data.rounded::<f64>();
        let is_finite = values.iter().zip(self.exact[index].iter()).all(is_finite);
        Evidence {
            tests: Vec::new(),
            sensitivity: None,
            times_honest: None,
            branch_allowance: 0.0,
            rescaled: None,
            doubt: (!is_finite).then_some(Doubt::NotFinite),
            is_bound_known: false,
            allowed_error: infinite,
            is_out_of_reach: false,
            impossible_elements: 0,
            worst_element: Vec::new(),
            worst: Element { value: 0.0, exact: 0.0, allowance: infinite, allowed_error: infinite },
            is_strict: self.is_strict(),
        }
    }

    /// Whether the exact result at `index` is too large for the format that it is kept in.
    fn overflows(&self, index: usize) -> bool {
        let format = stored_in(&self.question.graph[self.question.results[index]], self.profile);
        let largest = format.binary().map_or(f64::MAX, |own| own.max_finite());
        !self.given[index].data.is_finite()
            && self.exact[index].iter().any(|ball| ball.mid.is_finite() && ball.mid.abs() > largest)
    }

    fn find_doubts(&self, all: &mut [Evidence], by_ties: &[f64]) -> Result<()> {
        let mut vanishing = Vec::new();
        for (index, evidence) in all.iter_mut().enumerate().filter(|own| own.1.doubt.is_none()) {
            let (node, exact) =
                (&self.question.graph[self.question.results[index]], &self.exact[index]);
            if node.place.pass != Pass::Forward && vanishes(exact) {
                vanishing.push(index);
            } else {
                // Two subgradients are at most twice as far apart as either is from their middle.
                let values = self.given[index].data.rounded();
                evidence.doubt = lost_digits(&values, exact, 2.0 * by_ties[index]);
            }
        }
        if !vanishing.is_empty() {
            let hidden = self.question.about(&vanishing).hidden_by_cotangents()?;
            for (index, _) in vanishing.into_iter().zip(hidden).filter(|own| own.1) {
                all[index].doubt = Some(Doubt::Cotangent);
            }
        }
        Ok(())
    }

    /// What the profile allows of each result within [`Reach`]. The first unusual one has the
    /// narrowest bound.
    fn spans(&self, all: &[Evidence], has_ties: bool) -> Result<Vec<Option<Shared<Span>>>> {
        let unusual = (0..all.len()).filter(|&index| all[index].is_unusual());
        let first = unusual.min_by_key(|&index| self.question.results[index]);
        let wants_all = self.reach != Reach::Needed || has_ties || first.is_some();
        let mut choices = [Vec::from_iter(0..all.len()), Vec::from_iter(first)]
            .into_iter()
            .skip(usize::from(!wants_all));
        let wanted = choices
            .find(|own| self.is_strict() || self.cost_of_spans(own) <= CHEAP)
            .unwrap_or_default();
        let mut found = vec![None; all.len()];
        match (!wanted.is_empty()).then(|| spans(&self.question.about(&wanted), self.profile)) {
            // The candidate fails or passes all the same.
            Some(Err(Error::Memory { .. })) if !self.is_strict() => {}
            Some(spans) => {
                wanted.into_iter().zip(spans?).for_each(|(at, own)| found[at] = Some(own))
            }
            None => {}
        }
        Ok(found)
    }

    /// The profile holds every subgradient, and more sharply than runs do. So at ties, what lies outside
    /// its `spans` is held to the `deviations` that rounding alone gives.
    fn beyond_ties(
        &self,
        index: usize,
        spans: &[Span],
        deviations: &Deviations,
        tested: &Tested,
    ) -> Option<Test> {
        let values = self.given[index].data.rounded::<f64>();
        let outside = spans.iter().zip(&*values).map(|(span, x)| (span.low - x).max(x - span.high));
        let scores =
            outside.zip(&*deviations.weights).map(|(outside, weight)| outside * weight).enumerate();
        let (at, score) =
            scores.filter(|own| own.1 > tested.element_limit).max_by(|a, b| a.1.total_cmp(&b.1))?;
        let position = self.question.graph[self.question.results[index]].position(at);
        let region = position.into_iter().map(|along| along..along + 1).collect();
        Some(Test { statistic: Statistic::Element, region, score, limit: tested.element_limit })
    }

    fn cost_of_spans(&self, indices: &[usize]) -> usize {
        let graph = &self.question.graph;
        let needed = graph.ancestors(indices.iter().map(|&index| self.question.results[index]));
        let terms = |id: NodeId| graph[id].len() * terms_of(graph, id).unwrap_or(0);
        needed.into_iter().map(|id| graph[id].len() + terms(id) / TERMS_PER_OPERATION).sum()
    }

    /// Notes how the result at `index` compares with `spans`. Gives the element with the largest of
    /// the `scores` among those that the spans exclude.
    fn hold_to_profile(
        &self,
        index: usize,
        spans: &[Span],
        scores: Option<&Buffer<f32>>,
        evidence: &mut Evidence,
    ) -> Option<usize> {
        let (values, exact) = (self.given[index].data.rounded::<f64>(), &self.exact[index]);
        let errors =
            spans.iter().map(|span| if span.is_bounded() { span.error } else { f64::INFINITY });
        let reaches = spans.iter().zip(exact.iter()).map(|(&span, &exact)| reach(span, exact));
        let sizes = exact.iter().map(|exact| exact.mid.abs()).filter(|size| size.is_finite());
        evidence.is_bound_known = true;
        evidence.allowed_error = errors.fold(0.0, f64::max);
        evidence.is_out_of_reach =
            reaches.fold(0.0, f64::max) > sizes.fold(f32::MIN_POSITIVE.into(), f64::max);
        let score = |&at: &usize| scores.map_or(0, |scores| scores[at].abs().to_bits());
        (0..values.len())
            .rev()
            .filter(|&at| excludes(spans[at], exact[at], values[at]))
            .inspect(|_| evidence.impossible_elements += 1)
            .max_by_key(score)
    }
}
