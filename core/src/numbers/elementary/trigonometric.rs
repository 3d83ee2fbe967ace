//! sin x and cos x.

use std::f64::consts::{FRAC_1_PI, FRAC_2_PI, FRAC_PI_2};

use num_traits::float::FloatCore;

use super::constants::{FRAC_2_PI_BITS, FRAC_PI_2_LOW, FRAC_PI_2_LOWER};
use super::estimate::{Estimate, U, finish, last_bits, nearest_integer, power_of_two};
use super::polynomial::{horner, reciprocal_factorials};
use super::wide::Wide;

/// sin r = r − r³·S(−r²), where S(w) = 1/3! + w/5! + … + w⁷/17! + …
const SINE: [f64; 8] = reciprocal_factorials(3, 2);
/// cos r = 1 − r²/2 + r⁴·C(−r²), where C(w) = 1/4! + w/6! + … + w⁶/16! + …
const COSINE: [f64; 7] = reciprocal_factorials(4, 2);

/// From here on, an argument is reduced in integer arithmetic.
const HUGE: f64 = power_of_two(30.0);

/// Encloses the sine.
#[inline(always)]
pub fn sin(x: f64) -> (f64, f64) {
    let (value, error) = Angle::of(x).sine().rounded();
    finish((if x == 0.0 { x } else { value }, error), x == 0.0)
}

/// Encloses the cosine.
#[inline(always)]
pub fn cos(x: f64) -> (f64, f64) {
    let angle = Angle::of(x);
    let turned = Angle { quarter_turns: angle.quarter_turns.wrapping_add(1), ..angle };
    finish(turned.sine().rounded(), x == 0.0)
}

/// `quarter_turns` · π/2 + `rest`, modulo 2π, where |rest| < 0.786.
struct Angle {
    quarter_turns: u64,
    rest: Estimate,
}

impl Angle {
    /// The error of either reduction. It is absolute, so it counts near the zeros of the function.
    const ERROR: f64 = power_of_two(-125.0);

    #[inline(always)]
    fn of(x: f64) -> Self {
        if x.abs() >= HUGE && x.is_finite() {
            return Self::of_huge(x);
        }
        // Cody and Waite's reduction, with π/2 in three parts. Taking off the first is exact: unless
        // k = 0, that leaves a multiple of 2^−53 that is below 1.
        let k = nearest_integer(x * FRAC_2_PI);
        let second = Wide::product(-k, FRAC_PI_2_LOW);
        let head = Wide::sum((-k).mul_add(FRAC_PI_2, x), second.high);
        // This rounds twice, at a size of |k|·2^−106, and π/2 is cut at 2^−162: below 2^−127 in all.
        let tail = head.low + (-k).mul_add(FRAC_PI_2_LOWER, second.low);
        let error = if k == 0.0 { 0.0 } else { Self::ERROR };
        Self {
            quarter_turns: last_bits(k),
            rest: Estimate { value: Wide::sum(head.high, tail), error },
        }
    }

    /// Payne and Hanek's reduction: x · 2/π modulo 4, with 126 bits after the point.
    fn of_huge(x: f64) -> Self {
        let (mantissa, exponent, sign) = x.integer_decode();
        // Earlier bits of 2/π add multiples of 4, and those after these 192 add less than 2^−137.
        let first_bit = (exponent + 62) as usize;
        let [high, middle, low] = [0, 1, 2].map(|word| {
            let pair = &FRAC_2_PI_BITS[first_bit / 64 + word..];
            (u128::from(pair[0]) << 64 | u128::from(pair[1])) << (first_bit % 64) >> 64
        });
        let mantissa = u128::from(mantissa);
        let turns = mantissa.wrapping_mul(high << 64 | middle).wrapping_add((mantissa * low) >> 64);
        let turns = if sign < 0 { turns.wrapping_neg() } else { turns };

        // The distance to the nearest integer, cut into three exact floats.
        let fraction = (turns << 2) as i128;
        let digit = |shift: u32| (fraction >> shift) as i64 & ((1 << 43) - 1);
        let head = Wide::sum(
            (fraction >> 86) as i64 as f64 * power_of_two(-42.0),
            digit(43) as f64 * power_of_two(-85.0),
        );
        let fraction = Wide::sum(head.high, head.low + digit(0) as f64 * power_of_two(-128.0));

        // The error is π/2 · (2^−126 + 2^−137), and 2^−138 from the last addition.
        let rest = fraction * Wide { high: FRAC_PI_2, low: FRAC_PI_2_LOW };
        let quarter_turns = (turns.wrapping_add(1 << 125) >> 126) as u64;
        Self { quarter_turns, rest: Estimate::new(rest.high, rest.low, Self::ERROR) }
    }

