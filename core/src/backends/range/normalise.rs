//! Normalisations, a row at a time: y = (x − mean) / √(variance + ε) over n values.

use super::Span;
use super::backend::Backend;
use crate::backends::profile::Function;
use crate::numbers::ball::{down, up};

/// What Welford's updates, or merges of partial results, can lose beyond relative errors.
///
/// A merge of groups of a and b values, whose means differ by δ, adds δ·b/(a + b) to the first mean,
/// and c·δ² to the sum of squares, with c = ab/(a + b). Computed means stay among the values, so
/// with X their largest size and W their spread, a new mean is off by ρ = uX + γ₄W + 4η at most.
struct Welford {
    /// An error made in a group of t values weighs t/n in the last mean, and the sizes t add up to
    /// n(n + 1)/2 at most. That gives ρ(n + 1)/2.
    mean: f64,
    /// So the δ of a group of t values is off by ρ(t/2 + 1). The root of the variance is a weighted
    /// norm of the δs, and Σ ct² ≤ n³/3 and Σ c ≤ n log₂ n in any tree. By the triangle inequality
    /// it moves by ρ(n/√12 + √log₂ n). Adding δ·(x − new mean) in place of cδ² costs 2ρ more.
    deviation: f64,
    /// X.
    size: f64,
}

impl Welford {
    fn of(backend: Backend, x: &[Span]) -> Option<Self> {
        let all =
            x.iter().copied().reduce(Span::join).filter(|_| backend.profile.algorithms.welford)?;
        let (count, size, spread) = (x.len() as f64, all.size(), up::distance(all.high, all.low));
        let of_shift = up::mul(Self::shift_error(backend), spread);
        let rho = up::add(
            up::add(up::mul(backend.own.unit(), size), of_shift),
            4.0 * backend.own.underflow(),
        );
        // With more values than that, a weight may round to 1 and a mean leave the values.
        let is_stable = up::mul(count, Self::shift_error(backend)) < 0.5;
        // δ²ab comes before its division by a + b.
        let fits = !backend.own.overflows(up::mul(up::mul(spread, spread), count * count / 2.0));
        let rho = if is_stable && fits { rho } else { f64::INFINITY };
        let levels = f64::from(x.len().next_power_of_two().ilog2());
        let norm = up::add(up::add(up::div(count, down::sqrt(12.0)), up::sqrt(levels)), 2.0);
        Some(Self { mean: up::mul(rho, (count + 1.0) / 2.0), deviation: up::mul(rho, norm), size })
    }

    /// γ₄: a subtraction, a product, and the division that gives the weight.
    fn shift_error(backend: Backend) -> f64 {
        up::both(backend.roundings(2), backend.division(1.0).relative)
    }
}

/// The relative error of the variance plus ε, given what it is the variance of. It takes a
/// subtraction twice, a square, the additions, a division or a folded scale, and ε.
fn variance_error(backend: Backend, count: usize) -> f64 {
    let algorithms = backend.profile.algorithms;
    let additions = if algorithms.welford { count + 4 } else { backend.depth(count) };
    let folding = if algorithms.folded_scales { 4 } else { 0 };
    // What 1/n loses absolutely is n times that, relatively.
    let division = backend.division(1.0);
    let division = up::add(division.relative, up::mul(count as f64, division.absolute));
    up::both(backend.roundings(additions + folding + 4), up::both(division, division))
}

/// The relative error θ of a deviation that is at least `least`. The root halves the variance's, and
/// underflows are counted against `least`.
fn relative_error(backend: Backend, count: usize, least: f64) -> f64 {
    let (of_variance, division) = (variance_error(backend, count), backend.division(1.0));
    let of_root = up::div(of_variance / 2.0, down::sub(1.0, of_variance).max(0.0));
    let sqrt = backend.accuracy(Function::Sqrt);
    let underflows = up::mul(8.0 * (count + 1) as f64, division.absolute);
    let absolute = up::add(up::add(up::div(underflows, least), underflows), sqrt.absolute);
    up::both(up::both(of_root, sqrt.relative), up::div(2.0 * absolute, least))
}

/// The `written` mean of `x`, or Welford's, which has none of the roundings of that sum.
pub(super) fn mean(backend: Backend, x: &[Span], written: Span) -> Span {
    let Some(welford) = Welford::of(backend, x) else { return written };
    let unrounded = x.iter().fold(Span::default(), |sum, &x| sum + x) / Span::point(x.len() as f64);
    written.join(unrounded.perturbed(0.0, welford.mean))
}

