//! Interprets a graph over a domain: a scalar's values, or balls.
//!
//! Only a domain's own loops know its element type. All that plans, splits and moves is compiled
//! once, over `dyn AnyDomain` and [`Slice`].

mod audit;
mod chain;
mod classes;
mod deferral;
mod domain;
mod formula;
mod fused;
mod halve;
mod kept_step;
mod machine;
mod masked;
mod narrow;
mod operands;
mod parts;
mod plan;
mod planar;
mod precise;
mod product;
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

use std::collections::BTreeMap;

pub(crate) use classes::{Classed, Classes, result_of_tie};
use domain::AnyDomain;
pub(crate) use domain::Domain;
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

use crate::graph::{NodeId, StandIn};
use crate::kernel::Slice;
use crate::numbers::ball::{Ball, Known};
use crate::numbers::data::{AnyBuffer, Approx, Buffer, Shared};
use crate::numbers::float::BinaryFormat;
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
    /// The same in the run's own elements, if those are finer than f64.
    pub precise: Option<AnyBuffer>,
}

/// The elements of some nodes, which are then not evaluated.
pub(crate) type Given = Vec<(NodeId, AnyBuffer)>;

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

/// The `len` results of `kernel`, from `inputs` that are `rounded` to f32.
fn stand_in(
    kernel: &dyn StandIn,
    inputs: &[Slice],
    len: usize,
    rounded: fn(Slice) -> Buffer<f32>,
) -> Buffer<f32> {
    let inputs: Vec<Buffer<f32>> = inputs.iter().map(|&x| rounded(x)).collect();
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
// Plain indexing over slices of one known length is what the vectoriser understands best. There are
// hundreds of copies, so this has no inner loop or iterator for the compiler to take apart.
#[inline(always)]
fn zip_loop<const N: usize, T: Clone>(args: [&[T]; N], out: &mut [T], f: impl Fn([&T; N]) -> T) {
    let (len, mut i) = (out.len(), 0);
    let (a, b, c) = (&args[0][..len], &args[(N - 1) / 2][..len], args[N - 1]);
    if const { N > 1 } && c.len() < len {
        let same = &c[0].clone();
        while i < len {
            out[i] = f(of_three([&a[i], &b[i], same]));
            i += 1;
        }
    } else {
        let c = &c[..len];
        while i < len {
            out[i] = f(of_three([&a[i], &b[i], &c[i]]));
            i += 1;
        }
    }
}

/// `N` operands, of which `b` is the middle one of three, and `c` the last one.
#[inline(always)]
fn of_three<const N: usize, T: Copy>([a, b, c]: [T; 3]) -> [T; N] {
    const { assert!(N <= 3) };
    let mut x = [b; N];
    (x[0], x[N - 1]) = (a, c);
    x
}
