//! Moves the elements of a value: at once if it is a constant, and otherwise in the graph.

use std::mem::discriminant;
use std::sync::Arc;

use super::value::{Body, Value};
use super::{Outcome, allowance};
use crate::graph::{Var, Window};
use crate::numbers::data::{Approx, Buffer, Data};

/// Larger float constants are arranged in the graph, which may never need to hold them whole.
const FOLDED_FLOATS: usize = 1024;

impl Value {
    pub fn reshape(&self, dims: &[usize]) -> Outcome<Self> {
        if allowance::count(dims)? != self.len() {
            return Err(format!("shape {:?} cannot be reshaped to {dims:?}", self.dims));
        }
        match &self.body {
            _ if dims == self.dims => Ok(self.clone()),
            Body::Known(data) => Ok(Self::known(self.element, dims, data.clone())),
            Body::Graph(var) => self.like(var.reshape(dims)),
        }
    }

    pub fn permute(&self, order: &[usize]) -> Outcome<Self> {
        if order.len() != self.rank() || (0..self.rank()).any(|axis| !order.contains(&axis)) {
            return Err(format!("{order:?} is not an order of the axes of shape {:?}", self.dims));
        }
        if order.is_sorted() {
            return Ok(self.clone());
        }
        let reorder = |of: &[usize]| order.iter().map(|&axis| of[axis]).collect::<Vec<_>>();
        let (dims, strides) = (reorder(&self.dims), reorder(&strides(&self.dims)));
        self.arranged(&dims, |axis, at| at * strides[axis], |var| var.permute(order))
    }

    pub fn broadcast(&self, dims: &[usize]) -> Outcome<Self> {
        if dims == self.dims {
            return Ok(self.clone());
        }
        if !common_shape([&self.dims[..], dims]).is_ok_and(|common| common == dims) {
            return Err(format!("shape {:?} cannot be broadcast to {dims:?}", self.dims));
        }
        let own = [&vec![1; dims.len() - self.rank()], &self.dims[..]].concat();
        let strides = strides(&own);
        let offset = |axis: usize, at| if own[axis] == 1 { 0 } else { at * strides[axis] };
        self.arranged(dims, offset, |var| var.broadcast(dims))
    }

    /// `count` positions along `axis`, from `start` on and `step` apart, all of which exist.
    pub fn span(&self, axis: usize, start: usize, count: usize, step: usize) -> Outcome<Self> {
        if count == self.dims[axis] {
            return Ok(self.clone());
        }
        let (dims, strides) = (with_length(&self.dims, axis, count), strides(&self.dims));
        let window = Window { stride: step, ..Window::span(start as isize, count) };
        let offset = |own, at| strides[own] * if own == axis { start + at * step } else { at };
        self.arranged(&dims, offset, |var| var.pick(axis, window, 0.0))
    }

    /// The position that `source` names for each of `count` along `axis`. All of those exist.
    pub fn take(
        &self,
        axis: usize,
        count: usize,
        mut source: impl FnMut(usize) -> Outcome<usize>,
    ) -> Outcome<Self> {
        let (dims, strides) = (with_length(&self.dims, axis, count), strides(&self.dims));
        let mut positions = Buffer::<i64>::scratch(allowance::spend(&[count])?);
        for (at, position) in positions.iter_mut().enumerate() {
            *position = source(at)? as i64;
        }
        let positions = Arc::new(positions);
        let offset = |own, at| strides[own] * if own == axis { positions[at] as usize } else { at };
        let indices = || Var::literal(Approx::exact(vec![count], Data::Int(positions.clone())));
        self.arranged(&dims, offset, |var| var.gather(axis, indices()))
    }

    /// A tensor of shape `dims`, whose each element is the one that `source` names in this one.
    pub fn pick(
        &self,
        dims: &[usize],
        source: impl FnMut(usize) -> Outcome<usize>,
    ) -> Outcome<Self> {
        self.reshape(&[self.len()])?.take(0, allowance::count(dims)?, source)?.reshape(dims)
    }

