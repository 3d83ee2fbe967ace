//! Quantizing and dequantizing. In the reals it is the identity, so all that it changes is error.

use std::sync::Arc;

use crate::graph::{StandIn, Var};
use crate::models::tensor::Tensor;
use crate::numbers::ball::{Grid, up};
use crate::numbers::float::Quantizer;
use crate::shape::Shape;
use crate::{Model, forward};

/// Quantizes and dequantizes, as ONNX's `QuantizeLinear` and `DequantizeLinear` do in f32.
///
/// Its exact value is its input, so bounds are against the unquantized model, clipping included.
/// The gradient passes straight through.
#[derive(Model, Clone, Debug)]
pub struct QuantizeDequantize {
    #[model(skip)]
    quantizers: Arc<[Quantizer]>,
    #[model(skip)]
    axis: Option<usize>,
}

impl QuantizeDequantize {
    /// One quantizer for every element.
    pub fn per_tensor(quantizer: Quantizer) -> Self {
        Self { quantizers: [quantizer].into(), axis: None }
    }

    /// One quantizer for each index along `axis`.
    pub fn per_channel(quantizers: &[Quantizer], axis: usize) -> Self {
        Self { quantizers: quantizers.into(), axis: Some(axis) }
    }

    #[track_caller]
    pub(crate) fn apply(&self, x: Var) -> Var {
        let (dims, channels) = (x.dims(), self.quantizers.len());
        if let Some(axis) = self.axis.filter(|&axis| dims.get(axis) != Some(&channels)) {
            return Var::fail(format!(
                "{channels} quantizers do not fit axis {axis} of shape {dims:?}"
            ));
        }
        let run = dims[self.axis.map_or(0, |axis| axis + 1)..].iter().product();
        x.stand_in(RoundTrip { quantizers: self.quantizers.clone(), run }, &[x])
    }
}

#[forward]
impl QuantizeDequantize {
    /// Applies the layer.
    #[track_caller]
    pub fn forward<S: Shape>(&self, x: Tensor<S>) -> Tensor<S> {
        Tensor::new(self.apply(x.var))
    }
}

/// How far `quantizer` can move a number between `ends`, which it first rounds to f32.
pub(super) fn departure(quantizer: Quantizer, [low, high]: [f64; 2]) -> f64 {
    let moved = quantizer.error_bound((low as f32).next_down()..=(high as f32).next_up());
    up::add(moved, Grid::F32.half_ulp(high.max(-low)))
}

#[derive(Debug)]
struct RoundTrip {
    quantizers: Arc<[Quantizer]>,
    /// How many consecutive elements share a quantizer.
    run: usize,
}

impl StandIn for RoundTrip {
    fn name(&self) -> &'static str {
        "quantization"
    }

    fn compute(&self, inputs: &[&[f32]], out: &mut [f32]) {
        let runs = out.chunks_mut(self.run).zip(inputs[0].chunks(self.run));
        for ((out, run), quantizer) in runs.zip(self.quantizers.iter().cycle()) {
            out.iter_mut().zip(run).for_each(|(y, &x)| *y = quantizer.quantize_dequantize(x));
        }
    }

    fn departures(&self, inputs: &[Vec<[f64; 2]>], _: usize) -> Vec<f64> {
        let runs = inputs[0].chunks(self.run).zip(self.quantizers.iter().cycle());
        runs.flat_map(|(run, &own)| run.iter().map(move |&ends| departure(own, ends))).collect()
    }

    fn usual_error(&self, index: usize) -> f64 {
        f64::from(self.quantizers[index / self.run % self.quantizers.len()].scale()) / 2.0
    }
}
