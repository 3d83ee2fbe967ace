//! For each term that a format adds to a running bound, a test that fails if the term is halved.
//! The spreads of the primitives do not depend on the format, and `bounds` has their witnesses.

use ndarray::array;
use ulpine::float::BinaryFormat;
use ulpine::formats::*;
use ulpine::prelude::*;
use ulpine::{Result, Scalar};
use ulpine_tests::BOUNDS;
use ulpine_tests::audit::assert_sharp;
use ulpine_tests::formula::{Formula, dot, vector};

use crate::{E3M4, FlushingOperands, FlushingResults, Function, RoundTrip, bound, int8, two_to};

/// The running bound must hold, and be less than twice the true error.
#[track_caller]
fn sharp<S: Scalar>(function: Function, a: &[f64], b: &[f64]) {
    let exact = Formula::new(function).exact(&(vector(a), vector(b)));
    assert_sharp(&bound::<S>(Bound::Running, function, a, b), &[exact]);
}

#[track_caller]
fn assert_near(found: f64, expected: f64) {
    assert!((1.0..1.001).contains(&(found / expected)), "{found:e} is not {expected:e}");
}

/// The running bound of a lucky rounding, whose true error is far less.
#[track_caller]
fn charged<S: Scalar>(function: Function, a: f64, b: f64, charge: f64) {
    assert_near(bound::<S>(Bound::Running, function, &[a], &[b]).error(), charge);
    assert!(bound::<S>(Bound::Tight, function, &[a], &[b]).error() <= 0.26 * charge);
}

/// 1, and then ties that are each lost.
fn ties(unit: f64) -> [f64; 4] {
    [1.0, unit, unit, unit]
}

#[test]
fn a_rounding_is_charged_half_an_ulp_of_its_format() {
    let add: Function = |a, b| a + b;
    charged::<F16>(add, 1.5, two_to(-20), two_to(-11));
    charged::<TF32>(add, 1.5, two_to(-20), two_to(-11));
    charged::<BF16>(add, 1.5, two_to(-20), two_to(-8));
    charged::<BF16>(add, 1.5, two_to(-100), two_to(-8));
    charged::<E4M3>(add, 1.5, two_to(-9), two_to(-4));
    charged::<E5M2>(add, 1.5, two_to(-9), two_to(-3));
    charged::<E3M4>(add, 6.0, two_to(-6), two_to(-3));
    charged::<BF16>(|a, _| a.exp(), two_to(-20), 0.0, two_to(-8));
}

#[test]
fn so_is_a_cast_in_any_scalar() {
    let (cast, x): (Function, _) = (|a, _| a.cast(BinaryFormat::BF16), 1.5 + two_to(-20));
    charged::<f32>(cast, x, 0.0, two_to(-8));
    charged::<f64>(cast, x, 0.0, two_to(-8));
    charged::<IEEE32Exec>(cast, x, 0.0, two_to(-8));
    charged::<Products<BF16>>(dot, x, 1.0, two_to(-8));
}

#[test]
fn an_underflow_is_charged_half_the_least_number_and_a_flush_the_least_normal_one() {
    charged::<F16>(|a, b| a * b, two_to(-14), two_to(-14), two_to(-25));
    charged::<E4M3>(|a, b| a * b, two_to(-7), two_to(-7), two_to(-10));
    charged::<Flushing<F16>>(|a, b| a * b, two_to(-10), two_to(-10), two_to(-14));
    charged::<Flushing<f32>>(|a, b| a * b, two_to(-70), two_to(-70), two_to(-126));
}

#[test]
fn what_is_stored_is_charged_its_distance() {
    sharp::<BF16>(|a, _| a, &[0.1], &[0.0]);
    sharp::<BF16>(|a, _| a + 0.1, &[0.0], &[0.0]);
    sharp::<Saturating<E4M3>>(|a, _| a, &[1e6], &[0.0]);
}

#[test]
fn clipping_and_flushed_operands_are_charged_what_they_lose() {
    sharp::<Saturating<E4M3>>(|a, b| a + b, &[384.0], &[384.0]);
    sharp::<FlushingOperands>(|a, b| a * b, &[two_to(-16)], &[1024.0]);
    sharp::<f32>(|a, _| a.cast(BinaryFormat::E4M3.saturating(true)), &[1e6], &[0.0]);
}

#[test]
fn a_matrix_product_is_charged_each_rounding_of_its_accumulator() {
    sharp::<BF16>(dot, &ties(two_to(-8)), &[1.0; 4]);
    sharp::<E4M3>(dot, &ties(two_to(-4)), &[1.0; 4]);
    sharp::<Products<BF16>>(dot, &ties(two_to(-24)), &[1.0; 4]);
}

#[test]
fn and_each_underflow_or_flush() {
    sharp::<F16>(dot, &[two_to(-12); 16], &[two_to(-13); 16]);
    sharp::<FlushingResults>(dot, &[0.875 * two_to(-7); 16], &[two_to(-7); 16]);
}

#[test]
fn and_what_a_clipped_accumulator_or_a_flushed_operand_loses() {
    sharp::<Saturating<E4M3>>(dot, &[384.0; 2], &[1.0; 2]);
    // The sum comes back from the limit, so the result does not show that it was clipped.
    sharp::<Saturating<E4M3>>(dot, &[384.0, 384.0, -384.0], &[1.0; 3]);
    sharp::<FlushingOperands>(dot, &[two_to(-16)], &[1024.0]);
}

#[test]
fn a_quantizer_is_charged_half_of_its_own_step_or_what_it_clips() -> Result<()> {
    let model = RoundTrip { layer: QuantizeDequantize::per_channel(&[int8(0.25), int8(2.0)], 0) };
    let x = array![[1.001, 40.0], [4.001, 6.0]];
    let bounds = model.context(&x)?.bounds::<f64>(Bound::Running)?.output.bounds();
    for (at, due) in [([0, 0], 0.125), ([0, 1], 8.25), ([1, 0], 1.0)] {
        assert_near(bounds[at], due);
    }
    assert_eq!(bounds[[1, 1]], 0.0);
    Ok(())
}

#[test]
fn a_cast_and_a_quantizer_pass_their_operands_error_on() -> Result<()> {
    let (x, corner) = (vector(&[1.0]).with_error(0.5)?, [array![Real::from_f64(1.5)].into_dyn()]);
    let cast = Formula::new(|a, _| a.cast(BinaryFormat::BF16));
    let quantizer = RoundTrip::per_tensor(int8(0.25));
    for method in BOUNDS {
        assert_sharp(&cast.bound::<f32>(method, &(x.clone(), vector(&[0.0]))), &corner);
        assert_sharp(&quantizer.context(&x)?.bounds::<f32>(method)?.output, &corner);
    }
    Ok(())
}
