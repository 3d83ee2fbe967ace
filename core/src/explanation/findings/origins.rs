//! Counts and describes the underflows and cancellations that trails led to.

use super::finding::{Finding, FindingKind};
use super::replay::Replay;
use super::trail::{Culprit, Trails};
use crate::execution::Values;
use crate::graph::{Elementwise, NodeId, Op};
use crate::numbers::data::Buffer;
use crate::numbers::figure::nearest;
use crate::support::error::Result;
use crate::support::limits::check_memory;

pub(super) fn find(replay: &Replay, trails: &Trails) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    for &((kind, id), ref culprit) in trails.iter() {
        let mut finding = match kind {
            FindingKind::Underflow => underflow(replay, id, culprit),
            FindingKind::Cancellation => cancellation(replay, id, culprit)?,
            _ => continue,
        };
        finding.affects = culprit.affects.iter().map(|&key| key.into()).collect();
        finding.is_alarming = culprit.is_alarming;
        findings.push(finding);
    }
    Ok(findings)
}

fn underflow(replay: &Replay, id: NodeId, culprit: &Culprit) -> Finding {
    let (least, notable) = (replay.min_normal(id), replay.digits[id].notable());
    let values = replay.of(id).values();
    let count = values.filter(|x| x.exact.abs() < least && x.relative_error() >= notable).count();
    let mut finding =
        Finding::at(FindingKind::Underflow, &replay.graph[id], count.max(1), culprit.index);
    let value = replay.at((id, culprit.index));
    finding.summary = format!(
        "Values below {} lost their digits in {}, in {}: {} became {}.",
        nearest(least),
        finding.subject(),
        finding.elements(),
        nearest(value.exact),
        nearest(value.computed),
    );
    finding
}

fn cancellation(replay: &Replay, id: NodeId, culprit: &Culprit) -> Result<Finding> {
    let (masses, digits) = (masses(replay, id)?, replay.digits[id]);
    let cancelled = replay.of(id).values().zip(&*masses).filter(|&(x, &mass)| {
        mass >= digits.cancelling() * x.exact.abs() && x.relative_error() >= digits.notable()
    });
    let count = cancelled.count().max(1);
    let mut finding =
        Finding::at(FindingKind::Cancellation, &replay.graph[id], count, culprit.index);
    let value = replay.at((id, culprit.index));
    finding.summary = format!(
        "Terms cancelled in {}, in {}: terms of size {} should leave {}, and left {}.",
        finding.subject(),
        finding.elements(),
        nearest(masses[culprit.index]),
        nearest(value.exact),
        nearest(value.computed),
    );
    Ok(finding)
}

/// For each element of the sum `id`, the sum of its terms' sizes.
fn masses(replay: &Replay, id: NodeId) -> Result<Buffer<f64>> {
    let graph = replay.graph;
    let elements: usize = graph.operands(id).chain([id]).map(|own| graph[own].len()).sum();
    check_memory(replay.memory + (elements * size_of::<f64>()) as u64)?;
    let size = |arg| Buffer::mapped(&replay.of(arg).balls, |ball| ball.mid.abs());
    let sizes: Vec<Buffer<f64>> = graph.operands(id).map(size).collect();
    let sizes: Vec<&[f64]> = sizes.iter().map(|own| &own[..]).collect();
    match graph[id].op {
        Op::Map(Elementwise::Ln) => Ok(Buffer::collect(graph[id].len(), std::iter::repeat(1.0))),
        Op::Map(_) => {
            Ok(Buffer::collect(graph[id].len(), sizes[0].iter().zip(sizes[1]).map(|(a, b)| a + b)))
        }
        _ => replay.run.apply(&Values::<f64>::default(), id, &sizes),
    }
}