    #[inline(always)]
    fn sine(&self) -> Estimate {
        let (sine, cosine) = (sine_near_zero(self.rest.value), cosine_near_zero(self.rest.value));
        let mut result = if self.quarter_turns & 1 == 0 { sine } else { cosine };
        // Neither function has a slope above 1.
        result.error += self.rest.error;
        result.scaled(if self.quarter_turns & 2 == 0 { 1.0 } else { -1.0 })
    }
}

#[inline(always)]
fn sine_near_zero(Wide { high: r, low }: Wide) -> Estimate {
    let square = r * r;
    let cube = r * square;
    let tail = (-cube).mul_add(horner(-square, &SINE), low * square.mul_add(-0.5, 1.0));
    // Errors, in units of u·|r|³, with S ≤ 1/6:
    //   0.002  the terms of S that are left out: less than r¹⁶/19!
    //   0.266  Horner's steps and coefficients, 1/4 + r²/64 + …, and their argument, r²/120
    //   0.5    rounding r², r³ and the tail: S each
    //   0.026  taking 1 − r²/2 for cos r, the factor of `low`: r²/24
    Estimate::new(r, tail, 0.8 * U * cube.abs())
}

#[inline(always)]
fn cosine_near_zero(Wide { high: r, low }: Wide) -> Estimate {
    let square = Wide::product(r, r);
    let fourth = square.high * square.high;
    let head = square.scaled(-0.5) + 1.0;
    let tail = fourth.mul_add(horner(-square.high, &COSINE), (-r).mul_add(low, head.low));
    // Errors, in units of u·r⁴, with C ≤ 1/24:
    //   0.049  the terms of C that are left out: less than r¹⁴/18!
    //   0.065  Horner's steps and coefficients, 1/16 + r²/512 + …, and their argument, r²/720
    //   0.167  rounding r² (which counts twice), r⁴ and the tail: C each
    //   0.167  taking r for sin r, the factor of `low`: 1/6
    Estimate::new(head.high, tail, 0.45 * U * fourth)
}

/// sin x for binary32, within 2^−40; NaN for a huge x.
#[inline(always)]
pub fn quick_sin(x: f64) -> f64 {
    quick_turned_sine(x, 0.0)
}

/// cos x for binary32, within 2^−40; NaN for a huge x.
#[inline(always)]
pub fn quick_cos(x: f64) -> f64 {
    quick_turned_sine(x, 1.0)
}

/// sin(x + `quarter_turns` · π/2) = ±sin r, where |r| ≤ π/2. The series is cut at r¹⁹/19! < 2^−44.
#[inline(always)]
fn quick_turned_sine(x: f64, quarter_turns: f64) -> f64 {
    let half_turns = nearest_integer(x.mul_add(FRAC_1_PI, 0.5 * quarter_turns));
    let k = half_turns.mul_add(2.0, -quarter_turns);
    let r = (-k).mul_add(FRAC_PI_2_LOW, (-k).mul_add(FRAC_PI_2, x));
    let sine = r * horner(-r * r, &SINE).mul_add(-r * r, 1.0);
    let signed = f64::from_bits(sine.to_bits() ^ (last_bits(half_turns) << 63));
    if x.abs() < HUGE { signed } else { f64::NAN }
}
