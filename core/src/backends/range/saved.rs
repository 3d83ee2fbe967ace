//! Values that a built-in gets back from what it has stored.

use super::Span;
use super::backend::Backend;
use super::softmax::largest_total;
use crate::graph::Elementwise;
use crate::numbers::ball::{down, up};

impl Backend<'_> {
    /// The relative error ρ of the stored reciprocal of `deviation`, where 1/d is off by u/d + η.
    /// It is infinite if that reciprocal may overflow.
    fn reciprocal_error(self, deviation: Span) -> f64 {
        let storage = self.storage();
        if !deviation.is_finite()
            || deviation.low <= 0.0
            || storage.overflows(up::div(1.0, deviation.low))
        {
            return f64::INFINITY;
        }
        up::add(storage.unit(), up::mul(storage.underflow(), deviation.high))
    }

    /// Dividing by d/(1 + ρ) is multiplying by the stored reciprocal, and |1/(1 + ρ) − 1| is at
    /// most |ρ|/(1 − |ρ|).
    pub fn by_stored_reciprocal(self, deviation: Span) -> Span {
        match self.reciprocal_error(deviation) {
            rho @ ..1.0 => deviation.perturbed(up::div(rho, down::sub(1.0, rho)), 0.0),
            _ => Span::UNBOUNDED,
        }
    }

    /// If storing moves the mean by μ, then (x − mean − μ)·(1 + ρ)/d = (y − μ/d)(1 + ρ).
    pub fn by_stored_statistics(self, y: Span, mean: Span, deviation: Span) -> Span {
        let (storage, rho) = (self.storage(), self.reciprocal_error(deviation));
        if !y.is_finite() || !rho.is_finite() || storage.overflows(mean.size()) {
            return Span::UNBOUNDED;
        }
        y.perturbed(0.0, up::div(storage.loss(mean.size()), deviation.low)).perturbed(rho, 0.0)
    }

    /// About a stored mean that is off by μ, the `variance` of `x` is larger by μ².
    pub fn about_stored_mean(self, variance: Span, x: &[Span]) -> Span {
        let largest = x.iter().map(|x| x.size()).fold(0.0, f64::max);
        let mu = self.storage().loss(largest);
        let added = up::mul(mu, mu);
        Span::finite(variance.low, up::add(variance.high, added), up::add(variance.error, added))
    }

    /// That variance divides `y` by √(1 + t²), for t = μ/d, and 1 − 1/√(1 + t²) ≤ min(t²/2, 1).
    pub fn by_variance_about_stored_mean(self, y: Span, mean: Span, deviation: Span) -> Span {
        let t = up::div(self.storage().loss(mean.size()), deviation.low);
        if y.is_finite() { y.rescaled(up::mul(up::mul(t, t), 0.5).min(1.0), 0.0) } else { y }
    }

    /// Backends take mean(g·y) for `projection`, which is mean((g − ḡ)·y). That adds ḡ·mean(y). The
    /// exact y have the mean 0, so the computed ones have at most the mean of their errors.
    pub fn uncentred(self, projection: Span, g_mean: Span, y: &[Span]) -> Span {
        let errors = y.iter().map(|y| y.error).fold(0.0, up::add);
        let added = up::mul(g_mean.size(), up::div(errors, y.len() as f64));
        if added.is_finite() { projection.perturbed(0.0, added) } else { Span::UNBOUNDED }
    }

    /// What storing the total of the logits `x` does to each y of their log-softmax, or its negative.
    ///
    /// In y = x − peak − L, the total and then L = ln total may be stored. The first moves L by
    /// |ln(1 + ε)| ≤ u, since |ε| ≤ u/(1 + u). The second moves it by u(L + u), and L ≤ |y|.
    pub fn by_stored_total(self, x: &[Span]) -> impl Fn(Span) -> Span {
        let (storage, stores) = (self.storage(), self.profile.stores_steps());
        let overflows = stores && storage.overflows(largest_total(self, x));
        let unit = storage.unit();
        move |y| match y {
            _ if overflows => Span::UNBOUNDED,
            _ if stores => y.perturbed(unit, up::mul(unit, 1.0 + unit)),
            _ => y,
        }
    }

    /// A share exp(x − peak)/total may be exp(x − r), for r = peak + L and L = ln total.
    ///
    /// L, r and x − r are stored in turn, which is three roundings of L. The rest of what they lose is
    /// relative to |peak| and |x − peak|, and the recomputed x − peak has that.
    pub fn by_stored_log_sum(self, total: Span) -> Span {
        self.by_stored_logarithm(total, 3)
    }

    /// The slope of xⁿ may start from a stored n − 1, which is off by u(|n| + 1). The forward pass has
    /// the first part. The second moves the exponent as one rounding of ln x does.
    pub fn by_stored_exponent(self, base: Span) -> Span {
        self.by_stored_logarithm(base, 1)
    }

    /// So many `roundings` move ln x by some t, and eᵗ − 1 ≤ t/(1 − t).
    fn by_stored_logarithm(self, x: Span, roundings: usize) -> Span {
        let relative = up::compounded(self.storage().unit(), roundings);
        match up::mul(relative, self.map(Elementwise::Ln, &[x]).size()) {
            t @ ..1.0 => x.perturbed(up::div(t, down::sub(1.0, t)), 0.0),
            _ => Span::UNBOUNDED,
        }
    }
}
