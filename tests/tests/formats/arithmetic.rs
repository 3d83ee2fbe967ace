//! A model's operations equal the scalar's, and those equal exact rounding and PyTorch's.

use std::collections::HashMap;

use ndarray::Array2;
use num_rational::BigRational;
use ulpine::Scalar;
use ulpine::elementary::enclose;
use ulpine::float::BinaryFormat;
use ulpine::formats::*;
use ulpine::prelude::*;
use ulpine_tests::formula::{Any, Formula};
use ulpine_tests::rounding::reference;
use ulpine_tests::stored::read_arrays;

use crate::{E3M4, Function, OWN, compute};

/// Equal bits, or both NaN.
fn same(a: f64, b: f64) -> bool {
    a.to_bits() == b.to_bits() || a.is_nan() && b.is_nan()
}

fn rational(x: f64) -> BigRational {
    BigRational::from_float(x).unwrap()
}

/// About `count` values of `format`, evenly spread over its codes, as `S` stores them.
fn values<S: Scalar>(format: BinaryFormat, count: u64) -> Vec<f64> {
    let codes = 1_u64 << format.width();
    let spread = (0..codes).step_by(((codes / count) | 1) as usize);
    spread.map(|code| S::from_f64(format.decode(code as u32).into()).to_f64()).collect()
}

fn apply<T>(operator: char, a: T, b: T) -> T
where
    T: std::ops::Add<Output = T> + std::ops::Sub<Output = T>,
    T: std::ops::Mul<Output = T> + std::ops::Div<Output = T>,
{
    match operator {
        '+' => a + b,
        '-' => a - b,
        '*' => a * b,
        _ => a / b,
    }
}

const OPERATORS: [(char, Function); 4] =
    [('+', |a, b| a + b), ('-', |a, b| a - b), ('*', |a, b| a * b), ('/', |a, b| a / b)];

/// Checks every pair of about `count` values, which in an 8-bit format are all of them.
fn check_operators<S: Scalar>(format: BinaryFormat, count: u64) {
    let values = values::<S>(format, count);
    let (a, b): (Vec<f64>, Vec<f64>) =
        values.iter().flat_map(|&a| values.iter().map(move |&b| (a, b))).unzip();
    for (operator, function) in OPERATORS {
        // Many pairs have one result, and in an 8-bit format f64 tells all results apart.
        let mut rounded = HashMap::new();
        for ((&a, &b), model) in a.iter().zip(&b).zip(compute::<S>(function, &a, &b)) {
            let scalar = apply(operator, S::from_f64(a), S::from_f64(b)).to_f64();
            assert!(same(model, scalar), "{format}: {a:e} {operator} {b:e}");
            let wide = apply(operator, a, b);
            if a.is_finite() && b.is_finite() && wide.is_finite() {
                let exactly = || reference(format, &apply(operator, rational(a), rational(b)));
                let expected = match format.width() {
                    8 => *rounded.entry(wide.to_bits()).or_insert_with(exactly),
                    _ => exactly(),
                };
                assert!(same(scalar + 0.0, f64::from(expected) + 0.0), "{a:e} {operator} {b:e}");
            }
        }
    }
    for ((&a, &b), model) in a.iter().zip(&b).zip(compute::<S>(|a, b| a.maximum(b), &a, &b)) {
        assert!(same(model, S::from_f64(a).maximum(&S::from_f64(b)).to_f64()), "{a:e}, {b:e}");
    }
}

