//! Scaled dot-product attention, and its masks.

use std::marker::PhantomData;
use std::ops::BitAnd;

use super::softmax::softmax;
use crate::graph::trace::Scope;
use crate::graph::{Constant, Property, Reduction, Var};
use crate::models::tensor::{Mask, Tensor, causal};
use crate::shape::Axis;

/// Which of the keys `K` each of the queries `Q` may see, in each row of the batch `B`.
///
/// `a & b` allows what both allow.
pub struct AttentionMask<B, Q, K> {
    causal: Causal,
    /// Broadcasts to [batch, heads, queries, keys].
    allowed: Option<Var>,
    axes: PhantomData<(B, Q, K)>,
}

/// Which later keys are hidden. Of two, the lesser hides more.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Causal {
    /// The queries are at the positions of the keys.
    InStep,
    /// The first query is at this position.
    From(usize),
    No,
}

impl<B, Q, K> Clone for AttentionMask<B, Q, K> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<B, Q, K> Copy for AttentionMask<B, Q, K> {}

impl<B: Axis, Q: Axis, K: Axis> AttentionMask<B, Q, K> {
    /// Every query sees every key.
    pub fn none() -> Self {
        Self { causal: Causal::No, allowed: None, axes: PhantomData }
    }

    /// Query i sees keys 0 to i. Tracing fails if there are more keys than queries, as there are
    /// with a cache, because the queries would then not see themselves.
    pub fn causal() -> Self {
        Self { causal: Causal::InStep, ..Self::none() }
    }

    /// Query i is at the position `start` + i, and sees the keys up to that one.
    pub fn causal_from(start: usize) -> Self {
        Self { causal: Causal::From(start), ..Self::none() }
    }

    /// No query sees the keys that are padding.
    #[track_caller]
    pub fn padding(is_padding: Mask<(B, K)>) -> Self {
        Self { allowed: Some((!is_padding).var.unsqueeze(1).unsqueeze(1)), ..Self::none() }
    }

    /// A query sees a key where `allowed` is true, in every row of the batch.
    pub fn allowing(allowed: Mask<(Q, K)>) -> Self {
        Self { allowed: Some(allowed.var), ..Self::none() }
    }

    /// Like [`AttentionMask::allowing`], with a mask for each row of the batch.
    #[track_caller]
    pub fn allowing_each(allowed: Mask<(B, Q, K)>) -> Self {
        Self { allowed: Some(allowed.var.unsqueeze(1)), ..Self::none() }
    }
}

impl<B, Q, K> BitAnd for AttentionMask<B, Q, K> {
    type Output = Self;

    #[track_caller]
    fn bitand(self, other: Self) -> Self {
        let allowed = both(self.allowed, other.allowed);
        Self { causal: self.causal.min(other.causal), allowed, ..self }
    }
}

#[track_caller]
fn both(a: Option<Var>, b: Option<Var>) -> Option<Var> {
    match (a, b) {
        (Some(a), Some(b)) => Some(a.select(b, 0.0)),
        _ => a.or(b),
    }
}

/// softmax(`queries` · `keys`ᵀ / √E) · `values`, over `[batch, heads, positions, features]`.
///
/// A query that may see no key gives zeros, and passes no gradient back.
#[track_caller]
pub fn scaled_dot_product_attention<B: Axis, H: Axis, Q: Axis, K: Axis, E: Axis, V: Axis>(
    queries: Tensor<(B, H, Q, E)>,
    keys: Tensor<(B, H, K, E)>,
    values: Tensor<(B, H, K, V)>,
    mask: AttentionMask<B, Q, K>,
) -> Tensor<(B, H, Q, V)> {
    grouped_query_attention(queries, keys, values, mask)
}

/// [`scaled_dot_product_attention`] with fewer heads of keys and values. Each serves as many
/// consecutive heads of the queries, as with PyTorch's `enable_gqa=True`.
#[track_caller]
pub fn grouped_query_attention<B: Axis, H: Axis, G: Axis, Q: Axis, K: Axis, E: Axis, V: Axis>(
    queries: Tensor<(B, H, Q, E)>,
    keys: Tensor<(B, G, K, E)>,
    values: Tensor<(B, G, K, V)>,
    mask: AttentionMask<B, Q, K>,
) -> Tensor<(B, H, Q, V)> {
    let _scope = Scope::built_in(
        "attention",
        &[Property::Attention, Property::StoresBatchSums, Property::RepeatsOperands],
    );
    let heads = queries.length::<1>().get();
    let [keys, values] = [keys.var, values.var].map(|own| for_each_head(own, heads));
    Tensor::new(attention([queries.var, keys, values], mask.causal, mask.allowed))
}

/// Repeats each head of keys or values, until there are so many `heads`.
fn for_each_head(x: Var, heads: usize) -> Var {
    let [batch, groups, positions, features] = x.dims()[..] else { return Var::DEAD };
    if groups == heads {
        return x;
    } else if !heads.is_multiple_of(groups) {
        return Var::fail(format!("{heads} heads of queries cannot share {groups} heads of keys"));
    }
    let repeated = x.unsqueeze(2).broadcast(&[batch, groups, heads / groups, positions, features]);
    repeated.reshape(&[batch, heads, positions, features])
}

fn attention([queries, keys, values]: [Var; 3], order: Causal, allowed: Option<Var>) -> Var {
    let (&[.., rows, features], &[.., columns, _]) = (&queries.dims()[..], &keys.dims()[..]) else {
        return Var::DEAD;
    };
    let start = match order {
        Causal::InStep if columns > rows => {
            let cached = columns - rows;
            return Var::fail(format!(
                "a causal mask of {rows} queries and {columns} keys needs the first query's position: \
                 use `AttentionMask::causal_from({cached})` after a cache, or `causal_from(0)`"
            ));
        }
        Causal::InStep => Some(0),
        Causal::From(start) => Some(start),
        Causal::No => None,
    };
    let scale = 1.0 / Constant::from(features as f64).sqrt();
    let scores = queries.matmul(keys, [false, true]) * Var::constant(scale);
    let attend = |scores| softmax(scores, 3..4).matmul(values, [false; 2]);
    match both(start.map(|start| causal(start, rows, columns)), allowed) {
        None => attend(scores),
        // A causal mask alone leaves every query the first key.
        Some(seen) if allowed.is_none() => attend(seen.mask(scores, f64::NEG_INFINITY)),
        Some(seen) => {
            // Softmax is undefined on a row of −∞, so such a row is given zeros and then discarded.
            let sees_a_key = seen.reduce(Reduction::Peak, seen.last_axis());
            let hidden = sees_a_key.select(f64::NEG_INFINITY, 0.0);
            sees_a_key.mask(attend(seen.mask(scores, hidden)), 0.0)
        }
    }
}
