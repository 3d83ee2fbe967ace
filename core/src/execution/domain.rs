//! A meaning of the primitives, and the form in which the interpreter sees it.

use std::ops::Range;

use super::formula::Formula;
use super::planar::Planar;
use super::run::Slots;
use super::{Site, Source, Watcher};
use crate::graph::{Elementwise, StandIn};
use crate::kernel::{Matrix, RunFormula, Slice, SliceMut};
use crate::numbers::data::{AnyBuffer, Buffer, Data, Element, Shared};
use crate::numbers::float::BinaryFormat;
use crate::numbers::precise::Factor;
use crate::numbers::real::Real;

pub(super) type HalveRows = fn(Elementwise, Slice, usize, SliceMut);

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
    /// Runs several arithmetic operations at once, for a domain in which a pass over a tile costs
    /// more than the arithmetic.
    const FORMULA: Option<RunFormula<Self::Element>> = None;
    /// One level of a reduction's tree for many rows of this length, at least 16, for the same
    /// kind of domain.
    const HALVE_ROWS: Option<HalveRows> = None;

    /// Its kernels, if they keep midpoints and radii apart.
    fn planar(&self) -> Option<&dyn Planar> {
        None
    }

    /// Whether a product reads these stored floats in place. That pays if elements are large.
    fn reads_in_place(&self, _: Option<BinaryFormat>, _: &Data) -> bool {
        false
    }

    /// Whether this is an exact +0, for a domain whose products may leave out some of those.
    fn is_zero(_: &Self::Element) -> bool {
        false
    }

    /// The source's own memory, if it needs no conversion.
    fn share(&self, _: Option<BinaryFormat>, _: Source) -> Option<Shared<Self::Element>> {
        None
    }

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
        factors: [Factor<Self::Element>; 2],
        out: &mut [Self::Element],
    );

    /// The first of `args` is the exact value, and the others are the kernel's inputs.
    fn stand_in(&self, _: &dyn StandIn, args: &[Slice], mut out: SliceMut) {
        out.write(0, args[0]);
    }
}

/// The constants of a [`Domain`].
#[derive(Clone, Copy)]
pub(super) struct Traits {
    pub element_size: usize,
    pub cost: usize,
    pub encloses: bool,
    pub reads_exact: bool,
    pub has_formulas: bool,
    pub halve_rows: Option<HalveRows>,
}

/// A [`Domain`] over slices of any type, so that the interpreter is compiled once.
pub(super) trait AnyDomain: Sync {
    fn traits(&self) -> Traits;
    /// Elements of unspecified value.
    fn scratch(&self, len: usize) -> AnyBuffer;
    /// One element: `value`, or the default.
    fn constant(&self, format: Option<BinaryFormat>, value: Option<&Real>) -> AnyBuffer;
    fn planar(&self) -> Option<&dyn Planar>;
    fn reads_in_place(&self, format: Option<BinaryFormat>, data: &Data) -> bool;
    fn share(&self, format: Option<BinaryFormat>, source: Source) -> Option<AnyBuffer>;
    fn load(&self, format: Option<BinaryFormat>, source: Source, start: usize, out: SliceMut);
    fn map(&self, op: Elementwise, site: &Site, args: &[Slice], out: SliceMut);
    fn matmul(&self, format: Option<BinaryFormat>, factors: [AnyFactor; 2], out: SliceMut);
    /// Those of the rows `among` that are all [zeros](Domain::is_zero).
    fn zero_rows(&self, factor: AnyFactor, among: Vec<usize>) -> Vec<usize>;
    fn stand_in(&self, kernel: &dyn StandIn, args: &[Slice], out: SliceMut);
    fn formula(&self, of: &Formula, _: &Slots, _: &Watcher, _: &mut [SliceMut], _: Range<usize>);
}