/// The `written` variance of `x`, or Welford's, whose root is off by D and which is never negative.
/// (√v + D)² − v = D (2√v + D).
pub(super) fn variance(backend: Backend, x: &[Span], written: Span) -> Span {
    let Some(Welford { deviation, .. }) = Welford::of(backend, x) else { return written };
    let moved = up::mul(deviation, up::add(2.0 * up::sqrt(written.high), deviation));
    let underflows = 8.0 * backend.own.underflow();
    let relative = variance_error(backend, x.len());
    written.perturbed(0.0, moved).perturbed(relative, underflows).clamped(0.0, f64::INFINITY)
}

/// Narrows `y`, the spans that the formula gives one operation at a time. An RMS norm has no `mean`.
///
/// Before its relative error θ, the computed deviation is within Δ of the exact one. It is a norm of
/// x, so the errors of x add their root mean square. A mean that is off by μ adds μ² to the variance.
/// Then ε adds its error, and Welford his. With d the least deviation and c = x − mean,
///
/// ```text
/// |ĉ / deviation̂ − y| ≤ (|ĉ − c| + |y| Δ) / d + |y| θ / (1 − θ).
/// ```
///
/// No value exceeds √n times the root mean square, so |y| ≤ √n. Two passes divide the computed ĉ by
/// their own norm, and keep that up to rounding.
pub(super) fn narrow(
    backend: Backend,
    x: &[Span],
    [deviation, epsilon]: [Span; 2],
    mean: Option<Span>,
    y: &mut [Span],
) {
    let (least, count) = (deviation.low, x.len() as f64);
    let theta = relative_error(backend, x.len(), least);
    if !(least > 0.0 && theta < 0.5) {
        return;
    }
    let welford = mean.and_then(|_| Welford::of(backend, x));
    let mu = mean.map_or(0.0, |mean| mean.error);
    let squares = x.iter().fold(0.0, |sum, x| up::add(sum, up::mul(x.error, x.error)));
    let delta = [
        up::sqrt(up::div(squares, count)),
        up::div(up::mul(mu, mu), 2.0 * least).min(mu),
        up::div(epsilon.error, 2.0 * least),
        welford.as_ref().map_or(0.0, |welford| welford.deviation),
    ];
    let drift = up::div(theta, down::sub(1.0, theta));
    let per_size = up::add(up::div(delta.into_iter().fold(0.0, up::add), least), drift);
    let natural = up::sqrt(count);
    // The subtraction and the division. A reciprocal's underflow is multiplied by ĉ.
    let largest_centred = up::mul(3.0 * natural, deviation.high);
    let division = backend.division(largest_centred);
    let relative = up::both(backend.own.unit(), division.relative);
    let absolute = up::add(division.absolute, up::div(2.0 * backend.own.underflow(), least));
    let rounded = |size: f64| up::add(up::mul(size, relative), absolute);
    let before_rounding = match &welford {
        None => up::mul(natural, up::add(1.0, drift)),
        Some(welford) => welford_ceiling(backend, x.len(), welford.size, least, theta),
    };
    let ceiling = up::add(before_rounding, rounded(before_rounding));
    for (y, x) in y.iter_mut().zip(x).filter(|(y, _)| y.is_bounded()) {
        let size = y.size().min(natural);
        let moved = up::add(up::div(up::add(x.error, mu), least), up::mul(size, per_size));
        let error = up::add(moved, rounded(up::add(size, moved)));
        let reach = up::add(size, error).min(ceiling);
        *y = y.meet(Span::new(-reach, reach, error));
    }
}

/// How large Welford's y can be, whatever the errors are.
///
/// Follow one value up the tree. A merge moves its group's mean by 2|δ|·b/(a + b) at most, since
/// rounding to nearest at most doubles a step from a float. The squares of those weights over c
/// are 1/a − 1/(a + b), which add up to under 1. So by Cauchy–Schwarz the value ends within 2√(Σ cδ²)
/// of the mean. Each δ·(x − new mean) is at least cδ²/2, except that two values within 4uX of each
/// other may add nothing, when their mean rounds to the second. That gives 2√2·√n + 4uX/d, and 3
/// covers 2√2 with relative errors of 1/64. The last term is real: such a pair leaves only ε.
fn welford_ceiling(backend: Backend, count: usize, size: f64, least: f64, theta: f64) -> f64 {
    let relative = up::both(theta, up::mul(count as f64 + 4.0, Welford::shift_error(backend)));
    if relative > 1.0 / 64.0 {
        return f64::INFINITY;
    }
    up::add(
        3.0 * up::sqrt(count as f64) * (1.0 + f64::EPSILON),
        up::div(up::mul(4.0 * backend.own.unit(), size), least),
    )
}
