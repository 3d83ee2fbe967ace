//! `FP32`, and its bridge to `IEEE32Exec`.

use num_rational::BigRational;
use num_traits::Signed;
use ulpine::float::{FP32, FloatError, Format, IEEE32Exec, Rounding};
use ulpine::real::Real;

use crate::sample::{exact, finite_triples, ratio, six_operations, two_to};

fn power_of_two(exponent: i32) -> FP32 {
    FP32::from_rational(&two_to(exponent))
}

fn grid() -> Format {
    Format::gradual(2, -149, 24).unwrap()
}

/// Checks that `result` is `x` rounded on the generic grid, and is written at its own canonical
/// exponent.
#[track_caller]
fn assert_canonical(result: FP32, x: &BigRational) {
    let expected = grid().round(x, Rounding::NearestEven).unwrap().to_rational();
    let (mantissa, exponent) = result.to_parts().unwrap();
    assert_eq!(grid().canonical_exponent(&expected), Ok(exponent), "{x}");
    assert_eq!(ratio(mantissa.into(), 1) * two_to(exponent), expected, "{x}");
}

#[test]
fn spec_8_2_8_fp32_has_no_upper_limit_signed_zero_or_infinity() {
    let large = power_of_two(100) * power_of_two(100);
    assert_eq!(large.to_rational(), Some(two_to(200)));
    assert_eq!(large.to_f64(), 2f64.powi(200));
    assert_eq!((-FP32::ZERO).to_f64().to_bits(), 0);
    assert_eq!((power_of_two(-149) * FP32::from(-0.5)).to_f64().to_bits(), 0);
    assert_eq!(FP32::default(), FP32::from(-0.0));
    assert!(FP32::from(f32::INFINITY).is_undefined() && FP32::from(f32::NAN).is_undefined());
}

#[test]
fn spec_8_2_9_fp32_rounding_errs_by_at_most_half_an_ulp() {
    let in_ulps = |[a, b, c]: [f32; 3]| {
        let x = exact(a) * exact(b) / ratio(3, 1) + exact(c);
        (FP32::from_rational(&x).to_rational().unwrap() - &x).abs() / grid().ulp(&x).unwrap()
    };
    let tie = [3.0, 1.0, 16_777_216.0];
    assert_eq!(finite_triples(1_000).chain([tie]).map(in_ulps).max(), Some(ratio(1, 2)));
}

#[test]
fn fp32_rounding_has_the_canonical_mantissa_and_exponent() {
    for [a, b, _] in finite_triples(1_000) {
        let product = f64::from(a) * f64::from(b);
        assert_canonical(FP32::from_f64(product), &exact(product));
        let x = exact(product) / ratio(7, 1);
        assert_canonical(FP32::from_real(&x.clone().into()), &x);
    }
    assert_canonical(FP32::from_f64(0.999_999_999), &exact(0.999_999_999));
    assert_eq!(FP32::from_real(&Real::from(2).sqrt()), std::f32::consts::SQRT_2.into());
    assert_eq!(power_of_two(200).to_real(), two_to(200).into());
}

#[test]
fn fp32_arithmetic_has_the_canonical_mantissa_and_exponent_at_any_magnitude() {
    for (operands, shift) in finite_triples(1_000).zip([0, 0, 100, 300].into_iter().cycle()) {
        let [a, b, c] = operands.map(|x| FP32::from(x) * power_of_two(shift));
        let c = c * power_of_two(shift);
        let [x, y, z] = [a, b, c].map(|operand| operand.to_rational().unwrap());
        assert_canonical(a + b, &(&x + &y));
        assert_canonical(a - b, &(&x - &y));
        assert_canonical(a * b, &(&x * &y));
        assert_canonical(a.mul_add(b, c), &(&x * &y + z));
        if b != FP32::ZERO {
            assert_canonical(a / b, &(x / y));
        }
        assert_eq!(a.abs().sqrt(), FP32::from_real(&a.abs().to_real().sqrt()));
    }
}

#[test]
fn spec_8_2_11_finite_ieee_results_equal_fp32_results() {
    let mut compared = 0;
    for operands in finite_triples(40_000) {
        let executed = six_operations!(operands.map(IEEE32Exec::from));
        let modelled = six_operations!(operands.map(FP32::from));
        for (executed, modelled) in executed.into_iter().zip(modelled) {
            if executed.is_finite() {
                assert_eq!(FP32::try_from(executed), Ok(modelled), "{operands:?}");
                assert_eq!(IEEE32Exec::try_from(modelled), Ok(executed), "{operands:?}");
                compared += 1;
            } else {
                assert!(IEEE32Exec::try_from(modelled).is_err(), "{operands:?}");
            }
        }
        let [a, b, _] = operands;
        assert_eq!(FP32::from(a).partial_cmp(&b.into()), a.partial_cmp(&b));
        assert_eq!(FP32::from(a).maximum(b.into()), a.max(b).into());
        assert_eq!(FP32::from(a).minimum(b.into()), a.min(b).into());
    }
    assert!(compared > 180_000);
}

#[test]
fn fp32_ieee_max_finite_guards_the_bridge() {
    let guard = FP32::IEEE_MAX_FINITE;
    assert_eq!(guard.to_rational(), Some(ratio((1 << 24) - 1, 1) * two_to(104)));
    assert!(guard < power_of_two(128));
    assert_eq!(IEEE32Exec::try_from(-guard), Ok(-IEEE32Exec::MAX));
    let beyond = guard + guard.ulp();
    assert_eq!(IEEE32Exec::try_from(beyond), Err(FloatError::OutsideBinary32(power_of_two(128))));
    assert_eq!(FP32::try_from(IEEE32Exec::INFINITY), Err(FloatError::NotFinite(f32::INFINITY)));
}

#[test]
fn fp32_min_normal_is_two_to_the_minus_126() {
    assert_eq!(FP32::MIN_NORMAL.to_rational(), Some(two_to(-126)));
    assert_eq!(IEEE32Exec::try_from(FP32::MIN_NORMAL), Ok(IEEE32Exec::MIN_POSITIVE));
}

#[test]
fn undefined_spreads_and_compares_with_nothing() {
    let (undefined, one) = (FP32::undefined(), FP32::ONE);
    assert!((one / FP32::ZERO).is_undefined() && (-one).sqrt().is_undefined());
    for other in [FP32::ZERO, one, undefined] {
        assert!(six_operations!([undefined, other, other]).iter().all(|x| x.is_undefined()));
        assert!(six_operations!([other, undefined, other])[..5].iter().all(|x| x.is_undefined()));
        assert!(other.mul_add(other, undefined).is_undefined());
        assert!(other.maximum(undefined).is_undefined() && undefined.minimum(other).is_undefined());
        assert_eq!(undefined.partial_cmp(&other), None);
    }
    assert!(undefined.to_f64().is_nan());
    assert_eq!(undefined.to_string(), "undefined");
}

#[test]
fn an_exponent_beyond_the_limit_is_undefined() {
    let top = power_of_two(FP32::MAX_EXPONENT + 23);
    assert_eq!(top.to_parts(), Some((1 << 23, FP32::MAX_EXPONENT)));
    assert_eq!(top.to_f64(), f64::INFINITY);
    assert!((top + top).is_undefined() && (top * top).is_undefined());
    assert!(FP32::from_rational(&two_to(100_000)).is_undefined());
    assert_eq!(FP32::from_rational(&two_to(-100_000)), FP32::ZERO);
}
