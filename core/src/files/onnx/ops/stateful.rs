//! The layers of state-space models, which take a state and give the next.

use super::Takes::{Float, Int, Word};
use super::sequence::{stack, unstack};
use super::{Call, Operator, Outcome, Value, ops};
use crate::files::onnx::value::stored_number;
use crate::graph::Elementwise::Exp;
use crate::graph::Property::{Convolution, StoresBatchSums};
use crate::graph::{Constant, Var, Window};
use crate::models::nn::activation::sigmoid;
use crate::models::nn::conv::convolve;

pub(super) const OPERATORS: &[Operator] = &[
    ops("CausalConvWithState", [4, 2], causal_convolution)
        .having(&[Convolution, StoresBatchSums])
        .with(&[Word("activation", &["none", "silu", "swish"])]),
    ops("LinearAttention", [6, 2], linear_attention).with(&[
        Int("q_num_heads"),
        Int("kv_num_heads"),
        Float("scale"),
        Word("update_rule", &["linear", "gated", "delta", "gated_delta"]),
        // It only tunes a runtime's kernel.
        Int("chunk_size"),
    ]),
];

/// Input `index`, which has the shape `dims`, or else zeros like the first input.
fn state(call: &Call, index: usize, dims: &[usize]) -> Outcome<Value> {
    match call.optional(index) {
        None => Value::number(call.input(0)?.element, 0.0)?.broadcast(dims),
        Some(given) if given.dims == dims => Ok(given.clone()),
        Some(given) => {
            Err(format!("its state has shape {:?}, but {dims:?} was expected", given.dims))
        }
    }
}

/// Each channel has a kernel of its own. The state is the positions that the next call needs.
fn causal_convolution(call: &Call) -> Outcome<Vec<Value>> {
    let (x, weights) = (call.input(0)?, call.input(1)?);
    call.inputs.iter().flatten().try_for_each(|own| x.expect_like(own))?;
    let (&[batch, channels @ (1..), length], &[_, 1, taps @ (1..)]) =
        (&x.dims[..], &weights.dims[..])
    else {
        return Err(format!("weights of shape {:?} do not fit shape {:?}", weights.dims, x.dims));
    };
    let all = Value::concat(&[&state(call, 3, &[batch, channels, taps - 1])?, x], 2)?;
    let bias = call.optional(2).map(|bias| bias.reshape(&[channels])?.float()).transpose()?;
    let (kernels, window) =
        (weights.reshape(&[channels, 1, taps])?, Window { taps, ..Window::span(0, length) });
    let mut y = convolve(all.float()?, kernels.float()?, bias, &[window], channels);
    if call.text("activation").is_some_and(|own| own != "none") {
        y = x.like(y)?.kept().float()?;
        y = y * sigmoid(y);
    }
    Ok(vec![x.like(y)?, all.span(2, length, taps - 1, 1)?])
}

/// Each head keeps a matrix S. A step lets it decay, adds k·vᵀ to it, and gives qᵀ·S. Under the delta
/// rule, v is first replaced by β·(v − Sᵀk).
fn linear_attention(call: &Call) -> Outcome<Vec<Value>> {
    let (queries, rule) = (call.input(0)?, call.text("update_rule").unwrap_or("gated_delta"));
    let (query_heads, heads) = (call.positive("q_num_heads")?, call.positive("kv_num_heads")?);
    let (&[batch, steps, width], 0, false) =
        (&queries.dims[..], query_heads % heads, queries.is_empty())
    else {
        return Err(format!(
            "shape {:?} does not have {query_heads} heads that share {heads}",
            queries.dims
        ));
    };
    // Input `index` at each step, as [batch, heads, rows, features].
    let by_steps = |index: usize, heads: usize, rows: usize| {
        let x = call.input(index)?;
        let features = x.dims.last().map_or(0, |width| width / heads / rows);
        unstack(&x.reshape(&[batch, steps, heads, rows, features])?, 1)
    };
    let (q, k, v) =
        (by_steps(0, heads, query_heads / heads)?, by_steps(1, heads, 1)?, by_steps(2, heads, 1)?);
    let decays = rule.contains("gated").then(|| by_steps(4, heads, 1)).transpose()?;
    let rates = rule
        .contains("delta")
        .then(|| by_steps(5, call.input(5)?.len().div_ceil(batch * steps).clamp(1, heads), 1));
    let rates = rates.transpose()?;
    let features = width / query_heads;
    let scale = match call.float("scale").filter(|&scale| scale != 0.0) {
        Some(scale) => stored_number(scale),
        None => Var::constant(1.0 / Constant::from(features as f64).sqrt()),
    };

    let first = state(call, 3, &[batch, heads, features, v[0].dims[3]])?;
    let (mut matrix, mut outputs) = (first.float()?, Vec::new());
    for step in 0..steps {
        let (key, mut value) = (k[step].float()?, v[step].float()?);
        if let Some(decays) = &decays {
            matrix = matrix * decays[step].float()?.apply(Exp).swap_axes(2, 3);
        }
        if let Some(rates) = &rates {
            value = rates[step].float()? * (value - key.matmul(matrix, [false; 2]));
        }
        matrix = matrix + key.swap_axes(2, 3) * value;
        outputs.push(queries.like(q[step].float()?.matmul(matrix, [false; 2]) * scale)?);
    }
    let y = stack(&outputs, 1)?;
    let y = y.by_own_formula(y.float()?)?.reshape(&[batch, steps, y.len() / batch / steps])?;
    Ok(vec![y, first.by_own_formula(matrix)?])
}
