//! Positions that are computed from floats, and what is read or added at them.

use std::marker::PhantomData;

use super::{Length, Mask, Tensor};
use crate::graph::Var;
use crate::graph::trace::Scope;
use crate::numbers::data::Approx;
use crate::shape::{Axis, Last, Prefix, Shape, Size, With, WithAxis};

/// Positions along an axis, with shape `S`, that the model has computed.
///
/// Exact arithmetic makes its own choices. Where rounding changes one, the bound covers the distance
/// between the two results.
pub struct Choice<S> {
    pub(crate) var: Var,
    pub(super) shape: PhantomData<S>,
}

impl<S: Last> Tensor<S> {
    /// The `K` largest elements along the last axis in falling order, and their positions. Of equal
    /// elements, the earlier comes first.
    #[track_caller]
    pub fn top_k<const K: usize>(self) -> (Tensor<With<S, K>>, Choice<With<S, K>>) {
        self.top(Length::<Size<K>>::known())
    }

    /// Like [`Tensor::top_k`], with as many as any axis has.
    #[track_caller]
    #[allow(clippy::type_complexity)]
    pub fn top<K: Axis>(
        self,
        count: Length<K>,
    ) -> (Tensor<WithAxis<S, K>>, Choice<WithAxis<S, K>>) {
        let _scope = Scope::built_in("top_k", &[]);
        let [values, positions] = self.var.ranked(self.var.last_axis().start, count.get());
        (Tensor::new(values), Choice::new(positions))
    }

    /// The position of the first largest element along the last axis, which is removed.
    #[track_caller]
    pub fn argmax(self) -> Choice<S::Leading> {
        let _scope = Scope::built_in("argmax", &[]);
        let axis = self.var.last_axis().start;
        Choice::new(self.var.ranked(axis, 1)[1].squeeze(axis))
    }

    /// The elements in rising order along the last axis, and where each was. Equal ones keep their order.
    #[track_caller]
    pub fn sort(self) -> (Self, Choice<S>) {
        let _scope = Scope::built_in("sort", &[]);
        let length = self.var.dims().pop().unwrap_or(1);
        let [values, positions] = (-self.var).ranked(self.var.last_axis().start, length);
        (Self::new(-values), Choice::new(positions))
    }

    /// For each row, its own elements at the `positions`: PyTorch's `gather` along the last axis.
    #[track_caller]
    pub fn take<C: Last<Leading = S::Leading>>(self, positions: Choice<C>) -> Tensor<C> {
        let _scope = Scope::built_in("take", &[]);
        let axis = self.var.last_axis().start;
        let each = self.var.unsqueeze(axis).chosen(axis + 1, positions.var.unsqueeze(axis + 1));
        Tensor::new(each.squeeze(axis + 1))
    }

    /// The reverse of [`Tensor::take`]: rows of `length` zeros, with each element added at its position.
    #[track_caller]
    pub fn scatter_add<A: Axis>(
        self,
        positions: Choice<S>,
        length: Length<A>,
    ) -> Tensor<WithAxis<S, A>> {
        let _scope = Scope::built_in("scatter_add", &[]);
        let axis = self.var.last_axis().start;
        let hits = positions.var.unsqueeze(axis + 1).hits(axis + 1, length.get());
        Tensor::new(
            hits.select(self.var.unsqueeze(axis + 1), 0.0).sum(axis..axis + 1).squeeze(axis),
        )
    }
}

impl<S: Last> Tensor<S> {
    /// A mixture of experts: for each row, the sum of what its `chosen` experts make of it, each
    /// times its share. `forward` runs one of the `experts`, and must treat each row on its own.
    ///
    /// An expert is given zeros for the rows that do not choose it, and products skip those. So its
    /// derivative must be finite on a row of zeros, or its parameters' gradients are NaN.
    #[track_caller]
    pub fn through_experts<C: Last<Leading = S::Leading>, E>(
        self,
        (shares, chosen): (Tensor<C>, Choice<C>),
        experts: impl IntoIterator<Item = E>,
        mut forward: impl FnMut(E, Self) -> Self,
    ) -> Self {
        let (experts, [_, last]) = (Vec::from_iter(experts), chosen.var.extent());
        let (axis, count, mut total) = (self.var.last_axis(), experts.len(), None);
        if last.is_finite() && last >= count as f64 {
            let among = last + 1.0;
            return Self::new(Var::fail(format!(
                "a choice among {among} has only {count} experts"
            )));
        }
        for (position, expert) in (0..).zip(experts) {
            let scope = Scope::built_in("through_experts", &[]);
            let hits = chosen.is_at(position);
            let share = hits.select(shares.var, 0.0).sum(axis.clone());
            let is_routed = hits.select(1.0, 0.0).whole().sum(axis.clone()).whole().greater(0.5);
            let input = Self::new(is_routed.select(self.var, 0.0));
            drop(scope);
            let output = forward(expert, input).var;
            let _scope = Scope::built_in("through_experts", &[]);
            let own = is_routed.select(output, 0.0) * share;
            total = Some(total.map_or(own, |total| total + own));
        }
        Self::new(total.unwrap_or_else(|| Var::fail("a mixture has no experts".into())))
    }
}

impl<N: Axis, D: Axis> Tensor<(N, D)> {
    /// The row at each of the `positions`, along a new last axis.
    #[track_caller]
    pub fn rows<C: Prefix>(self, positions: Choice<C>) -> Tensor<C::Then<D>> {
        let _scope = Scope::built_in("rows", &[]);
        let (dims, width) = (positions.var.dims(), self.length::<1>().get());
        let each = positions.var.reshape(&[dims.iter().product(), 1, 1]);
        Tensor::new(self.var.unsqueeze(0).chosen(1, each).reshape(&[&dims[..], &[width]].concat()))
    }
}

impl<S: Shape> Choice<S> {
    /// Where these are `position`.
    #[track_caller]
    pub fn equals(self, position: u32) -> Mask<S> {
        Mask::new(self.is_at(position))
    }

    #[track_caller]
    fn is_at(&self, position: u32) -> Var {
        self.var.is_at(Var::literal(Approx::from_f32(vec![], || position as f32)).whole())
    }
}
