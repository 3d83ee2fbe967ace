//! The affine quantizer.

use ndarray::{Array2, Axis, arr0, arr1, arr2};
use num_traits::Signed;
use rand::RngExt;
use ulpine::float::{Calibration, FloatError, Quantizer, Rounding};

use crate::sample::{exact, finite_triples, ratio, rng};

fn int8(scale: f32, zero_point: i32) -> Quantizer {
    Quantizer::new(scale, zero_point, -128..=127).unwrap()
}

/// The true error of the `f32` round trip, over its bound.
fn share_of_bound(quantizer: Quantizer, x: f32) -> f64 {
    (f64::from(quantizer.quantize_dequantize(x)) - f64::from(x)).abs()
        / quantizer.error_bound(x..=x)
}

#[test]
fn spec_8_2_6_a_code_is_the_rounded_quotient_plus_the_zero_point_clamped() {
    let uint4 = Quantizer::new(0.5, 3, 0..=15).unwrap();
    let cases =
        [(0.0, 3), (0.25, 3), (0.75, 5), (-1.4, 0), (-9.0, 0), (6.2, 15), (3e38, 15), (-3e38, 0)];
    for (x, code) in cases {
        assert_eq!((uint4.quantize(x), uint4.quantize_exact(&exact(x))), (Some(code), code));
    }
    assert_eq!((uint4.dequantize(0), uint4.dequantize_exact(0)), (-1.5, ratio(-3, 2)));
    assert_eq!(uint4.quantize(f32::NEG_INFINITY), Some(0));
    assert_eq!(uint4.quantize(f32::NAN), None);
    assert!(uint4.quantize_dequantize(f32::NAN).is_nan());

    // Dividing by a power of two is exact, so both paths round the same quotient.
    for quantizer in Rounding::ALL.map(|rounding| uint4.with_rounding(rounding)) {
        for x in (-20..60).map(|eighths| eighths as f32 / 8.0) {
            assert_eq!(quantizer.quantize(x), Some(quantizer.quantize_exact(&exact(x))));
        }
    }
}

#[test]
fn spec_8_2_6_invalid_fields_cannot_be_constructed() {
    for scale in [0.0, -1.0, f32::INFINITY, f32::NAN] {
        assert!(matches!(Quantizer::new(scale, 0, 0..=1), Err(FloatError::InvalidScale(_))));
    }
    let (min, max) = (1, 0);
    assert_eq!(Quantizer::new(1.0, 0, min..=max), Err(FloatError::InvalidCodeRange { min, max }));
    assert_eq!(Quantizer::new(1.0, 0, 7..=7).unwrap().quantize(0.0), Some(7));
}

#[test]
fn spec_8_2_7_an_unclipped_value_comes_back_within_half_the_scale() {
    for rounding in Rounding::ALL {
        let quantizer = int8(0.1, -20).with_rounding(rounding);
        let mut largest = ratio(0, 1);
        for x in (-200..200).map(|n| exact(0.1f32) * ratio(n * 7, 16)) {
            let bound = quantizer.error_bound_exact(&x);
            assert_eq!(bound, exact(0.1f32) * ratio(1, if rounding.is_nearest() { 2 } else { 1 }));
            let back = quantizer.dequantize_exact(quantizer.quantize_exact(&x));
            largest = largest.max((back - x).abs() / bound);
        }
        assert_eq!(largest, if rounding.is_nearest() { ratio(1, 1) } else { ratio(15, 16) });
    }
}

#[test]
fn spec_8_2_7_a_clipped_value_gets_its_true_error() {
    let quantizer = int8(0.25, 0);
    assert_eq!(quantizer.error_bound_exact(&ratio(40, 1)), ratio(33, 4));
    assert_eq!(quantizer.error_bound_exact(&ratio(-40, 1)), ratio(8, 1));
    for x in [40.0, -40.0, 3e38] {
        assert!((0.9999..=1.0).contains(&share_of_bound(quantizer, x)));
    }
    assert!(quantizer.error_bound(-50.0..=40.0) >= 18.0);
}

#[test]
fn the_f32_bound_holds_for_any_scale_zero_point_and_value() {
    let mut rng = rng();
    let ranges = [-128..=127, 0..=65_535, i32::MIN..=i32::MAX, 1 << 30..=i32::MAX];
    for [scale, x, _] in finite_triples(6_000) {
        let codes = ranges[rng.random_range(0..4)].clone();
        let zero_point = rng.random::<i32>() >> rng.random_range(0..32);
        let Ok(quantizer) = Quantizer::new(scale.abs(), zero_point, codes) else { continue };
        let quantizer = quantizer.with_rounding(Rounding::ALL[rng.random_range(0..6)]);
        let bound = quantizer.error_bound(x..=x);
        if bound.is_finite() {
            let error = (exact(quantizer.quantize_dequantize(x)) - exact(x)).abs();
            assert!(error <= exact(bound), "{quantizer:?} at {x:e}");
        }
    }
    assert_eq!(int8(2e38, 0).quantize_dequantize(f32::MAX), f32::INFINITY);
    assert_eq!(int8(2e38, 0).error_bound(0.0..=f32::MAX), f64::INFINITY);
    assert_eq!(int8(1.0, 0).error_bound(f32::NAN..=0.0), f64::INFINITY);
}

