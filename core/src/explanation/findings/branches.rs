//! ReLUs, maxima and comparisons that went the other way, or stood exactly on their kink.

use std::panic::Location;

use super::finding::{Finding, FindingKind};
use super::replay::{Replay, Value};
use super::trail::Trails;
use crate::bounds::Kink;
use crate::graph::{Elementwise, NodeId, Op, Pass, Place};
use crate::numbers::ball::{Ball, down, up};
use crate::numbers::figure::nearest;
use crate::support::order::Map;

/// What an operation shares with its derivative, and with the rest of its built-in.
type Site<'a> = (&'a str, &'static Location<'static>, Option<usize>);

fn site(place: &Place) -> Site<'_> {
    (&place.layer, place.location, place.within.map(|_| place.call))
}

/// The elements of one site that took another branch.
struct Flips {
    count: usize,
    example: (NodeId, usize),
    are_certain: bool,
}

pub(super) fn find(replay: &Replay, trails: &Trails) -> Vec<Finding> {
    let graph = replay.graph;
    // A built-in with an exponential, such as the sigmoid, branches only between equal formulas.
    let smooth: Map<Site, ()> = (graph.nodes.iter())
        .filter(|node| matches!(node.op, Op::Map(Elementwise::Exp)) && node.place.within.is_some())
        .map(|node| (site(&node.place), ()))
        .collect();
    // The backward pass only repeats the choices of the forward pass.
    let choices = replay.nodes.iter().filter(|&&id| {
        graph[id].place.pass != Pass::Backward && smooth.get(&site(&graph[id].place)).is_none()
    });
    let (mut sites, mut all) = (Map::default(), Vec::<Flips>::new());
    for flips in choices.filter_map(|&id| flips(replay, id)) {
        let at = *sites.entry(site(&graph[flips.example.0].place), || all.len());
        if let Some(known) = all.get_mut(at) {
            known.count += flips.count;
            known.are_certain &= flips.are_certain;
        } else {
            all.push(flips);
        }
    }
    let mut findings: Vec<Finding> = all.iter().map(|flips| describe(replay, flips)).collect();
    for &((_, id), ref culprit) in trails.iter().filter(|(key, _)| key.0 == FindingKind::Branch) {
        let Some(&index) = sites.get(&site(&graph[id].place)) else { continue };
        let finding = &mut findings[index];
        for key in &culprit.affects {
            if let Err(place) =
                finding.affects.binary_search_by(|own| own.as_str().cmp(key.as_ref()))
            {
                finding.affects.insert(place, (*key).into());
            }
        }
        finding.is_alarming |= culprit.is_alarming;
    }
    findings
}

/// The two numbers that element `index` of a choice compares, with their enclosures.
fn sides(replay: &Replay, id: NodeId, index: usize) -> [(Value, Ball); 2] {
    let zero = (Value { computed: 0.0, exact: 0.0 }, Ball::default());
    let side = |&arg: &NodeId| (replay.at((arg, index)), replay.of(arg).balls[index]);
    [0, 1].map(|k| replay.graph[id].args.get(k).map_or(zero, side))
}

fn flips(replay: &Replay, id: NodeId) -> Option<Flips> {
    let Op::Map(op) = replay.graph[id].op else { return None };
    let tells_ties_apart = match op {
        Elementwise::Max | Elementwise::Abs => true,
        Elementwise::Relu | Elementwise::Greater => false,
        _ => return None,
    };
    let mut found: Option<Flips> = None;
    for index in 0..replay.graph[id].len() {
        let [(a, a_ball), (b, b_ball)] = sides(replay, id, index);
        let (Some(computed), Some(exact)) =
            (a.computed.partial_cmp(&b.computed), a.exact.partial_cmp(&b.exact))
        else {
            continue;
        };
        if computed.is_gt() != exact.is_gt() || (tells_ties_apart && computed != exact) {
            let reach = up::add(a_ball.rad, b_ball.rad);
            let flips =
                found.get_or_insert(Flips { count: 0, example: (id, index), are_certain: true });
            flips.count += 1;
            flips.are_certain &= reach == 0.0 || down::distance(a.exact, b.exact) > reach;
        }
    }
    found
}

fn describe(replay: &Replay, flips: &Flips) -> Finding {
    let (id, index) = flips.example;
    let mut finding = Finding::at(FindingKind::Branch, &replay.graph[id], flips.count, index);
    let [(a, _), (b, _)] = sides(replay, id, index);
    let compared = match replay.graph[id].args.len() {
        1 => "its argument",
        _ => "the difference of its arguments",
    };
    finding.is_certain = flips.are_certain;
    finding.summary = format!(
        "The {} took another branch than exact arithmetic does, in {}: {compared} should be {}, \
         and was {}.",
        finding.operation,
        finding.elements(),
        nearest(a.exact - b.exact),
        nearest(a.computed - b.computed),
    );
    finding
}

pub(super) fn kinks(kinks: &[Kink]) -> impl Iterator<Item = Finding> {
    kinks.iter().filter(|kink| kink.hit > 0).map(|kink| {
        let mut finding = Finding::new(FindingKind::Kink, kink.hit);
        finding.operation = kink.place.within.unwrap_or("a ReLU, abs or maximum").into();
        (finding.place, finding.is_certain) = (Some(kink.place.clone()), true);
        finding.summary = format!(
            "A kink or a tie was hit exactly, in {}. No derivative exists there, so the gradients \
             follow PyTorch's convention, even where the whole function is smooth.",
            finding.elements(),
        );
        finding
    })
}
