//! The lengths of a model's run-time axes, while the model is built.

use std::cell::RefCell;

use crate::graph::MAX_ELEMENTS;
use crate::shape::{Extent, RunTime};
use crate::support::error::{Error, Result};
use crate::support::limits::check_memory;

thread_local! {
    static BUILDING: RefCell<Option<Building>> = const { RefCell::new(None) };
}

/// Lengths for the run-time axes of a model's parameters.
///
/// ```
/// use ulpine::prelude::*;
///
/// ulpine::axis!(Hidden);
///
/// let sizes = Sizes::new().with::<Hidden>(576);
/// let layer = sizes.build(|| LinearOf::<Hidden, Size<10>>::seeded(0))?;
/// assert_eq!(layer.weight.values::<f32>().dim(), (10, 576));
/// # Ok::<(), ulpine::Error>(())
/// ```
#[derive(Clone, Default, Debug)]
#[must_use]
pub struct Sizes(Vec<(Extent, usize)>);

struct Building {
    sizes: Sizes,
    bytes: u64,
    mistake: Option<Error>,
}

/// Puts the outer lengths back, after a panic too.
struct Outer(Option<Building>);

impl Drop for Outer {
    fn drop(&mut self) {
        BUILDING.set(self.0.take());
    }
}

impl Sizes {
    /// No lengths yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// The same, and the axis `A` has this length.
    pub fn with<A: RunTime>(mut self, length: usize) -> Self {
        self.0.retain(|own| own.0 != A::EXTENT);
        self.0.push((A::EXTENT, length));
        self
    }

    /// Calls `make`, in which each parameter and buffer takes its lengths from here.
    ///
    /// It is an error if an axis has no length or the length 0, or if the tensors would be over
    /// [`Limits::memory`](crate::Limits::memory).
    pub fn build<M>(&self, make: impl FnOnce() -> M) -> Result<M> {
        let building = Building { sizes: self.clone(), bytes: 0, mistake: None };
        let _outer = Outer(BUILDING.replace(Some(building)));
        let model = make();
        BUILDING.take().and_then(|own| own.mistake).map_or(Ok(model), Err)
    }

    pub(crate) fn all(&self) -> &[(Extent, usize)] {
        &self.0
    }

    /// The shape of a new tensor with these `axes`, and the lengths that were read for it. An axis
    /// that has none gets the length 0, so that the tensor is empty and cannot be used.
    pub(super) fn of_new_tensor(axes: &[Extent]) -> (Vec<usize>, Self) {
        BUILDING.with_borrow_mut(|building| {
            let (given, mut read) = (building.as_ref().map(|own| own.sizes.all()), Self::new());
            let mut look_up = |axis: Extent| {
                let found = *given?.iter().find(|own| own.0 == axis)?;
                read.0.push(found);
                Some(found.1)
            };
            let mut dims =
                Vec::from_iter(axes.iter().map(|own| own.length(&mut look_up).unwrap_or(0)));
            if let Some(building) = building
                && let Err(mistake) = building.admit(axes, &dims)
            {
                building.mistake.get_or_insert(mistake);
                dims.fill(0);
            }
            (dims, read)
        })
    }
}

impl Building {
    fn admit(&mut self, axes: &[Extent], dims: &[usize]) -> Result<()> {
        if let Some(at) = dims.iter().position(|&length| length == 0) {
            let why = format!(
                "the axis {:?} needs a length of at least 1: give it to `Sizes::with`",
                axes[at]
            );
            return Err(Error::Invalid(why));
        }
        let elements = dims.iter().copied().fold(1, usize::saturating_mul);
        if elements > MAX_ELEMENTS {
            return Err(Error::Invalid(format!(
                "{axes:?} is {dims:?}, which is over 2^32 elements"
            )));
        }
        self.bytes += (elements * size_of::<f32>()) as u64;
        check_memory(self.bytes)
    }
}
