//! Tensors that are part of a model's definition.

use ndarray::{ArrayRef, Dimension};

use super::layout::known_length;
use super::{Indices, Length, Mask, Tensor};
use crate::graph::{Var, trace};
use crate::numbers::data::{Approx, Data, FloatElement};
use crate::shape::{Axis, Fixed, Shape};

impl<S: Fixed> Tensor<S> {
    /// A constant tensor, whose exact values are those stored. They must have the shape `S`.
    #[track_caller]
    pub fn literal<A: FloatElement, D: Dimension>(values: &ArrayRef<A, D>) -> Self {
        let values = Approx::new(values);
        Self::new(match values.expect_floats("the array for a literal", &S::dims()) {
            Ok(()) => Var::literal(values),
            Err(error) => Var::fail(error.to_string()),
        })
    }
}

impl<S: Shape> Tensor<S> {
    /// All zeros. Each run-time axis must be one that the model or an input has.
    #[track_caller]
    pub fn zeros() -> Self {
        let dims =
            Vec::from_iter(S::AXES.unwrap_or_default().iter().map(|&axis| known_length(axis)));
        Self::new(Var::constant(0.0).broadcast(&dims))
    }
}

impl<A: Axis> Tensor<(A,)> {
    /// 0, 1, 2 and so on, along an axis.
    #[track_caller]
    pub fn positions(length: Length<A>) -> Self {
        Self::new(float_positions(length.get()))
    }
}

impl<A: Axis> Indices<(A,)> {
    /// 0, 1, 2 and so on, along an axis.
    #[track_caller]
    pub fn positions(length: Length<A>) -> Self {
        Self::new(integer_positions(length.get()))
    }
}

impl<Q: Axis, K: Axis> Mask<(Q, K)> {
    /// True where the key's position is not after the query's.
    #[track_caller]
    pub fn causal(queries: Length<Q>, keys: Length<K>) -> Self {
        Self::new(causal(0, queries.get(), keys.get()))
    }
}

#[track_caller]
fn float_positions(length: usize) -> Var {
    Var::literal(Approx::from_fn(&[length], Data::F64, &|position| position as f64))
}

#[track_caller]
fn integer_positions(length: usize) -> Var {
    Var::literal(Approx::from_fn(&[length], Data::Int, &|position| position as i64))
}

/// [`Mask::causal`] for these numbers of queries and keys, with the first query at `start`.
#[track_caller]
pub(crate) fn causal(start: usize, queries: usize, keys: usize) -> Var {
    let pairs = (queries as u64).saturating_mul(keys as u64);
    if !trace::has_room_for(pairs.saturating_mul(size_of::<i64>() as u64)) {
        return Var::DEAD;
    }
    // Integers, because a small format could not tell large positions apart.
    let is_past = |pair| i64::from(pair % keys <= start.saturating_add(pair / keys));
    Var::literal(Approx::from_fn(&[queries, keys], Data::Int, &is_past)).equals(1)
}