/// A [`Factor`] of any domain.
#[derive(Clone, Copy)]
pub(super) enum AnyFactor<'a> {
    Elements(Matrix<'a, ()>, Slice<'a>),
    F32(Matrix<'a, f32>),
    F64(Matrix<'a, f64>),
}

impl<'a> AnyFactor<'a> {
    pub fn transposed(self) -> Self {
        match self {
            Self::Elements(layout, elements) => Self::Elements(layout.transposed(), elements),
            Self::F32(stored) => Self::F32(stored.transposed()),
            Self::F64(stored) => Self::F64(stored.transposed()),
        }
    }

    pub fn layout(self) -> Matrix<'a, ()> {
        match self {
            Self::Elements(layout, _) => layout,
            Self::F32(stored) => stored.over(&[]),
            Self::F64(stored) => stored.over(&[]),
        }
    }

    #[inline(never)]
    fn typed<E: Element>(self) -> Factor<'a, E> {
        match self {
            Self::Elements(layout, elements) => Factor::Elements(layout.over(elements.typed())),
            Self::F32(stored) => Factor::F32(stored),
            Self::F64(stored) => Factor::F64(stored),
        }
    }
}

impl<D: Domain> AnyDomain for D {
    fn traits(&self) -> Traits {
        Traits {
            element_size: size_of::<D::Element>(),
            cost: D::COST,
            encloses: D::ENCLOSES,
            reads_exact: D::READS_EXACT,
            has_formulas: const { D::FORMULA.is_some() },
            halve_rows: D::HALVE_ROWS,
        }
    }

    fn scratch(&self, len: usize) -> AnyBuffer {
        AnyBuffer::of(Buffer::<D::Element>::scratch(len))
    }

    fn constant(&self, format: Option<BinaryFormat>, value: Option<&Real>) -> AnyBuffer {
        let mut one = self.scratch(1);
        one.all_mut().typed()[0] = match value {
            Some(value) => Domain::constant(self, format, value),
            None => Default::default(),
        };
        one
    }

    fn planar(&self) -> Option<&dyn Planar> {
        Domain::planar(self)
    }

    fn reads_in_place(&self, format: Option<BinaryFormat>, data: &Data) -> bool {
        Domain::reads_in_place(self, format, data)
    }

    fn share(&self, format: Option<BinaryFormat>, source: Source) -> Option<AnyBuffer> {
        Some(AnyBuffer::shared(Domain::share(self, format, source)?))
    }

    fn load(&self, format: Option<BinaryFormat>, source: Source, start: usize, out: SliceMut) {
        Domain::load(self, format, source, start, out.typed());
    }

    fn map(&self, op: Elementwise, site: &Site, args: &[Slice], out: SliceMut) {
        let last = args.len() - 1;
        let typed = [args[0].typed(), args[last.min(1)].typed(), args[last].typed()];
        Domain::map(self, op, site, &typed[..args.len()], out.typed());
    }

    fn matmul(&self, format: Option<BinaryFormat>, [a, b]: [AnyFactor; 2], out: SliceMut) {
        Domain::matmul(self, format, [a.typed(), b.typed()], out.typed());
    }

    fn zero_rows(&self, factor: AnyFactor, mut among: Vec<usize>) -> Vec<usize> {
        let Factor::Elements(x) = factor.typed() else { return Vec::new() };
        // The middle comes first, because pictures and padded rows begin with zeros.
        let is_zero = |row, col| D::is_zero(x.at(row, col));
        among.retain(|&row| is_zero(row, x.cols / 2) && (0..x.cols).all(|col| is_zero(row, col)));
        among
    }

    fn stand_in(&self, kernel: &dyn StandIn, args: &[Slice], out: SliceMut) {
        Domain::stand_in(self, kernel, args, out);
    }

    fn formula(
        &self,
        formula: &Formula,
        slots: &Slots,
        watcher: &Watcher,
        places: &mut [SliceMut],
        range: Range<usize>,
    ) {
        // The constant keeps the other domains from compiling this.
        if const { D::FORMULA.is_some() } {
            formula.run(D::FORMULA.expect("it has one"), slots, watcher, places, range);
        }
    }
}
