//! Takes a tensor apart along an axis, and builds one up.

use super::{Length, Tensor};
use crate::graph::Var;
use crate::shape::{Along, Axis, Plus, Position, Shape, Unsqueeze};

/// `S` with the new axis `A` at position `AXIS`.
type Stacked<S, A, const AXIS: usize> = <<S as Unsqueeze<AXIS>>::Out as Position<AXIS>>::Replace<A>;

impl<S: Shape> Tensor<S> {
    /// One tensor for each position of an axis, without that axis.
    #[track_caller]
    pub fn unstack<const AXIS: usize>(self, _: Along<AXIS>) -> Vec<Tensor<S::Without>>
    where
        S: Position<AXIS>,
    {
        self.var.unstack(AXIS).into_iter().map(Tensor::new).collect()
    }

    /// The reverse of [`Tensor::unstack`]. There must be as many `parts` as `length` says.
    #[track_caller]
    pub fn stack<const AXIS: usize, A: Axis>(
        _: Along<AXIS>,
        length: Length<A>,
        parts: &[Self],
    ) -> Tensor<Stacked<S, A, AXIS>>
    where
        S: Unsqueeze<AXIS, Out: Position<AXIS>>,
    {
        let (axis, length, count) = (A::EXTENT, length.get(), parts.len());
        Tensor::new(if count == length {
            Var::stack(&Vec::from_iter(parts.iter().map(|part| part.var)), AXIS)
        } else {
            Var::fail(format!(
                "{count} tensors cannot be stacked along {axis:?}, which has length {length}"
            ))
        })
    }

    /// Like [`Tensor::concat`], for axes of any kind: `Past` and `Seq` give `Plus<Past, Seq>`.
    #[track_caller]
    #[allow(clippy::type_complexity)]
    pub fn append<const AXIS: usize, R>(
        self,
        _: Along<AXIS>,
        other: Tensor<R>,
    ) -> Tensor<S::Replace<Plus<S::At, R::At>>>
    where
        S: Position<AXIS>,
        R: Position<AXIS, Without = S::Without>,
    {
        Tensor::new(Var::concat(&[self.var, other.var], AXIS))
    }
}

impl Var {
    /// It halves, so that the gradients of n parts take n log n elements, and not n².
    #[track_caller]
    pub(crate) fn unstack(self, axis: usize) -> Vec<Self> {
        match self.dims().get(axis) {
            None | Some(0) => Vec::new(),
            Some(1) => vec![self.squeeze(axis)],
            Some(&length) => {
                let halves =
                    [self.slice(axis, 0..length / 2), self.slice(axis, length / 2..length)];
                [halves[0].unstack(axis), halves[1].unstack(axis)].concat()
            }
        }
    }

    #[track_caller]
    pub(crate) fn stack(parts: &[Self], axis: usize) -> Self {
        Self::concat(&Vec::from_iter(parts.iter().map(|part| part.unsqueeze(axis))), axis)
    }
}
