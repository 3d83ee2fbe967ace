//! Follows the error of a result back to where it began, always by its largest part.

use std::collections::{BTreeMap, HashMap};

use super::damage::Damage;
use super::digits::grid;
use super::faults::is_clipped;
use super::finding::FindingKind;
use super::replay::{Element, Replay, Value, gap, share};
use crate::ball::power_of_two;
use crate::graph::{Elementwise, NodeId, Op, Pass, Reduction};
use crate::primitive::{Rule, WithRule, dispatch};
use crate::scalar::Engine;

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

pub(super) type Trails<'a> = BTreeMap<(FindingKind, NodeId), Culprit<'a>>;

pub(super) fn follow<'a>(replay: &Replay, damage: &[Damage<'a>]) -> Trails<'a> {
    let mut walker = Walker { replay, links: HashMap::new(), scales: HashMap::new() };
    let mut trails = Trails::new();
    for own in damage.iter().filter(|own| !own.is_explained) {
        for &index in &own.worst {
            for (kind, (id, index), level) in walker.walk(own, index) {
                let culprit = trails.entry((kind, id)).or_default();
                if level > culprit.level {
                    (culprit.index, culprit.level) = (index, level);
                }
                if culprit.affects.last() != Some(&own.result.key) {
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

/// Where most of an element's error comes from.
#[derive(Clone, Copy, Default)]
struct Link {
    /// `None` if it is the operation's own rounding.
    from: Option<Element>,
    /// For a sum, the sum of its terms' sizes.
    mass: f64,
}

struct Walker<'a> {
    replay: &'a Replay<'a>,
    /// Trails soon merge, so each link is worked out once.
    links: HashMap<Element, Link>,
    scales: HashMap<NodeId, f64>,
}

impl Walker<'_> {
    /// The culprits behind one element of a result, each with the share of the result that it cost.
    fn walk(&mut self, damage: &Damage, index: usize) -> Vec<(FindingKind, Element, f64)> {
        let replay = self.replay;
        let mut here = (damage.result.node, index);
        let harm = damage.level(replay.at(here));
        // The part of the relative error that lasts all the way from here to the result.
        let mut lasting = harm;
        let mut culprits: Vec<(FindingKind, Element, f64)> = Vec::new();
        // What only exposed an earlier error of about the same size is not named.
        let mut name = |kind: Option<FindingKind>, at: Element, level: f64| {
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

    fn share_of_tensor(&mut self, element: Element) -> f64 {
        let scale =
            self.scales.entry(element.0).or_insert_with(|| self.replay.of(element.0).scale());
        share(self.replay.at(element).error(), *scale)
    }
}

/// What kind of event it was, if an error began at `here` other than by plain rounding.
fn origin(replay: &Replay, here: Element) -> Option<FindingKind> {
    let (node, value) = (&replay.graph[here.0], replay.at(here));
    let is_tiny = |x: f64| x != 0.0 && x.abs() < min_normal(replay, here.0);
    let flushes = node.format.is_some_and(|format| format.flushes_operands());
    let mut operands = replay.run.elements_behind(here.0, here.1).into_iter();
    if !value.computed.is_finite() || is_clipped(node, value) {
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

/// The least number that the format of `id` holds with all its digits.
pub(super) fn min_normal(replay: &Replay, id: NodeId) -> f64 {
    match (replay.graph[id].format, replay.engine) {
        (Some(format), _) => format.min_normal(),
        (None, Engine::F64 | Engine::Real) => f64::MIN_POSITIVE,
        (None, engine) => {
            let grid = grid(&replay.graph[id], engine);
            grid.underflow * power_of_two(grid.precision)
        }
    }
}

/// Whether the elements of a node with this operation are sums of terms.
pub(super) fn is_sum(op: &Op) -> bool {
    matches!(
        op,
        Op::Map(Elementwise::Add | Elementwise::Sub)
            | Op::MatMul(_)
            | Op::Reduce(Reduction::Sum, _)
            | Op::Scatter
            | Op::Fold(_)
    )
}

fn link(replay: &Replay, here: Element) -> Link {
    let (node, value) = (&replay.graph[here.0], replay.at(here));
    let behind = replay.run.elements_behind(here.0, here.1);
    let operands: Vec<Value> = behind.iter().map(|&element| replay.at(element)).collect();
    // What the operation gives without rounding, and how far each operand's error moves that.
    let (unrounded, effects, mass): (f64, Vec<f64>, f64) = match node.op {
        Op::StandIn(_) => return Link::default(),
        Op::Map(Elementwise::Greater) if !value.computed.is_nan() => return Link::default(),
        Op::Map(op) => {
            let with = |is_computed: &dyn Fn(usize) -> bool| {
                let pick =
                    |(k, x): (usize, &Value)| if is_computed(k) { x.computed } else { x.exact };
                dispatch(op, Apply(operands.iter().enumerate().map(pick).collect()))
            };
            let exact = with(&|_| false);
            let effects = (0..operands.len()).map(|only| gap(with(&|k| k == only), exact));
            let mass = match op {
                Elementwise::Add | Elementwise::Sub => operands.iter().map(|x| x.exact.abs()).sum(),
                // Near 1, ln x is x − 1.
                Elementwise::Ln => 1.0,
                _ => 0.0,
            };
            (with(&|_| true), effects.collect(), mass)
        }
        Op::MatMul(_) => {
            let pairs = operands.as_chunks().0.iter();
            let effects = pairs.clone().flat_map(|[a, b]| {
                [a.computed * b.exact, a.exact * b.computed].map(|x| gap(x, a.exact * b.exact))
            });
            let mass = pairs.clone().map(|[a, b]| (a.exact * b.exact).abs()).sum();
            (pairs.map(|[a, b]| a.computed * b.computed).sum(), effects.collect(), mass)
        }
        _ if is_sum(&node.op) => (
            operands.iter().map(|x| x.computed).sum(),
            operands.iter().map(|x| x.error()).collect(),
            operands.iter().map(|x| x.exact.abs()).sum(),
        ),
        // A copy, or the largest of some.
        _ => {
            let same = operands.iter().position(|x| gap(x.computed, value.computed) == 0.0);
            return Link { from: same.map(|k| behind[k]), mass: 0.0 };
        }
    };
    let is_inherited = gap(unrounded, value.exact) > gap(value.computed, unrounded);
    let largest = (0..behind.len())
        .filter(|&k| operands[k].error() > 0.0)
        .max_by(|&a, &b| effects[a].total_cmp(&effects[b]));
    Link { from: largest.filter(|_| is_inherited).map(|k| behind[k]), mass }
}

/// A primitive in f64.
struct Apply(Vec<f64>);

impl WithRule for Apply {
    type Output = f64;

    fn run<const N: usize, R: Rule<N>>(self) -> f64 {
        R::value(std::array::from_fn(|k| &self.0[k]))
    }
}
