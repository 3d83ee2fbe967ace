//! A cast that the user writes.

use ulpine::Scalar;
use ulpine::float::BinaryFormat;
use ulpine::formats::{F16, Mixed};
use ulpine::prelude::*;
use ulpine_tests::formula::{Formula, vector};
use ulpine_tests::{BOUNDS, assert_mentions, for_each_scalar};

use crate::{Function, bound, compute, two_to};

#[test]
fn it_rounds_in_every_scalar_but_the_reals() {
    let (cast, x): (Function, _) = (|a, _| a.cast(BinaryFormat::BF16), [1027.0, -0.5]);
    for_each_scalar!(S => assert_eq!(compute::<S>(cast, &x, &[0.0]), [1024.0, -0.5]);
        FP32, IEEE32Exec, f32, f64, F16, Mixed<F16>);
    assert_eq!(compute::<Real>(cast, &x, &[0.0]), x);
}

#[test]
fn it_rounds_from_f64_only_once() {
    let above_a_tie = [1.0 + two_to(-8) + two_to(-40)];
    let cast = compute::<f64>(|a, _| a.cast(BinaryFormat::BF16), &above_a_tie, &[0.0]);
    assert_eq!(cast, [1.0 + two_to(-7)]);
}

#[test]
fn it_rounds_the_gradient_too() {
    let scaled = Formula::new(|a, b| a.cast(BinaryFormat::BF16) * b);
    let bounds = scaled.bound_gradients::<f32>(Bound::Tight, &(vector(&[1.0]), vector(&[1027.0])));
    let grad = &bounds.grad.input.a;
    assert_eq!((grad.magnitude(), grad.error().round()), (1024.0, 3.0));
}

#[test]
fn it_flushes_its_result_and_not_its_operand() {
    const FLUSHING: BinaryFormat = BinaryFormat::F16.flushing_results(true).flushing_operands(true);
    let x = [two_to(-14) - two_to(-30), two_to(-15)];
    for_each_scalar!(S => {
        assert_eq!(compute::<S>(|a, _| a.cast(FLUSHING), &x, &[0.0]), [two_to(-14), 0.0]);
    }; FP32, IEEE32Exec, f32, f64);
}

#[test]
fn its_overflow_is_named_and_is_undefined_in_fp32() {
    let cast: Function = |a, _| a.cast(BinaryFormat::F16);
    for method in BOUNDS {
        let output = bound::<f32>(method, cast, &[1e5], &[0.0]);
        assert_mentions(output.cause().unwrap(), &["overflow in a cast", file!()]);
    }
    let reciprocal = Formula::new(|a, _| 1.0 / a.cast(BinaryFormat::F16));
    let output = reciprocal.predict::<FP32>(&(vector(&[1e5, f64::INFINITY]), vector(&[0.0])));
    assert_eq!(Vec::from_iter(output.unwrap().map(Scalar::is_undefined)), [true, false]);
}
