//! Branches, loops and the model's own functions. Each is written out, so its conditions and its
//! trip count must be known on import.

use super::Takes::{Graph, Int, Ints};
use super::sequence::{stack, unstack};
use super::{ANY, Call, ElementType, Held, Operator, Outcome, Runner, Value, general};

pub(super) const OPERATORS: &[Operator] = &[
    general("If", [1, ANY], branch).with(&[Graph("then_branch"), Graph("else_branch")]),
    general("Loop", [ANY; 2], repeat).with(&[Graph("body")]),
    general("Scan", [ANY; 2], scan).with(&[
        Graph("body"),
        Int("num_scan_inputs"),
        Ints("scan_input_axes"),
        Ints("scan_input_directions"),
        Ints("scan_output_axes"),
        Ints("scan_output_directions"),
    ]),
];

pub(in crate::files::onnx) static FUNCTION: Operator =
    general("function", [ANY; 2], |call, run| run(call.graph("body")?, call.held.into()));

fn holds(call: &Call, condition: &Held) -> Outcome<bool> {
    Ok(call.evaluated(condition.tensor()?)?.int()? != 0)
}

fn branch(call: &Call, run: Runner) -> Outcome<Vec<Held>> {
    let name = if holds(call, call.any(0)?)? { "then_branch" } else { "else_branch" };
    run(call.graph(name)?, Vec::new())
}

/// What one round hands to the next, and each of its other outputs from all rounds so far.
struct Rounds {
    state: Vec<Option<Held>>,
    collected: Vec<Vec<Value>>,
}

impl Rounds {
    /// The body has so many `outputs`, of which the first are the next state.
    fn new(state: Vec<Option<Held>>, outputs: usize) -> Outcome<Self> {
        let others = outputs.checked_sub(state.len()).ok_or("its body has too few outputs")?;
        Ok(Self { state, collected: vec![Vec::new(); others] })
    }

    fn add(&mut self, mut outputs: Vec<Held>) -> Outcome<()> {
        for (all, own) in self.collected.iter_mut().zip(outputs.split_off(self.state.len())) {
            all.push(own.tensor()?.clone());
        }
        self.state = outputs.into_iter().map(Some).collect();
        Ok(())
    }

    fn finish(self, call: &Call) -> Outcome<Vec<Held>> {
        let state = self.state.into_iter().map(|own| own.ok_or("a first value is missing".into()));
        let stacked = self.collected.into_iter().enumerate().map(|(index, mut parts)| {
            if parts.is_empty() {
                return Err("collecting outputs from no rounds is not supported".into());
            }
            if setting(call, "scan_output_directions", index) != 0 {
                parts.reverse();
            }
            stack(&parts, setting(call, "scan_output_axes", index)).map(Held::Tensor)
        });
        state.chain(stacked).collect()
    }
}

fn setting(call: &Call, name: &str, index: usize) -> i64 {
    call.ints(name).and_then(|all| all.get(index)).copied().unwrap_or(0)
}

/// The condition is the first part of the state.
fn repeat(call: &Call, run: Runner) -> Outcome<Vec<Held>> {
    let (body, truth) = (call.graph("body")?, Held::Tensor(Value::truths(&[], |_| true)?));
    let most = call.optional(0).map_or(Ok(i64::MAX), Value::int)?;
    let mut state = Vec::from_iter(call.held.iter().skip(1).cloned());
    state.resize(state.len().max(1), None);
    let is_counted = state[0].is_none();
    state[0].get_or_insert(truth);
    let mut rounds = Rounds::new(state, body.outputs.len())?;
    for round in 0..most {
        match rounds.state[0].as_ref().map(|condition| holds(call, condition)).transpose()? {
            // ONNX says that such a loop goes on, and ONNX Runtime ends it.
            Some(false) if is_counted => {
                return Err(
                    "a body that ends a loop with no condition is not supported: give the \
                            loop the condition `true`"
                        .into(),
                );
            }
            Some(false) => break,
            _ => {}
        }
        let number = Held::Tensor(Value::number(ElementType::I64, round as f64)?);
        rounds.add(run(body, [&[Some(number)], &rounds.state[..]].concat())?)?;
    }
    Ok(rounds.finish(call)?.split_off(1))
}

fn scan(call: &Call, run: Runner) -> Outcome<Vec<Held>> {
    if call.opset < 9 {
        return Err("it is not supported before opset 9: export with a later one".into());
    }
    let (body, scanned) = (call.graph("body")?, call.positive("num_scan_inputs")?);
    let carried = call.held.len().checked_sub(scanned).ok_or("it has too few inputs")?;
    let mut slices = Vec::new();
    for index in 0..scanned {
        let x = call.input(carried + index)?;
        let mut own = unstack(x, x.axis(setting(call, "scan_input_axes", index))?)?;
        if setting(call, "scan_input_directions", index) != 0 {
            own.reverse();
        }
        slices.push(own);
    }
    if slices.iter().any(|own| own.len() != slices[0].len()) {
        return Err("the inputs that it scans differ in length".into());
    }
    let mut rounds = Rounds::new(call.held[..carried].into(), body.outputs.len())?;
    for round in 0..slices[0].len() {
        let own = slices.iter().map(|all| Some(Held::Tensor(all[round].clone())));
        rounds.add(run(body, rounds.state.iter().cloned().chain(own).collect())?)?;
    }
    rounds.finish(call)
}
