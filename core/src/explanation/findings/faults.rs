//! Overflows, NaNs and divisions by zero: where they began, and which results they reached.

use super::damage::Damage;
use super::finding::{Finding, FindingKind};
use super::marks::Marks;
use super::replay::{Replay, Value};
use crate::execution::Position;
use crate::graph::{Elementwise, Node, NodeId, Op, Pass};
use crate::numbers::data::Buffer;
use crate::numbers::figure::nearest;
use crate::support::error::Result;
use crate::support::limits::check_memory;

/// The elements of one node at which one kind of fault began.
struct Origin {
    kind: FindingKind,
    node: NodeId,
    elements: Vec<usize>,
}

pub(super) fn find(replay: &Replay, damage: &[Damage]) -> Result<Vec<Finding>> {
    let mut origins = Vec::new();
    for &id in &replay.nodes {
        origins.extend(origins_at(replay, id)?);
    }
    let mut findings = Vec::new();
    for origins in origins.chunks(u64::BITS as usize) {
        let marks = spread(replay, origins)?;
        // The marks on each result, and those on its elements that are wrong.
        let seen: Vec<[u64; 3]> = damage.iter().map(|own| marks_on(replay, own, &marks)).collect();
        for (bit, origin) in origins.iter().enumerate() {
            let has = |marks: u64| marks >> bit & 1 == 1;
            // On the side of a selection that was not chosen, it is no fault.
            if !seen.iter().any(|[reached, ..]| has(*reached)) {
                continue;
            }
            let in_update = replay.graph[origin.node].place.pass == Pass::Update;
            let harmed = damage.iter().zip(&seen).filter(|(own, [_, wrong, not_finite])| {
                has(*not_finite) || (has(*wrong) && (in_update || own.result.updates().is_none()))
            });
            let affects = harmed.map(|(own, _)| own.result.key.into()).collect();
            let looks_finite = !seen.iter().any(|[.., not_finite]| has(*not_finite));
            findings.push(describe(replay, origin, affects, looks_finite));
        }
    }
    Ok(findings)
}

fn is_faulty(node: &Node, value: Value) -> bool {
    value.is_clipped_by(node) || !value.computed.is_finite()
}

fn origins_at(replay: &Replay, id: NodeId) -> Result<Vec<Origin>> {
    let (graph, node, pair) = (replay.graph, &replay.graph[id], replay.of(id));
    let copies =
        !node.args.is_empty() && !matches!(node.op, Op::Map(_) | Op::StandIn(_)) && !node.adds();
    if copies || (pair.is_finite() && !node.format.is_some_and(|format| format.saturates())) {
        return Ok(Vec::new());
    }
    // Bit 0: an operand is at fault already. Bit 1: one is infinite, which a mask is exactly.
    let flags = |arg: NodeId| {
        let flag = |x: Value| {
            u64::from(x.computed.is_nan() || x.is_clipped_by(&graph[arg]))
                | u64::from(x.computed.is_infinite()) << 1
                | u64::from(x.computed.is_infinite() && x.computed != x.exact)
        };
        Buffer::collect(graph[arg].len(), replay.of(arg).values().map(flag))
    };
    let operands: Vec<Buffer<u64>> = graph.operands(id).map(flags).collect();
    let behind =
        replay.run.apply(&Marks, id, &operands.iter().map(|x| &x[..]).collect::<Vec<_>>())?;

    let mut origins: Vec<Origin> = Vec::new();
    for (index, value) in pair.values().enumerate().filter(|&(_, x)| is_faulty(node, x)) {
        let kind = match behind[index] {
            0 => kind_of(replay, (id, index)),
            // As ∞ − ∞ and 0 · ∞ do, where the infinities are exact.
            2 if value.computed.is_nan() => Some(FindingKind::NaN),
            _ => None,
        };
        let Some(kind) = kind else { continue };
        match origins.iter_mut().find(|origin| origin.kind == kind) {
            Some(origin) => origin.elements.push(index),
            None => origins.push(Origin { kind, node: id, elements: vec![index] }),
        }
    }
    Ok(origins)
}

/// Why an element whose operands are finite is not; `None` for a stored infinity.
fn kind_of(replay: &Replay, (id, index): Position) -> Option<FindingKind> {
    let (node, value) = (&replay.graph[id], replay.at((id, index)));
    let last = || replay.at((node.args[node.args.len() - 1], index));
    let pole = node.pole();
    Some(match node.op {
        _ if node.args.is_empty() && value.exact.is_infinite() => return None,
        _ if node.args.is_empty() && value.exact.is_nan() => FindingKind::NaN,
        _ if pole.is_some() && Some(last().computed) == pole => {
            if node.place.pass == Pass::Backward && last().exact == 0.0 {
                FindingKind::SingularDerivative
            } else {
                FindingKind::DivisionByZero
            }
        }
        Op::Map(op) if last().computed < op.least() => FindingKind::NaN,
        // A sum overflows both ways to NaN, and a format with no infinity does so at once.
        _ => FindingKind::Overflow,
    })
}

