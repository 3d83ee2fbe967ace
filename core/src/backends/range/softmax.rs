//! Softmax and its logarithm, a row at a time.
//!
//! Write y for softmax, and dⱼ ≥ 0 for the distance of xⱼ below the row's maximum.

use super::Span;
use super::backend::{Backend, Slack};
use super::elementwise::unrounded;
use super::outward::{self, ends};
use crate::backends::profile::Function;
use crate::graph::Elementwise;
use crate::numbers::ball::{down, up};
use crate::numbers::elementary::enclose;

/// The logarithm of softmax with no rounding, for finite or masked operands.
///
/// It is −ln(1 + Σ exp(xⱼ − xᵢ)) over j ≠ i, which rises with xᵢ and falls with the others. Its
/// differential is (1 − yᵢ) dxᵢ − Σ yⱼ dxⱼ over the same j, and those yⱼ add up to 1 − yᵢ.
fn exact_logarithms(x: &[Span]) -> Option<Vec<Span>> {
    let peak = |end: fn(&Span) -> f64| x.iter().map(end).fold(f64::NEG_INFINITY, f64::max);
    let (floor, ceiling) = (peak(|x| x.low), peak(|x| x.high));
    if !(floor.is_finite() && ceiling.is_finite() && x.iter().all(|x| x.is_bounded())) {
        return None;
    }
    // Side 0 bounds −ln y from below, with the others at their lowest; side 1 from above.
    let surprises = |side: usize, peak: f64| -> Vec<f64> {
        let power = |x: &Span| {
            ends(enclose::exp(outward::sum([x.low, x.high][side], -peak)[side]))[side].max(0.0)
        };
        let others = sums_of_others(&x.iter().map(power).collect::<Vec<_>>(), side);
        let each = x.iter().zip(others).map(|(x, others)| {
            let ln = if others == 0.0 { return 0.0 } else { ends(enclose::ln(others))[side] };
            let gap = outward::sum(peak, -[x.high, x.low][side])[side];
            softplus(outward::sum(ln, gap)[side], side)
        });
        each.collect()
    };
    let (least, most) = (surprises(0, floor), surprises(1, ceiling));
    let largest_share = |i: usize| ends(enclose::exp(-least[i]))[1].min(1.0);
    let weighted: Vec<f64> = (0..x.len()).map(|i| up::mul(largest_share(i), x[i].error)).collect();
    let (weighted, worst) = (sums_of_others(&weighted, 1), peak(|x| x.error));
    let logarithm = |i: usize| {
        let rest = (-ends(enclose::exp_m1(-most[i]))[0]).clamp(0.0, 1.0);
        let error = up::add(up::mul(rest, x[i].error), weighted[i].min(up::mul(rest, worst)));
        let is_masked = x[i].high == f64::NEG_INFINITY;
        if is_masked { x[i] } else { Span::new(-most[i], -least[i], error) }
    };
    Some((0..x.len()).map(logarithm).collect())
}

/// For each term, the sum of all the others: from below on side 0, and from above on side 1.
fn sums_of_others(terms: &[f64], side: usize) -> Vec<f64> {
    let add = |a: f64, b: f64| outward::sum(a, b)[side];
    let before = |sum: &mut f64, &term: &f64| Some(std::mem::replace(sum, add(*sum, term)));
    let mut after: Vec<f64> = terms.iter().rev().scan(0.0, before).collect();
    after.reverse();
    terms.iter().scan(0.0, before).zip(after).map(|(before, after)| add(before, after)).collect()
}

/// ln(1 + eᵗ) = max(t, 0) + ln(1 + exp(−|t|)), from one side.
fn softplus(t: f64, side: usize) -> f64 {
    let decay = ends(enclose::exp(-t.abs()))[side].max(0.0);
    outward::sum(t.max(0.0), ends(enclose::ln_1p(decay))[side].max(0.0))[side]
}

/// What rounding does to the powers pⱼ = exp(−dⱼ) of one row, and to their total, which is at least 1.
///
/// Subtracting the maximum changes dⱼ by κdⱼ at most; online, the steps by which the maximum rises
/// add up to the same dⱼ. Each exponential and rescaling adds its relative error, α in all, and its
/// absolute one. Up to a cutoff D, exp(κd) − 1 ≤ κd·exp(κD). Beyond it both powers are negligible.
/// So a power is off by (`per_depth`·dⱼ + `relative`) pⱼ + `absolute` at most.
struct Powers {
    per_depth: f64,
    relative: f64,
    absolute: f64,
    /// The relative error τ of the total. In it Σ yⱼdⱼ ≤ ln n, since that sum is the entropy of y
    /// less the logarithm of the total.
    total: f64,
    /// At least ln n.
    ln_count: f64,
}

