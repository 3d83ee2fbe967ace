//! Attention and rotary position embeddings.

use super::Takes::{Float, Int, Only};
use super::arithmetic::{add, mul, sub};
use super::index::gather;
use super::logic::and;
use super::pad::extend;
use super::softmax::masked_softmax;
use super::{Call, ElementType, Operator, Outcome, Value, op, ops};
use crate::files::onnx::value::stored_number;
use crate::graph::Elementwise::Tanh;
use crate::graph::Property::{Attention, RepeatsOperands, StoresBatchSums};
use crate::graph::{Constant, Var};
use crate::models::nn::softmax::softmax;

pub(super) const OPERATORS: &[Operator] = &[
    ops("Attention", [7, 4], attention)
        .having(&[Attention, StoresBatchSums, RepeatsOperands])
        .with(&[
            Int("is_causal"),
            Int("q_num_heads"),
            Int("kv_num_heads"),
            Int("qk_matmul_output_mode"),
            Float("scale"),
            Float("softcap"),
            Only("softmax_precision", 1),
        ])
        .partly_f32(),
    op("RotaryEmbedding", 4, rotary).with(&[
        Int("interleaved"),
        Int("num_heads"),
        Int("rotary_embedding_dim"),
    ]),
];

const SWAP_HEADS: &[usize] = &[0, 2, 1, 3];

/// `x` as [batch, heads, positions, features]. If it has 3 axes, an attribute counts the heads.
fn by_heads(call: &Call, x: &Value, attribute: &str) -> Outcome<Value> {
    match x.dims[..] {
        [_, _, _, _] => Ok(x.clone()),
        [batch, positions, features] => {
            let heads = call.positive(attribute)?;
            x.reshape(&[batch, positions, heads, features / heads])?.permute(SWAP_HEADS)
        }
        _ => Err(format!("shape {:?} has neither 3 axes nor 4", x.dims)),
    }
}

/// The reverse of [`by_heads`], for the first input.
fn like_input(call: &Call, y: Value) -> Outcome<Value> {
    match (&call.input(0)?.dims[..], &y.dims[..]) {
        (&[batch, positions, _], &[_, heads, _, features]) => {
            y.permute(SWAP_HEADS)?.reshape(&[batch, positions, heads * features])
        }
        _ => Ok(y),
    }
}

/// Keys or values with each head repeated, so that there is one for each of the queries' `heads`.
fn for_each_head(x: &Value, heads: usize) -> Outcome<Var> {
    let [batch, own, positions, features] = [0, 1, 2, 3].map(|axis| x.dims[axis]);
    if own == heads {
        return x.float();
    }
    let sharing = heads.checked_div(own).filter(|sharing| sharing * own == heads);
    let sharing =
        sharing.ok_or_else(|| format!("{heads} heads cannot share {own} heads of keys"))?;
    let shared = x.reshape(&[batch, own, 1, positions, features])?;
    shared
        .broadcast(&[batch, own, sharing, positions, features])?
        .reshape(&[batch, heads, positions, features])?
        .float()
}

fn attention(call: &Call) -> Outcome<Vec<Value>> {
    let queries = by_heads(call, call.input(0)?, "q_num_heads")?;
    let cached = |new, past| {
        let new = by_heads(call, call.input(new)?, "kv_num_heads")?;
        call.optional(past).map_or(Ok(new.clone()), |past| {
            Value::concat(&[&by_heads(call, past, "kv_num_heads")?, &new], 2)
        })
    };
    if call.optional(4).and(call.optional(6)).is_some() {
        return Err("it may not have both past keys and `nonpad_kv_seqlen`".into());
    }
    let (keys, values) = (cached(1, 4)?, cached(2, 5)?);
    queries.expect_like(&keys)?;
    let (heads, features) = (queries.dims[1], queries.dims[3]);

    let scale = match call.float("scale") {
        Some(scale) => stored_number(scale),
        None => Var::constant(1.0 / Constant::from(features as f64).sqrt()),
    };
    let product = queries.float()?.matmul(for_each_head(&keys, heads)?, [false, true]) * scale;
    let capped = match call.float("softcap").filter(|&cap| cap > 0.0).map(stored_number) {
        Some(cap) => queries.like((product / cap).apply(Tanh) * cap)?.kept().float()?,
        None => product,
    };
    let past = call.optional(4).and_then(|past| past.dims.iter().rev().nth(1).copied());
    let scores = masked(call, queries.like(capped)?, past.unwrap_or(0))?.float()?;
    // A causal mask alone leaves every query the first key.
    let may_hide_a_row = call.optional(3).or(call.optional(6)).is_some();
    let weights = if may_hide_a_row { masked_softmax(scores, 3) } else { softmax(scores, 3..4) };
    let mixed = queries.like(weights.matmul(for_each_head(&values, heads)?, [false; 2]))?;

    let stage = usize::try_from(call.int("qk_matmul_output_mode").unwrap_or(0)).ok();
    let shown = stage.and_then(|stage| [product, capped, scores, weights].get(stage).copied());
    let shown = queries.like(shown.ok_or("`qk_matmul_output_mode` must be from 0 to 3")?)?;
    Ok(vec![like_input(call, mixed)?, keys, values, shown])
}