/// A function in a model, of the scalar, and enclosed.
type Unary<S> = (&'static str, Function, fn(&S) -> S, fn(f64) -> (f64, f64));

fn unary<S: Scalar>() -> [Unary<S>; 11] {
    macro_rules! table {
        ($($name:ident),*) => {[
            ("sqrt", |a, _| a.sqrt(), S::sqrt, |x| (x.sqrt(), 0.0)),
            $((stringify!($name), |a, _| a.$name(), S::$name, enclose::$name)),*
        ]};
    }
    table!(exp, exp_m1, ln, ln_1p, tanh, erf, erfc, sin, cos, atan)
}

fn check_functions<S: Scalar>(format: BinaryFormat) {
    let values = values::<S>(format, 256);
    for (name, function, scalar, _) in unary::<S>() {
        for (&x, model) in values.iter().zip(compute::<S>(function, &values, &[0.0])) {
            assert!(same(model, scalar(&S::from_f64(x)).to_f64()), "{format}: {name} {x:e}");
        }
    }
}

/// Each element is one chain of fused multiply-adds, each rounded exactly.
fn check_matrix_product<S: Scalar>(format: BinaryFormat) {
    let mut rng = Rng::new(0);
    let mut matrix = |dims| {
        let sizes = [1.0, 3.0, format.min_normal().sqrt(), format.max_finite().sqrt() / 2.0];
        Array2::from_shape_fn(dims, |(i, j)| S::from_f64(rng.uniform(sizes[i * j % 4]).into()))
    };
    let (a, b) = (matrix((3, 7)), matrix((7, 19)));
    let product = Formula::new(|a: Any, b: Any| {
        a.reshape_dyn::<Tensor![3, 7]>().matmul(b.reshape_dyn::<Tensor![7, 19]>()).reshape_dyn()
    });
    let model = product.predict::<S>(&(a.map(S::to_f64), b.map(S::to_f64))).unwrap();
    for (index, model) in model.iter().enumerate() {
        let terms = a.row(index / 19).into_iter().zip(b.column(index % 19));
        let chain = terms.fold(S::default(), |sum, (a, b)| {
            let next = a.mul_add(b, &sum);
            if next.to_f64().is_finite() {
                let [a, b, sum] = [a, b, &sum].map(|x| rational(x.to_f64()));
                assert_eq!(next.to_f64(), f64::from(reference(format, &(a * b + sum))));
            }
            next
        });
        assert!(same(model.to_f64(), chain.to_f64()), "{format}: element {index}");
    }
}

const fn flushing(format: BinaryFormat) -> BinaryFormat {
    format.flushing_results(true).flushing_operands(true)
}

macro_rules! formats {
    ($($name:ident: $scalar:ty = $format:expr;)*) => {$(
        #[test]
        fn $name() {
            check_operators::<$scalar>($format, if $format.width() == 8 { 256 } else { 32 });
            check_functions::<$scalar>($format);
            check_matrix_product::<$scalar>($format);
        }
    )*};
}

formats! {
    in_f16: F16 = BinaryFormat::F16;
    in_bf16: BF16 = BinaryFormat::BF16;
    in_tf32: TF32 = BinaryFormat::TF32;
    in_e4m3: E4M3 = BinaryFormat::E4M3;
    in_e5m2: E5M2 = BinaryFormat::E5M2;
    in_a_users_format: E3M4 = OWN;
    in_saturating_e4m3: Saturating<E4M3> = BinaryFormat::E4M3.saturating(true);
    in_flushing_f16: Flushing<F16> = flushing(BinaryFormat::F16);
    in_flushing_f32: Flushing<f32> = flushing(BinaryFormat::F32);
}

/// Both ends of the enclosure of each value must round to what a model computes.
fn assert_correctly_rounded<S: Scalar>(format: BinaryFormat) {
    let mut values = values::<S>(format, 1 << format.width());
    assert_eq!(values.len(), 1 << format.width());
    values.retain(|x| x.is_finite());
    for (name, function, _, enclosure) in unary::<S>() {
        for (&x, model) in values.iter().zip(compute::<S>(function, &values, &[0.0])) {
            let (value, error) = enclosure(x);
            let ends = match error > 0.0 && value.is_finite() {
                true => [(value - error).next_down(), (value + error).next_up()],
                false => [value; 2],
            };
            let agree = ends.iter().all(|&end| same(format.round(end) + 0.0, model + 0.0));
            assert!(agree, "{format}: {name} {x:e} is {value:e}, not {model:e}");
        }
    }
}

#[test]
fn elementary_functions_are_correctly_rounded_for_every_value_of_up_to_16_bits() {
    assert_correctly_rounded::<E4M3>(BinaryFormat::E4M3);
    assert_correctly_rounded::<E5M2>(BinaryFormat::E5M2);
    assert_correctly_rounded::<F16>(BinaryFormat::F16);
    assert_correctly_rounded::<BF16>(BinaryFormat::BF16);
}

#[test]
fn and_for_every_value_of_tf32() {
    assert_correctly_rounded::<TF32>(BinaryFormat::TF32);
}

/// `oracles/pytorch/make_format_fixtures.py` computes the fixture.
fn assert_agrees_with_pytorch<S: Scalar>(format: BinaryFormat) {
    let fixture = read_arrays(include_bytes!("../../fixtures/formats.safetensors"));
    let decode = |key: &str| -> Vec<f64> {
        let codes = &fixture[&format!("{format}/{key}")];
        codes.iter().map(|&code| format.decode(code as u32).into()).collect()
    };
    let names = ["add", "sub", "mul", "div"].into_iter();
    let root: Function = |a, _| a.abs().sqrt();
    for (name, function) in names.zip(OPERATORS.map(|entry| entry.1)).chain([("sqrt", root)]) {
        let ours = compute::<S>(function, &decode("a"), &decode("b"));
        assert_eq!(ours.len(), 256);
        assert!(ours.iter().zip(decode(name)).all(|(&a, b)| same(a, b)), "{format}: {name}");
    }
}

#[test]
fn elementwise_arithmetic_has_the_bits_of_pytorch() {
    assert_agrees_with_pytorch::<Accumulated<BF16>>(BinaryFormat::BF16);
    assert_agrees_with_pytorch::<Accumulated<F16>>(BinaryFormat::F16);
    assert_agrees_with_pytorch::<Mixed<BF16>>(BinaryFormat::BF16);
    assert_agrees_with_pytorch::<Mixed<F16>>(BinaryFormat::F16);
}