    /// `parts` end to end along `axis`, which the first of them has.
    pub fn concat(parts: &[&Self], axis: usize) -> Outcome<Self> {
        let first = parts[0];
        for part in parts {
            first.expect_like(part)?;
            if part.rank() != first.rank()
                || with_length(&part.dims, axis, first.dims[axis]) != first.dims
            {
                let (a, b) = (&first.dims, &part.dims);
                return Err(format!("shapes {a:?} and {b:?} cannot be joined along axis {axis}"));
            }
        }
        let dims = with_length(&first.dims, axis, parts.iter().map(|part| part.dims[axis]).sum());
        let len = allowance::count(&dims)?;
        let parts: Vec<&Self> = parts.iter().copied().filter(|part| !part.is_empty()).collect();
        let known: Option<Vec<&Data>> = parts.iter().map(|part| part.to_fold(len)).collect();
        // A constant that was built finer than the others is joined to them in the graph.
        let known = known
            .filter(|all| all.windows(2).all(|own| discriminant(own[0]) == discriminant(own[1])));
        match (&parts[..], known) {
            ([], _) => Self::empty(first.element, &dims),
            ([only], _) => Ok((*only).clone()),
            (_, Some(known)) => {
                allowance::spend(&dims)?;
                let all = Data::concat(&known).ok_or("its operands are not alike")?;
                let outer: usize = dims[..axis].iter().product();
                let runs = (0..outer).flat_map(|row| {
                    known.iter().scan(0, move |start, part| {
                        let (run, own) = (part.len() / outer, *start);
                        *start += part.len();
                        Some(own + row * run..own + (row + 1) * run)
                    })
                });
                Ok(Self::known(first.element, &dims, gathered(&all, len, runs.flatten())))
            }
            _ => {
                let vars = parts.iter().map(|part| part.var()).collect::<Outcome<Vec<_>>>()?;
                first.like(Var::concat(&vars, axis))
            }
        }
    }

    /// The elements, if a result of `len` is to be folded from them.
    fn to_fold(&self, len: usize) -> Option<&Data> {
        let Body::Known(data) = &self.body else { return None };
        (!self.element.is_float() || len <= FOLDED_FLOATS).then_some(data)
    }

    /// A value of shape `dims`. Each of its elements is found in this one at the sum over the axes
    /// of `offset(axis, position)`, and `in_graph` does the same to a node.
    fn arranged(
        &self,
        dims: &[usize],
        offset: impl Fn(usize, usize) -> usize,
        in_graph: impl FnOnce(Var) -> Var,
    ) -> Outcome<Self> {
        let len = allowance::count(dims)?;
        if len == 0 {
            return Self::empty(self.element, dims);
        }
        let Some(data) = self.to_fold(len) else { return self.like(in_graph(self.var()?)) };
        allowance::spend(dims)?;
        let (long, short): (Vec<usize>, Vec<usize>) =
            (0..dims.len()).partition(|&axis| dims[axis] > 1);
        let mut sources = vec![short.into_iter().map(|axis| offset(axis, 0)).sum::<usize>()];
        for axis in long {
            let mut finer = Vec::with_capacity(sources.len() * dims[axis]);
            for start in sources {
                finer.extend((0..dims[axis]).map(|at| start + offset(axis, at)));
            }
            sources = finer;
        }
        Ok(Self::known(self.element, dims, gathered(data, len, sources.into_iter())))
    }
}

fn gathered(data: &Data, len: usize, sources: impl Iterator<Item = usize>) -> Data {
    match data {
        Data::F32(x) => Data::F32(Buffer::collect(len, sources.map(|i| x[i])).into()),
        Data::F64(x) => Data::F64(Buffer::collect(len, sources.map(|i| x[i])).into()),
        Data::Int(x) => Data::Int(Buffer::collect(len, sources.map(|i| x[i])).into()),
        Data::Real(x) => Data::Real(Buffer::collect(len, sources.map(|i| x[i].clone())).into()),
    }
}

/// How far apart the positions of each axis are, in row-major order.
pub(super) fn strides(dims: &[usize]) -> Vec<usize> {
    (0..dims.len()).map(|axis| dims[axis + 1..].iter().product()).collect()
}

/// The elements before `axis`, along it and after it.
pub(super) fn around(dims: &[usize], axis: usize) -> [usize; 3] {
    [dims[..axis].iter().product(), dims[axis], dims[axis + 1..].iter().product()]
}

pub(super) fn with_length(dims: &[usize], axis: usize, length: usize) -> Vec<usize> {
    [&dims[..axis], &[length], &dims[axis + 1..]].concat()
}

/// The shape that all of `shapes` broadcast to, as in NumPy.
pub(super) fn common_shape<const N: usize>(shapes: [&[usize]; N]) -> Outcome<Vec<usize>> {
    let common = crate::graph::common_shape(&shapes);
    let dims = common.ok_or_else(|| format!("shapes {shapes:?} cannot be broadcast together"))?;
    allowance::count(&dims).map(|_| dims.into_vec())
}