/// `scores` with the bias added, and −∞ for each key that a query may not see.
fn masked(call: &Call, mut scores: Value, past: usize) -> Outcome<Value> {
    let [batch, _, queries, keys] = [0, 1, 2, 3].map(|axis| scores.dims[axis]);
    let hidden = Value::number(scores.element, f64::NEG_INFINITY)?;
    let mut allowed = Vec::new();
    if let Some(mask) = call.optional(3) {
        let (last, is_bias) = (mask.axis(-1)?, mask.element != ElementType::Bool);
        let fill = if is_bias { hidden.clone() } else { Value::truths(&[], |_| false)? };
        let is_broadcast = mask.dims[last] == 1;
        if is_broadcast && call.opset >= 24 && keys > 1 {
            return Err("a mask of one column is not supported from opset 24 on, because PyTorch \
                        means it for every key, and ONNX for the first alone: expand the mask, or \
                        export with opset 23"
                .into());
        }
        let missing = if is_broadcast { 0 } else { keys.saturating_sub(mask.dims[last]) };
        let mask = extend(mask, last, [0, missing], "constant", &fill)?;
        if is_bias {
            scores = add(&scores, &mask.broadcast(&scores.dims)?)?.kept();
        } else {
            allowed.push(mask);
        }
    }
    let is_causal = call.flag("is_causal");
    if let Some(lengths) = call.optional(6) {
        let lengths = lengths.reshape(&[batch])?;
        let (lengths, rows) = (lengths.ints()?, if is_causal { queries } else { 1 });
        // The last query sees every key before the padding, and each before it one key fewer.
        allowed.push(Value::truths(&[batch, 1, rows, keys], |at| {
            let later = rows - 1 - at / keys % rows;
            ((at % keys + later) as i64) < lengths[at / keys / rows]
        })?);
    } else if is_causal {
        allowed.push(Value::truths(&[queries, keys], |at| at % keys <= at / keys + past)?);
    }
    let Some(first) = allowed.pop() else { return Ok(scores) };
    let allowed = allowed.iter().try_fold(first, |all, next| and(&all, next))?;
    scores.like(allowed.var()?.mask(scores.float()?, hidden.var()?))?.broadcast(&scores.dims)
}

fn rotary(call: &Call) -> Outcome<Value> {
    let x = by_heads(call, call.input(0)?, "num_heads")?;
    let [batch, heads, positions, features] = [0, 1, 2, 3].map(|axis| x.dims[axis]);
    let turned = if call.flag("rotary_embedding_dim") {
        call.positive("rotary_embedding_dim")?
    } else {
        features
    };
    if turned > features || turned % 2 == 1 || x.is_empty() {
        return Err(format!("it cannot turn {turned} features of shape {:?} in pairs", x.dims));
    }
    let half = turned / 2;
    let table = |index| {
        let cache = call.input(index)?;
        let own =
            call.optional(3).map_or(Ok(cache.clone()), |at| gather(cache, cache.axis(0)?, at))?;
        own.broadcast(&[batch, positions, half])?.reshape(&[batch, 1, positions, half])
    };
    let (cos, sin, is_interleaved) = (table(1)?, table(2)?, call.flag("interleaved"));
    let (second, step) = if is_interleaved { (1, 2) } else { (half, 1) };
    let (a, b) = (x.span(3, 0, half, step)?, x.span(3, second, half, step)?);
    let (real, imaginary) =
        (sub(&mul(&cos, &a)?, &mul(&sin, &b)?)?, add(&mul(&sin, &a)?, &mul(&cos, &b)?)?);
    let pairs = Value::concat(&[&real, &imaginary], 3)?;
    let pairs = if is_interleaved {
        pairs
            .reshape(&[batch, heads, positions, 2, half])?
            .permute(&[0, 1, 2, 4, 3])?
            .reshape(&pairs.dims)?
    } else {
        pairs
    };
    like_input(call, Value::concat(&[&pairs, &x.span(3, turned, features - turned, 1)?], 3)?)
}
