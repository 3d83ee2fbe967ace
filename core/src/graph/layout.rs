//! Records the primitives that move elements or read integers, and checks their shapes.

use std::ops::Range;

use smallvec::smallvec;

use super::var::common_shape;
use super::{Kind, Op, Var, Window};

impl Var {
    #[track_caller]
    pub(crate) fn broadcast(self, dims: &[usize]) -> Self {
        if self.has_dims(dims) {
            return self;
        }
        Self::push(Op::Broadcast, &[self], |args| {
            if let Some(common) =
                common_shape(&[&args[0].dims[..], dims]).filter(|own| **own == *dims)
            {
                Ok((common, args[0].kind))
            } else {
                Err(format!("shape {:?} cannot be broadcast to {dims:?}", args[0].dims))
            }
        })
    }

    #[track_caller]
    pub(crate) fn permute(self, order: &[usize]) -> Self {
        Self::push(Op::Permute(order.to_vec()), &[self], |args| {
            let dims = &args[0].dims;
            if order.len() != dims.len() || (0..dims.len()).any(|axis| !order.contains(&axis)) {
                return Err(format!("{order:?} is not an order of the axes of shape {dims:?}"));
            }
            Ok((order.iter().map(|&axis| dims[axis]).collect(), args[0].kind))
        })
    }

    #[track_caller]
    pub(crate) fn reshape(self, dims: &[usize]) -> Self {
        Self::push(Op::Reshape, &[self], |args| {
            if dims.iter().try_fold(1_usize, |n, &d| n.checked_mul(d)) != Some(args[0].len()) {
                return Err(format!("shape {:?} cannot be reshaped to {dims:?}", args[0].dims));
            }
            Ok((dims.into(), args[0].kind))
        })
    }

    /// The same values as a node of their own, which can take a seed and a gradient.
    #[track_caller]
    pub(crate) fn alias(self) -> Self {
        self.reshape(&self.dims())
    }

    /// The shape, if it has `axis`. Otherwise the recording fails.
    #[track_caller]
    pub(crate) fn dims_with(self, axis: usize) -> Option<Vec<usize>> {
        let dims = self.dims();
        if axis >= dims.len() {
            Self::fail(format!("shape {dims:?} has no axis {axis}"));
            return None;
        }
        Some(dims)
    }

    #[track_caller]
    pub(crate) fn unsqueeze(self, axis: usize) -> Self {
        let mut dims = self.dims();
        dims.insert(axis.min(dims.len()), 1);
        self.reshape(&dims)
    }

    #[track_caller]
    pub(crate) fn squeeze(self, axis: usize) -> Self {
        let Some(mut dims) = self.dims_with(axis) else { return Self::DEAD };
        dims.remove(axis);
        self.reshape(&dims)
    }

    #[track_caller]
    pub(crate) fn swap_axes(self, a: usize, b: usize) -> Self {
        let Some(dims) = self.dims_with(a.max(b)) else { return Self::DEAD };
        let mut order: Vec<usize> = (0..dims.len()).collect();
        order.swap(a, b);
        self.permute(&order)
    }

    /// Slides `window` along `axis`, and puts its taps on a new axis before axis `at` ≤ `axis`.
    /// Positions beyond the ends read `fill`.
    #[track_caller]
    pub(crate) fn unfold(self, axis: usize, at: usize, window: Window, fill: f64) -> Self {
        let Some(mut dims) = self.dims_with(axis) else { return Self::DEAD };
        let size = |axes: &[usize]| axes.iter().product();
        let parts =
            [size(&dims[..at]), 1, size(&dims[at..axis]), dims[axis], size(&dims[axis + 1..])];
        dims[axis] = window.count;
        dims.insert(at, window.taps);
        self.reshape(&parts).window(window, fill).reshape(&dims)
    }

    /// The positions that a `window` of one tap picks along `axis`.
    #[track_caller]
    pub(crate) fn pick(self, axis: usize, window: Window, fill: f64) -> Self {
        let picked = self.unfold(axis, 0, window, fill);
        picked.reshape(picked.dims().get(1..).unwrap_or(&[]))
    }

