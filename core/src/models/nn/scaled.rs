//! Scaled formats and stochastic rounding. In the reals each is the identity, so all that it
//! changes is error.

use crate::graph::{Composite, Effects, Op, StandIn, Var, trace};
use crate::models::tensor::Tensor;
use crate::numbers::Rng;
use crate::numbers::float::BinaryFormat;
use crate::numbers::low_bit::ScaledFormat;
use crate::shape::Shape;

impl<S: Shape> Tensor<S> {
    /// The values that the elements have once they are stored in `format`, whose blocks lie along
    /// the last axis. The gradient passes unchanged.
    ///
    /// In the reals it is the identity, so the rounding counts as error.
    #[track_caller]
    pub fn quantize(self, format: ScaledFormat) -> Self {
        if format.block == Some(0) {
            return Self::new(Var::fail("a block must have at least one element".into()));
        }
        let row = self.var.dims().pop().unwrap_or(1);
        let kernel = Scaled { format, row, draw: format.seed.map(Draw::next) };
        Self::new(self.var.stand_in(kernel, &[self.var]))
    }

    /// The same values, whose gradient is [quantized](Self::quantize) on its way back.
    #[track_caller]
    pub fn quantize_gradient(self, format: ScaledFormat) -> Self {
        // The second operand is never computed. It only brings its kernel to the backward pass.
        static ON_GRADIENT: Composite = Composite::PLAIN.derived_by(|saved, g| {
            let carrier = saved[1].id();
            match trace::with(|trace| trace.graph[carrier].op.clone()) {
                Some(Op::StandIn(kernel)) => vec![Some(g.stand_in_shared(kernel, &[g]))],
                _ => vec![],
            }
        });
        Self::new(self.var.composite(&ON_GRADIENT, &[self.var, self.quantize(format).var]))
    }

    /// Rounds each element to `format`, up or down at random, so that its mean is unchanged. The
    /// gradient passes unchanged, and in the reals it is the identity.
    ///
    /// As with [`Dropout`](super::Dropout), the choices depend only on `seed`, the optimizer's step
    /// count, and how many random tensors the step has drawn before.
    #[track_caller]
    pub fn cast_stochastic(self, format: BinaryFormat, seed: u64) -> Self {
        Self::new(self.var.stand_in(Stochastic { format, draw: Draw::next(seed) }, &[self.var]))
    }
}

/// Selects a random stream, so that every evaluation of a kernel makes the same choices.
#[derive(Clone, Copy, Debug)]
struct Draw {
    seed: u64,
    step: u64,
    number: u64,
}

impl Draw {
    fn next(seed: u64) -> Self {
        let (step, number) = Effects::next_draw();
        Self { seed, step, number }
    }

    fn rng(self) -> Rng {
        Rng::for_draw(self.seed, self.step, self.number)
    }
}

/// The largest size between two ends, or infinity if one is undefined.
fn size(&[low, high]: &[f64; 2]) -> f64 {
    if low <= high { high.abs().max(low.abs()) } else { f64::INFINITY }
}

#[derive(Debug)]
struct Scaled {
    format: ScaledFormat,
    /// The length of the last axis.
    row: usize,
    draw: Option<Draw>,
}

impl StandIn for Scaled {
    fn name(&self) -> &'static str {
        "quantization"
    }

    fn is_unbiased(&self) -> bool {
        self.draw.is_some()
    }

    fn compute(&self, inputs: &[&[f32]], out: &mut [f32]) {
        self.format.round(inputs[0], self.row, self.draw.map(Draw::rng), out);
    }

    fn departures(&self, inputs: &[Vec<[f64; 2]>], _: usize) -> Vec<f64> {
        self.format.departures(&Vec::from_iter(inputs[0].iter().map(size)), self.row)
    }
}

#[derive(Debug)]
struct Stochastic {
    format: BinaryFormat,
    draw: Draw,
}

impl StandIn for Stochastic {
    fn name(&self) -> &'static str {
        "stochastic rounding"
    }

    fn is_unbiased(&self) -> bool {
        true
    }

    fn compute(&self, inputs: &[&[f32]], out: &mut [f32]) {
        let mut rng = self.draw.rng();
        for (out, &x) in out.iter_mut().zip(inputs[0]) {
            *out = self.format.round_stochastic(x, &mut rng);
        }
    }

    fn departures(&self, inputs: &[Vec<[f64; 2]>], _: usize) -> Vec<f64> {
        inputs[0].iter().map(|ends| self.format.stochastic_departure(size(ends))).collect()
    }
}
