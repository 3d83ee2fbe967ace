//! Interprets a graph over a domain: a scalar's values, or balls.

mod balls;
mod fused;
mod plan;
mod reduce;
mod run;
mod values;

use std::collections::BTreeMap;

pub(crate) use balls::{Running, Tight};
pub(crate) use run::Run;
pub(crate) use values::{Machine, Values, with_machine};

use crate::ball::{Ball, Known};
use crate::data::{Approx, Element, Shared};
use crate::graph::Elementwise;
use crate::kernel::Matrix;
use crate::primitive::{Rule, WithRule, dispatch, operands};
use crate::real::Real;

/// What a source node reads.
#[derive(Clone)]
pub(crate) struct Source {
    pub stored: Approx,
    /// The exact values, if an earlier step of the same run has enclosed them.
    pub carried: Option<Shared<Ball>>,
}

impl From<Approx> for Source {
    fn from(stored: Approx) -> Self {
        Self { stored, carried: None }
    }
}

/// The sources of a graph, by key.
pub(crate) type Sources = BTreeMap<String, Source>;

/// What a kernel may need to know about the node that it evaluates.
#[derive(Clone, Copy)]
pub(crate) struct Site {
    /// Of each operand.
    pub known: [Known; 3],
    /// Whether any source or constant of the graph is infinite.
    pub infinities: bool,
}

/// One meaning of the primitives. Layout and the order of reductions are the same in all.
pub(crate) trait Domain: Sync {
    type Element: Element;

    /// The rough cost of an operation on one element, in eighths of a cycle.
    const COST: usize;
    /// Whether the kernels read their [`Site`].
    const ENCLOSES: bool;

    /// The source's own memory, if it needs no conversion.
    fn share(&self, source: &Source) -> Option<Shared<Self::Element>>;
    /// Converts the source's elements from `start` on.
    fn load(&self, source: &Source, start: usize, out: &mut [Self::Element]);
    fn constant(&self, value: &Real) -> Self::Element;
    /// The operands are as long as `out`, but the last may be one element that stands for all.
    fn map<const N: usize, R: Rule<N>>(
        &self,
        site: &Site,
        args: [&[Self::Element]; N],
        out: &mut [Self::Element],
    );
    fn matmul(&self, a: Matrix<Self::Element>, b: Matrix<Self::Element>, out: &mut [Self::Element]);
}

/// [`Domain::map`], for a primitive chosen at run time.
fn map<D: Domain>(
    domain: &D,
    op: Elementwise,
    site: &Site,
    args: &[&[D::Element]],
    out: &mut [D::Element],
) {
    struct Call<'a, D: Domain>(&'a D, &'a Site, &'a [&'a [D::Element]], &'a mut [D::Element]);

    impl<D: Domain> WithRule for Call<'_, D> {
        type Output = ();

        fn run<const N: usize, R: Rule<N>>(self) {
            self.0.map::<N, R>(self.1, operands(self.2), self.3);
        }
    }
    dispatch(op, Call(domain, site, args, out));
}

/// The loop of [`Domain::map`]. With `simd`, it is compiled for each instruction set.
#[inline(always)]
fn zip<const N: usize, T: Clone>(
    simd: bool,
    args: [&[T]; N],
    out: &mut [T],
    f: impl Fn([&T; N]) -> T,
) {
    if simd {
        crate::kernel::vectorized(
            #[inline(always)]
            || zip_loop(args, out, f),
        );
    } else {
        zip_loop(args, out, f);
    }
}

// Plain indexing over slices of one known length is what the vectoriser understands best.
#[allow(clippy::needless_range_loop)]
#[inline(always)]
fn zip_loop<const N: usize, T: Clone>(
    mut args: [&[T]; N],
    out: &mut [T],
    f: impl Fn([&T; N]) -> T,
) {
    let len = out.len();
    if N > 1 && args[N - 1].len() < len {
        let same = args[N - 1][0].clone();
        for arg in &mut args[..N - 1] {
            *arg = &arg[..len];
        }
        for i in 0..len {
            let mut x = [&same; N];
            for k in 0..N - 1 {
                x[k] = &args[k][i];
            }
            out[i] = f(x);
        }
    } else {
        for arg in &mut args {
            *arg = &arg[..len];
        }
        for i in 0..len {
            let mut x = [&args[0][i]; N];
            for k in 1..N {
                x[k] = &args[k][i];
            }
            out[i] = f(x);
        }
    }
}
