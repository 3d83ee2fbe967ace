//! Models in small formats, in mixed precision and quantized.

mod arithmetic;
mod cases;
mod casts;
mod mixed;
mod quantized;
mod random_graphs;
mod scaled;
mod stochastic;
mod witnesses;

use ulpine::float::{BinaryFormat, Quantizer};
use ulpine::formats::{Emulated, Policy, Precision};
use ulpine::prelude::*;
use ulpine::{Bounded, Scalar};
use ulpine_tests::formula::{Any, Formula, vector};

type Function = fn(Any, Any) -> Any;

/// A user's own 8-bit format.
const OWN: BinaryFormat = match BinaryFormat::new(5, 3) {
    Ok(format) => format,
    Err(_) => panic!("five bits of precision and three of exponent make a format"),
};

struct Own;

impl Policy for Own {
    const PRECISION: Precision = Precision::uniform(OWN);
}

/// f16 with each kind of flushing by itself.
struct HalfFlushing<const RESULTS: bool, const OPERANDS: bool>;

impl<const RESULTS: bool, const OPERANDS: bool> Policy for HalfFlushing<RESULTS, OPERANDS> {
    const PRECISION: Precision =
        Precision::uniform(BinaryFormat::F16.flushing_results(RESULTS).flushing_operands(OPERANDS));
}

type E3M4 = Emulated<Own>;
type FlushingResults = Emulated<HalfFlushing<true, false>>;
type FlushingOperands = Emulated<HalfFlushing<false, true>>;

fn two_to(exponent: i32) -> f64 {
    2_f64.powi(exponent)
}

/// What `S` computes of two vectors.
fn compute<S: Scalar>(function: Function, a: &[f64], b: &[f64]) -> Vec<f64> {
    let output = Formula::new(function).predict::<S>(&(vector(a), vector(b))).unwrap();
    output.iter().map(S::to_f64).collect()
}

/// The same, with its bounds.
fn bound<S: Scalar>(method: Bound, function: Function, a: &[f64], b: &[f64]) -> Bounded {
    Formula::new(function).bound::<S>(method, &(vector(a), vector(b)))
}

fn int8(scale: f32) -> Quantizer {
    Quantizer::new(scale, 0, -128..=127).unwrap()
}

#[derive(Model)]
struct RoundTrip {
    layer: QuantizeDequantize,
}

#[forward]
impl RoundTrip {
    fn forward(&self, x: Any) -> Any {
        self.layer.forward(x)
    }
}

impl RoundTrip {
    fn per_tensor(quantizer: Quantizer) -> Self {
        Self { layer: QuantizeDequantize::per_tensor(quantizer) }
    }
}

#[derive(Model)]
struct Integer<const IN: usize, const OUT: usize> {
    layer: Int8Linear<IN, OUT>,
}

#[forward]
impl<const IN: usize, const OUT: usize> Integer<IN, OUT> {
    fn forward(&self, x: Tensor![Batch; IN]) -> Tensor![Batch; OUT] {
        self.layer.forward(x)
    }
}