impl Powers {
    fn of(backend: Backend, count: usize, exp: Slack) -> Self {
        let algorithms = backend.profile.algorithms;
        // A folded scale, such as log₂ e, is rounded and then multiplied in.
        let kappa = backend.roundings(if algorithms.folded_scales { 3 } else { 1 });
        let cutoff = -enclose::ln(backend.own.underflow()).0;
        let rescalings = if algorithms.online_softmax { count - 1 } else { 0 };
        let alpha = up::both(
            exp.relative,
            up::compounded(up::both(exp.relative, backend.own.unit()), rescalings),
        );
        let (growth, exp_of) = (up::add(1.0, alpha), |x| ends(enclose::exp(x))[1]);
        let per_depth = up::mul(up::mul(kappa, exp_of(up::mul(kappa, cutoff))), growth);
        // Each step may also flush its operand, which moves the power by 2η, and its result.
        let each_step = up::add(exp.absolute, 4.0 * backend.own.underflow());
        let beyond = exp_of(outward::sum(up::mul(kappa, cutoff), -cutoff)[1]);
        let steps = (rescalings + 1) as f64;
        let carried = up::compounded(each_step, rescalings + 1).max(up::mul(each_step, steps));
        let absolute = up::mul(up::add(carried, beyond), growth);
        let ln_count = ends(enclose::ln(count as f64))[1];
        let of_terms =
            up::add(up::add(up::mul(per_depth, ln_count), alpha), up::mul(absolute, count as f64));
        // Cross-entropy adds its label's power last, which is one addition more.
        let total = up::both(of_terms, backend.roundings(backend.depth(count).max(rescalings) + 1));
        Self { per_depth, relative: alpha, absolute, total, ln_count }
    }

    /// 1 / (1 − τ), or infinity.
    fn shrinking(&self) -> f64 {
        up::div(1.0, down::sub(1.0, self.total).max(0.0))
    }
}

/// No computed total of the powers is larger. An exact power is at most 1, and at most what its
/// logit's highest value gives below the least that the maximum can be.
pub(super) fn largest_total(backend: Backend, x: &[Span]) -> f64 {
    let floor = x.iter().map(|x| x.low).fold(f64::NEG_INFINITY, f64::max);
    let power = |x: &Span| ends(enclose::exp(outward::sum(x.high, -floor)[1]))[1].min(1.0);
    let powers = Powers::of(backend, x.len(), backend.accuracy(Function::Exp));
    up::mul(x.iter().map(power).fold(0.0, up::add), up::add(1.0, powers.total))
}

/// Before the division is rounded, ŷᵢ − yᵢ = ((p̂ᵢ − pᵢ) − yᵢ (total̂ − total)) / total̂. In that
/// yᵢdᵢ ≤ yᵢ ln(1/yᵢ), which rises with yᵢ up to its maximum of 1/e.
pub(super) fn softmax(backend: Backend, x: &[Span]) -> Option<Vec<Span>> {
    const INVERSE_E: f64 = 0.367_879_441_171_442_4;
    let powers = Powers::of(backend, x.len(), backend.accuracy(Function::Exp));
    let relative = up::mul(up::add(powers.relative, powers.total), powers.shrinking());
    let division = backend.division(up::add(1.0, powers.total));
    // The differential of y is y times that of its logarithm, and y (1 − y) ≤ 1/4.
    let worst = x.iter().fold(0.0, |worst: f64, x| worst.max(x.error));
    let is_plain = !backend.profile.algorithms.online_softmax
        && !backend.profile.algorithms.reciprocal
        && backend.stated(Function::Divide).is_none();
    let each = exact_logarithms(x)?.into_iter().zip(x).map(|(logarithm, own)| {
        let y = Span::new(0.0, 1.0, up::add(own.error, worst) / 4.0);
        let y = unrounded(Elementwise::Exp, &[logarithm]).meet(y);
        let depth = if logarithm.high < -1.0 {
            up::mul(y.high, -logarithm.high.max(f64::MIN))
        } else {
            INVERSE_E
        };
        let absolute = up::add(up::mul(powers.per_depth, depth), powers.absolute);
        if y.is_zero() && backend.stated(Function::Exp).is_none() {
            return y;
        }
        let quotient = y.perturbed(relative, up::mul(absolute, powers.shrinking()));
        // No power exceeds the computed total, of which it is a term.
        let ceiling = if is_plain { 1.0 } else { f64::INFINITY };
        quotient.perturbed(division.relative, division.absolute).clamped(0.0, ceiling)
    });
    Some(each.collect())
}

/// The result is −dᵢ − ln total, where both parts have one sign. So the two subtractions are two
/// roundings of the result, and the logarithm is off by τ / (1 − τ) and by its own accuracy.
pub(super) fn log_softmax(backend: Backend, x: &[Span]) -> Option<Vec<Span>> {
    let worse = |a: Slack, b: Slack| Slack {
        relative: a.relative.max(b.relative),
        absolute: a.absolute.max(b.absolute),
    };
    // Cross-entropy takes the label's power less 1, whose error is relative to at most 1.
    let (exp, exp_m1) = (backend.accuracy(Function::Exp), backend.accuracy(Function::ExpM1));
    let powers = Powers::of(backend, x.len(), exp);
    let of_label =
        up::mul(up::add(exp_m1.relative, exp_m1.absolute), up::add(1.0, backend.own.unit()));
    let powers = Powers { total: up::add(powers.total, of_label), ..powers };
    let shift = up::mul(powers.total, powers.shrinking());
    let ln = worse(backend.accuracy(Function::Ln), backend.accuracy(Function::Ln1p));
    let of_ln = up::add(up::mul(ln.relative, up::add(powers.ln_count, shift)), ln.absolute);
    let absolute = up::add(up::add(shift, of_ln), 3.0 * backend.own.underflow());
    let relative = backend.roundings(2);
    let slack = Slack { relative, absolute: up::mul(absolute, up::add(1.0, relative)) };
    Some(exact_logarithms(x)?.into_iter().map(|y| backend.moved(y, slack)).collect())
}