    #[track_caller]
    pub(crate) fn slice(self, axis: usize, range: Range<usize>) -> Self {
        let Some(dims) = self.dims_with(axis) else { return Self::DEAD };
        if range.is_empty() || range.end > dims[axis] {
            return Self::fail(format!("axis {axis} of shape {dims:?} has no range {range:?}"));
        }
        self.pick(axis, Window::span(range.start as isize, range.len()), 0.0)
    }

    /// See [`Op::Window`].
    #[track_caller]
    pub(crate) fn window(self, window: Window, fill: f64) -> Self {
        Self::push(Op::Window(window), &[self, Self::constant(fill)], |args| {
            let dims = &args[0].dims;
            if window.stride == 0 {
                return Err("a stride must be at least 1".into());
            }
            Ok((smallvec![dims[0], window.taps, dims[2], window.count, dims[4]], args[0].kind))
        })
    }

    /// See [`Op::Fold`].
    #[track_caller]
    pub(crate) fn fold(self, window: Window, length: usize) -> Self {
        Self::push(Op::Fold(window), &[self], |args| {
            let mut dims = args[0].dims.clone();
            (dims[1], dims[3]) = (1, length);
            Ok((dims, args[0].kind))
        })
    }

    #[track_caller]
    pub(crate) fn concat(parts: &[Self], axis: usize) -> Self {
        let shapes = Vec::from_iter(parts.iter().map(|part| part.dims()));
        // The empty parts are checked, and then left out.
        let is_filled = |at: &usize| shapes[*at].get(axis) != Some(&0);
        let filled = Vec::from_iter((0..parts.len()).filter(is_filled).map(|at| parts[at]));
        Self::push(Op::Concat(axis), if filled.is_empty() { parts } else { &filled }, |args| {
            let without_axis =
                |dims: &[usize]| Some([dims.get(..axis)?, dims.get(axis + 1..)?].concat());
            let mut dims = (shapes.first().and_then(|first| without_axis(first)))
                .filter(|rest| shapes.iter().all(|dims| without_axis(dims).as_ref() == Some(rest)))
                .ok_or_else(|| format!("shapes {shapes:?} cannot be joined along axis {axis}"))?;
            dims.insert(axis, shapes.iter().map(|dims| dims[axis]).sum());
            Ok((dims.into(), args[0].kind))
        })
    }

    /// Replaces `axis` by the axes of `indices`, and takes the positions that they hold.
    #[track_caller]
    pub(crate) fn gather(self, axis: usize, indices: Self) -> Self {
        let Some(dims) = self.dims_with(axis) else { return Self::DEAD };
        let (outer, inner) = (&dims[..axis], &dims[axis + 1..]);
        let table = self.reshape(&[outer.iter().product(), dims[axis], inner.iter().product()]);
        let rows = Self::push(Op::Gather, &[table, indices], |args| {
            Ok((smallvec![args[0].dims[0], args[1].len(), args[0].dims[2]], args[0].kind))
        });
        rows.reshape(&[outer, &indices.dims(), inner].concat())
    }

    /// See [`Op::Scatter`].
    #[track_caller]
    pub(crate) fn scatter(self, indices: Self, length: usize) -> Self {
        Self::push(Op::Scatter, &[self, indices], |args| {
            Ok((smallvec![args[0].dims[0], length, args[0].dims[2]], Kind::Float))
        })
    }

    /// See [`Op::OneHot`].
    #[track_caller]
    pub(crate) fn one_hot(self, classes: usize, ignored: Option<i64>) -> Self {
        Self::push(Op::OneHot(ignored), &[self], |args| {
            Ok(([&args[0].dims[..], &[classes]].concat().into(), Kind::Bool))
        })
    }

    /// Where these integers equal `value`.
    #[track_caller]
    pub(crate) fn equals(self, value: i64) -> Self {
        Self::push(Op::Equals(value), &[self], |args| Ok((args[0].dims.clone(), Kind::Bool)))
    }
}
