//! A stored value with its declared error.

use std::fmt;
use std::sync::Arc;

use ndarray::{ArrayD, ArrayRef, Dimension, IxDyn};

use super::elements::convert;
use super::{Buffer, Data, Element, Shared, Storable};
use crate::numbers::float::BinaryFormat;
use crate::numbers::scalar::Scalar;
use crate::support::error::{Error, Result};

/// A tensor's stored values, and how far each may be from the exact value that it stands for.
///
/// Inputs, seeds, parameters and optimizer state are all held this way. The error is 0 until one
/// is declared. Cloning shares the elements.
///
/// ```
/// use ulpine::{Approx, ndarray::array};
///
/// let reading = Approx::new(&array![[20.5_f32, 1013.25]]).with_error(0.01)?;
/// assert_eq!(reading.errors()[[0, 1]], 0.01);
/// # Ok::<(), ulpine::Error>(())
/// ```
#[derive(Clone)]
pub struct Approx {
    pub(crate) dims: Vec<usize>,
    pub(crate) data: Data,
    pub(crate) error: Option<Shared<f64>>,
}

impl Approx {
    /// What its elements and their declared errors take, apart from the digits of reals.
    pub(crate) fn bytes(&self) -> u64 {
        let each = if matches!(self.data, Data::F32(_)) { 4 } else { 8 };
        self.data.len() as u64 * (each + if self.error.is_some() { 8 } else { 0 })
    }

    /// A copy of `array`, taken as exact.
    pub fn new<A: Storable, D: Dimension>(array: &ArrayRef<A, D>) -> Self {
        Self::exact(array.shape().to_vec(), A::store(array.view().into_dyn()))
    }

    /// The bf16s with these bits, taken as exact.
    pub fn from_bf16_bits<D: Dimension>(bits: &ArrayRef<u16, D>) -> Self {
        let values = convert(bits.view().into_dyn(), |&x| f32::from_bits(u32::from(x) << 16));
        Self::exact(bits.shape().to_vec(), Data::F32(values))
    }

    /// The f16s with these bits, taken as exact.
    pub fn from_f16_bits<D: Dimension>(bits: &ArrayRef<u16, D>) -> Self {
        let values = convert(bits.view().into_dyn(), |&x| BinaryFormat::F16.decode(x.into()));
        Self::exact(bits.shape().to_vec(), Data::F32(values))
    }

    pub(crate) fn exact(dims: Vec<usize>, data: Data) -> Self {
        Self { dims, data, error: None }
    }

    /// Exact elements from their positions in row-major order.
    pub(crate) fn from_fn<T: Element>(
        dims: &[usize],
        data: fn(Shared<T>) -> Data,
        element: &dyn Fn(usize) -> T,
    ) -> Self {
        let len = dims.iter().product();
        Self::exact(dims.into(), data(Arc::new(Buffer::collect(len, (0..len).map(element)))))
    }

    pub(crate) fn from_f32(dims: Vec<usize>, value: impl FnMut() -> f32) -> Self {
        let values = Buffer::collect(dims.iter().product(), std::iter::repeat_with(value));
        Self::exact(dims, Data::F32(Arc::new(values)))
    }

    /// The same values, each within `error` of its exact value.
    pub fn with_error(mut self, error: f64) -> Result<Self> {
        self.declare_error(error)?;
        Ok(self)
    }

    /// Declares that each element is within `error` of its exact value.
    pub fn declare_error(&mut self, error: f64) -> Result<()> {
        self.declare(Buffer::collect(self.data.len(), std::iter::repeat(error)))
    }

    /// Declares an error for each element.
    pub fn declare_errors<D: Dimension>(&mut self, errors: &ArrayRef<f64, D>) -> Result<()> {
        expect_dims("the array of declared errors", errors.shape(), &self.dims)?;
        self.declare(Buffer::collect(errors.len(), errors.iter().copied()))
    }

    fn declare(&mut self, errors: Buffer<f64>) -> Result<()> {
        if let Some(&bad) = errors.iter().find(|e| !(0.0..f64::INFINITY).contains(*e)) {
            return Err(Error::DeclaredError(bad));
        }
        if self.is_integer() {
            return Err(Error::Invalid("integers are exact: they take no declared error".into()));
        }
        self.error = errors.iter().any(|&e| e > 0.0).then(|| Arc::new(errors));
        Ok(())
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.dims
    }

    /// The values, each rounded to `S` if `S` cannot hold it.
    pub fn values<S: Scalar>(&self) -> ArrayD<S> {
        self.arrange(&self.data.rounded())
    }

    /// The declared error of each element.
    pub fn errors(&self) -> ArrayD<f64> {
        self.error.as_ref().map_or_else(|| ArrayD::zeros(IxDyn(&self.dims)), |e| self.arrange(e))
    }

    /// One element for each of this tensor's, as an array of its shape.
    pub(crate) fn arrange<T: Clone>(&self, elements: &[T]) -> ArrayD<T> {
        ArrayD::from_shape_vec(IxDyn(&self.dims), elements.to_vec())
            .expect("a tensor has as many elements as its shape says")
    }

    /// `parts` along a new first axis, if all have one shape and element type.
    pub(crate) fn stack(parts: &[Self]) -> Option<Self> {
        let first = parts.first().filter(|first| parts.iter().all(|x| x.dims == first.dims))?;
        let data = Data::concat(&parts.iter().map(|part| &part.data).collect::<Vec<_>>())?;
        let declared = parts.iter().any(|part| part.error.is_some());
        let error =
            declared.then(|| Buffer::collect(data.len(), parts.iter().flat_map(Self::errors)));
        Some(Self {
            dims: [&[parts.len()], &first.dims[..]].concat(),
            data,
            error: error.map(Arc::new),
        })
    }

    pub(crate) fn is_integer(&self) -> bool {
        matches!(self.data, Data::Int(_))
    }

    /// Checks that these are floats of shape `dims`.
    pub(crate) fn expect_floats(&self, name: &str, dims: &[usize]) -> Result<()> {
        self.expect_integer(name, false)?;
        expect_dims(name, &self.dims, dims)
    }

    /// Checks that these values could stand where `other` does.
    pub(crate) fn expect_like(&self, name: &str, other: &Self) -> Result<()> {
        self.expect_integer(name, other.is_integer())?;
        expect_dims(name, &self.dims, &other.dims)
    }

    /// Checks what bounds will assume of a tensor that is declared `nonnegative`.
    pub(crate) fn expect_sign(&self, name: &str, nonnegative: bool) -> Result<()> {
        if nonnegative && self.data.has_negative() {
            return Err(Error::Invalid(format!("`{name}` must not be negative")));
        }
        Ok(())
    }

    pub(crate) fn expect_integer(&self, name: &str, integer: bool) -> Result<()> {
        let kind = |integer| if integer { "integers" } else { "floats" };
        if self.is_integer() == integer {
            return Ok(());
        }
        let (found, expected) = (kind(!integer), kind(integer));
        Err(Error::Invalid(format!("`{name}` holds {found}, but {expected} were expected")))
    }
}

fn expect_dims(name: &str, found: &[usize], expected: &[usize]) -> Result<()> {
    if found == expected {
        return Ok(());
    }
    Err(Error::Shape { name: name.into(), expected: format!("{expected:?}"), found: found.into() })
}

impl fmt::Debug for Approx {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let errors = self.error.is_some().then(|| self.errors());
        f.debug_struct("Approx")
            .field("values", &self.values::<f64>())
            .field("errors", &errors)
            .finish()
    }
}
