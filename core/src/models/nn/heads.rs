//! Splitting features into attention heads.

use crate::Model;
use crate::graph::Var;
use crate::models::model::{Init, Rng};
use crate::models::tensor::{Length, Tensor};
use crate::shape::{Axis, IntoHeads, Part, Size, Times};
use crate::support::error::{Error, Result};

/// Proof that `D` features split into `H` heads.
///
/// Only making one checks that, so a struct that is generic over `D` and `H` and holds one needs
/// no where-clause.
#[derive(Model, Clone, Copy, Debug)]
pub struct Heads<const D: usize, const H: usize>(#[model(skip)] ());

impl<const D: usize, const H: usize> Init for Heads<D, H>
where
    Size<D>: IntoHeads<H>,
{
    fn init(_: &mut Rng) -> Self {
        Self(())
    }
}

impl<const D: usize, const H: usize> Heads<D, H> {
    /// Checks at run time what [`Init`] checks at compile time, so `D` may be above 4,096.
    pub fn try_new() -> Result<Self> {
        match D.checked_rem(H) {
            Some(0) => Ok(Self(())),
            _ => Err(Error::Invalid(format!("cannot split {D} features into {H} heads"))),
        }
    }

    /// From `[batch, positions, D]` to `[batch, H, positions, D / H]`.
    #[track_caller]
    pub fn split<B: Axis, T: Axis>(
        self,
        x: Tensor<(B, T, Size<D>)>,
    ) -> Tensor<(B, Size<H>, T, Part<D, H>)> {
        Tensor::new(split(x.var, H))
    }

    /// The reverse of [`Heads::split`].
    #[track_caller]
    pub fn merge<B: Axis, T: Axis>(
        self,
        x: Tensor<(B, Size<H>, T, Part<D, H>)>,
    ) -> Tensor<(B, T, Size<D>)> {
        Tensor::new(merged(x.var))
    }
}

impl<B: Axis, T: Axis, H: Axis, E: Axis> Tensor<(B, T, Times<H, E>)> {
    /// From `[batch, positions, heads × features]` to `[batch, heads, positions, features]`.
    #[track_caller]
    pub fn split_heads(self) -> Tensor<(B, H, T, E)> {
        Tensor::new(split(self.var, Length::<H>::known().get()))
    }
}

impl<B: Axis, H: Axis, T: Axis, E: Axis> Tensor<(B, H, T, E)> {
    /// The reverse of [`Tensor::split_heads`].
    #[track_caller]
    pub fn merge_heads(self) -> Tensor<(B, T, Times<H, E>)> {
        Tensor::new(merged(self.var))
    }
}

#[track_caller]
fn split(x: Var, heads: usize) -> Var {
    let [batch, positions, features] = x.dims()[..] else { return Var::DEAD };
    x.reshape(&[batch, positions, heads, features / heads.max(1)]).swap_axes(1, 2)
}

#[track_caller]
fn merged(x: Var) -> Var {
    let [batch, heads, positions, features] = x.dims()[..] else { return Var::DEAD };
    x.swap_axes(1, 2).reshape(&[batch, positions, heads * features])
}
