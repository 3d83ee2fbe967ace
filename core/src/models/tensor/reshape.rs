//! The same elements in another shape.

use super::Tensor;
use crate::graph::{Var, trace};
use crate::shape::{Count, Expand, Extent, Flatten, SameAxes, SameCount, Shape, Size};

/// A [`Tensor`] type, which names the shape that a reshape gives.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a tensor type",
    label = "write the target like `Tensor![Batch; 28, 28]`"
)]
pub trait Shaped: From<Tensor<Self::Shape>> {
    /// The `S` of `Tensor<S>`.
    type Shape: Shape;
}

#[diagnostic::do_not_recommend]
impl<S: Shape> Shaped for Tensor<S> {
    type Shape = S;
}

impl<S: Shape> Tensor<S> {
    /// Merges every axis after the first: `[Batch; 8, 13, 13]` gives `[Batch; 1352]`.
    #[track_caller]
    pub fn flatten<O>(self) -> Tensor<O>
    where
        S: Flatten<Out = O>,
    {
        let dims = self.var.dims();
        let (first, rest) = dims.split_first().unwrap_or((&1, &[]));
        Tensor::new(self.var.reshape(&[*first, rest.iter().product()]))
    }

    /// The same elements in row-major order, as the tensor type `T`:
    /// `x.reshape::<Tensor![Batch; 28, 28]>()`.
    ///
    /// Both shapes must have the same run-time axes in the same order, and sizes with the same
    /// product. A product above 65,535 is compared only while tracing.
    #[track_caller]
    pub fn reshape<T: Shaped>(self) -> T
    where
        S: Count,
        T::Shape: Count,
        S::RunTime: SameAxes<<T::Shape as Count>::RunTime>,
        S::Elements: SameCount<<T::Shape as Count>::Elements>,
    {
        self.reshape_dyn()
    }

    /// Like [`Tensor::reshape`], but checked only while tracing. So it takes sizes above 4,096,
    /// const parameters and [`Dyn`](crate::shape::Dyn).
    ///
    /// A run-time axis keeps its length, or takes the model's. `T` may have one other, which takes
    /// up the elements that remain: `[Batch, Seq; D]` can become `[Tokens; D]`.
    #[track_caller]
    pub fn reshape_dyn<T: Shaped>(self) -> T {
        Tensor::new(reshaped(self.var, S::AXES, T::Shape::AXES)).into()
    }

    /// Repeats the axis at position `AXIS`, which has length 1, `N` times.
    ///
    /// Operators do this by themselves, unless `N` is a const parameter or above 4,096.
    #[track_caller]
    pub fn expand<const AXIS: usize, const N: usize>(self) -> Tensor<S::Replace<Size<N>>>
    where
        S: Expand<AXIS>,
    {
        let mut dims = self.var.dims();
        if let Some(length) = dims.get_mut(AXIS) {
            *length = N;
        }
        Tensor::new(self.var.broadcast(&dims))
    }

    /// `result`, computed from this tensor, as the type that the caller named. The recording fails
    /// unless it has those sizes, and the lengths of the run-time axes that this tensor has too.
    #[track_caller]
    pub(crate) fn gives<T: Shaped>(self, result: Var) -> T {
        Tensor::new(checked(self.var, S::AXES, result, T::Shape::AXES)).into()
    }
}

/// The axes that a type names, if it names them.
type Axes<'a> = Option<&'a [Extent]>;

#[track_caller]
fn reshaped(x: Var, from: Axes, to: Axes) -> Var {
    let Some(to) = to else { return x };
    match lengths(to, from, &x.dims()) {
        Ok(dims) => x.reshape(&dims),
        Err(message) => Var::fail(message),
    }
}

#[track_caller]
fn checked(x: Var, from: Axes, result: Var, to: Axes) -> Var {
    let (own, dims) = (x.dims(), result.dims());
    let fits = |(axis, &length)| known_length(axis, from, &own).is_none_or(|n| n == length);
    match to {
        Some(axes) if axes.len() != dims.len() || !axes.iter().zip(&dims).all(fits) => {
            Var::fail(format!("shape {own:?} gives {dims:?} here, but {axes:?} was named"))
        }
        _ => result,
    }
}

/// The length of each axis of `to`, for a tensor whose axes `from` have the lengths `dims`.
fn lengths(to: &[Extent], from: Axes, dims: &[usize]) -> Result<Vec<usize>, String> {
    let known = |axis: &Extent| known_length(axis, from, dims);
    let mismatch = || format!("shape {dims:?} cannot be reshaped to {to:?}");
    if to.iter().filter(|axis| known(axis).is_none()).count() > 1 {
        return Err(format!("{}: more than one run-time axis has no known length", mismatch()));
    }
    let elements: usize = dims.iter().product();
    let placed = to.iter().filter_map(known).fold(1, usize::saturating_mul);
    let remaining = elements.checked_div(placed).unwrap_or(0);
    let lengths: Vec<_> = to.iter().map(|axis| known(axis).unwrap_or(remaining)).collect();
    let fits = lengths.iter().copied().fold(1, usize::saturating_mul) == elements;
    fits.then_some(lengths).ok_or_else(mismatch)
}

/// The length of `axis`, if it follows from the model's axes and those `from`, whose lengths are `dims`.
fn known_length(axis: &Extent, from: Axes, dims: &[usize]) -> Option<usize> {
    let of_model = |part| {
        trace::with(|trace| Some(trace.addresses.of_model.iter().find(|own| own.0 == part)?.1))?
    };
    let own = |part| from?.iter().zip(dims).find(|own| *own.0 == part).map(|own| *own.1);
    axis.length(&mut |part| own(part).or_else(|| of_model(part)))
}
