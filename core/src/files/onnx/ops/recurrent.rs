//! Recurrent layers, written out step by step.

use super::Takes::{self, Int, Only, Word, Words};
use super::sequence::{stack, unstack};
use super::{Call, Operator, Outcome, Value, ops};
use crate::graph::Elementwise::Relu;
use crate::graph::Var;
use crate::models::nn::activation::sigmoid;
use crate::models::nn::cell::{Activate, Cell, USUAL_ACTIVATIONS, tanh};

macro_rules! layer_and {
    ($($more:expr),*) => {&[
        Words("activations", &["Sigmoid", "Tanh", "Relu"]),
        Word("direction", &["forward", "reverse", "bidirectional"]),
        Int("hidden_size"),
        Int("layout"),
        $($more),*
    ] as &[Takes]};
}

pub(super) const OPERATORS: &[Operator] = &[
    ops("RNN", [6, 2], |c| layer(c, &RNN)).with(layer_and!()),
    ops("GRU", [6, 2], |c| layer(c, &GRU)).with(layer_and!(Int("linear_before_reset"))),
    ops("LSTM", [8, 3], |c| layer(c, &LSTM)).with(layer_and!(Only("input_forget", 0))),
];

struct Kind {
    gates: usize,
    /// The hidden state, and then any other.
    states: usize,
    activations: &'static [Activate],
    step: fn(&Cell, Var, &[Var]) -> Vec<Var>,
}

const RNN: Kind = Kind { gates: 1, states: 1, activations: &[tanh], step: |c, x, s| c.plain(x, s) };
const GRU: Kind =
    Kind { gates: 3, states: 1, activations: &[sigmoid, tanh], step: |c, x, s| c.gru(x, s) };
const LSTM: Kind =
    Kind { gates: 4, states: 2, activations: &USUAL_ACTIVATIONS, step: |c, x, s| c.lstm(x, s) };

fn activation(name: &str) -> Activate {
    match name {
        "Sigmoid" => sigmoid,
        "Relu" => |x| x.apply(Relu),
        _ => tanh,
    }
}

fn layer(call: &Call, kind: &Kind) -> Outcome<Vec<Value>> {
    let is_by_batch = call.flag("layout");
    let swapped = |x: &Value| if is_by_batch { x.permute(&[1, 0, 2]) } else { Ok(x.clone()) };
    let (x, recurrent) = (swapped(call.input(0)?)?, call.input(2)?);
    let (&[steps, batch, features], &[_, _, width], false) =
        (&x.dims[..], &recurrent.dims[..], x.is_empty() || recurrent.is_empty())
    else {
        return Err(format!(
            "shapes {:?} and {:?} must each have 3 axes, and elements",
            x.dims, recurrent.dims
        ));
    };
    if call.int("hidden_size").is_some_and(|own| own != width as i64) {
        return Err(format!("`hidden_size` does not fit weights of shape {:?}", recurrent.dims));
    }
    let backwards: &[bool] = match call.text("direction") {
        Some("bidirectional") => &[false, true],
        Some("reverse") => &[true],
        _ => &[false],
    };
    let (rows, each) = (kind.gates * width, kind.activations.len());
    let activations = match call.words("activations") {
        Some(own) => own.iter().map(|name| activation(name)).collect(),
        None => kind.activations.repeat(backwards.len()),
    };
    if activations.len() < each * backwards.len() {
        return Err(format!("it needs {each} activations for each direction"));
    }
    let lengths = lengths(call, steps, batch)?;

    let (mut outputs, mut finals) = (Vec::new(), vec![Vec::new(); kind.states]);
    for (direction, &is_backward) in backwards.iter().enumerate() {
        let own = |given: &Value, dims: &[usize]| {
            x.expect_like(given)?;
            if given.dims != [&[backwards.len()], dims].concat() {
                return Err(format!(
                    "shape {:?} does not hold {dims:?} for each direction",
                    given.dims
                ));
            }
            given.span(0, direction, 1, 1)?.reshape(dims)?.float()
        };
        let optional =
            |index, dims: &[usize]| call.optional(index).map(|given| own(given, dims)).transpose();
        let biases = optional(3, &[2 * rows])?;
        let cell = Cell {
            width,
            weights: own(recurrent, &[rows, width])?,
            bias: biases.map(|both| both.slice(0, rows..2 * rows)),
            order: &[0, 1, 2, 3],
            peepholes: optional(7, &[3 * width])?,
            activations: &activations[direction * each..],
            resets_late: call.flag("linear_before_reset"),
        };
        let shares = x.float()?.project(own(call.input(1)?, &[rows, features])?, true);
        let shares =
            unstack(&x.like(biases.map_or(shares, |both| shares + both.slice(0, 0..rows)))?, 0)?;
        let first = |k: usize| match call.optional(5 + k) {
            Some(given) => own(&swapped(given)?, &[batch, width]),
            None => Ok(Var::constant(0.0).broadcast(&[batch, width])),
        };
        let mut state = (0..kind.states).map(first).collect::<Outcome<Vec<_>>>()?;

        let mut hidden = shares.clone();
        for step in (0..steps).map(|at| if is_backward { steps - 1 - at } else { at }) {
            let next = (kind.step)(&cell, shares[step].float()?, &state);
            let mut next = next
                .into_iter()
                .map(|own| x.like(own)?.kept().float())
                .collect::<Outcome<Vec<_>>>()?;
            let mut output = next[0];
            // A sequence that has ended keeps its state, and gives zeros.
            if lengths.iter().any(|&length| length <= step) {
                let goes_on = Value::truths(&[batch, 1], |row| step < lengths[row])?.var()?;
                next.iter_mut()
                    .zip(&state)
                    .for_each(|(new, &old)| *new = goes_on.select(*new, old));
                output = goes_on.select(output, 0.0);
            }
            (hidden[step], state) = (x.like(output)?, next);
        }
        outputs.push(stack(&hidden, 0)?);
        for (all, own) in finals.iter_mut().zip(state) {
            all.push(x.like(own)?);
        }
    }
    let y = stack(&outputs, 1)?;
    let y = if is_by_batch { y.permute(&[2, 0, 1, 3]) } else { Ok(y) };
    let finals = finals.iter().map(|all| swapped(&stack(all, 0)?));
    [y].into_iter().chain(finals).map(|own| x.by_own_formula(own?.float()?)).collect()
}

/// The length of each sequence of the batch, if they are given.
fn lengths(call: &Call, steps: usize, batch: usize) -> Outcome<Vec<usize>> {
    let Some(given) = call.optional(4) else { return Ok(Vec::new()) };
    let fitting =
        |&length: &i64| usize::try_from(length).ok().filter(|own| (1..=steps).contains(own));
    let all: Option<Vec<usize>> = given.reshape(&[batch])?.ints()?.iter().map(fitting).collect();
    all.ok_or_else(|| format!("the length of each sequence must be from 1 to {steps}"))
}
