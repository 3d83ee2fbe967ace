//! Quantize-dequantize layers, and the int8 linear layer.

use ndarray::{Array2, Array3, Axis, array};
use ulpine::float::{Calibration, Quantizer};
use ulpine::prelude::*;
use ulpine::{Result, Scalar, Status};
use ulpine_tests::audit::Audit;
use ulpine_tests::{BOUNDS, assert_mentions, for_each_scalar};

use crate::{Integer, RoundTrip, int8};

#[test]
fn a_round_trip_is_bounded_against_its_input_clipping_included() -> Result<()> {
    let model = RoundTrip::per_tensor(Quantizer::new(0.5, 3, 0..=15).unwrap());
    let x = array![0.25_f32, 0.875, -1.5, -4.0, 100.0];
    let exact = model.predict::<Real>(&x)?;
    assert_eq!(exact.map(Real::to_f64), x.mapv(f64::from).into_dyn());
    for method in BOUNDS {
        for_each_scalar!(S => {
            let output = model.context(&x)?.bounds::<S>(method)?.output.clone();
            assert_eq!(Vec::from_iter(output.values()), [0.0, 1.0, -1.5, -1.5, 6.0]);
            Audit::default().tensor(&output, &exact).unwrap();
            assert!((94.0..94.001).contains(&output.error()), "{}", S::name());
        }; FP32, IEEE32Exec, f32, f64, ulpine::formats::BF16);
    }
    Ok(())
}

#[test]
fn each_channel_has_its_own_quantizer_along_any_axis() -> Result<()> {
    let mut rng = Rng::new(0);
    let x = Array3::from_shape_simple_fn((2, 3, 4), || rng.uniform(3.0));
    for axis in 0..3 {
        // The first channels clip.
        let quantizers = Vec::from_iter((1..=x.shape()[axis]).map(|i| int8(0.01 * i as f32)));
        let model = RoundTrip { layer: QuantizeDequantize::per_channel(&quantizers, axis) };
        let output = model.bound_output::<f32>(&x)?;
        let expected = Array3::from_shape_fn(x.dim(), |(i, j, k)| {
            f64::from(quantizers[[i, j, k][axis]].quantize_dequantize(x[[i, j, k]]))
        });
        assert_eq!(output.values(), expected.into_dyn());
        Audit::default().tensor(&output, &model.predict::<Real>(&x)?).unwrap();
        assert!(output.status() == Status::Tight && output.error() > 0.5);
    }
    Ok(())
}

#[test]
fn quantizers_that_do_not_fit_the_axis_are_an_error() {
    for (count, axis) in [(3, 0), (0, 0), (2, 1), (2, usize::MAX)] {
        let layer = QuantizeDequantize::per_channel(&vec![int8(1.0); count], axis);
        let error = RoundTrip { layer }.predict::<f32>(&array![1.0, 2.0]).unwrap_err();
        assert_mentions(error, &[&format!("{count} quantizers do not fit axis {axis}")]);
    }
}

#[test]
fn the_gradient_passes_straight_through_and_a_nan_spoils_only_itself() -> Result<()> {
    let model = RoundTrip::per_tensor(int8(0.25));
    let context = model.context(&array![0.1, 1e3, f32::NAN])?;
    let mut seeds = context.seeds();
    seeds.output = Some(Approx::new(&array![0.3_f32, 0.7, 0.9]));
    let bounds = context.backward(&seeds)?.bounds::<f32>(Bound::Running)?;
    assert_eq!(bounds.grad.input.x.values(), seeds.output.unwrap().values::<f64>());
    assert_eq!(Vec::from_iter(bounds.output.bounds().mapv(f64::is_finite)), [true, true, false]);
    Ok(())
}

#[test]
fn an_int8_layer_is_a_plain_integer_product_and_is_bounded_against_the_float_one() -> Result<()> {
    let (layer, mut rng) = (Linear::<37, 5>::seeded(0), Rng::new(1));
    let x = Array2::from_shape_simple_fn((3, 37), || rng.uniform(2.0));
    // It clips below -1.5.
    let input = Quantizer::new(0.015, 100, 0..=255).unwrap();
    let model = Integer { layer: Int8Linear::new(&layer, input)? };

    let (weight, bias) = (layer.weight.values::<f32>(), layer.bias.values::<f32>());
    let rows = Quantizer::calibrate_per_channel(
        weight.view(),
        Axis(0),
        -127..=127,
        Calibration::Symmetric,
    );
    let scales = Vec::from_iter(rows.unwrap().iter().map(|row| row.scale()));
    let expected = Array2::from_shape_fn((3, 5), |(row, out)| {
        let terms = x.row(row).into_iter().zip(weight.row(out)).map(|(x, w)| {
            let steps = ((x / 0.015).round_ties_even() as i32).clamp(-100, 155);
            steps * (w / scales[out]).round_ties_even() as i32
        });
        terms.sum::<i32>() as f32 * (scales[out] * 0.015) + bias[out]
    });
    assert_eq!(model.predict::<f32>(&x)?, expected);

    let wide = |x: &f32| Real::from_f64((*x).into());
    let exact = Array2::from_shape_fn((3, 5), |(row, out)| {
        let terms = x.row(row).into_iter().zip(weight.row(out));
        terms.fold(wide(&bias[out]), |sum, (x, w)| sum + wide(x) * wide(w))
    });
    let mut audit = Audit::default();
    for method in BOUNDS {
        let output = model.context(&x)?.bounds::<f32>(method)?.output.clone();
        audit.tensor(&output, &exact.clone().into_dyn()).unwrap();
        assert!(output.error() < 0.5, "{output:?}");
    }
    audit.assert_shares(30, 1.0, 0.5);
    Ok(())
}

/// 66,311 · 255 · 127 is the last such product below 2^31.
#[test]
fn the_longest_sum_that_fits_an_i32_runs_and_the_next_is_refused() -> Result<()> {
    fn extreme<const IN: usize>(input: Quantizer) -> Result<Int8Linear<IN, 1>> {
        Int8Linear::new(&Linear { weight: Param::filled(127.0), bias: Param::filled(0.0) }, input)
    }
    let unsigned = Quantizer::new(1.0, 0, 0..=255).unwrap();
    let model = Integer { layer: extreme::<66_311>(unsigned)? };
    let output = model.predict::<f32>(&Array2::from_elem((1, 66_311), 1e9_f32))?;
    assert_eq!(output[[0, 0]], (66_311 * 255 * 127) as f32);

    assert_mentions(extreme::<66_312>(unsigned).unwrap_err(), &["66312 products", "overflow"]);
    let far = Quantizer::new(1.0, i32::MIN, 0..=255).unwrap();
    assert_mentions(extreme::<1>(far).unwrap_err(), &["overflow the i32"]);
    let wide = Quantizer::new(1.0, 0, -1..=255).unwrap();
    assert_mentions(extreme::<1>(wide).unwrap_err(), &["do not fit in 8 bits"]);
    Ok(())
}

#[test]
fn weights_that_are_not_finite_are_refused() {
    let layer = Linear::<2, 1> { weight: Param::filled(f32::NAN), bias: Param::filled(0.0) };
    assert_mentions(Int8Linear::new(&layer, int8(1.0)).unwrap_err(), &["cannot be quantized"]);
}
