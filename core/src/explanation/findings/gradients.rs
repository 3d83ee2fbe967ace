//! Gradients that are only noise, or point the wrong way.

use super::damage::Damage;
use super::finding::{Finding, FindingKind};
use super::replay::{Replay, Value};
use super::step_results::Outcome;
use crate::bounds::Status;
use crate::graph::{Elementwise, Node, Op};
use crate::numbers::ball::Known;
use crate::numbers::figure::nearest;
use crate::support::key::Role;
use crate::support::order::Map;
use crate::support::text::quoted;

/// A wrong sign is alarming if it comes with an error of this share of the largest gradient.
const ALARMING_SIGN: f64 = 0.5;

pub(super) fn find(replay: &Replay, damage: &[Damage], results: &[Outcome]) -> Vec<Finding> {
    let updated: Map<&str, &Outcome> =
        results.iter().filter_map(|own| Some((own.key.name_as(Role::Updated)?, own))).collect();
    let finding = |own: &Damage| {
        let name = own.result.gradient_of()?;
        let is_swamped = own.error.is_finite()
            && own.error > own.scale
            && own.result.bounded.magnitude() > own.scale;
        let mut finding = if own.is_noise || is_swamped {
            noise(replay, own, name, updated.get(name).copied())?
        } else {
            wrong_signs(replay, own, name)?
        };
        finding.operation = own.result.key.into();
        finding.affects.insert(0, own.result.key.into());
        Some(finding)
    };
    damage.iter().filter_map(finding).collect()
}

/// The node that made a gradient. The cast that stores it may belong to the optimizer.
fn maker<'a>(replay: &Replay<'a>, own: &Damage) -> &'a Node {
    let mut node = &replay.graph[own.result.node];
    while matches!(node.op, Op::Map(Elementwise::Cast(_))) {
        node = &replay.graph[node.args[0]];
    }
    node
}

fn noise(replay: &Replay, own: &Damage, name: &str, updated: Option<&Outcome>) -> Option<Finding> {
    let (node, gradient) = (maker(replay, own), own.result.bounded);
    // A computed 0 is noise only to a running bound, which speaks of unluckier roundings too.
    if gradient.magnitude() == 0.0 && gradient.status() == Status::Tight {
        return None;
    }
    let mut finding = Finding::at(FindingKind::NoiseGradient, node, node.len(), 0);
    let farthest = (replay.of(own.result.node).balls.iter())
        .map(|ball| ball.high(Known::NOTHING).max(-ball.low(Known::NOTHING)));
    finding.is_certain = farthest.into_iter().all(|exact| 2.0 * exact < gradient.magnitude());
    (finding.element, finding.is_alarming) = (None, !own.is_noise);
    let exact = if own.is_noise { "0".into() } else { format!("at most {}", nearest(own.scale)) };
    let computed = match gradient.magnitude() {
        0.0 => "is so only by luck".into(),
        largest => format!("was up to {}", nearest(largest)),
    };
    finding.summary = format!(
        "The gradient of {} is only noise, and its sign is undetermined: it should be {exact}, and \
         {computed}.",
        quoted(name),
    );
    if let Some(updated) = updated.filter(|updated| updated.bounded.error() > 0.0) {
        finding.affects.push(updated.key.into());
        finding.summary += " Optimizers such as Adam magnify it.";
    }
    Some(finding)
}

fn wrong_signs(replay: &Replay, own: &Damage, name: &str) -> Option<Finding> {
    let pair = replay.of(own.result.node);
    let is_wrong = |x: &Value| {
        x.computed.is_finite()
            && ((x.computed > 0.0 && x.exact < 0.0) || (x.computed < 0.0 && x.exact > 0.0))
    };
    let wrong = || pair.values().enumerate().filter(|(_, x)| is_wrong(x));
    let (index, worst) = wrong().max_by(|a, b| a.1.error().total_cmp(&b.1.error()))?;
    let node = maker(replay, own);
    let mut finding = Finding::at(FindingKind::WrongSign, node, wrong().count(), index);
    finding.is_certain = wrong().all(|(index, x)| x.exact.abs() > pair.balls[index].rad);
    finding.is_alarming = own.level(worst) >= ALARMING_SIGN;
    finding.summary = format!(
        "The gradient of {} has the wrong sign in {}: it should be {}, and was {}. Its largest \
         element is {}.",
        quoted(name),
        finding.elements(),
        nearest(worst.exact),
        nearest(worst.computed),
        nearest(own.scale),
    );
    Some(finding)
}
