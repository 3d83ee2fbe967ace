//! Follows the error of a result back to where it began, always by its largest part.

use std::collections::HashMap;

use super::damage::Damage;
use super::finding::FindingKind;
use super::link::{Link, link};
use super::replay::{Replay, share};
use crate::execution::Position;
use crate::graph::{Elementwise, NodeId, Op, Pass};
use crate::support::order::Map;

/// By this factor an operation must raise the relative error, to be named.
const JUMP: f64 = 16.0;
/// One unit on the other branch moves a gradient by its whole share of the batch, which is no
/// fault of the model. So a branch is alarming only if it costs a result this much of itself.
const ALARMING_BRANCH: f64 = 0.5;

/// What the trails found at one node.
#[derive(Default)]
pub(super) struct Culprit<'a> {
    /// The element on the worst trail, and how much of a result was lost by it.
    pub index: usize,
    pub level: f64,
    pub affects: Vec<&'a str>,
    pub is_alarming: bool,
}

pub(super) type Trails<'a> = Map<(FindingKind, NodeId), Culprit<'a>>;

pub(super) fn follow<'a>(replay: &Replay, damage: &[Damage<'a>]) -> Trails<'a> {
    let mut walker = Walker { replay, links: HashMap::new(), scales: Map::default() };
    let mut trails = Trails::default();
    for own in damage.iter().filter(|own| !own.is_explained) {
        for &index in &own.worst {
            for (kind, (id, index), level) in walker.walk(own, index) {
                let culprit = trails.entry((kind, id), Culprit::default);
                if level > culprit.level {
                    (culprit.index, culprit.level) = (index, level);
                }
                if culprit.affects.last() != Some(&own.result.key.as_str()) {
                    culprit.affects.push(own.result.key);
                }
                let is_branch = kind == FindingKind::Branch;
                let limit = if is_branch { ALARMING_BRANCH } else { own.digits.alarming() };
                culprit.is_alarming |= level >= limit && !own.is_noise;
            }
        }
    }
    trails
}

struct Walker<'a> {
    replay: &'a Replay<'a>,
    /// Trails soon merge, so each link is worked out once.
    links: HashMap<Position, Link>,
    scales: Map<NodeId, f64>,
}

impl Walker<'_> {
    /// The culprits behind one element of a result, each with the share of the result that it cost.
    fn walk(&mut self, damage: &Damage, index: usize) -> Vec<(FindingKind, Position, f64)> {
        let replay = self.replay;
        let mut here = (damage.result.node, index);
        let harm = damage.level(replay.at(here));
        // The part of the relative error that lasts all the way from here to the result.
        let mut lasting = harm;
        let mut culprits: Vec<(FindingKind, Position, f64)> = Vec::new();
        // What only exposed an earlier error of about the same size is not named.
        let mut name = |kind: Option<FindingKind>, at: Position, level: f64| {
            culprits.retain(|later| later.2 > JUMP * level);
            culprits.extend(kind.map(|kind| (kind, at, level)));
        };
        loop {
            let (value, digits) = (replay.at(here), replay.digits[here.0]);
            let own = harm.min(value.relative_error());
            lasting = lasting.min(own);
            // The gradient that an update starts from is a result of its own.
            if damage.result.updates().is_some() && replay.graph[here.0].place.pass != Pass::Update
            {
                name(None, here, own);
                return culprits;
            }
            let link = *self.links.entry(here).or_insert_with(|| link(replay, here));
            let mut cancels = false;
            if link.mass >= digits.cancelling() * value.exact.abs()
                && link.mass > 0.0
                && value.computed.is_finite()
            {
                let before = link.from.map_or(digits.unit(), |x| replay.at(x).relative_error());
                // An element that happens to be near 0 has a large relative error that means
                // nothing. So the error must last, or be large for the tensor as a whole.
                let whole = self.share_of_tensor(here).min(harm);
                let whole_before = link.from.map_or(0.0, |from| self.share_of_tensor(from));
                let level = [(lasting, before), (whole, whole_before)]
                    .into_iter()
                    .filter(|&(after, before)| after >= digits.notable().max(JUMP * before))
                    .fold(0.0, |most, (after, _)| after.max(most));
                cancels = level > 0.0;
                if cancels {
                    name(Some(FindingKind::Cancellation), here, level);
                }
            }
            match link.from {
                Some(from) => here = from,
                None if cancels => return culprits,
                None => {
                    let kind = origin(replay, here).filter(|_| own >= digits.notable());
                    name(kind, here, own);
                    return culprits;
                }
            }
        }
    }

    fn share_of_tensor(&mut self, element: Position) -> f64 {
        let scale = self.scales.entry(element.0, || self.replay.of(element.0).scale());
        share(self.replay.at(element).error(), *scale)
    }
}

/// What kind of event it was, if an error began at `here` other than by plain rounding.
fn origin(replay: &Replay, here: Position) -> Option<FindingKind> {
    let (node, value) = (&replay.graph[here.0], replay.at(here));
    let is_tiny = |x: f64| x != 0.0 && x.abs() < replay.min_normal(here.0);
    let flushes = node.format.is_some_and(|format| format.flushes_operands());
    let mut operands = replay.run.operand_elements(here.0, here.1).into_iter();
    if !value.computed.is_finite() || value.is_clipped_by(node) {
        None
    } else if matches!(node.op, Op::Map(Elementwise::Greater)) {
        Some(FindingKind::Branch)
    } else if is_tiny(value.exact) || (flushes && operands.any(|x| is_tiny(replay.at(x).computed)))
    {
        Some(FindingKind::Underflow)
    } else {
        None
    }
}