/// The quotient is rounded once and the value of the code twice, and no input loses all of that.
#[test]
fn the_f32_bound_counts_each_rounding_in_full() {
    let (scale, x, unit) = (0.25, 30.0, ratio(1, 1 << 24));
    let to_code = exact(scale) / ratio(2, 1) + &unit * exact(x);
    let twice = &unit * (&unit + ratio(2, 1));
    let formula = &to_code + twice * (exact(x) + &to_code);
    assert!(formula <= exact(int8(scale, 0).error_bound(0.0..=x)));

    let largest = Quantizer::new(f32::MAX, 0, 0..=1).unwrap();
    assert_eq!(largest.error_bound(0.0..=f32::MAX), f64::INFINITY);
}

#[test]
fn the_f32_bound_is_nearly_reached() {
    let mut rng = rng();
    // Rounding to a code dominates with 8 bits, and the roundings of f32 do with 32.
    for (max_code, least_share) in [(127, 0.99), (i32::MAX, 0.55)] {
        let shares = (0..5_000).map(|_| {
            let scale = rng.random_range(1.0..2.0);
            let quantizer = Quantizer::new(scale, 0, 0..=max_code).unwrap();
            share_of_bound(quantizer, rng.random_range(0.0..max_code as f32))
        });
        let largest = shares.fold(0.0, f64::max);
        assert!((least_share..=1.0).contains(&largest), "{largest}");
    }
}

#[test]
fn quantizer_tie() {
    let (quantizer, ties) = (int8(0.25, 0), [0.125, 0.625, -1.125]);
    assert_eq!(ties.map(|x| quantizer.quantize(x)), [0, 2, -4].map(Some));
    let away = quantizer.with_rounding(Rounding::NearestAway);
    assert_eq!(ties.map(|x| away.quantize(x)), [1, 3, -5].map(Some));
}

#[test]
fn quantizer_reciprocal() {
    let (x, scale) = (0.710_937_5f32, 0.109_375f32);
    assert_eq!((x * scale.recip()).round_ties_even(), 7.0, "the fault to avoid");
    assert_eq!(int8(scale, 0).quantize(x), Some(6));
    assert_eq!(int8(scale, 0).quantize_exact(&exact(x)), 6);
}

#[test]
fn calibration_spans_the_values_and_zero() {
    let calibrated = |values: &[f32], codes, calibration| {
        let quantizer = Quantizer::calibrate(arr1(values).view(), codes, calibration).unwrap();
        (quantizer.scale(), quantizer.zero_point())
    };
    assert_eq!(calibrated(&[-1.0, 0.5, 4.1], 0..=255, Calibration::Affine), (0.02, 50));
    assert_eq!(calibrated(&[2.0, 5.1], -128..=127, Calibration::Affine), (0.02, -128));
    assert_eq!(calibrated(&[-5.1, -2.0], -128..=127, Calibration::Affine), (0.02, 127));
    assert_eq!(calibrated(&[-254.0, 1.0], -127..=127, Calibration::Symmetric), (2.0, 0));
    assert_eq!(calibrated(&[255.0], -128..=127, Calibration::Symmetric), (2.0, 0));
    assert_eq!(calibrated(&[255.0], 0..=255, Calibration::Symmetric), (2.0, 128));
    assert_eq!(calibrated(&[0.0, -0.0], 0..=255, Calibration::Affine), (1.0, 0));
}

#[test]
fn calibrated_values_are_not_clipped_by_more_than_half_a_step() {
    for values in finite_triples(2_000) {
        for calibration in [Calibration::Affine, Calibration::Symmetric] {
            let quantizer =
                Quantizer::calibrate(arr1(&values).view(), 0..=255, calibration).unwrap();
            for x in values {
                let bound = quantizer.error_bound_exact(&exact(x));
                assert!(bound <= exact(quantizer.scale()) * exact(0.5001), "{values:?}");
            }
        }
    }
}

#[test]
fn each_channel_is_calibrated_on_its_own_slice() {
    let weights = arr2(&[[127.0, -254.0, 0.0], [-508.0, 63.5, 63.5]]);
    let scales = |axis| {
        let channels = Quantizer::calibrate_per_channel(
            weights.view(),
            axis,
            -127..=127,
            Calibration::Symmetric,
        );
        channels.unwrap().into_iter().map(Quantizer::scale).collect::<Vec<_>>()
    };
    assert_eq!(scales(Axis(0)), [2.0, 4.0]);
    assert_eq!(scales(Axis(1)), [4.0, 2.0, 0.5]);
}

#[test]
fn calibration_names_what_is_wrong_with_its_input() {
    let error = |values: &[f32], codes| {
        Quantizer::calibrate(arr1(values).view(), codes, Calibration::Affine).unwrap_err()
    };
    assert_eq!(error(&[], 0..=255), FloatError::NoValues);
    assert_eq!(error(&[1.0, f32::INFINITY], 0..=255), FloatError::NotFinite(f32::INFINITY));
    assert_eq!(error(&[1.0], 3..=3), FloatError::InvalidCodeRange { min: 3, max: 3 });
    assert_eq!(error(&[f32::MIN, f32::MAX], 0..=1), FloatError::InvalidScale(f32::INFINITY));

    let (scalar, empty) = (arr0(1.0), Array2::zeros((0, 2)));
    assert_eq!(
        Quantizer::calibrate_per_channel(scalar.view(), Axis(0), 0..=255, Calibration::Affine),
        Err(FloatError::NoSuchAxis { axis: 0, rank: 0 })
    );
    assert_eq!(
        Quantizer::calibrate_per_channel(empty.view(), Axis(0), 0..=255, Calibration::Affine),
        Err(FloatError::NoValues)
    );
}
