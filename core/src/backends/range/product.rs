//! Matrix products of spans, term by term.

use super::Span;
use super::rounder::Rounder;
use super::terms::{Terms, lowered};
use crate::kernel::{Matrix, share_out, vectorized, worth_splitting};
use crate::numbers::ball::{U, larger, power_of_two, smaller, up};

/// Columns whose sums are carried at once.
const LANES: usize = 8;

/// A sum from left to right, to nearest.
#[derive(Clone, Copy)]
pub(super) struct Chain {
    pub rounder: Rounder,
    pub rounds_products: bool,
}

/// The terms of each element of `a`·`b`, and what a `chain` loses in adding them; infinite if none
/// is given.
pub(super) fn multiply(
    a: Matrix<Span>,
    b: Matrix<Span>,
    chain: Option<Chain>,
    out: &mut [(Terms, f64)],
) {
    let left: Vec<Span> =
        (0..a.rows * a.cols).map(|i| raised(*a.at(i / a.cols, i % a.cols))).collect();
    let panel = |first: usize| -> Vec<Lanes> {
        let at = |k, lane: usize| raised(*b.at(k, (first + lane).min(b.cols - 1)));
        (0..b.rows).map(|k| Lanes::new(std::array::from_fn(|lane| at(k, lane)))).collect()
    };
    let share = a.rows.div_ceil(worth_splitting(2 * out.len() * a.cols));
    let jobs = left.chunks(share * a.cols).zip(out.chunks_mut(share * b.cols));
    share_out(jobs.collect(), |(rows, out)| {
        for first in (0..b.cols).step_by(LANES) {
            let panel = panel(first);
            for (row, out) in rows.chunks(a.cols).zip(out.chunks_mut(b.cols)) {
                let sums = vectorized(
                    #[inline(always)]
                    || Sums::of(row, &panel, chain),
                );
                for (lane, out) in out[first..].iter_mut().take(LANES).enumerate() {
                    *out = sums.lane(lane, a.cols, chain.is_some());
                }
            }
        }
    });
}

/// Sets [`Terms::partner`] for each element of `a`·`b` that may have a factor below `min_normal`.
pub(super) fn find_partners([a, b]: [Matrix<Span>; 2], min_normal: f64, out: &mut [(Terms, f64)]) {
    let survey = |matrix: Matrix<Span>| -> Vec<(bool, f64)> {
        let see = |(has_subnormal, size): (bool, f64), x: Span| {
            (has_subnormal || x.least() < min_normal && !x.is_zero(), size.max(x.size()))
        };
        let row = |i| (0..matrix.cols).map(|k| *matrix.at(i, k)).fold((false, min_normal), see);
        (0..matrix.rows).map(row).collect()
    };
    let (rows, columns) = (survey(a), survey(b.transposed()));
    for (row, out) in rows.iter().zip(out.chunks_mut(b.cols)) {
        for (column, (terms, _)) in columns.iter().zip(out).filter(|own| own.1.0.count > 0.0) {
            let partners = [(row.0, column.1), (column.0, row.1)].into_iter().filter(|own| own.0);
            terms.partner = partners.map(|own| own.1).fold(0.0, f64::max);
        }
    }
}

/// Moves tiny ends and errors outward, so that no product of two underflows in f64.
fn raised(x: Span) -> Span {
    const LEAST: f64 = power_of_two(-500);
    let up = |x: f64| match x {
        _ if x.abs() >= LEAST => x,
        _ if x > 0.0 => LEAST,
        _ => 0.0,
    };
    Span { low: -up(-x.low), high: up(x.high), error: up(x.error) }
}

type Row = [f64; LANES];

struct Lanes {
    low: Row,
    high: Row,
    error: Row,
    size: Row,
}

impl Lanes {
    fn new(x: [Span; LANES]) -> Self {
        let (low, high) = (x.map(|x| x.low), x.map(|x| x.high));
        Self { low, high, error: x.map(|x| x.error), size: x.map(Span::size) }
    }
}

/// The fields of [`Terms`] and the chain's loss, in plain f64.
#[derive(Default)]
struct Sums {
    low: Row,
    high: Row,
    error: Row,
    above: Row,
    below: Row,
    count: Row,
    exposure: Row,
    loss: Row,
}

/// The relative error of a sum of `terms` terms in f64, each the result of a few operations.
fn slack(terms: usize) -> f64 {
    up::compounded(2.0 * U, terms + 8)
}

impl Sums {
    /// Each step of a chain rounds the exact partial sum plus all that was lost before it, and so
    /// loses half an ulp of that. A term that is exactly 0 loses nothing.
    #[inline(always)]
    fn of(row: &[Span], panel: &[Lanes], chain: Option<Chain>) -> Self {
        let (mut sums, slack) = (Self::default(), slack(row.len()));
        for (a, b) in row.iter().zip(panel) {
            let size = larger(a.high, -a.low);
            let mut term = [0.0; LANES];
            #[allow(clippy::needless_range_loop)]
            for j in 0..LANES {
                let (p, q) = (a.low * b.low[j], a.low * b.high[j]);
                let (r, s) = (a.high * b.low[j], a.high * b.high[j]);
                let low = smaller(smaller(p, q), smaller(r, s));
                let high = larger(larger(p, q), larger(r, s));
                term[j] = larger(high, -low);
                let counts = if term[j] > 0.0 { 1.0 } else { 0.0 };
                sums.low[j] += low;
                sums.high[j] += high;
                // An operand that is not finite makes this infinite or NaN.
                sums.error[j] += size * b.error[j] + a.error * b.size[j];
                sums.above[j] += larger(high, 0.0);
                sums.below[j] += larger(-low, 0.0);
                sums.count[j] += counts;
                sums.exposure[j] += counts * larger(size, 1.0) * larger(b.size[j], 1.0);
            }
            let Some(Chain { rounder, rounds_products }) = chain else { continue };
            #[allow(clippy::needless_range_loop)]
            for j in 0..LANES {
                let product =
                    if rounds_products { rounder.loss(term[j] * (1.0 + slack)) } else { 0.0 };
                let unsure = slack * (sums.above[j] + sums.below[j]);
                let partial = larger(sums.high[j], -sums.low[j]) + unsure + sums.loss[j] + product;
                let step = product + rounder.loss(partial * (1.0 + slack));
                sums.loss[j] += if term[j] > 0.0 { step } else { 0.0 };
            }
        }
        sums
    }

    /// Lane `j`, with the rounding of f64 taken outward.
    fn lane(&self, j: usize, terms: usize, is_chain: bool) -> (Terms, f64) {
        let slack = slack(terms);
        let grown = |x: f64| up::mul(x, up::add(1.0, slack));
        let (above, below) = (grown(self.above[j]), grown(self.below[j]));
        let low = lowered(self.low[j], below, slack, 0.0);
        let high = -lowered(-self.high[j], above, slack, 0.0);
        let sum = Span::finite(low, high, grown(self.error[j]));
        let (count, exposure) = (self.count[j], grown(self.exposure[j]));
        let peak = up::add(above, below);
        let terms =
            Terms { sum, above, below, count, exposure, peak, others: peak, ..Terms::default() };
        (terms, if is_chain { grown(self.loss[j]) } else { f64::INFINITY })
    }
}
