//! Interprets a graph over a domain: a scalar's values, or balls.

mod chain;
mod classes;
mod formula;
mod fused;
mod halve;
mod kept_step;
mod machine;
mod masked;
mod narrow;
mod operands;
mod plan;
mod planar;
mod precise;
mod reduce;
mod rows;
mod run;
mod running;
mod schedule;
mod single;
mod tight;
mod values;
mod watcher;
mod whole;

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::Arc;

pub(crate) use classes::Classes;
pub(crate) use kept_step::KeptStep;
pub(crate) use machine::{Machine, with_machine};
pub(crate) use masked::Masked;
pub(crate) use operands::Position;
pub(crate) use run::Run;
pub(crate) use running::Running;
pub(crate) use tight::Tight;
pub(crate) use values::Values;
use watcher::Watcher;
pub(crate) use watcher::{See, SeePlanes, Substitute};

use crate::graph::{Elementwise, StandIn};
use crate::kernel::{Matrix, RunFormula};
use crate::numbers::ball::{Ball, Known};
use crate::numbers::data::{Approx, Buffer, Data, Element, Shared};
use crate::numbers::float::BinaryFormat;
use crate::numbers::precise::Factor;
use crate::numbers::real::Real;
use crate::support::key::Key;

/// What a graph's sources read, by key.
#[derive(Clone, Default)]
pub(crate) struct Sources {
    pub stored: BTreeMap<Key, Approx>,
    /// The exact values, where an earlier step of the same run has enclosed them.
    pub carried: BTreeMap<Key, Carried>,
}

impl Sources {
    pub fn declare_errors(&self) -> bool {
        self.stored.values().any(|stored| stored.error.is_some())
    }
}

/// Enclosures that one step of a run hands to the next.
#[derive(Clone)]
pub(crate) struct Carried {
    pub balls: Shared<Ball>,
    /// The same as a `Buffer` of the run's own elements, if those are finer than f64.
    pub precise: Option<Arc<dyn Any + Send + Sync>>,
}

/// What one source or literal reads.
#[derive(Clone, Copy)]
pub(crate) struct Source<'a> {
    pub stored: &'a Approx,
    pub carried: Option<&'a Carried>,
}

/// What a kernel may need to know about the node that it evaluates.
#[derive(Clone, Copy)]
pub(crate) struct Site {
    /// Of the result, if that is not the scalar's own.
    pub format: Option<BinaryFormat>,
    /// Of each operand.
    pub known: [Known; 3],
    /// Whether anything stored in the graph is infinite.
    pub infinities: bool,
}

type Product<D> =
    fn(&D, Option<BinaryFormat>, Factor<ElementOf<D>>, Factor<ElementOf<D>>, &mut [ElementOf<D>]);
type InPlanes<D> = fn(&D, fused::Share<ElementOf<D>>);
type HalveRows<E> = fn(Elementwise, &[E], usize, &mut [E]);
type ElementOf<D> = <D as Domain>::Element;

/// One meaning of the primitives. Layout and the order of reductions are the same in all.
pub(crate) trait Domain: Sync {
    /// Its default is an exact 0.
    type Element: Element;

    /// The rough cost of an operation on one element, in eighths of a cycle.
    const COST: usize;
    /// Whether the kernels read what is known at their [`Site`].
    const ENCLOSES: bool;
    /// Whether [`Domain::stand_in`] reads the exact value. If not, that may be any other operand.
    const READS_EXACT: bool = true;
    /// A matrix product that reads stored floats in place, for a domain whose elements are large.
    const STORED_PRODUCT: Option<Product<Self>> = None;
    /// Evaluates a part of a chain, for a domain whose kernels keep midpoints and radii apart.
    const PLANAR: Option<InPlanes<Self>> = None;
    /// Runs several arithmetic operations at once, for a domain in which a pass over a tile costs
    /// more than the arithmetic.
    const FORMULA: Option<RunFormula<Self::Element>> = None;
    /// One level of a reduction's tree for many rows of this length, at least 16, for the same kind of domain.
    const HALVE_ROWS: Option<HalveRows<Self::Element>> = None;

    /// Whether stored floats keep their values when loaded, so that they may be read in place.
    fn loads_unchanged(_format: Option<BinaryFormat>, _data: &Data) -> bool {
        true
    }

    /// The source's own memory, if it needs no conversion.
    fn share(&self, format: Option<BinaryFormat>, source: Source) -> Option<Shared<Self::Element>>;
    /// Converts the source's elements from `start` on.
    fn load(
        &self,
        format: Option<BinaryFormat>,
        source: Source,
        start: usize,
        out: &mut [Self::Element],
    );
    fn constant(&self, format: Option<BinaryFormat>, value: &Real) -> Self::Element;
    /// The operands are as long as `out`, but the last may be one element that stands for all.
    fn map(
        &self,
        op: Elementwise,
        site: &Site,
        args: &[&[Self::Element]],
        out: &mut [Self::Element],
    );
    fn matmul(
        &self,
        format: Option<BinaryFormat>,
        a: Matrix<Self::Element>,
        b: Matrix<Self::Element>,
        out: &mut [Self::Element],
    );
    /// The first of `args` is the exact value, and the others are the kernel's inputs.
    fn stand_in(&self, kernel: &dyn StandIn, args: &[&[Self::Element]], out: &mut [Self::Element]);
}

/// The `len` results of `kernel`, from the `value` of each element of `inputs` rounded to f32.
fn stand_in<T>(
    kernel: &dyn StandIn,
    inputs: &[&[T]],
    len: usize,
    value: fn(&T) -> f64,
) -> Buffer<f32> {
    let rounded = |x: &&[T]| Buffer::collect(x.len(), x.iter().map(|x| value(x) as f32));
    let inputs: Vec<Buffer<f32>> = inputs.iter().map(rounded).collect();
    let mut out = Buffer::scratch(len);
    kernel.compute(&inputs.iter().map(|x| &x[..]).collect::<Vec<_>>(), &mut out);
    out
}

/// [`zip_loop`], compiled for each instruction set.
#[inline(always)]
fn zip<const N: usize, T: Clone>(args: [&[T]; N], out: &mut [T], f: impl Fn([&T; N]) -> T) {
    crate::kernel::vectorized(
        #[inline(always)]
        move || zip_loop(args, out, f),
    );
}

/// The loop of [`Domain::map`].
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
