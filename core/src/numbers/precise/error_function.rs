//! The error function and its complement at an exact point, from Taylor series on a grid.

use std::sync::OnceLock;

use super::exponential::nearest_integer;
use super::magnitude::Magnitude;
use super::series::Series;
use super::{Arithmetic, Known, Precise};
use crate::numbers::real::Real;

/// Grid points per unit. An estimate of the nearest one is within 1/63.
const DENSITY: usize = 32;
const INVERSE_REACH: Magnitude = Magnitude::above(63, 0);
/// Where the grid ends. From there on, the continued fraction is short.
const GRID_END: usize = 15;

pub(super) struct Tables<const N: usize> {
    two_over_root_pi: OnceLock<Precise<N>>,
    expansions: Vec<OnceLock<Box<Expansion<N>>>>,
}

impl<const N: usize> Default for Tables<N> {
    fn default() -> Self {
        let expansions = (0..=GRID_END * DENSITY).map(|_| OnceLock::new()).collect();
        Self { two_over_root_pi: OnceLock::new(), expansions }
    }
}

/// erf(x + h) − erf x = h · series(h), about a grid point x.
struct Expansion<const N: usize> {
    /// erf x and erfc x.
    values: [Precise<N>; 2],
    series: Series,
}

impl<const N: usize> Arithmetic<N> {
    /// erf x and erfc x, for x ≥ 0.
    pub(super) fn erf_and_erfc_at(&self, x: &Precise<N>) -> [Precise<N>; 2] {
        if x.estimate() > GRID_END as f64 {
            return self.by_continued_fraction(x, self.bits());
        }
        let index = nearest_integer(x.estimate() * DENSITY as f64) as usize;
        let point = Precise::from(index as f64 / DENSITY as f64);
        let Expansion { values: [erf, erfc], series } = &**self.error_function.expansions[index]
            .get_or_init(|| {
                let (coefficients, tail) = self.expand(&point);
                let series = self.series(&coefficients, tail, Magnitude::ONE / INVERSE_REACH);
                Expansion { values: self.without_table(&point), series }.into()
            });
        let step = self.sub(x, &point);
        let change = self.mul(&step, &self.evaluate(series, &step));
        [self.add(erf, &change), self.sub(erfc, &change)]
    }

    /// The coefficients of an [`Expansion`], and the bound on its tail.
    ///
    /// The slope g of erf has g′ = −2xg, so its Taylor coefficients obey
    /// (k + 1) gₖ₊₁ = −2 (x gₖ + gₖ₋₁). Let tₖ = |gₖ| Hᵏ, with H = 1/63 and x ≤ 15. For k ≥ 1,
    /// tₖ₊₁ ≤ (xH + H²) max(tₖ, tₖ₋₁), and that factor is below 1/3. So the terms after any two
    /// add up to at most 2 (1/3 + 1/9 + …) = 1 times the larger of those. Integrating divides each
    /// by k + 1, which only shrinks them.
    pub(super) fn expand(&self, x: &Precise<N>) -> (Vec<Precise<N>>, Magnitude) {
        let (mut before, mut last) = (Precise::ZERO, self.erf_slope(x));
        let negligible = self.negligible_beside(last.mid_above());
        let (mut coefficients, mut power) = (vec![last], Magnitude::ONE);
        loop {
            let count = coefficients.len();
            let sum = self.add(&self.mul(x, &last), &before);
            (before, last) = (last, self.div_integer(&-sum.scaled(1), count));
            coefficients.push(self.div_integer(&last, count + 1));
            // With k = `count`, `tail` is max(tₖ, tₖ₋₁) / Hᵏ⁺¹, and `power` is about Hᵏ.
            let larger = last.greatest_size().max(before.greatest_size() * INVERSE_REACH);
            let tail = larger * INVERSE_REACH;
            power = power / INVERSE_REACH;
            if larger * power <= negligible {
                return (coefficients, tail);
            }
        }
    }

    /// 1 − erf x cancels 1.44 x² bits, and the continued fraction needs about (bits / 4x)² levels.
    fn without_table(&self, x: &Precise<N>) -> [Precise<N>; 2] {
        let square = x.estimate() * x.estimate();
        if square > f64::from(self.bits()) / 32.0 {
            return self.by_continued_fraction(x, self.bits());
        }
        let erf = self.erf_series(x, self.bits());
        [erf, self.sub(&Precise::ONE, &erf)]
    }

    /// erf x = g(x) (x + 2x³/3 + 4x⁵/(3·5) + …), to about `bits` bits. Once the ratio of the terms
    /// is below 1/2, the rest add up to less than the last one.
    pub(super) fn erf_series(&self, x: &Precise<N>, bits: u32) -> Precise<N> {
        let twice_square = self.mul(x, x).scaled(1);
        let (mut sum, mut term, mut odd) = (*x, *x, 1);
        while Magnitude::below(odd as u64, -1) < twice_square.greatest_size()
            || term.greatest_size() > sum.mid_above().scaled(-i64::from(bits))
        {
            odd += 2;
            term = self.div_integer(&self.mul(&term, &twice_square), odd);
            sum = self.add(&sum, &term);
        }
        self.mul(&self.erf_slope(x), &sum.widened(term.greatest_size()))
    }

    /// Laplace's fraction to about `bits` bits, for x > 0:
    /// erfc x = g(x) / 2f₁, where fₖ = x + (k/2) / fₖ₊₁.
    ///
    /// Its terms are positive, so it lies between any two successive convergents. Each level brings
    /// them closer by about (s − x)/(s + x), where s = √(x² + 2k).
    pub(super) fn by_continued_fraction(&self, x: &Precise<N>, bits: u32) -> [Precise<N>; 2] {
        let slope = self.erf_slope(x);
        if slope.is_centred() {
            // It is past the cutoff of exp, where 2f₁ > 1.
            return [Precise::ONE.widened(slope.rad), slope];
        }
        let (estimate, mut depth, mut width) = (x.estimate(), 1.0, Magnitude::ONE);
        while width > Magnitude::power_of_two(-i64::from(bits)) {
            let s = (estimate * estimate + 2.0 * depth).sqrt();
            width = width * Magnitude::above_f64((s - estimate) / (s + estimate));
            depth += 1.0;
        }
        let [first, second] = [depth as usize, depth as usize + 1].map(|depth| {
            (1..depth).rev().fold(*x, |below, k| {
                self.add(x, &self.div(&(k as f64 / 2.0).into(), &below, Known::NOTHING))
            })
        });
        let erfc = self.div(&slope.scaled(-1), &first.hull(&second), Known::NOTHING);
        [self.sub(&Precise::ONE, &erfc), erfc]
    }

    /// g(x) = 2/√π · e^(−x²).
    fn erf_slope(&self, x: &Precise<N>) -> Precise<N> {
        let constant = || self.real(&(Real::from(2) / Real::pi(self.real_bits()).sqrt()));
        let bell = self.exp(&-self.mul(x, x));
        self.mul(&bell, self.error_function.two_over_root_pi.get_or_init(constant))
    }
}
