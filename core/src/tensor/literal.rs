//! Tensors that are part of a model's definition.

use ndarray::{Array1, Array2, ArrayRef, Dimension};

use super::{Indices, Length, Mask, Tensor};
use crate::data::{Approx, FloatElement};
use crate::graph::Var;
use crate::shape::{Axis, Fixed};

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

impl<A: Axis> Tensor<(A,)> {
    /// 0, 1, 2 and so on, along an axis.
    #[track_caller]
    pub fn positions(length: Length<A>) -> Self {
        let positions = Array1::from_shape_fn(length.get(), |position| position as f64);
        Self::new(Var::literal(Approx::new(&positions)))
    }
}

impl<A: Axis> Indices<(A,)> {
    /// 0, 1, 2 and so on, along an axis.
    #[track_caller]
    pub fn positions(length: Length<A>) -> Self {
        let positions = Array1::from_shape_fn(length.get(), |position| position);
        Self::new(Var::literal(Approx::new(&positions)))
    }
}

impl<Q: Axis, K: Axis> Mask<(Q, K)> {
    /// True where the key's position is not after the query's.
    #[track_caller]
    pub fn causal(queries: Length<Q>, keys: Length<K>) -> Self {
        // Integers, because a small format could not tell large positions apart.
        let shape = (queries.get(), keys.get());
        let is_past = Array2::from_shape_fn(shape, |(query, key)| u8::from(key <= query));
        Self::new(Var::literal(Approx::new(&is_past)).equals(1))
    }
}