/// For each node, which of `origins` each element depends on; `None` if no element depends on any.
fn spread(replay: &Replay, origins: &[Origin]) -> Result<Vec<Option<Buffer<u64>>>> {
    let graph = replay.graph;
    let elements: usize = replay.nodes.iter().map(|&id| graph[id].len()).sum();
    check_memory(replay.memory + (elements * size_of::<u64>()) as u64)?;
    let unmarked = |id: NodeId| Buffer::collect(graph[id].len(), std::iter::repeat(0_u64));
    let mut marks: Vec<Option<Buffer<u64>>> = graph.nodes.iter().map(|_| None).collect();
    let mut origins = origins.iter().enumerate().peekable();
    for &id in &replay.nodes {
        if graph.operands(id).any(|arg| marks[arg].is_some()) {
            let blanks: Vec<Option<Buffer<u64>>> =
                graph.operands(id).map(|arg| marks[arg].is_none().then(|| unmarked(arg))).collect();
            let args: Vec<&[u64]> = (graph.operands(id).zip(&blanks))
                .filter_map(|(arg, blank)| marks[arg].as_deref().or(blank.as_deref()))
                .collect();
            let own = if matches!(graph[id].op, Op::Map(Elementwise::Select)) {
                let conditions = replay.of(graph[id].args[0]).values().enumerate();
                let chosen = |(i, x): (usize, Value)| {
                    args[0][i] | args[if x.computed > 0.5 { 1 } else { 2 }][i]
                };
                Buffer::collect(graph[id].len(), conditions.map(chosen))
            } else {
                replay.run.apply(&Marks, id, &args)?
            };
            marks[id] = Some(own).filter(|own| own.iter().any(|&mark| mark != 0));
        }
        while let Some((bit, origin)) = origins.next_if(|(_, origin)| origin.node == id) {
            let own = marks[id].get_or_insert_with(|| unmarked(id));
            origin.elements.iter().for_each(|&index| own[index] |= 1 << bit);
        }
    }
    Ok(marks)
}

/// The marks on all elements of a result, on those that are wrong, and on those that are not finite.
fn marks_on(replay: &Replay, own: &Damage, marks: &[Option<Buffer<u64>>]) -> [u64; 3] {
    let mut seen = [0; 3];
    let marks = marks[own.result.node].as_deref().unwrap_or_default();
    for (&mark, value) in marks.iter().zip(replay.of(own.result.node).values()) {
        let is_wrong = own.level(value) >= own.digits.notable() && !own.is_explained;
        for (seen, counts) in seen.iter_mut().zip([true, is_wrong, !value.computed.is_finite()]) {
            *seen |= if counts { mark } else { 0 };
        }
    }
    seen
}

fn describe(replay: &Replay, origin: &Origin, affects: Vec<String>, looks_finite: bool) -> Finding {
    let (node, first) = (&replay.graph[origin.node], origin.elements[0]);
    let mut finding = Finding::at(origin.kind, node, origin.elements.len(), first);
    if origin.kind == FindingKind::SingularDerivative && divides_by_a_root(replay, origin.node) {
        finding.operation = "square root".into();
    }
    let (operation, elements) = (finding.subject(), finding.elements());
    let value = replay.at((origin.node, first));
    let event = match origin.kind {
        FindingKind::Overflow => format!(
            "The format's range was exceeded in {operation}, in {elements}: {} became {}.",
            nearest(value.exact),
            nearest(value.computed),
        ),
        FindingKind::NaN if node.is_stored() => format!("{operation} holds NaN in {elements}."),
        FindingKind::NaN => format!("The result of {operation} is NaN in {elements}."),
        FindingKind::SingularDerivative => {
            format!("A derivative is infinite at 0, in {operation}, in {elements}.")
        }
        _ if node.args.len() > 1 => format!("The computed divisor is 0 in {elements}."),
        _ => format!("The computed argument of {operation} makes it infinite in {elements}."),
    };
    let outcome = match (affects.is_empty(), looks_finite) {
        (true, _) => " No result was harmed.",
        (false, true) => " The results look finite, but are wrong.",
        (false, false) => "",
    };
    finding.summary = event + outcome;
    (finding.is_alarming, finding.is_certain) = (!affects.is_empty(), true);
    finding.affects = affects;
    finding
}

/// Whether `id` is the derivative of a square root: g / (y + y).
fn divides_by_a_root(replay: &Replay, id: NodeId) -> bool {
    let graph = replay.graph;
    let [_, divisor] = graph[id].args[..] else { return false };
    let mut node = &graph[divisor];
    while node.place.pass == Pass::Backward && !node.args.is_empty() {
        node = &graph[node.args[0]];
    }
    matches!(node.op, Op::Map(Elementwise::Sqrt)) && node.place.location == graph[id].place.location
}
