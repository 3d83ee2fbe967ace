//! The nodes that add: matrix products, sums, and what a backend may merge into them.

use super::Span;
use super::backend::Backend;
use super::mask::absorbed;
use super::moving::Moving;
use super::product::{Chain, find_partners, multiply};
use super::rounder::Rounder;
use super::terms::{Summing, Terms};
use crate::backends::profile::{Direction, Function, MultiplyAdd, Order};
use crate::execution::Run;
use crate::graph::{Elementwise, NodeId, Op, Reduction};
use crate::kernel::Matrix;
use crate::numbers::data::Buffer;
use crate::numbers::float::BinaryFormat;
use crate::support::error::Result;

/// Sums that are not finished yet.
pub(super) struct OpenSums {
    pub terms: Buffer<Terms>,
    pub summing: Summing,
    /// What the factors of its terms are rounded to.
    pub factors: Rounder,
}

/// The finished sums, and their terms for a reader that may merge them.
pub(super) type Summed = (Buffer<Span>, OpenSums);

impl Clone for OpenSums {
    fn clone(&self) -> Self {
        Self { terms: Buffer::collect(self.terms.len(), self.terms.iter().copied()), ..*self }
    }
}

impl OpenSums {
    pub fn of(backend: Backend, spans: &[Span]) -> Self {
        let terms = Buffer::collect(spans.len(), spans.iter().map(|&x| Terms::single(x)));
        Self { terms, summing: Summing::plain(backend.own), factors: backend.own }
    }

    pub fn mapped(mut self, change: impl Fn(usize, Terms) -> Terms) -> Self {
        self.terms.iter_mut().enumerate().for_each(|(i, terms)| *terms = change(i, *terms));
        self
    }

    /// After a rounding to a narrower format, which gave `rounded` for the finished sums.
    pub fn narrowed(self, to: Rounder, rounded: &[Span]) -> Self {
        // Clipping is no rounding, so the sums have to be finished first.
        if to.format.is_some_and(|format| format.saturates()) {
            return self.mapped(|i, _| Terms::single(rounded[i]));
        }
        self.mapped(|i, terms| {
            if rounded[i].is_finite() { terms.narrowed(to) } else { Terms::single(rounded[i]) }
        })
    }

    /// Through a node that moves or sums elements, and `stores` each sum or does not.
    pub fn through(self, run: &Run, id: NodeId, stores: bool) -> Result<Self> {
        let domain = Moving {
            fold: &|_, &a: &Terms, &b| a.plus(b, stores),
            exactly: |x| Terms::single(Span::point(x)),
        };
        Ok(Self { terms: run.apply(&domain, id, &[&self.terms])?, ..self })
    }

    fn finish(self) -> Summed {
        let spans = self.terms.iter().map(|terms| terms.finish(self.summing, f64::INFINITY));
        (Buffer::collect(self.terms.len(), spans), self)
    }
}

