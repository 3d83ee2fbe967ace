//! A fully connected layer in integers. In the reals it does not quantize.

#[cfg(test)]
mod tests;

use std::sync::Arc;

use ndarray::{ArrayView2, Axis};

use super::quantize::departure;
use super::{Linear, QuantizeDequantize};
use crate::graph::trace::Scope;
use crate::graph::{StandIn, Var};
use crate::models::tensor::Tensor;
use crate::numbers::ball::{Grid, up};
use crate::numbers::float::{Calibration, Quantizer};
use crate::shape::{Features, With};
use crate::support::error::{Error, Result};
use crate::{Model, forward};

/// A [`Linear`] layer that multiplies 8-bit codes and sums them in an `i32`.
///
/// The weights are quantized symmetrically, with a scale for each output. The sum is converted to
/// f32 and multiplied by the product of the two scales, and then the bias is added in f32. Its
/// exact value is that of the layer it was made from, whose parameters and names it keeps.
#[derive(Model, Clone, Debug)]
pub struct Int8Linear<const IN: usize, const OUT: usize> {
    /// The unquantized weights.
    pub weight: crate::Param![OUT, IN],
    /// The bias, which is not quantized.
    pub bias: crate::Param![OUT],
    #[model(skip)]
    kernel: IntegerProduct,
}

impl<const IN: usize, const OUT: usize> Int8Linear<IN, OUT> {
    /// Quantizes `layer`, whose inputs will go through `input`.
    ///
    /// It is refused if `input` has more than 8 bits, or if any inputs and weights could overflow
    /// the accumulator.
    pub fn new(layer: &Linear<IN, OUT>, input: Quantizer) -> Result<Self> {
        let kernel = IntegerProduct::new(layer.weight.values().view(), input)?;
        Ok(Self { weight: layer.weight.clone(), bias: layer.bias.clone(), kernel })
    }
}

#[forward]
impl<const IN: usize, const OUT: usize> Int8Linear<IN, OUT> {
    /// Applies the layer.
    #[track_caller]
    pub fn forward<S: Features<IN>>(&self, x: Tensor<S>) -> Tensor<With<S, OUT>> {
        let _scope = Scope::built_in("int8 linear", &[]);
        let product = self.kernel.apply(x.var, self.weight.tensor().var);
        Tensor::new(product + self.bias.tensor().var)
    }
}

#[derive(Clone, Debug)]
struct IntegerProduct {
    input: Quantizer,
    rows: Arc<[Quantizer]>,
}

impl IntegerProduct {
    fn new(weights: ArrayView2<f32>, input: Quantizer) -> Result<Self> {
        const WEIGHT_STEPS: i32 = 127;
        let ((low, high), terms) = (input.codes().into_inner(), weights.ncols());
        if !((-128 <= low && high <= 127) || (0 <= low && high <= 255)) {
            return Err(Error::Invalid(format!("the codes {low} to {high} do not fit in 8 bits")));
        }
        // No partial sum exceeds the sum of the largest products.
        let steps = |code: i32| (i128::from(code) - i128::from(input.zero_point())).abs();
        let largest = terms as i128 * steps(low).max(steps(high)) * i128::from(WEIGHT_STEPS);
        if largest > i32::MAX.into() {
            let problem = "which would overflow the i32 accumulator";
            return Err(Error::Invalid(format!(
                "a sum of {terms} products may reach {largest}, {problem}"
            )));
        }
        let codes = -WEIGHT_STEPS..=WEIGHT_STEPS;
        let rows =
            Quantizer::calibrate_per_channel(weights, Axis(0), codes, Calibration::Symmetric)
                .map_err(|error| {
                    Error::Invalid(format!("the weights cannot be quantized: {error}"))
                })?;
        Ok(Self { input, rows: rows.into() })
    }

    fn apply(&self, x: Var, weight: Var) -> Var {
        // The same product in floats carries the exact value and the running error.
        let inputs = QuantizeDequantize::per_tensor(self.input).apply(x);
        let weights = QuantizeDequantize::per_channel(&self.rows, 0).apply(weight);
        inputs.project(weights, true).stand_in(self.clone(), &[x, weight])
    }
}

impl StandIn for IntegerProduct {
    fn name(&self) -> &'static str {
        "an integer matrix product"
    }

    // Each dequantized factor of the exact expression takes two roundings. The kernel takes three:
    // the product of the scales, the conversion of the sum, and their product.
    fn departures(&self, inputs: &[Vec<[f64; 2]>], _: usize) -> Vec<f64> {
        let (terms, gamma) =
            (inputs[1].len() / self.rows.len(), up::compounded(2.0 * Grid::F32.unit(), 7));
        let largest = |own: Quantizer, row: &[[f64; 2]]| -> Vec<f64> {
            row.iter().map(|&ends| up::add(ends[1].max(-ends[0]), departure(own, ends))).collect()
        };
        let weights: Vec<_> = inputs[1]
            .chunks(terms)
            .zip(&*self.rows)
            .map(|(row, &own)| (largest(own, row), own))
            .collect();
        let row = |row: &[[f64; 2]]| {
            let row = largest(self.input, row);
            weights.iter().map(move |(weights, own)| {
                let mass =
                    row.iter().zip(weights).fold(0.0, |sum, (&x, &w)| up::add(sum, up::mul(x, w)));
                let is_normal = (own.scale() * self.input.scale()).is_normal()
                    && mass < f64::from(f32::MAX / 2.0);
                if is_normal { up::mul(gamma, mass) } else { f64::INFINITY }
            })
        };
        inputs[0].chunks(terms).flat_map(row).collect()
    }

    fn compute(&self, inputs: &[&[f32]], out: &mut [f32]) {
        // A NaN has no code, and spoils its row.
        let steps = |quantizer: Quantizer, row: &[f32]| -> Option<Vec<i32>> {
            row.iter().map(|&x| Some(quantizer.quantize(x)? - quantizer.zero_point())).collect()
        };
        let terms = inputs[1].len() / self.rows.len();
        let weights: Vec<_> = (inputs[1].chunks(terms).zip(&*self.rows))
            .map(|(row, &quantizer)| {
                (steps(quantizer, row), quantizer.scale() * self.input.scale())
            })
            .collect();
        for (out, row) in out.chunks_mut(self.rows.len()).zip(inputs[0].chunks(terms)) {
            let row = steps(self.input, row);
            for (out, (weights, scale)) in out.iter_mut().zip(&weights) {
                *out = row.as_ref().zip(weights.as_ref()).map_or(f32::NAN, |(row, weights)| {
                    row.iter().zip(weights).map(|(x, w)| x * w).sum::<i32>() as f32 * scale
                });
            }
        }
    }
}
