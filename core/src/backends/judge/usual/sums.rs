//! Sums in the carrier, one term after another: of the usual orders, that loses the most.
//!
//! The terms are scaled first and the sum is scaled back, so that each run has other errors.

use super::carrier::Carrier;
use super::habits::Habits;
use crate::execution::{Run, Values};
use crate::graph::{NodeId, Op};
use crate::kernel::vectorized;
use crate::numbers::data::{Buffer, update_with};
use crate::support::error::Result;

/// A longer sum is taken in parts: in turn it would begin to stall, which is not usual.
const LONGEST: usize = 1 << 16;
/// So many rows are added side by side, since each addition waits for the one before it.
const SIDE_BY_SIDE: usize = 8;

/// The matrix product, sum along axes or scatter `id`.
pub(super) fn add_up<S: Carrier>(
    (run, id): (&Run, NodeId),
    habits: &Habits,
    args: &[&[S]],
    out: &mut [S],
) -> Result<()> {
    let (node, scale) = (&run.graph[id], S::from_f64(habits.scale));
    match &node.op {
        Op::Reduce(_, axes) => {
            let dims = &run.graph[node.args[0]].dims;
            let (length, inner) =
                (dims[axes.clone()].iter().product(), dims[axes.end..].iter().product());
            reduce(args[0], [length, inner], habits, out);
        }
        Op::Scatter => {
            let (length, inner) = (node.dims[1], node.dims[2]);
            let indices = run.indices(node.args[1], length, None)?;
            out.fill(S::default());
            let pairs = out.chunks_mut(length * inner).zip(args[0].chunks(indices.len() * inner));
            for (table, rows) in pairs {
                for at in in_order(0..indices.len(), habits) {
                    let sums = &mut table[indices[at] as usize * inner..][..inner];
                    add_scaled(sums, &rows[at * inner..], scale);
                }
            }
        }
        _ => multiply((run, id), habits, [args[0], args[1]], out)?,
    }
    let unscale = S::from_f64(1.0 / habits.scale);
    vectorized(
        #[inline(always)]
        || out.iter_mut().for_each(|sum| *sum = *sum * unscale),
    );
    Ok(())
}

/// The sums of each `length` terms up to each one, or in `reverse` from it on.
pub(super) fn run_along<S: Carrier>(
    terms: &[S],
    (length, reverse): (usize, bool),
    habits: &Habits,
    out: &mut [S],
) {
    let [scale, unscale] = [habits.scale, 1.0 / habits.scale].map(S::from_f64);
    for (sums, terms) in out.chunks_mut(length).zip(terms.chunks(length)) {
        let mut total = S::default();
        for step in 0..length {
            let at = if reverse { length - 1 - step } else { step };
            total = total + terms[at] * scale;
            sums[at] = total * unscale;
        }
    }
}

fn in_order(terms: std::ops::Range<usize>, habits: &Habits) -> impl Iterator<Item = usize> + use<> {
    let (last, is_backward) = (terms.start + terms.end - 1, habits.adds_backward);
    terms.map(move |at| if is_backward { last - at } else { at })
}

fn add_scaled<S: Carrier>(sums: &mut [S], terms: &[S], scale: S) {
    update_with(sums, terms, move |sum, term| sum + term * scale);
}

/// From \[outer, `length`, `inner`\] to \[outer, `inner`\].
fn reduce<S: Carrier>(terms: &[S], [length, inner]: [usize; 2], habits: &Habits, out: &mut [S]) {
    let [scale, one] = [habits.scale, 1.0].map(S::from_f64);
    let width = if inner == 1 { SIDE_BY_SIDE } else { inner };
    let mut part = vec![S::default(); width];
    out.fill(S::default());
    for (totals, terms) in out.chunks_mut(width).zip(terms.chunks(length * width)) {
        for first in (0..length).step_by(LONGEST) {
            let order = in_order(first..length.min(first + LONGEST), habits);
            if inner == 1 {
                let row = |row: usize| &terms[row.min(totals.len() - 1) * length..][..length];
                let rows: [&[S]; SIDE_BY_SIDE] = std::array::from_fn(row);
                let add = |sums: [S; SIDE_BY_SIDE], at: usize| {
                    std::array::from_fn(|row| sums[row] + rows[row][at] * scale)
                };
                part.copy_from_slice(&order.fold([S::default(); SIDE_BY_SIDE], add));
            } else {
                part.fill(S::default());
                order.for_each(|at| add_scaled(&mut part, &terms[at * inner..], scale));
            }
            add_scaled(totals, &part, one);
        }
    }
}

/// The library's product adds in turn. With the elements of both operands in reverse, it adds
/// backward, and gives its own elements in reverse.
fn multiply<S: Carrier>(
    (run, id): (&Run, NodeId),
    habits: &Habits,
    args: [&[S]; 2],
    out: &mut [S],
) -> Result<()> {
    let (scale, smaller) = (S::from_f64(habits.scale), usize::from(args[1].len() < args[0].len()));
    let mut scaled = Buffer::mapped(args[smaller], |&x| x * scale);
    let other = args[1 - smaller];
    let reversed = habits.adds_backward.then(|| {
        scaled.reverse();
        Buffer::collect(other.len(), other.iter().rev().copied())
    });
    let mut args = [reversed.as_deref().unwrap_or(other); 2];
    args[smaller] = &scaled;
    out.copy_from_slice(&run.apply(&Values::<S>::default(), id, &args)?);
    if habits.adds_backward {
        out.reverse();
    }
    Ok(())
}