impl Backend<'_> {
    /// `summing`, with the format that partial sums are stored in if this node `stores` any.
    pub fn storing(self, summing: Summing, stores: bool) -> Summing {
        let storage = stores.then(|| self.storage());
        Summing { storage: storage.or(summing.storage), ..summing }
    }

    /// The matrix product `id` of operands that are already in their format. It `is_rescaled` if a
    /// factor of theirs may be deferred to the finished sum.
    pub fn matmul(
        self,
        run: &Run,
        id: NodeId,
        transpose: [bool; 2],
        args: [&[Span]; 2],
        is_rescaled: bool,
    ) -> Summed {
        let (node, profile) = (&run.graph[id], self.profile);
        let rounder = self.own.toward(profile.accumulation);
        let rounds_products = profile.multiply_add != MultiplyAdd::Fused;
        let is_chain = profile.order != Order::Any && rounder.direction == Direction::Nearest;
        let chain = is_chain.then_some(Chain { rounder, rounds_products });
        let matrix = |arg: usize, index: usize| {
            let dims = &run.graph[node.args[arg]].dims;
            let (rows, cols) = (dims[dims.len() - 2], dims[dims.len() - 1]);
            let matrix =
                Matrix::row_major(&args[arg][index * rows * cols..][..rows * cols], rows, cols);
            if transpose[arg] { matrix.transposed() } else { matrix }
        };
        let operands = profile.operand_format(node).0;
        let truncated = operands.binary().filter(|_| rounder.direction == Direction::TowardZero);
        let least_normal = truncated.map_or(0.0, BinaryFormat::min_normal);
        let part = profile.stored_part(run.graph, id);
        let mut sums = Buffer::scratch(node.len());
        let each = node.dims[node.dims.len() - 2..].iter().product();
        for (index, out) in sums.chunks_mut(each).enumerate() {
            let (a, b) = (matrix(0, index), matrix(1, index));
            multiply(a, b, chain, out);
            if truncated.is_some() {
                find_partners([a, b], least_normal, out);
            }
            if let Some(part) = part {
                out.iter_mut().for_each(|(terms, _)| *terms = terms.in_parts(a.cols, part));
            }
        }
        // Even with fused multiply-adds, the first product of each partial sum is rounded.
        let summing = Summing {
            relative: rounder.unit(),
            least_normal,
            is_rescaled,
            ..Summing::plain(rounder)
        };
        let factors = self.rounder(operands);
        finish_chains(
            &sums,
            self.storing(summing, part.is_some()),
            if factors.holds(self.own.format) { self.own } else { factors },
        )
    }

    /// The sum, fold or scatter `id`, in an order that is not Ulpine's. It `is_rescaled` if a factor of
    /// its terms may be deferred to the finished sum.
    pub fn sum(
        self,
        run: &Run,
        id: NodeId,
        spans: &[Span],
        open: Option<OpenSums>,
        is_rescaled: bool,
    ) -> Result<Summed> {
        let (Op::Reduce(Reduction::Sum, axes), Order::LeftToRight) =
            (&run.graph[id].op, self.profile.order)
        else {
            let mut open = open.unwrap_or_else(|| OpenSums::of(self, spans));
            open.summing.is_rescaled |= is_rescaled;
            let stores = self.profile.stored_part(run.graph, id).is_some();
            let open = OpenSums { summing: self.storing(open.summing, stores), ..open };
            return Ok(open.through(run, id, stores)?.finish());
        };
        let dims = &run.graph[run.graph[id].args[0]].dims;
        let (length, inner) =
            (dims[axes.clone()].iter().product(), dims[axes.end..].iter().product());
        let ones = vec![Span::point(1.0); length];
        let chain = Some(Chain { rounder: self.own, rounds_products: false });
        let mut sums = Buffer::scratch(run.graph[id].len());
        for (terms, out) in spans.chunks(length * inner).zip(sums.chunks_mut(inner)) {
            multiply(
                Matrix::row_major(&ones, 1, length),
                Matrix::row_major(terms, length, inner),
                chain,
                out,
            );
        }
        Ok(finish_chains(&sums, Summing::plain(self.own), self.own))
    }

    /// An addition or a subtraction that may be merged with the sums around it, and that `stores`
    /// each of its partial sums or does not.
    pub fn merged(
        self,
        op: Elementwise,
        stores: bool,
        spans: [&[Span]; 2],
        open: [Option<OpenSums>; 2],
    ) -> Summed {
        let is_alone = open.iter().all(Option::is_none);
        let [a, b] = open;
        let [a, b] = [(a, spans[0]), (b, spans[1])]
            .map(|(open, own)| open.unwrap_or_else(|| OpenSums::of(self, own)));
        let factors = if a.factors.unit() > b.factors.unit() { a.factors } else { b.factors };
        let mut sum =
            OpenSums { summing: self.storing(a.summing.merge(b.summing), stores), factors, ..a };
        let mut finished = Buffer::scratch(sum.terms.len());
        for (i, (terms, out)) in sum.terms.iter_mut().zip(&mut *finished).enumerate() {
            let pair = [spans[0][i], spans[1][i]];
            let (added, its_terms) = if op == Elementwise::Sub {
                (-pair[1], -b.terms[i])
            } else {
                (pair[1], b.terms[i])
            };
            *terms = terms.plus(its_terms, stores);
            // No order changes an infinity, while the other side's partial sums are finite.
            let has_infinity = pair.iter().any(|x| x.least() == f64::INFINITY);
            *out = if is_alone || has_infinity {
                self.map(op, &pair)
            } else {
                absorbed(pair[0] + added, *terms, sum.summing)
                    .unwrap_or_else(|| terms.finish(sum.summing, f64::INFINITY))
            };
            if has_infinity {
                *terms = Terms::single(*out);
            }
        }
        (finished, sum)
    }

    /// The terms that a selection with the operands `args` passes on. `open` is operand `side`, and
    /// the other side is 0. An execution keeps all terms of an element or none, so only their total
    /// depends on how it chooses.
    pub fn routed(self, open: OpenSums, side: usize, args: &[&[Span]]) -> OpenSums {
        open.mapped(|i, terms| {
            let mut operands = [args[0][i], args[1][i], args[2][i]];
            operands[side] = terms.sum;
            let sum = self.map(Elementwise::Select, &operands);
            // Terms that cancel have a sum of 0 too, so it takes the condition to drop them.
            operands[side] = Span::point(1.0);
            let is_dropped = self.map(Elementwise::Select, &operands).is_zero();
            if is_dropped { Terms::default() } else { Terms { sum, ..terms } }
        })
    }

    /// `open` times `scales`, or over them, where those may be folded into its terms.
    pub fn scaled(self, op: Elementwise, open: OpenSums, spans: [&[Span]; 2]) -> Summed {
        let inverts = op == Elementwise::Div;
        let inversion = if inverts { self.accuracy(Function::Divide).relative } else { 0.0 };
        self.scaled_as(open.summing.scaled(open.factors, inversion), op, open, spans)
    }

    /// The same, where `summing` has the roundings that the scales add.
    pub fn scaled_as(
        self,
        summing: Summing,
        op: Elementwise,
        open: OpenSums,
        [sums, scales]: [&[Span]; 2],
    ) -> Summed {
        let inverts = op == Elementwise::Div;
        let scale = |i: usize| if inverts { Span::point(1.0) / scales[i] } else { scales[i] };
        let (mut spans, open) =
            OpenSums { summing, ..open }.mapped(|i, terms| terms.scaled(scale(i))).finish();
        for (i, (out, &terms)) in spans.iter_mut().zip(&*open.terms).enumerate() {
            // The scale may as well be applied last. That also covers its product with a mask.
            let last = self.map(op, &[sums[i], scales[i]]);
            *out = if sums[i].least() == f64::INFINITY {
                last
            } else {
                absorbed(last, terms, summing).unwrap_or_else(|| last.join(*out))
            };
        }
        let open = open
            .mapped(|i, terms| if spans[i].is_finite() { terms } else { Terms::single(spans[i]) });
        (spans, open)
    }
}

fn finish_chains(sums: &[(Terms, f64)], summing: Summing, factors: Rounder) -> Summed {
    let spans = sums.iter().map(|&(terms, loss)| terms.finish(summing, loss));
    let terms = Buffer::collect(sums.len(), sums.iter().map(|sum| sum.0));
    (Buffer::collect(sums.len(), spans), OpenSums { terms, summing, factors })
}
