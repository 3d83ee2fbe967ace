//! Changes of layout between a file and a model.

use std::ops::Range;
use std::sync::Arc;

use ndarray::{ArrayViewD, Axis};

use crate::numbers::data::{Approx, Buffer, Data, Element, Shared};

#[derive(Clone)]
pub(crate) enum View {
    /// The axes in reverse order.
    Transposed,
    Part {
        axis: usize,
        range: Range<usize>,
    },
}

impl View {
    pub fn dims(&self, from: &[usize]) -> Vec<usize> {
        let mut dims = from.to_vec();
        match self {
            Self::Transposed => dims.reverse(),
            Self::Part { axis, range } => dims[*axis] = range.len(),
        }
        dims
    }

    /// The elements that this view shows, with their declared errors.
    pub fn apply(&self, from: Approx) -> Approx {
        let Approx { dims, data, error } = from;
        let data = match data {
            Data::F32(x) => Data::F32(self.pick(&dims, &x)),
            Data::F64(x) => Data::F64(self.pick(&dims, &x)),
            Data::Real(x) => Data::Real(self.pick(&dims, &x)),
            Data::Int(x) => Data::Int(self.pick(&dims, &x)),
        };
        Approx { data, error: error.map(|x| self.pick(&dims, &x)), dims: self.dims(&dims) }
    }

    fn pick<T: Element>(&self, dims: &[usize], elements: &[T]) -> Shared<T> {
        let all = ArrayViewD::from_shape(dims, elements).expect("the reader checked the shape");
        let shown = match self {
            Self::Transposed => all.reversed_axes(),
            Self::Part { axis, range } => all.slice_axis_move(Axis(*axis), range.clone().into()),
        };
        Arc::new(Buffer::collect(shown.len(), shown.iter().cloned()))
    }
}
