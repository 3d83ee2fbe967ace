//! A fused multiply-add for `f32` that is right on a CPU without the instruction.
//!
//! There, `f32::mul_add` falls back on a routine that rounds some subnormal results twice (seen
//! with Rust 1.95 on x86-64).

/// `a * b + c`, rounded once.
#[inline(always)]
pub(crate) fn mul_add_f32(a: f32, b: f32, c: f32) -> f32 {
    #[cfg(target_arch = "x86_64")]
    let has_instruction = is_x86_feature_detected!("fma");
    #[cfg(not(target_arch = "x86_64"))]
    let has_instruction = cfg!(target_arch = "aarch64");

    if has_instruction { a.mul_add(b, c) } else { through_f64(a, b, c) }
}

/// The product is exact in `f64`. The sum is rounded to odd, which with two or more spare bits
/// cannot create a tie or cross one, so the last rounding gives what a single one would.
#[inline(never)]
fn through_f64(a: f32, b: f32, c: f32) -> f32 {
    let (product, c) = (f64::from(a) * f64::from(b), f64::from(c));
    let sum = product + c;
    // Knuth's two-sum: `sum + error` is exact. If `sum` is not finite, `error` is NaN.
    let c_part = sum - product;
    let error = (product - (sum - c_part)) + (c - c_part);
    let is_even = sum.to_bits() & 1 == 0;
    let odd = if is_even && error > 0.0 {
        sum.next_up()
    } else if is_even && error < 0.0 {
        sum.next_down()
    } else {
        sum
    };
    odd as f32
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sum_just_off_a_tie_is_rounded_once() {
        // As 4097 × 16773121 = 2^36 + 1, and 262143 × 262145 = 2^36 − 1, each product misses half
        // an ulp of `c` by less than an `f64` sum can hold.
        for (a, b, steps) in [(4097.0, 16_773_121.0, 1), (262_143.0, 262_145.0, 0)] {
            for c in [1 << 22, (1 << 22) + 1, (1 << 23) - 1, 0x3f80_0000, 0x3f80_0001] {
                let c = f32::from_bits(c);
                let ulp = f64::from(c.next_up() - c);
                let b = (b * ulp * f64::from(1 << 23)) as f32;
                let a = a / (1_u64 << 60) as f32;
                let expected = f32::from_bits(c.to_bits() + steps);
                for mul_add in [mul_add_f32, through_f64] {
                    assert_eq!(mul_add(a, b, c), expected);
                    assert_eq!(mul_add(-a, b, -c), -expected);
                }
            }
        }
    }

    #[test]
    fn the_fallback_agrees_on_special_values() {
        let positive = [
            0.0,
            1e-45,
            1e-30,
            f32::MIN_POSITIVE,
            0.1,
            1.0,
            3.0,
            f32::MAX,
            f32::INFINITY,
            f32::NAN,
        ];
        let values = positive.map(|x| [x, -x]).concat();
        for &a in &values {
            for &b in &values {
                for &c in &values {
                    let (found, expected) = (through_f64(a, b, c), a.mul_add(b, c));
                    let both_nan = found.is_nan() && expected.is_nan();
                    assert!(found.to_bits() == expected.to_bits() || both_nan, "{a} × {b} + {c}");
                }
            }
        }
    }
}
