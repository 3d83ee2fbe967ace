//! erf x and erfc x.
//!
//! Near 0, erf x is x times a polynomial. Further out, erfc |x| is e^(−x²) / (1 + 2|x|) times
//! another. Everything else is a difference from 1 that cancels less than two bits.

use super::constants::{ERF_NEAR_ZERO, ERF_QUICK, ERFC_QUICK, ERFC_TAIL};
use super::estimate::{Estimate, finish, power_of_two};
use super::exponential::{Exponential, quick_exp_within_range};
use super::polynomial::estrin;
use super::wide::Wide;

/// Where [`ERF_NEAR_ZERO`] ends and [`ERFC_TAIL`] starts.
const TAIL_START: f64 = 0.75;
/// Where [`ERFC_TAIL`] ends. From there on, erfc x is 0 with the least error that is not 0.
const TAIL_END: f64 = 27.5;
/// From 10.06 on, erfc x rounds to 0 in binary32.
const QUICK_ERFC_END: f32 = 10.25;

/// Encloses the error function.
#[inline(always)]
pub fn erf(x: f64) -> (f64, f64) {
    let (value, error) = erf_given_tail(x, &Tail::beyond(x)).rounded();
    finish((value.copysign(x), error), (x == 0.0) | x.is_infinite())
}

/// Encloses the complementary error function, 1 − erf x.
#[inline(always)]
pub fn erfc(x: f64) -> (f64, f64) {
    let tail = Tail::beyond(x);
    let small = tail.mantissa.rounded_times_power_of_two(tail.exponent);
    let large = erf_given_tail(x, &tail).complement().rounded();
    finish(if x >= TAIL_START { small } else { large }, (x == 0.0) | x.is_infinite())
}

#[inline(always)]
fn erf_given_tail(x: f64, tail: &Tail) -> Estimate {
    let ratio = ERF_NEAR_ZERO.at(x * x);
    let near = Estimate { value: ratio.value * x.into(), error: ratio.error * x.abs() };
    // Below 2^−200, the tail is negligible.
    let erfc = tail.mantissa.scaled(power_of_two(tail.exponent.clamp(-200.0, 0.0)));
    let far = erfc.complement().scaled(1f64.copysign(x));
    if x.abs() < TAIL_START { near } else { far }
}

/// erfc |x| as `mantissa` · 2^`exponent`. It is meaningless before [`TAIL_START`].
struct Tail {
    mantissa: Estimate,
    exponent: f64,
}

impl Tail {
    #[inline(always)]
    fn beyond(x: f64) -> Self {
        let x = x.abs().clamp(0.0, TAIL_END);
        let gaussian = Exponential::of(-Wide::product(x, x));
        let (a, b) = (gaussian.mantissa(), ERFC_TAIL.at((x - 4.0) / (x + 4.0)));
        let divisor = Wide::ordered_sum(2.0 * x, 1.0);
        // Both factors are positive, so errors δa and δb move their product by δa·b + δb·a.
        let error = a.error.mul_add(b.value.high, b.error * a.value.high) * (1.0 / divisor.high);
        let mantissa = Estimate { value: a.value * b.value / divisor, error };
        Self { mantissa, exponent: gaussian.exponent }
    }
}

/// erf x for binary32, within 2^−39.
#[inline(always)]
pub fn quick_erf(x: f64) -> f64 {
    // From 3.92 on, erf x rounds to 1 in binary32.
    let x = x.clamp(-4.0, 4.0);
    x * ERF_QUICK.at(x.mul_add(x, -8.0)).value.high
}

/// erfc x for binary32, within 2^−39: e^(−x²) is within 2^−40, and the polynomial within 2^−41.
/// Its terms' sizes add up to under 6 times its value, so their roundings add less than 2^−45.
#[inline(always)]
pub fn quick_erfc(x: f64) -> f64 {
    let (gaussian, t) = start_erfc(x.abs().clamp(0.0, QUICK_ERFC_END.into()));
    finish_erfc(x, gaussian, t)
}

/// [`quick_erfc`] of at most `N` inputs. In one loop, its steps would mostly wait for one another.
#[inline(always)]
pub fn quick_erfc_block<const N: usize>(inputs: &[f32], values: &mut [f64]) {
    let mut ts = [0.0; N];
    for (value, x) in values.iter_mut().zip(inputs) {
        *value = x.abs().clamp(0.0, QUICK_ERFC_END).into();
    }
    for (value, t) in values.iter_mut().zip(&mut ts) {
        (*value, *t) = start_erfc(*value);
    }
    for ((value, &t), &x) in values.iter_mut().zip(&ts).zip(inputs) {
        *value = finish_erfc(x.into(), *value, t);
    }
}

/// e^(−x²), and the argument of the polynomial. The square of an f32 is exact.
#[inline(always)]
fn start_erfc(size: f64) -> (f64, f64) {
    (quick_exp_within_range(-(size * size)), (size - 4.0) / (size + 4.0))
}

#[inline(always)]
fn finish_erfc(x: f64, gaussian: f64, t: f64) -> f64 {
    let tail = gaussian * estrin(t, &ERFC_QUICK.coefficients).mul_add(t, ERFC_QUICK.constant.high);
    if x < 0.0 { 2.0 - tail } else { tail }
}
