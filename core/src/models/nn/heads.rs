//! Splitting features into attention heads.

use crate::Model;
use crate::models::model::{Init, Rng};
use crate::models::tensor::Tensor;
use crate::shape::{Axis, IntoHeads, Part, Size};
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
        let dims = [x.length::<0>().get(), x.length::<1>().get(), H, D / H];
        Tensor::new(x.var.reshape(&dims).swap_axes(1, 2))
    }

    /// The reverse of [`Heads::split`].
    #[track_caller]
    pub fn merge<B: Axis, T: Axis>(
        self,
        x: Tensor<(B, Size<H>, T, Part<D, H>)>,
    ) -> Tensor<(B, T, Size<D>)> {
        let dims = [x.length::<0>().get(), x.length::<2>().get(), D];
        Tensor::new(x.var.swap_axes(1, 2).reshape(&dims))
    }
}
